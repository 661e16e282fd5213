"""Independent measures of performance, and rows with outcomes to measure it on."""

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

ORACLES = {
    "auc": metrics.roc_auc_score,
    "logloss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "bias": lambda y, s, sample_weight=None: np.average(s - y, weights=sample_weight),
}
FOR_CLASSES = ["auc", "logloss", "brier", "bias"]
FOR_VALUES = ["rmse", "mae", "bias"]
INPUTS = ["a", "b", "c"]


def oracle(metric, outcomes, outputs, weights=None):
    outcomes = np.asarray(outcomes, dtype=float)
    return ORACLES[metric](outcomes, np.asarray(outputs, dtype=float), sample_weight=weights)


def delong_margin(outcomes, old, new):
    """Half the 95% interval of the change in AUC, from the table of all pairs of rows."""
    is_positive = np.asarray(outcomes) == 1

    def wins(outputs):
        gaps = np.subtract.outer(outputs[is_positive], outputs[~is_positive])
        return (gaps > 0) + (gaps == 0) / 2

    change = wins(new) - wins(old)
    positives, negatives = change.shape
    variance = change.mean(axis=1).var(ddof=1) / positives
    variance += change.mean(axis=0).var(ddof=1) / negatives
    return norm.ppf(0.975) * np.sqrt(variance)


def applicants(count=600, seed=0):
    """Rows with a flag y, a number v and one of three kinds, which all follow a and b."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 3)), columns=INPUTS)
    margin = frame["a"] + 0.8 * frame["b"] - 1
    return frame.assign(
        id=np.arange(count),
        y=(rng.random(count) < expit(margin)).astype(int),
        v=margin + rng.normal(size=count),
        kind=pd.cut(margin + rng.normal(size=count), [-99, -2, 0, 99], labels=list("xyz")).astype(
            str
        ),
        region=rng.choice(["north", "south", "west"], count),
        w=rng.uniform(0.2, 3, count),
    )


def two_models(make=LogisticRegression, target="y"):
    """An old model that reads only a, and a new one that reads all the inputs."""
    training = applicants(400, seed=99)
    return {
        "bg_model": make().fit(training[["a"]], training[target]),
        "fg_model": make().fit(training[INPUTS], training[target]),
    }


def outputs_of(model, frame, position=1):
    """The model's own predictions or, for a classifier, one class's probabilities."""
    rows = frame[list(model.feature_names_in_)]
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)[:, position]
    return model.predict(rows)


def by_metric(result, table="performance"):
    return result.table(table).set_index("metric")
