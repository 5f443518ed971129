-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 84.3% of entities.
-- No rule picks 8.7%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- “Green q7 and green q2” members: precision 95.2%, recall 83.3%
        WHEN "q7=green" >= 1.0 AND "q5=red" < 1.0 THEN 1
        -- “Blue q7 and red q0” members: precision 90.5%, recall 86.8%
        WHEN "q7=blue" >= 1.0 THEN 0
        -- “Not blue q7” members: precision 88.7%, recall 85.5%
        WHEN "q2=green" < 1.0 AND "q7=blue" < 1.0 AND "q5=green" < 1.0 THEN 2
    END AS segment
FROM features;
