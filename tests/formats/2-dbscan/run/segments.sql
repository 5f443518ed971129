-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 99.3% of entities.
-- No rule picks 0.7%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- Members with low income: precision 100.0%, recall 100.0%
        WHEN "income" < 37.7 THEN 0
        -- High income, lower savings: precision 100.0%, recall 98.0%
        WHEN "income" >= 81.5 THEN 1
        -- Very high savings, mid-range income: precision 100.0%, recall 100.0%
        WHEN "savings" >= 39.1 THEN 2
    END AS segment
FROM features;
