"""MLflow and ONNX models equal brute force through their own library's prediction."""

import os
import sys
from decimal import Decimal
from pathlib import Path

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}

import catboost
import lightgbm
import mlflow
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import xgboost
from helpers import assert_matches, change_value, panel, shapley
from mlflow.models import infer_signature
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from unitdelta import UnitdeltaError, attribute

pytestmark = pytest.mark.filterwarnings("ignore")

BG, FG = panel(40)
NUMBERS, ALL = ["a", "b"], ["a", "b", "region"]
HIGH = (FG["y"] > FG["y"].median()).astype(int)
WORDS = np.array(["low", "mid", "top"])[np.digitize(FG["y"], FG["y"].quantile([0.3, 0.7]))]
# Left to itself, MLflow would load each model in another process to list what it imports.
QUICK = {"pip_requirements": []}
PICKLED = {**QUICK, "serialization_format": "pickle"}


@pytest.fixture(autouse=True)
def local_store(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "store").as_uri())


def check(model, score, columns, solver, /, tolerance=2e-5, **options):
    result = attribute(BG, FG, model=model, **options)
    worth = change_value(None, lambda d: score(d[columns]), BG, FG, {n: [n] for n in columns})
    expected = pd.DataFrame(shapley(columns, lambda own: worth(own | {"mechanism"}))).add_prefix(
        "input_"
    )
    assert abs(expected).max(axis=None) > 0.01
    assert_matches(result.units, expected, tolerance)
    np.testing.assert_allclose(result.units["prediction_fg"], score(FG[columns]), atol=tolerance)
    assert result.warnings == []
    assert ("head" if "link or calibrator" in result.run["why"] else result.run["solver"]) == solver
    return result


def classifier(y=HIGH):
    first = make_column_transformer(
        (preprocessing.OneHotEncoder(), ["region"]), (preprocessing.StandardScaler(), NUMBERS)
    )
    return make_pipeline(first, linear_model.LogisticRegression()).fit(FG[ALL], y)


def chance(model):
    return lambda X: model.predict_proba(X)[:, 1]


def test_an_mlflow_classifier_is_explained_by_its_probability():
    model = classifier()
    mlflow.sklearn.save_model(model, "model", **PICKLED)
    for spec in ("model", "model/MLmodel", mlflow.pyfunc.load_model("model")):
        check(spec, chance(model), ALL, "head")
    check("model", model.decision_function, ALL, "additive", scale="margin")


@pytest.mark.parametrize(
    "flavour, model",
    [
        ("xgboost", xgboost.XGBClassifier(n_estimators=4)),
        ("lightgbm", lightgbm.LGBMClassifier(n_estimators=4, min_child_samples=3, verbose=-1)),
        ("catboost", catboost.CatBoostClassifier(4, verbose=0, allow_writing_files=False)),
    ],
)
def test_mlflow_boosters(flavour, model):
    getattr(mlflow, flavour).save_model(model.fit(FG[NUMBERS], HIGH), "model", **QUICK)
    check("model", chance(model), NUMBERS, "head")


def test_mlflow_statsmodels():
    model = smf.ols("y ~ a + b + region", FG).fit()
    mlflow.statsmodels.save_model(model, "model", **QUICK)
    check("model", model.predict, ALL, "additive")


def test_an_mlflow_signature_names_the_inputs_of_a_model_fitted_on_an_array():
    X = FG[["b", "a"]]
    model = linear_model.Ridge().fit(X.to_numpy(), FG["y"])
    mlflow.sklearn.save_model(model, "model", signature=infer_signature(X), **PICKLED)
    check("model", lambda d: model.predict(d.to_numpy()), ["b", "a"], "additive")


def test_mlflow_uris(tmp_path):
    model = ensemble.GradientBoostingRegressor(n_estimators=4).fit(FG[NUMBERS], FG["y"])
    with mlflow.start_run() as run:
        logged = mlflow.sklearn.log_model(
            model, name="model", registered_model_name="risk", **PICKLED
        )
    mlflow.MlflowClient().set_registered_model_alias("risk", "champion", "1")
    uris = [f"runs:/{run.info.run_id}/model", logged.model_uri, "models:/risk/1"]
    hashes = {
        check(uri, model.predict, NUMBERS, "tree").run["provenance"]["models"][0]["sha256"]
        for uri in [*uris, "models:/risk@champion", logged.artifact_path]
    }
    assert len(hashes) == 1
    with pytest.raises(UnitdeltaError, match="models:/other/1 cannot be fetched"):
        attribute(BG, FG, model="models:/other/1")


