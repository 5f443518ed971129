-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 98.6% of entities.
-- No rule picks 1.4%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- Savers: precision 100.0%, recall 100.0%
        WHEN ("savings" > 76 AND "income" < 80) THEN 2
        -- Paying rich: precision 100.0%, recall 100.0%
        WHEN ((NOT ("plan=F" = 1)) AND "income" > 92) THEN 4
        -- Low savings, high income: precision 100.0%, recall 95.7%
        WHEN "income" >= 54.5 AND "income" < 92.4 AND "savings" < 72.6 THEN 1
        -- Very high income and savings: precision 100.0%, recall 90.9%
        WHEN "income" >= 95.0 AND "plan=F" >= 1.0 THEN 3
        -- Members with low income and savings: precision 98.6%, recall 100.0%
        WHEN "income" < 60.3 AND "savings" < 76.7 THEN 0
    END AS segment
FROM features;
