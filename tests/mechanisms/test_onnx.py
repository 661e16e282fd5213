"""An ONNX graph gives the numbers of the scikit-learn model that it was exported from."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import cli
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn import (
    calibration,
    cross_decomposition,
    discriminant_analysis,
    ensemble,
    gaussian_process,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    svm,
    tree,
)
from sklearn import linear_model as linear
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from unitdelta import UnitdeltaError, attribute

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
INPUTS = ["a", "b"]
TRAINING = RANDOM.uniform(0.1, 3, (150, 2)).astype(np.float32)
SIGNAL = TRAINING[:, 0] - TRAINING[:, 1] + RANDOM.normal(0, 0.4, 150)
BG, FG = (
    pd.DataFrame(RANDOM.uniform(0.1, 3, (8, 2)).astype(np.float32), columns=INPUTS).assign(
        id=range(8)
    )
    for _ in range(2)
)
LABELS = {
    "1 and 2": np.where(SIGNAL > 0, 1, 2),
    "-1 and 1": np.where(SIGNAL > 0, 1, -1),
    "words": np.where(SIGNAL > 0, "stay", "churn"),
    "three numbers": np.array([7, 2, 10])[np.digitize(SIGNAL, [-0.5, 0.5])],
    "three words": np.array(["low", "Mid", "high"])[np.digitize(SIGNAL, [-0.5, 0.5])],
}
MEMBERS = [
    ("line", linear.LogisticRegression()),
    ("tree", tree.DecisionTreeClassifier(max_depth=3)),
]
CLASSIFIERS = {
    "AdaBoost": ensemble.AdaBoostClassifier(n_estimators=4),
    "Bagging": ensemble.BaggingClassifier(n_estimators=3),
    "BernoulliNB": naive_bayes.BernoulliNB(binarize=1.5),
    "Calibrated": calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2),
    "ComplementNB": naive_bayes.ComplementNB(),
    "DecisionTree": tree.DecisionTreeClassifier(max_depth=4),
    "ExtraTrees": ensemble.ExtraTreesClassifier(4),
    "GaussianNB": naive_bayes.GaussianNB(),
    "GradientBoosting": ensemble.GradientBoostingClassifier(n_estimators=4),
    "GridSearch": GridSearchCV(linear.LogisticRegression(), {"C": [1, 2]}, cv=2),
    "HistGradientBoosting": ensemble.HistGradientBoostingClassifier(max_iter=4),
    "KNeighbors": neighbors.KNeighborsClassifier(),
    "LinearSVC": svm.LinearSVC(),
    "Logistic": linear.LogisticRegression(),
    "MLP": neural_network.MLPClassifier((6,), solver="lbfgs", max_iter=30),
    "MultinomialNB": naive_bayes.MultinomialNB(),
    "NuSVC": svm.NuSVC(nu=0.3),
    "OneVsRest": multiclass.OneVsRestClassifier(linear.LogisticRegression()),
    "Perceptron": linear.Perceptron(),
    "Pipeline": make_pipeline(StandardScaler(), svm.SVC()),
    "QDA": discriminant_analysis.QuadraticDiscriminantAnalysis(),
    "RandomForest": ensemble.RandomForestClassifier(4),
    "Ridge": linear.RidgeClassifier(),
    "SGD hinge": linear.SGDClassifier(),
    "SGD huber": linear.SGDClassifier("modified_huber", alpha=0.1),
    "SGD log": linear.SGDClassifier("log_loss", alpha=0.1),
    "Stacking": ensemble.StackingClassifier(MEMBERS, cv=2),
    "SVC": svm.SVC(),
    "SVC probabilities": svm.SVC(probability=True),
    "Voting": ensemble.VotingClassifier(MEMBERS, voting="soft", flatten_transform=False),
}
REGRESSORS = [
    cross_decomposition.PLSRegression(),
    ensemble.AdaBoostRegressor(n_estimators=4),
    ensemble.BaggingRegressor(n_estimators=3),
    ensemble.ExtraTreesRegressor(4),
    ensemble.GradientBoostingRegressor(n_estimators=4),
    ensemble.HistGradientBoostingRegressor(max_iter=4),
    ensemble.RandomForestRegressor(4),
    ensemble.StackingRegressor([("a", linear.Ridge()), ("b", svm.SVR())], linear.Ridge(), cv=2),
    ensemble.VotingRegressor([("a", linear.Ridge()), ("b", svm.SVR())]),
    gaussian_process.GaussianProcessRegressor(alpha=1),
    linear.ARDRegression(),
    linear.BayesianRidge(),
    linear.ElasticNet(0.1),
    linear.GammaRegressor(),
    linear.HuberRegressor(),
    linear.LinearRegression(),
    linear.PoissonRegressor(),
    linear.QuantileRegressor(alpha=0),
    linear.RANSACRegressor(),
    linear.SGDRegressor(),
    linear.TweedieRegressor(power=1.5),
    neighbors.KNeighborsRegressor(),
    neural_network.MLPRegressor(hidden_layer_sizes=(6,), solver="lbfgs", max_iter=30),
    svm.LinearSVR(),
    svm.NuSVR(),
    svm.SVR(),
    tree.DecisionTreeRegressor(max_depth=4),
]


def fitted(model, y):
    np.random.seed(0)
    return clone(model).fit(TRAINING, y)


def exported(model, example=TRAINING, **options):
    return to_onnx(model, example[:1], options=options or None, target_opset=17)


def array_of(frame):
    return frame[INPUTS].to_numpy()


def class_score(model, frame, place):
    """scikit-learn's probability of the class at this place or, if it has none, its margin."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(array_of(frame))[:, place]
    margins = model.decision_function(array_of(frame))
    if margins.ndim == 1:
        return margins if place else -margins
    return margins[:, place]


