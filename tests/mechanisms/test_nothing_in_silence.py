"""A model's other scale, a caveat, and text that is taken for a number."""

import catboost
import glum
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import assert_matches, brute_force, panel
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from unitdelta import UnitdeltaError, attribute

pytestmark = pytest.mark.filterwarnings("ignore")

BG, FG = panel(40)
SHOP = pd.DataFrame(
    {
        "id": [1, 2, 3],
        "price": [10, 20, 30],
        "member": ["yes", "no", "yes"],
        "grade": ["other", "02", "none of them"],
        "flag": [True, False, True],
        "day": pd.to_datetime(["2025-01-15", "2025-01-16", "2025-01-17"]),
        "wait": ["1:30:00", "0:45:00", "2 days, 1:00:00"],
        "blank": np.nan,
    }
)


def assert_explains(model, predict, inputs, **options):
    result = attribute(BG, FG, model=model, **options)
    assert_matches(result.units, brute_force(predict, predict, BG, FG, inputs), 1e-7)
    np.testing.assert_allclose(result.units["prediction_fg"], predict(FG))
    assert result.warnings == []


@pytest.mark.parametrize(
    ("loss", "score"),
    [
        ("RMSEWithUncertainty", 0),
        ("RMSEWithUncertainty", 1),
        ("MultiQuantile:alpha=0.2,0.8", 1),
        ("Tweedie:variance_power=1.5", None),
        ("LogLinQuantile", None),
        ("Cox", None),
    ],
)
def test_catboost_gives_what_its_predict_gives(loss, score):
    model = catboost.CatBoostRegressor(8, loss_function=loss, verbose=0, allow_writing_files=False)
    model.fit(BG[["a", "b"]], abs(BG["y"]))
    model.save_model("model.cbm")

    def predict(frame):
        return model.predict(frame[["a", "b"]]).reshape(len(frame), -1)[:, score or 0]

    for spec in (model, "model.cbm"):
        assert_explains(spec, predict, ["a", "b"], score=score)


def test_glum_after_a_sparse_step():
    columns = ["region", "a"]
    first = make_column_transformer(
        (OneHotEncoder(), ["region"]), remainder="passthrough", sparse_threshold=1
    )
    model = make_pipeline(first, glum.GeneralizedLinearRegressor(family="poisson", alpha=0.1))
    model.fit(BG[columns], abs(BG["y"]))
    assert_explains(model, lambda frame: model.predict(frame[columns]), columns)


def test_a_mixed_model_says_that_it_leaves_out_its_random_effects():
    model = smf.mixedlm("y ~ a", BG, groups="region").fit()
    result = attribute(BG, FG, model=model)
    np.testing.assert_allclose(result.units["prediction_fg"], model.predict(FG))
    assert "random effects are in no prediction" in result.warnings[0]


def test_whole_numbers_too_large_for_an_integer_reach_a_function():
    rows = pd.DataFrame({"id": [1, 2], "x": [1e19, 3e19]})
    units = attribute(rows, rows, model=lambda frame: frame["x"] / 1e19).units
    assert units["prediction_fg"].tolist() == [1, 3]


