"""A model's predictions are its own on the file as pandas reads it."""

import datetime
import json
from itertools import product

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.formula.api as smf
import xgboost
from helpers import panel, save
from hypothesis import given, reject
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from unitdelta import UnitdeltaError, attribute

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 3, 120)
Y = CODES**2 + RNG.normal(size=120) / 10
IDS = np.arange(120)
HOURS = pd.to_timedelta([1, 9, 22], "h")
TYPES = {
    "whole": [4, 2, 9],
    "whole with gaps": [4, np.nan, 9],
    "fractions": [0.5, 1.25, -2.0],
    "whole floats": [1.0, 2.0, 3.0],
    "float32": np.float32([0.1, 0.2, 0.7]),
    "unsigned": np.uint8([1, 200, 3]),
    "nullable": pd.array([1, None, 3], "Int64"),
    "flags": [True, False, True],
    "flags with gaps": [True, None, False],
    "text": ["x", "Zürich", "a b"],
    "text with gaps": ["x", None, "z"],
    "text with NA": ["DE", "NA", "None"],
    "text flags": ["true", "false", "true"],
    "text numbers": ["1.0", "2.0", "3.0"],
    "codes": ["007", "010", "12"],
    "categorical": pd.Categorical(["z", "a", "m"], ["z", "m", "a"]),
    "ordered": pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True),
    "dates": [datetime.date(2024, month, 1) for month in (1, 6, 9)],
    "times": pd.Timestamp("2024-01-01") + HOURS,
    "zoned": pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + HOURS,
    "summer time": pd.to_datetime(
        ["2024-01-01 09:00", "2024-07-01 09:00", "2024-07-01 10:00"]
    ).tz_localize("Europe/Paris"),
    "periods": pd.period_range("2024-01", periods=3, freq="M"),
    "durations": HOURS,
    "intervals": pd.cut([0, 5, 10], 3),
}


class Spelled(BaseEstimator, TransformerMixin):
    """A user's own step, to which any change of spelling, zone or type is an unseen level."""

    def fit(self, X, y=None):
        self.seen_ = sorted(set(map(str, X["k"])))
        return self

    def transform(self, X):
        return np.array([[str(value) == level for level in self.seen_] for value in X["k"]]) * 1.0


def as_category(X):
    return X.astype({name: "category" for name in X if X[name].dtype.kind == "O"})


def lookup(X):
    model = make_pipeline(Spelled(), Ridge()).fit(X, Y)
    return lambda frame: model.predict(frame)


LIBRARIES = {
    "function": lookup,
    "own step": lambda X: make_pipeline(Spelled(), Ridge()).fit(X, Y),
    "one-hot": lambda X: make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge()).fit(X, Y),
    "imputed": lambda X: make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"), Ridge()
    ).fit(X, Y),
    "histogram": lambda X: HistGradientBoostingRegressor(max_iter=4).fit(as_category(X), Y),
    "xgboost": lambda X: xgboost.XGBRegressor(n_estimators=3, enable_categorical=True).fit(
        as_category(X), Y
    ),
    "lightgbm": lambda X: lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(as_category(X), Y),
    "catboost": lambda X: catboost.CatBoostRegressor(
        iterations=9,
        cat_features=["k"] * (X["k"].dtype.kind in "Oib"),
        verbose=0,
        allow_writing_files=False,
    ).fit(X, Y),
    "statsmodels": lambda X: smf.ols("y ~ C(k)", X.assign(y=Y)).fit(),
}


@pytest.mark.parametrize(("kind", "suffix"), list(product(TYPES, ["csv", "parquet"])))
@pytest.mark.sweep
def test_types_formats_and_libraries(kind, suffix):
    frame = pd.DataFrame({"id": IDS, "k": pd.Series(TYPES[kind]).take(CODES).array})
    try:
        files = save(".", frame, frame.assign(id=IDS[::-1]), suffix)
        X = getattr(pd, f"read_{suffix}")(files[0])[["k"]]
    except pa.ArrowException:
        pytest.skip("pandas cannot store it")
    wrong, trained = {}, 0
    for library, train in LIBRARIES.items():
        try:
            model = train(X)
            typed = as_category(X) if library in ("histogram", "xgboost", "lightgbm") else X
            expected = np.asarray(getattr(model, "predict", model)(typed))
        except Exception:  # the library does not take this type
            continue
        trained += 1
        try:
            units = attribute(*files, model=model, input="k", max_skipped=1).units
        except UnitdeltaError as error:
            wrong[library] = str(error)
            continue
        scorable = np.isfinite(expected + expected[::-1])
        if len(units) != scorable.sum() or not np.allclose(
            units["prediction_bg"], expected[scorable], atol=1e-5
        ):
            wrong[library] = "other predictions"
    assert trained >= 2 and wrong == {}