def assert_predicts(result, score):
    np.testing.assert_allclose(result.units["prediction_bg"], score(BG), atol=2e-4)
    np.testing.assert_allclose(result.units["prediction_fg"], score(FG), atol=2e-4)


@pytest.mark.sweep
@pytest.mark.parametrize("zipmap", [True, False], ids=["zipmap", "array"])
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name, labels, zipmap):
    model = fitted(CLASSIFIERS[name], LABELS[labels])
    # A LinearSVC is always exported without a ZipMap, and takes no such option.
    graph = exported(model, **({} if zipmap or name == "LinearSVC" else {"zipmap": False}))
    result = attribute(BG, FG, model=graph, input=INPUTS, target_class=model.classes_[0])
    assert_predicts(result, lambda frame: class_score(model, frame, 0))
    assert (result.run["scale"] == "probability") == hasattr(model, "predict_proba")


@pytest.mark.sweep
@pytest.mark.parametrize("model", REGRESSORS, ids=lambda model: type(model).__name__)
def test_regressors(model):
    model = fitted(model, np.exp(SIGNAL / 3))
    result = attribute(BG, FG, model=exported(model), input=INPUTS)
    assert_predicts(result, lambda frame: model.predict(array_of(frame)).ravel())


@pytest.mark.parametrize("name", ["SVC", "Voting", "LinearSVC"])
def test_the_second_class_is_the_default_even_where_every_row_has_the_first(name):
    model = fitted(CLASSIFIERS[name], LABELS["1 and 2"])
    rows = BG.assign(a=2.5, b=np.linspace(0.5, 1, 8))
    assert set(model.predict(array_of(rows))) == {1}
    graph = exported(model, **({} if name == "LinearSVC" else {"zipmap": False}))
    units = attribute(rows, rows, model=graph, input=INPUTS).units
    np.testing.assert_allclose(units["prediction_fg"], class_score(model, rows, 1), atol=1e-4)


@pytest.mark.parametrize("labels", ["1 and 2", "three words"])
@pytest.mark.parametrize(
    "model",
    [
        discriminant_analysis.LinearDiscriminantAnalysis(),
        multiclass.OneVsRestClassifier(svm.LinearSVC()),
    ],
    ids=["LDA", "OneVsRest margins"],
)
def test_a_graph_that_the_exporter_changed_is_explained_as_it_runs(model, labels):
    model = fitted(model, LABELS[labels])
    graph = exported(model, zipmap=False)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    result = attribute(BG, FG, model=graph, input=INPUTS, target_class=model.classes_[0])
    assert_predicts(result, lambda frame: session.run(None, {"X": array_of(frame)})[1][:, 0])


def test_a_label_that_is_only_a_position():
    model = multiclass.OneVsOneClassifier(linear.LogisticRegression())
    model = fitted(model, LABELS["three numbers"])
    named = attribute(BG, FG, model=exported(model), input=INPUTS, target_class=2)
    assert_predicts(named, lambda frame: class_score(model, frame, 0))
    bare = attribute(BG, FG, model=exported(model, zipmap=False), input=INPUTS, target_class=2)
    assert_predicts(bare, lambda frame: class_score(model, frame, 2))
    assert "does not name its classes" in bare.warnings[0]


