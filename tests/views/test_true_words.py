"""Numbers that mean nothing carry a warning, and the words agree with the tables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import PANEL, PSID, panel, save

from unitdelta import UnitdeltaError, attribute, explain, series
from unitdelta.sections import text

BG, FG = panel(300)


def words(result):
    return " ".join(repr(result).split())


def test_nearly_collinear_inputs_are_named():
    frames = [f.assign(kg=70 + 15 * f["a"]).drop(columns="a") for f in (BG, FG)]
    frames = [f.assign(pounds=(2.2046 * f["kg"]).round()) for f in frames]
    (warning,) = attribute(*frames).warnings
    assert "Nearly collinear" in warning and "kg, pounds" in warning and "--group" in warning
    assert attribute(*frames, group="weight=kg,pounds").warnings == []
    assert attribute(*frames, formula="y ~ kg + I(kg**2) + I(kg**3) + kg:b + b").warnings == []


def test_an_almost_constant_input_is_named():
    warning = attribute(BG.assign(a=5 + 1e-6 * BG["a"][::-1].to_numpy()), FG).warnings[0]
    assert "Almost constant in DataFrame bg" in warning and ": a." in warning


@pytest.mark.parametrize("column", ["y", "b"])
def test_a_large_constant_hides_no_change(column):
    fg = BG.assign(y=BG["y"] + 0.2 * BG["a"])
    shifted = attribute(*(f.assign(**{column: f[column] + 1.7e12}) for f in (BG, fg))).units
    np.testing.assert_allclose(shifted["mechanism"], 0.2 * BG["a"], atol=2e-3)


@pytest.mark.parametrize("options", [{}, {"fit": "gbm"}, {"model": "expr:y"}, {"target": "a"}])
def test_overflow_is_bad_input(options):
    with pytest.raises(UnitdeltaError, match="overflow"):
        attribute(BG, FG.assign(y=FG["y"] * 1e200), **options)


def test_rounding_noise_has_no_direction_and_no_share():
    bg = pd.DataFrame({"id": range(50), "x": 1e6 + np.arange(50) / 10})
    result = attribute(bg, bg.assign(x=np.nextafter(bg["x"], 2e6)), model="expr:x")
    assert result.summary["share"].isna().all() and "did not move" in words(result)


def test_the_headline_names_what_moved_the_mean():
    bg = pd.DataFrame({"id": range(100), "noisy": 0.0, "steady": 0.0})
    fg = bg.assign(noisy=np.tile([50.0, -50], 50), steady=1.0)
    assert "mean rose most through steady (+1.00)" in words(
        attribute(bg, fg, model="expr:noisy + steady")
    )


def test_a_fitted_value_is_not_called_by_the_targets_name():
    result = attribute(BG, FG, model="expr:a", target="y")
    assert words(result).startswith("The predicted y ")
    assert f"observed mean moved by {(FG['y'] - BG['y']).mean():+.2f}"[:-1] in words(result)
    assert words(attribute(*PSID)).startswith("log_wage rose")


def test_a_series_table_adds_up():
    lines = repr(series(PANEL, time="year")).splitlines()
    first = next(n for n, line in enumerate(lines) if line.startswith("Mean per step"))
    _, _, inputs, *parts = map(float, lines[first + 1].split()[3:])
    assert lines[first].endswith("other") and sum(parts) == pytest.approx(inputs, abs=1e-4)


def test_explains_segments_are_gaps():
    assert "compared with the whole background" in words(explain(BG, FG, by="region"))


def test_explains_intervals_are_those_of_an_oaxaca_blinder_bootstrap():
    inputs, rng = ["a", "b"], np.random.default_rng(0)

    def explained():
        drawn = [f.sample(frac=1, replace=True, random_state=rng) for f in (BG, FG)]
        slopes = sum(sm.OLS(f["y"], sm.add_constant(f[inputs])).fit().params for f in drawn) / 2
        return slopes[inputs] @ (drawn[1][inputs].mean() - drawn[0][inputs].mean())

    low, high = np.quantile([explained() for _ in range(300)], [0.025, 0.975])
    ours = explain(BG, FG, input=inputs, bootstrap=300).summary.set_index("cause").loc["inputs"]
    assert ours["high"] - ours["low"] == pytest.approx(high - low, rel=0.2)


@pytest.mark.parametrize("name", ["World", "WLD"])
def test_a_row_of_totals_in_the_middle(name):
    frames = [pd.DataFrame({"id": list("abcdefgh"), "x": np.arange(8.0) + n}) for n in (1, 3)]
    assert attribute(*frames, model="expr:x").warnings == []
    whole = [
        pd.concat([f[:4], pd.DataFrame({"id": [name], "x": f["x"].sum()}), f[4:]]) for f in frames
    ]
    assert (
        f"{name} looks like a row of totals"
        in attribute(*save(".", *whole), model="expr:x").warnings[0]
    )


@pytest.mark.parametrize(
    ("times", "warns"), [("W51 W52 W01", 1), ("Q4 Q1 Q2", 1), ("Q1 Q2 Q3", 0), ("W01 W02 W09", 0)]
)
def test_times_that_run_over_new_year(times, warns):
    long = pd.DataFrame({"id": 1, "t": times.split(), "x": [1, 2, 3]})
    assert sum("New Year" in w for w in series(long, time="t", model="expr:x").warnings) == warns


@pytest.mark.parametrize(
    "store",
    [
        lambda s: s,
        lambda s: s.round(2),
        lambda s: s.round(),
        lambda s: s.astype("float32"),
        lambda s: s.map("{:.4g}".format).astype(float),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_logged_scores_match_to_their_own_precision(store, suffix):
    models = {
        "bg_model": "expr:exp(a) * b",
        "fg_model": lambda d: 3.3 * np.exp(d["a"]) + len(d.columns),
    }
    bg = BG[:290].assign(score=store(np.exp(BG["a"]) * BG["b"]))
    fg = FG.assign(score=store(3.3 * np.exp(FG["a"]) + 5))  # the scores are no sixth input
    options = {"logged": "score", "fail_if": "fraction(mismatched) > 0", **models}
    result = attribute(*save(".", bg, fg, suffix), **options)
    assert (result.run["logged"]["compared"], result.passed, result.warnings) == (590, True, [])
    fg.loc[7, "score"] += 2
    result = attribute(*save(".", bg, fg, suffix), **options)
    assert result.run["logged"]["mismatched"] == 1 and not result.passed
    assert result.run["logged"]["largest_gap"] == pytest.approx(2, abs=0.5)
    assert "For 8 in the foreground" in result.warnings[0]


@pytest.mark.parametrize(
    ("show", "tie"),
    [(lambda v: text.number(v, 5), 2.38835), (text.signed, -0.1235), (text.percent, 0.1235)],
)
def test_the_order_of_a_sum_does_not_decide_a_rounding(show, tie):
    assert show(tie * (1 - 1e-15)) == show(tie * (1 + 1e-15))
    assert show(tie * (1 - 1e-9)) != show(tie * (1 + 1e-9))


def test_a_large_total_keeps_the_digits_that_show_its_change():
    ends = text.endpoints(12_345_678_901_234.0, 12_345_678_901_734.0)
    assert ends == ("1.234567890123e+13", "1.234567890173e+13")
