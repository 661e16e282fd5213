-- The planners' workbook, under the ledger's names.
SELECT
    "Month" AS date,
    "Article" AS product,
    "Product group" AS category,
    "Sales area" AS region,
    "Units" AS quantity,
    "Net sales" AS revenue
FROM '../../build/plan.xlsx:Plan 2025';
