"""A week of nightly exports of the loan customers, with two planted breaks, and their model.

python make_nightly.py FOLDER   writes FOLDER/exports/2026-03-01.csv and so on, and live.joblib
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from make_credit import HERE, write_models


def a_day_later(rng, customers):
    """Some customers borrow or repay, and a few get a rise or miss a payment."""
    count = len(customers)
    borrowing = rng.normal(0.002, 0.02, count) * (rng.random(count) < 0.4)
    rise = 1 + 0.03 * (rng.random(count) < 0.01)
    return customers.assign(
        utilisation=(customers["utilisation"] + borrowing).clip(0, 1).round(2),
        income=(customers["income"] * rise).round(-2),
        late_payments=customers["late_payments"] + (rng.random(count) < 0.002),
    )


def as_exported(day, customers):
    """On the 4th a join loses the incomes, and on the 7th a new source gives them in cents."""
    if day == 4:
        return customers.assign(income=np.nan)
    if day == 7:
        return customers.assign(income=customers["income"] * 100)
    return customers


def write(folder):
    (folder / "exports").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(2026)
    customers = pd.read_csv(HERE / "credit_2025.csv").drop(columns="defaulted")
    for day in range(1, 8):
        customers = a_day_later(rng, customers)
        as_exported(day, customers).to_csv(folder / f"exports/2026-03-{day:02}.csv", index=False)
    with tempfile.TemporaryDirectory() as models:
        write_models(Path(models))
        (folder / "live.joblib").write_bytes(Path(models, "credit_2025.joblib").read_bytes())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write(Path(sys.argv[1]))
