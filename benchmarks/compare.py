"""compare's speed with and without a model, and two peers on planted changes."""

import contextlib
import io
import logging
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import xgboost
from dowhy import gcm
from dowhy.gcm.distribution_change_robust import distribution_change_robust
from wise_pizza import explain_changes_in_average

import unitdelta
from benchmarks.measure import UNITDELTA, drifting, fastest, outcome, processes, taking_turns

GROUP_BY = """
import sys
import pandas as pd
for path in sys.argv[1:]:
    frame = pd.read_parquet(path) if path.endswith("parquet") else pd.read_csv(path)
    for name in frame.columns.drop("y"):
        levels = pd.cut(frame[name], 10) if frame[name].dtype == float else name
        frame.groupby(levels, observed=True)["y"].agg(["size", "mean"])
"""
PREDICT = """
import sys
import pandas as pd
import xgboost
model = xgboost.XGBClassifier()
model.load_model(sys.argv[1])
for path in sys.argv[2:]:
    model.predict_proba(pd.read_parquet(path))
"""
LEVEL_COUNTS = {"region": 5, "channel": 3, "product": 40, "shop": 100, "plan": 8, "device": 4}


def large_snapshot(rows, time, numeric_inputs):
    """Six inputs, of which the last few are numbers and the others labels."""
    rng = np.random.default_rng(time)
    frame = pd.DataFrame({"y": rng.normal(size=rows)})
    for position, (name, count) in enumerate(LEVEL_COUNTS.items()):
        if position >= len(LEVEL_COUNTS) - numeric_inputs:
            frame[name] = rng.normal(0.1 * time, 1, rows).round(3)
            frame["y"] += frame[name]
        else:
            codes = rng.integers(count, size=rows)
            frame[name] = np.array([f"{name} {code}" for code in range(count)])[codes]
            frame["y"] += (1 + 0.1 * time) * codes / count
    return frame


def without_a_model(folder):
    for suffix, numeric_inputs in (("parquet", 0), ("parquet", 2), ("parquet", 6), ("csv", 2)):
        paths = [folder / f"{time}.{suffix}" for time in (0, 1)]
        for time, path in enumerate(paths):
            frame = large_snapshot(2_000_000, time, numeric_inputs)
            getattr(frame, f"to_{suffix}")(path, index=False)
        commands = {
            "pandas": [sys.executable, "-c", GROUP_BY, *paths],
            "unitdelta": [UNITDELTA, "compare", *paths, "-o", folder / "run"],
        }
        costs = processes(commands, 3)
        ratio = costs["unitdelta"].seconds / costs["pandas"].seconds
        print(
            f"2M rows a side, {suffix}, {numeric_inputs} of 6 inputs numeric: "
            f"pandas {costs['pandas']}; unitdelta {costs['unitdelta']}; "
            f"{ratio:.1f} times (target: 5)",
            flush=True,
        )


def with_a_classifier(folder):
    bg, fg = drifting(50_000, 40, None)
    fg += np.linspace(0, 0.3, 40)
    model = xgboost.XGBClassifier(n_estimators=200, max_depth=6).fit(bg, outcome(bg, 0) > 0)
    ours, predicting = taking_turns(
        lambda: unitdelta.compare(bg, fg, model=model),
        lambda: [model.predict_proba(frame) for frame in (bg, fg)],
        rounds=3,
    )
    print(
        f"200 trees, 50,000 rows a side, 40 inputs, in Python: predicting {predicting:.2f} s; "
        f"unitdelta {ours:.2f} s; {ours / predicting:.0f} times (target: 30)"
    )
    paths = [folder / "bg.parquet", folder / "fg.parquet"]
    for frame, path in zip((bg, fg), paths, strict=True):
        frame.to_parquet(path)
    model.save_model(folder / "model.ubj")
    commands = {
        "predicting": [sys.executable, "-c", PREDICT, folder / "model.ubj", *paths],
        "unitdelta": [
            *(UNITDELTA, "compare", *paths),
            *("--model", folder / "model.ubj", "-o", folder / "run"),
        ],
    }
    costs = processes(commands, 3)
    print(f"As whole processes: predicting {costs['predicting']}; unitdelta {costs['unitdelta']}")


