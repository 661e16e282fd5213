"""Gates, the p-value and the bootstrap, by seeded simulation."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from helpers import PSID, panel

from benchmarks.simulations import coverage, firing_rate
from unitdelta import UnitdeltaError, attribute
from unitdelta.mechanisms.fitting import stability


@pytest.mark.parametrize(
    ("rule", "failed", "value"),
    [
        ("mean_abs(mechanism) > 0.5", True, 0.51999),
        ("MEAN( Mechanism )<=0.5", False, 0.51999),
        ("share(mechanism) > 90%", True, 0.9034),
        ("total(delta) > 0 and mean(input_education) > 0", False, 342.4643),
        ("total(delta) > 0 and mean(input_education) >= 0", True, 342.4643),
        ("mean(input_*) > 5e-2", True, 0.05275),
        ("mean(input_*) > 0.06", False, 0.05275),
        ("mean(input_*) > 0.05 and mean_abs(input_*) < 0.01", False, 0.05275),
        ("fraction(left) > 0", False, 0),
        ("p_value(mechanism) < 1e-9", True, 0),
    ],
)
def test_rules(rule, failed, value):
    result = attribute(*PSID, fail_if=rule)
    (gate,) = result.run["gates"]
    assert (gate["rule"], gate["failed"], result.passed) == (rule, failed, not failed)
    assert gate["value"] == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize(
    ("rule", "options", "message"),
    [
        ("mean(mechansim) > 1", {}, "Did you mean mechanism"),
        ("median(mechanism) > 1", {}, "median is no statistic"),
        ("mean(node_*) > 1", {}, "has no mean"),
        ("mean(input_weeks) > 1", {"method": "coarse"}, "has no mean"),
        ("gross_share(delta) > 0.5", {}, "has no gross_share"),
        ("low(mechanism) > 0", {}, "Add --bootstrap"),
        ("p_value(inputs) < 0.05", {}, "has no p_value"),
        ("p_value(mechanism) < 0.05", {"model": "expr:weeks"}, "--fit ols or --fit logit"),
        ("mean(unexplained) > 0", {"model": "expr:weeks"}, "has no mean"),
        *(
            (rule, {}, "cannot be read|is empty")
            for rule in (
                "",
                "mean(delta) == 1",
                "mean(delta) > 1 or mean(delta) < 0",
                "mean(delta) > 1 and",
                "mean(delta) > nan",
                "__import__('os').getcwd()",
            )
        ),
    ],
)
def test_a_rule_that_cannot_be_judged_is_an_error(rule, options, message):
    with pytest.raises(UnitdeltaError, match=message):
        attribute(*PSID, fail_if=rule, **options)


def test_unchanged_data_passes():
    rules = ["p_value(mechanism) < 0.99", "share(mechanism) < 5", "share(mechanism) > -5"]
    result = attribute(PSID[0], PSID[0], fail_if=rules)
    assert result.passed
    assert [gate["value"] for gate in result.run["gates"]] == [1, None, None]


def test_fractions_are_of_all_distinct_units():
    bg, fg = panel(100)
    assert (
        attribute(bg[:90], fg[20:], fail_if="fraction(left) > 0.1").run["gates"][0]["value"] == 0.2
    )


@pytest.mark.parametrize(
    "settings", [{}, {"levels": 30}, {"logit": True}, {"weighted": True}], ids=str
)
@pytest.mark.sweep
def test_p_value_fires_in_about_5_percent_of_unchanged_runs(settings, monkeypatch):
    monkeypatch.setattr(stability, "_REPLICATES", 999)
    assert 0.015 <= firing_rate(200, **settings) <= 0.085


@pytest.mark.parametrize(
    "settings",
    [
        {"shift": 0.5},
        {"levels": 30, "shift": 0.7},
        {"logit": True, "shift": 1.5},
        {"weighted": True, "shift": 1},
    ],
    ids=str,
)
def test_p_value_catches_a_shift(settings):
    assert firing_rate(15, **settings) > 0.85


def test_bootstrap_intervals_cover_the_true_contributions():
    assert all(0.90 <= rate <= 0.98 for rate in coverage(60, 100))


def test_a_replicate_resamples_the_same_units_in_both_snapshots():
    """With the same noise in both, every replicate finds the very same change of mechanism."""
    bg, _ = panel(100)
    result = attribute(
        bg, bg.assign(y=bg["y"] + 1)[::-1], bootstrap=20, fail_if="low(mechanism) > 0.999"
    )
    np.testing.assert_allclose(result.units[["low_mechanism", "high_mechanism"]], 1)
    assert not result.passed


def test_bootstrap_width_agrees_with_robust_standard_errors():
    bg, fg = panel(2000)
    units = attribute(bg, fg, formula="y ~ a", bootstrap=400, confidence=0.9, order="a").units
    error = smf.ols("y ~ a", bg).fit(cov_type="HC0").bse["a"]
    widths = units["high_input_a"] - units["low_input_a"]
    np.testing.assert_allclose(widths, 2 * 1.645 * error * abs(fg["a"] - bg["a"]), rtol=0.12)


@pytest.mark.parametrize("fit", ["logit", "gbm"])
def test_bootstrap_on_other_fits(fit):
    bg, fg = (frame.assign(y=frame["y"] > 2) for frame in panel(150))
    units = attribute(bg, fg, fit=fit, scale="margin", bootstrap=4).units
    assert (units["low_mechanism"] < units["high_mechanism"]).all()
    assert (units.loc[bg["a"] == fg["a"], ["low_input_a", "high_input_a"]] == 0).all(axis=None)


def test_a_resample_with_one_class_is_drawn_again():
    bg, fg = (frame.assign(y=frame["id"] <= 2) for frame in panel(60))
    result = attribute(bg, fg, formula="y ~ a", fit="logit", bootstrap=40)
    assert any("drawn again" in warning for warning in result.warnings)
    assert result.units["low_mechanism"].notna().all()


def test_gates_that_cannot_mean_what_they_say():
    bg, fg = panel()
    with pytest.raises(UnitdeltaError, match="cannot be judged"):
        attribute(
            bg, fg.assign(y=np.nan), model="expr:a", target="y", fail_if="mean_abs(unexplained) > 1"
        )
    assert "% missing" in attribute(bg, fg, fail_if="share(mechanism) > 50").warnings[0]
