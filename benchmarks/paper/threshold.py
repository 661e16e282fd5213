"""The threshold example: what each reference says about an input as it leaves a boundary."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import unitdelta
from benchmarks.paper import COLOURS, IMAGES

REFERENCES = {
    "marginal": {},
    "neighbourhood, bandwidth 2": {"reference": "neighbourhood", "bandwidth": 2},
    "neighbourhood, bandwidth 1": {"reference": "neighbourhood", "bandwidth": 1},
}


def main():
    background = pd.DataFrame(
        np.random.default_rng(0).normal(size=(50_000, 2)), columns=["x1", "x2"]
    )
    rows = pd.DataFrame({"x1": np.linspace(-2.5, 2.5, 100), "x2": 2.0})
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for (name, options), colour, style in zip(
        REFERENCES.items(), COLOURS, ("-", "--", "-."), strict=True
    ):
        model = "expr:where(x1 > 0, 2 * x2**2, -x2**2)"
        units = unitdelta.explain(
            background, rows, model=model, reference_size=len(background), **options
        ).units
        axes.plot(rows["x1"], units["input_x1"], style, color=colour, label=name)
    axes.axhline(0, color="#9aa5b1", linewidth=0.8)
    axes.set(xlabel="x1, with x2 = 2", ylabel="contribution of x1")
    axes.legend(frameon=False)
    figure.savefig(IMAGES / "threshold.png", dpi=100)