def test_a_guessed_order_warns_even_if_the_other_order_fails():
    def by_position(rows):
        values = rows.to_numpy()
        assert (values[:, 1] % 1 == 0).all()
        return values[:, 0] * np.sqrt(values[:, 1])

    result = attribute(BG[["id", "a", "b"]], FG[["id", "a", "b"]], model=by_position)
    assert "reads its inputs by position" in result.warnings[0]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("price * (member == 1)", r"text in member \(no, yes\) with the number 1.*== 'yes'"),
        ("price * (0 != member)", "text in member"),
        ("price * (member == True)", "text in member"),
        ("price * (member == price)", "text in member .* with the numbers in price"),
        ("price * (member > 0)", "text in member"),
        ("price * (grade > 1)", "text in grade"),
        ("price == 'high'", "text 'high' with the numbers in price"),
        ("price * 2 == 'high'", "text 'high' with the number price"),
        ("flag == 'yes'", "text 'yes' with the flags in flag"),
        ("day == '15/01/2025'", "with the dates in day.*date in quotes"),
        ("day == '2025-02-30'", "with the dates in day"),
        ("day > 2025-10-15", "dates in day with 2025 - 10 - 15"),
        ("price in ('high', 'low')", "text 'high' with the numbers in price"),
        ("where(flag, 'a', 'b') == 1", "compares the text where"),
        ("price * (member and flag)", "needs a number, and has the text in member"),
        ("where(member, price, 0)", "needs a number"),
        ("day > 20250115", "dates in day with 20250115.*date in quotes"),
        ("member", "needs a number"),
        ("'price' * 2", "back quotes"),
        ("wait * price", "durations or times of day"),
    ],
)
def test_text_is_never_taken_for_a_number(expression, message):
    with pytest.raises(UnitdeltaError, match=f"(?s){message}"):
        attribute(SHOP, SHOP, model=f"expr:{expression}")
    with pytest.raises(UnitdeltaError, match=f"(?s)--define x .*{message}"):
        attribute(SHOP, SHOP, model="expr:x", define=f"x={expression}")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("price * (member == 'yes')", [10, 0, 30]),
        ("price * (member == 'maybe')", [0, 0, 0]),
        ("price * (member > 'no')", [10, 0, 30]),
        ("price * (member != grade)", [10, 20, 30]),
        ("price * (grade == 2)", [0, 20, 0]),
        ("price == '20'", [0, 1, 0]),
        ("price == '020'", [0, 1, 0]),
        ("flag == 'true'", [1, 0, 1]),
        ("where(flag, member, 'x') == 'yes'", [1, 0, 1]),
        ("isna(member) + isna(blank == 'yes')", [1, 1, 1]),
    ],
)
def test_comparisons_that_mean_something(expression, expected):
    units = attribute(SHOP, SHOP, model=f"expr:{expression}").units
    assert units["prediction_fg"].tolist() == expected


@pytest.mark.parametrize("term", ["I(region == 1)", "I(b == '3')", "I(region in (1, 2))"])
def test_a_formula_does_not_compare_text_with_a_number_either(term):
    with pytest.raises(UnitdeltaError, match="in --formula compares the text"):
        attribute(BG, FG, formula=f"y ~ a + {term}")


def test_a_formula_may_compare_text_with_text():
    term = "I(region == 'north')"
    units = attribute(BG, FG, formula=f"y ~ a + {term}").units
    np.testing.assert_allclose(
        units["prediction_fg"], smf.ols(f"y ~ a + {term}", FG).fit().predict()
    )


MOMENTS = pd.to_datetime(
    ["2025-01-14 23:59", "2025-01-15 00:00", "2025-01-15 18:00", "2025-01-16 00:00"]
)


@pytest.mark.parametrize(
    "test, expected",
    [
        ("at >= '2025-01-15'", [0, 1, 1, 1]),
        ("at <= '2025-01-15'", [1, 1, 1, 0]),
        ("'2025-01-15' == at", [0, 1, 1, 0]),
        ("'2025-01-14' < at < '2025-01-16'", [0, 1, 1, 0]),
        ("at > '2025-01-15 09:30'", [0, 0, 1, 1]),
        ("at in ('2025-01-14', '2025-01-16')", [1, 0, 0, 1]),
        ("region in ('north', 'east')", [1, 1, 0, 0]),
        ("region not in ['north', 'east']", [0, 0, 1, 1]),
        ("region in ('north')", [1, 0, 0, 0]),
        ("size in (2, -1, 4)", [0, 1, 0, 1]),
    ],
)
def test_an_expression_tests_dates_and_membership(test, expected):
    regions = ["north", "east", "south", "northeast"]
    rows = pd.DataFrame({"id": range(4), "at": MOMENTS, "region": regions, "size": [1, 2, 3, 4]})
    assert attribute(rows, rows, model=f"expr:{test}").units["prediction_fg"].tolist() == expected
