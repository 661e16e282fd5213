"""What judging the models adds to a review's time, and compare on log-loss beside DoWhy."""

import tempfile
from pathlib import Path

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import xgboost
from dowhy import gcm
from dowhy.gcm.distribution_change_robust import distribution_change_robust
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

import unitdelta
from benchmarks.measure import UNITDELTA, drifting, fastest, outcome, processes
from benchmarks.performance_simulations import NAMES, Case

MODELS = {
    "two logits": (LogisticRegression, "flag"),
    "two regressions": (LinearRegression, "number"),
    "two boosters": (lambda: xgboost.XGBClassifier(n_estimators=100, max_depth=4), "flag"),
}


def labelled(rows, inputs, seed):
    frame, _ = drifting(rows, inputs, None, seed)
    number = outcome(frame, seed=0)
    flag = np.random.default_rng(seed).random(rows) < expit(number / 2 - 1)
    return frame.assign(number=number, flag=flag.astype(int))


def time_of_a_review(folder, name, rows, inputs):
    """The whole command on a Parquet file, without --target and with it."""
    make, target = MODELS[name]
    command = [UNITDELTA, "review", folder / "rows.parquet", "-o", folder / "out"]
    labelled(rows, inputs, seed=0).to_parquet(folder / "rows.parquet")
    for seed, side in enumerate(("bg", "fg"), start=1):
        training = labelled(5000, inputs, seed)
        model = make().fit(training.filter(like="x"), training[target])
        joblib.dump(model, folder / f"{side}.joblib")
        command += [f"--{side}-model", folder / f"{side}.joblib"]
    costs = processes({"without": command, "with": [*command, "--target", target]}, repeats=3)
    added = costs["with"].seconds / costs["without"].seconds - 1
    print(
        f"{name}, {rows:,} rows of {inputs} inputs: {costs['without']}; "
        f"with performance {costs['with']}, which is {added:+.0%} (target: +25%)",
        flush=True,
    )


def our_effects(case, bg, fg):
    result = unitdelta.compare(bg, fg, model=case.model, target="y", metric="logloss")
    effects = result.summary.set_index("cause")["effect"]
    return effects.rename(lambda cause: cause.removeprefix("input_"))


def dowhys_effects(case, bg, fg):
    """DoWhy is given each row's loss, and finds the outcome as that loss's own mechanism."""
    frames = []
    for frame in (bg, fg):
        outputs = case.outputs(frame)
        loss = -np.log(outputs.where(frame["y"] == 1, 1 - outputs))
        frames.append(frame[NAMES].assign(outcome=loss))
    model = gcm.ProbabilisticCausalModel(nx.DiGraph([(name, "outcome") for name in NAMES]))
    return pd.Series(distribution_change_robust(model, *frames, "outcome", all_indep=True))


def beside_dowhy():
    gcm.config.disable_progress_bars()
    for shrinks, stops in ((True, False), (False, True), (True, True)):
        case = Case("logloss", shrinks, stops)
        planted = case.truth()
        truth = pd.Series(0.0, index=NAMES)
        truth["x0"] = planted["input_x0"]
        truth["outcome"] = planted["outcome_via_x1"]
        for name, effects_of in (("unitdelta", our_effects), ("DoWhy", dowhys_effects)):
            errors = []
            times = []
            for seed in range(3):
                frames = case.draw(np.random.default_rng(seed), 30_000)
                seconds, effects = fastest(lambda: effects_of(case, *frames), 1)  # noqa: B023
                errors.append(abs(effects[truth.index] - truth).sum() / planted["delta"])
                times.append(seconds)
            print(
                f"{case}, {name}: the effects are off by {np.mean(errors):.1%} of the change in "
                f"all; {np.median(times):.2f} s",
                flush=True,
            )


def main():
    with tempfile.TemporaryDirectory() as folder:
        for name in MODELS:
            for rows, inputs in ((20_000, 10), (1_000_000, 10), (200_000, 40)):
                time_of_a_review(Path(folder), name, rows, inputs)
    beside_dowhy()
