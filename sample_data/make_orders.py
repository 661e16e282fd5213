"""Synthetic order lines of a wholesaler, January to March 2025. Writes orders.csv beside this file.

In March prices rise, buyers turn to cheaper products, two large products go and three are new.
"""

from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(2025)
products = pd.DataFrame(
    {
        "product": [f"P{number:02}" for number in range(1, 41)],
        "region": rng.choice(["north", "east", "south", "west"], 40),
        "price": rng.lognormal(3, 0.6, 40).round(2),
        "demand": rng.lognormal(0, 0.5, 40),
    }
)
products.loc[:1, "demand"] *= 3
days = []
for day in pd.date_range("2025-01-01", "2025-03-31"):
    march = day.month == 3
    listed = products[2:] if march else products[:37]
    demand = listed["demand"] * (listed["price"] / 20) ** (-0.5 * march)
    lines = listed.sample(rng.poisson(36), replace=True, weights=demand, random_state=rng)
    quantity = 1 + rng.poisson(5, len(lines))
    price = lines["price"] * (1.05 if march else 1) * rng.choice([1, 0.95], len(lines))
    revenue = (price * quantity).round(2)
    days.append(lines[["product", "region"]].assign(date=day, quantity=quantity, revenue=revenue))
orders = pd.concat(days)[["date", "product", "region", "quantity", "revenue"]]
orders.to_csv(Path(__file__).with_name("orders.csv"), index=False)
