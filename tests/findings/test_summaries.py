"""The summary, segments, bridge and series, against pandas on the unit table."""

import numpy as np
import pandas as pd
import pytest
from helpers import PANEL, PSID, panel, row, save

from unitdelta import UnitdeltaError, attribute, series
from unitdelta.engine import chunks
from unitdelta.games.routes import calling


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "_CELLS", 200)


def test_columns_are_in_the_documented_order():
    result = attribute(*panel(), formula="y ~ a * b", by="region", bootstrap=3)
    causes = ["mechanism", "inputs", "input_a", "input_b", "delta", "unexplained"]
    assert list(result.units) == [
        *("id", "region", "prediction_bg", "prediction_fg", "delta", *causes[:4]),
        *("observed_bg", "observed_fg", "unexplained", "se_mechanism", "se_input_a", "se_input_b"),
        *(f"{bound}_{cause}" for cause in causes for bound in ("low", "high")),
    ]
    statistics = ["total", "mean", "mean_abs", "share", "gross_share", "low", "high"]
    assert list(result.summary) == ["cause", *statistics]
    assert list(result.segments) == ["region", "units", "cause", *statistics]
    assert result.summary["cause"].tolist() == causes


def expected_summary(units, causes):
    table = pd.DataFrame(
        {
            "total": units[causes].sum(),
            "mean": units[causes].mean(),
            "mean_abs": units[causes].abs().mean(),
        }
    )
    table["share"] = table["total"] / units["delta"].sum()
    gross = units.filter(regex="^(mechanism|input_)").abs().to_numpy().sum()
    table["gross_share"] = (units[causes].abs().sum() / gross).drop(["delta", "unexplained"])
    return table


def test_summary_and_segments_merge_across_chunks(small_chunks):
    bg, fg = panel(300)
    fg["team"] = np.where(fg["id"] % 5, fg["id"] % 3, np.nan)
    bg.loc[:9, "y"] = np.nan
    result = attribute(bg, fg, by=["team", "flag"])
    causes = result.summary["cause"].tolist()
    np.testing.assert_allclose(
        result.summary.iloc[:, 1:], expected_summary(result.units, causes), atol=1e-9
    )
    assert result.units["flag"].tolist() == fg["flag"].tolist()
    groups = [
        table.groupby(["team", "flag"], dropna=False) for table in (result.segments, result.units)
    ]
    assert len(groups[0]) == 8
    for (_, rows), (_, units) in zip(*groups, strict=True):
        assert (rows["units"] == len(units)).all()
        np.testing.assert_allclose(rows.iloc[:, 4:], expected_summary(units, causes), atol=1e-9)
    change = result.units["observed_fg"] - result.units["observed_bg"]
    assert result.run["observed"]["correlation"] == pytest.approx(
        result.units["delta"].corr(change)
    )
    largest = result.units.loc[result.units["delta"].abs().nlargest(5).index, "id"]
    assert [mover["id"] for mover in result.run["movers"]] == largest.astype(str).tolist()


def test_the_bridge_counts_every_row_that_its_model_can_score(small_chunks):
    bg, fg = panel(200)
    bg, fg = bg[:170].copy(), fg[20:].copy()
    bg.loc[[3, 50], "a"], fg.loc[[60, 190], "a"] = np.nan, np.nan
    result = attribute(bg, fg, bg_model="expr:a + b", fg_model="expr:a * b")
    assert result.run["counts"] == {"attributed": 148, "entered": 30, "left": 20, "skipped": 2}
    assert result.excluded["reason"].str[:7].value_counts().to_dict() == {
        "entered": 30,
        "left": 20,
        "skipped": 2,
    }
    means = (bg["a"] + bg["b"]).mean(), (fg["a"] * fg["b"]).mean()
    stayed = result.units[["prediction_bg", "prediction_fg", "delta"]].mean().tolist()
    expected = [means[0], stayed[0] - means[0], stayed[2], means[1] - stayed[1], means[1]]
    assert list(result.run["bridge"].values()) == pytest.approx(expected)


def test_a_share_of_zero_is_empty():
    bg = pd.DataFrame({"id": [1, 2, 3], "x": [0.1, 0.2, 0.7]})
    summary = attribute(bg, bg.assign(x=[0.7, 0.1, 0.2]), model="expr:x").summary.set_index("cause")
    assert summary["share"].isna().all()
    assert summary["gross_share"]["input_x"] == 1


@pytest.mark.parametrize("options", [{}, {"fit": "gbm"}, {"bootstrap": 5, "by": "region"}])
def test_results_do_not_depend_on_the_cores(options, small_chunks):
    one, two = (attribute(*panel(300), jobs=jobs, **options) for jobs in (1, 2))
    assert one.units.equals(two.units) and one.summary.equals(two.summary)


