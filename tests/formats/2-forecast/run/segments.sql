-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 100.0% of entities.
-- No rule picks 0.0%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- Lapsed occasional lighter spenders: precision 100.0%, recall 100.0%
        WHEN ("days_since_last" >= 66.0 OR "days_since_last" IS NULL) THEN 0
        -- Recently active mid-level spenders: precision 100.0%, recall 100.0%
        WHEN "days_since_last" < 66.0 AND ("sum_amount_90d" < 127.0 OR "sum_amount_90d" IS NULL) THEN 1
        -- Frequent big-ticket top spenders: precision 100.0%, recall 100.0%
        WHEN "days_since_last" < 66.0 AND "sum_amount_90d" >= 127.0 THEN 2
    END AS segment
FROM features;
