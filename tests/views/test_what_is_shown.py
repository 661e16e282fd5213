"""The figures that the summaries show, against pandas on the files or the unit table."""

import io
import json
import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import PANEL, PSID, cli, panel
from rich.console import Console
from sklearn.linear_model import LogisticRegression

from unitdelta import attribute, explain, load, series
from unitdelta.engine import chunks
from unitdelta.findings import figure_movers
from unitdelta.findings.one_unit import look_up
from unitdelta.sections.blocks import Topic
from unitdelta.sections.room import PAGE, SCREEN
from unitdelta.views import REPORTS, render_report
from unitdelta.views.console import summary
from unitdelta.views.outline import outline

SALES = {"model": "expr:price", "weight": "quantity"}


def words(result):
    return " ".join(repr(result).split())


def page(result, format):
    return render_report(result._run, format).decode()


def section(result, topic, room=PAGE):
    return outline(result._run, room).topics[topic][0]


def rows_of(result, topic, room=PAGE):
    return [row.cells for row in section(result, topic, room).table.rows]


def figures(text):
    return [float(own.replace(",", "")) for own in re.findall(r"[-+]\d[\d,]*\.?\d*", text)]


def sales(units=300):
    rng = np.random.default_rng(0)
    bg = pd.DataFrame({"id": range(units), "price": rng.lognormal(3, 1, units)})
    bg = bg.assign(quantity=rng.integers(1, 900, units), shop=rng.choice(list("abc"), units))
    fg = bg.assign(price=bg["price"] * rng.normal(1.05, 0.05, units))
    return bg[:-9], fg.assign(quantity=rng.integers(1, 1200, units))[9:]


def test_a_response_is_one_inputs_part_and_says_so():
    result = attribute(*PSID, detail=True)
    frames = [pd.read_csv(path) for path in PSID]
    old, new = (fit["coefficients"]["experience"] for fit in result.run["fit"]["models"])
    years = pd.concat(frames)["experience"]
    expected = (new - old) * (years[years >= 28].mean() - years.mean())
    assert result.units["mechanism"][frames[0]["experience"] >= 28].mean() > 0 > expected
    for text in (words(result), page(result, "md"), page(result, "html")):
        assert f"{-expected:.4f} less through experience where it is 28 or more" in text
        assert "Beside the shift common to all" in text


@pytest.mark.parametrize(
    ("extra", "where"),
    [
        (lambda x: (x > 0.3) * 1.0 + (abs(x - 0.55) < 0.05), "is under 0.3"),
        (lambda x: (abs(x - 0.5) < 0.1) * 1.0, "is 0.4 to under 0.6"),
        (lambda x: x.isna() * 1.0, "is missing"),
    ],
)
def test_a_range_has_two_ends_only_where_the_change_does(extra, where):
    rows = pd.DataFrame({"x": [*np.linspace(0, 1, 1001), *[np.nan] * 9]})
    result = attribute(
        rows, bg_model=lambda d: d["x"].isna() * 0.0, fg_model=lambda d: extra(d["x"])
    )
    assert section(result, Topic.MODEL).bullets[0].endswith(where)


def test_a_groups_response_names_the_column_that_is_cut():
    models = {"bg_model": "expr:a + b", "fg_model": "expr:3 * a + b"}
    assert "through both where a is " in words(attribute(panel()[0], **models, group="both=a,b"))


def test_a_picture_has_whole_labels_and_the_parts_sizes():
    rows = panel()[0].rename(columns={"a": "credit_searches"})
    result = attribute(rows, bg_model="expr:b", fg_model="expr:b + credit_searches")
    (axes,) = result.plot().axes
    assert "via credit_searches ·" in [label.get_text() for label in axes.get_yticklabels()]
    size = (rows["credit_searches"] - rows["credit_searches"].mean()).abs().mean()
    shown = " ".join(label.get_text() for label in axes.child_axes[0].get_yticklabels())
    assert float(re.search(r"size ([\d.]+)", shown)[1]) == pytest.approx(size, rel=0.05)


