-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 91.0% of entities.
-- No rule picks 0.3%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- “High m1” members: precision 85.9%, recall 98.0%
        WHEN "m1" >= 0.0158 AND "m0" < 1.24 THEN 1
        -- “Low m1” members: precision 84.4%, recall 100.0%
        WHEN "m1" < 0.572 AND "m0" >= -0.586 THEN 0
    END AS segment
FROM features;
