"""Values worked out by hand, and the paper's own case study."""

import numpy as np
import pandas as pd
import pytest
from helpers import PSID, row, totals
from sklearn.linear_model import LogisticRegression

from unitdelta import attribute, series

PRODUCT = {
    "bg": row(a=1, b=2),
    "fg": row(a=3, b=5),
    "bg_model": "expr:a*b",
    "fg_model": "expr:2*a*b",
}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"mechanism": 7.5, "input_a": 11, "input_b": 9.5, "delta": 28}),
        ({"method": "coarse"}, {"mechanism": 8.5, "inputs": 19.5}),
        ({"order": "a,b,mechanism"}, {"input_a": 4, "input_b": 9, "mechanism": 15}),
        ({"order": "mechanism"}, {"mechanism": 2, "input_a": 14, "input_b": 12}),
        ({"method": "coarse", "order": "inputs"}, {"mechanism": 15, "inputs": 13}),
        ({"group": "both=a,b"}, {"mechanism": 8.5, "input_both": 19.5}),
    ],
)
def test_product(options, expected):
    unit = attribute(**PRODUCT, **options).units.iloc[0]
    assert dict(unit[list(expected)]) == pytest.approx(expected)


@pytest.mark.parametrize("solver", ["auto", "exact"])
@pytest.mark.parametrize(
    ("models", "bg", "fg", "expected"),
    [
        (
            ("a + b", "a + c"),
            row(a=1, b=1, c=2),
            row(a=1, b=3, c=6),
            {"mechanism": 2, "input_a": 0, "input_b": 1, "input_c": 2},
        ),
        (("x", "x + 10"), row(x=4), row(x=4), {"mechanism": 10, "input_x": 0}),
        (("x", "-x"), row(x=1), row(x=-1), {"mechanism": 0, "input_x": 0}),
        (("a", "a + 3 * new"), row(a=1), row(a=2, new=2), {"mechanism": 6, "input_a": 1}),
        (("a + old", "a"), row(a=1, old=5), row(a=2), {"mechanism": -5, "input_a": 1}),
    ],
)
def test_additive_cases(models, bg, fg, expected, solver):
    units = attribute(
        bg, fg, bg_model=f"expr:{models[0]}", fg_model=f"expr:{models[1]}", solver=solver
    ).units
    assert [name for name in units if name.startswith("input_")] == list(expected)[1:]
    assert dict(units.iloc[0][list(expected)]) == pytest.approx(expected)


@pytest.mark.parametrize(("scale", "expected"), [("prediction", 0.3808), ("margin", 2)])
def test_logistic_scales(scale, expected):
    model = LogisticRegression().fit(pd.DataFrame({"x": [0, 1]}), [0, 1])
    model.coef_, model.intercept_ = np.array([[1.0]]), np.array([0.0])
    units = attribute(row(x=0), row(x=2), model=model, scale=scale).units
    assert units["input_x"][0] == pytest.approx(expected, abs=5e-5)
    assert units["mechanism"][0] == 0


def test_a_category_is_one_cause():
    units = attribute(
        row(g="B"), row(g="C"), model=lambda d: d["g"].map({"A": 0, "B": 2, "C": 5})
    ).units
    assert units.filter(regex="^input_").to_dict("list") == {"input_g": [3]}


def test_steps_do_not_add_up_to_the_direct_attribution():
    result = series(row(x=1), row(x=2), row(x=5), model=["expr:x", "expr:2*x", "expr:4*x"])
    assert result.units["mechanism"].tolist() == [1.5, 7]
    direct = result.direct.set_index("cause")
    assert direct.loc["mechanism", ["total", "steps_total", "gap"]].tolist() == [9, 8.5, 0.5]
    assert direct.loc["delta", "gap"] == 0


@pytest.mark.parametrize(
    ("no_intercept", "r2", "sums", "share", "unit"),
    [
        (
            True,
            [0.993, 0.994],
            [347.5918, 265.7894, 76.8297],
            0.765,
            [0.6626, 0.1291, 0.4179, 0.8661],
        ),
        (
            False,
            [0.382, 0.338],
            [342.4643, 309.3933, 31.3841],
            0.903,
            [0.0756, 0.0527, 0.6179, 1.3295],
        ),
    ],
)
def test_psid(no_intercept, r2, sums, share, unit):
    result = attribute(*PSID, no_intercept=no_intercept)
    assert [fit["r2"] for fit in result.run["fit"]["models"]] == pytest.approx(r2, abs=5e-4)
    assert totals(result)[["delta", "mechanism", "input_experience"]].tolist() == pytest.approx(
        sums, abs=5e-5
    )
    assert (result.units["input_education"] == 0).all()
    assert result.summary.set_index("cause")["share"]["mechanism"] == pytest.approx(share, abs=5e-4)
    person = result.units.set_index("id").loc[168]
    assert person[
        ["input_weeks", "input_experience", "mechanism", "unexplained"]
    ].tolist() == pytest.approx(unit, abs=5e-5)


def test_the_papers_occupation_coefficients():
    fits = attribute(*PSID, no_intercept=True).run["fit"]["models"]
    assert [round(fit["coefficients"]["blue_collar"], 2) for fit in fits] == [0.43, 0.26]
