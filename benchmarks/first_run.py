"""A small run that finds no compiled kernels, beside the same run once they are cached."""

import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import pandas as pd
import xgboost

from benchmarks.measure import UNITDELTA, drifting, outcome, processes

SAMPLES = Path(__file__).parent.parent / "sample_data"
ROWS = 2000
# Runs the command that follows its first argument, with a new and empty cache inside that folder.
WITH_EMPTY_CACHE = ["sh", "-c", 'NUMBA_CACHE_DIR=$(mktemp -d "$0/cache.XXXXXX") exec "$@"']


def review_of_the_credit_sample(folder):
    """A logit against boosted trees."""
    make_models = [sys.executable, SAMPLES / "make_credit.py", "models", folder]
    subprocess.run(make_models, check=True, stdout=subprocess.DEVNULL)
    pd.read_csv(SAMPLES / "credit_holdout.csv")[:ROWS].to_csv(folder / "rows.csv", index=False)
    models = ["--bg-model", folder / "credit_2024.joblib"]
    models += ["--fg-model", folder / "credit_2025.joblib"]
    return ["review", folder / "rows.csv", *models]


def two_boosters(folder):
    """Write two snapshots of 20 inputs and a classifier of each, and return the models' options."""
    options = []
    for seed, (side, frame) in enumerate(zip(("bg", "fg"), drifting(ROWS, 20, None), strict=True)):
        model = xgboost.XGBClassifier(n_estimators=100, max_depth=4)
        joblib.dump(model.fit(frame, outcome(frame, seed) > 0), folder / f"{side}.joblib")
        frame.to_csv(folder / f"{side}.csv", index_label="id")
        options += [f"--{side}-model", folder / f"{side}.joblib"]
    return options


def review_of_two_boosters(folder):
    return ["review", folder / "bg.csv", *two_boosters(folder)]


def sampled_probabilities(folder):
    """So many inputs change that the units are sampled, which takes the most kernels."""
    return ["attribute", folder / "bg.csv", folder / "fg.csv", *two_boosters(folder)]


CASES = {
    "Review of the credit sample (target: at most 3)": review_of_the_credit_sample,
    "Review of two boosters (target: at most 3)": review_of_two_boosters,
    "Their sampled probabilities, by attribute": sampled_probabilities,
}


def main():
    for name, prepare in CASES.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            command = [UNITDELTA, *prepare(folder), "--quiet", "--out", folder / "out"]
            commands = {"first": [*WITH_EMPTY_CACHE, folder, *command], "later": command}
            first, later = (cost.seconds for cost in processes(commands, 3).values())
        print(f"{name}: {first:.1f} s at first, {later:.1f} s later, {first / later:.1f} times")
