-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 72.2% of entities.
-- No rule picks 15.4%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- “High m1” members: precision 89.4%, recall 78.7%
        WHEN "m1" >= -1.14 AND "m3" >= -7.42 THEN 2
        -- “Low m1” members: precision 85.1%, recall 81.9%
        WHEN "m1" < -3.87 AND "m3" < 4.32 THEN 0
        -- “Mid-range m1” members: precision 64.1%, recall 71.6%
        WHEN "m1" >= -4.45 AND "m1" < -0.313 AND "m3" < 3.27 AND "m3" >= -11.1 THEN 1
    END AS segment
FROM features;
