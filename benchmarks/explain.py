"""explain against shap and Woodelf, on one thread."""

import numpy as np
import shap
from threadpoolctl import threadpool_limits
from woodelf import WoodelfExplainer

import unitdelta
from benchmarks.measure import (
    contributions,
    drifting,
    fastest,
    outcome,
    relative_error,
    taking_turns,
)
from benchmarks.sampling import network
from benchmarks.trees import boosted


def ours(background, rows, model, **options):
    result = unitdelta.explain(
        background, rows, model=model, input=list(rows), no_values=True, jobs=1, **options
    )
    return contributions(result)[:, :-1]


def main():
    with threadpool_limits(1):
        trees()
        black_box()


def trees():
    population, rows = drifting(30_000, 30, None)
    model = boosted().set_params(n_estimators=200).fit(population, outcome(population, 1))
    theirs = shap.TreeExplainer(
        model,
        shap.maskers.Independent(population, len(population)),
        feature_perturbation="interventional",
    ).shap_values(rows[:2], check_additivity=False)
    gap = abs(ours(population, rows[:2], model) - theirs).max()
    seconds, peer = taking_turns(
        lambda: ours(population, rows, model),
        lambda: WoodelfExplainer(model, population).shap_values(rows, verbose=False),
        rounds=2,
    )
    print(
        f"200 trees, 30,000 rows against 30,000: {seconds:.2f} s against Woodelf's {peer:.2f}, "
        f"{peer / seconds:.1f} times as fast (target: at least 8); {gap:.1e} from shap's values"
    )
    longer, _ = fastest(lambda: ours(*drifting(300_000, 30, None), model), 1)
    print(
        f"  ten times the rows on both sides: {longer:.1f} s, {longer / seconds:.1f} times as long"
    )


def black_box():
    population, rows = drifting(4000, 13, None)
    model = network(population, 1)
    background, rows = population[:50], rows[:40]
    truth = ours(background, rows, model, solver="exact")
    for budget in (256, 1024):
        np.random.seed(0)
        explainer = shap.KernelExplainer(model.predict, background.to_numpy())
        theirs = explainer.shap_values(rows.to_numpy(), nsamples=budget, l1_reg=False, silent=True)
        print(
            f"MLP, {budget} coalitions: error "
            f"{relative_error(ours(background, rows, model, budget=budget), truth):.3%} "
            f"against KernelExplainer's {relative_error(theirs, truth):.3%}"
        )