def test_a_fetched_pyfunc_keeps_its_artifacts(tmp_path):
    class Lazy(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return model_input["a"] * float(Path(context.artifacts["rate"]).read_text())

    (tmp_path / "rate.txt").write_text("1.5")
    with mlflow.start_run():
        logged = mlflow.pyfunc.log_model(
            name="model", python_model=Lazy(), artifacts={"rate": "rate.txt"}, **QUICK
        )
    check(logged.model_uri, lambda X: 1.5 * X["a"], ["a"], "exact", input=["a"])


def pyfunc(call, example=FG[ALL], signed=True):
    class Wrapped(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return call(model_input)

    signature = infer_signature(example, call(example)) if signed else False
    mlflow.pyfunc.save_model("model", python_model=Wrapped(), signature=signature, **QUICK)
    return "model"


@pytest.mark.parametrize("kind", ["float32", "int32"])
def test_a_pyfunc_gets_the_types_of_its_signature(kind):
    model = classifier()
    check(pyfunc(chance(model), FG[ALL].astype({"b": kind})), chance(model), ALL, "exact")


def test_a_pyfunc_with_several_outputs():
    model = classifier()
    spec = pyfunc(lambda X: pd.DataFrame({"label": model.predict(X), "p": chance(model)(X)}))
    with pytest.raises(UnitdeltaError, match="--score: label"):
        attribute(BG, FG, model=spec)
    check(spec, chance(model), ALL, "exact", score="p")


def test_a_pyfunc_with_a_column_per_class():
    model = classifier()
    spec = pyfunc(model.predict_proba, signed=False)
    with pytest.raises(UnitdeltaError, match="several outputs"):
        attribute(BG, FG, model=spec, input=ALL)
    check(spec, chance(model), ALL, "exact", score="1", input=ALL)


@pytest.mark.parametrize("labels", [HIGH, WORDS, HIGH * 1.0], ids=["whole", "text", "floats"])
def test_a_pyfunc_is_never_silently_explained_by_its_label(labels):
    with pytest.raises(UnitdeltaError, match="labels"):
        attribute(BG, FG, model=pyfunc(classifier(labels).predict))


def test_a_pyfunc_may_be_asked_for_its_whole_numbers():
    check(
        pyfunc(lambda X: X["b"] * 10, FG[["b"]]), lambda X: X["b"] * 10, ["b"], "exact", score="0"
    )


def test_a_pyfunc_with_named_outputs_and_no_signature():
    spec = pyfunc(lambda X: pd.DataFrame({"low": X["a"], "high": X["a"] * X["b"]}), signed=False)
    check(spec, lambda X: X["a"] * X["b"], NUMBERS, "exact", score="high", input=NUMBERS)


def test_a_pyfunc_on_an_array():
    spec = pyfunc(lambda X: X[:, 0] * X[:, 1], FG[NUMBERS].to_numpy(np.float32))
    check(spec, lambda X: X["a"] * X["b"], NUMBERS, "exact", input=NUMBERS)


@pytest.mark.parametrize(("kind", "value"), [("int64", 2.5), ("uint8", -1), ("float16", 1e6)])
def test_a_pyfuncs_tensor_type_never_changes_a_value(kind, value):
    spec = pyfunc(lambda X: X[:, 0] * 0.5 + X[:, 1], np.ones((3, 2), kind))
    rows = pd.DataFrame({"id": [1, 2], "a": [1, 3], "b": [1, 2]})
    units = attribute(rows, rows, model=spec, input=NUMBERS).units
    assert units["prediction_fg"].tolist() == [1.5, 3.5]
    with pytest.raises(UnitdeltaError, match=f"takes b as {kind}, which cannot hold {value}"):
        attribute(rows, rows.assign(b=[1, value]), model=spec, input=NUMBERS)


def test_nor_does_a_pyfuncs_column_type():
    spec = pyfunc(lambda X: X["b"] * 0.5, FG[["b"]])
    with pytest.raises(UnitdeltaError, match="takes b as int64, which cannot hold 2.5"):
        attribute(BG, FG.assign(b=2.5), model=spec)


LISTS = {
    "numbers": (lambda table: table["high"].tolist(), None),
    "rows of one": (lambda table: table[["high"]].to_numpy().tolist(), None),
    "rows": (lambda table: table.to_numpy().tolist(), "1"),
    "arrays per row": (lambda table: list(table.to_numpy()), "1"),
    "arrays per output": (lambda table: list(table.to_numpy().T), "1"),
    "a dict of one": (lambda table: {"high": table["high"].to_numpy()}, None),
    "decimals": (lambda table: list(map(Decimal, table["high"])), None),
    "dicts": (lambda table: table.to_dict("records"), "high"),
}


@pytest.mark.parametrize("form", LISTS)
def test_a_pyfunc_or_function_that_returns_lists(form):
    as_list, score = LISTS[form]

    def call(X):
        return as_list(pd.DataFrame({"low": X["a"], "high": X["a"] * X["b"]}))

    for model in (call, pyfunc(call, signed=False)):
        check(model, lambda X: X["a"] * X["b"], NUMBERS, "exact", score=score, input=NUMBERS)


def test_mlflow_drops_xgboosts_missing_marker_and_the_run_says_so():
    marked = FG.assign(a=FG["a"].mask(FG["id"] < 9, -999))
    model = xgboost.XGBRegressor(n_estimators=4, missing=-999).fit(marked[NUMBERS], FG["y"])
    mlflow.xgboost.save_model(model, "model", **QUICK)
    model.save_model("model.ubj")
    assert "missing= marker" in str(attribute(BG, FG, model="model").run["defaults"])
    for spec in ("model", "model.ubj"):
        assert "takes -999 in a as a number" in attribute(BG, marked, model=spec).warnings[0]
    (warning,) = attribute(BG, marked, model=model).warnings
    assert "the placeholder -999" in warning


def exported(model, example, **options):
    graph = to_onnx(model, example[:1], options=options or None, target_opset=17)
    with open("model.onnx", "wb") as file:
        file.write(graph.SerializeToString())
    return graph, onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])


