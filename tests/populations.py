"""Snapshots whose rows are different ones, and oracles for `compare`."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, brute_force

MONTHS = ("june", "july", "august", "september")
DELIVERIES = [ROOT / "sample_data" / f"deliveries_{month}.csv" for month in MONTHS]
JUNE_AND_SEPTEMBER = [DELIVERIES[0], DELIVERIES[-1]]


def populations(rows=(400, 500), seed=0):
    """Two snapshots in which the mix of `region` and `a` moves, and the rate rises with `a`."""
    rng = np.random.default_rng(seed)
    frames = []
    for time, count in enumerate(rows):
        shares = [0.5 - 0.2 * time, 0.3, 0.2 + 0.2 * time]
        frame = pd.DataFrame(
            {
                "region": rng.choice(["north", "south", "west"], count, p=shares),
                "a": rng.normal(0.5 * time, 1, count).round(2),
                "b": rng.integers(0, 4, count),
                "w": rng.uniform(0.5, 3, count).round(2),
            }
        )
        signal = 2 * (frame["region"] == "west") + (1 + 0.5 * time) * frame["a"] + 0.3 * frame["b"]
        frames.append(frame.assign(y=(5 + signal + rng.normal(size=count)).round(3)))
    return frames


def effects(result):
    return result.summary.set_index("cause")["effect"]


def steps(result):
    return result.bridge.set_index("step")["value"]


def assert_bridges(values, bg, fg, tolerance=1e-9):
    """The ends are the given figures, and the steps lead from one to the other."""
    assert [values["bg"], values["fg"]] == pytest.approx([bg, fg], rel=1e-9, abs=tolerance)
    assert values.drop("fg").sum() == pytest.approx(fg, rel=1e-9, abs=tolerance)


def over_all_pairs(f_bg, f_fg, bg, fg, inputs, weight=None):
    """The definition: each cause's Shapley value, averaged over every pair of rows."""
    starts, ends = np.indices((len(bg), len(fg))).reshape(2, -1)
    left = bg.iloc[starts].reset_index(drop=True)
    right = fg.iloc[ends].reset_index(drop=True)
    values = brute_force(f_bg, f_fg, left, right, inputs)
    weights = None if weight is None else left[weight] * right[weight]
    return values.apply(np.average, weights=weights)


def assert_effects(result, expected, tolerance=1e-9):
    np.testing.assert_allclose(effects(result)[expected.index], expected, rtol=0, atol=tolerance)
