-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 100.0% of entities.
-- No rule picks 0.0%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- Big spenders, favouring bakery, high-value visits: precision 100.0%, recall 100.0%
        WHEN "typical_amount" >= 44.6 THEN 0
        -- Small-ticket light spenders favouring grocery: precision 100.0%, recall 100.0%
        WHEN "typical_amount" < 44.6 THEN 1
    END AS segment
FROM features;
