"""explain against shap, on one thread."""

import numpy as np
import shap
from threadpoolctl import threadpool_limits

import unitdelta
from benchmarks.measure import contributions, drifting, fastest, outcome, relative_error
from benchmarks.sampling import network
from benchmarks.trees import boosted


def ours(background, rows, model, **options):
    result = unitdelta.explain(background, rows, model=model, input=list(rows), jobs=1, **options)
    return contributions(result)[:, :-1]


def main():
    with threadpool_limits(1):
        trees()
        black_box()


def trees():
    population, rows = drifting(10_000, 30, None)
    model = boosted().fit(population.to_numpy(), outcome(population, 1))
    background, rows = population[:100], rows[:2000]
    explainer = shap.TreeExplainer(
        model, background.to_numpy(), feature_perturbation="interventional"
    )
    peer, theirs = fastest(
        lambda: explainer.shap_values(rows.to_numpy(), check_additivity=False), 2
    )
    seconds, values = fastest(lambda: ours(background, rows, model))
    print(
        f"XGBoost, 100 reference rows: {seconds / len(rows) * 1e3:.2f} ms a row against shap's "
        f"{peer / len(rows) * 1e3:.2f}, {peer / seconds:.1f} times as fast (target: at least 2); "
        f"largest difference {abs(values - theirs).max():.1e}"
    )
    whole = ours(population, rows[:100], model, reference_size=len(population))
    for size in (100, None):
        errors = [
            relative_error(ours(population, rows[:100], model, reference_size=size, seed=s), whole)
            for s in range(5)
        ]
        print(
            f"  reference size {size or 'by default'}: "
            f"error {np.mean(errors):.1%} against all 10,000 rows"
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
