-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 90.2% of entities.
-- No rule picks 7.5%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- Favouring grocery, light on wine: precision 96.7%, recall 89.0%
        WHEN "pct_count_department_grocery" >= 0.21 AND "pct_count_department_bakery" < 0.25 AND "pct_count_department_wine" < 0.25 THEN 2
        -- Favouring bakery, light on wine: precision 95.5%, recall 87.7%
        WHEN "pct_count_department_bakery" >= 0.25 AND "pct_count_department_wine" < 0.25 THEN 1
        -- Favouring wine, lighter on grocery: precision 95.4%, recall 93.3%
        WHEN "pct_count_department_wine" >= 0.15 AND "pct_count_department_bakery" < 0.35 AND "pct_count_department_grocery" < 0.4 THEN 0
    END AS segment
FROM features;
