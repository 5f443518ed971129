-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 94.6% of entities.
-- No rule picks 2.5%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- “Favouring aisle 1” customers: precision 97.8%, recall 93.8%
        WHEN "pct_count_department_aisle 1" >= 0.22 AND "pct_count_department_aisle 2" < 0.33 AND "pct_count_department_aisle 3" < 0.17 AND "pct_count_department_aisle 0" < 0.43 THEN 3
        -- “Favouring aisle 2” customers: precision 95.3%, recall 100.0%
        WHEN "pct_count_department_aisle 2" >= 0.2 AND "pct_count_department_aisle 0" < 0.33 AND "pct_count_department_aisle 3" < 0.29 THEN 1
        -- “Favouring aisle 3” customers: precision 94.7%, recall 95.9%
        WHEN "pct_count_department_aisle 3" >= 0.17 AND "pct_count_department_aisle 2" < 0.27 THEN 0
        -- “Favouring aisle 0” customers: precision 91.4%, recall 93.0%
        WHEN "pct_count_department_aisle 0" >= 0.13 AND "pct_count_department_aisle 3" < 0.25 AND "pct_count_department_aisle 1" < 0.33 THEN 2
    END AS segment
FROM features;
