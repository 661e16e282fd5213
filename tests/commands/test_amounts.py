"""--amount and --convention: worked values, the bridge by its definition, and pandas' own sums."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, save
from hypothesis import given, settings
from hypothesis import strategies as st

import unitdelta
from unitdelta import UnitdeltaError

SALES = ROOT / "sample_data" / "sales.csv"
BUDGET = ROOT / "sample_data" / "sales_budget.csv"
REVENUE = {"id": "product", "amount": "revenue", "weight": "quantity"}
MARGIN = {"id": "product", "define": "margin=revenue-cost", "amount": "margin", "weight": "revenue"}


def lines(*rows, more=()):
    return pd.DataFrame(rows, columns=["product", "quantity", "revenue", *more])


def steps_of(result):
    """The steps that are not 0."""
    bridge = result.bridge.set_index("step")["value"]
    assert bridge.drop(["bg", "fg"]).sum() == pytest.approx(bridge["fg"] - bridge["bg"], abs=1e-7)
    return bridge[bridge.abs() > 1e-9].to_dict()


@pytest.mark.parametrize(
    ("convention", "expected"),
    [("average", (440, 350, 90)), ("textbook", (400, 400, 80))],
)
def test_the_worked_bridge_under_each_convention(convention, expected):
    bg = lines(("A", 100, 1000), ("B", 50, 1000))
    fg = lines(("A", 80, 880), ("B", 100, 2000))
    result = unitdelta.attribute(bg, fg, total=True, convention=convention, **REVENUE)
    between = dict(zip(["volume", "mix", "input_rate"], expected, strict=True))
    assert steps_of(result) == pytest.approx({"bg": 2000, **between, "fg": 2880})
    assert result.summary.set_index("cause").loc["input_rate", "total"] == pytest.approx(
        expected[2]
    )


def test_the_textbook_bridge_of_a_ratio_holds_the_old_rates_and_the_new_shares():
    bg = lines(("A", 100, 1000), ("B", 50, 1000))
    fg = lines(("A", 80, 880), ("B", 100, 2000))
    steps = steps_of(unitdelta.attribute(bg, fg, convention="textbook", **REVENUE))
    assert steps["mix"] == pytest.approx((80 * 10 + 100 * 20) / 180 - 2000 / 150)
    assert steps["input_rate"] == pytest.approx(80 / 180 * (11 - 10))


def test_a_full_return_leaves_and_money_without_a_quantity_is_unpriced():
    bg = lines(("A", 10, 100), ("B", 10, 100))
    fg = lines(("A", 10, 100), ("B", 5, 60), ("B", -5, -20), ("rebate", 0, -30))
    result = unitdelta.attribute(bg, fg, total=True, **REVENUE)
    assert steps_of(result) == {"bg": 200, "left": -100, "unpriced": 10, "fg": 110}
    assert list(result.bridge["step"])[-4:] == ["unpriced", "skipped", "entered", "fg"]
    ledger = result.ledger.set_index("product")[["status", "bg", "left", "unpriced", "fg"]]
    assert ledger.loc["B"].tolist() == ["left", 100, -100, 40, 40]
    assert ledger.loc["rebate"].tolist() == ["unpriced", 0, 0, -30, -30]


ANY_LINE = st.tuples(
    st.sampled_from(["a", "b", "c", None]),
    st.sampled_from([-2, -1, 0, 1, 2, 0.1, 0.2, -0.3, None]),
    st.one_of(st.none(), st.integers(-50, 50)),
    st.sampled_from(["north", "south", None]),
)
ANY_LINES = st.lists(ANY_LINE, max_size=12).map(
    lambda rows: lines(("steady", 50, 5000, "north"), *rows, more=["region"])
)


@settings(max_examples=40)
@given(ANY_LINES, ANY_LINES, st.booleans(), st.sampled_from(["average", "textbook"]))
def test_the_bridge_ties_to_the_files_whatever_the_lines_hold(bg, fg, total, convention):
    files = save(".", bg, fg)
    result = unitdelta.attribute(*files, total=total, convention=convention, by="region", **REVENUE)
    steps = steps_of(result)
    for end, rows in (("bg", bg), ("fg", fg)):
        divisor = 1 if total else rows["quantity"].sum()
        assert steps[end] == pytest.approx(rows["revenue"].sum() / divisor)
        if total:
            segments = result.table("bridge_segments").query("step == @end and value != 0")
            assert segments["value"].sum() == pytest.approx(steps[end])
    if total:
        ledger_sums = result.ledger[list(steps)].sum().to_dict()
        assert ledger_sums == pytest.approx(steps, abs=1e-7)


@pytest.mark.parametrize(
    ("periods", "bg_days", "fg_days"),
    [
        ({"period": "month", "bg_time": "previous"}, "2025-08-01 2025-08-31", "2025-09-01 2026"),
        ({"period": "month", "bg_time": "year-ago"}, "2024-09-01 2024-09-30", "2025-09-01 2026"),
        (
            {"period": "year", "bg_time": "year-ago", "to_date": True},
            "2024 2024-09-30",
            "2025 2026",
        ),
        ({"period": "month"}, "2025-09-01 2025-09-30", "2025-09-01 2026"),
        ({"period": "year", "to_date": True}, "2025 2025-09-30", "2025 2026"),
    ],
)
def test_revenue_and_margin_tie_to_pandas_against_each_past_and_the_budget(
    periods, bg_days, fg_days
):
    files = [SALES] if "bg_time" in periods else [BUDGET, SALES]
    options = {"time": "date", "fg_time": "latest", "by": "region", **periods}
    revenue = unitdelta.attribute(*files, total=True, **REVENUE, **options)
    margin = unitdelta.attribute(*files, **MARGIN, **options)
    assert not revenue.warnings and not margin.warnings
    for end, file, days in (("bg", files[0], bg_days), ("fg", files[-1], fg_days)):
        rows = pd.read_csv(file)
        rows = rows[rows["date"].between(*days.split())]
        assert steps_of(revenue)[end] == pytest.approx(rows["revenue"].sum())
        assert steps_of(margin)[end] == pytest.approx(
            1 - rows["cost"].sum() / rows["revenue"].sum()
        )
        regions = (
            revenue.table("bridge_segments").query("step == @end").set_index("region")["value"]
        )
        assert regions.to_dict() == pytest.approx(rows.groupby("region")["revenue"].sum().to_dict())


def test_each_step_of_a_series_ties():
    result = unitdelta.series(SALES, time="date", period="quarter", total=True, **REVENUE)
    rows = pd.read_csv(SALES, parse_dates=["date"])
    quarters = rows.groupby(rows["date"].dt.to_period("Q"))["revenue"].sum()
    assert result.bridge.query("step == 'fg'")["value"].tolist() == pytest.approx(
        list(quarters[1:])
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_inputs_that_vary_among_a_units_lines_are_averaged_by_weight(suffix):
    inputs = ["list", "discount"]
    bg = lines(("A", 1, 10, 10, 0.0), ("A", 3, 48, 20, 0.2), ("B", 1, 7, 7, 0.0), more=inputs)
    fg = lines(("A", 0, -5, None, None), ("A", 4, 72, 20, 0.1), ("B", 3, 21, 7, 0.0), more=inputs)
    files = save(".", bg, fg, suffix)
    result = unitdelta.attribute(*files, model="expr:list*(1-discount)", total=True, **REVENUE)
    unit = result.units.set_index("product").loc["A"]
    assert unit["prediction_bg"] == pytest.approx(17.5 * (1 - 0.15))
    assert unit["prediction_fg"] == pytest.approx(18)
    assert (unit["observed_bg"], unit["observed_fg"]) == pytest.approx((58 / 4, 67 / 4))
    assert (steps_of(result)["bg"], steps_of(result)["fg"]) == pytest.approx((65, 88))
    assert "discount: averaged by quantity" in str(result).replace("\n", " ")


def test_a_unit_that_cannot_be_scored_keeps_its_amount():
    bg = lines(("A", 1, 10, 10), ("B", 2, 10, 5), ("C", 1, 1, 1), more=["list"])
    fg = lines(("A", 1, 12, 12), ("B", 2, 10, 5), ("B", 1, 6, None), ("C", 1, 1, 1), more=["list"])
    result = unitdelta.attribute(bg, fg, model="expr:list", total=True, **REVENUE)
    assert steps_of(result) == pytest.approx({"bg": 21, "input_list": 2, "skipped": 6, "fg": 29})


def test_a_definition_is_computed_on_each_line_unless_it_reads_only_sums():
    bg = lines(("A", 1, 10, 4), ("A", 3, 60, 24), more=["cost"])
    define = ["price=revenue/quantity", "unit_cost=cost/quantity"]
    result = unitdelta.attribute(bg, bg, define=define, model="expr:price - unit_cost", **REVENUE)
    assert result.units["prediction_bg"].tolist() == pytest.approx([(70 - 28) / 4])


def test_a_fit_explains_the_rate_and_leaves_weightless_units_aside():
    sizes = np.arange(1, 21)
    bg = pd.DataFrame({"product": sizes, "quantity": 2, "revenue": 6.0 * sizes, "size": sizes})
    fg = bg.assign(size=sizes + 1, revenue=6.0 * (sizes + 1))
    fg.loc[20] = (99, 0, -5, 1)
    result = unitdelta.attribute(bg, fg, fit="ols", total=True, **REVENUE)
    steps = steps_of(result)
    assert (steps["input_size"], steps["unpriced"]) == pytest.approx((120, -5))


def test_a_column_of_the_files_own_called_rate_is_left_alone():
    bg = lines(("A", 1, 10, "high"), more=["rate"])
    fg = lines(("A", 1, 12, "high"), more=["rate"])
    assert steps_of(unitdelta.attribute(bg, fg, by="rate", **REVENUE))["input_rate"] == 2


@pytest.mark.parametrize(
    ("fg", "options", "message"),
    [
        (lines(("A", 1, 5), ("B", -1, -3)), {}, "foreground, quantity adds up to nothing"),
        (lines(("A", 0, 5), ("B", 0, 3)), {"total": True}, "No unit has a weight in both"),
        (lines(("A", 1, np.inf)), {}, "is infinite"),
        (lines(("A", 1, 5), ("B", -2, -3)), {"fit": "ols"}, "is negative"),
        (lines(("A", 1, 5)), {"target": "revenue"}, "already says what is explained"),
        (lines(("A", 1, 5)), {"bootstrap": 50}, "--bootstrap needs a model"),
        (lines(("A", 1, 5)), {"id": "row"}, "Name it with --id"),
    ],
)
def test_what_has_no_answer_is_refused(fg, options, message):
    with pytest.raises(UnitdeltaError, match=message):
        unitdelta.attribute(lines(("A", 1, 5), ("B", 1, 3)), fg, **REVENUE | options)


def test_labels_that_vary_among_a_units_lines_are_not_averaged():
    rows = lines(("A", 1, 10, 1), ("A", 1, 10, 2), more=["tier"])
    with pytest.raises(UnitdeltaError, match="rows of product A disagree, with 1 and 2"):
        unitdelta.attribute(rows, rows, model="expr:tier == 1", categorical="tier", **REVENUE)


@pytest.mark.parametrize("suffix", ["parquet", "feather", "stata", None])
def test_ids_that_are_stored_as_categories_are_grouped_by_their_labels(suffix):
    rows = lines(("b", 1, 1), ("a", 1, 2), ("b", 1, 4))
    rows["product"] = pd.Categorical(rows["product"], ["unused", "a", "b"])
    snapshot = rows
    if suffix:
        snapshot = f"lines.{'dta' if suffix == 'stata' else suffix}"
        getattr(rows, f"to_{suffix}")(snapshot)
    ledger = unitdelta.attribute(snapshot, snapshot, total=True, **REVENUE).ledger
    assert ledger.set_index("product")["fg"].to_dict() == {"a": 2, "b": 5}


@pytest.mark.parametrize("command", [unitdelta.attribute, unitdelta.compare])
def test_a_credit_without_a_cost_lowers_the_margin(command):
    bg = lines(("A", 10, 1000, 600), more=["cost"])
    fg = lines(("A", 10, 1000, 600), ("A", None, -200, None), more=["cost"])
    result = command(bg, fg, **MARGIN)
    assert steps_of(result)["fg"] == pytest.approx((800 - 600) / 800)
    assert "cost is blank in some rows, and counts as 0 there in margin." in result.warnings


def test_a_rebate_with_blanks_is_routine_and_a_sale_without_an_id_is_not():
    bg = lines(("A", 1, 10), (None, None, -2))
    assert not unitdelta.attribute(bg, bg, total=True, **REVENUE).warnings
    fg = lines(("A", 1, 10), (None, 1, 10))
    (warning,) = unitdelta.attribute(bg, fg, total=True, **REVENUE).warnings
    assert "1 row with quantity and no product" in warning


def test_a_definition_that_nothing_reads_changes_nothing():
    bg = lines(("A", 10, 100, 12), more=["list"])
    fg = lines(("A", 10, 100, 12), ("A", 0, -30, 12), more=["list"])
    define = ["price=revenue/quantity", "gap=list-price"]
    result = unitdelta.attribute(bg, fg, define=define, model="expr:price", total=True, **REVENUE)
    assert steps_of(result)["input_price"] == -30


@pytest.mark.parametrize("options", [{"by": "region"}, {"by": ["region", "quantity"], "bins": 2}])
def test_a_unit_that_moves_to_another_segment_leaves_the_old_one(options):
    bg = lines(("A", 1, 10, "north"), ("B", 1, 1, "north"), more=["region"])
    fg = lines(("A", 1, 20, "south"), ("B", 1, 2, "north"), more=["region"])
    result = unitdelta.attribute(bg, fg, total=True, **options, **REVENUE)
    table = result.table("bridge_segments").set_index(["step", "region"])["value"].sort_index()
    assert table["bg"].to_dict() == {"north": 11, "south": 0}


def test_a_rate_that_returns_blow_up_is_pointed_out():
    bg = lines(("A", 1000, 100_000), ("B", 50, 5000))
    fg = lines(("A", 1000, 100_000), ("A", -999, -95_000), ("B", 50, 5000))
    (warning,) = unitdelta.attribute(bg, fg, total=True, **REVENUE).warnings
    assert "returns nearly cancel the quantity of A" in warning


def test_a_gate_on_the_rate_is_pointed_to_its_name():
    rows = lines(("A", 1, 5))
    with pytest.raises(UnitdeltaError, match="Did you mean input_rate"):
        unitdelta.attribute(rows, rows, fail_if="bridge(rate) > 0", **REVENUE)