@given(
    kinds=st.lists(st.sampled_from(list(TYPES)), min_size=2, max_size=3),
    library=st.sampled_from(["one-hot", "histogram", "xgboost", "lightgbm"]),
    suffix=st.sampled_from(["csv", "parquet"]),
    seed=st.integers(0, 10**6),
)
def test_any_mix_of_columns_in_any_order(kinds, library, suffix, seed):
    rng, names = np.random.default_rng(seed), [f"k{number}" for number in range(len(kinds))]
    codes = [CODES, *rng.integers(0, 3, (len(kinds) - 1, len(IDS)))]
    columns = [
        pd.Series(TYPES[kind]).take(own).array for kind, own in zip(kinds, codes, strict=True)
    ]
    bg = pd.DataFrame({"id": IDS, **dict(zip(names, columns, strict=True))})
    fg = bg.sample(frac=1, random_state=seed).assign(id=IDS)[list(rng.permutation(list(bg)))]
    try:
        files = save(".", bg, fg, suffix)
        read = [getattr(pd, f"read_{suffix}")(file)[names] for file in files]
        if library != "one-hot":
            read = [as_category(X) for X in read]
        model = LIBRARIES[library](read[0])
        expected = [model.predict(X) for X in read]
    except Exception:
        reject()  # pandas cannot store it, or the library does not take it
    units = attribute(*files, model=model).units
    np.testing.assert_allclose(units[["prediction_bg", "prediction_fg"]].T, expected, atol=1e-5)


@pytest.mark.parametrize("library", ["function", "catboost"])
@pytest.mark.parametrize("kind", ["text flags", "text numbers", "codes", "text with NA"])
def test_a_model_that_knows_the_text_gets_it_from_a_csv(kind, library):
    X = pd.DataFrame({"k": np.take(TYPES[kind], CODES)})
    model = LIBRARIES[library](X)
    result = attribute(*save(".", X.assign(id=IDS), X.assign(id=IDS[::-1])), model=model)
    np.testing.assert_allclose(result.units["prediction_bg"], getattr(model, "predict", model)(X))


def test_a_spelling_that_cannot_be_known_is_reported():
    X = pd.DataFrame({"id": IDS, "k": np.take(["DE", "NA", "FR"], CODES)})
    result = attribute(
        *save(".", X, X), model=lambda d: d["k"].map({"DE": 1, "NA": 2, "FR": 3}).fillna(4)
    )
    assert "cannot be known: it gets nan, and would score 'NA'" in result.warnings[0]


class Ratio(BaseEstimator, TransformerMixin):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.assign(ratio=X["a"] / (1 + X["b"]))


class ByPosition(Ratio):
    def transform(self, X):
        return np.asarray(X)[:, :2]


@pytest.mark.parametrize("last", [Ridge(), xgboost.XGBRegressor(n_estimators=3)])
def test_an_own_first_step_gets_names(last):
    bg, fg = panel()
    model = make_pipeline(Ratio(), last).fit(bg[["b", "a"]], bg["y"])
    result = attribute(*save(".", bg, fg), model=model)
    np.testing.assert_allclose(
        result.units["prediction_fg"], model.predict(fg[["b", "a"]]), atol=1e-6
    )
    assert result.warnings == []


def test_an_order_is_never_guessed_in_silence():
    bg, fg = panel()
    model = make_pipeline(ByPosition(), Ridge()).fit(bg[["b", "a"]], bg["y"])
    assert "reads its inputs by position" in attribute(bg, fg, model=model).warnings[0]
    result = attribute(bg, fg, model=model, input=["b", "a"])
    np.testing.assert_allclose(result.units["prediction_fg"], model.predict(fg[["b", "a"]]))
    assert result.warnings == []


