"""How often the p-value fires and the intervals cover. The tests run fewer trials."""

import numpy as np
import pandas as pd

from unitdelta import attribute


def process(rng, units, levels=0, shift=0.0, logit=False, weighted=False):
    """The same units twice, with lasting traits, drifting inputs and uneven noise."""
    trait, base = rng.normal(size=(2, units))
    odds = 0.8 ** np.arange(levels or 1)
    level = rng.choice(len(odds), units, p=odds / odds.sum())
    frames = []
    for time in (0, 1):
        x = base + rng.normal(0.5 * time, 0.5, units)
        frame = pd.DataFrame({"id": np.arange(units), "x": x, "z": rng.normal(size=units)})
        if levels:
            level = np.where(rng.random(units) < 0.2, rng.permutation(level), level)
            frame["g"] = [f"g{number}" for number in level]
        signal = (1 + shift * time) * x + np.sin(level)
        noise = (
            rng.logistic(size=units) if logit else trait + rng.normal(size=units) * (1 + abs(x)) / 2
        )
        if weighted:  # a few units carry most of the weight
            frame["w"] = rng.lognormal(size=units)
        frames.append(frame.assign(y=signal + noise > 0 if logit else signal + noise))
    return frames


def firing_rate(trials, **settings):
    rng = np.random.default_rng(1)
    options = {
        "fail_if": "p_value(mechanism) < 0.05",
        "fit": "logit" if settings.get("logit") else "ols",
        "jobs": 1,
        "weight": "w" if settings.get("weighted") else None,
    }
    return np.mean(
        [not attribute(*process(rng, 300, **settings), **options).passed for _ in range(trials)]
    )


def coverage(trials, replicates):
    """Of the true contributions: per unit, and in the summary."""
    rng, covered = np.random.default_rng(0), []
    for seed in range(trials):
        x, z = rng.normal(size=(2, 2, 200))
        trait = rng.normal(size=200)
        bg, fg = (
            pd.DataFrame(
                {
                    "id": range(200),
                    "x": x[t] + t,
                    "z": z[t],
                    "y": (1 + t) * (x[t] + t) - z[t] + trait + rng.normal(size=200),
                }
            )
            for t in (0, 1)
        )
        result = attribute(bg, fg, bootstrap=replicates, seed=seed, jobs=1)
        truth = pd.DataFrame(
            {
                "mechanism": (bg["x"] + fg["x"]) / 2,
                "input_x": 1.5 * (fg["x"] - bg["x"]),
                "input_z": bg["z"] - fg["z"],
            }
        )
        low, high = (
            result.units[[f"{bound}_{cause}" for cause in truth]].to_numpy()
            for bound in ("low", "high")
        )
        summary = result.summary.set_index("cause").loc[list(truth)]
        covered.append(
            [
                ((low <= truth) & (truth <= high)).mean(axis=None),
                truth.mean().between(summary["low"], summary["high"]).mean(),
            ]
        )
    return np.mean(covered, axis=0)


def main():
    for name, settings in {
        "OLS": {},
        "OLS, 30 skewed levels": {"levels": 30},
        "OLS, uneven weights": {"weighted": True},
        "logit": {"logit": True},
    }.items():
        shift = 1.0 if "logit" in settings else 0.4
        print(
            f"p_value(mechanism) < 0.05, {name}: "
            f"fires in {firing_rate(1000, **settings):.1%} of 1,000 unchanged runs, "
            f"and {firing_rate(200, shift=shift, **settings):.0%} of 200 with a slope "
            f"{shift:.0%} steeper"
        )
    units, summary = coverage(300, 200)
    print(
        f"95% intervals from 200 refits, 300 trials: cover {units:.1%} per unit, "
        f"{summary:.1%} in the summary"
    )
