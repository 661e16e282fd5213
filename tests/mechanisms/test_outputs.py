"""The output that is explained is one that the model gives, and is called what it is."""

import json
import pickle
from pathlib import Path

import catboost
import glum
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from helpers import assert_matches, brute_force, cli, panel, save
from sklearn import cluster, ensemble, linear_model, mixture, multiclass, multioutput, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unitdelta import UnitdeltaError, attribute

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)
BG, FG = (f.assign(e=RNG.uniform(0.2, 3, 150), n=RNG.poisson(2, 150)) for f in panel(150))
AB = ["a", "b"]
X, Y = BG[AB], BG["y"]
BOTH = np.c_[Y, BG["n"]]
FLAGS = (BOTH > 2).astype(int)
QUIET = {"iterations": 5, "verbose": 0, "allow_writing_files": False}


def assert_explains(model, score, inputs=AB, /, **options):
    result = attribute(BG, FG, model=model, **options)
    assert_matches(result.units, brute_force(score, score, BG, FG, inputs), 2e-5)
    np.testing.assert_allclose(result.units["prediction_fg"], score(FG), atol=2e-5)
    assert not [warning for warning in result.warnings if "black box" in warning]
    return result


def column(method, place):
    return lambda model, X: getattr(model, method)(X)[:, place]


SEVERAL = {
    "ridge": (linear_model.Ridge(), BOTH, "0", column("predict", 0)),
    "forest": (ensemble.RandomForestRegressor(3), BOTH, "1", column("predict", 1)),
    "xgboost": (xgboost.XGBRegressor(n_estimators=3), BOTH, "1", column("predict", 1)),
    "catboost": (
        catboost.CatBoostRegressor(loss_function="MultiRMSE", **QUIET),
        BOTH,
        "1",
        column("predict", 1),
    ),
    "labels, forest": (
        ensemble.RandomForestClassifier(3),
        FLAGS,
        "0",
        lambda m, X: m.predict_proba(X)[0][:, 1],
    ),
    "labels, wrapper": (
        multioutput.MultiOutputClassifier(linear_model.LogisticRegression()),
        FLAGS,
        "1",
        lambda m, X: m.predict_proba(X)[1][:, 1],
    ),
    "labels, network": (MLPClassifier(4, max_iter=9), FLAGS, "0", column("predict_proba", 0)),
    "labels, one against the rest": (
        multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
        FLAGS,
        "0",
        column("predict_proba", 0),
    ),
    "labels, xgboost": (
        xgboost.XGBClassifier(n_estimators=3),
        FLAGS,
        "0",
        column("predict_proba", 0),
    ),
    "labels, catboost": (
        catboost.CatBoostClassifier(loss_function="MultiLogloss", **QUIET),
        FLAGS,
        "0",
        column("predict_proba", 0),
    ),
    "mixture": (mixture.GaussianMixture(2, random_state=0), None, "0", column("predict_proba", 0)),
    "density": (mixture.GaussianMixture(2), None, "score_samples", lambda m, X: m.score_samples(X)),
    "isolation": (
        ensemble.IsolationForest(n_estimators=5),
        None,
        "score_samples",
        lambda m, X: m.score_samples(X),
    ),
    "one class": (
        make_pipeline(StandardScaler(), svm.OneClassSVM()),
        None,
        "decision_function",
        lambda m, X: m.decision_function(X),
    ),
    "clusters": (cluster.KMeans(3), None, "2", column("transform", 2)),
}


@pytest.mark.parametrize("case", SEVERAL)
def test_several_outputs_are_listed_and_one_is_chosen(case):
    model, y, score, own = SEVERAL[case]
    model.fit(X, y)
    with pytest.raises(UnitdeltaError, match=f"Choose with --score: .*{score}"):
        attribute(BG, FG, model=model)
    assert_explains(model, lambda d: own(model, d[AB]), score=score)


