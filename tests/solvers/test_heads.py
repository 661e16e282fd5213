"""A margin and a head, and trees against a whole population."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost
from helpers import assert_matches, brute_force, change_value, normal_pair, shapley
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler

from unitdelta import attribute, explain
from unitdelta.mechanisms.libraries import adapt
from unitdelta.mechanisms.output import Output
from unitdelta.solvers import headed, heads
from unitdelta.solvers.tree import TreeWalk, monomials, node_layout

pytestmark = pytest.mark.filterwarnings("ignore")
BG, FG, NAMES = normal_pair(30, 5)
TARGETS = {
    "binary": lambda signal: (signal > 0) * 1,
    "classes": lambda signal: np.digitize(signal, [-0.7, 0.7]),
    "positive": lambda signal: np.exp(signal / 3),
}


def xgb(kind="Classifier", **settings):
    return getattr(xgboost, f"XGB{kind}")(n_estimators=8, max_depth=4, **settings)


def lgb(kind="Classifier", **settings):
    return getattr(lightgbm, f"LGBM{kind}")(n_estimators=8, verbose=-1, **settings)


def logit():
    return make_pipeline(StandardScaler(), linear_model.LogisticRegression())


def forest():
    return ensemble.RandomForestClassifier(3, random_state=0)


def calibrated(make, method):
    return lambda: CalibratedClassifierCV(make(), method=method, cv=2)


def trained(make, target, seed, names=NAMES):
    X = normal_pair(500, len(names), seed)[0][names]
    signal = X.to_numpy() @ np.linspace(1, 0.3, len(names)) + seed * X["x0"] * X["x1"]
    return make().fit(X, TARGETS[target](signal.to_numpy() + np.sin(np.arange(500))))


def scorer(model, column, names=NAMES):
    if column is None:
        return lambda d: model.predict(d[names])
    return lambda d: model.predict_proba(d[names])[:, column]


MODELS = {
    "xgboost": (xgb, "binary", 1),
    "xgboost, first class": (xgb, "binary", 0),
    "xgboost, classes": (xgb, "classes", 2),
    "lightgbm, classes": (lgb, "classes", 0),
    "lightgbm, one against all": (lambda: lgb(objective="multiclassova"), "classes", 1),
    "catboost": (
        lambda: catboost.CatBoostClassifier(8, verbose=0, allow_writing_files=False),
        "binary",
        1,
    ),
    "exponential loss": (
        lambda: ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=8),
        "binary",
        1,
    ),
    "tweedie": (lambda: xgb("Regressor", objective="reg:tweedie"), "positive", None),
    "square root": (lambda: lgb("Regressor", reg_sqrt=True), "positive", None),
    "gamma": (linear_model.GammaRegressor, "positive", None),
    "logistic, classes": (logit, "classes", 1),
    **{
        f"{method} on {make.__name__}, {target}": (calibrated(make, method), target, column)
        for method in ("sigmoid", "isotonic", "temperature")
        for make in (xgb, logit, forest)
        for target, column in (("binary", 0), ("classes", 2))
    },
    "soft vote": (
        lambda: ensemble.VotingClassifier(
            [("a", xgb()), ("b", logit()), ("c", forest())], voting="soft", weights=[3, 1, 2]
        ),
        "binary",
        1,
    ),
    "bag": (
        lambda: ensemble.BaggingClassifier(logit(), 3, max_features=3, random_state=0),
        "binary",
        1,
    ),
    "log target": (
        lambda: TransformedTargetRegressor(xgb("Regressor"), func=np.log, inverse_func=np.exp),
        "positive",
        None,
    ),
    "scaled target": (
        lambda: TransformedTargetRegressor(
            linear_model.Ridge(alpha=500), transformer=PowerTransformer("box-cox")
        ),
        "positive",
        None,
    ),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.sweep
def test_heads_equal_brute_force_without_calling_the_models(name):
    make, target, column = MODELS[name]
    models = [trained(make, target, seed) for seed in (1, 2)]
    # A black box could not enumerate 64 coalitions on this budget.
    result = attribute(
        BG, FG, bg_model=models[0], fg_model=models[1], target_class=column, budget=1
    )
    assert "link or calibrator" in result.run["why"] and result.run["solver"] == "exact"
    assert_matches(
        result.units, brute_force(*(scorer(m, column) for m in models), BG, FG, NAMES), 3e-5
    )


@pytest.mark.parametrize("link", ["Probit", "CLogLog"])
def test_glms_with_any_link(link):
    family = sm.families.Binomial(getattr(sm.families.links, link)())
    model = sm.GLM((BG["x0"] + FG["x1"] > 0) * 1, BG[NAMES], family).fit()
    result = attribute(BG, FG, model=model, target_class=0)
    assert "link or calibrator" in result.run["why"]
    assert_matches(
        result.units, brute_force(*[lambda d: 1 - model.predict(d[NAMES])] * 2, BG, FG, NAMES)
    )


def test_a_mean_of_exact_members_needs_no_head():
    members = [("a", xgb("Regressor")), ("b", linear_model.Ridge())]
    model = trained(lambda: ensemble.VotingRegressor(members, weights=[1, 3]), "positive", 1)
    result = attribute(BG, FG, model=model)
    assert result.run["solver"] == "tree"
    assert_matches(result.units, brute_force(*[scorer(model, None)] * 2, BG, FG, NAMES), 2e-5)


@pytest.mark.parametrize(
    "options", [{}, {"order": "x1,mechanism"}, {"group": "g=x0,x3", "order": "g"}]
)
def test_heads_and_libraries_may_differ(options):
    models = {"bg_model": trained(forest, "binary", 1), "fg_model": trained(lgb, "binary", 2)}
    ours, enumerated = (
        attribute(BG, FG, **models, **options, solver=s).units for s in ("auto", "exact")
    )
    assert_matches(ours, enumerated)


@pytest.mark.parametrize("make", [xgb, calibrated(forest, "sigmoid"), logit])
@pytest.mark.sweep
def test_permutations_reach_their_aim_and_say_how_well(make, monkeypatch):
    bg, fg, names = normal_pair(200, 12, 5)
    models = {
        "bg_model": trained(make, "binary", 1, names),
        "fg_model": trained(make, "binary", 2, names),
    }
    causes = ["mechanism", *(f"input_{name}" for name in names)]
    truth = attribute(bg, fg, **models).units[causes].to_numpy()
    monkeypatch.setattr(headed.HeadSolver, "exact_inputs", 4)
    errors = []
    for budget in (1024, 8192):
        result = attribute(bg, fg, **models, budget=budget)
        gaps = abs(result.units[causes].to_numpy() - truth)
        covered = (
            gaps <= 1.96 * result.units[[f"se_{cause}" for cause in causes]].to_numpy() + 1e-12
        )
        errors.append(gaps.mean() / abs(truth).mean())
        assert result.run["solver"] == "sampled"
        assert 0.9 <= covered.mean() <= 0.98 and covered[:, 0].mean() >= 0.9
        assert result.run["sampling"]["relative_error"] == pytest.approx(1.3 * errors[-1], rel=0.35)
    assert errors[0] < 0.01 and errors[1] < 0.7 * errors[0]


def test_deep_leaves_keep_their_factors():
    bg, fg, names = normal_pair(20, 11, 5)
    model = trained(
        calibrated(lambda: ensemble.ExtraTreesClassifier(2), "sigmoid"), "binary", 1, names
    )
    trees = model.calibrated_classifiers_[0].estimator.estimators_
    depth = max(tree.get_depth() for tree in trees)
    assert depth > 2 * monomials._MOST_EXPANDED
    assert_matches(
        attribute(bg, fg, model=model).units, attribute(bg, fg, model=model, solver="exact").units
    )


@given(seed=st.integers(0, 10**6), pretend_wide=st.booleans(), units=st.sampled_from([3, 300]))
def test_both_tree_walks_give_the_polynomial_and_the_shares(seed, pretend_wide, units):
    """300 units of deep trees take several blocks, and outgrow the table of terms."""
    rng = np.random.default_rng(seed)
    X, (bg, fg) = rng.normal(size=(400, 9)), rng.normal(size=(2, 9, units)).astype(np.float32)
    model = ensemble.ExtraTreesRegressor(2, random_state=seed).fit(X, rng.normal(size=400))
    walk = TreeWalk.of(adapt(model).margin(Output()).forest, np.arange(1, 10))
    if pretend_wide:
        walk.layout.widths[:] = node_layout.NARROW + 1

    constant, linear = np.zeros(units), np.zeros((units, 10))
    terms, z = walk.expand(bg, fg, constant, linear), rng.random((units, 10)) < 0.5
    values = constant + (linear * z).sum(axis=1)
    owners = np.repeat(np.arange(units), np.diff(terms.bounds))
    for unit, coefficient, (p, q), members in zip(owners, *terms[1:], strict=True):
        on = z[unit, members[: p + q]].tolist()
        values[unit] += coefficient * (on == [True] * p + [False] * q)
    np.testing.assert_allclose(values, model.predict(np.where(z[:, 1:], fg.T, bg.T)), atol=1e-10)

    start, end = bg[:, :3], fg[:, :3].copy()
    end[5:] = start[5:]
    expected = shapley(
        range(5), lambda on: model.predict(np.where(np.isin(range(9), list(on)), end.T, start.T))
    )
    shares = walk.divide(start, end, 0, 10).contributions
    np.testing.assert_allclose(shares[1:6], list(expected.values()), atol=1e-10)


def test_fourteen_changed_inputs_are_exact():
    bg, fg, names = normal_pair(3, 14)
    model = trained(logit, "binary", 1, names)
    result = attribute(bg, fg, model=model)
    assert result.run["exact"]
    assert_matches(result.units, attribute(bg, fg, model=model, solver="exact").units)


@given(st.lists(st.floats(-700, 700), min_size=1, max_size=40))
def test_the_fast_exponential(values):
    values = np.array([*values, np.nan])
    np.testing.assert_allclose(heads.exp(values), np.exp(values), rtol=2e-15)
    np.testing.assert_allclose(heads.sigmoid(values), expit(values), rtol=2e-15)


def against(population, rows, scores, names):
    pairs = population.merge(rows, how="cross", suffixes=("", " fg"))
    fg = pairs[[f"{name} fg" for name in names]].set_axis(names, axis=1)
    causes = {f"input_{name}": [name] for name in names}
    values = pd.DataFrame(
        shapley(["mechanism", *causes], change_value(*scores, pairs[names], fg, causes))
    )
    return values.groupby(pairs["id fg"]).mean()


@pytest.mark.parametrize("make", [lambda: xgb("Regressor"), lambda: lgb("Regressor"), xgb])
def test_every_background_row_counts(make):
    population = normal_pair(700, 5, 9)[0]
    population.loc[::9, "x2"] = np.nan
    column = 1 if make is xgb else None
    models = [trained(make, "binary", seed) for seed in (1, 2)]
    result = explain(
        population,
        FG[:6],
        bg_model=models[0],
        fg_model=models[1],
        reference_size=700 * column if column else None,
    )
    assert result.run["exact"] and result.run["reference"]["rows"] == 700
    assert_matches(
        result.units, against(population, FG[:6], [scorer(m, column) for m in models], NAMES), 2e-6
    )


@pytest.mark.parametrize("depth", [1, 2, 3, 6])
def test_many_rows_fill_whole_tables(depth):
    """Full trees have tables of four leaves, and so many rows have every cell worked out."""
    population, rows, _ = normal_pair(2500, 5, 9)
    model = ensemble.GradientBoostingRegressor(n_estimators=5, max_depth=depth, random_state=0)
    model.fit(rows[NAMES], rows[NAMES].sum(axis=1) + rows.x0 * rows.x1)
    result = explain(population[:50], rows, model=model)
    truth = against(population[:50], rows[:10], [scorer(model, None)] * 2, NAMES)
    assert_matches(result.units[:10], truth)


@given(seed=st.integers(0, 99), order=st.sampled_from([(), "x1", "mechanism,x2", "x0,x3"]))
def test_patterns_with_orders_and_new_features(seed, order):
    make = lambda: ensemble.ExtraTreesRegressor(2, max_depth=2 + seed % 9, random_state=seed)  # noqa: E731
    old, new = trained(make, "positive", 1, NAMES[:4]), trained(make, "positive", 2)
    options = {"bg_model": old, "fg_model": new, "order": order}
    ours, enumerated = (
        explain(BG.drop(columns="x4"), FG[:4], **options, solver=s).units for s in ("auto", "exact")
    )
    assert_matches(ours, enumerated)


def test_explain_samples_a_head_on_many_inputs(monkeypatch):
    bg, fg, names = normal_pair(60, 9, 5)
    model = trained(logit, "binary", 1, names)
    truth = explain(bg, fg, model=model).units.filter(regex="^input_")
    monkeypatch.setattr(headed.HeadSolver, "exact_inputs", 4)
    result = explain(bg, fg, model=model)
    assert result.run["sampling"]["units"] == 60
    assert abs(result.units[list(truth)] - truth).mean(axis=None) < 0.011 * abs(truth).mean(
        axis=None
    )
