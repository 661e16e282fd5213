"""Units whose weight nets to 0, and latest periods that stop early."""

import re

import pandas as pd
import pytest

import unitdelta

BEFORE = pd.DataFrame({"sku": list("AAB"), "qty": [1, 2, 1], "price": [10, 12, 5]})
WITH_RETURN = pd.DataFrame({"sku": list("AABB"), "qty": [1, 2, 1, -1], "price": [10, 13, 6, 5]})
TOTAL = {"id": "sku", "weight": "qty", "total": True}


def ends(result):
    return result.bridge.set_index("step")["value"][["bg", "fg"]].tolist()


def lost_amounts(result):
    """Each amount that a warning gives as lost, by its name."""
    matches = (re.search(r"has (\S+) of (\S+) in .* whose", text) for text in result.warnings)
    return {match[2]: float(match[1]) for match in matches if match}


@pytest.mark.parametrize(
    "more_definitions",
    [[], ["unused=price*2"], ["unused=price/qty"]],
    ids=["alone", "unused factor", "unused numerator"],
)
def test_a_return_does_not_stop_a_run_whose_lines_differ_in_price(more_definitions):
    define = ["rev=price*qty", "asp=rev/qty", *more_definitions]
    result = unitdelta.attribute(
        BEFORE, WITH_RETURN, define=define, sum=["rev", "qty"], model="expr:asp", **TOTAL
    )
    assert ends(result) == pytest.approx([39, 36])
    assert lost_amounts(result) == {"rev": 1}


@pytest.mark.parametrize(
    ("prices", "wording"),
    [
        ([10, None, 6, 5], "1 row, which adds nothing to its unit's sum."),
        ([10, None, 6, None], "2 rows, which add nothing to their unit's sum."),
    ],
    ids=["one gap", "two gaps"],
)
def test_the_warning_about_gaps_in_a_sum_agrees_with_their_number(prices, wording):
    after = WITH_RETURN.assign(price=prices)
    result = unitdelta.attribute(BEFORE, after, id="sku", sum="price", model="expr:price")
    assert f"DataFrame fg lacks price in {wording}" in result.warnings


def test_a_numerator_of_single_lines_is_no_amount_of_the_unit():
    before = BEFORE.assign(fee=2)
    after = WITH_RETURN.assign(fee=2)
    result = unitdelta.attribute(
        before, after, define="each=fee/qty", sum=["each", "qty"], model="expr:each", **TOTAL
    )
    assert lost_amounts(result) == {}


@pytest.mark.parametrize(
    ("formula", "lost"),
    [
        ("p*fx", {}),
        ("p/fx", {}),
        ("p/(1+qty)", {}),
        ("rev/qty", {"rev": 10}),
        ("REV/QTY*fx", {"rev": 10}),
        ("100*rev/fx/qty", {"rev": 10}),
        ("rev/(qty*fx)", {"rev": 10}),
        ("rev/max(qty, 1)", {"rev": 10}),
        ("where(fx > 1, rev, 0)/qty", {"rev": 10}),
        ("(rev-cost)/qty", {"rev": 10, "cost": 4}),
        ("rev*fx/qty", {"rev*fx": 13}),
    ],
)
def test_only_what_is_divided_by_the_weight_is_a_lost_amount(formula, lost):
    before = pd.DataFrame({"sku": list("AB"), "qty": 2, "p": 5, "rev": 10, "cost": 4, "fx": 1.3})
    after = before.assign(qty=[3, 0])
    result = unitdelta.attribute(before, after, define=f"y={formula}", model="expr:y", **TOTAL)
    assert lost_amounts(result) == lost


@pytest.mark.parametrize(
    ("formula", "model"), [("p=rev/qty", "expr:p*fx"), ("p=rev*fx/qty", "expr:p")]
)
def test_a_summed_amount_is_lost_without_its_exchange_rate(formula, model):
    before, after = (
        lines.assign(rev=lines.price * lines.qty, fx=1.3) for lines in (BEFORE, WITH_RETURN)
    )
    result = unitdelta.attribute(
        before, after, define=formula, sum=["rev", "qty"], model=model, **TOTAL
    )
    assert ends(result) == pytest.approx([39 * 1.3, 36 * 1.3])
    assert lost_amounts(result) == {"rev": 1}