def test_a_functions_outputs_go_by_name():
    def both(frame):
        return pd.DataFrame({"low": frame["a"], "high": frame["a"] * frame["b"]})

    with pytest.raises(UnitdeltaError, match="low, high"):
        attribute(BG, FG, model=both)
    assert_explains(both, lambda d: d["a"] * d["b"], score="high")


def test_pairs_of_classes_are_not_classes():
    model = svm.SVC(kernel="linear", decision_function_shape="ovo").fit(X, BG["region"])
    with pytest.raises(UnitdeltaError, match="north vs south, north vs west"):
        attribute(BG, FG, model=model, scale="margin", target_class="west")
    own = column("decision_function", 1)
    assert_explains(model, lambda d: own(model, d[AB]), scale="margin", score="north vs west")


@pytest.mark.parametrize("slim", [False, True])
@pytest.mark.parametrize("classes", [(False, True), ("no", "yes")])
def test_a_binomial_glm_explains_the_class_that_it_names(classes, slim):
    coded = smf.glm("t ~ a + b", BG.assign(t=(Y > 2) * 1), family=sm.families.Binomial()).fit()
    spelled = BG.assign(t=np.where(Y > 2, classes[1], classes[0]))
    model = smf.glm("t ~ a + b", spelled, family=sm.families.Binomial()).fit()
    if slim:
        model.remove_data()
    assert assert_explains(model, coded.predict).run["output"].endswith(f"class {classes[1]}")
    assert_explains(model, lambda d: coded.predict(d, which="linear"), scale="margin")
    assert_explains(model, model.predict, target_class=classes[0])


def test_a_steeper_sigmoids_margin_is_not_called_log_odds():
    model = lightgbm.LGBMClassifier(n_estimators=5, sigmoid=2.5, verbose=-1).fit(X, Y > 2)
    result = assert_explains(model, lambda d: model.predict(d[AB], raw_score=True), scale="margin")
    assert result.run["scale"] == "margin"
    assert_explains(model, lambda d: model.predict_proba(d[AB])[:, 1])


def test_a_prediction_that_stops_early():
    settings = {"pred_early_stop": True, "pred_early_stop_freq": 1, "pred_early_stop_margin": 0.5}
    model = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, **settings).fit(X, Y > 2)
    assert abs(model.booster_.predict(X) - model.predict_proba(X)[:, 1]).max() > 0.05
    assert_explains(model, lambda d: model.predict_proba(d[AB])[:, 1])


def test_logitraw_gives_log_odds():
    model = xgboost.XGBClassifier(n_estimators=4, objective="binary:logitraw").fit(X, Y > 2)
    assert (
        assert_explains(model, lambda d: model.predict_proba(d[AB])[:, 1]).run["scale"]
        == "log-odds"
    )


class OwnRegressor:
    feature_names_ = AB

    def predict(self, X):
        return np.exp(X.to_numpy() @ [0.5, 0.1])


def test_names_in_feature_names_():
    result = attribute(BG.iloc[:, ::-1], FG, model=OwnRegressor())
    np.testing.assert_allclose(result.units["prediction_bg"], OwnRegressor().predict(X))


@pytest.mark.parametrize(
    "model",
    [
        OwnRegressor(),
        lambda d: d["a"],
        TransformedTargetRegressor(func=np.log1p, inverse_func=np.expm1).fit(X, BG["n"]),
        ensemble.BaggingRegressor(linear_model.PoissonRegressor(), 2).fit(X, BG["n"]),
    ],
)
def test_an_unknown_margin_is_an_error(model):
    with pytest.raises(UnitdeltaError, match="no margin that unitdelta knows"):
        attribute(BG, FG, model=model, scale="margin")


def test_the_rounds_of_an_early_stopped_booster_are_named():
    model = xgboost.XGBRegressor(early_stopping_rounds=3).fit(
        X, Y, eval_set=[(X, Y[::-1])], verbose=0
    )
    booster, best = model.get_booster(), model.best_iteration + 1
    wrapped = assert_explains(model, lambda d: model.predict(d[AB]))
    assert f"best {best} of {best + 3} rounds" in str(wrapped.run["defaults"])
    bare = assert_explains(booster, lambda d: booster.predict(xgboost.DMatrix(d[AB])))
    assert f"trees of all {best + 3} are used" in bare.warnings[0]


