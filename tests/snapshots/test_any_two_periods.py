"""A year ago, ranges and --to-date, against the days that each should take."""

import pandas as pd
import pytest

import unitdelta
from unitdelta import UnitdeltaError

TOTAL = {"time": "date", "id": "product", "sum": "sold", "model": "expr:sold", "total": True}


def daily(first, last):
    days = pd.date_range(first, last)
    # Each day's ordinal, so that the total also tells which days they were.
    return pd.DataFrame({"date": days, "product": "a", "sold": days.map(pd.Timestamp.toordinal)})


def ends(result):
    bridge = result.bridge.set_index("step")["value"]
    return bridge["bg"], bridge["fg"]


def sold(days):
    return daily(*days.split())["sold"].sum()


@pytest.mark.parametrize(
    ("last_day", "options", "bg", "fg"),
    [
        ("2025-03-31", "month year-ago latest", "2024-03-01 2024-03-31", "2025-03-01 2025-03-31"),
        ("2025-03-31", "month year-ago 2025-02", "2024-02-01 2024-02-29", "2025-02-01 2025-02-28"),
        ("2025-06-30", "quarter year-ago latest", "2024-04-01 2024-06-30", "2025-04-01 2025-06-30"),
        ("2024-02-29", "day year-ago latest", "2023-02-28 2023-02-28", "2024-02-29 2024-02-29"),
        ("2025-02-28", "day year-ago latest", "2024-02-28 2024-02-28", "2025-02-28 2025-02-28"),
        ("2021-01-03", "week year-ago 2020-W53", "2019-12-23 2019-12-29", "2020-12-28 2021-01-03"),
        (
            "2025-03-31",
            "month year-ago 2025-01..latest",
            "2024-01-01 2024-03-31",
            "2025-01-01 2025-03-31",
        ),
        (
            "2025-03-31",
            "month 2024-11..2025-01 2025-02..2025-03",
            "2024-11-01 2025-01-31",
            "2025-02-01 2025-03-31",
        ),
        (
            "2025-03-31",
            "month year-ago 2025-02-10..2025-02-28",
            "2024-02-10 2024-02-29",
            "2025-02-10 2025-02-28",
        ),
        (
            "2025-03-31",
            "none year-ago 2025-01-05..latest",
            "2024-01-05 2024-03-31",
            "2025-01-05 2025-03-31",
        ),
        (
            "2025-03-14",
            "year year-ago latest to-date",
            "2024-01-01 2024-03-14",
            "2025-01-01 2025-03-14",
        ),
        (
            "2024-02-29",
            "year year-ago latest to-date",
            "2023-01-01 2023-02-28",
            "2024-01-01 2024-02-29",
        ),
        (
            "2025-02-28",
            "year previous latest to-date",
            "2024-01-01 2024-02-29",
            "2025-01-01 2025-02-28",
        ),
        (
            "2025-03-30",
            "month previous latest to-date",
            "2025-02-01 2025-02-28",
            "2025-03-01 2025-03-30",
        ),
        (
            "2025-03-12",
            "week previous latest to-date",
            "2025-03-03 2025-03-05",
            "2025-03-10 2025-03-12",
        ),
        (
            "2025-03-14",
            "month 2025-01 2025-02 to-date",
            "2025-01-01 2025-01-31",
            "2025-02-01 2025-02-28",
        ),
        (
            "2025-03-14",
            "month year-ago 2025-01..latest to-date",
            "2024-01-01 2024-03-14",
            "2025-01-01 2025-03-14",
        ),
    ],
)
def test_each_way_to_name_two_periods_takes_the_right_days(last_day, options, bg, fg):
    period, bg_time, fg_time, *to_date = options.split()
    result = unitdelta.attribute(
        daily("2019-01-01", last_day),
        period=None if period == "none" else period,
        bg_time=bg_time,
        fg_time=fg_time,
        to_date=bool(to_date),
        **TOTAL,
    )
    assert ends(result) == (sold(bg), sold(fg))
    assert not result.warnings


@pytest.mark.parametrize(
    "times",
    [
        [2023, 2024, 2025],
        [202402, 202403, 202503],
        ["FY2023 Q4", "FY2024 Q1", "FY2025 Q1"],
        ["2024-01-31", "2024-02-29", "2025-02-28"],
    ],
)
def test_a_year_ago_is_found_among_times_that_are_no_period(times):
    rows = pd.DataFrame({"date": times, "product": "a", "sold": [1, 2, 4]})
    assert ends(unitdelta.attribute(rows, bg_time="year-ago", fg_time="latest", **TOTAL)) == (2, 4)


