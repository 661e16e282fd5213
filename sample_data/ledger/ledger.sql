-- Each order line, with the category of its product.
SELECT sold_on AS date, product, category, region, quantity, revenue, cost
FROM order_lines
JOIN products USING (product);
