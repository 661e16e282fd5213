"""A planted group of three conditions among 50,000 units and 20 inputs, and pure noise."""

import contextlib
import io

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor
from wise_pizza import explain_levels

import unitdelta
from benchmarks.measure import drifting, fastest

EDGE = 0.685  # three such conditions hold for 1.5% of the units


def ours(frame, change):
    rules = unitdelta.attribute(
        frame.assign(moved=0.0),
        frame.assign(moved=change),
        model="expr:moved+" + "+".join(f"0*{name}" for name in frame),
        id="row",
        hotspots="delta",
        no_values=True,
    ).hotspots["rule"]
    return frame.eval(rules[0]) if len(rules) else np.zeros(len(frame), bool)


def tree(frame, change):
    """Its leaf that explains the most variance."""
    leaves = DecisionTreeRegressor(max_depth=3, random_state=0).fit(frame, change).apply(frame)
    gaps = pd.Series(change - change.mean()).groupby(leaves)
    return leaves == (gaps.sum() ** 2 / gaps.size()).idxmax()


def pizza(frame, change):
    """Its best segment. It needs labels, and gets quartiles that nearly match the edges."""
    labels = frame.apply(lambda column: pd.qcut(column, 4, labels=list("abcd")).astype(object))
    with contextlib.redirect_stdout(io.StringIO()):
        found = explain_levels(
            labels.assign(total=change, size=1.0),
            list(frame),
            "total",
            "size",
            max_segments=5,
            max_depth=3,
            solver="tree",
        )
    groups = [
        np.logical_and.reduce(
            [
                labels[name].isin(found.cluster_names.get(level, level).split("@@"))
                for name, level in own["segment"].items()
            ]
        )
        for own in found.segments
        if set(own["segment"]) <= set(frame)
    ]
    return max(
        groups,
        key=lambda rows: (change - change.mean())[rows].sum() ** 2 / max(1, rows.sum()),
        default=np.zeros(len(frame), bool),
    )


def trial(finder, seed):
    frame = drifting(50_000, 20, None, seed)[0]
    planted = ((frame.x3 > EDGE) & (frame.x8 < -EDGE) & (frame.x15 > EDGE)).to_numpy()
    change = planted + np.random.default_rng(seed + 1000).normal(size=len(frame))
    seconds, found = fastest(lambda: finder(frame, change), 1)
    return (found & planted).sum() / (found | planted).sum(), seconds


def main():
    for name, finder, trials in (
        ("unitdelta", ours, 20),
        ("Depth-3 tree", tree, 10),
        ("wise-pizza", pizza, 3),
    ):
        overlaps, seconds = np.array([trial(finder, seed) for seed in range(trials)]).T
        print(
            f"{name}: overlap of at least 0.8 in {(overlaps >= 0.8).sum()} of {trials} trials, "
            f"median {np.median(overlaps):.2f}; {np.median(seconds):.2f} s"
        )
    rng, frame = np.random.default_rng(0), drifting(5000, 20, None)[0]
    for name, freedom in (("normal", 1e9), ("Student's t with 2 degrees of freedom", 2)):
        found = sum(ours(frame, rng.standard_t(freedom, len(frame))).any() for _ in range(60))
        print(f"Nothing planted, 5,000 units, {name}: a rule in {found} of 60 trials (target: 5%)")
