"""Put the sample's order lines in an SQLite database, and its budget in a planner's workbook.

Usage: python make_ledger.py FOLDER
"""

import contextlib
import sqlite3
import sys
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
LINE_COLUMNS = ["sold_on", "product", "region", "quantity", "revenue", "cost"]
PLANNERS_NAMES = {
    "date": "Month",
    "product": "Article",
    "category": "Product group",
    "region": "Sales area",
    "quantity": "Units",
    "revenue": "Net sales",
    "cost": "COGS",
}


def write_database(path):
    sales = pd.read_csv(HERE / "sales.csv").rename(columns={"date": "sold_on"})
    products = sales[["product", "category"]].drop_duplicates()
    path.unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript((HERE / "ledger" / "tables.sql").read_text())
        products.to_sql("products", database, if_exists="append", index=False)
        sales[LINE_COLUMNS].to_sql("order_lines", database, if_exists="append", index=False)


def write_plan(path):
    budget = pd.read_csv(HERE / "sales_budget.csv", parse_dates=["date"])
    budget.rename(columns=PLANNERS_NAMES).to_excel(path, sheet_name="Plan 2025", index=False)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    write_database(folder / "shop.sqlite")
    write_plan(folder / "plan.xlsx")
