"""--detail on boosted trees, against explaining the same rows with each model. One thread."""

import pandas as pd
from threadpoolctl import threadpool_limits

import unitdelta
from benchmarks.measure import drifting, outcome, taking_turns
from benchmarks.trees import boosted


def main():
    frames = drifting(30_000, 30, 0.5)
    rows = pd.concat(frames, ignore_index=True)
    options = {"id": "row", "no_values": True, "jobs": 1}
    with threadpool_limits(1):
        old, new = (boosted().fit(own, outcome(own, seed)) for seed, own in enumerate(frames, 1))
        detail, explained = taking_turns(
            lambda: unitdelta.attribute(
                *frames, bg_model=old, fg_model=new, detail=True, **options
            ),
            lambda: [unitdelta.explain(rows, rows, model=own, **options) for own in (old, new)],
            rounds=3,
        )
    print(
        f"XGBoost, 30,000 units: the run with --detail takes {detail:.2f} s, "
        f"{detail / explained:.2f} times the two explanations (target: at most 3)"
    )