@pytest.mark.parametrize("total", [True, False])
def test_movers_are_ranked_by_their_effect_on_the_headline(total, monkeypatch):
    monkeypatch.setattr(chunks, "_CELLS", 200)
    monkeypatch.setattr(figure_movers, "_SPARE_UNITS", 20)
    bg, fg = sales()
    result = attribute(bg, fg, **SALES, total=total)
    both = bg.merge(fg, on="id").set_index("id")
    weights, prices = (both[[f"{n}_x", f"{n}_y"]].to_numpy() for n in ("quantity", "price"))
    if not total:
        weights = weights / weights.sum(axis=0)
        prices = prices - (weights * prices).sum(axis=0).mean()
    effects = pd.Series(np.diff(weights * prices)[:, 0], both.index)
    stayed = result.bridge.set_index("step")["value"].drop(["bg", "left", "entered", "fg"])
    assert effects.sum() == pytest.approx(stayed.sum())
    expected = effects[effects.abs().nlargest(5).index]
    rows = rows_of(result, Topic.MOVERS)
    assert [int(row[0]) for row in rows] == expected.index.tolist()
    assert [figures(row[3])[0] for row in rows] == pytest.approx(expected.tolist(), rel=0.005)
    for mover in result.run["waterfall"]["movers"]:
        assert sum(mover["steps"].values()) == pytest.approx(mover["change"])
    assert f"Moved most from to {'change' if total else 'effect on mean'}" in words(result)
    assert f"For id {expected.index[0]}, price " in page(result, "html")
    assert "the output" not in page(result, "html").partition("<h3>Options")[0]


def test_a_skipped_unit_can_move_a_total_most():
    bg = pd.DataFrame({"id": [1, 2], "x": [1.0, 500]})
    result = attribute(bg, bg.assign(x=[2, None]), model="expr:x", total=True, max_skipped=1)
    assert "2 500 0 -500 skipped -500" in words(result) and page(result, "html")


def test_explains_movers_tie_to_its_ledger():
    result = explain(*sales(), **SALES, total=True)
    effects = result.ledger.set_index("id")["input_price"]
    found = {int(own["id"]): own["change"] for own in result.run["waterfall"]["movers"]}
    assert found == pytest.approx(effects[effects.abs().nlargest(5).index].to_dict())


def test_a_segments_steps_add_up_and_hide_nothing_larger():
    bg, fg = sales()
    result = attribute(bg, fg, **SALES, total=True, by="shop")
    before, after = ((f["price"] * f["quantity"]).groupby(f["shop"]).sum() for f in (bg, fg))
    assert result.warnings == []
    for shop, *_, steps in rows_of(result, Topic.SEGMENTS):
        amounts = figures(steps)
        assert sum(amounts) == pytest.approx(after[shop] - before[shop], abs=2)
        assert abs(amounts[-1]) == min(map(abs, amounts)) and "volume+mix" in steps


def test_units_that_change_segment_are_counted_and_the_remedy_ties():
    bg, fg = sales()
    fg = fg.assign(shop=fg["shop"].where(fg["id"] % 7 > 0, "a").where(fg["id"] != 50))
    both = bg.merge(fg, on="id")
    options = {**SALES, "total": True, "by": "shop"}
    (warning,) = attribute(bg, fg, **options).warnings
    assert warning.startswith(f"{(both['shop_x'] != both['shop_y']).sum()} units changed segment")
    assert attribute(bg.drop(columns="shop"), fg, **options).warnings == []
    assert attribute(bg, fg, **SALES, by="shop").warnings == []
    tied = attribute(bg, fg.dropna(), **options, id=["id", "shop"])
    starts = {own["values"][0]: own["bg"] for own in tied.run["waterfall"]["segments"]}
    subtotals = (bg["price"] * bg["quantity"]).groupby(bg["shop"]).sum()
    assert starts == pytest.approx(subtotals.to_dict()) and tied.warnings == []


def test_a_run_from_before_these_keys_still_shows():
    models = {"bg_model": "expr:price", "fg_model": "expr:2 * price", "weight": "quantity"}
    attribute(*sales(), **models, total=True, detail=True, by="shop", out="run")
    record = json.loads(Path("run/run.json").read_text())
    del record["waterfall"]["movers"]
    added = {
        "steps": record["waterfall"]["segments"],
        "part": record["movers"],
        "column": record["curves"],
    }
    for key, entries in added.items():
        for entry in entries:
            del entry[key]
    Path("run/run.json").write_text(json.dumps(record))
    old = load("run")
    assert ", rest " in words(old) and "unweighted change" in words(old)
    assert all(render_report(old._run, format) for format in REPORTS)


def test_a_units_prediction_is_not_called_by_the_targets_name():
    (unit,) = look_up(attribute(*PSID)._run, [168])
    assert unit.whole_story().sentence.startswith(
        "For id 168, the predicted log_wage rose by 0.746"
    )


