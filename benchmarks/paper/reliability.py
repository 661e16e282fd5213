"""Figure 1a and 1b: attributions from fitted models, against those from the true mechanisms."""

import joblib
import numpy as np
import pandas as pd
import xgboost
from matplotlib.figure import Figure
from sklearn.preprocessing import PolynomialFeatures

import unitdelta
from benchmarks.paper import COLOURS, IMAGES

MODELS, UNITS = 100, 2000


def mechanism(rng, inputs, degree):
    terms = PolynomialFeatures(degree, include_bias=False).fit(np.zeros((1, inputs)))
    coefficients = rng.uniform(-5, 5, terms.n_output_features_)
    return lambda frame: terms.transform(frame.to_numpy()) @ coefficients


def trial(truth, seed):
    rng = np.random.default_rng(seed)
    inputs, degree = rng.integers(1, 6), 1 if truth == "linear" else int(rng.integers(2, 5))
    frames = [pd.DataFrame(rng.normal(size=(UNITS, inputs))).add_prefix("x") for _ in range(2)]
    true = [mechanism(rng, inputs, degree) for _ in frames]
    observed = [frame.assign(y=f(frame)) for frame, f in zip(frames, true, strict=True)]
    boosters = [
        xgboost.XGBRegressor(n_jobs=1).fit(frame, own["y"])
        for frame, own in zip(frames, observed, strict=True)
    ]
    fits = {"OLS": {}, "XGBoost": {"bg_model": boosters[0], "fg_model": boosters[1]}}
    rows = []
    for method, causes in (("coarse", "^(mechanism|inputs)$"), ("fine", "^(mechanism|input_)")):
        common = {"id": "row", "method": method, "jobs": 1}
        expected = unitdelta.attribute(
            *frames, bg_model=true[0], fg_model=true[1], **common
        ).units.filter(regex=causes)
        for fit, options in fits.items():
            error = abs(
                unitdelta.attribute(*observed, **options, **common).units[list(expected)] - expected
            ).mean(axis=None)
            rows.append((method, truth, fit, error, error / abs(expected).mean(axis=None)))
    return rows


def main():
    trials = (
        joblib.delayed(trial)(truth, seed)
        for truth in ("linear", "polynomial")
        for seed in range(MODELS)
    )
    rows = [row for own in joblib.Parallel(-1)(trials) for row in own]
    table = pd.DataFrame(rows, columns=["method", "truth", "fit", "MAE", "relative"])
    summary = table.groupby(["truth", "fit", "method"]).agg(
        MAE=("MAE", "mean"), sd=("MAE", "std"), relative=("relative", "mean")
    )
    print(summary.to_string(float_format="{:.3g}".format))

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (method, own) in zip(
        figure.subplots(1, 2, sharey=True), table.groupby("method"), strict=True
    ):
        groups = {
            f"{truth}\n{fit}": errors["MAE"]
            for (truth, fit), errors in own.groupby(["truth", "fit"])
        }
        axes.boxplot(
            list(groups.values()),
            tick_labels=list(groups),
            medianprops={"color": COLOURS[0], "linewidth": 2},
        )
        axes.set_yscale("symlog", linthresh=0.01)
        axes.set(title=method, ylim=(-0.002, None))
    figure.supylabel("mean absolute error", fontsize=10)
    figure.savefig(IMAGES / "reliability.png", dpi=100)
