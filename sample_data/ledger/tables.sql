CREATE TABLE products (
    product  VARCHAR(20) PRIMARY KEY,
    category VARCHAR(20) NOT NULL
);

CREATE TABLE order_lines (
    sold_on  DATE NOT NULL,
    product  VARCHAR(20) NOT NULL REFERENCES products,
    region   CHAR(8),
    quantity INTEGER,
    revenue  NUMERIC(12, 2),
    cost     NUMERIC(12, 2)
);