def test_subtotals_still_show_in_a_column_that_only_a_definition_reads():
    shops = ["A", "B", "North Total", "C", "D", "South Total"]
    report = pd.DataFrame({"shop": shops, "rev": [1, 2, 3, 4, 5, 9]})
    with pytest.raises(unitdelta.UnitdeltaError, match="row of totals"):
        unitdelta.attribute(report, report, id="shop", define="y=rev*rev", model="expr:y")


def sales(*spans, every="D"):
    """One row for each date in each span, which is a first and a last day."""
    dates = [date for first, last in spans for date in pd.date_range(first, last, freq=every)]
    return pd.DataFrame({"date": dates, "id": "A", "rev": 1.0})


def incomplete(result):
    warnings = [warning for warning in result.warnings if "incomplete" in warning]
    return [
        warning.removesuffix(" To cut both at that day, add --to-date.") for warning in warnings
    ]


SUMMED = {"time": "date", "sum": "rev", "model": "expr:rev"}
LAST_TWO = {"bg_time": "previous", "fg_time": "latest"}


@pytest.mark.parametrize("year", [2024, 2025])  # a leap year on either side
@pytest.mark.parametrize(
    ("every", "last_day", "warned"),
    [
        *[(every, "09-30", False) for every in ("D", "B", "W", "MS", "ME")],
        *[(every, "08-31", True) for every in ("D", "B", "W", "MS")],
        # At month ends, the pause from September to January would explain a stop in August.
        ("ME", "07-31", True),
    ],
)
def test_a_year_to_date_is_judged_against_the_year_before(every, year, last_day, warned):
    earlier = (f"{year - 1}-01-01", f"{year - 1}-09-30")
    rows = sales(earlier, (f"{year}-01-01", f"{year}-{last_day}"), every=every)
    compared = unitdelta.attribute(rows, period="year", **LAST_TWO, **SUMMED)
    in_series = unitdelta.series(rows, period="year", **SUMMED)
    assert bool(incomplete(compared)) == bool(incomplete(in_series)) == warned


@pytest.mark.parametrize(
    ("period", "earlier", "latest", "warned"),
    [
        ("month", ("2025-02-01", "2025-02-15"), ("2025-03-01", "2025-03-15"), False),
        ("month", ("2025-02-01", "2025-02-10"), ("2025-03-01", "2025-03-15"), False),
        ("month", ("2025-02-01", "2025-02-28"), ("2025-03-01", "2025-03-28"), True),
        ("quarter", ("2025-01-01", "2025-02-15"), ("2025-04-01", "2025-05-15"), False),
        ("week", ("2025-03-03", "2025-03-04"), ("2025-03-10", "2025-03-11"), False),
        ("week", ("2025-03-03", "2025-03-09"), ("2025-03-10", "2025-03-14"), True),
    ],
)
def test_shorter_periods_are_judged_the_same_way(period, earlier, latest, warned):
    result = unitdelta.attribute(sales(earlier, latest), period=period, **LAST_TWO, **SUMMED)
    assert bool(incomplete(result)) == warned


@pytest.mark.parametrize(
    ("bg_time", "warnings"),
    [
        ("2023", []),
        ("2024", ["The latest period, 2025, looks incomplete: its last date is 2025-04-30."]),
    ],
)
@pytest.mark.parametrize("files", [1, 2])
def test_the_latest_period_is_judged_against_the_background(bg_time, warnings, files):
    rows = sales(("2023-01-01", "2023-04-30"), ("2024-01-01", "2025-04-30"))
    times = {"period": "year", "bg_time": bg_time, "fg_time": "latest"}
    assert incomplete(unitdelta.attribute(*[rows] * files, **times, **SUMMED)) == warnings
