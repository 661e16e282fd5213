"""Drivers and hotspots: planted ones are found, and chance or mix makes none."""

import numpy as np
import pandas as pd
import pytest
from populations import JUNE_AND_SEPTEMBER, effects, populations

from benchmarks.compare_simulations import Case, coverage, false_alarms, quantile_coverage
from unitdelta import compare


def test_the_samples_planted_group_comes_first():
    result = compare(*JUNE_AND_SEPTEMBER, target="hours")
    june = pd.read_csv(JUNE_AND_SEPTEMBER[0])
    planted = june.query("depot == 'Leeds' and carrier == 'Kestrel'")
    assert june.query(result.hotspots["rule"][0]).equals(planted)
    assert set(result.table("drivers")["input"][:2]) == {"depot", "carrier"}


@pytest.mark.parametrize("weight", [None, "w"])
def test_each_hotspots_figures_are_those_of_the_rows_that_its_rule_selects(weight):
    frames = [f.assign(a=f["a"].mask(f.index % 11 == 0)) for f in populations((900, 800))]
    frames = [frame.rename(columns={"b": "b (count)"}) for frame in frames]
    hotspots = compare(*frames, target="y", weight=weight, top=12).hotspots
    assert len(hotspots) == 12

    def weights(rows):
        return rows[weight] if weight else np.ones(len(rows))

    def change(bg, fg):
        return np.average(fg["y"], weights=weights(fg)) - np.average(bg["y"], weights=weights(bg))

    for hotspot in hotspots.itertuples():
        groups = [frame.query(hotspot.rule) for frame in frames]
        pairs = list(zip(frames, groups, strict=True))
        rests = [frame.drop(group.index) for frame, group in pairs]
        fraction = np.mean([weights(group).sum() / weights(frame).sum() for frame, group in pairs])
        assert hotspot.rows == sum(map(len, groups))
        assert hotspot.change == pytest.approx(change(*groups))
        assert hotspot.rest_change == pytest.approx(change(*rests))
        assert hotspot.excess == pytest.approx(fraction * (change(*groups) - change(*rests)))


def test_one_large_cell_of_counts_can_be_a_hotspot():
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([list("abcde"), list("vwxyz")], names=["cdn", "isp"])
    frames = []
    for time in (0, 1):
        frame = cells.to_frame(index=False).assign(viewers=rng.integers(500, 5000, len(cells)))
        is_hit = (frame["cdn"] == "b") & (frame["isp"] == "y")
        frame["stalled"] = rng.binomial(frame["viewers"], 0.02 + 0.1 * time * is_hit)
        frames.append(frame)
    best = compare(*frames, amount="stalled", weight="viewers").hotspots.iloc[0]
    assert frames[1].query(best["rule"]).equals(frames[1][is_hit])
    assert best["p_value"] < 0.001


def test_a_thousand_meaningless_levels_make_no_cause():
    rng = np.random.default_rng(0)
    frames = []
    for time in (0, 1):
        frame = pd.DataFrame({"plan": rng.choice(["a", "b"], 20_000)})
        frame["shop"] = pd.Series(rng.integers(1000, size=len(frame))).map("shop {}".format)
        signal = 0.14 * time * (frame["plan"] == "b")
        frames.append(frame.assign(y=signal + rng.normal(0, 0.5, len(frame))))
    result = compare(*frames, target="y")
    drivers = result.table("drivers").set_index("input")
    assert drivers["uneven"].to_dict() == pytest.approx({"plan": 0.07, "shop": 0}, abs=0.012)
    assert drivers["p_value"]["shop"] > 0.05 > drivers["p_value"]["plan"]
    assert abs(effects(result)["input_shop"]) < 0.002


@pytest.mark.parametrize("planted", [0, 0.3])
def test_a_change_of_mix_fakes_nothing_where_inputs_interact(planted):
    """An additive fit misses the interaction, and what it misses moves with the mix."""
    rng = np.random.default_rng(0)
    frames = []
    for time in (0, 1):
        frame = pd.DataFrame(rng.random((20_000, 3)) < [0.3 + 0.3 * time, 0.5, 0.2])
        frame.columns = ["g", "h", "k"]
        signal = 3 * (frame["g"] & frame["h"]) + planted * time * frame["k"]
        frames.append(frame.assign(y=signal + rng.normal(size=len(frame))))
    result = compare(*frames, target="y")
    drivers = result.table("drivers").query("p_value < 0.05")["input"].tolist()
    hotspots = result.hotspots.query("p_value < 0.05")["rule"].tolist()
    assert drivers == (["k"] if planted else [])
    assert hotspots[:1] == (["k in [True]"] if planted else [])


def test_a_hotspot_that_mix_hides_says_so():
    """The dear plan rose by 1. The others' mix moved to a dearer plan, and so their mean rose."""
    rng = np.random.default_rng(0)
    frames = []
    for time in (0, 1):
        price = rng.choice([10, 20, 50], 3000, p=[0.6 - 0.4 * time, 0.3 + 0.4 * time, 0.1])
        paid = price + time * (price == 50) + rng.normal(0, 0.1, len(price))
        frames.append(pd.DataFrame({"plan": [f"plan {each}" for each in price], "paid": paid}))
    text = " ".join(repr(compare(*frames, target="paid")).split())
    assert "plan is plan 50" in text
    assert float(text.split("the group's change differs by ")[1][:5]) == pytest.approx(1, abs=0.03)


# So few trials catch only gross faults. The benchmarks run enough of them to hold the targets.
@pytest.mark.sweep
@pytest.mark.parametrize("noise", ["skewed", "normal", "flag"])
def test_intervals_for_a_mean_cover(noise):
    shares = coverage(Case(noise, rows=(600, 600), rate=0.3), trials=120)
    assert shares.min() >= 0.87
    assert 0.92 <= shares.mean() <= 0.98


def test_intervals_for_a_quantile_cover():
    assert quantile_coverage("p90", rows=2000, trials=80, rows_for_truth=300_000).min() >= 0.86


@pytest.mark.sweep
@pytest.mark.parametrize("case", [Case("skewed", (600, 600)), Case("flag", (600, 600), mix=False)])
def test_chance_and_mix_rarely_show_a_driver_or_a_hotspot(case):
    *_, either = false_alarms(case, trials=60)
    assert either <= 0.12
