"""The tree route on one thread, through the whole of unitdelta.attribute."""

import lightgbm
import xgboost
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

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


def boosted():
    return xgboost.XGBRegressor(n_estimators=100, max_depth=6, n_jobs=1)


# The model, the inputs, their drift in standard deviations (None: redrawn), and the units.
CASES = {
    "XGBoost, 30 inputs": (boosted, 30, 0.5, 500_000),
    "XGBoost, 30 inputs redrawn": (boosted, 30, None, 300_000),
    "XGBoost, 200 inputs": (boosted, 200, 0.5, 200_000),
    "LightGBM, 30 inputs": (lambda: lightgbm.LGBMRegressor(n_jobs=1, verbose=-1), 30, 0.5, 100_000),
    "Random forest, 100 full-depth trees": (
        lambda: RandomForestRegressor(max_features=0.3),
        30,
        0.5,
        20_000,
    ),
}


def main():
    for name, case in CASES.items():
        with threadpool_limits(1):
            measure(name, *case)


def measure(name, make, inputs, drift, units):
    frames = drifting(units, inputs, drift)
    models = [
        make().fit(f[:10_000].to_numpy(), outcome(f[:10_000], seed))
        for seed, f in enumerate(frames, 1)
    ]
    options = {
        "bg_model": models[0],
        "fg_model": models[1],
        "input": list(frames[0]),
        "id": "row",
        "no_values": True,
    }
    result = unitdelta.attribute(*frames, **options)
    assert result.run["solver"] == "tree"
    arrays = [frame.to_numpy().copy(order="C") for frame in frames]
    one, two, plain = taking_turns(
        lambda: unitdelta.attribute(*frames, jobs=1, **options),
        lambda: unitdelta.attribute(*frames, jobs=2, **options),
        lambda: [model.predict(x) for model in models for x in arrays],
        rounds=3,
    )
    print(
        f"{name}: {one / units * 1e6:.1f} µs a unit, {one / plain:.2f} times four predictions "
        f"(target for XGBoost: 1.5); a second core gains {one / two:.2f} times (target: 1.8)"
    )
    if name.startswith("XGBoost, 30"):
        some = [frame[:5000] for frame in frames]
        seconds, (theirs, _) = fastest(lambda: dowhy_default(*some, models), 1)
        error = relative_error(theirs, contributions(result)[:5000])
        print(
            f"  DoWhy's default: {seconds / 5000 * 1e6:.0f} µs a unit with error {error:.1%}; "
            f"ours is {seconds / 5000 / (one / units):.0f} times as fast (target: at least 200)"
        )
