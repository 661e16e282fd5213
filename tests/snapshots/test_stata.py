"""A Stata column stores codes and shows labels, and a run reads whichever it means."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from unitdelta import UnitdeltaError, attribute

RANDOM = np.random.default_rng(0)
CODES = pd.DataFrame(
    {
        "id": range(60),
        "price": RANDOM.integers(10, 20, 60),
        "member": RANDOM.integers(0, 2, 60),
        "area": RANDOM.integers(1, 4, 60),
        "y": RANDOM.integers(0, 2, 60),
    }
)
LABELS = {
    "price": {10: "list price"},
    "member": {0: "no", 1: "yes"},
    "area": {1: "city", 2: "other", 3: "other"},
    "y": {0: "repaid", 1: "default"},
}


@pytest.fixture(autouse=True)
def stata_file(in_scratch_folder):
    CODES.to_stata("a.dta", write_index=False, value_labels=LABELS)


def run(**options):
    return attribute("a.dta", "a.dta", **options)


def assert_predicts(result, expected):
    np.testing.assert_allclose(result.units["prediction_fg"], expected, atol=1e-6)


@pytest.mark.parametrize("test", ["member == 1", "member == 'yes'", "member", "member > 0"])
def test_an_expression_may_use_the_code_or_the_label(test):
    expected = 5 * CODES["member"]
    result = run(model=f"expr:5 * ({test})", by="member")
    assert_predicts(result, expected)
    assert result.units["member"].tolist() == CODES["member"].map(LABELS["member"]).tolist()
    assert_predicts(run(model="expr:x", define=f"x=5 * ({test})"), expected)


def test_not_both_at_once():
    with pytest.raises(UnitdeltaError, match="compares the text in member"):
        run(model="expr:(member == 1) + (member == 'yes')")


def test_a_number_with_one_labelled_value():
    result = run(model="expr:price")
    assert_predicts(result, CODES["price"])
    assert "includes 10 (list price)" in result.warnings[0]
    fit = run(formula="id ~ price", id="row")
    assert_predicts(fit, smf.ols("id ~ price", CODES).fit().predict())


def test_two_codes_with_one_label():
    assert_predicts(run(model="expr:area == 'other'"), CODES["area"] > 1)
    assert_predicts(run(model="expr:area == 3"), CODES["area"] == 3)
    assert set(run(model="expr:member", by="area").segments["area"]) == {"city", "other"}


def test_a_labelled_target_is_its_code_1():
    chance = smf.logit("y ~ member", CODES).fit(disp=0).predict()
    result = run(fit="logit", input="member")
    assert_predicts(result, chance)
    assert result.run["output"] == "the probability of y = default"
    assert_predicts(run(input="member"), smf.ols("y ~ member", CODES).fit().predict())
    for wanted in ("repaid", 0):
        assert_predicts(run(fit="logit", input="member", target_class=wanted), 1 - chance)


def test_sums_and_weights_are_of_the_codes():
    result = run(id="area", sum=["price", "member"], model="expr:price", weight="member")
    sums = CODES.groupby(CODES["area"].map(LABELS["area"]))[["price", "member"]].sum()
    units = result.units.set_index("area").loc[sums.index]
    np.testing.assert_allclose(units[["prediction_fg", "weight_fg"]], sums)
    assert "includes 10 (list price)" in str(result.warnings)


@pytest.mark.parametrize("convert", [True, False], ids=["labels", "codes"])
def test_a_model_gets_what_it_was_trained_on(convert):
    frame = pd.read_stata("a.dta", columns=["member"], convert_categoricals=convert)
    first = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["member"]))
    model = make_pipeline(first, LinearRegression()).fit(frame, CODES["price"])
    result = run(model=model)
    assert_predicts(result, model.predict(frame))
    assert result.warnings == []


def test_one_snapshot_may_lack_the_labels():
    CODES.to_stata("bare.dta", write_index=False)
    result = attribute("a.dta", "bare.dta", input="member", target="y")
    assert (result.units["input_member"] == 0).all()


def test_labels_that_are_numbers_are_the_values():
    CODES.to_stata("a.dta", write_index=False, value_labels={"member": {0: "2019", 1: "2024"}})
    assert_predicts(run(model="expr:member"), 2019 + 5 * CODES["member"])


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), XGBRegressor(n_estimators=3), LGBMRegressor(n_estimators=3, verbose=-1)],
    ids=lambda model: type(model).__name__,
)
def test_a_model_that_takes_only_numbers_gets_the_codes(model):
    model.fit(CODES[["member", "area"]], CODES["price"])
    assert_predicts(run(model=model), model.predict(CODES[["member", "area"]]))


def test_labels_are_not_ranked_by_the_alphabet():
    for options in ({"model": "expr:y > 'default'"}, {"model": "expr:z", "define": "z=y < 'x'"}):
        with pytest.raises(UnitdeltaError, match="y has the order repaid, default"):
            run(**options)


def test_codes_that_changed_their_meaning_warn():
    swapped = {"member": {0: "yes", 1: "no"}}
    CODES.to_stata("b.dta", write_index=False, value_labels=swapped)
    assert "b.dta codes yes as 0" in attribute("a.dta", "b.dta", model="expr:member").warnings[0]


def test_times_are_in_the_order_of_their_codes():
    waves = pd.DataFrame({"id": 1, "wave": [2, 1], "x": [5, 2]})
    waves.to_stata("b.dta", write_index=False, value_labels={"wave": {1: "pre", 2: "post"}})
    assert attribute("b.dta", time="wave", model="expr:x").units["delta"].tolist() == [3]


def test_a_target_whose_labels_are_numbers_is_no_class_to_ols():
    CODES.to_stata("a.dta", write_index=False, value_labels={"y": {0: "0.5", 1: "2.5"}})
    expected = smf.ols("I(0.5 + 2 * y) ~ price", CODES).fit().predict()
    assert_predicts(run(input="price"), expected)