@pytest.mark.parametrize("files", [1, 2])
def test_a_budget_is_taken_for_the_period_of_the_actuals(files):
    budget = daily("2025-01-01", "2025-12-31").assign(kind="budget", sold=1)
    actual = daily("2025-01-01", "2025-03-14").assign(kind="actual", sold=2)
    options = {"period": "year", "fg_time": "latest", "to_date": True, **TOTAL}
    if files == 2:
        result = unitdelta.attribute(budget, actual, **options)
    else:
        sides = {"bg_where": "kind == 'budget'", "fg_where": "kind == 'actual'"}
        result = unitdelta.attribute(pd.concat([budget, actual]), **sides, **options)
    assert ends(result) == (len(actual), 2 * len(actual))


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("year year-ago latest", "add --to-date"),
        ("year year-ago 2024", "The period 2023 looks incomplete: .* begins on 2023-10-01"),
        ("month year-ago 2024-01-01..2024-12-31", "The range 2023-01-01..2023-12-31 looks incom"),
        ("month 2024-01..2024-04 2024-04", "overlap"),
        ("month 2024-04..2024-07 2024-08", "no rows for 2024-05"),
    ],
)
def test_periods_that_may_not_be_alike_get_a_warning(options, warning):
    rows = pd.concat([daily("2023-10-01", "2024-04-30"), daily("2024-06-01", "2025-03-14")])
    period, bg_time, fg_time = options.split()
    result = unitdelta.attribute(rows, period=period, bg_time=bg_time, fg_time=fg_time, **TOTAL)
    assert pd.Series(result.warnings).str.contains(warning).any()


@pytest.mark.parametrize(
    ("bg_time", "fg_time", "message"),
    [
        ("year-ago", "2024-03", "no rows for 2023-03.*It has: 2023-10, .* 2025-02, 2025-03"),
        ("year-ago", "2025-01..2025-12", "no rows for 2025-12"),
        ("2024-03..2024-01", "latest", "runs backwards"),
        ("2024-03-02..2024-03-01", "latest", "runs backwards"),
        ("2024-03..", "latest", "lacks an end"),
        ("2024-02-01..2024-02-30", "latest", "has no day 2024-02-30"),
        ("2020-01-01..2020-01-31", "latest", "no rows for 2020-01-01..2020-01-31"),
    ],
)
def test_a_period_that_is_not_there_is_refused(bg_time, fg_time, message):
    rows = daily("2023-10-01", "2025-03-31")
    with pytest.raises(UnitdeltaError, match=f"(?s){message}"):
        unitdelta.attribute(rows, period="month", bg_time=bg_time, fg_time=fg_time, **TOTAL)


def monthly(day_of_month):
    months = pd.date_range("2025-01-01", "2025-12-31", freq=day_of_month)
    return pd.DataFrame({"date": months, "product": "a", "sold": 1})


@pytest.mark.parametrize("day_of_month", ["MS", "ME"])
def test_a_budget_counts_in_whole_months_whichever_day_it_is_dated_on(day_of_month):
    budget = monthly(day_of_month)
    actual = daily("2025-01-06", "2025-08-15")
    to_date = unitdelta.attribute(
        budget, actual, period="year", fg_time="latest", to_date=True, **TOTAL
    )
    assert ends(to_date)[0] == 8
    one_month = unitdelta.attribute(budget, actual, period="month", fg_time="latest", **TOTAL)
    for result in (to_date, one_month):
        assert "has only whole months" in result.warnings[0]
    mixed = unitdelta.attribute(
        budget, actual, period="month", fg_time="2025-01..2025-04-30", **TOTAL
    )
    assert ends(mixed)[0] == 4


def test_a_foreground_of_whole_months_has_reached_the_end_of_its_last():
    files = daily("2024-01-01", "2024-12-31"), monthly("MS")[:9]
    times = {"period": "year", "bg_time": "year-ago", "fg_time": "latest", "to_date": True}
    assert ends(unitdelta.attribute(*files, **times, **TOTAL))[0] == sold("2024-01-01 2024-09-30")


@pytest.mark.parametrize(("test", "warnings"), [("product == 'b'", 1), ("date < '2025-02-01'", 0)])
def test_a_filter_that_moves_the_cut_by_chance_is_pointed_out(test, warnings):
    withdrawn = daily("2024-01-01", "2025-01-31").assign(product="b")
    rows = pd.concat([daily("2024-01-01", "2025-09-15"), withdrawn])
    times = {"period": "year", "bg_time": "year-ago", "fg_time": "latest", "to_date": True}
    assert len(unitdelta.attribute(rows, where=test, **times, **TOTAL).warnings) == warnings


def test_a_previous_that_is_later_than_the_foreground_is_pointed_out():
    times = {"period": "month", "bg_time": "previous", "fg_time": "2025-01"}
    (warning,) = unitdelta.attribute(daily("2025-01-01", "2025-04-30"), **times, **TOTAL).warnings
    assert "2025-03, which is after 2025-01" in warning
