"""history: what it reads, how it orders and parts the runs, and what it writes."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import PANEL, PSID, ROOT, cli, contents, record_of, save
from hypothesis import given
from hypothesis import strategies as st

from unitdelta import UnitdeltaError, attribute, causal, compare, explain, history, review, series

SHOP = pd.DataFrame({"id": range(40), "price": np.arange(10.0, 50), "quantity": 2, "store": 1})
RELEASED = ROOT / "tests/released"


def shop_run(folder, rise=1.0, **options):
    job = {"model": "expr:price * quantity"} | options
    return attribute(SHOP, SHOP.assign(price=SHOP["price"] + rise), out=folder, **job)


def edit(folder, **changes):
    Path(folder, "run.json").write_text(json.dumps(record_of(folder) | changes))


def values(table, statistic, of):
    return table[(table["statistic"] == statistic) & (table["of"] == of)]


def runs_in(table):
    return table["run"].unique().tolist()


def test_the_table_has_each_runs_values_in_the_order_of_the_snapshots_times():
    shutil.copy(PANEL, "panel.csv")
    for name, year in {"a": 1980, "b": 1978, "c": 1979}.items():
        times = {"time": "year", "bg_time": year - 1, "fg_time": year}
        attribute("panel.csv", **times, out=f"runs/{name}", fail_if="max_abs(delta) > 9")
    Path("panel.csv").unlink()
    before = contents("runs")
    done = cli("history", "runs", "-o", "out", cwd=".")
    assert (done.returncode, done.stderr) == (0, "")
    assert contents("runs") == before

    table = pd.read_csv("out/history.csv")
    assert ",".join(table) == "run,created,figure,time_bg,time_fg,statistic,of,value"
    changes = values(table, "mean", "delta")
    assert changes["run"].tolist() == ["b", "c", "a"]
    assert changes["time_bg"].tolist() == [1977, 1978, 1979]
    means = pd.read_csv(PANEL).groupby("year")["log_wage"].mean()
    assert changes["value"].tolist() == pytest.approx(means.diff()[[1978, 1979, 1980]].tolist())
    largest = pd.read_csv("runs/b/units.csv")["delta"].abs().max()
    assert values(table, "max_abs", "delta")["value"].iloc[0] == pytest.approx(largest)
    assert re.search(rf"b +1978 +{means[1978]:.3f} +\+0.132 +mechanism", done.stdout)


def test_every_row_is_a_rule_that_a_gate_would_judge_alike():
    options = {"cutoff": 50, "total": True}
    shop_run("run", **options)
    table = history("run").table("history")
    rules = [f"{row.statistic}({row.of}) > 0.5" for row in table.itertuples()]
    gates = shop_run("again", fail_if=rules, **options).run["gates"]
    assert [gate["value"] for gate in gates] == pytest.approx(table["value"].tolist())
    assert {"psi", "bridge", "total"} <= set(table["statistic"])
    assert len(values(table, "fraction", "crossed_up")) == 1


@given(order=st.permutations(range(4)))
def test_runs_without_times_are_ordered_by_when_they_were_made(order):
    for name, day in enumerate(order):
        if not Path(f"runs/{name}").exists():
            shop_run(f"runs/{name}")
        edit(f"runs/{name}", created=f"2026-01-{8 + day:02}T00:00:00+00:00")
    table = history("runs").table("history")
    assert runs_in(table) == [str(name) for name in np.argsort(order)]
    assert table["time_fg"].isna().all()


def backfill(pattern, days, **options):
    """A run for each of these days, on files whose paths follow the pattern."""
    for day in days:
        paths = [Path(pattern.format(number)) for number in (day - 1, day)]
        for path in paths:
            path.parent.mkdir(exist_ok=True)
            SHOP.to_csv(path, index=False)
        attribute(*paths, **{"model": "expr:price", "out": f"runs/{day}"} | options)


@pytest.mark.parametrize(
    "pattern", ["shop_2026-01-{:02}.csv", "day=202601{:02}/part.csv", "2026_week_{}.csv"]
)
def test_dated_files_order_a_backfill(pattern):
    backfill(pattern, [10, 9, 11])
    assert runs_in(history("runs").table("history")) == ["9", "10", "11"]


def test_one_odd_name_keeps_its_place_and_an_unclear_order_is_said():
    backfill("shop_2026-01-{:02}.csv", [11, 9])
    backfill("shop_2026-01-{:02}_fixed.csv", [10])
    assert runs_in(history("runs").table("history")) == ["9", "10", "11"]
    assert "cannot be put in order" not in repr(history("runs"))
    backfill("{}th of feb 2026.csv", [5])
    assert "cannot be put in order" in repr(history("runs"))


def test_two_models_on_the_same_days_are_kept_apart():
    for name in ("risk_12", "risk_24"):
        Path(f"{name}.py").write_text("def score(rows):\n    return rows['price']\n")
        for day in (2, 3):
            job = {"model": f"{name}.py:score", "input": "price", "out": f"runs/{name}/{day}"}
            backfill("2026-01-{:02}.csv", [day], **job)
    groups = history("runs").table("history").groupby("figure")["run"].unique()
    assert [list(runs) for runs in groups] == [
        ["risk_12/2", "risk_12/3"],
        ["risk_24/2", "risk_24/3"],
    ]


def test_a_filter_is_the_same_however_it_is_typed_and_a_definition_is_not():
    job = {"model": "expr:z", "define": "z=price * 2"}
    shop_run("runs/a", where=["store==1", "price > 5"], **job)
    shop_run("runs/b", where=["price>5", "store == 1"], **job)
    shop_run("runs/c", where=["price>5", "store == 1"], **job | {"define": "z=price * 3"})
    figure = history("runs").table("history").groupby("run")["figure"].first()
    assert figure["a"] == figure["b"] != figure["c"]


def test_a_growing_series_draws_each_step_once():
    panel = pd.read_csv(PANEL)
    for year in (1977, 1978, 1979):
        series(panel[panel["year"] <= year], time="year", out=f"runs/{year}")
    history("runs", out="out")
    figure_chart = re.search(r"(?s)<svg.*?</svg>", Path("out/history.html").read_text())[0]
    assert re.findall(r">(19\d\d)<", figure_chart) == ["1977", "1978", "1979"]


@pytest.mark.parametrize("run", ["1/run", "1/explained", "2/run"])
def test_each_released_format_is_read(run):
    table = history(RELEASED / run, out="out").table("history")
    summary = pd.read_csv(RELEASED / run / "summary.csv").set_index("cause")
    totals = table[table["statistic"] == "total"].set_index("of")["value"]
    assert totals.to_dict() == pytest.approx(summary["total"].to_dict())
    assert "<svg" in Path("out/history.html").read_text()


def test_every_command_is_read_and_has_a_line_of_its_own():
    models = {"bg_model": "expr:weeks", "fg_model": "expr:weeks + south"}
    attribute(*PSID, out="runs/attribute")
    series(PANEL, time="year", out="runs/series")
    compare(PANEL, time="year", target="log_wage", id="id", out="runs/compare")
    explain(*PSID, out="runs/explain")
    review(PSID[0], **models, target="log_wage", out="runs/review")
    causal(*PSID, graph="weeks -> log_wage", out="runs/causal")
    past = history("runs", out="out")
    table = past.table("history")
    assert past.warnings == []
    groups = sorted(sorted(set(runs)) for _, runs in table.groupby("figure")["run"])
    assert groups == [["attribute", "series"], ["causal"], ["compare"], ["explain"], ["review"]]
    assert len(values(table[table["run"] == "series"], "mean", "delta")) == 6
    assert len(values(table, "effect", "delta")) == 6


@pytest.mark.parametrize(
    "options",
    [
        {"total": True},
        {"weight": "quantity"},
        {"model": "expr:price * quantity * 12"},
        {"where": "store == 1"},
        {"label": "output=Turnover"},
    ],
    ids=str,
)
def test_runs_that_explain_different_things_are_kept_apart(options):
    shop_run("runs/a")
    shop_run("runs/b", **options)
    shop_run("runs/c", rise=2, by="store", fail_if="mean(delta) > 1")
    table = history("runs", out="out").table("history")
    figure = table.groupby("run")["figure"].first()
    assert figure["a"] == figure["c"] != figure["b"]
    assert Path("out/history.html").read_text().count("<h2>") == 2


def test_outputs_that_only_share_a_name_are_kept_apart():
    for name, inputs in {"a": "weeks", "b": "education", "c": ["weeks", "south"]}.items():
        attribute(*PSID, input=inputs, out=f"runs/{name}")
    figure = history("runs").table("history").groupby("run")["figure"].first()
    assert figure["a"] == figure["c"] != figure["b"]


def test_a_retrained_model_keeps_its_line_and_another_model_does_not():
    names = ["risk_2026_01", "risk_2026_02", "churn_2026_02"]
    for name in names:
        Path(f"{name}.py").write_text("def score(rows):\n    return rows['price']\n")
        shop_run(f"runs/{name}", model=f"{name}.py:score", input="price")
        shop_run(f"labelled/{name}", model=f"{name}.py:score", input="price", label="output=Risk")
    figure = history("runs").table("history").groupby("run")["figure"].first()
    assert figure[names[0]] == figure[names[1]] != figure[names[2]]
    assert history("labelled").table("history")["figure"].nunique() == 1


def test_failed_gates_and_warnings_are_marked_but_do_not_fail_the_command():
    rule = "mean(delta) > 3"
    shop_run("runs/calm", fail_if=rule)
    shop_run("runs/steep", rise=2, fail_if=rule)
    attribute(SHOP, SHOP.assign(price=-SHOP["price"]), model="expr:price * quantity", out="runs/x")
    done = cli("history", "runs", cwd=".", env={"COLUMNS": "120"})
    assert done.returncode == 0
    calm, steep, broken = done.stdout.splitlines()[2:5]
    assert calm.split() == ["calm", "61.0", "+2.00", "price", "+2.00"]
    assert steep.endswith("1 gate FAILED")
    assert broken.endswith("1 warning; broken: price")
    page = Path("unitdelta-history/history.html").read_text()
    assert page.count("<svg") == 3  # the figure, the causes and the gate
    assert "steep: gate failed: mean(delta) &gt; 3: mean(delta) = 4.000" in page
    assert "x: Input price looks broken: its sign is flipped" in page


DAMAGE = {
    "no record": lambda folder: Path(folder, "run.json").unlink(),
    "cut short": lambda folder: Path(folder, "run.json").write_text('{"schema_version": 2, "co'),
    "a list": lambda folder: Path(folder, "run.json").write_text("[]"),
    "from the future": lambda folder: edit(folder, schema_version=99),
    "no causes": lambda folder: edit(folder, summary=[]),
    "no time": lambda folder: edit(folder, created="yesterday"),
    "text for a number": lambda folder: edit(folder, bridge={"mean_bg": "high"}),
    "another command": lambda folder: edit(folder, command="dance"),
    "a bad rule": lambda folder: edit(
        folder, gates=[{"rule": "?", "failed": True, "value": 1, "comparisons": []}]
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_folder_is_skipped_with_a_warning(damage):
    shop_run("runs/good")
    shop_run("runs/bad")
    DAMAGE[damage]("runs/bad")
    past = history("runs", out="out")
    assert runs_in(past.table("history")) == ["good"]
    (warning,) = past.warnings
    assert "runs/bad" in warning
    assert "runs/bad" in Path("out/history.html").read_text()
    with pytest.raises(UnitdeltaError, match="None of the runs can be read"):
        history("runs/bad")


def test_a_missing_path_is_an_error_and_nothing_is_written():
    shop_run("runs/a")
    done = cli("history", "runs", "rnus", cwd=".")
    assert done.returncode == 2
    assert "rnus does not exist" in done.stderr
    assert not Path("unitdelta-history").exists()


def test_a_run_counts_once_and_an_earlier_history_is_no_run():
    shop_run("runs/a")
    shop_run("other/a")
    Path("runs/latest").symlink_to("a")
    Path("runs/notes.txt").write_text("mine")
    for _ in range(2):
        past = history("runs", "./runs/a/", ["other"], out="runs/history")
        assert past.warnings == []
        assert runs_in(past.table("history")) == ["runs/a", "other/a"]


@pytest.mark.parametrize("name", ["history.csv", "history.html"])
def test_a_users_file_is_not_replaced(name):
    shop_run("runs/a")
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    with pytest.raises(UnitdeltaError, match="is in the way"):
        history("runs", out="out")
    assert contents("out") == {name: b"mine"}


def test_users_text_stays_text():
    hostile = "=<script>$x$\x1b[31m"
    bg = SHOP.rename(columns={"price": hostile})
    paths = save(".", bg, bg.assign(**{hostile: bg[hostile] + 1}))
    attribute(*paths, model=f"expr:`{hostile}`", out=f"runs/{hostile}")
    done = cli("history", "runs", "-o", "out", cwd=".")
    assert done.returncode == 0
    assert "\x1b" not in done.stdout
    assert "<script>" not in Path("out/history.html").read_text()
    assert runs_in(pd.read_csv("out/history.csv")) == ["'" + hostile]


def test_the_library_writes_and_prints_nothing_unasked(capfd):
    shop_run("run")
    past = history("run")
    assert "1 run." in repr(past)
    assert past.table("units") is None
    assert capfd.readouterr() == ("", "")
    assert [path.name for path in Path().iterdir()] == ["run"]
