-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 88.5% of entities.
-- No rule picks 7.5%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- High income, lower savings: precision 96.2%, recall 78.9%
        WHEN "income" >= 0.196 AND "savings" < 0.427 AND "visits" >= -0.483 THEN 2
        -- Low income, lower savings: precision 94.5%, recall 93.8%
        WHEN "income" < 0.0845 AND "savings" < 0.453 THEN 0
        -- High income low visits: precision 93.2%, recall 100.0%
        WHEN "income" >= 0.4 AND "visits" < -0.36 THEN 3
        -- Members with high savings: precision 90.4%, recall 87.3%
        WHEN "savings" >= 0.53 AND "income" < 1.06 THEN 1
    END AS segment
FROM features;
