"""compare with a performance metric: planted causes, sums, blanks and refusals."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from judged import (
    FOR_CLASSES,
    FOR_VALUES,
    INPUTS,
    applicants,
    by_metric,
    oracle,
    outputs_of,
    two_models,
)
from shown import in_every_format
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LinearRegression

from benchmarks.performance_simulations import Case, coverage, misses
from unitdelta import UnitdeltaError, compare

BG = applicants(900, seed=1)
FG = applicants(700, seed=2).assign(a=lambda rows: 0.7 * rows["a"])
MODELS = two_models()
MODEL = MODELS["fg_model"]
REGRESSION = two_models(LinearRegression, "v")["fg_model"]
run = partial(compare, budget=16)


def effects_of(result):
    return result.summary.set_index("cause")["effect"]


def assert_adds_up(result):
    effects = effects_of(result)
    assert effects.filter(regex="^input_").sum() == pytest.approx(effects["inputs"], abs=1e-9)
    assert effects.filter(regex="^outcome_").sum() == pytest.approx(effects["outcome"], abs=1e-9)
    causes = effects[["mechanism", "inputs", "outcome", "unexplained"]]
    assert causes.sum() == pytest.approx(effects["delta"], abs=1e-9)
    steps = result.bridge.set_index("step")["value"]
    assert steps.drop("fg").sum() == pytest.approx(steps["fg"], abs=1e-9)


@pytest.mark.parametrize(
    "case",
    [
        Case("auc", stops=False),
        Case("auc", shrinks=False),
        Case("auc"),
        Case("logloss"),
        Case("rmse"),
        Case("mae"),
    ],
    ids=str,
)
def test_planted_causes_come_out_within_15_percent_of_the_change(case):
    assert misses(case, np.random.default_rng(0)).max() < 0.15


@pytest.mark.sweep
def test_the_intervals_cover():
    assert coverage(Case("logloss"), trials=30, rows=1500).min() >= 0.8


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("metric", "model", "target"),
    [(name, MODEL, "y") for name in FOR_CLASSES] + [(name, REGRESSION, "v") for name in FOR_VALUES],
    ids=FOR_CLASSES + FOR_VALUES,
)
def test_the_ends_are_scikit_learns_and_the_causes_add_up(metric, model, target, weight):
    result = run(BG, FG, model=model, target=target, metric=metric, weight=weight)
    ends = [
        oracle(metric, rows[target], outputs_of(model, rows), rows.get(weight)) for rows in (BG, FG)
    ]
    steps = result.bridge.set_index("step")["value"]
    inputs = [f"input_{name}" for name in INPUTS]
    assert list(steps.index) == [
        "bg",
        "mechanism",
        *inputs,
        "outcome",
        "unexplained",
        "skipped",
        "fg",
    ]
    np.testing.assert_allclose(steps[["bg", "fg"]], ends, atol=1e-12)
    assert_adds_up(result)
    assert abs(steps["unexplained"]) < 0.02 * np.mean(np.abs(ends)) + 1e-6

    delta = result.summary.set_index("cause").loc["delta"]
    np.testing.assert_allclose(
        by_metric(result).loc[metric, ["change", "low", "high"]].astype(float), delta
    )


def test_a_structure_gives_what_calling_the_model_does():
    model = two_models(partial(GradientBoostingClassifier, n_estimators=4, max_depth=2))["fg_model"]
    options = {"target": "y", "metric": "auc", "input": INPUTS}
    read = compare(BG[:60], FG[:50], model=model, **options)
    called = compare(BG[:60], FG[:50], model=lambda rows: outputs_of(model, rows), **options)
    assert read.run["exact"] and called.run["exact"]
    pd.testing.assert_frame_equal(read.summary, called.summary, atol=1e-7)


@pytest.mark.parametrize("metric", ["auc", "rmse"])
def test_the_same_rows_in_another_order_have_no_effects(metric):
    options = (
        {"model": MODEL, "target": "y"} if metric == "auc" else {"model": REGRESSION, "target": "v"}
    )
    effects = effects_of(run(BG, BG[::-1], **options, metric=metric))
    assert abs(effects).max() < 1e-9


@settings(max_examples=8)
@given(
    seed=st.integers(0, 999), rows=st.integers(3, 80), metric=st.sampled_from(["logloss", "mae"])
)
def test_small_snapshots_add_up_too(seed, rows, metric):
    options = (
        {"model": MODEL, "target": "y"}
        if metric == "logloss"
        else {"model": REGRESSION, "target": "v"}
    )
    result = run(
        applicants(rows, seed), applicants(50, seed + 1), **options, metric=metric, weight="w"
    )
    assert np.isfinite(result.summary.drop(columns="cause")).all(axis=None)
    assert_adds_up(result)


def test_a_replaced_model_is_tried_on_both_snapshots():
    result = run(BG, FG, **MODELS, target="y", metric="auc")
    gains = [
        np.diff([oracle("auc", rows["y"], outputs_of(model, rows)) for model in MODELS.values()])
        for rows in (BG, FG)
    ]
    assert effects_of(result)["mechanism"] == pytest.approx(np.mean(gains))
    assert abs(effects_of(result)["unexplained"]) < 0.01
    assert_adds_up(result)


def test_a_new_feature_counts_for_the_model():
    result = run(BG.drop(columns=["b", "c"]), FG, **MODELS, target="y", metric="logloss")
    old, new = (oracle("logloss", FG["y"], outputs_of(model, FG)) for model in MODELS.values())
    assert effects_of(result)["mechanism"] == pytest.approx(new - old)
    assert abs(effects_of(result)["unexplained"]) < 0.01


def test_a_score_on_any_scale_has_an_auc():
    bg, fg = Case("auc", shrinks=False).draw(np.random.default_rng(0), 8000)
    effects = effects_of(
        run(bg, fg, model="expr:600 + 45 * x0 + 36 * x1", target="y", metric="auc")
    )
    assert effects["outcome_via_x1"] == pytest.approx(effects["delta"], rel=0.15)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
@pytest.mark.parametrize("typo", [300, 3000])
def test_a_few_wild_outcomes_are_no_pattern(metric, typo):
    bg, fg = applicants(2000, 3), applicants(2000, 4)
    fg.loc[:1, "v"] = typo
    result = run(bg, fg, model=REGRESSION, target="v", metric=metric)
    effects = effects_of(result)
    assert abs(effects.drop(["delta", "unexplained"])).max() < 0.15 * effects["delta"]
    assert any("wild errors" in warning for warning in result.warnings)


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_give_no_effect_larger_than_the_metric(seed):
    frames = [applicants(3000, 2 * seed + side) for side in (0, 1)]
    noise = np.random.default_rng(seed).lognormal(-2, 2, (2, 3000))
    bg, fg = (
        rows.assign(v=np.exp(rows["a"] / 2) * own) for rows, own in zip(frames, noise, strict=True)
    )
    result = run(bg, fg, model="expr:exp(a / 2)", input=INPUTS, target="v", metric="rmse")
    assert abs(effects_of(result)).max() < by_metric(result).loc["rmse", ["bg", "fg"]].max()


def test_beside_the_auc_the_levels_describe_the_outcome():
    result = run(BG, FG, model=MODEL, input=[*INPUTS, "region"], target="y", metric="auc")
    levels = result.table("levels").query("input == 'region'").set_index("level")
    np.testing.assert_allclose(levels["fg"], FG.groupby("region")["y"].mean())
    assert "the mean outcome within it" in in_every_format(result)["html"]


def test_a_few_early_outcomes_do_not_take_the_headline():
    months = {"jan": BG, "feb": FG, "mar": FG.assign(y=FG["y"].mask(FG["id"] > 15))}
    assert (
        " in feb, which"
        in in_every_format(run(months, model=MODEL, target="y", metric="auc"))["md"]
    )


def test_a_first_period_without_outcomes_passes_no_gate():
    months = {"jan": BG.assign(y=np.nan), "feb": FG, "mar": FG}
    with pytest.raises(UnitdeltaError, match="no row has a target in the background"):
        run(months, model=MODEL, target="y", fail_if="performance(auc) < 0")


def test_one_class_of_several():
    model = two_models(target="kind")["fg_model"]
    result = run(BG, FG, model=model, target="kind", target_class="z", metric="auc")
    expected = oracle("auc", FG["kind"] == "z", outputs_of(model, FG, position=2))
    assert result.bridge["value"].iloc[-1] == pytest.approx(expected)
    assert_adds_up(result)


def test_rows_without_an_outcome_stay_only_in_the_scores_figures():
    late = FG.assign(y=FG["y"].mask(FG["id"] < 500))
    of_scores = run(BG, late, model=MODEL, target="y", by="region")
    assert of_scores.bridge["value"].iloc[-1] == pytest.approx(outputs_of(MODEL, FG).mean())
    of_auc = run(BG, late, model=MODEL, target="y", metric="auc")
    expected = oracle("auc", FG["y"][500:], outputs_of(MODEL, FG[500:]))
    assert of_auc.bridge["value"].iloc[-1] == pytest.approx(expected)
    for result in (of_scores, of_auc):
        assert by_metric(result).loc["auc", "fg"] == pytest.approx(expected)
        assert not result.warnings
        assert all("500 of 1,600 rows" in text for text in in_every_format(result).values())
    segments = of_scores.table("performance_segments").query("metric == 'auc'")
    assert segments["units"].sum() == len(BG) + 200


def test_a_segment_with_one_class_is_blank():
    fg = FG.assign(y=FG["y"].mask(FG["region"] == "west", 1))
    result = run(BG, fg, model=MODEL, target="y", metric="auc", by="region")
    steps = result.table("bridge_segments").pivot(index="region", columns="step", values="value")
    assert steps["fg"].isna().to_dict() == {"north": False, "south": False, "west": True}
    assert in_every_format(result)


def test_monitoring_goes_on_past_periods_without_both_classes():
    months = {"jan": BG, "feb": FG.assign(y=0), "mar": FG, "apr": FG.assign(y=np.nan)}
    result = run(months, model=MODEL, target="y", metric="auc", fail_if="high(delta) < -0.5")
    deltas = result.summary.query("cause == 'delta'").set_index("time_fg")["effect"]
    assert deltas.isna().to_dict() == {"feb": True, "mar": False, "apr": True}
    assert result.passed and len(result.warnings) == 2
    texts = in_every_format(result)
    assert all(" in mar, which" in text for text in texts.values())
    assert "The AUC over time" in texts["html"]


@pytest.mark.parametrize("outcome", [1, np.nan])
def test_two_snapshots_without_an_auc_pass_no_gate(outcome):
    blank = partial(run, BG, FG.assign(y=outcome), model=MODEL, target="y", metric="auc")
    assert all("cannot be compared" in text for text in in_every_format(blank()).values())
    assert blank().plot().axes
    with pytest.raises(UnitdeltaError, match="cannot be judged"):
        blank(fail_if="high(delta) < 0")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "y", "metric": "auc"}, "Give --model and --target"),
        ({"model": MODEL, "metric": "auc"}, "Give --model and --target"),
        (
            {"model": MODEL, "target": "y", "metric": "mae"},
            "Choose from: auc, logloss, brier, bias",
        ),
        ({"model": REGRESSION, "target": "v", "metric": "brier"}, "other numbers than 0 and 1"),
        ({"model": "expr:a", "target": "y", "metric": "logloss"}, "is a score"),
        ({"model": MODEL, "target": "y", "metric": "logloss", "total": True}, "has no total"),
    ],
)
def test_a_metric_that_does_not_suit_is_refused(options, message):
    with pytest.raises(UnitdeltaError, match=message):
        compare(BG, FG, **options)


def test_two_models_that_share_no_snapshot_are_refused():
    models = {"bg_model": "expr:a + c", "fg_model": "expr:a + b"}
    with pytest.raises(UnitdeltaError, match="Each model reads a column"):
        compare(BG.drop(columns="b"), FG.drop(columns="c"), **models, target="y", metric="auc")
