"""How often compare's intervals cover, and how often it shows a driver or a hotspot in vain.

The tests run fewer trials of the same cases.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from unitdelta import compare

REGIONS = np.array(["north", "east", "south", "west", "isles"])
BY_REGION = np.array([0.0, 0.5, 1.0, 1.5, 3.0])
SHARES = ([0.4, 0.3, 0.2, 0.08, 0.02], [0.25, 0.3, 0.25, 0.15, 0.05])
SLOPE = 0.4
SHIFT = 0.5  # of x, in standard deviations


@dataclass(frozen=True)
class Case:
    """Two populations in which the mean outcome is 4, plus a term for the region, plus 0.4 x."""

    noise: str = "normal"  # or skewed, or flag
    rows: tuple = (2000, 2000)
    mix: bool = True
    rate: float = 0.0
    weighted: bool = False
    interacts: bool = False  # the slope of x depends on the region and the channel

    def draw(self, rng):
        return [self._snapshot(rng, time) for time in (0, 1)]

    def _snapshot(self, rng, time):
        rows = self.rows[time]
        moved = time * self.mix
        region = rng.choice(len(REGIONS), rows, p=SHARES[moved])
        x = rng.normal(SHIFT * moved, 1, rows)
        channel = rng.choice(list("abc"), rows)
        mean = 4 + BY_REGION[region] + SLOPE * x + self.rate * time
        if self.interacts:
            mean += np.tanh(x) * BY_REGION[region] + 2 * (region > 1) * (channel == "a")
        outcomes = {
            "normal": mean + rng.normal(size=rows) * (1 + region / 2),
            "skewed": mean * rng.lognormal(-(1.2**2) / 2, 1.2, rows),
            "flag": 12.0 * (rng.random(rows) < mean / 12),
        }
        frame = pd.DataFrame(
            {
                "region": REGIONS[region],
                "x": x,
                "channel": channel,
                "shop": rng.geometric(0.1, rows).astype(str).astype(object) + "s",
                "y": outcomes[self.noise],
            }
        )
        return frame.assign(w=rng.integers(1, 20, rows)) if self.weighted else frame

    @property
    def truth(self):
        region = np.subtract(SHARES[1], SHARES[0]) @ BY_REGION
        effects = {"input_region": region, "input_x": SLOPE * SHIFT, "mechanism": self.rate}
        effects["inputs"] = region + SLOPE * SHIFT
        return pd.Series(effects | {"delta": effects["inputs"] + self.rate})

    def run(self, rng, **options):
        weight = "w" if self.weighted else None
        return compare(*self.draw(rng), target="y", weight=weight, jobs=1, **options)


def covers(result, truth):
    summary = result.summary.set_index("cause").loc[truth.index]
    return truth.between(summary["low"], summary["high"])


def coverage(case, trials, **options):
    """Per real effect, the share of the trials in which its interval holds the true value."""
    rng = np.random.default_rng(0)
    covered = [covers(case.run(rng, top=0, **options), case.truth) for _ in range(trials)]
    return pd.DataFrame(covered).mean()


def false_alarms(case, trials):
    """The shares of the trials that show a driver, that show a hotspot, and that show either."""
    rng = np.random.default_rng(1)
    shown = []
    for _ in range(trials):
        result = case.run(rng)
        alarms = [result.table(name)["p_value"].min() < 0.05 for name in ("drivers", "hotspots")]
        shown.append([*alarms, any(alarms)])
    return np.mean(shown, axis=0)


def deliveries(rng, rows, far_shares=(0.2, 0.4), delay=6.0):
    """Far deliveries take several times as long. They become commoner, and all get slower."""
    frames = []
    for time, far_share in enumerate(far_shares):
        far = rng.random(rows) < far_share
        hours = np.where(far, 70, 20) * rng.lognormal(0, 0.25, rows) + delay * time
        frames.append(pd.DataFrame({"far": far, "kilos": rng.random(rows), "hours": hours}))
    return frames


def quantile_coverage(metric, rows, trials, rows_for_truth=2_000_000, **settings):
    """The same for a quantile, against the method's own value on very many rows."""
    rng = np.random.default_rng(2)

    def run(size):
        return compare(*deliveries(rng, size, **settings), target="hours", metric=metric, top=0)

    effects = run(rows_for_truth).summary.set_index("cause")["effect"]
    truth = effects[["delta", "mechanism", "input_far"]]
    return pd.DataFrame([covers(run(rows), truth) for _ in range(trials)]).mean()


def model_coverage(trials):
    """The same for a black box, whose pairs of rows are sampled. It is a × b + c."""
    rng = np.random.default_rng(3)
    means = pd.DataFrame({"a": [1.0, 1.5], "b": [2.0, 1.0], "c": [0.0, 0.3]})
    changes = means.iloc[1] - means.iloc[0]
    truth = changes * [means["b"].mean(), means["a"].mean(), 1]
    covered = []
    for seed in range(trials):
        bg, fg = (
            pd.DataFrame(rng.normal(means.iloc[time], size=(rows, 3)), columns=list(means))
            for time, rows in enumerate((3000, 1500))
        )
        result = compare(bg, fg, model=lambda x: x.a * x.b + x.c, top=0, budget=16, seed=seed)
        covered.append(covers(result, truth.add_prefix("input_")))
    return pd.DataFrame(covered).mean()


def shares(values):
    return ", ".join(f"{name} {share:.1%}" for name, share in values.items())


def main():
    print("95% intervals for a mean cover, in 1,000 trials (target: 93 to 97%)")
    for noise in ("normal", "skewed", "flag"):
        print(f"  {noise}: {shares(coverage(Case(noise, rate=0.3), 1000))}", flush=True)
    for name, case, options in (
        ("weighted", Case(rate=0.3, weighted=True), {}),
        ("300 rows a side", Case(rate=0.3, rows=(300, 300)), {}),
        ("--fit ols", Case(rate=0.3), {"fit": "ols"}),
    ):
        print(f"  {name}: {shares(coverage(case, 1000, **options))}", flush=True)
    print(f"  a black box: {shares(model_coverage(1000))}")

    print("For a quantile, in 400 trials of 5,000 rows a side (target: at least 90%)")
    for name, metric, settings in (
        ("p90", "p90", {}),
        ("median", "median", {}),
        ("p99", "p99", {}),
        ("median, mix and rate cancel", "median", {"delay": -3.0}),
    ):
        print(f"  {name}: {shares(quantile_coverage(metric, 5000, 400, **settings))}", flush=True)

    print("No uneven change, in 300 trials: a driver, a hotspot, either (target: about 5% at most)")
    cases = [Case(noise, mix=mix) for noise, mix in product(("normal", "skewed", "flag"), (0, 1))]
    cases += [Case("skewed", rows=(8000, 800)), Case("skewed", weighted=True)]
    cases += [Case(interacts=True), Case("flag", rows=(20_000, 20_000), interacts=True)]
    for case in cases:
        print(f"  {case}: {', '.join(f'{share:.1%}' for share in false_alarms(case, 300))}")
