-- Each persona's rule, over the table `features` (features.parquet).
-- Agreement with assignments.parquet: 100.0% of entities.
-- No rule picks 0.0%, who get NULL.
-- `segmentry export` writes a query that is exact, and reads the raw table.
SELECT
    entity,
    CASE
        -- Customers with longer tenure: precision 100.0%, recall 100.0%
        WHEN ("tenure" >= 19.0 OR "tenure" IS NULL) AND ("support_tickets" < 2.0 OR "support_tickets" IS NULL) THEN 0
        -- Customers with very high support tickets: precision 100.0%, recall 100.0%
        WHEN ("tenure" >= 19.0 OR "tenure" IS NULL) AND "support_tickets" >= 2.0 THEN 1
        -- Short tenure, Monthly contract: precision 100.0%, recall 100.0%
        WHEN "tenure" < 19.0 AND "contract=Yearly" < 1.0 THEN 2
        -- Short tenure, Yearly contract: precision 100.0%, recall 100.0%
        WHEN "tenure" < 19.0 AND ("contract=Yearly" >= 1.0 OR "contract=Yearly" IS NULL) THEN 3
    END AS segment
FROM features;