def planted(seed, curved, rows=20_000):
    """x0 shifts, x1 spreads, and the level rises by 0.2. Gives the frames and true effects."""
    rng = np.random.default_rng(seed)
    frames = []
    for time in (0, 1):
        frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["x0", "x1", "x2", "x3"])
        frame["x0"] += 0.5 * time
        frame["x1"] *= 1 + 0.25 * time
        of_x1 = frame["x1"] ** 2 if curved else frame["x1"]
        signal = frame["x0"] + 0.5 * of_x1 + frame["x2"] + 0.2 * time
        frames.append(frame.assign(y=signal + rng.normal(size=rows)))
    of_spread = 0.5 * (1.25**2 - 1) * curved
    return frames, pd.Series({"x0": 0.5, "x1": of_spread, "x2": 0, "x3": 0, "y": 0.2})


def our_effects(bg, fg):
    effects = unitdelta.compare(bg, fg).summary.set_index("cause")["effect"]
    return effects.rename(lambda cause: cause.removeprefix("input_")).rename({"mechanism": "y"})


def dowhys_effects(bg, fg):
    graph = nx.DiGraph([(name, "y") for name in bg.columns.drop("y")])
    model = gcm.ProbabilisticCausalModel(graph)
    return pd.Series(distribution_change_robust(model, bg, fg, "y", all_indep=True))


def beside_dowhy():
    gcm.config.disable_progress_bars()
    for curved in (False, True):
        for name, effects_of in (("unitdelta", our_effects), ("DoWhy", dowhys_effects)):
            errors = []
            times = []
            for seed in range(3):
                frames, truth = planted(seed, curved)
                seconds, effects = fastest(lambda: effects_of(*frames), 1)  # noqa: B023
                errors.append(abs(effects[truth.index] - truth).sum() / truth.sum())
                times.append(seconds)
            print(
                f"{'Curved' if curved else 'Linear'}, {name}: the effects are off by "
                f"{np.mean(errors):.1%} of the change in all; {np.median(times):.2f} s",
                flush=True,
            )


def planted_group(seed, rows=20_000):
    """Labels whose mix moves, and one region's one channel, whose rate rises."""
    rng = np.random.default_rng(seed)
    frames = []
    for time in (0, 1):
        frame = pd.DataFrame({name: rng.choice(list("abcd"), rows) for name in LEVEL_COUNTS})
        frame["plan"] = rng.choice(list("ab"), rows, p=[0.7 - 0.2 * time, 0.3 + 0.2 * time])
        is_planted = (frame["region"] == "b") & (frame["channel"] == "c")
        signal = 5 + 2 * (frame["plan"] == "b") + 0.5 * time * is_planted
        frames.append(frame.assign(y=signal + rng.normal(size=rows)))
    return frames


def our_groups(bg, fg):
    rules = unitdelta.compare(bg, fg).hotspots["rule"]
    return [fg.eval(rule) for rule in rules]


def pizzas_groups(bg, fg):
    """Its segments for the change in the averages within them, as opposed to their sizes."""
    names = list(LEVEL_COUNTS)
    cells = [frame.assign(size=1.0).groupby(names, as_index=False).sum() for frame in (bg, fg)]
    with contextlib.redirect_stdout(io.StringIO()):
        found = explain_changes_in_average(
            *cells, names, "y", "size", min_segments=5, how="split_fits"
        )
    segments = [each["segment"] for each in found.s2.segments if set(each["segment"]) <= set(names)]
    return [(fg[list(segment)] == pd.Series(segment)).all(axis=1) for segment in segments]


def beside_wise_pizza():
    logging.disable(logging.WARNING)  # it warns of min_segments, the only limit that it passes on
    for name, groups_of in (("unitdelta", our_groups), ("wise-pizza", pizzas_groups)):
        ranks = []
        times = []
        for seed in range(10):
            bg, fg = planted_group(seed)
            is_planted = (fg["region"] == "b") & (fg["channel"] == "c")
            seconds, groups = fastest(lambda: groups_of(bg, fg), 1)  # noqa: B023
            overlaps = [(rows & is_planted).sum() / (rows | is_planted).sum() for rows in groups]
            ranks.append(next((rank for rank, share in enumerate(overlaps) if share >= 0.8), 99))
            times.append(seconds)
        print(
            f"A planted group, {name}: first in {ranks.count(0)} of 10 trials, among five in "
            f"{sum(rank < 5 for rank in ranks)}; {np.median(times):.2f} s"
        )


def main():
    with tempfile.TemporaryDirectory() as folder:
        without_a_model(Path(folder))
        with_a_classifier(Path(folder))
    beside_dowhy()
    beside_wise_pizza()