def test_exposures():
    logs, n = np.log(BG["e"]), BG["n"]
    glm = smf.glm("n ~ a + b", BG, family=sm.families.Poisson(), exposure=BG["e"]).fit()
    assert "fitted with an exposure" in attribute(BG, FG, model=glm).warnings[0]
    xgb = xgboost.XGBRegressor(n_estimators=4, objective="count:poisson").fit(
        X, n, base_margin=logs
    )
    lgb = lightgbm.LGBMRegressor(n_estimators=4, objective="poisson", verbose=-1).fit(
        X, n, init_score=logs
    )
    cat = catboost.CatBoostRegressor(loss_function="Poisson", **QUIET).fit(X, n, baseline=logs)
    net = glum.GeneralizedLinearRegressor(family="poisson").fit(X, n, offset=logs)
    for model, score in [
        (glm, lambda d: glm.predict(d, exposure=d["e"])),
        (xgb, lambda d: xgb.predict(d[AB], base_margin=np.log(d["e"]))),
        (lgb, lambda d: lgb.predict(d[AB]) * d["e"]),
        (cat, lambda d: cat.predict(catboost.Pool(d[AB], baseline=np.log(d["e"])))),
        (net, lambda d: net.predict(d[AB], offset=np.log(d["e"]))),
    ]:
        assert assert_explains(model, score, [*AB, "e"], exposure="e").warnings == []
        assert_explains(
            model, lambda d, f=score: np.log(f(d)), [*AB, "e"], exposure="e", scale="margin"
        )
    with pytest.raises(UnitdeltaError, match="needs a log link"):
        attribute(BG, FG, model=linear_model.Ridge().fit(X, Y), exposure="e")


def test_an_offset_with_the_other_class():
    model = smf.logit("t ~ a + b", BG.assign(t=(Y > 2) * 1), offset=BG["e"]).fit(disp=0)
    options = {"offset": "e", "target_class": 0}
    assert_explains(model, lambda d: 1 - model.predict(d, offset=d["e"]), [*AB, "e"], **options)


@pytest.mark.parametrize("fit", ["ols", "logit"])
def test_a_fit_with_an_offset(fit):
    family = sm.families.Binomial() if fit == "logit" else sm.families.Gaussian()
    frames = [f.assign(y=(f["y"] > 2) * 1) for f in (BG, FG)]
    fits = [smf.glm("y ~ a + b", f, family=family, offset=f["e"]).fit() for f in frames]
    scores = [lambda d, own=own: own.predict(d, offset=d["e"]) for own in fits]
    result = attribute(*frames, fit=fit, input=AB, offset="e")
    assert_matches(result.units, brute_force(*scores, BG, FG, [*AB, "e"]), 1e-7)


@pytest.mark.parametrize("level", [1, 5])
def test_an_input_that_was_constant_in_training_is_still_an_input(level):
    model = sm.OLS(Y, X.assign(b=level)).fit()
    assert_explains(model, lambda d: model.predict(d[AB]))


def test_an_intercept_under_another_name():
    model = sm.OLS(Y, X.assign(bias=1)).fit()
    assert_explains(model, lambda d: model.predict(d[AB].assign(bias=1)))


def test_results_without_their_data():
    model, whole = (sm.OLS(Y, sm.add_constant(X)).fit() for _ in range(2))
    model.remove_data()
    assert_explains(model, lambda d: whole.predict(sm.add_constant(d[AB])), input=AB)


def test_a_formula_that_names_a_constant():
    k = 3.0
    model = smf.ols("y ~ I(a * np.log(k)) + b", BG).fit()
    assert_explains(model, lambda d: model.params @ [np.ones(len(d)), d["a"] * np.log(k), d["b"]])
    Path("m.pkl").write_bytes(pickle.dumps(model))
    with pytest.raises(UnitdeltaError, match="formula names something that is no column"):
        attribute(BG, FG, model="m.pkl")


