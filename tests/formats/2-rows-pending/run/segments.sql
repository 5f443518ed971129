-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 100.0% of entities.
-- No rule picks 0.0%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- High income: precision 100.0%, recall 100.0%
        WHEN "income" >= 60.0 THEN 0
        -- Low income: precision 100.0%, recall 100.0%
        WHEN "income" < 43.0 THEN 1
    END AS segment
FROM features;