@pytest.mark.parametrize("order", [["o", "k"], ["k", "o"]])
@pytest.mark.parametrize("levels", [[10, 20, 30], [3, 2, 1]])
def test_lightgbms_level_lists_find_their_columns(levels, order):
    ordered = pd.Categorical.from_codes(CODES, levels, ordered=True)
    X = pd.DataFrame({"o": ordered, "k": np.roll(CODES, 1) % 2 + 1})[order]
    model = lightgbm.LGBMRegressor(verbose=-1).fit(X, Y + X["k"], categorical_feature=["k"])
    units = attribute(*save(".", X.assign(id=IDS), X.assign(id=IDS[::-1])), model=model).units
    np.testing.assert_allclose(units["prediction_bg"], model.predict(X))


@pytest.mark.parametrize("marker", ["?", "none", None])
def test_an_imputers_own_marker(marker):
    X = pd.DataFrame(
        {"k": pd.Series(["x", marker, "z"], dtype=object).take(CODES).to_numpy()}, dtype=object
    )
    imputer = SimpleImputer(missing_values=marker, strategy="constant", fill_value="gap")
    model = make_pipeline(imputer, OneHotEncoder(), Ridge()).fit(X, Y)
    result = attribute(*save(".", X.assign(id=IDS), X.assign(id=IDS[::-1])), model=model)
    np.testing.assert_allclose(result.units["prediction_bg"], model.predict(X))
    assert result.warnings == []


def test_a_zone_survives_different_time_units():
    times = pd.Series(TYPES["zoned"])
    frames = [pd.DataFrame({"id": [1, 2, 3], "t": times.dt.as_unit(unit)}) for unit in ("ms", "ns")]
    units = attribute(*save(".", *frames, "parquet"), model=lambda d: d["t"].dt.hour).units
    assert units["prediction_fg"].tolist() == [1, 9, 22]


def test_the_year_9999_in_int96():
    ends = pa.array([datetime.datetime(9999, 12, 31), datetime.datetime(2024, 1, 1)])
    table = pa.table({"id": [1, 2], "t": ends})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    units = attribute("a.parquet", "a.parquet", model=lambda d: d["t"].dt.year).units
    assert units["prediction_bg"].tolist() == [9999, 2024]


def test_stale_metadata_invents_no_ids():
    frame = pd.DataFrame({"x": [1.0, 2, 3, 4]}, pd.RangeIndex(4, name="id"))
    pq.write_table(pa.Table.from_pandas(frame).slice(2), "fg.parquet")
    with pytest.raises(UnitdeltaError, match="fg.parquet has no column id"):
        attribute(frame, "fg.parquet", model="expr:x")


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_time_pairs_across_formats(zone):
    times = pd.to_datetime(["2024-01-01 00:00", "2024-01-01 12:30"]).tz_localize(zone)
    frame = pd.DataFrame({"id": times, "x": [1, 2]})
    frame.to_csv("bg.csv", index=False)
    frame.assign(x=5).to_parquet("fg.parquet")
    assert attribute("bg.csv", "fg.parquet", model="expr:x").units["delta"].tolist() == [4, 3]


def test_xgboost_without_levels_is_guarded_inside_other_models():
    X = pd.DataFrame({"k": pd.Categorical.from_codes(CODES, [10, 20, 30])})
    fixed = FunctionTransformer(lambda d: d.astype(X["k"].dtype))
    inner = xgboost.XGBClassifier(n_estimators=2, enable_categorical=True)
    pipeline = make_pipeline(fixed, inner).fit(X, Y > 2)
    calibrated = CalibratedClassifierCV(inner, ensemble=False).fit(X, Y > 2)
    for model in (inner, calibrated.calibrated_classifiers_[0].estimator):
        saved = json.loads(model.get_booster().save_raw("json"))
        del saved["learner"]["gradient_booster"]["model"]["cats"]
        model._Booster = xgboost.Booster(model_file=bytearray(json.dumps(saved).encode()))
    files = save(".", X.assign(id=IDS), X.assign(id=IDS[::-1]))
    assert "kept no levels" in attribute(*files, model=pipeline).warnings[0]
    with pytest.raises(UnitdeltaError, match="kept no levels"):
        attribute(*files, model=calibrated)