@pytest.mark.parametrize("formula", [None, "n ~ a * b + region"])
def test_glum(formula):
    inputs = [*AB, "region"]

    def typed(frame):
        return frame[[*inputs, "n"][: 4 if formula else 3]].astype({"region": "category"})

    model = glum.GeneralizedLinearRegressor(family="poisson", alpha=0.01, formula=formula)
    model.fit(typed(BG), None if formula else BG["n"])
    assert_explains(model, lambda d: model.predict(typed(d)), inputs)
    result = assert_explains(
        model, lambda d: np.log(model.predict(typed(d))), inputs, scale="margin"
    )
    assert formula or result.run["solver"] == "additive"


def test_a_sum_of_catboost_models():
    parts = [catboost.CatBoostRegressor(random_seed=n, **QUIET).fit(X, Y) for n in (1, 2)]
    model = catboost.sum_models(parts)
    assert assert_explains(model, lambda d: model.predict(d[AB])).run["solver"] == "tree"


def test_lightgbm_text_without_its_closing_line():
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(X, Y)
    text = model.booster_.model_to_string()
    Path("old.txt").write_text(text.replace("end of trees\n", ""))
    assert_explains("old.txt", lambda d: model.predict(d[AB]))
    Path("old.txt").write_text(text[: text.index("Tree=2")])
    with pytest.raises(UnitdeltaError, match="cut short"):
        attribute(BG, FG, model="old.txt")


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_a_file_from_a_newer_xgboost(suffix, monkeypatch):
    xgboost.XGBRegressor(n_estimators=2).fit(X, Y).save_model(f"m.{suffix}")
    monkeypatch.setattr(xgboost, "__version__", "2.1.4")
    with pytest.raises(UnitdeltaError, match="saved by XGBoost 3.* and this is 2.1.4"):
        attribute(BG, FG, model=f"m.{suffix}")


def test_a_file_that_is_no_model_is_named():
    booster = xgboost.XGBRegressor(n_estimators=2).fit(X, Y).get_booster()
    booster.dump_model("dump.json", dump_format="json")
    booster.dump_model("dump.txt")
    Path("lgb.json").write_text(
        json.dumps(lightgbm.LGBMRegressor(verbose=-1).fit(X, Y).booster_.dump_model())
    )
    Path("old.bin").write_bytes(
        bytes(136) + b"\x10" + bytes(7) + b"reg:squarederror\6" + bytes(7) + b"gbtree"
    )
    Path("keras.h5").write_bytes(b"\x89HDF\r\n")
    BG.to_parquet("data")
    kinds = {
        "dump.json": "dump of XGBoost",
        "dump.txt": "dump of XGBoost",
        "lgb.json": "dump of LightGBM",
    }
    kinds |= {"old.bin": "old binary format", "keras.h5": "HDF5.*\n.*Supported", "data": "Parquet"}
    for name, kind in kinds.items():
        with pytest.raises(UnitdeltaError, match=kind):
            attribute(BG, FG, model=name)
    BG.to_pickle("bg.dat")
    with pytest.raises(UnitdeltaError, match="bg.dat is a Python pickle"):
        attribute("bg.dat", FG)


def test_a_damaged_cache_is_compiled_again(tmp_path):
    script = "from unitdelta.solvers.compiling import compiled\n@compiled\ndef two(): return 2\n"
    Path("cached.py").write_text(script + "def score(d): return two() * d['a']\n")
    arguments = ["attribute", *save(".", BG, FG), "-q", "--model", "cached:score"]
    settings = {"cwd": ".", "env": {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    assert cli(*arguments, **settings).returncode == 0
    cached = list(Path("cache").rglob("*.nb?"))
    for path in cached:
        path.write_bytes(b"damaged")
    done = cli(*arguments, **settings)
    assert cached and (done.returncode, done.stderr) == (0, "")
