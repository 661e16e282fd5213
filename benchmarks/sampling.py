"""The sampler's error and coverage on two MLPs with 13 changed inputs."""

import warnings

from sklearn.neural_network import MLPRegressor

import unitdelta
from benchmarks.measure import contributions, drifting, outcome, relative_error
from benchmarks.peers import dowhy_default


def network(frame, seed):
    with warnings.catch_warnings(action="ignore"):
        return MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=80, random_state=seed).fit(
            frame.to_numpy(), outcome(frame, seed)
        )


def main():
    frames = drifting(4000, 13, None)
    models = [network(frame, seed) for seed, frame in enumerate(frames, 1)]
    bg, fg = (frame[:300] for frame in frames)
    options = {"bg_model": models[0], "fg_model": models[1], "input": list(bg), "id": "row"}
    truth = contributions(unitdelta.attribute(bg, fg, solver="exact", **options))
    theirs, evaluations = dowhy_default(bg, fg, models)
    peer = relative_error(theirs, truth)
    print(f"DoWhy's default, {evaluations:.0f} evaluations a unit: error {peer:.2%}")
    for budget in (256, 1024):
        result = unitdelta.attribute(bg, fg, budget=budget, **options)
        errors = result.units[[*(f"se_input_{name}" for name in bg), "se_mechanism"]].to_numpy()
        covered = (abs(contributions(result) - truth) <= 1.96 * errors).mean()
        error = relative_error(contributions(result), truth)
        print(
            f"--budget {budget}: error {error:.2%}, {error / peer:.2f} of DoWhy's (target: "
            "at most 0.25); "
            f"95% intervals cover {covered:.1%} (target: 90 to 98)"
        )
