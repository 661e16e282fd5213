"""--hotspots and --bins."""

import numpy as np
import pandas as pd
import pytest
from helpers import cli, normal_pair

import unitdelta


def search(bg, shift, **options):
    """The rules for a change that is `shift`."""
    inputs = [name for name in bg if name not in ("id", "w")]
    frames = bg.assign(moved=0.0), bg.assign(moved=shift)
    settings = {"input": [*inputs, "moved"], "hotspots": "delta", "no_values": True, "jobs": 1}
    return unitdelta.attribute(*frames, model=lambda x: x["moved"], **settings, **options)


def overlap(frame, rule, planted):
    found = frame.index.isin(frame.query(rule).index)
    return (found & planted).sum() / (found | planted).sum()


def test_a_small_planted_group_is_found_in_nine_trials_of_ten():
    overlaps = []
    for seed in range(10):
        bg = normal_pair(50_000, 20, seed)[0]
        planted = (bg.x3 > 0.685) & (bg.x8 < -0.685) & (bg.x15 > 0.685)
        rules = search(bg, planted + np.random.default_rng(seed + 99).normal(size=len(bg))).hotspots
        overlaps.append(overlap(bg, rules["rule"][0], planted) if len(rules) else 0)
    assert sum(own >= 0.8 for own in overlaps) >= 9


@pytest.mark.parametrize("noise", ["normal", "heavy", "skewed"])
@pytest.mark.sweep
def test_noise_has_no_hotspots(noise):
    reported = 0
    for seed in range(20):
        rng = np.random.default_rng(seed + 99)
        draws = {"normal": rng.normal(size=1500), "heavy": rng.standard_t(1.5, 1500)}
        result = search(normal_pair(1500, 4, seed)[0], draws.get(noise, rng.lognormal(0, 2, 1500)))
        reported += len(result.hotspots) > 0
        assert len(result.hotspots) or "nothing stands out" in " ".join(
            repr(result).lower().split()
        )
    assert reported <= 1


@pytest.fixture
def people():
    rng, size = np.random.default_rng(0), 4000
    return pd.DataFrame(
        {
            "id": np.arange(size),
            "age (years)": rng.integers(18, 80, size),
            "=it's `here`": rng.choice(["=north", 'the "south"', "o'west", "east"], size),
            "history": np.where(rng.random(size) < 0.3, np.nan, rng.normal(size=size)),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, size), "D"),
            "shop": rng.choice([f"s{n}" for n in range(60)], size),
        }
    )


@pytest.mark.parametrize(
    "group",
    [
        lambda x: (x["age (years)"] < 40) & (x["=it's `here`"] == "=north") & x.history.isna(),
        lambda x: (x.joined >= "2022-03-01") & (x["=it's `here`"] == 'the "south"'),
        lambda x: x.shop.isin(["s3", "s17", "s40", "s41", "s59"]),
        lambda x: x["age (years)"].between(30, 35),
    ],
)
def test_a_written_rule_selects_the_units_and_gives_their_figures(people, group, tmp_path):
    shift = 5 * group(people) + np.random.default_rng(1).normal(size=len(people))
    search(people, shift, out=tmp_path / "run")
    first = pd.read_csv(tmp_path / "run/hotspots.csv").iloc[0]
    people.to_csv("people.csv", index=False)
    for frame in (people, pd.read_csv("people.csv")):
        assert overlap(frame, first["rule"], group(people)) > 0.95
        inside = frame.index.isin(frame.query(first["rule"]).index)
        means = shift[inside].mean(), shift[~inside].mean()
        assert first["units"] == inside.sum() and first["top_cause"] == "input_moved"
        assert (first["mean"], first["rest_mean"]) == pytest.approx(means)
        assert first["excess"] == pytest.approx(inside.sum() * (means[0] - means[1]))


def test_figures_are_weighted_and_cover_all_units_when_a_sample_was_searched(monkeypatch):
    monkeypatch.setattr("unitdelta.findings.hotspots.meter._SAMPLE", 2000)
    rng = np.random.default_rng(1)
    bg = normal_pair(6000, 3)[0].assign(w=rng.integers(1, 9, 6000))
    shift = 4 * (bg.x1 > 1) + rng.normal(size=len(bg))
    first = search(bg, shift, weight="w").hotspots.iloc[0]
    inside = bg.query(first["rule"]).index
    assert first["units"] == len(inside) > 900
    assert first["mean"] == pytest.approx(np.average(shift[inside], weights=bg.w[inside]))


def test_explain_has_rules_on_the_explained_rows():
    bg, fg, _ = normal_pair(2000, 3)
    models = {"bg_model": "expr:x0+x1+x2", "fg_model": "expr:x0+x1+x2+3*(x2>1)"}
    first = unitdelta.explain(bg, fg, **models, hotspots="mechanism").hotspots.iloc[0]
    assert overlap(fg, first["rule"], fg.x2 > 1) > 0.95


def test_an_unknown_cause_is_refused():
    bg, fg, _ = normal_pair(20, 2)
    with pytest.raises(unitdelta.UnitdeltaError, match="(?s)no cause.*mechanism"):
        unitdelta.attribute(bg, fg, model="expr:x0+x1", hotspots="mechanis")


def test_bins_are_in_order_and_of_about_equal_size(tmp_path):
    bg = normal_pair(1000, 1)[0].assign(income=lambda x: (np.exp(x.x0) * 900).round(2))
    for name, frame in (("bg", bg), ("fg", bg.assign(x0=bg.x0 * 2))):
        frame.to_csv(f"{name}.csv", index=False)
    plain = ["attribute", "bg.csv", "fg.csv", "--model", "expr:x0", "--by", "income"]
    hinted = cli(*plain, cwd=tmp_path)
    assert "--bins" in hinted.stdout + hinted.stderr
    assert cli(*plain, "--bins", 4, cwd=tmp_path).returncode == 0
    rows = pd.read_csv("unitdelta-out/segments.csv").query("cause == 'delta'")
    assert len(rows) == 4 and rows["mean"].is_monotonic_increasing
    assert rows["units"].between(230, 270).all()
    edge = float(rows["income"].iloc[0].removeprefix("under "))
    assert rows["mean"].iloc[0] == pytest.approx(bg.x0[bg.income < edge].mean())


def test_the_few_stand_out_and_not_the_ordinary_majority():
    bg = normal_pair(6000, 3)[0]
    shift = 3.0 * ((bg.x0 > 1.1) | (bg.x1 > 1.1)) + np.random.default_rng(1).normal(size=len(bg))
    first = search(bg, shift).hotspots.iloc[0]
    assert first["fraction"] < 0.3 and first["mean"] > 2.5


def test_whole_numbers_read_as_whole_numbers(people):
    shift = 5 * (people["age (years)"] == 44) + np.random.default_rng(1).normal(size=len(people))
    assert search(people, shift).run["hotspots"]["delta"][0]["words"] == "age (years) is 44"
