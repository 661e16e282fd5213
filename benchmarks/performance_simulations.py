"""Planted changes in a model's performance: how well compare finds them, and its intervals cover.

The tests run fewer trials of the same cases.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import metrics

from benchmarks.compare_simulations import covers, shares
from unitdelta import compare

NAMES = [f"x{number}" for number in range(6)]
SLOPES = np.array([1.5, 1.2, 0.6, 0.4, 0.3, 0.2])
MARGIN = " + ".join(f"{slope} * {name}" for slope, name in zip(SLOPES, NAMES, strict=True))
ORACLES = {
    "auc": metrics.roc_auc_score,
    "logloss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
}
CAUSES = ["input_x0", "outcome_via_x1"]


@dataclass(frozen=True)
class Case:
    """A model that was right in the background. For numbers, the noise grows with x0."""

    metric: str
    shrinks: bool = True  # the spread of x0, by half
    stops: bool = True  # x1 no longer matters

    @property
    def has_classes(self):
        return self.metric not in ("rmse", "mae")

    @property
    def model(self):
        return f"expr:1 / (1 + exp(1 - ({MARGIN})))" if self.has_classes else f"expr:{MARGIN}"

    def snapshot(self, rng, rows, shrunk=False, stopped=False):
        x = rng.normal(size=(rows, len(NAMES)))
        x[:, 0] *= 0.5 if shrunk else 1
        margin = x @ SLOPES - stopped * SLOPES[1] * x[:, 1]
        if self.has_classes:
            y = (rng.random(rows) < expit(margin - 1)).astype(int)
        else:
            y = margin + rng.normal(size=rows) * np.exp(0.4 * x[:, 0])
        return pd.DataFrame(x, columns=NAMES).assign(y=y)

    def draw(self, rng, rows):
        return self.snapshot(rng, rows), self.snapshot(rng, rows, self.shrinks, self.stops)

    def outputs(self, frame):
        margin = frame[NAMES] @ SLOPES
        return expit(margin - 1) if self.has_classes else margin

    def truth(self, rows=1_000_000):
        """The two causes' Shapley values, from the metric in a world with each set of them."""

        def world(shrunk, stopped):
            frame = self.snapshot(np.random.default_rng(0), rows, shrunk, stopped)
            return ORACLES[self.metric](frame["y"], self.outputs(frame))

        neither, both = world(False, False), world(self.shrinks, self.stops)
        lead_of_inputs = world(self.shrinks, False) - world(False, self.stops)
        of_inputs = (both - neither + lead_of_inputs) / 2
        effects = [both - neither, of_inputs, both - neither - of_inputs]
        return pd.Series(effects, index=["delta", *CAUSES])

    def run(self, rng, rows, **options):
        frames = self.draw(rng, rows)
        return compare(*frames, model=self.model, target="y", metric=self.metric, top=0, **options)


def misses(case, rng, rows=30_000):
    """How far each of the two causes lies from its true effect, as a share of the change."""
    truth = case.truth(300_000)
    effects = case.run(rng, rows).summary.set_index("cause")["effect"]
    return abs(effects[CAUSES] - truth[CAUSES]) / abs(truth["delta"])


def coverage(case, trials, rows):
    """Per cause, the share of the trials in which its interval holds the true value."""
    rng = np.random.default_rng(1)
    truth = case.truth()
    truth["outcome"] = truth["outcome_via_x1"]
    truth["input_x2"] = truth["outcome_via_x2"] = 0.0
    results = (case.run(rng, rows, budget=64, seed=seed) for seed in range(trials))
    return pd.DataFrame([covers(result, truth) for result in results]).mean()


def main():
    print("Planted causes, 30,000 rows a side, worst miss of 5 trials (target: 15% of the change)")
    rng = np.random.default_rng(0)
    for metric in ORACLES:
        for shrinks, stops in ((True, False), (False, True), (True, True)):
            case = Case(metric, shrinks, stops)
            worst = pd.DataFrame([misses(case, rng) for _ in range(5)]).max()
            print(f"  {case}: {shares(worst)}", flush=True)

    print("95% intervals cover, in 200 trials of 4,000 rows a side (target: at least 90%)")
    for metric in ORACLES:
        print(f"  {metric}: {shares(coverage(Case(metric), 200, 4000))}", flush=True)
