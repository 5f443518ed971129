-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 100.0% of entities.
-- No rule picks 0.0%, who get NULL. `segmentry score` is exact.
SELECT
    entity,
    CASE
        -- Late big spenders on wine: precision 100.0%, recall 100.0%
        WHEN "typical_amount" >= 74.5 THEN 1
        -- Early light spenders on grocery: precision 98.2%, recall 100.0%
        WHEN "pct_evening" < 0.41 THEN 0
    END AS segment
FROM features;
