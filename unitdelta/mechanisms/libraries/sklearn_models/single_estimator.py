"""The adapter for an estimator in scikit-learn's style that is no pipeline."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import joblib
import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import (
    DOUBLE_PRECISION,
    SINGLE_PRECISION,
    Anatomy,
    Linear,
    Trees,
)
from unitdelta.mechanisms.libraries.estimator import (
    UNCHECKED_CODES,
    Estimator,
    not_fitted,
    numbered_outputs,
)
from unitdelta.mechanisms.libraries.sklearn_models import ensembles, tree_models
from unitdelta.mechanisms.libraries.sklearn_models.introspection import (
    call_on_frame_or_array,
    estimator_type,
    input_count,
    input_names,
    sklearn_class,
)
from unitdelta.mechanisms.libraries.type_aliases import Level, Lineage, Matrix, Rows, UserModel
from unitdelta.mechanisms.output import Output
from unitdelta.snapshots.labels import label_of
from unitdelta.solvers.heads import Curve, sigmoid

SCORE_METHODS = ("decision_function", "score_samples")  # --score may name these

# By the class of the link that a fitted loss holds.
_LINKS = {
    "IdentityLink": "identity",
    "LogLink": "log",
    "LogitLink": "logit",
    "MultinomialLogit": "softmax",
    "HalfLogitLink": "other",
}
_UNSUPERVISED_TYPES = ("clusterer", "outlier_detector", "density_estimator", "DensityEstimator")


class SingleEstimator(Estimator):
    """A single estimator, or an ensemble that is called as a whole."""

    usual_method = "predict"  # the method that gives its outputs, if it has no classes

    def __init__(self, model: UserModel) -> None:
        self.model = model
        self.class_name = sklearn_class(model)  # None for a class from elsewhere
        self.runs_users_code = self.class_name is None
        self.may_edit_input = self.runs_users_code
        self.names = input_names(model)
        self.width = input_count(model)
        if self.class_name and self.width is None:
            raise not_fitted()
        adapters = map(libraries.adapt, _inner_models(model))
        self.members = [member for member in adapters if member is not None]
        self.knows_all_its_text = self.class_name is not None and not _wraps_a_model(model)
        self.methods = [method for method in SCORE_METHODS if hasattr(model, method)]
        if estimator_type(model) in _UNSUPERVISED_TYPES:
            self._read_unsupervised_outputs()
        else:
            self._read_supervised_outputs()
        self.link = self._read_link()
        self.levels = tree_models.encoded_levels(model)
        for member in self.members:
            self._learn_from_member(member)

    def _read_unsupervised_outputs(self) -> None:
        """Find the scores of a model that predicts labels: one per component or per cluster."""
        model = self.model
        self.gives_labels = True
        self.usual_method = "predict_proba"
        if hasattr(model, "predict_proba"):
            self.outputs = numbered_outputs(getattr(model, "n_components", 0))
        elif hasattr(model, "cluster_centers_") and hasattr(model, "transform"):
            self.outputs = numbered_outputs(len(model.cluster_centers_))
            self.usual_method = "transform"  # the distances to the centres

    def _read_supervised_outputs(self) -> None:
        """Find a classifier's classes, and its outputs if it has several targets or labels."""
        model = self.model
        classes = getattr(model, "classes_", None)
        if classes is None:
            if hasattr(model, "predict_proba"):  # a classifier with no classes_ counts as binary
                self.classes = [0, 1]
            else:
                self.gives_labels = not hasattr(model, "predict")
        elif len(classes) and np.ndim(classes[0]):  # an array of classes per target
            self.outputs = numbered_outputs(len(classes))
            self.classes = list(classes[0])
        elif _is_multilabel(model):  # each "class" is a label that a row has or lacks
            self.outputs = numbered_outputs(len(classes))
            self.classes = [0, 1]
        else:
            self.classes = list(classes)

    def _read_link(self) -> str | None:
        """The name of its link: "other" if that has no name here, and None if it has no margin."""
        loss = getattr(self.model, "_loss", None) or getattr(self.model, "_base_loss", None)
        link = getattr(loss, "link", None)
        if link is not None:
            return _LINKS.get(type(link).__name__, "other")
        if self.classes is None:
            return self._link_of_regressor()
        return self._link_of_classifier(len(self.classes))

    def _link_of_regressor(self) -> str | None:
        """The link of a model that has no classes, and no loss that names one."""
        # A neural network with the Poisson loss ends in an exponential.
        if getattr(self.model, "out_activation_", None) == "exp":
            return "log"
        # A user's class, a transformed target or a model of labels has no margin that we can ask
        # for.
        if self.class_name in (None, "TransformedTargetRegressor") or self.gives_labels:
            return None
        # Nor has an ensemble whose members each apply a link before they are combined.
        if any(member.link != "identity" for member in self.members):
            return None
        return "identity"

    def _link_of_classifier(self, class_count: int) -> str | None:
        """The link from the decision function to the probability, where no loss names it."""
        if not hasattr(self.model, "decision_function"):
            return None
        is_binary = class_count == 2
        if self.class_name in ("LogisticRegression", "LogisticRegressionCV"):
            return "logit" if is_binary else "softmax"
        if self.class_name == "SGDClassifier" and self.model.loss == "log_loss" and is_binary:
            return "logit"
        return "other"

    def _learn_from_member(self, member: Estimator) -> None:
        """Take over a member's cautions and, if it reads the same inputs, what it knows of them."""
        self.cautions = [*self.cautions, *member.cautions]
        reads_same_inputs = member.width == self.width and member.names in (self.names, None)
        if not reads_same_inputs:
            if member.categories_without_levels:
                self.cautions = [*self.cautions, UNCHECKED_CODES]
            return
        self.levels = {**member.levels, **self.levels}
        self.missing_as = {**member.missing_as, **self.missing_as}
        self.categories |= member.categories
        self.categories_without_levels |= member.categories_without_levels
        if member.level_lists:
            self.level_lists = member.level_lists
            self.slots = member.slots

    @property
    def text_inputs(self) -> frozenset[int]:
        of_members = [member.text_inputs for member in self.members if member.width == self.width]
        return super().text_inputs.union(*of_members)

    @property
    def inverse_link(self) -> Curve | None:
        if getattr(self.model, "loss", None) == "exponential" and self.classes:
            return Curve(sigmoid, 2.0)  # its margin is half the log-odds
        return super().inverse_link

    @property
    def _has_many_classes(self) -> bool:
        return len(self.classes or ()) > 2

    @property
    def _has_margin_per_pair(self) -> bool:
        """Whether its decision function has a column for each pair of classes, as an SVC's may."""
        shape = getattr(self.model, "decision_function_shape", "")
        return self._has_many_classes and shape == "ovo"

    def output_names(self, *, on_margin: bool) -> Sequence[str]:
        if on_margin and self._has_margin_per_pair:
            labels = map(label_of, self.classes or ())
            return [f"{first} vs {second}" for first, second in combinations(labels, 2)]
        return self.outputs

    def classes_of(self, output_position: int | None) -> Sequence[Level] | None:
        """The classes of one output. Each of several targets has its own, and a pair has none."""
        if output_position is None or self.classes is None:
            return self.classes
        if self._has_margin_per_pair:
            return None
        target_classes = self.model.classes_[output_position]
        # A multilabel model has a single label there, whose classes are the 0 and 1 that all share.
        return list(target_classes) if np.ndim(target_classes) else self.classes

    def predict(self, X: Rows, output: Output) -> Floats:
        """The chosen output, from the rows in the form that the model was fitted on."""
        if self.names is not None or not isinstance(X, pd.DataFrame):
            return self._call(X, output)
        # scikit-learn keeps a DataFrame's names, so its models with none were fitted on an array.
        if self.class_name:
            return self._call(X.to_numpy(), output)
        return call_on_frame_or_array(partial(self._call, output=output), X)

    def _call(self, X: Rows, output: Output) -> Floats:
        """The chosen output, computed on one thread."""
        # A forest that sums its trees on several threads rounds differently from run to run.
        with joblib.parallel_config(backend="sequential"):
            if output.method or self.classes is None:
                return self._predict_value(X, output)
            return self._predict_class_score(X, output, len(self.classes))

    def _predict_value(self, X: Rows, output: Output) -> Floats:
        """An output that belongs to no class."""
        method = getattr(self.model, output.method or self.usual_method)
        values = method(X)
        if output.output_position is not None:
            values = output.pick(values)
        if output.margin and self.link == "log":
            return np.log(values)  # a regressor has no method for its margin, so apply the link
        return values

    def _predict_class_score(self, X: Rows, output: Output, class_count: int) -> Floats:
        """The chosen class's probability or margin."""
        model = self.model
        if output.margin:
            scores = model.decision_function(X)
        elif hasattr(model, "predict_proba"):
            scores = model.predict_proba(X)
        else:
            raise UnitdeltaError(
                f"{type(model).__name__} gives no probabilities.", "Use --scale margin."
            )
        # A row may have a single score, with or without an axis for it, or a score per class.
        usable_row_shapes = [(), (1,), (class_count,)]
        if output.output_position is None and np.shape(scores)[1:] not in usable_row_shapes:
            raise UnitdeltaError(
                f"{type(model).__name__} gives {np.shape(scores)[-1]} scores, "
                "and has no classes_ to say what they are.",
                "Give a function that returns the one to explain.",
            )
        return output.pick(scores)

    def anatomy(self, output: Output) -> Anatomy:
        if self.class_name in ensembles.READERS:
            return ensembles.READERS[self.class_name](self.model, output)
        return super().anatomy(output)

    def margin(self, output: Output) -> Linear | Trees:
        """Read a tree model's trees, or a linear model's coefficients. Raises Opaque for others."""
        model = self.model
        if output.method or self.gives_labels:
            method = output.method or self.usual_method
            raise Opaque(f"is explained by {method}, which is only called")
        is_svm_classifier = hasattr(model, "decision_function_shape")
        if is_svm_classifier and self._has_many_classes:
            raise Opaque("takes a vote among pairs of classes")
        if self.class_name in tree_models.READERS:
            return tree_models.READERS[self.class_name](model, output)
        if self.class_name and hasattr(model, "coef_") and hasattr(model, "intercept_"):
            return self._linear_margin(output)
        raise Opaque(f"is neither additive nor a tree ensemble ({type(model).__name__})")

    def _linear_margin(self, output: Output) -> Linear:
        """The chosen output's row of `coef_`, with its intercept."""
        model = self.model
        weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
        weights = np.reshape(weights, (-1, self.width or 0))  # (margins, features)
        margin_position, sign = output.margin_and_sign(len(weights))
        intercepts = np.broadcast_to(model.intercept_, len(weights))
        centre = getattr(model, "_x_mean", 0)  # PLS centres its inputs first
        at_centre = float(np.sum(weights[margin_position] * centre))
        intercept = float(intercepts[margin_position]) - at_centre
        precision = SINGLE_PRECISION if weights.dtype == np.float32 else DOUBLE_PRECISION
        return Linear(sign * weights[margin_position], sign * intercept, precision)

    def features(self, X: Rows) -> Matrix:
        return super().features(tree_models.encoded_rows(self.model, X))

    def lineage(self) -> Lineage | None:
        return tree_models.encoded_lineage(self.model)


def _inner_models(model: UserModel) -> Iterator[UserModel]:
    """Fitted models inside an ensemble or wrapper, which know the levels that it was trained on."""
    class_name = sklearn_class(model)
    if class_name:
        members = getattr(model, "estimators_", [])
        if not class_name.startswith(("Voting", "Stacking")):
            members = members[:1]  # they are all of one sort
        yield from (member for member in members if hasattr(member, "predict"))
    for fold in getattr(model, "calibrated_classifiers_", [])[:1]:
        yield fold.estimator
    if hasattr(model, "regressor_"):
        yield model.regressor_


def _wraps_a_model(model: UserModel) -> bool:
    """Whether it was given another model, which could be a pipeline that encodes text."""
    return any(hasattr(setting, "fit") for setting in model.get_params(deep=True).values())


def _is_multilabel(model: UserModel) -> bool:
    """Whether a classifier was fitted on rows that may each have several labels."""
    binarizer = getattr(model, "_label_binarizer", getattr(model, "label_binarizer_", None))
    return getattr(binarizer, "y_type_", "").startswith("multilabel")
