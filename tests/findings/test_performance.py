"""The performance tables of attribute and series."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from judged import FOR_CLASSES, FOR_VALUES, applicants, by_metric, oracle, outputs_of, two_models
from shown import in_every_format
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LinearRegression

from unitdelta import UnitdeltaError, attribute, limits, load, series
from unitdelta.snapshots.range_labels import are_ranges, from_low_to_high

BG = applicants(seed=1)[:550]
FG = applicants(seed=2)[30:]
MODELS = two_models()


@pytest.mark.parametrize("weight", [None, "w"])
def test_each_snapshot_is_judged_on_all_its_rows_by_its_own_model(weight):
    table = by_metric(attribute(BG, FG, **MODELS, id="id", target="y", weight=weight))
    assert list(table.index) == FOR_CLASSES
    for side, frame in (("bg", BG), ("fg", FG)):
        outputs = outputs_of(MODELS[f"{side}_model"], frame)
        expected = [oracle(name, frame["y"], outputs, frame.get(weight)) for name in FOR_CLASSES]
        np.testing.assert_allclose(table[side], expected, atol=1e-12)


def test_the_ties_of_a_small_booster_stay_ties():
    models = two_models(partial(GradientBoostingClassifier, n_estimators=3, max_depth=2))
    auc = by_metric(attribute(BG, FG, **models, id="id", target="y")).loc["auc"]
    assert auc["fg"] == pytest.approx(oracle("auc", FG["y"], outputs_of(models["fg_model"], FG)))


def test_segments_have_the_attributed_units():
    result = attribute(BG, FG, **MODELS, id="id", target="y", by="region")
    table = result.table("performance_segments").set_index(["region", "metric"])
    assert list(table) == ["units", "bg", "fg", "change", "low", "high"]
    north = FG[(FG["region"] == "north") & FG["id"].isin(BG["id"])]
    past = BG[BG["id"].isin(north["id"])]
    row = table.loc["north", "auc"]
    assert row["units"] == len(north)
    assert row["bg"] == pytest.approx(
        oracle("auc", past["y"], outputs_of(MODELS["bg_model"], past))
    )


@pytest.mark.parametrize(
    ("options", "metrics"),
    [
        ({**two_models(LinearRegression, "v"), "target": "v"}, FOR_VALUES),
        ({**two_models(LinearRegression), "target": "y"}, ["auc", *FOR_VALUES]),
        ({**MODELS, "target": "y", "scale": "margin"}, ["auc"]),
        ({"model": "expr:1 / (1 + exp(-a))", "target": "y"}, FOR_CLASSES),
        ({"model": "expr:600 + 50 * a", "target": "y"}, ["auc"]),
        ({"model": "expr:a"}, None),
        ({"input": ["a"], "target": "v"}, None),
    ],
)
def test_a_run_has_the_metrics_that_suit_it(options, metrics):
    table = attribute(BG, FG, id="id", **options).table("performance")
    assert metrics == (None if table is None else table["metric"].tolist())


def test_a_series_has_each_step_and_a_chart_over_time():
    months = {"jan": BG, "feb": FG, "mar": FG.assign(y=np.nan)}
    rule = "performance(auc) < -0.5"
    result = series(months, model=MODELS["fg_model"], id="id", target="y", fail_if=rule)
    auc = by_metric(result).loc["auc"]
    assert auc["time_fg"].tolist() == ["feb", "mar"]
    assert auc["fg"].isna().tolist() == [False, True]
    texts = in_every_format(result)
    assert "The AUC over time" in texts["html"]
    assert all("570 of 1,690 rows" in text for text in texts.values())


def test_a_gate_asks_for_the_change_and_never_passes_on_a_blank():
    run = partial(attribute, BG, **MODELS, id="id", target="y")
    change = by_metric(run(FG)).loc["auc", "change"]
    assert not run(FG, fail_if=f"performance(auc) < {change + 1e-6}").passed
    assert run(FG, fail_if=f"performance(auc) < {change - 1e-6}").passed
    with pytest.raises(UnitdeltaError, match="cannot be judged: the rows have only one class"):
        run(FG.assign(y=0), fail_if="performance(auc) < 0")
    with pytest.raises(UnitdeltaError, match=r"no performance\(rmse\)"):
        run(FG, fail_if="performance(rmse) > 0")


def test_a_users_file_keeps_its_name():
    Path("out").mkdir()
    Path("out/performance.csv").write_text("mine")
    for _ in range(2):
        result = attribute(BG, FG, **MODELS, id="id", target="y", out="out", report=True)
        assert any("performance.csv is not written" in warning for warning in result.warnings)
        assert Path("out/performance.csv").read_text() == "mine"
    assert load("out").table("performance") is None
    assert "AUC" in repr(load("out"))


def test_a_by_column_keeps_its_name():
    bg, fg = (frame.rename(columns={"region": "change"}) for frame in (BG, FG))
    result = attribute(bg, fg, **MODELS, id="id", target="y", by="change")
    assert result.table("performance_segments") is None and len(result.segments)
    assert any("performance_segments.csv is not written" in text for text in result.warnings)


def test_a_snapshot_past_the_limit_is_attributed_without_its_performance(monkeypatch):
    monkeypatch.setattr(limits, "JUDGED_ROWS", 100)
    result = attribute(BG, FG, **MODELS, id="id", target="y")
    assert result.table("performance") is None
    assert any("up to 100 rows" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "labels",
    [
        ["under 25", "25-34", "35-100", "101+", "unknown"],
        ["<25", "25+"],
        ["<500", "500-1k", "1-5k", "5-10k", "10k+"],
        ["0-6 months", "6-12 months", "1-2 years", "2+ years"],
        ["(-inf, -5.0]", "(-5.0, -0.5]", "(-0.5, 10.0]", "(10.0, inf]"],
        ["$0-$900", "$900-$5,000", "$5,000-$20,000"],
        ["up to 5k", "5k to 50k", "50k to 1m", "1m or more"],
    ],
)
def test_ranges_stand_in_their_natural_order(labels):
    assert are_ranges(labels) and from_low_to_high(sorted(labels)) == labels
    bands = pd.Series(np.resize(labels, len(BG)))
    result = attribute(BG.assign(band=bands), **MODELS, target="y", by="band")
    assert result.table("performance_segments")["band"].unique().tolist() == labels


def test_other_labels_are_no_ranges():
    assert not are_ranges(["B0", "A1"]) and not are_ranges([1, 2])
