"""Figure 1c: sampling error against the budget, ours beside plain permutation sampling."""

from itertools import product

import numpy as np
import pandas as pd
import xgboost
from matplotlib.figure import Figure

import unitdelta
from benchmarks.measure import contributions, drifting, outcome, relative_error
from benchmarks.paper import COLOURS, IMAGES

INPUTS, BUDGETS, MODELS, UNITS = (10, 20, 30), (128, 256, 512, 1024), 10, 50


def solved(bg, fg, models, **options):
    return contributions(
        unitdelta.attribute(
            bg, fg, bg_model=models[0], fg_model=models[1], id="row", jobs=1, **options
        )
    )


def polynomials(bg, fg, seed, products):
    """Every main effect, and some products of two or three inputs.

    Shapley values are linear in the game, so the truth is the sum of each term's small game.
    """
    rng, names = np.random.default_rng(seed), list(bg)
    terms = [[name] for name in names]
    terms += [
        rng.choice(names, rng.integers(2, 4), replace=False).tolist() for _ in range(products)
    ]
    weights = rng.uniform(-5, 5, (2, len(terms)))
    truth = pd.DataFrame(0.0, bg.index, [*names, "mechanism"])
    for term, own in zip(terms, weights.T, strict=True):
        truth[[*term, "mechanism"]] += solved(
            bg, fg, [f"expr:{w} * {'*'.join(term)}" for w in own], solver="exact"
        )

    def function(own):
        return lambda frame: own @ [frame[term].to_numpy().prod(axis=1) for term in terms]

    functions = list(map(function, weights))
    return functions, truth.to_numpy()


def boosters(bg, fg, seed):
    frames = drifting(2000, bg.shape[1], None, seed)
    models = [
        xgboost.XGBRegressor(n_jobs=1).fit(f, outcome(f, seed + n)) for n, f in enumerate(frames)
    ]
    return [model.predict for model in models], solved(bg, fg, models)


KINDS = {
    "linear": lambda bg, fg, seed: polynomials(bg, fg, seed, 0),
    "polynomial": lambda bg, fg, seed: polynomials(bg, fg, seed, bg.shape[1]),
    "XGBoost as a black box": boosters,
}


def permutations(bg, fg, functions, budget, rng):
    """The mean of marginal contributions over as many random orders as the budget pays for."""
    players = bg.shape[1] + 1
    ranks = rng.permuted(
        np.tile(np.arange(players), (len(bg), (budget - 2) // (players - 1), 1)), axis=2
    )
    switched = ranks[:, :, None, :] < np.arange(players + 1)[:, None]
    rows = np.where(switched[..., :-1], fg.to_numpy()[:, None, None], bg.to_numpy()[:, None, None])
    frame = pd.DataFrame(rows.reshape(-1, players - 1), columns=bg.columns)
    old, new = (np.reshape(function(frame), switched.shape[:-1]) for function in functions)
    gains = np.diff(np.where(switched[..., -1], new, old), axis=2)
    return np.take_along_axis(gains, ranks, axis=2).mean(axis=1)


def main():
    rows = []
    for (kind, make), inputs, seed in product(KINDS.items(), INPUTS, range(MODELS)):
        bg, fg = drifting(UNITS, inputs, None, 1000 + seed)
        functions, truth = make(bg, fg, seed)
        for budget in BUDGETS:
            plain = permutations(bg, fg, functions, budget, np.random.default_rng(seed))
            ours = solved(bg, fg, functions, budget=budget)
            rows.append(
                (kind, inputs, budget, *(100 * relative_error(e, truth) for e in (plain, ours)))
            )
    table = pd.DataFrame(rows, columns=["kind", "inputs", "budget", "permutations", "unitdelta"])
    means = table.groupby(["kind", "inputs", "budget"], sort=False).mean()
    print(
        "Error, % of the mean contribution",
        means.unstack().to_string(float_format="{:.3g}".format),
        sep="\n",
    )

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, kind in zip(figure.subplots(1, 3, sharey=True), KINDS, strict=True):
        for (inputs, colour), (sampler, style) in product(
            zip(INPUTS, COLOURS, strict=True), (("permutations", "--s"), ("unitdelta", "-o"))
        ):
            errors = (
                table.query("kind == @kind and inputs == @inputs").groupby("budget")[sampler].mean()
            )
            axes.plot(
                errors, style, color=colour, markersize=4, label=f"{sampler}, {inputs} inputs"
            )
        axes.set_xscale("log", base=2)
        axes.set_xticks(BUDGETS, BUDGETS)
        axes.set(title=kind, xlabel="evaluations per unit")
    figure.supylabel("error, % of the mean contribution", fontsize=10)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    figure.savefig(IMAGES / "sampling.png", dpi=100)
