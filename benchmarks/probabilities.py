"""Classifiers on the probability scale, on one thread, with 40 inputs that all change."""

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import unitdelta
from benchmarks.measure import (
    contributions,
    drifting,
    fastest,
    outcome,
    relative_error,
    taking_turns,
)
from benchmarks.peers import dowhy_default

CHECKED = 500  # units


def booster(rate=0.1):
    return XGBClassifier(n_estimators=200, max_depth=6, learning_rate=rate, n_jobs=1)


class _Probability:
    def __init__(self, model):
        self.predict = lambda x: model.predict_proba(x)[:, 1]


def trained(make, noise=1):
    """Two models, on labels from log-odds with a standard deviation of 1.5."""
    models = []
    for seed, frame in enumerate(drifting(20_000, 40, 0.5, 1), 1):
        odds = outcome(frame, seed)
        jitter = noise * np.random.default_rng(seed).logistic(size=len(odds))
        models.append(make().fit(frame.to_numpy(), 1.5 * odds / odds.std() + jitter > 0))
    return models


def main():
    with threadpool_limits(1):
        usual = trained(booster)
        measure("Usual (target: 1% at 5 times)", usual, 0.5, 100_000, peer=True)
        measure("Redrawn inputs (target: 35 times)", usual, None, 10_000)
        measure("Steep (target: 25 times)", trained(lambda: booster(0.3), noise=0), 0.5, 10_000)
        calibrated = trained(lambda: CalibratedClassifierCV(booster(), cv=3))
        measure("Calibrated, 3 folds", calibrated, 0.5, 10_000)
        measure("Logistic regression", trained(LogisticRegression), 0.5, 100_000)


def measure(name, models, drift, units, peer=False):
    frames = drifting(units, 40, drift)
    few = [frame[:CHECKED] for frame in frames]
    options = {"bg_model": models[0], "fg_model": models[1], "input": list(few[0]), "id": "row"}
    options |= {"no_values": True, "jobs": 1}
    # Nothing is exact at 40 inputs, so a far larger sample with other seeds stands in.
    budget = 2**16 if peer else 2**14
    truth = contributions(unitdelta.attribute(*few, budget=budget, seed=1, **options))
    arrays, results = [frame.to_numpy().copy(order="C") for frame in frames], []
    seconds, plain = taking_turns(
        lambda: results.append(unitdelta.attribute(*frames, **options)),
        lambda: [model.predict_proba(x) for model in models for x in arrays],
        rounds=2,
    )
    values = contributions(results[0])[:CHECKED]
    errors = results[0].units[[*(f"se_input_{n}" for n in few[0]), "se_mechanism"]][:CHECKED]
    covered = abs(values - truth) <= 1.96 * errors.to_numpy()
    print(
        f"{name}: {seconds / units * 1e6:.0f} µs a unit, {seconds / plain:.1f} times four "
        f"predictions; error {relative_error(values, truth):.2%}; 95% intervals cover "
        f"{covered.mean():.1%}, and {covered[:, -1].mean():.1%} for the mechanism"
    )
    if peer:
        taken, (theirs, _) = fastest(lambda: dowhy_default(*few, map(_Probability, models)), 1)
        print(
            f"  DoWhy's default: {taken / CHECKED * 1e6:.0f} µs a unit, "
            f"error {relative_error(theirs, truth):.1%}"
        )
