"""A synthetic credit portfolio at two dates, and the two scoring models that go with it.

python make_credit.py data            writes credit_2024.csv and credit_2025.csv beside this file
python make_credit.py models FOLDER   trains both models from them, and two noise models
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


def observed(rng, frame):
    """Adds who defaulted, and loses some incomes."""
    log_odds = (
        -3.4
        + 2.8 * frame["utilisation"]
        + 0.6 * frame["late_payments"]
        + 0.9 * (frame["utilisation"] > 0.6) * (frame["late_payments"] > 0)
        - 0.8 * np.log(frame["income"] / 45_000)
        - 0.003 * frame["tenure_months"]
        + frame["employment"].map(EMPLOYMENT)
        + 0.3 * frame.get("credit_searches", 0)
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
    # The live model's recipe on resamples of its data: what retraining alone would change.
    for seed in (1, 2):
        frame = pd.read_csv(HERE / "credit_2024.csv").sample(
            frac=1, replace=True, random_state=seed
        )
        models[2024].fit(frame.drop(columns="defaulted"), frame["defaulted"])
        joblib.dump(models[2024], folder / f"credit_noise_{seed}.joblib")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["data"]:
            write_data()
        case ["models", folder]:
            write_models(Path(folder))
        case _:
            sys.exit(__doc__)
