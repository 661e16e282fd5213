-- Put the sample's order lines in Postgres. From the project's folder:
--   psql -d shop -f sample_data/ledger/load_postgres.sql
\set ON_ERROR_STOP on
\ir tables.sql

CREATE TEMP TABLE sales (
    date DATE, product TEXT, category TEXT, region TEXT,
    quantity NUMERIC, revenue NUMERIC, cost NUMERIC, list_price NUMERIC, discount NUMERIC
);
\copy sales FROM 'sample_data/sales.csv' WITH (FORMAT csv, HEADER)

INSERT INTO products SELECT DISTINCT product, category FROM sales;
INSERT INTO order_lines SELECT date, product, region, quantity, revenue, cost FROM sales;
