"""Every model family equals brute force through its own predict."""

import json
import sys
from types import SimpleNamespace

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from helpers import assert_matches, brute_force, save
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from unitdelta import UnitdeltaError, attribute
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.libraries.estimator import Estimator

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS, ALL = ["a", "b", "k"], ["a", "b", "k", "g"]
LEVELS = ["west", "north", "south", "east"]  # deliberately not in sorted order
TARGETS = {
    "value": lambda signal: signal,
    "count": lambda signal: np.round(np.exp(signal / 3)),
    "binary": lambda signal: (signal > np.median(signal)).astype(int),
    "multi": lambda signal: np.digitize(signal, np.quantile(signal, [0.3, 0.7])),
}


def draw(rows, seed, gaps, step):
    """Trained on a grid of `step`, rows on a grid of half that land on the midpoints too."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": np.round(rng.normal(size=rows) / step) * step,
            "b": np.round(rng.normal(size=rows) * 0.2 / (0.2 * step)) * (0.2 * step),
            "k": rng.choice([3, 5, 11, 40], rows),
            "g": pd.Categorical(rng.choice(LEVELS, rows), LEVELS),
        }
    )
    for name in ("a", "g") if gaps else ():
        frame[name] = frame[name].mask(rng.random(rows) < 0.15)
    return frame


def train(make, columns, target, gaps, seed):
    X = draw(400, seed, gaps, 0.5)
    signal = (
        X["a"].fillna(2) * (1 + seed * X["b"])
        + (X["k"] == 11)
        + 1.5 * X["g"].isin(["west", "east"])
        + X["g"].isna()
    )
    y = TARGETS[target](signal.to_numpy() + np.random.default_rng(seed).normal(size=400) / 3)
    model = make()
    return model(X[columns], y) if not hasattr(model, "fit") else model.fit(X[columns], y)


def check(make, columns, score, solver, target="value", gaps=False, tolerance=2e-5, **options):
    models = [train(make, columns, target, gaps, seed) for seed in (1, 2)]
    bg, fg = (draw(60, seed, gaps, 0.25) for seed in (3, 4))
    # As from files: text, columns in another order, and one that no model reads.
    files = [
        f.astype({"g": object}).iloc[:, ::-1].assign(id=range(60), other=1.5) for f in (bg, fg)
    ]
    result = attribute(*files, bg_model=models[0], fg_model=models[1], **options)
    functions = [lambda d, model=model: score(model, d[columns]) for model in models]
    assert (result.run["solver"], result.warnings) == (solver, [])
    assert_matches(result.units, brute_force(*functions, bg, fg, columns), tolerance)
    np.testing.assert_allclose(result.units["prediction_fg"], functions[1](fg), atol=tolerance)


def predict(model, X):
    return model.predict(X)


def chance(column):
    return lambda model, X: model.predict_proba(X)[:, column]


def margin(column=None, sign=1, call=lambda model, X: model.decision_function(X)):
    return lambda model, X: sign * (call(model, X) if column is None else call(model, X)[:, column])


def case(name, make, columns, score, solver, **settings):
    return pytest.param(make, columns, score, solver, settings, id=name)


def encoded(*steps, numeric=None, encoder=None, **settings):
    first = make_column_transformer(
        (
            numeric
            or make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler()),
            ["b", "a"],
        ),
        (encoder or preprocessing.OneHotEncoder(), ["g", "k"]),
        **settings,
    )
    return make_pipeline(first, *steps)


def xgb(kind="Regressor", **settings):
    return lambda: getattr(xgboost, f"XGB{kind}")(
        n_estimators=12, max_depth=4, enable_categorical=True, **settings
    )


def lgb(kind="Regressor", **settings):
    return lambda: getattr(lightgbm, f"LGBM{kind}")(
        n_estimators=12, verbose=-1, min_data_per_group=5, cat_smooth=1, **settings
    )


def cat(kind="Regressor", **settings):
    return lambda: getattr(catboost, f"CatBoost{kind}")(
        iterations=12, depth=4, verbose=0, allow_writing_files=False, **settings
    )


def stopped_early(make, **fit):
    def fitted(X, y):
        return make().fit(
            X, y, eval_set=[(X[:50], np.random.default_rng(0).permutation(y[:50]))], **fit
        )

    return lambda: fitted


def formula(kind, text, **settings):
    return lambda: lambda X, y: getattr(smf, kind)(text, X.assign(y=y), **settings).fit(disp=0)


def xgb_margin(model, X):
    return model.predict(X, output_margin=True)


def lgb_margin(model, X):
    return model.predict(X, raw_score=True)


def cat_margin(model, X):
    return model.predict(X, prediction_type="RawFormulaVal")


BINARY, MULTI = (
    {"target": "binary", "scale": "margin"},
    {"target": "multi", "target_class": 2, "scale": "margin"},
)
EXACT = {"tolerance": 1e-10}

SCIKIT_LEARN = [
    case("tree", tree.DecisionTreeRegressor, NUMBERS, predict, "tree", gaps=True, **EXACT),
    case(
        "forest",
        lambda: ensemble.RandomForestRegressor(5),
        NUMBERS,
        predict,
        "tree",
        gaps=True,
        **EXACT,
    ),
    case(
        "forest probability",
        lambda: ensemble.ExtraTreesClassifier(5, min_samples_leaf=3),
        NUMBERS,
        chance(1),
        "tree",
        target="multi",
        target_class=1,
        **EXACT,
    ),
    case(
        "boosting",
        lambda: ensemble.GradientBoostingRegressor(n_iter_no_change=2),
        NUMBERS,
        predict,
        "tree",
        **EXACT,
    ),
    case(
        "boosting exponential",
        lambda: ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=9),
        NUMBERS,
        margin(),
        "tree",
        **BINARY,
    ),
    case(
        "boosting multiclass",
        lambda: ensemble.GradientBoostingClassifier(n_estimators=9),
        NUMBERS,
        margin(2),
        "tree",
        **MULTI,
    ),
    case(
        "histogram",
        lambda: ensemble.HistGradientBoostingRegressor(max_iter=9, categorical_features=["g", "k"]),
        ALL,
        predict,
        "tree",
        gaps=True,
        **EXACT,
    ),
    case(
        "histogram negative class",
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=9),
        ALL,
        margin(sign=-1),
        "tree",
        target_class=0,
        **BINARY,
    ),
    case(
        "histogram probability",
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=9),
        ALL,
        chance(1),
        "exact",
        target="binary",
    ),
    case(
        "histogram poisson",
        lambda: ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=9),
        ALL,
        lambda m, X: np.log(m.predict(X)),
        "tree",
        target="count",
        scale="margin",
    ),
    case(
        "ridge pipeline",
        lambda: encoded(linear_model.Ridge()),
        ALL,
        predict,
        "additive",
        gaps=True,
        **EXACT,
    ),
    case(
        "sparse pipeline",
        lambda: encoded(linear_model.LogisticRegression(), sparse_threshold=1),
        ALL,
        margin(2),
        "additive",
        gaps=True,
        **MULTI,
    ),
    case(
        "splines and bins",
        lambda: encoded(
            linear_model.Ridge(),
            numeric=make_union(
                preprocessing.SplineTransformer(), preprocessing.KBinsDiscretizer(3)
            ),
            encoder=preprocessing.OneHotEncoder(drop="first", min_frequency=90),
        ),
        ALL,
        predict,
        "additive",
    ),
    case(
        "selection",
        lambda: encoded(
            SelectKBest(f_regression, k=5),
            linear_model.Lasso(0.01),
            encoder=preprocessing.TargetEncoder(),
        ),
        ALL,
        predict,
        "additive",
        gaps=True,
    ),
    case("support vectors", lambda: encoded(LinearSVC()), ALL, margin(), "additive", **BINARY),
    case(
        "poisson",
        lambda: encoded(linear_model.PoissonRegressor()),
        ALL,
        predict,
        "exact",
        target="count",
    ),
    case(
        "search",
        lambda: GridSearchCV(
            encoded(tree.DecisionTreeRegressor(), encoder=preprocessing.OrdinalEncoder()),
            {"decisiontreeregressor__max_depth": [3, 5]},
        ),
        ALL,
        predict,
        "tree",
        gaps=True,
    ),
    case(
        "interactions",
        lambda: encoded(linear_model.Ridge(), numeric=preprocessing.PolynomialFeatures()),
        ALL,
        predict,
        "exact",
    ),
    case(
        "components",
        lambda: encoded(ensemble.RandomForestRegressor(3), numeric=PCA()),
        ALL,
        predict,
        "exact",
    ),
    case(
        "custom step on each column",
        lambda: make_pipeline(
            make_column_transformer(
                *(
                    (preprocessing.FunctionTransformer(lambda d: np.c_[d, d**2]), [n])
                    for n in NUMBERS
                )
            ),
            linear_model.Ridge(),
        ),
        NUMBERS,
        predict,
        "additive",
    ),
    case(
        "custom step on all",
        lambda: make_pipeline(
            preprocessing.FunctionTransformer(lambda d: d.assign(a=d["a"] * d["b"])),
            linear_model.Ridge(),
        ),
        NUMBERS,
        predict,
        "exact",
    ),
    case(
        "neighbours",
        lambda: encoded(KNeighborsRegressor(400, weights=lambda d: np.exp(-d))),
        ALL,
        predict,
        "exact",
    ),
    case(
        "calibrated booster",
        lambda: CalibratedClassifierCV(xgb("Classifier")(), cv=2),
        ALL,
        chance(1),
        "exact",
        target="binary",
        gaps=True,
    ),
]
XGBOOST = [
    case("levels and gaps", xgb(max_cat_to_onehot=1), ALL, predict, "tree", gaps=True),
    case("one-hot splits", xgb(max_cat_to_onehot=9), ALL, predict, "tree", gaps=True),
    case(
        "pruned",
        lambda: xgboost.XGBRegressor(n_estimators=9, tree_method="exact", gamma=3),
        NUMBERS,
        predict,
        "tree",
        gaps=True,
    ),
    case("dart", xgb(booster="dart", rate_drop=0.4), ALL, predict, "tree"),
    case("missing marker", xgb(missing=0.0), NUMBERS, predict, "tree"),
    case(
        "early stopping",
        stopped_early(xgb(early_stopping_rounds=3), verbose=False),
        ALL,
        predict,
        "tree",
    ),
    case("binary margin", xgb("Classifier"), ALL, xgb_margin, "tree", **BINARY),
    case(
        "binary probability",
        xgb("Classifier"),
        ALL,
        chance(0),
        "exact",
        target="binary",
        target_class=0,
    ),
    case("multiclass", xgb("Classifier"), ALL, margin(2, call=xgb_margin), "tree", **MULTI),
    case(
        "softmax",
        xgb("Classifier", objective="multi:softmax"),
        ALL,
        chance(2),
        "exact",
        target="multi",
        target_class=2,
    ),
    case(
        "poisson",
        xgb(objective="count:poisson"),
        ALL,
        xgb_margin,
        "tree",
        target="count",
        scale="margin",
    ),
    case("forest", xgb("RFRegressor"), ALL, predict, "tree"),
    case("linear", lambda: xgboost.XGBRegressor(booster="gblinear"), NUMBERS, predict, "additive"),
    case(
        "sparse pipeline",
        lambda: encoded(xgb()(), numeric="passthrough", sparse_threshold=1),
        ALL,
        predict,
        "tree",
        gaps=True,
    ),
    case(
        "categories through a pipeline",
        lambda: make_pipeline(
            make_column_transformer(
                (preprocessing.StandardScaler(), ["a"]), remainder="passthrough"
            ).set_output(transform="pandas"),
            xgb()(),
        ),
        ALL,
        predict,
        "tree",
    ),
]
LIGHTGBM = [
    case("levels and gaps", lgb(max_cat_to_onehot=1), ALL, predict, "tree", gaps=True, **EXACT),
    case(
        "zero as missing", lgb(zero_as_missing=True), NUMBERS, predict, "tree", gaps=True, **EXACT
    ),
    case("no missing type", lgb(use_missing=False), ALL, predict, "tree", gaps=True, **EXACT),
    case(
        "integer levels",
        lambda: lambda X, y: lgb()().fit(X, y, categorical_feature=["k", "g"]),
        ALL,
        predict,
        "tree",
        **EXACT,
    ),
    case(
        "early stopping", stopped_early(lgb(early_stopping_round=3)), ALL, predict, "tree", **EXACT
    ),
    case(
        "forest",
        lgb(boosting_type="rf", subsample=0.6, subsample_freq=1),
        ALL,
        predict,
        "tree",
        **EXACT,
    ),
    case("stumps of one leaf", lgb(min_child_samples=300), ALL, predict, "tree", **EXACT),
    case("multiclass", lgb("Classifier"), ALL, margin(2, call=lgb_margin), "tree", **MULTI),
    case("probability", lgb("Classifier"), ALL, chance(1), "exact", target="binary"),
    case("linear trees", lgb(linear_tree=True), NUMBERS, predict, "exact"),
    case("sparse pipeline", lambda: encoded(lgb()(), sparse_threshold=1), ALL, predict, "tree"),
]
CATBOOST = [
    case("oblivious", cat(), NUMBERS, predict, "tree", gaps=True, **EXACT),
    case("missing as largest", cat(nan_mode="Max"), NUMBERS, predict, "tree", gaps=True, **EXACT),
    case("depthwise", cat(grow_policy="Depthwise"), NUMBERS, predict, "tree", gaps=True, **EXACT),
    case("multiclass", cat("Classifier"), NUMBERS, margin(2, call=cat_margin), "tree", **MULTI),
    case("probability", cat("Classifier"), NUMBERS, chance(1), "exact", target="binary"),
    case("poisson", cat(loss_function="Poisson"), NUMBERS, predict, "exact", target="count"),
    case("counters", cat(cat_features=["g", "k"]), ALL, predict, "exact"),
]
STATSMODELS = [
    case(
        "formula",
        formula("ols", "y ~ a + I(a**2) + np.exp(b) + g + C(k)"),
        ALL,
        predict,
        "additive",
        **EXACT,
    ),
    case("interaction", formula("ols", "y ~ a * g + b + k"), ALL, predict, "exact", **EXACT),
    case("logit", formula("logit", "y ~ a + b + g + k"), ALL, predict, "exact", target="binary"),
    case(
        "glm margin",
        formula("glm", "y ~ a + b + g + k", family=sm.families.Poisson()),
        ALL,
        lambda m, X: np.log(m.predict(X)),
        "additive",
        target="count",
        scale="margin",
    ),
    case(
        "multinomial",
        formula("mnlogit", "y ~ a + b + k"),
        NUMBERS,
        lambda m, X: m.predict(X)[2],
        "exact",
        target="multi",
        target_class=2,
    ),
    case(
        "constant added",
        lambda: lambda X, y: sm.OLS(y, sm.add_constant(X, prepend=False)).fit(),
        NUMBERS,
        lambda m, X: m.predict(X.assign(const=1)),
        "additive",
        **EXACT,
    ),
    case(
        "bare array",
        lambda: lambda X, y: sm.OLS(y, sm.add_constant(X.to_numpy())).fit(),
        NUMBERS,
        lambda m, X: m.predict(np.c_[np.ones(len(X)), X]),
        "additive",
        input=NUMBERS,
    ),
    case(
        "dispersion",
        lambda: lambda X, y: sm.NegativeBinomial(y, X).fit(disp=0),
        NUMBERS,
        lambda m, X: np.log(m.predict(X)),
        "additive",
        target="count",
        scale="margin",
    ),
]
FAMILIES = {
    "sklearn": SCIKIT_LEARN,
    "xgboost": XGBOOST,
    "lightgbm": LIGHTGBM,
    "catboost": CATBOOST,
    "statsmodels": STATSMODELS,
}


@pytest.mark.parametrize(
    ("make", "columns", "score", "solver", "settings"),
    [
        pytest.param(*c.values, id=f"{name}: {c.id}")
        for name, cases in FAMILIES.items()
        for c in cases
    ],
)
@pytest.mark.sweep
def test_family(make, columns, score, solver, settings):
    check(make, columns, score, solver, **settings)


@pytest.mark.parametrize(
    ("make", "skips"),
    [
        (xgb(), True),
        (lambda: encoded(linear_model.Ridge()), True),
        (formula("ols", "y ~ a + b + k + g"), True),
        (lgb(), False),
        (ensemble.HistGradientBoostingRegressor, False),
        (
            lambda: encoded(
                tree.DecisionTreeRegressor(),
                encoder=preprocessing.OneHotEncoder(handle_unknown="ignore"),
            ),
            False,
        ),
    ],
)
def test_unseen_levels_are_scored_as_the_model_does_or_skipped(make, skips):
    model = train(make, ALL, "value", False, 1)
    bg, fg = (draw(40, seed, False, 0.25).assign(id=range(40)) for seed in (3, 4))
    known = fg[5:].copy()
    bg["g"], fg["g"] = (frame["g"].cat.add_categories("mars") for frame in (bg, fg))
    fg.loc[:4, "g"] = "mars"
    result = attribute(bg, fg, model=model)
    assert result.excluded["id"].tolist() == list(range(5 * skips))
    assert any("unseen level of g" in w or "never saw mars in g" in w for w in result.warnings)
    if skips:
        bg, fg = bg[5:].astype({"g": known["g"].dtype}), known
    assert_matches(
        result.units, brute_force(*[lambda d: model.predict(d[ALL])] * 2, bg, fg, ALL), 2e-5
    )


@pytest.mark.parametrize("make", [ensemble.GradientBoostingRegressor, linear_model.Ridge])
def test_a_model_that_rejects_missing_values_skips_those_units(make):
    model = train(make, NUMBERS, "value", False, 1)
    bg, fg = (draw(60, seed, True, 0.25).assign(id=range(60)) for seed in (3, 4))
    result = attribute(bg, fg, model=model)
    assert result.excluded["id"].tolist() == bg["id"][bg["a"].isna() | fg["a"].isna()].tolist()
    assert result.run["bridge"]["mean_fg"] == pytest.approx(
        model.predict(fg[NUMBERS].dropna()).mean()
    )


def test_two_libraries_that_read_different_columns():
    old, new = train(lgb(), ["g", "a"], "value", True, 1), train(xgb(), NUMBERS, "value", True, 2)
    bg, fg = (draw(60, seed, True, 0.25).assign(id=range(60)) for seed in (3, 4))
    result = attribute(bg.drop(columns="k"), fg, bg_model=old, fg_model=new)
    expected = brute_force(
        lambda d: old.predict(d[["g", "a"]]),
        lambda d: new.predict(d[NUMBERS]),
        bg.assign(k=fg["k"]),
        fg,
        ["g", "a", "b"],
    )
    assert result.run["solver"] == "tree"
    assert_matches(result.units, expected, 2e-5)
    assert "input_k" not in result.units
    assert any("has k. A new feature" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "make",
    [xgb(), lgb(), lambda: make_pipeline(preprocessing.OneHotEncoder(), linear_model.Ridge())],
)
@pytest.mark.parametrize(
    "levels",
    [["Zürich", "Genève", "Bern", "Sion"], ["007", "7", "010"], [30, 4, 200], ["é", "ü", "a"]],
)
@pytest.mark.sweep
def test_levels_as_trained_from_a_csv(make, levels):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"the town": pd.Categorical(rng.choice(levels, 300), levels)})
    model = make().fit(X, X["the town"].cat.codes ** 2)
    X.assign(id=range(300)).to_csv("bg.csv", index=False)
    X.assign(id=range(300)[::-1]).to_csv("fg.csv", index=False)
    if levels[0] == "é" and isinstance(model, xgboost.XGBModel):
        with pytest.raises(
            UnitdeltaError, match="XGBoost lost the names of some levels of the town"
        ):
            attribute("bg.csv", "fg.csv", model=model)
        return
    units = attribute("bg.csv", "fg.csv", model=model).units
    np.testing.assert_allclose(units["prediction_bg"], model.predict(X), atol=1e-5)


@pytest.mark.parametrize("levels", [[0, 1, 2], [10, 20, 30], ["c", "a", "b"]])
def test_xgboost_that_kept_no_levels(levels):
    """As every version before 3.1 saves it."""
    X = pd.DataFrame({"k": pd.Categorical(levels * 20, levels)})
    trained = xgboost.XGBRegressor(enable_categorical=True).fit(X, X["k"].cat.codes ** 2)
    saved = json.loads(trained.get_booster().save_raw("json"))
    saved["learner"]["gradient_booster"]["model"].pop("cats", None)
    model = xgboost.Booster(model_file=bytearray(json.dumps(saved).encode()))
    bg, fg = X.assign(id=range(60)), X.assign(id=range(60)[::-1])
    result = attribute(bg, fg, model=model)
    assert "kept no levels" in result.warnings[0]
    np.testing.assert_allclose(result.units["prediction_bg"], trained.predict(X), atol=1e-5)
    if levels[0] == 0:
        assert attribute(*save(".", bg, fg), model=model).units.equals(result.units)
    else:
        with pytest.raises(UnitdeltaError, match="kept no levels"):
            attribute(*save(".", bg, fg), model=model)


def test_a_structure_that_disagrees_with_predict_is_not_used():
    model = train(linear_model.Ridge, NUMBERS, "value", False, 1)
    plain = model.predict
    model.predict = lambda X: np.tanh(plain(X))
    bg, fg = (draw(30, seed, False, 0.25).assign(id=range(30)) for seed in (3, 4))
    result = attribute(bg, fg, model=model)
    assert result.run["solver"] == "exact"
    assert "differ by" in result.warnings[0]
    assert_matches(
        result.units, brute_force(*[lambda d: model.predict(d[NUMBERS])] * 2, bg, fg, NUMBERS)
    )


def test_a_link_is_neither_trees_nor_linear():
    model = train(xgb("Classifier"), ALL, "binary", False, 1)
    bg, fg = (draw(9, seed, False, 0.25).assign(id=range(9)) for seed in (3, 4))
    assert "a link or calibrator" in attribute(bg, fg, model=model).run["why"]
    with pytest.raises(UnitdeltaError, match="--solver tree does not apply"):
        attribute(bg, fg, model=model, solver="tree")
    with pytest.raises(UnitdeltaError, match="--method linear does not apply"):
        attribute(bg, fg, model=model, method="linear", scale="margin")


@pytest.mark.parametrize(
    "declared",
    [
        {},
        {"link": None},
        {"link": "log"},
        {"link": "other"},
        {"link": "logit", "classes": [0, 1]},
        {"link": "softmax", "classes": [0, 1]},
    ],
    ids=str,
)
def test_a_library_with_only_predict_is_a_black_box_without_a_warning(declared, monkeypatch):
    class NewModel:
        __module__ = "new_library"

        def score(self, X):
            a, b, k = np.asarray(X, float).T
            return 1 / (1 + np.exp(a * b - k / 20))

    def predict_only(self, X, output):
        return NewModel().score(X)

    adapter = type("Adapter", (Estimator,), {"predict": predict_only, **declared})
    module = SimpleNamespace(adapt=lambda model: adapter())
    monkeypatch.setitem(sys.modules, f"{libraries.__name__}.new_models", module)
    monkeypatch.setitem(libraries._ADAPTERS, "new_library", "new_models")

    model = NewModel()
    bg, fg = (draw(30, seed, False, 0.25).assign(id=range(30)) for seed in (3, 4))
    result = attribute(bg, fg, model=model, input=NUMBERS)
    assert (result.run["solver"], result.warnings) == ("exact", [])
    assert "NewModel can only be called" in result.run["why"]
    expected = brute_force(*[lambda d: model.score(d[NUMBERS])] * 2, bg, fg, NUMBERS)
    assert_matches(result.units, expected)


def test_an_adapter_that_names_its_inputs_need_not_count_them(monkeypatch):
    class Adapter(Estimator):
        names = ("b", "a")

        def predict(self, X, output):
            return np.asarray(X, float) @ [2, 3]

    module = SimpleNamespace(adapt=lambda model: Adapter())
    monkeypatch.setitem(sys.modules, f"{libraries.__name__}.new_models", module)
    monkeypatch.setitem(libraries._ADAPTERS, "new_library", "new_models")

    model = type("NewModel", (), {"__module__": "new_library"})()
    bg = pd.DataFrame({"id": [1, 2], "a": [0.0, 1.0], "b": [5.0, 7.0]})
    units = attribute(bg, bg.assign(a=[1.0, 3.0], b=[15.0, 27.0]), model=model).units
    assert units[["input_a", "input_b"]].to_numpy() == pytest.approx(np.array([[3, 20], [6, 40]]))