def by_name(X):
    return {
        name: X[[name]].to_numpy(object if name == "region" else np.float32) for name in X.columns
    }


@pytest.mark.parametrize(
    "zipmap, labels, wanted",
    [(True, HIGH, None), (True, WORDS, "mid"), (False, WORDS, "mid"), ("columns", HIGH, None)],
)
def test_onnx_probabilities_from_named_inputs(zipmap, labels, wanted):
    model = classifier(labels)
    _, session = exported(model, FG[ALL].astype(dict.fromkeys(NUMBERS, "f4")), zipmap=zipmap)

    def score(X):
        _, *scores = session.run(None, by_name(X))
        return np.ravel(scores[1]) if scores[1:] else pd.DataFrame(scores[0]).iloc[:, 1]

    np.testing.assert_allclose(score(FG[ALL]), chance(model)(FG[ALL]), atol=1e-5)
    check("model.onnx", score, ALL, "exact", target_class=wanted)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_onnx_on_an_array(kind):
    X = FG[["b", "a"]].to_numpy(kind)
    graph, session = exported(linear_model.Ridge().fit(X, FG["y"]), X)
    mlflow.onnx.save_model(graph, "logged", **QUICK)

    def score(X):
        return session.run(None, {"X": X.to_numpy(kind)})[0].ravel()

    for spec in ("model.onnx", graph, session, "logged", mlflow.pyfunc.load_model("logged")):
        check(spec, score, ["b", "a"], "exact", input=["b", "a"])


def test_onnx_with_whole_numbers():
    first = make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["b"]), remainder="passthrough"
    )
    model = make_pipeline(first, linear_model.Ridge()).fit(FG[NUMBERS], FG["y"])
    exported(model, FG[NUMBERS].astype({"a": "f4"}))
    check("model.onnx", model.predict, NUMBERS, "exact")


def test_onnx_scores_that_are_no_probabilities():
    X = FG[NUMBERS].to_numpy(np.float32)
    model = LinearSVC().fit(X, HIGH)
    exported(model, X)
    result = check("model.onnx", model.decision_function, NUMBERS, "exact", input=NUMBERS)
    assert "probability" not in str(result.run)


@pytest.mark.parametrize(
    "missing, spec, extra",
    [
        ("onnx", "model.onnx", "onnx"),
        ("onnxruntime", "model.onnx", "onnx"),
        ("mlflow", "logged", "mlflow"),
        ("mlflow", "models:/risk/1", "mlflow"),
    ],
)
def test_a_missing_library_names_its_extra(monkeypatch, missing, spec, extra):
    X = FG[NUMBERS].to_numpy(np.float32)
    model = linear_model.Ridge().fit(X, FG["y"])
    exported(model, X)
    mlflow.sklearn.save_model(model, "logged", **PICKLED)
    for name in [name for name in sys.modules if name.partition(".")[0] == missing]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(UnitdeltaError, match=rf"pip install '\.\[{extra}\]'") as caught:
        attribute(BG, FG, model=spec, input=NUMBERS)
    assert "This needs" in str(caught.value)[:11]
