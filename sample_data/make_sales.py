"""Two years of a wholesaler's synthetic order lines, and its budget. Writes both beside this file.

Prices rise each January, costs rise faster, and buyers slowly turn to cheaper products. The lines
include returns, and each quarter ends with rebates that have no quantity. In September 2025 one
product is recalled, so that its returns exceed its sales, and another's only order comes back.
"""

from pathlib import Path

import numpy as np
import pandas as pd

CATEGORIES = {"coffee": 24, "tea": 11, "equipment": 120}  # each with its typical price
REGIONS = ["north", "east", "south", "west"]
COLUMNS = ["date", "product", "category", "region", "quantity", "revenue", "cost"]
COLUMNS += ["list_price", "discount"]
RECALLED = "equipment-2"
WITHDRAWN = "tea-7"

rng = np.random.default_rng(2025)


def catalogue():
    products = pd.DataFrame(
        [
            {"product": f"{category}-{number}", "category": category, "price": price}
            for category, price in CATEGORIES.items()
            for number in range(1, 9)
        ]
    ).set_index("product", drop=False)
    products["price"] *= rng.lognormal(0, 0.3, len(products))
    products["unit_cost"] = products["price"] * rng.uniform(0.5, 0.7, len(products))
    products["demand"] = rng.lognormal(0, 0.4, len(products)) * products["price"] ** -0.5
    products["listed_from"] = pd.Timestamp("2023-01-01")
    products["listed_until"] = pd.Timestamp("2026-01-01")
    products.loc["coffee-8", "listed_from"] = pd.Timestamp("2025-04-01")
    products.loc["coffee-1", "listed_until"] = pd.Timestamp("2025-01-31")
    products.loc[[RECALLED, WITHDRAWN], "listed_until"] = pd.Timestamp("2025-08-31")
    return products


def priced(lines, day, quantity, discount):
    """Order lines of these products, at the prices and costs of that day."""
    years = day.year - 2023
    list_price = (lines["price"] * 1.04**years).round(2)
    return lines.assign(
        date=day,
        quantity=quantity,
        list_price=list_price,
        discount=discount,
        revenue=(quantity * list_price * (1 - discount)).round(2),
        cost=(quantity * lines["unit_cost"] * 1.07**years).round(2),
    )


def orders_on(day, products):
    listed = products[(products["listed_from"] <= day) & (day <= products["listed_until"])]
    years = (day - pd.Timestamp("2023-10-01")).days / 365
    demand = listed["demand"] * listed["price"] ** (-0.1 * years)
    count = rng.poisson(20 * 1.15**years)
    lines = listed.sample(count, replace=True, weights=demand, random_state=rng)
    is_return = rng.random(count) < 0.04
    quantity = (1 + rng.poisson(7, count)) * np.where(is_return, -1, 1)
    discount = rng.choice([0, 0.05, 0.1], count)
    return priced(lines, day, quantity, discount).assign(region=rng.choice(REGIONS, count))


def september_returns(products):
    lines = products.loc[[RECALLED, WITHDRAWN, WITHDRAWN]].assign(region="east")
    quantity = np.array([-9, 12, -12])
    # The order that comes back is refunded less a fee of a tenth.
    return priced(lines, pd.Timestamp("2025-09-16"), quantity, np.array([0, 0, 0.1]))


def rebates(orders):
    """2% of each region's revenue in each quarter, paid back on the quarter's last day."""
    quarter_ends = orders["date"] + pd.offsets.QuarterEnd(0)
    revenue = orders.groupby([quarter_ends, "region"])["revenue"].sum()
    lines = (-0.02 * revenue).round(2).reset_index()
    return lines.assign(product="rebate", category="rebates", quantity=0, cost=0.0)


def budget(sales):
    """For each month of 2025: a tenth more than 2024 sold, at 5% higher prices and costs."""
    last_year = sales[sales["date"].dt.year == 2024]
    months = last_year["date"].map(lambda day: day.replace(year=2025, day=1))
    keys = [months, "product", "category", "region"]
    planned = last_year.groupby(keys)[["quantity", "revenue", "cost"]].sum().reset_index()
    planned["quantity"] = (1.1 * planned["quantity"]).round().astype(int)
    planned[["revenue", "cost"]] = (1.1 * 1.05 * planned[["revenue", "cost"]]).round()
    return planned


products = catalogue()
days = pd.bdate_range("2023-10-01", "2025-09-30")
orders = pd.concat([*(orders_on(day, products) for day in days), september_returns(products)])
orders = orders.reset_index(drop=True)
sales = pd.concat([orders, rebates(orders)]).sort_values("date", kind="stable")[COLUMNS]
sales.to_csv(Path(__file__).with_name("sales.csv"), index=False)
budget(sales).to_csv(Path(__file__).with_name("sales_budget.csv"), index=False)
