"""Runs whose cost lies in planning or fitting, and not in the number of units. One thread."""

import numpy as np
from threadpoolctl import threadpool_limits

import unitdelta
from benchmarks.measure import PSID, drifting, fastest


def timed(name, command, frames, **options):
    seconds, _ = fastest(lambda: command(*frames, id="row", jobs=1, **options), 1)
    print(f"{name}: {seconds:.2f} s")


def labelled(frames):
    return [own.assign(y=own.x0 + np.sin(9 * own.x1)) for own in frames]


def main():
    unitdelta.attribute(*PSID)  # loads the libraries
    rng, run = np.random.default_rng(0), unitdelta.attribute
    trivial = {"model": lambda frame: np.tanh(frame.to_numpy().sum(axis=1))}
    bg, fg = drifting(200, 60, None)
    some = fg.where(rng.random(fg.shape) < rng.random((200, 1)), bg)
    levels = [
        own.assign(g=rng.integers(0, 1900, len(own)).astype(str)) for own in drifting(20_000, 2, 1)
    ]
    with_text = [own.assign(g=rng.choice(list("abcde"), 5000)) for own in drifting(5000, 600, 1)]
    chain = " -> ".join([*(f"x{number}" for number in range(20)), "y"])
    with threadpool_limits(1):
        timed(
            "200 units, up to 60 changed inputs (target for set-up: 1 s)",
            run,
            (bg, some),
            **trivial,
        )
        timed("  again, with the plans made", run, (bg, some), **trivial)
        timed("2 units, --budget 4096", run, drifting(2, 60, None), budget=4096, **trivial)
        timed("2 units, 1,000 inputs", run, drifting(2, 1000, None), **trivial)
        timed(
            "causal, 21 nodes, 500 rows",
            unitdelta.causal,
            labelled(drifting(500, 20, 1)),
            graph=chain,
        )
        timed("OLS, 1,900 levels", run, labelled(levels), target="y", categorical="g")
        timed("OLS, 1,000 columns", run, labelled(drifting(5000, 1000, 1)), target="y")
        timed("OLS, 1,900 columns", run, labelled(drifting(5000, 1900, 1)), target="y")
        timed("OLS, 600 columns and one of text", run, labelled(with_text), target="y")
