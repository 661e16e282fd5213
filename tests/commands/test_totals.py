"""The bridge, the ledger, weights, and rolling transactions up."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, cli, panel
from hypothesis import given
from hypothesis import strategies as st

import unitdelta
from unitdelta import UnitdeltaError

BG = pd.DataFrame({"id": list("ABC"), "price": [10, 20, 5], "quantity": [100, 50, 40]})
FG = pd.DataFrame({"id": list("ABD"), "price": [11, 20, 8], "quantity": [80, 100, 25]})
SALES = {"model": "expr:price", "weight": "quantity"}
ROLLED = {"sum": ["revenue", "quantity"], "define": "price=revenue/quantity", "total": True} | SALES


def steps(result):
    return result.bridge.set_index("step")["value"]


def test_worked_total():
    found = steps(unitdelta.attribute(BG, FG, **SALES, total=True))
    expected = {"bg": 2200, "left": -200, "volume": 440, "mix": 350, "mechanism": 0}
    expected |= {"input_price": 90, "skipped": 0, "entered": 200, "fg": 3080}
    assert found.to_dict() == pytest.approx(expected)
    assert list(found.index) == list(expected)


def test_worked_mean():
    found = steps(unitdelta.attribute(BG, FG, **SALES))
    expected = [11.5789, 1.7544, 2.1111, 0.5556, -0.9756, 15.0244]
    names = ["bg", "left", "mix", "input_price", "entered", "fg"]
    assert found[names].round(4).tolist() == expected and "volume" not in found


def test_berkeley_admissions():
    """Bickel, Hammel and O'Connell (1975), as in R's UCBAdmissions."""
    admitted = [512, 353, 120, 138, 53, 22], [89, 17, 202, 131, 94, 24]
    applied = [825, 560, 325, 417, 191, 373], [108, 25, 593, 375, 393, 341]
    men, women = (
        pd.DataFrame({"id": list("ABCDEF"), "rate": np.divide(a, n), "applied": n})
        for a, n in zip(admitted, applied, strict=True)
    )
    result = unitdelta.attribute(men, women, model="expr:rate", weight="applied")
    found = steps(result)[["bg", "mix", "input_rate", "fg"]]
    assert found.round(4).tolist() == [0.4452, -0.1777, 0.0360, 0.3035]
    assert "opposite" in repr(result) or "other way" in " ".join(repr(result).split())


@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.booleans())
def test_the_bridge_ties_to_pandas(seed, total, weighted, observed):
    rng = np.random.default_rng(seed)

    def snapshot():
        ids = np.r_[0, 1, 2, 3 + np.flatnonzero(rng.random(30) < 0.7)]
        own = pd.DataFrame({"id": ids, "part": rng.choice(list("pqr"), len(ids))})
        for name in ("a", "y"):
            own[name] = np.where(
                (ids > 2) & (rng.random(len(ids)) < 0.15), np.nan, rng.normal(3, 1, len(ids))
            )
        return own.assign(w=np.where(ids > 2, rng.integers(0, 4, len(ids)), 2))

    frames = snapshot(), snapshot()
    options = {"weight": "w"} if weighted else {}
    options |= {"target": "y"} if observed else {}
    result = unitdelta.attribute(
        *frames, bg_model="expr:a", fg_model="expr:a*a", total=total, by="part", **options
    )
    found = steps(result)
    for end, own in zip(("bg", "fg"), frames, strict=True):
        y = (own.y if observed else own.a ** (1 + (end == "fg"))).dropna()
        w = own.w[y.index] if weighted else y * 0 + 1
        assert found[end] == pytest.approx((w * y).sum() / (1 if total else w.sum()))
    assert found.drop(["bg", "fg"]).sum() == pytest.approx(found["fg"] - found["bg"])
    if total:
        ledger, segments = result.ledger, result.table("bridge_segments")
        assert ledger[found.index].sum().to_dict() == pytest.approx(found.to_dict(), abs=1e-9)
        assert segments.groupby("step")["value"].sum().to_dict() == pytest.approx(
            found.to_dict(), abs=1e-9
        )
        np.testing.assert_allclose(ledger[found.index[:-1]].sum(axis=1), ledger["fg"], atol=1e-9)


def weighted_panel(units=150):
    rng = np.random.default_rng(3)
    return [own.assign(w=rng.integers(1, 5, units)) for own in panel(units)]


@pytest.mark.parametrize("fit", ["ols", "logit"])
def test_weighted_fits_equal_statsmodels(fit):
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    frames = [o.assign(y=(o.y > 2) * 1) if fit == "logit" else o for o in weighted_panel()]
    units = unitdelta.attribute(*frames, target="y", fit=fit, weight="w").units
    for side, own in zip(("bg", "fg"), frames, strict=True):
        formula = "y ~ a + b + region + flag"
        if fit == "ols":
            model = smf.wls(formula, own, weights=own.w)
        else:
            model = smf.glm(formula, own, family=sm.families.Binomial(), freq_weights=own.w)
        np.testing.assert_allclose(units[f"prediction_{side}"], model.fit().predict(own), atol=1e-7)


@pytest.mark.parametrize("command", ["attribute", "explain", "causal"])
def test_whole_weights_act_as_repeated_rows(command):
    bg, fg = (own[["id", "a", "b", "y", "w"]] for own in weighted_panel(60))
    frames = bg, fg.assign(w=bg.w)
    repeated = [
        own.loc[own.index.repeat(own.w)].drop(columns="w").assign(id=np.arange(bg.w.sum()))
        for own in frames
    ]
    options = {
        "target": "y",
        **({"graph": "a -> b -> y; a -> y"} if command == "causal" else {"detail": True}),
    }
    run = getattr(unitdelta, command)
    weighted, plain = run(*frames, weight="w", **options), run(*repeated, **options)
    columns = ["cause", "mean", "mean_abs"]
    pd.testing.assert_frame_equal(weighted.summary[columns], plain.summary[columns], atol=1e-9)


def test_a_booster_follows_the_heavy_rows():
    heavy = np.arange(400) % 2
    frame = pd.DataFrame(
        {"id": range(400), "x": np.arange(400) // 100, "y": heavy * 10.0, "w": 1 + 8 * heavy}
    )
    units = unitdelta.attribute(frame, frame, target="y", fit="gbm", weight="w").units
    assert units["prediction_bg"].mean() == pytest.approx(9, abs=0.3)


def test_weighted_intervals_cover_the_weighted_mean():
    summary = unitdelta.attribute(*weighted_panel(), target="y", weight="w", bootstrap=60).summary
    low, high = (summary.filter(like=end).iloc[:, 0] for end in ("low", "high"))
    moved = high - low > 1e-9
    assert moved.sum() > 4 and summary["mean"].between(low, high)[moved].all()


def test_explain_totals_have_a_volume():
    result = unitdelta.explain(BG, FG, **SALES, total=True)
    found = steps(result)
    assert found[["bg", "fg"]].tolist() == pytest.approx([2200, 3080])
    assert found["volume"] == pytest.approx(15 * (2200 / 190 + 3080 / 205) / 2)
    assert found["input_price"] == pytest.approx(880 - found["volume"])


@pytest.fixture(scope="module")
def orders():
    return pd.read_csv(ROOT / "sample_data/orders.csv", parse_dates=["date"])


@pytest.mark.parametrize(("period", "code"), [("month", "M"), ("week", "W"), ("day", "D")])
def test_order_lines_tie_to_the_ledger(orders, period, code):
    times = {"time": "date", "period": period, "bg_time": "previous", "fg_time": "latest"}
    result = unitdelta.attribute(ROOT / "sample_data/orders.csv", id="product", **times, **ROLLED)
    revenue = orders.groupby(orders.date.dt.to_period(code))["revenue"].sum()
    assert steps(result)[["bg", "fg"]].tolist() == pytest.approx(revenue[-2:].tolist())


def test_a_series_of_totals_ties_at_every_step(orders):
    bridge = unitdelta.series(orders, time="date", period="month", id="product", **ROLLED).bridge
    revenue = orders.groupby(orders.date.dt.strftime("%Y-%m"))["revenue"].sum()
    ends = bridge[bridge.step == "fg"].set_index("time_fg")["value"]
    assert ends.to_dict() == pytest.approx(revenue[1:].to_dict())


def test_an_incomplete_period_is_pointed_out(orders):
    times = {"time": "date", "period": "month", "bg_time": "previous", "fg_time": "latest"}
    for rows, warned in ((orders, False), (orders[orders.date < "2025-03-20"], True)):
        result = unitdelta.attribute(rows, id="product", **times, **ROLLED)
        assert any("incomplete" in warning for warning in result.warnings) == warned


def test_a_definition_that_is_summed_comes_first():
    lines = pd.DataFrame({"id": list("AAB"), "each": [1, 3, 5], "quantity": [2, 4, 1]})
    options = ROLLED | {"define": ["revenue=each*quantity", "price=revenue/quantity"]}
    result = unitdelta.attribute(lines, lines.assign(each=2), **options)
    assert steps(result)[["bg", "fg"]].tolist() == pytest.approx([19, 14])


def test_duplicates_suggest_sum_and_other_columns_must_agree():
    lines = pd.DataFrame(
        {"id": list("AAB"), "revenue": [1, 3, 5], "quantity": 1, "part": list("pqq")}
    )
    with pytest.raises(UnitdeltaError, match="--sum"):
        unitdelta.attribute(lines, lines, model="expr:revenue")
    with pytest.raises(UnitdeltaError, match="part"):
        unitdelta.attribute(lines, lines, **ROLLED, by="part")


def test_revenue_without_quantity_is_named_with_its_amount():
    bg = pd.DataFrame({"id": list("ABC"), "revenue": [10, 0, 77], "quantity": [2, 0, 0]})
    result = unitdelta.attribute(bg, bg.assign(quantity=1), **ROLLED)
    assert any("77" in warning for warning in result.warnings)
    assert steps(result)[["bg", "entered", "fg"]].tolist() == pytest.approx([10, 77, 87])


def test_net_returns_need_a_total():
    returned = FG.assign(quantity=[80, -10, 25])
    assert steps(unitdelta.attribute(BG, returned, **SALES, total=True))["fg"] == pytest.approx(880)
    with pytest.raises(UnitdeltaError, match="(?s)negative.*(row 2|B)|(row 2|B).*negative"):
        unitdelta.attribute(BG, returned, **SALES)
    with pytest.raises(UnitdeltaError, match="row 2|B"):
        unitdelta.attribute(BG, FG.assign(quantity=[80, None, 25]), **SALES, total=True)


def test_losing_a_large_customer_fails_a_gate_and_leads_the_summary():
    bg = pd.DataFrame({"id": ["big", "x", "y"], "amount": [1000, 1000, 1000]})
    fg = pd.DataFrame({"id": ["x", "y"], "amount": [1200, 1200]})
    rules = ["relative(left) < -30%", "bridge(change) < -601", "relative(change) < -19%"]
    result = unitdelta.attribute(bg, fg, model="expr:amount", total=True, fail_if=rules)
    assert [gate["failed"] for gate in result.run["gates"]] == [True, False, True]
    assert "fell by 600" in repr(result) and "big" in repr(result)


def test_the_headline_says_when_everyone_moved_the_other_way():
    bg = pd.DataFrame({"id": ["big", "x"], "amount": [9000, 1000]})
    result = unitdelta.attribute(bg, bg[1:].assign(amount=1200), model="expr:amount")
    assert "fell" in repr(result).split("\n\n")[0]


def test_a_percentage_of_a_total_points_to_relative():
    result = unitdelta.attribute(BG, FG, model="expr:price", fail_if="total(delta) > 5%")
    assert not result.passed and any("relative" in warning for warning in result.warnings)


def test_segments_and_units_are_shown_with_their_own_totals(tmp_path):
    frames = BG.assign(part=list("ppq")), FG.assign(part=list("ppr"))
    result = unitdelta.attribute(*frames, **SALES, total=True, by="part", out="run")
    assert "p 2,000 2,880 +880 " in " ".join(repr(result).split())
    assert "In the ledger: 200 to 0 (left -200)." in cli("show", "run", "C", cwd=tmp_path).stdout

    assert cli("report", "run", "--format", "md", cwd=tmp_path).returncode == 0
    assert "| p | 2,000 | 2,880 | +880 |" in (tmp_path / "run/report.md").read_text()
