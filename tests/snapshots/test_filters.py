"""--where and its one-sided forms, against pandas' own selection of the rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import PANEL, PSID, cli, save

import unitdelta
from unitdelta import UnitdeltaError

LINES = pd.DataFrame(
    {
        "product": list("abcdeabcde"),
        "scenario": ["budget"] * 5 + ["actual"] * 5,
        "region": ["north", "east", "south", None, "north"] * 2,
        "day": ["2025-01-14", "2025-01-15", "2025-01-16", "2025-01-15", "2025-02-01"] * 2,
        "size": [1, 2, 3, 4, None] * 2,
        "revenue": 2.0 ** np.arange(10),  # so that each set of rows has a sum of its own
    }
)
BUDGET = LINES[:5]
ACTUAL = LINES[5:]
TOTAL = {"id": "product", "model": "expr:revenue", "total": True}


def ends(result):
    bridge = result.bridge.set_index("step")["value"]
    return bridge["bg"], bridge["fg"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("test", "products"),
    [
        ("region in ('north', 'east')", "abe"),
        ("region not in ('north', 'east')", "c"),
        ("region != 'north' or isna(region)", "bcd"),
        ("day >= '2025-01-15' and day <= '2025-01-16'", "bcd"),
        ("region == 'south' or size > 3", "cd"),
        ("size > 3 or region == 'north'", "ade"),
        ("not (size > 1 and region == 'east')", "ace"),
        ("(size > 1) & (size < 4)", "bc"),
        ("twice > 4", "cd"),
        ("`REGION` == 'east'", "b"),
    ],
)
def test_a_filter_keeps_the_rows_for_which_it_holds(test, products, suffix):
    files = save(".", BUDGET, ACTUAL, suffix)
    result = unitdelta.attribute(*files, where=test, define="twice=2*size", **TOTAL)
    kept = LINES[LINES["product"].isin(list(products))].groupby("scenario")["revenue"].sum()
    assert ends(result) == (kept["budget"], kept["actual"])
    assert f"Kept {2 * len(products)} of 10 where" in str(result)


@pytest.mark.parametrize(
    "moments",
    [
        ["2025-01-15T23:30:00-05:00", "2025-01-16T00:30:00-05:00"],
        pd.to_datetime(["2025-01-15 23:30", "2025-01-16 00:30"]).tz_localize("America/New_York"),
        ["15/01/2025", "16/01/2025"],
        pd.to_datetime(["2025-01-15", "2025-01-16"]).date,
    ],
)
def test_a_date_counts_on_the_day_that_is_written(moments):
    rows = pd.DataFrame({"product": ["a", "b"], "at": moments, "revenue": [1, 2]})
    assert ends(unitdelta.attribute(rows, rows, where="at <= '2025-01-15'", **TOTAL)) == (1, 1)


def test_one_file_and_two_filters_make_two_snapshots():
    sides = {"bg_where": "scenario == 'budget'", "fg_where": "scenario == 'actual'"}
    result = unitdelta.attribute(LINES, where="product != 'a'", **sides, **TOTAL)
    assert ends(result) == (BUDGET["revenue"][1:].sum(), ACTUAL["revenue"][1:].sum())


def test_two_groups_are_compared_without_the_column_that_splits_them():
    people = pd.read_csv(PSID[1])
    sides = {"bg_where": "education <= 12", "fg_where": "education > 12"}
    result = unitdelta.compare(PSID[1], target="log_wage", **sides)
    means = people.groupby(people["education"] > 12)["log_wage"].mean()
    assert ends(result) == pytest.approx(tuple(means))
    assert "input_education" not in set(result.bridge["step"])


@pytest.mark.parametrize(
    ("command", "files", "options"),
    [
        ("attribute", PSID, {}),
        ("explain", PSID, {}),
        ("compare", PSID, {"target": "log_wage"}),
        ("series", [PANEL], {"time": "year"}),
        ("causal", PSID, {"graph": "weeks -> log_wage"}),
        ("review", PSID[1:], {"bg_model": "expr:weeks", "fg_model": "expr:weeks * union"}),
    ],
)
def test_every_command_runs_as_if_the_files_had_only_those_rows(command, files, options):
    run = getattr(unitdelta, command)
    by_hand = [pd.read_csv(file).query("education > 12") for file in files]
    result = run(*files, where="education > 12", **options)
    pd.testing.assert_frame_equal(result.summary, run(*by_hand, **options).summary)


def test_rows_that_pair_by_position_keep_their_places():
    bg = pd.DataFrame({"x": [1, 20, 30, 40]})
    fg = pd.DataFrame({"x": [11, 22, 33, 4]})
    result = unitdelta.attribute(bg, fg, id="row", model="expr:x", where="x > 10")
    assert result.units[["row", "delta"]].to_numpy().tolist() == [[2, 2], [3, 3]]


def test_a_mistyped_label_and_an_undecided_row_are_pointed_out():
    result = unitdelta.attribute(BUDGET, ACTUAL, where="region in ('north', 'eats')", **TOTAL)
    warnings = " ".join(result.warnings)
    assert "No row has 'eats' in region. Did you mean east?" in warnings
    assert "leaves out 1 row" in warnings


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("region == 'North'", "keeps none of the 5 rows.*Did you mean north"),
        ("size > 99", "keeps none"),
        ("region = 'north'", "not a valid expression"),
        ("region == north", "quote it"),
        ("regoin == 'north'", "no column regoin.*region"),
        ("day > 2025-10-15", "date in quotes"),
        ("day > 2025", "date in quotes"),
        ("day > '2025-01'", "date in quotes"),
        ("size > 1 & size < 4", "Join the tests with `and`"),
        ("'or' in region", "no list of values"),
        ("region", "needs a number"),
        ("__import__('os')", "has no function"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(test, message):
    with pytest.raises(UnitdeltaError, match=f"(?s){message}"):
        unitdelta.attribute(BUDGET, ACTUAL, where=test, **TOTAL)


def test_a_single_one_sided_filter_does_not_split_a_file():
    run = cli("attribute", PANEL, "--fg-where", "year == 1982", cwd=".")
    assert run.returncode == 2
    assert "give both --bg-where and --fg-where" in run.stderr


def test_repeated_filters_must_all_hold():
    tests = ["region == 'north' or region == 'east'", "size > 1"]
    assert ends(unitdelta.attribute(BUDGET, ACTUAL, where=tests, **TOTAL)) == (2, 64)


def test_the_command_line_adds_to_a_configs_labels_and_warns_of_replacing_its_filter(tmp_path):
    (tmp_path / "job.toml").write_text('where = "weeks > 0"\n[label]\ntitle = "Pay"\n')
    flags = ["--where", "education > 12", "--label", "output=Wage"]
    run = cli("attribute", *PSID, "--config", "job.toml", *flags, cwd=tmp_path)
    assert run.stdout.startswith("Pay\nWage rose")
    assert "--where replaces the filter in job.toml" in run.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "x > 5", "bg_time": "2025-01"}, "cannot be paired by position"),
        ({"where": "month >= '2025-01-01'"}, "Write it as the column does"),
        ({"bg_where": "x > 5"}, "give both --bg-where and --fg-where"),
    ],
)
def test_a_filter_that_would_take_the_wrong_rows_of_a_long_file_is_refused(options, message):
    rows = pd.DataFrame({"month": ["2025-01"] * 3 + ["2025-02"] * 3, "x": [1, 10, 20, 30, 10, 2]})
    with pytest.raises(UnitdeltaError, match=message):
        unitdelta.attribute(rows, time="month", fg_time="2025-02", model="expr:x", **options)