def test_worker_processes_give_the_same_samples(monkeypatch):
    monkeypatch.setattr(calling, "_EVALUATIONS_PER_CHUNK", 2000)
    rng = np.random.default_rng(0)
    bg, fg = (
        pd.DataFrame(rng.normal(size=(60, 9))).add_prefix("x").assign(id=range(60))
        for _ in range(2)
    )
    one, two = (
        attribute(bg, fg, model=lambda d: np.tanh(d.sum(axis=1)), budget=100, jobs=n)
        for n in (1, 2)
    )
    assert one.run["solver"] == "sampled"
    assert one.units.equals(two.units)


def test_a_series_is_its_steps():
    result = series(PANEL, time="year", by="south")
    assert result.summary["time_fg"].unique().tolist() == [str(year) for year in range(1977, 1983)]
    step = attribute(PANEL, time="year", bg_time=1979, fg_time=1980, by="south")
    own = result.units[result.units["time_bg"] == "1979"].drop(columns=["time_bg", "time_fg"])
    pd.testing.assert_frame_equal(own.reset_index(drop=True), step.units, atol=1e-12)
    direct = result.direct.set_index("cause")
    np.testing.assert_allclose(direct["total"], attribute(*PSID).summary["total"], atol=1e-9)
    np.testing.assert_allclose(
        direct["steps_total"], result.summary.groupby("cause", sort=False)["total"].sum(), atol=1e-9
    )
    assert len(result.run["fit"]["models"]) == 7


def test_a_series_of_files_with_a_new_feature_and_a_gate_per_step():
    frames = [pd.DataFrame({"id": [1, 2], "a": value}) for value in (1, 2, 4)]
    frames[1]["b"], frames[2]["b"] = 1, 3
    files = [*save(".", *frames[:2]), "last.parquet"]
    frames[2].to_parquet(files[2])
    result = series(
        files,
        model=["expr:a", "expr:a + b", "expr:a + b"],
        fail_if="mean(mechanism) > 0.5",
        out="run",
    )
    assert result.units[["time_bg", "mechanism", "input_b"]][::2].to_numpy().tolist() == [
        ["bg", 1, 0],
        ["fg", 0, 2],
    ]
    assert [gate["failed"] for gate in result.run["gates"]] == [True, False]
    with pytest.raises(UnitdeltaError, match="3 snapshots but 2 models"):
        series(files, model=["expr:a", "expr:a"])


@pytest.mark.parametrize(
    "times",
    [
        [9, 10, 11],
        ["wave9", "wave10", "wave11"],
        ["2023Q4", "2024Q1", "2024Q2"],
        ["2023-12-31", "2024-01-02", "2024-10-01"],
    ],
)
def test_times_are_ordered(times):
    long = pd.DataFrame({"id": 1, "t": times, "x": [1, 2, 4]}).iloc[[2, 0, 1]]
    assert series(long, time="t", model="expr:x").units["delta"].tolist() == [1, 2]


@pytest.mark.parametrize(
    "times", [["Jan", "Feb", "Mar"], ["01/02/2024", "02/01/2024", "03/01/2024"]]
)
def test_an_unclear_order_is_refused(times):
    with pytest.raises(UnitdeltaError, match="the order of .* is unclear"):
        series(pd.DataFrame({"id": 1, "t": times, "x": [1, 2, 4]}), time="t", model="expr:x")


def test_snapshots_out_of_order_and_equal_times_warn():
    frames = {name: row(x=x) for x, name in enumerate(["s10", "s11", "s9"])}
    assert "not that of their names" in series(frames, model="expr:x").warnings[0]
    assert "both 1976" in attribute(PANEL, time="year", bg_time=1976, fg_time=1976).warnings[0]


def test_a_series_with_changing_units_claims_no_end_value():
    snapshots = [{1: 10, 2: 100}, {1: 11, 3: 500}, {1: 12, 3: 520}]
    frames = [pd.DataFrame(own.items(), columns=["id", "x"]) for own in snapshots]
    shown = repr(series(frames, model="expr:x"))
    assert "rose by 11.5 on average, for each step's own units" in shown and "21.5" not in shown


def test_the_steps_stand_if_no_unit_can_be_scored_from_first_to_last():
    snapshots = [{1: None, 2: 1, 3: 1}, {1: 1, 2: 2, 3: 2, 4: 2}, {1: 5, 4: 6}]
    frames = [pd.DataFrame(own.items(), columns=["id", "x"]) for own in snapshots]
    result = series(frames, model="expr:x")
    direct = result.direct.set_index("cause").loc["delta"]
    assert direct["steps_mean"] == 5 and np.isnan(direct["mean"])
