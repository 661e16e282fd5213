"""What credit and insurance teams ship equals brute force through its own library's prediction."""

import sys
from itertools import combinations

import category_encoders as ce
import glum
import numpy as np
import optbinning
import pandas as pd
import pytest
from helpers import assert_matches, save, shapley
from imblearn import ensemble as balanced
from imblearn import over_sampling, pipeline, under_sampling
from interpret import glassbox
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.pipeline import make_pipeline

from unitdelta import UnitdeltaError, attribute, explain

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS, ALL = ["a", "b", "k"], ["a", "b", "k", "g"]
LEVELS = ["west", "north", "south", "east"]  # deliberately not in sorted order
TARGETS = {
    "value": lambda signal: signal,
    "positive": lambda signal: np.exp(signal / 3),
    "binary": lambda signal: (signal > np.quantile(signal, 0.7)).astype(int),
    "words": lambda signal: np.where(signal > np.median(signal), "bad", "good"),
    "multi": lambda signal: np.digitize(signal, np.quantile(signal, [0.3, 0.7])),
}


def draw(rows, seed, gaps=False, step=0.25):
    """Trained on a grid of 0.5, rows on a grid of half that land on the cuts too."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": np.round(rng.normal(size=rows) / step) * step,
            "b": rng.normal(size=rows).round(2),
            "k": rng.choice([3, 5, 11, 40], rows),
            "g": pd.Series(rng.choice(LEVELS, rows), dtype=object),
        }
    )
    for name in ("a", "g") if gaps else ():
        frame[name] = frame[name].mask(rng.random(rows) < 0.15)
    return frame


def train(make, columns, target, gaps, seed):
    X = draw(200, seed, gaps, 0.5)
    signal = X["a"].fillna(2) * (1 + seed * X["b"]) + (X["k"] == 11) + X["g"].isna()
    signal += X["g"].isin(["west", "east"]) * (1.5 + X["b"])
    y = TARGETS[target](signal.to_numpy() + np.random.default_rng(seed).normal(size=len(X)))
    model = make()
    return model.fit(X[columns], y) if hasattr(model, "fit") else model(X[columns], y)


def snapshots(gaps=False):
    return [draw(24, seed, gaps) for seed in (3, 4)]


def as_files(frames):
    """Columns in another order, and one that no model reads."""
    return [frame.iloc[:, ::-1].assign(id=range(len(frame)), other=1.5) for frame in frames]


def predict(model, X):
    return model.predict(X)


def chance(column):
    return lambda model, X: model.predict_proba(X)[:, column]


def decision(model, X):
    return model.decision_function(X)


def by_definition(score, model, bg, fg, columns):
    """Every coalition goes to the model in one call, since these libraries are slow to call."""
    sets = [frozenset(own) for n in range(len(columns) + 1) for own in combinations(columns, n)]
    mixed = [
        pd.DataFrame({name: (fg if name in own else bg)[name] for name in columns}) for own in sets
    ]
    scores = np.reshape(score(model, pd.concat(mixed, ignore_index=True)), (len(sets), -1))
    return pd.DataFrame(shapley(columns, dict(zip(sets, scores, strict=True)).get)).add_prefix(
        "input_"
    )


def case(name, make, columns, score, solver, /, target="value", gaps=False, **options):
    return pytest.param(make, columns, score, solver, target, gaps, options, id=name)


def logit():
    return linear_model.LogisticRegression()


def boosted(kind="Regressor"):
    return getattr(ensemble, f"GradientBoosting{kind}")(n_estimators=4, random_state=0)


def one_hot():
    return make_column_transformer(
        (preprocessing.OneHotEncoder(), ["g"]), remainder=preprocessing.StandardScaler()
    )


def binning(**settings):
    return optbinning.BinningProcess(ALL, categorical_variables=["g"], max_n_prebins=5, **settings)


def scorecard(estimator, **settings):
    def fitted(X, y):
        card = optbinning.Scorecard(binning(special_codes=[40]), estimator(), **settings)
        return card.fit(X, y, metric_missing="empirical", metric_special="empirical")

    return lambda: fitted


def glm(**settings):
    return lambda: glum.GeneralizedLinearRegressor(alpha=0.01, **settings)


def on_categories(make):
    def fitted(X, y):
        return make().fit(X.astype({"g": pd.CategoricalDtype(LEVELS)}), y)

    return fitted


def predict_categories(model, X):
    return model.predict(X.astype({"g": pd.CategoricalDtype(LEVELS)}))


def on_array(make):
    return lambda: lambda X, y: make().fit(X.to_numpy(), y)


def predict_array(model, X):
    return model.predict(X.to_numpy())


def ebm(kind="Regressor", pairs=((0, 1), (1, 3), (0, 3)), **settings):
    return lambda: getattr(glassbox, f"ExplainableBoosting{kind}")(
        interactions=list(pairs) or 0,
        outer_bags=1,
        max_rounds=15,
        learning_rate=0.2,
        smoothing_rounds=0,
        interaction_smoothing_rounds=0,
        max_bins=12,
        max_interaction_bins=6,
        n_jobs=1,
        **settings,
    )


POINTS = {"scaling_method": "min_max", "scaling_method_params": {"min": 300, "max": 850}}
ENCODERS = ["WOE", "OneHot", "Binary", "Hashing"]
CASES = [
    case(
        "smote",
        lambda: pipeline.make_pipeline(one_hot(), over_sampling.SMOTE(random_state=0), logit()),
        ALL,
        chance(1),
        "head",
        "binary",
    ),
    case(
        "imblearn in a branch",
        lambda: make_pipeline(
            make_column_transformer(
                (pipeline.make_pipeline(preprocessing.StandardScaler()), NUMBERS)
            ),
            linear_model.Ridge(),
        ),
        NUMBERS,
        predict,
        "additive",
    ),
    case(
        "sampler first",
        lambda: pipeline.make_pipeline(
            under_sampling.RandomUnderSampler(random_state=0), one_hot(), boosted("Classifier")
        ),
        ALL,
        decision,
        "tree",
        "binary",
        scale="margin",
    ),
    case(
        "balanced forest",
        lambda: balanced.BalancedRandomForestClassifier(3, max_depth=3, random_state=0),
        NUMBERS,
        chance(1),
        "tree",
        "binary",
    ),
    case(
        "balanced bagging",
        lambda: balanced.BalancedBaggingClassifier(
            tree.DecisionTreeClassifier(max_depth=3), 3, random_state=0
        ),
        NUMBERS,
        chance(1),
        "tree",
        "binary",
    ),
    *(
        case(
            f"{name} encoder",
            lambda name=name: make_pipeline(
                getattr(ce, f"{name}Encoder")(
                    cols=["g"] if name == "Hashing" else ["g", "k"],
                    **{"max_process": 1} if name == "Hashing" else {},
                ),
                logit(),
            ),
            ALL,
            decision,
            "additive",
            "binary",
            scale="margin",
        )
        for name in ENCODERS
    ),
    case(
        "encoder with gaps",
        lambda: make_pipeline(
            ce.TargetEncoder(), ensemble.HistGradientBoostingRegressor(max_iter=4)
        ),
        ALL,
        predict,
        "tree",
        gaps=True,
    ),
    case(
        "binning that selects",
        lambda: make_pipeline(
            binning(selection_criteria={"iv": {"strategy": "highest", "top": 2}}), logit()
        ),
        ALL,
        decision,
        "additive",
        "binary",
        scale="margin",
    ),
    case("scorecard", scorecard(logit), ALL, chance(1), "head", "binary", True),
    case(
        "scorecard points",
        scorecard(logit, **POINTS),
        ALL,
        lambda model, X: model.score(X),
        "additive",
        "binary",
        True,
        score="points",
    ),
    case(
        "glum on an array",
        on_array(glm(family="gamma")),
        NUMBERS,
        predict_array,
        "head",
        "positive",
        input=NUMBERS,
    ),
    case(
        "glum categories",
        lambda: on_categories(glm(family="poisson", drop_first=True)),
        ALL,
        predict_categories,
        "head",
        "positive",
    ),
    case(
        "glum formula",
        glm(family="gamma", formula="a + np.log(k) + C(g) + bs(b, 4, extrapolation='clip')"),
        ALL,
        predict,
        "head",
        "positive",
    ),
    case("glum interaction", glm(formula="a:g + k + b"), ALL, predict, "exact"),
    case(
        "glum cloglog", glm(family="binomial", link="cloglog"), NUMBERS, predict, "head", "binary"
    ),
    case(
        "glum margin",
        glm(family="poisson"),
        NUMBERS,
        lambda model, X: model.linear_predictor(X),
        "additive",
        "positive",
        scale="margin",
    ),
    case(
        "glum in a pipeline",
        lambda: make_pipeline(one_hot(), glm(family="poisson")()),
        ALL,
        predict,
        "head",
        "positive",
    ),
    case("ebm", ebm(pairs=()), ALL, predict, "additive", gaps=True),
    case("ebm pairs", ebm(), ALL, predict, "tree", gaps=True),
    case(
        "ebm on an array",
        on_array(ebm(pairs=[(0, 1)])),
        NUMBERS,
        predict_array,
        "tree",
        input=NUMBERS,
    ),
    case("ebm log link", ebm(objective="poisson_deviance"), ALL, predict, "head", "positive"),
    case(
        "ebm classifier",
        ebm("Classifier"),
        ALL,
        chance(0),
        "head",
        "words",
        True,
        target_class="bad",
    ),
    case("ebm classes", ebm("Classifier", ()), ALL, chance(2), "head", "multi", target_class="2"),
    case(
        "vote",
        lambda: ensemble.VotingRegressor(
            [("a", boosted()), ("b", "drop"), ("c", linear_model.Ridge())], weights=[1, 5, 3]
        ),
        NUMBERS,
        predict,
        "tree",
    ),
    case(
        "vote of pipelines",
        lambda: ensemble.VotingClassifier(
            [("a", make_pipeline(one_hot(), logit())), ("b", ebm("Classifier")())], voting="soft"
        ),
        ALL,
        chance(0),
        "head",
        "words",
        target_class="bad",
    ),
    case(
        "bag of trees",
        lambda: ensemble.BaggingRegressor(
            tree.DecisionTreeRegressor(max_depth=3),
            3,
            max_features=2,
            bootstrap_features=True,
            random_state=0,
        ),
        NUMBERS,
        predict,
        "tree",
    ),
    case(
        "bag of classes",
        lambda: ensemble.BaggingClassifier(logit(), 2, random_state=0),
        NUMBERS,
        chance(2),
        "head",
        "multi",
        target_class="2",
    ),
    case(
        "transformed target",
        lambda: TransformedTargetRegressor(
            make_pipeline(one_hot(), boosted()), func=np.log, inverse_func=np.exp
        ),
        ALL,
        predict,
        "head",
        "positive",
    ),
]


@pytest.mark.parametrize("make, columns, score, solver, target, gaps, options", CASES)
@pytest.mark.sweep
def test_equals_brute_force(make, columns, score, solver, target, gaps, options):
    model, (bg, fg) = train(make, columns, target, gaps, 1), snapshots(gaps)
    result = attribute(*as_files([bg, fg]), model=model, **options)
    assert_matches(result.units, by_definition(score, model, bg, fg, columns), 1e-7)
    route = "head" if "link or calibrator" in result.run["why"] else result.run["solver"]
    assert (route, result.warnings) == (solver, []), result.run["why"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(ce.TargetEncoder(), logit()),
        lambda: make_pipeline(ce.CountEncoder(), logit()),
        lambda: make_pipeline(ce.CatBoostEncoder(), logit()),
        glm(family="binomial", formula="a + b + C(k) + g"),
        scorecard(logit),
        ebm("Classifier", feature_types=[None, None, "nominal", "nominal"]),
    ],
    ids=["target", "count", "catboost", "glum", "scorecard", "ebm"],
)
def test_levels_that_look_like_numbers_survive_a_csv(make, tmp_path):
    def coded(frame):
        return frame.assign(
            g=frame["g"].map(dict(zip(LEVELS, ["1", "20", "3", "44"], strict=True)))
        )

    def fitted(X, y):
        model = make()
        return getattr(model, "fit", model)(coded(X), y)

    model = train(lambda: fitted, ALL, "binary", False, 1)
    bg, fg = map(coded, snapshots())
    result = attribute(*save(tmp_path, *as_files([bg, fg])), model=model)
    score = chance(1) if hasattr(model, "predict_proba") else predict
    expected = by_definition(score, model, bg, fg, ALL)
    assert abs(expected["input_g"]).max() > 1e-3
    assert_matches(result.units, expected)


@pytest.mark.parametrize(
    "make, solver",
    [
        (ebm(pairs=[(0, 2)], feature_types=[None, None, "nominal"]), "tree"),
        (glm(formula="a + b + C(k)"), "additive"),
    ],
)
def test_whole_numbers_are_still_levels_in_a_column_with_gaps(make, solver):
    model = train(make, NUMBERS, "value", False, 1)
    bg, fg = snapshots()
    result = attribute(*as_files([bg.assign(k=bg["k"].mask(bg.index == 0)), fg]), model=model)
    expected = by_definition(predict, model, bg, fg, NUMBERS)
    assert_matches(result.units.tail(len(bg) - 1), expected[1:])
    assert result.run["solver"] == solver


@pytest.mark.parametrize("name", ["scorecard points", "ebm pairs"])
def test_explain_and_detail(name):
    make, columns, score, _, target, gaps, options = next(c.values for c in CASES if c.id == name)
    old, new = (train(make, columns, target, gaps, seed) for seed in (1, 2))
    bg, fg = snapshots(gaps)
    pairs = np.indices((len(fg), len(bg))).reshape(2, -1)
    rows, references = (
        f.iloc[n].reset_index(drop=True) for f, n in zip((fg, bg), pairs, strict=True)
    )
    each = by_definition(score, old, references, rows, columns)
    units = explain(*as_files([bg, fg]), model=old, **options).units
    assert_matches(units, each.groupby(pairs[0]).mean(), 1e-7)

    units = attribute(as_files([bg])[0], bg_model=old, fg_model=new, **options).units
    parts = units.filter(like="mechanism_").sum(axis=1)
    np.testing.assert_allclose(parts, score(new, bg[columns]) - score(old, bg[columns]), atol=1e-7)


def test_a_scorecard_needs_only_the_variables_that_it_kept():
    process = binning(selection_criteria={"iv": {"strategy": "highest", "top": 2}})
    model = train(lambda: optbinning.Scorecard(process, logit()), ALL, "binary", False, 1)
    kept, (bg, fg) = list(model.binning_process_.get_support(names=True)), snapshots()
    result = attribute(*as_files([bg[kept], fg[kept]]), model=model)
    assert_matches(
        result.units,
        by_definition(lambda m, X: chance(1)(m, X.reindex(columns=ALL)), model, bg, fg, kept),
    )


@pytest.mark.parametrize(
    "module, package",
    [("imblearn", "imbalanced-learn"), ("interpret", "interpret-core"), ("glum", "glum")],
)
def test_a_missing_library_is_named_as_pip_knows_it(module, package, monkeypatch, tmp_path):
    (tmp_path / "model.pkl").write_text(f"c{module}\nModel\n.")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UnitdeltaError, match=f"pip install {package}`\\."):
        attribute(*as_files(snapshots()), model="model.pkl")
