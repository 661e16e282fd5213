"""inputs.csv against pandas, its gates, and the lines under the causes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import PANEL, PSID, ROOT, cli, save
from hypothesis import given
from hypothesis import strategies as st
from shown import in_every_format

from unitdelta import UnitdeltaError, attribute, compare, explain, load, series


def snapshots(units, seed=0):
    """Units come and go, and a number and a label drift and have gaps."""
    rng = np.random.default_rng(seed)
    everyone = pd.DataFrame(
        {
            "id": [f"unit é{number}" for number in range(units)],
            "size": rng.lognormal(size=units).round(3),
            "kind": rng.choice(["a", "b", "c"], units, p=[0.6, 0.3, 0.1]),
        }
    )
    later = everyone.assign(
        size=everyone["size"].mask(rng.random(units) < 0.7, everyone["size"] * 1.3 + 0.01),
        kind=everyone["kind"].mask(rng.random(units) < 0.2, "d"),
    )
    frames = []
    for frame, gaps in ((everyone, 0.02), (later, 0.04)):
        for name in ("size", "kind"):
            frame[name] = frame[name].mask(rng.random(units) < gaps)
        frames.append(frame.sample(frac=0.9, random_state=rng))
    return frames


def model(rows):
    return rows["size"].fillna(0) + (rows["kind"] == "d")


JOB = {"model": model, "input": ["size", "kind"]}


def psi(old, new):
    if old.dtype.kind == "f":
        edges = [-np.inf, *old.quantile(np.arange(1, 10) / 10).unique(), np.inf]
        old, new = (pd.cut(column, edges, labels=False) for column in (old, new))
    shares = pd.concat(
        [column.value_counts(normalize=True, dropna=False) for column in (old, new)], axis=1
    )
    before, after = shares.fillna(0).clip(lower=1e-4).to_numpy().T
    return ((after - before) * np.log(after / before)).sum()


def by_pandas(bg, fg):
    paired = bg.merge(fg, on="id", suffixes=("_old", "_new"))
    rows = {}
    for name in ("size", "kind"):
        old = paired[f"{name}_old"]
        new = paired[f"{name}_new"]
        changed = (old != new) & (old.notna() | new.notna())
        is_number = name == "size"
        rows[name] = {
            "missing_bg": bg[name].isna().mean(),
            "missing_fg": fg[name].isna().mean(),
            "median_bg": bg[name].median() if is_number else np.nan,
            "median_fg": fg[name].median() if is_number else np.nan,
            "psi": psi(bg[name], fg[name]),
            "changed": changed.mean(),
            "ratio": (new / old)[changed & (old != 0)].median() if is_number else np.nan,
        }
    return pd.DataFrame(rows).T


def figures(result):
    return result.table("inputs").set_index("input").drop(columns="note")


@given(seed=st.integers(0, 10**6), units=st.integers(100, 3000))
def test_the_table_is_what_pandas_finds(seed, units):
    bg, fg = snapshots(units, seed)
    np.testing.assert_allclose(figures(attribute(bg, fg, **JOB)), by_pandas(bg, fg), rtol=1e-9)


def test_compare_has_no_pairs_and_counts_the_rows_without_a_target_too():
    bg, fg = snapshots(2000)
    target = np.where(np.arange(len(bg)) % 7, 1.0, np.nan)
    result = compare(bg.assign(y=target), fg.assign(y=2 * target), input=JOB["input"], target="y")
    expected = by_pandas(bg, fg).assign(changed=np.nan, ratio=np.nan)
    np.testing.assert_allclose(figures(result), expected, rtol=1e-9)


def test_a_long_file_has_exact_missing_shares_and_the_rest_in_any_order_of_its_rows():
    bg, fg = snapshots(80_000)
    table = figures(attribute(bg, fg, **JOB))
    expected = by_pandas(bg, fg)
    exact = ["missing_bg", "missing_fg"]
    np.testing.assert_allclose(table[exact], expected[exact], rtol=1e-12)
    np.testing.assert_allclose(table, expected, rtol=0.1)
    assert table.loc["size", "psi"] != pytest.approx(expected.loc["size", "psi"], rel=1e-6)
    pd.testing.assert_frame_equal(figures(attribute(bg[::-1], fg[::-1], jobs=1, **JOB)), table)
    assert not figures(attribute(bg, fg, seed=1, **JOB)).equals(table)


def test_one_very_long_id_changes_nothing_in_the_sample():
    bg, fg = snapshots(40_000)
    stranger = bg[:1].assign(id="x" * 100_000)
    table = figures(attribute(pd.concat([bg, stranger]), fg, **JOB))
    np.testing.assert_allclose(table, figures(attribute(bg, fg, **JOB)), rtol=0.002)


def test_a_short_snapshot_beside_a_long_one_keeps_all_its_pairs():
    bg, fg = snapshots(80_000)
    table = figures(attribute(bg, fg[:300], **JOB))
    np.testing.assert_allclose(table["changed"], by_pandas(bg, fg[:300])["changed"])


def test_what_a_sample_would_miss_is_found_in_a_long_file():
    rng = np.random.default_rng(0)
    bg = pd.DataFrame(rng.normal(size=(100_000, 2)), columns=["a", "b"]).reset_index(names="id")
    fg = bg.assign(a=rng.permutation(bg["a"]), b=bg["b"].mask(bg["id"] == 5, 1e9))
    shuffle, outlier = attribute(bg, fg, model="expr:a + b").table("inputs")["note"]
    assert "the same values as before, but shuffled" in shuffle
    assert "in under 0.1% of the rows, as far as 1,000,000,000" in outlier


@pytest.mark.parametrize("commonest", [0, 100])
def test_the_index_sees_a_move_away_from_a_value_that_most_rows_have(commonest):
    bg = pd.DataFrame({"id": range(1000), "x": [*range(1, 51), *[commonest] * 950]})
    fg = bg.assign(x=bg["x"].mask(bg["id"] >= 500, 25))
    expected = 0.5 * np.log(0.55 / 0.05) + 0.5 * np.log(0.95 / 0.45)
    assert figures(attribute(bg, fg, model="expr:x")).loc["x", "psi"] == pytest.approx(expected)


@pytest.mark.parametrize("command", [attribute, series, compare])
def test_the_gates_read_the_index_and_the_rise_in_the_missing_share(command):
    bg, fg = snapshots(1000)
    expected = by_pandas(bg, fg)
    rise = expected["missing_fg"] - expected["missing_bg"]
    rules = ["psi(input_size) > 9", "psi(input_*) > 0.5", "missing(input_*) > 0.1%"]
    result = command(bg, fg, fail_if=rules, **JOB)
    gates = result.run["gates"]
    assert [gate["failed"] for gate in gates] == [False, True, True]
    values = [expected.loc["size", "psi"], expected["psi"].max(), rise.max()]
    assert [gate["value"] for gate in gates] == pytest.approx(values)
    assert not [warning for warning in result.warnings if "rule" in warning]


def test_a_gate_that_could_never_fail_is_refused_or_warned_of():
    with pytest.raises(UnitdeltaError, match="Did you mean input_weeks"):
        attribute(*PSID, fail_if="psi(weeks) > 0.2")
    with pytest.raises(UnitdeltaError, match="Only attribute, series and compare"):
        explain(*PSID, fail_if="psi(input_weeks) > 0.2")
    assert "can never hold" in attribute(*PSID, fail_if="missing(input_*) > 5").warnings[0]


def test_a_new_feature_has_a_row_but_no_index():
    bg = pd.DataFrame({"id": range(4), "a": 1.0})
    fg = bg.assign(b=[1, 2, 3, None])
    models = {"bg_model": "expr:a", "fg_model": "expr:a + b"}
    row = figures(attribute(bg, fg, fail_if="psi(input_*) > 1", **models)).loc["b"]
    assert row.dropna().to_dict() == {"missing_fg": 0.25, "median_fg": 2}
    with pytest.raises(UnitdeltaError, match="only one snapshot has b"):
        attribute(bg, fg, fail_if="psi(input_b) > 1", **models)


def test_the_rate_of_an_amount_goes_by_the_name_of_its_cause():
    bg = pd.DataFrame({"id": range(50), "sales": np.arange(100, 150), "units": 2})
    fg = bg.assign(sales=bg["sales"] * 100)
    result = attribute(bg, fg, amount="sales", weight="units", fail_if="psi(input_rate) > 1")
    assert not result.passed
    assert result.warnings[0].startswith("Input rate looks broken: 100 times")


def test_a_users_file_of_that_name_stops_no_job():
    Path("run").mkdir()
    Path("run/inputs.csv").write_text("mine")
    done = cli("attribute", *PSID, "-q", "-o", "run", "--fail-if", "psi(input_*) > 0.1", cwd=".")
    assert done.returncode == 1
    assert "inputs.csv is not written" in done.stderr
    assert Path("run/inputs.csv").read_text() == "mine"


def test_the_file_reads_back_as_the_run_had_it():
    paths = save(".", *snapshots(200))
    table = attribute(*paths, out="run", **JOB).table("inputs")
    pd.testing.assert_frame_equal(load("run").table("inputs"), table)
    assert table["note"].isna().all()


def test_a_leading_cause_has_a_line_in_every_format_and_a_small_one_has_none():
    result = attribute(*PSID, model="expr:10 * experience + weeks / 100")
    for text in in_every_format(result).values():
        assert "experience, +60.0: up by 6 in every row." in text
        assert "weeks, " not in text.replace("weeks, blue", "")


def test_compare_says_which_level_gained():
    months = [ROOT / f"sample_data/deliveries_{month}.csv" for month in ("june", "september")]
    before, after = ((pd.read_csv(path)["area"] == "country").mean() for path in months)
    line = f"'country' went from {before:.1%} to {after:.1%} of the rows."
    assert line in repr(compare(*months, target="hours"))


def test_a_series_lists_its_failed_gates_and_counts_the_rest():
    means = pd.read_csv(PANEL).groupby("year")["log_wage"].mean()
    failing = means.index[means.diff() > 0.095]
    rules = ["fraction(left) > 0.1", "mean(delta) > 0.095"]
    result = series(PANEL, time="year", fail_if=rules)
    *failures, passes = [line for line in repr(result).splitlines() if line.startswith("Gate")]
    assert [line.split()[1] for line in failures] == ["FAILED"] * len(failing)
    assert [int(line[-5:-1]) for line in failures] == list(failing)
    assert f"passed {12 - len(failing)} of 12 checks" in passes
    texts = in_every_format(result)
    assert all("fraction(left) = " not in text for text in texts.values())
    assert f"{len(failing)} of 12 gates failed" in texts["md"]
    assert len(result.run["gates"]) == 12
