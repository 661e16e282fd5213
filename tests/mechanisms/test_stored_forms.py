"""A model gets each column as it was trained on it, whatever tidying the comparison needed."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import xgboost
from helpers import assert_matches, save
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder

from unitdelta import attribute, causal

RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 3, 200)
Y = CODES**2 + RNG.normal(size=200) / 10


def column(*values, dtype=object):
    return pd.Series([values[code] for code in CODES], dtype=dtype)


def one_hot(X):
    return make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge()).fit(X, Y)


def cat(X):
    model = catboost.CatBoostRegressor(
        iterations=20, cat_features=["k"], verbose=0, allow_writing_files=False
    )
    return model.fit(X, Y)


def step(function):
    return lambda X: make_pipeline(
        FunctionTransformer(lambda d: function(d["k"]).to_frame()), Ridge()
    ).fit(X, Y)


def predicted(model, X):
    return model.predict(X) if hasattr(model, "predict") else model(X)


WHOLE, FLAGS = column(4, 2, 9, dtype="category"), column(False, False, True, dtype=bool)
CASES = {
    "whole-number levels": (WHOLE, one_hot),
    "whole-number levels, histogram": (
        WHOLE,
        lambda X: HistGradientBoostingRegressor(max_iter=9).fit(X, Y),
    ),
    "whole-number levels, formula": (WHOLE, lambda X: smf.ols("y ~ k", X.assign(y=Y)).fit()),
    "whole-number levels, function": (WHOLE, lambda X: lambda d: 3.0 * (d["k"] == 2)),
    "flag levels": (FLAGS.astype("category"), one_hot),
    "flags with gaps": (column(False, np.nan, True), one_hot),
    "flags, catboost": (FLAGS, cat),
    "intervals": (pd.cut(pd.Series(CODES), 3), one_hot),
    "category codes": (
        column("z", "a", "m", dtype=pd.CategoricalDtype(["z", "m", "a"])),
        step(lambda k: k.cat.codes),
    ),
    "spaces": (column(" x", " y", " z"), cat),
    "spaces, encoder": (column(" x", " y", " z"), one_hot),
    "decimals as text": (column("1.0", "2.0", "3.0"), one_hot),
    "decimals as text, catboost": (column("1.0", "2.0", "3.0"), cat),
    "flags as text": (
        column("true", "false", "true"),
        lambda X: lambda d: 3.0 * (d["k"] == "true"),
    ),
    "None as a level": (column("x", None, "z"), one_hot),
    "blank as a level": (column("x", "", "z"), one_hot),
    "blank as a level, catboost": (column("x", "", "z"), cat),
    "float32": (
        pd.Series(Y.round(1), dtype="float32"),
        lambda X: make_pipeline(MinMaxScaler(), xgboost.XGBRegressor()).fit(X, Y),
    ),
    "time zone": (
        pd.Series(pd.Timestamp("2024-01-01", tz="America/New_York") + pd.to_timedelta(CODES, "h")),
        step(lambda k: k.dt.hour),
    ),
    "duration": (pd.Series(pd.to_timedelta(CODES * 30, "h")), step(lambda k: k.dt.days)),
    "centred inside": (pd.Series(Y + 9), lambda X: PLSRegression(1).fit(X, Y)),
}


@pytest.mark.parametrize("case", CASES)
def test_predictions_are_the_models_own(case):
    values, make = CASES[case]
    X = pd.DataFrame({"k": values})
    model = make(X)
    result = attribute(
        X.assign(id=range(200)), X.assign(id=range(200)[::-1]), model=model, input="k"
    )
    np.testing.assert_allclose(result.units["prediction_bg"], predicted(model, X), atol=2e-5)
    expected = ("stored as text", "shuffled")  # the ids are reversed
    assert all(any(words in warning for words in expected) for warning in result.warnings)


@pytest.mark.parametrize("values", [WHOLE.astype(int), FLAGS])
@pytest.mark.parametrize(
    "other", [one_hot, lambda X: lambda d: 2.0 * d["k"], lambda X: Ridge().fit(X, Y)]
)
def test_one_models_labels_are_the_other_models_numbers(values, other):
    X = pd.DataFrame({"k": values})
    models = other(X), cat(X)
    units = attribute(
        *save(".", *[X.assign(id=range(200))] * 2), bg_model=models[0], fg_model=models[1]
    ).units
    for side, model in zip(("bg", "fg"), models, strict=True):
        np.testing.assert_allclose(units[f"prediction_{side}"], predicted(model, X), atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [{"model": "expr:k == 2"}, {"model": "expr:1 - (k != '2')"}, {"formula": "y ~ I(k == 2)"}],
)
def test_a_label_equals_the_number_it_spells(options):
    frame = pd.DataFrame({"id": range(200), "k": WHOLE, "y": (WHOLE == 2) * 1.0})
    np.testing.assert_allclose(
        attribute(frame, frame, **options).units["prediction_bg"], frame["y"], atol=1e-12
    )


def test_spaces_that_a_csv_loses_are_reported():
    X = pd.DataFrame({"id": range(200), "k": column(" x", " y", " z")})
    assert (
        "Spaces around the labels in k"
        in attribute(*save(".", X, X), model=cat(X[["k"]])).warnings[0]
    )
    assert attribute(*save(".", X, X), model=one_hot(X[["k"]])).warnings == []


def test_a_nodes_model_gets_its_parents_by_name():
    bg = pd.DataFrame({"id": range(200), "a": RNG.normal(size=200), "k": CODES, "y": Y})
    fg = bg.assign(k=CODES[::-1], y=Y[::-1])
    model = lightgbm.LGBMRegressor(verbose=-1).fit(bg[["a", "k"]], Y)
    units = causal(bg, fg, graph="k, a -> y", functions={"y": model}).units
    assert_matches(
        units,
        pd.DataFrame({"node_k": model.predict(fg[["a", "k"]]) - model.predict(bg[["a", "k"]])}),
    )


def test_names_that_differ_by_a_space_are_different_models():
    unit = pd.DataFrame({"id": [1], "a b": 1, "ab": 5})
    assert (
        attribute(unit, unit, bg_model="expr:`a b`", fg_model="expr:`ab`").units["mechanism"][0]
        == 4
    )