def test_opposite_classes_get_a_remedy_that_works():
    rows = panel()[0][["a", "b"]]
    churned = rows["a"] > rows["a"].median()
    joblib.dump(LogisticRegression().fit(rows, np.where(churned, "churn", "stay")), "old.joblib")
    joblib.dump(LogisticRegression().fit(rows, churned.astype(int)), "new.joblib")
    rows.to_csv("x.csv", index=False)
    (warning,) = attribute("x.csv", bg_model="old.joblib", fg_model="new.joblib").warnings
    assert "opposite classes: class stay of old.joblib, class 1 of new.joblib" in warning
    body = warning.rpartition(": ")[2].removesuffix(".")
    Path("flip.py").write_text(
        f"import joblib\nmodel = joblib.load('new.joblib')\ndef stay(rows): return {body}\n"
    )
    done = cli(
        "attribute", "x.csv", "--bg-model", "old.joblib", "--fg-model", "flip.py:stay", cwd="."
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert pd.read_csv("unitdelta-out/units.csv")["delta"].abs().max() < 1e-6


def test_a_review_of_one_file_leaves_out_what_cannot_vary():
    models = {"bg_model": "expr:a", "fg_model": "expr:a + 3 * b", "noise_model": "expr:1.01 * a"}
    result = attribute(panel()[0], **models, target="y", cutoff=9, by="region")
    for text in (words(result), page(result, "md"), page(result, "html")):
        assert not re.search("own data|observed change|mean moved by", text)
        assert "via b" in re.search(r"twice their noise: [^.]*", text)[0]
    parts = result.units.set_index("id").filter(like="mechanism_")
    for mover in result.run["movers"]:
        assert mover["part"]["cause"] == parts.loc[int(mover["id"])].abs().idxmax()
    assert "mechanism" not in [row[4] for row in rows_of(result, Topic.MOVERS)]


def test_one_files_observed_total_is_not_called_a_models():
    rows = panel()[0]
    text = words(attribute(rows, bg_model="expr:a", fg_model="expr:a + 2", target="y", total=True))
    assert f"{rows['y'].sum():.0f} as observed" in text and f"one's by +{2 * len(rows)}." in text


@pytest.mark.parametrize(
    ("run", "most"),
    [
        (lambda **o: attribute(*PSID, **o), 21),
        (lambda **o: attribute(*PSID, detail=True, **o), 25),
        (lambda **o: series(PANEL, time="year", **o), 27),
    ],
)
def test_summaries_are_short_unless_more_is_asked_for(run, most):
    _, below = repr(run()).split("\n\n", 1)  # the top's length depends on the files' paths
    assert len(below.splitlines()) <= most
    assert "metro" in repr(run(top=6))


def test_the_rows_of_a_cut_table_still_add_up():
    result = attribute(*PSID)
    _, inputs, *shown = rows_of(result, Topic.CAUSES, SCREEN.shared_with(1))
    assert shown[-1][0].strip() == "4 smaller"
    assert sum(float(row[1]) for row in shown) == pytest.approx(result.units["inputs"].mean(), 0.01)


@pytest.mark.parametrize(("height", "times"), [(20, 2), (40, 1)])
def test_a_headline_that_scrolled_off_is_repeated(height, times):
    screen = io.StringIO()
    screen.isatty = lambda: True
    Console(file=screen, width=80, height=height).print(summary(attribute(*PSID)._run, None))
    assert screen.getvalue().count("rose by 0.576") == times


def test_the_miss_under_weights_cites_no_plain_mean():
    bg = pd.DataFrame({"id": range(3), "x": 0.0, "y": 0.0, "w": [98, 1, 1]})
    fg = bg.assign(x=[-1.0, 9, 9], y=[-1.5, 9, 9])
    text = " ".join(repr(attribute(bg, fg, model="expr:x", target="y", weight="w")).split())
    assert "observed change by 0.490 on average, weighted by w." in text


def test_models_that_differ_by_a_constant_respond_alike():
    rng = np.random.default_rng(0)
    bg, fg = (pd.DataFrame(10 * rng.random((40, 2)), columns=["a", "b"]) for _ in range(2))
    result = attribute(bg, fg, bg_model="expr:a*b", fg_model="expr:a*b-60", detail=True, id="row")
    assert result.run["curves"] == [] and "through" not in repr(result)