def graph_of(nodes, outputs, constants, rows=None, kind=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "by hand",
        [helper.make_tensor_value_info("X", kind, [rows, 2])],
        [helper.make_tensor_value_info(name, own, None) for name, own in outputs.items()],
        [onnx.numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def softmax_graph(classes, label_type, weights_for_label=1):
    """The probabilities are the softmax of the two inputs."""
    nodes = [
        helper.make_node("Softmax", ["X"], ["chances"]),
        helper.make_node("Mul", ["X", "weights"], ["votes"]),
        helper.make_node("ArgMax", ["votes"], ["place"], axis=1, keepdims=0),
        helper.make_node("Gather", ["classes", "place"], ["verdict"]),
    ]
    constants = {"classes": classes, "weights": np.float32(weights_for_label) * np.ones(2, "f4")}
    return graph_of(nodes, {"verdict": label_type, "chances": TensorProto.FLOAT}, constants)


def second_chance(frame):
    return 1 / (1 + np.exp(frame["a"] - frame["b"]))


def test_a_label_that_is_a_float():
    graph = softmax_graph(np.array([3, 5], "f4"), TensorProto.FLOAT)
    result = attribute(BG, FG, model=graph, input=INPUTS)
    assert_predicts(result, second_chance)
    assert result.run["output"] == "the probability of class 5"


def test_a_tuned_threshold_is_no_disagreement():
    graph = softmax_graph(np.array([0, 1]), TensorProto.INT64, np.array([1, 9], "f4"))
    assert_predicts(attribute(BG, FG, model=graph, input=INPUTS), second_chance)


def test_probabilities_that_disagree_with_the_label_are_refused():
    graph = softmax_graph(np.array([0, 1]), TensorProto.INT64, -1)
    with pytest.raises(UnitdeltaError, match="scores disagree with the labels that it predicts"):
        attribute(BG, FG, model=graph, input=INPUTS)


@pytest.mark.parametrize(
    ("edges", "message"), [([-0.5, 0.5], "disagree"), ([-1, 0, 1], "6 scores for its 4 classes")]
)
def test_margins_between_pairs_of_classes_are_refused(edges, message):
    model = svm.SVC(decision_function_shape="ovo").fit(TRAINING, np.digitize(SIGNAL, edges))
    with pytest.raises(UnitdeltaError, match=message):
        attribute(BG, FG, model=exported(model, zipmap=False), input=INPUTS, target_class=1)


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize("built_in", [False, True], ids=["declared", "built into a step"])
def test_a_fixed_batch_size(size, built_in):
    nodes = [
        helper.make_node("Reshape", ["X", "shape"], ["rows"]),
        helper.make_node("MatMul", ["rows", "weights"], ["y"]),
    ]
    constants = {"shape": np.array([size if built_in else -1, 2]), "weights": np.float32([2, 3])}
    graph = graph_of(nodes, {"y": TensorProto.FLOAT}, constants, size)
    result = attribute(BG, FG, model=graph, input=INPUTS)
    assert_predicts(result, lambda frame: 2 * frame["a"] + 3 * frame["b"])


@pytest.mark.parametrize(
    ("kind", "value"),
    [(TensorProto.INT64, 2.5), (TensorProto.INT32, 2**31), (TensorProto.BOOL, 2)],
)
def test_a_cast_that_would_change_a_value_is_refused(kind, value):
    nodes = [
        helper.make_node("Cast", ["X"], ["rows"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["rows", "weights"], ["y"]),
    ]
    graph = graph_of(nodes, {"y": TensorProto.FLOAT}, {"weights": np.float32([2, 3])}, kind=kind)
    rows = pd.DataFrame({"id": [1, 2], "a": [0, 1], "b": [1, value]})
    with pytest.raises(UnitdeltaError, match=f"input number 2 as .*cannot hold {value}"):
        attribute(rows, rows, model=graph, input=INPUTS)


def with_levels(gap, rows=60):
    """A table with two text columns, of which only the first has gaps."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"debt-ratio": random.normal(size=rows).astype(np.float32)})
    frame["g"] = pd.Series(random.choice(np.array(["x", "y", gap], object), rows), dtype=object)
    frame["2nd group"] = pd.Series(random.choice(["None", "Some"], rows), dtype=object)
    return frame, (frame["g"] == "x") + (frame["g"] == "y") + frame["debt-ratio"] < 0.5


def encoding(encoder, final):
    columns = make_column_transformer((encoder, ["g", "2nd group"]), remainder="passthrough")
    return make_pipeline(columns, final)


@pytest.mark.parametrize(
    ("gap", "encoder"),
    [
        (np.nan, OneHotEncoder(handle_unknown="ignore")),
        (np.nan, OneHotEncoder(drop="first")),
        (np.nan, OrdinalEncoder(encoded_missing_value=5)),
        (None, OneHotEncoder(handle_unknown="ignore")),
        ("", make_pipeline(SimpleImputer(missing_values="", strategy="constant"), OneHotEncoder())),
    ],
    ids=["nan", "strict", "ordinal", "None", "imputed"],
)
def test_missing_text_and_renamed_columns(gap, encoder):
    frame, y = with_levels(gap)
    model = encoding(encoder, linear.LogisticRegression()).fit(frame, y)
    frame.to_csv("rows.csv", index_label="id")
    result = attribute("rows.csv", "rows.csv", model=exported(model, frame))
    expected = model.predict_proba(frame)[:, 1]
    np.testing.assert_allclose(result.units["prediction_fg"], expected, atol=1e-5)
    assert result.warnings == []


@pytest.mark.parametrize("trained_on", ["None", None])
def test_a_level_none_that_may_be_real_is_settled_by_the_rows_and_warns(trained_on):
    cover = pd.Series(["Basic", "Full", trained_on] * 4, dtype=object)
    frame = pd.DataFrame({"g": cover, "2nd group": "x", "a": np.float32(1)})
    model = encoding(OneHotEncoder(handle_unknown="ignore"), linear.Ridge()).fit(
        frame, [1, 2, 9] * 4
    )
    rows = frame.assign(g=pd.Series([None, *cover[1:]], dtype=object))
    result = attribute(rows, rows, model=exported(model, frame), id="row")
    np.testing.assert_allclose(result.units["prediction_fg"], model.predict(rows), atol=1e-5)
    assert "has a level None in g" in result.warnings[0]


def test_a_weak_svc_whose_probabilities_run_against_its_labels():
    warned = 0
    for seed in range(4):
        noise = np.random.default_rng(seed).random(len(TRAINING)) < 0.3
        model = fitted(svm.SVC(probability=True, class_weight="balanced"), noise * 1)
        result = attribute(BG, FG, model=exported(model), input=INPUTS)
        assert_predicts(result, lambda frame, model=model: class_score(model, frame, 1))
        warned += "as a weak SVC can" in str(result.warnings)
    assert warned


def test_a_gap_written_as_na_is_the_missing_level_too():
    frame, y = with_levels(np.nan)
    model = encoding(OneHotEncoder(handle_unknown="ignore"), linear.Ridge()).fit(frame, y)
    frame.to_csv("rows.csv", index_label="id", na_rep="NA")
    units = attribute("rows.csv", "rows.csv", model=exported(model, frame)).units
    np.testing.assert_allclose(units["prediction_fg"], model.predict(frame), atol=1e-5)


def test_a_margin_behind_a_strict_encoder_is_called_a_margin():
    frame, y = with_levels("z")
    model = encoding(OneHotEncoder(), linear.SGDClassifier(random_state=0)).fit(frame, y)
    graph, rows = exported(model, frame), frame.assign(id=range(len(frame)))
    result = attribute(rows, rows.assign(g=["unseen", *frame["g"][1:]]), model=graph)
    assert result.run["scale"] == "margin"
    expected = model.decision_function(frame)[1:]
    np.testing.assert_allclose(result.units["prediction_fg"], expected, atol=1e-3)
    with pytest.raises(UnitdeltaError, match="fails on every row that was tried"):
        attribute(rows.assign(g="unseen"), rows.assign(g="unseen"), model=graph)


def test_the_console_says_that_black_boxes_are_split_on_their_output():
    model = fitted(linear.LogisticRegression(), SIGNAL > 0)
    onnx.save(exported(model), "old.onnx")
    model.coef_[0, 0] *= 2
    onnx.save(exported(model), "new.onnx")
    FG.to_csv("rows.csv", index=False)
    options = ["--bg-model", "old.onnx", "--fg-model", "new.onnx", "--input", "a", "--input", "b"]
    summary = " ".join(cli("attribute", "rows.csv", *options, cwd=".").stdout.split())
    assert "the new model gives, on the output's scale:" in summary
    assert "an input that both models treat alike can still get a part" in summary
