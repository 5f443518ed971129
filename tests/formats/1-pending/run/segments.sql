-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 90.0% of entities.
-- No rule picks 5.0%, who get NULL. `segmentry score` is exact.
SELECT
    entity,
    CASE
        -- Low income, low savings: precision 100.0%, recall 71.4%
        WHEN "income" < -0.489 AND "visits" >= -0.15 THEN 1
        -- Low savings, low visits: precision 100.0%, recall 100.0%
        WHEN "savings" < -0.631 AND "visits" < 0.0455 THEN 3
        -- Low visits, high savings: precision 92.3%, recall 92.3%
        WHEN "visits" < -0.08 AND "savings" >= -0.5 THEN 2
        -- High visits, high income: precision 87.5%, recall 100.0%
        WHEN "visits" >= -0.15 AND "income" >= -0.489 AND "savings" >= -1.26 THEN 0
    END AS segment
FROM features;
