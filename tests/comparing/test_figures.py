"""Every figure's ends are pandas', and its steps add up, whatever the rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from populations import assert_bridges, effects, populations, steps
from scipy.stats import norm

from benchmarks.compare_simulations import deliveries
from unitdelta import compare


def weighted_quantile(level):
    return lambda f: float(np.quantile(f["y"], level, weights=f["w"], method="inverted_cdf"))


FIGURES = {
    "mean": ({}, lambda f: f["y"].mean()),
    "weighted": ({"weight": "w"}, lambda f: np.average(f["y"], weights=f["w"])),
    "total": ({"total": True}, lambda f: f["y"].sum()),
    "weighted total": ({"total": True, "weight": "w"}, lambda f: f["y"] @ f["w"]),
    "ratio": (
        {"amount": "y", "weight": "w", "target": None},
        lambda f: f["y"].sum() / f["w"].sum(),
    ),
    "median": ({"metric": "median"}, lambda f: f["y"].median()),
    "p1": ({"metric": "p1"}, lambda f: f["y"].quantile(0.01)),
    "p90": ({"metric": "p90"}, lambda f: f["y"].quantile(0.9)),
    "weighted p75": ({"metric": "p75", "weight": "w"}, weighted_quantile(0.75)),
    "above": ({"metric": "above", "cutoff": 6}, lambda f: (f["y"] >= 6).mean()),
    "below": ({"metric": "below", "cutoff": 6}, lambda f: (f["y"] < 6).mean()),
    "count": ({"metric": "below", "cutoff": 6, "total": True}, lambda f: (f["y"] < 6).sum()),
}


@st.composite
def untidy_populations(draw):
    """From one row to a few hundred, with gaps in the inputs and ties in the target."""
    sizes = st.sampled_from([1, 2, 5, 30, 300])
    frames = populations((draw(sizes), draw(sizes)), seed=draw(st.integers(0, 99)))
    decimals = draw(st.sampled_from([0, 3]))
    for frame in frames:
        frame["y"] = frame["y"].round(decimals)
        frame.loc[3::7, "a"] = np.nan
        frame.loc[4::5, "region"] = None
    return frames


def run(name, *frames, **more):
    options, _ = FIGURES[name]
    return compare(*frames, **{"target": "y", "input": ["region", "a", "b"]} | options | more)


@pytest.mark.sweep
@pytest.mark.parametrize("name", FIGURES)
@given(untidy_populations())
def test_the_ends_are_pandas_and_the_steps_add_up(name, frames):
    result = run(name, *frames)
    _, figure = FIGURES[name]
    assert_bridges(steps(result), *map(figure, frames))
    summary = result.summary
    assert summary["effect"].between(summary["low"], summary["high"]).all()
    causes = effects(result)
    assert causes.filter(like="input_").sum() == pytest.approx(causes["inputs"], abs=1e-9)
    parts = causes[["mechanism", "inputs", "unexplained"]]
    assert parts.sum() == pytest.approx(causes["delta"], abs=1e-9)


@pytest.mark.sweep
@pytest.mark.parametrize("name", FIGURES)
def test_order_plays_no_role_and_the_way_back_is_the_opposite(name):
    bg, fg = populations()
    result = run(name, bg, fg, by="region")
    shuffled = run(name, bg.sample(frac=1, random_state=0), fg[::-1], by="region")
    for table in ("summary", "bridge", "bridge_segments", "levels", "drivers", "hotspots"):
        pd.testing.assert_frame_equal(shuffled.table(table), result.table(table), atol=1e-9)
    pd.testing.assert_series_equal(effects(run(name, fg, bg)), -effects(result), atol=1e-9)


@pytest.mark.sweep
@pytest.mark.parametrize("fit", ["bins", "ols"])
@pytest.mark.parametrize("name", FIGURES)
def test_a_file_against_itself_gives_nothing(name, fit):
    bg, _ = populations()
    result = run(name, bg, bg[::-1], fit=fit)
    assert not effects(result).any()
    assert "did not move" in repr(result)
    assert not (result.hotspots["p_value"] < 1).any()
    assert not result.table("drivers")["uneven"].any()


@pytest.mark.sweep
@pytest.mark.parametrize("name", FIGURES)
def test_a_segment_is_compared_with_its_own_past(name):
    bg, fg = populations()
    _, figure = FIGURES[name]
    table = run(name, bg, fg, by="region").table("bridge_segments")
    assert set(table["region"]) == {"north", "south", "west"}
    for region, rows in table.groupby("region"):
        own_rows = [frame[frame["region"] == region] for frame in (bg, fg)]
        assert_bridges(rows.set_index("step")["value"], *map(figure, own_rows))


def test_a_segment_that_one_snapshot_lacks_has_no_figure_there():
    bg, fg = populations()
    bg = bg[bg["region"] != "west"]
    for total, before in ((False, np.nan), (True, 0)):
        table = compare(bg, fg, target="y", by="region", total=total).table("bridge_segments")
        west = table[table["region"] == "west"].set_index("step")["value"]
        after = fg.loc[fg["region"] == "west", "y"].agg("sum" if total else "mean")
        np.testing.assert_allclose(west[["bg", "fg"]], [before, after])


def test_a_planted_change_in_a_percentile_is_found():
    """Far deliveries go from 20% to 40%, and all get 6 hours slower.

    The slowest tenth are all far. So p90 moves from their median to their third quartile.
    """
    of_mix = 70 * np.exp(0.25 * norm.ppf(0.75)) - 70
    result = compare(*deliveries(np.random.default_rng(0), 100_000), target="hours", metric="p90")
    causes = effects(result)[["input_far", "mechanism", "input_kilos"]]
    assert causes.tolist() == pytest.approx([of_mix, 6, 0], abs=0.7)
    # The same delay for all is no uneven change, though it would look so on the restated values.
    assert result.table("drivers")["p_value"].min() > 0.05


def test_many_periods_are_each_compared_with_the_first():
    frames = [populations(seed=seed)[seed > 0].assign(month=seed + 1) for seed in range(3)]
    result = compare(pd.concat(frames[::-1]), time="month", target="y", by="region")
    for later in (1, 2):
        alone = compare(frames[0], frames[later], target="y", ignore="month", by="region")
        for name in ("summary", "bridge", "bridge_segments", "levels", "drivers", "hotspots"):
            table = result.table(name)
            assert set(table["time_bg"].astype(int)) == {1}
            rows = table[table["time_fg"].astype(int) == later + 1].reset_index(drop=True)
            pd.testing.assert_frame_equal(rows.iloc[:, 2:], alone.table(name), check_dtype=False)
