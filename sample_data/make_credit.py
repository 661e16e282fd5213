"""A synthetic credit portfolio at two dates, its later applicants, and two scoring models.

python make_credit.py data            writes the credit_* files beside this one
python make_credit.py models FOLDER   trains both models, and two noise models for each
"""

import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

HERE = Path(__file__).parent
EMPLOYMENT = {"salaried": 0.0, "self-employed": 0.4, "retired": -0.2, "unemployed": 1.2}
AGES = {"under 25": 0.12, "25-39": 0.35, "40-59": 0.37, "60-74": 0.145, "75+": 0.015}
LABELS = ["employment", "region"]
NUMBERS = ["income", "utilisation", "late_payments", "tenure_months"]


def customers(rng, first, count):
    return pd.DataFrame(
        {
            "customer_id": [f"C{number:05}" for number in range(first, first + count)],
            "region": rng.choice(["north", "east", "south", "west"], count),
            "employment": rng.choice(list(EMPLOYMENT), count, p=[0.65, 0.17, 0.13, 0.05]),
            "income": rng.lognormal(10.7, 0.45, count).round(-2),
            "utilisation": rng.beta(2, 4, count).round(2),
            "late_payments": rng.poisson(0.4, count),
            "tenure_months": rng.integers(1, 180, count),
        }
    )


def observed(rng, frame, other_risk=0.0):
    """Adds who defaulted, and loses some incomes. `other_risk` is added to the log-odds."""
    log_odds = (
        -3.4
        + 2.8 * frame["utilisation"]
        + 0.6 * frame["late_payments"]
        + 0.9 * (frame["utilisation"] > 0.6) * (frame["late_payments"] > 0)
        - 0.8 * np.log(frame["income"] / 45_000)
        - 0.003 * frame["tenure_months"]
        + frame["employment"].map(EMPLOYMENT)
        + 0.3 * frame.get("credit_searches", 0)
        + other_risk
    )
    defaulted = rng.random(len(frame)) < 1 / (1 + np.exp(-log_odds))
    income = frame["income"].mask(frame["customer_id"].str.endswith(("07", "33", "58", "91")))
    return frame.assign(income=income.astype("Int64"), defaulted=defaulted.astype(int))


def write_data():
    rng = np.random.default_rng(2024)
    before = customers(rng, 1, 3000)
    after = before[rng.random(len(before)) > 0.06].copy()
    count, south = len(after), after["region"] == "south"
    after["tenure_months"] += 12
    after["income"] = (after["income"] * rng.lognormal(0.02, 0.06, count)).round(-2)
    # The south has a bad year: more borrowing, more arrears and more lost jobs.
    borrowing = rng.normal(0.01 + 0.12 * south, 0.08)
    after["utilisation"] = (after["utilisation"] + borrowing).clip(0, 1).round(2)
    after["late_payments"] += rng.poisson(0.08 + 0.25 * south)
    after.loc[rng.random(count) < 0.01 + 0.05 * south, "employment"] = "unemployed"
    after = pd.concat([after, customers(rng, 3001, 250).assign(tenure_months=6)])
    after["credit_searches"] = rng.poisson(0.8, len(after))
    observed(rng, before).to_csv(HERE / "credit_2024.csv", index=False)
    observed(rng, after).sample(frac=1, random_state=0).to_csv(
        HERE / "credit_2025.csv", index=False
    )


def applicants(rng, first, count):
    """New customers, who are like the portfolio of 2025 and have a band of age."""
    frame = customers(rng, first, count)
    frame["credit_searches"] = rng.poisson(0.8, count)
    frame["age"] = rng.choice(list(AGES), count, p=list(AGES.values()))
    # No model reads the age. But the young earn less, and have not been customers for long.
    is_young = frame["age"] == "under 25"
    frame.loc[is_young, "income"] = (0.6 * frame["income"]).round(-2)
    frame.loc[is_young, "tenure_months"] = frame["tenure_months"] // 6 + 1
    return frame


def write_holdout():
    """Customers whom neither model was trained on."""
    rng = np.random.default_rng(2025)
    holdout = observed(rng, applicants(rng, 10_001, 5000))
    holdout.to_csv(HERE / "credit_holdout.csv", index=False)


def write_months():
    """The applicants of the first six months in which the new model is live."""
    rng = np.random.default_rng(2026)
    months = []
    for month in range(1, 7):
        frame = applicants(rng, 20_001, 6000)
        # From March, a new rule turns away most of those who use much of their credit.
        if month >= 3:
            frame = frame[(frame["utilisation"] < 0.45) | (rng.random(len(frame)) < 0.1)]
        # From May, a payment holiday means that late payments no longer tell of a default.
        holiday = -0.7 * (frame["late_payments"] - 0.5) if month >= 5 else 0.0
        frame = observed(rng, frame, holiday).drop(columns=["customer_id", "age"])
        # Some of June's outcomes are not known yet.
        is_late = (month == 6) & (rng.random(len(frame)) < 0.2)
        frame["defaulted"] = frame["defaulted"].astype("Int64").mask(is_late)
        frame.insert(0, "month", f"2026-{month:02}")
        months.append(frame)
    pd.concat(months).to_parquet(HERE / "credit_months.parquet", index=False)


def write_models(folder):
    encoder = (OneHotEncoder(handle_unknown="ignore", sparse_output=False), LABELS)
    scaler = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    models = {
        2024: make_pipeline(
            make_column_transformer(encoder, (scaler, NUMBERS)), LogisticRegression()
        ),
        2025: make_pipeline(
            make_column_transformer(encoder, ("passthrough", [*NUMBERS, "credit_searches"])),
            HistGradientBoostingClassifier(max_depth=3, max_iter=60, random_state=0),
        ),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for year, model in models.items():
        frame = pd.read_csv(HERE / f"credit_{year}.csv")
        model.fit(frame.drop(columns="defaulted"), frame["defaulted"])
        joblib.dump(model, folder / f"credit_{year}.joblib")
    # Each recipe on resamples of its data: what retraining alone would change.
    for year, name in {2024: "credit_noise", 2025: "credit_2025_noise"}.items():
        for seed in (1, 2):
            frame = pd.read_csv(HERE / f"credit_{year}.csv")
            frame = frame.sample(frac=1, replace=True, random_state=seed)
            models[year].fit(frame.drop(columns="defaulted"), frame["defaulted"])
            joblib.dump(models[year], folder / f"{name}_{seed}.joblib")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["data"]:
            write_data()
            write_holdout()
            write_months()
        case ["models", folder]:
            write_models(Path(folder))
        case _:
            sys.exit(__doc__)
