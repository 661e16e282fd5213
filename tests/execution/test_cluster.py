"""On a real cluster of two worker processes on loopback."""

import os
import socket
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import PSID, cli, normal_pair, panel, record_of, save
from judged import applicants, two_models
from shown import in_every_format
from sklearn.linear_model import LinearRegression

from unitdelta import (
    UnitdeltaError,
    attribute,
    causal,
    compare,
    explain,
    findings,
    load,
    review,
    series,
)
from unitdelta.findings.base import Finding, Meter, Statistic
from unitdelta.games import routes
from unitdelta.games.routes.base import Route
from unitdelta.sections.blocks import Section
from unitdelta.snapshots import regrouping, shuffle
from unitdelta.solvers.game import Solution

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def address():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def files():
    """Text ids, entry, exit, gaps, a new level, a constant and free text, in folders of parts."""
    bg, fg = (
        f.assign(id=f["id"].map("c{:04}".format), year=n, note=f["id"].map("n{}".format))
        for n, f in enumerate(panel(900))
    )
    bg, fg = bg[:850].copy(), fg[30:].sample(frac=1, random_state=0)
    bg.loc[5:60:9, "a"], fg.loc[[100, 101, 890], "region"] = np.nan, ["east", None, "east"]
    bg.to_parquet("bg", partition_cols=["flag"], index=False)
    fg.to_parquet("fg.parquet", index=False, row_group_size=100)
    return "bg", "fg.parquet"


def assert_same(address, files, command=attribute, **options):
    here = command(*files, out="here", **options)
    there = command(*files, out="there", cluster=address, **options)
    assert list(there.run["files"]) == list(here.run["files"])
    for table in here.run["files"]:
        frames = [
            getattr(pd, f"read_{table.split('.')[1]}")(f"{where}/{table}")
            for where in ("here", "there")
        ]
        keys = [name for name in ("id", "row", "time_bg") if name in frames[0]]
        if "id" in keys:  # under --amount, a --by column may join the id
            keys += here.run["options"]["id"][1:]
        frames = [f.sort_values(keys, ignore_index=True, kind="stable") for f in frames]
        pd.testing.assert_frame_equal(*frames, atol=1e-9, rtol=1e-9)
    for key in ("counts", "solver", "warnings", "defaults"):
        assert there.run[key] == here.run[key]
    assert there.run["bridge"] == pytest.approx(here.run["bridge"])
    assert repr(there) == repr(here)
    assert [g["value"] for g in there.run["gates"]] == pytest.approx(
        [g["value"] for g in here.run["gates"]], rel=1e-6, abs=0
    )
    assert len(there.units) == len(here.units)
    assert there.excluded.dtypes.equals(here.excluded.dtypes)


@pytest.mark.parametrize(
    "options",
    [
        {"by": ["region", "b"], "report": True},
        {"formula": "y ~ a * region + I(b**2)", "no_values": True},
        {"categorical": "b"},
    ],
)
@pytest.mark.sweep
def test_ols(address, files, options):
    assert_same(
        address, files, fail_if=["p_value(mechanism) < 0.01", "fraction(left) > 0"], **options
    )


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (attribute, {"fit": "logit", "target": "flag", "fail_if": "p_value(mechanism) < 1"}),
        (attribute, {"bootstrap": 3, "by": "flag", "format": "csv"}),
        (attribute, {"reasons": 2, "cutoff": 2, "by": "a", "bins": 3, "hotspots": "mechanism"}),
        (attribute, {"weight": "b", "total": True, "by": "flag", "detail": True}),
        (attribute, {"define": "c=a*b", "model": "expr:c", "fail_if": "p95_abs(delta) > 0"}),
        (
            attribute,
            {
                "amount": "y",
                "weight": "b",
                "total": True,
                "by": ["region", "big"],
                "define": "big=a>0",
            },
        ),
        (attribute, {"amount": "y", "weight": "b", "by": "region", "where": "region != 'west'"}),
        (series, {"by": "flag", "total": True, "detail": True}),
        (explain, {"weight": "b", "detail": True, "hotspots": "mechanism"}),
        (causal, {"graph": "a, region -> b -> y", "pooled": True}),
        (explain, {"by": "flag", "bootstrap": 2}),
        (explain, {"model": "expr:a * b", "reference": "neighbourhood", "reference_size": 9}),
    ],
)
def test_every_command(address, files, command, options):
    pd.read_parquet(files[1]).eval("a = 2 * a").to_parquet("third.parquet")
    assert_same(address, files + ("third.parquet",) * (command is series), command, **options)


class InEveryOrder(Route):
    """The definition, as a solver."""

    calls_models = True

    @classmethod
    def offer(cls, problem):
        return cls("fine", "ordered", "every order was tried")

    def stage_solver(self, game, pair):
        box, units = game.black_box(pair), np.arange(len(pair))

        def solve(stage):
            orders = list(permutations(np.flatnonzero(stage.free)))
            shares = np.zeros(box.active.shape)
            for order in orders:
                coalitions = np.tile(stage.switched[:, None], len(pair))
                start = end = box.value(units, coalitions)
                for player in order:
                    coalitions[player], before = True, end
                    end = box.value(units, coalitions)
                    shares[player] += (end - before) / len(orders)
            return Solution(shares, start, end)

        return solve


@dataclass(frozen=True)
class Widest(Finding):
    """The largest delta, as a finding that the product does not have."""

    delta: float

    key = "widest"
    statistics = (Statistic("widest", "delta"),)

    @classmethod
    def meter(cls, options, schema):
        return WidestMeter()

    def gate_values(self):
        return {("widest", "delta"): self.delta}

    def show(self, run, room):
        yield Section(text=f"The widest move is {self.delta:.2f}.")


class WidestMeter(Meter):
    def unit_columns(self, chunk):
        return {"size": abs(chunk.causes["delta"])}

    def measure(self, chunk):
        return pd.DataFrame({"size": [abs(chunk.causes["delta"]).max()]})

    def finish(self, tally, results):
        return Widest(tally["size"].max())


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (attribute, {"model": "expr:a * b", "order": "b"}),
        (series, {"model": "expr:a * b"}),
        (explain, {"model": "expr:a * b", "reference_size": 5}),
        (causal, {"graph": "a -> b -> y"}),
    ],
)
def test_a_new_solver_and_finding_need_only_their_rows(
    address, files, command, options, monkeypatch
):
    usual = command(*files, **options).units
    widest = usual["delta"].abs().max()
    monkeypatch.setattr(routes, "ROUTES", (InEveryOrder, *routes.ROUTES))
    monkeypatch.setattr(findings, "FINDINGS", (*findings.FINDINGS, Widest))
    assert_same(address, files, command, **options, fail_if="widest(delta) > 0")
    units, record = pd.read_parquet("here/units.parquet"), record_of("there")
    assert record["why"] == "every order was tried"
    assert record["gates"][0]["value"] == pytest.approx(widest)
    np.testing.assert_allclose(units["size"], usual["delta"].abs(), atol=1e-9)
    for text in in_every_format(load("there")).values():
        assert f"The widest move is {widest:.2f}." in text
        assert "by the ordered solver." in text
    causes = list(record["causes"])
    np.testing.assert_allclose(units[causes], usual[causes], atol=1e-9)


def test_files_that_the_client_reads_and_ids_that_nearly_match(address):
    bg, fg = (f.assign(id=f["id"].map("c{}".format)) for f in panel())
    fg.loc[:3, "id"] = fg["id"].str.upper()
    for suffix in ("csv", "parquet"):
        assert_same(address, save(".", bg, fg, suffix))
        assert "Ids such as c1" in record_of("there")["warnings"][0]


def test_durations_and_rows_by_position(address):
    frames = [f.assign(b=pd.to_timedelta(f["b"], "h")).drop(columns="id") for f in panel()]
    assert_same(address, save(".", *frames, "parquet"), id="row")


def test_trees_then_show_and_report(address, files):
    bg, _ = panel(300)
    model = xgboost.XGBRegressor(n_estimators=5).fit(bg[["a", "b"]], bg["y"])
    assert_same(address, files, bg_model="expr:a + b", fg_model=model)
    assert Path("there/units.parquet").is_dir()
    shown = [cli("show", where, "c0200", "c0001", cwd=".").stdout for where in ("here", "there")]
    assert shown[0] == shown[1] != ""
    assert cli("report", "there", cwd=".").returncode == 0
    attribute(*PSID, out="there")
    assert not Path("there/units.parquet").exists()


def test_the_sampler_gives_the_same_numbers(address):
    files = save(".", *normal_pair(150, 9)[:2], "parquet")
    assert_same(address, files, model=lambda d: np.tanh(d.sum(axis=1)), budget=90)


def test_a_killed_worker_loses_and_doubles_no_unit(address, tmp_path):
    bg, fg, _ = normal_pair(2000, 2)
    client, flag = os.getpid(), tmp_path / "killed"

    def model(frame):
        if os.getpid() != client and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), 9)
        return frame["x0"] * frame["x1"]

    assert_same(address, save(".", bg, fg, "parquet"), model=model)
    assert Path("killed").exists()
    assert not list(Path("there").glob(".*"))


def test_a_worker_that_is_killed_while_it_shuffles_loses_and_doubles_no_unit(
    address, files, tmp_path, monkeypatch
):
    read_packed, flag = shuffle._read_packed, tmp_path / "killed"

    def read_or_die(reader, partition_count, piece):
        if piece.rows_before and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), 9)
        return read_packed(reader, partition_count, piece)

    monkeypatch.setattr(shuffle, "_read_packed", read_or_die)
    monkeypatch.setattr(shuffle, "_TASK_CELLS", 500)
    monkeypatch.setattr(shuffle, "_FEWEST_PARTITIONS", 5)
    monkeypatch.setattr(regrouping, "_MOST_SHARDS", 3)  # so it takes two rounds
    assert_same(address, files, by="region")
    assert flag.exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: pd.concat([f, f[:40]]), "40 ids appear more than once in fg.parquet"),
        (lambda f: f.assign(id=f["id"] + 500), "no ids in common"),
        (lambda f: f.assign(id=f["id"].where(f["id"] != 9)), "the id is blank"),
        (lambda f: f.assign(a=f["a"].where(f["id"] != 9, np.inf)), "column a: 'inf'"),
    ],
)
def test_bad_data(address, damage, message):
    bg, fg = panel(200)
    with pytest.raises(UnitdeltaError, match=message):
        attribute(*save(".", bg, damage(fg), "parquet"), cluster=address, out="run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"fit": "gbm"}, "--fit gbm"),
        ({"formula": "y ~ bs(a, df=4)"}, "--formula"),
        ({"formula": "y ~ C(b)"}, r"C\(b\)"),
    ],
)
def test_what_cannot_run_is_refused_by_name(address, options, name):
    with pytest.raises(UnitdeltaError, match=f"--cluster cannot run .*{name}"):
        attribute(*save(".", *panel(), "parquet"), cluster=address, out="run", **options)


def test_cluster_local_from_the_command_line():
    done = cli(
        "attribute",
        *save(".", *panel(), "parquet"),
        "--cluster",
        "local",
        "-q",
        "--fail-if",
        "mean_abs(delta) > 0",
        cwd=".",
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert record_of("unitdelta-out")["counts"]["attributed"] == 80


def test_an_unreachable_scheduler():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        where = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = cli("attribute", *save(".", *panel(), "parquet"), "--cluster", where, cwd=".")
    assert done.returncode == 2 and done.stderr.startswith(
        f"error: No Dask scheduler answers at {where}"
    )


def test_every_piece_reads_text_as_the_whole_column_does(address):
    for side, cells in (("bg", ["1.200,50", "2.300", None]), ("fg", ["1.201,50", "2.400", "7"])):
        Path(side).mkdir()
        for unit, cell in enumerate(cells):
            piece = pd.DataFrame({"id": [unit], "x": pd.array([cell], "string")})
            piece.to_parquet(f"{side}/{unit}.parquet", index=False)
    units = attribute("bg", "fg", model="expr:x", cluster=address, out="run", max_skipped=1).units
    assert units.sort_values("id")["delta"].tolist() == [1, 100]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])  # read by the workers, and dealt from here
def test_equal_rows_without_ids_are_resampled_as_on_one_machine(address, suffix):
    for name, rows in zip(("bg", "fg"), panel(150), strict=True):
        rows = rows.drop(columns="id").assign(a=rows["a"].mask(rows.index % 20 == 0))
        repeated = pd.concat([rows, rows[:60], rows[:30]])
        repeated.to_parquet(f"{name}.parquet", index=False, row_group_size=50)
        repeated.to_csv(f"{name}.csv", index=False)
    files = f"bg.{suffix}", f"fg.{suffix}"
    assert_same(address, files, explain, target="y", bootstrap=8, by="flag", detail=True)


def test_rows_without_ids_may_leave_partitions_empty(address):
    bg = pd.DataFrame({"x": [0.0, 1.0] * 200, "y": [0.0, 2.0] * 200})
    files = save(".", bg, bg[bg["x"] == 1], "parquet")
    assert_same(address, files, explain, model="expr:2 * x", target="y", detail=True)
    assert load("there").units["input_x"].tolist() == [1] * 200


@pytest.mark.parametrize(
    "options",
    [{"model": "expr:price", "define": "price=rev/q"}, {"model": "expr:rev", "sum": ["rev", "q"]}],
)
def test_an_amount_that_is_lost_with_a_weight_of_zero_is_reported(address, options):
    bg = pd.DataFrame({"id": range(4), "q": [0.0, 1, 2, 3], "rev": [7.0, 1, 2, 9]})
    files = save(".", bg, bg.assign(rev=bg["rev"] * 2), "parquet")
    result = attribute(*files, weight="q", cluster=address, out="run", **options)
    assert "has 7.00 of rev in 1 unit whose q is 0" in result.warnings[0]
    assert "has 14.00 of rev in 1 unit whose q is 0" in result.warnings[1]


@pytest.mark.sweep
@pytest.mark.parametrize(
    "options",
    [
        {"by": "region"},
        {"metric": "p90", "weight": "b"},
        {"fit": "ols", "total": True},
        {"model": "expr:a * b", "metric": "above", "cutoff": 1, "by": "flag"},
        {"target": None, "amount": "y", "weight": "b"},
        {"model": "expr:a + b", "by": "a", "bins": 3},
        {"fit": "logit", "metric": "above", "cutoff": 2},
    ],
    ids=str,
)
def test_compare_gives_the_same_tables(address, files, options):
    options = {"target": "y"} | options
    here = compare(*files, **options)
    there = compare(*files, out="there", cluster=address, **options)
    for file_name in there.run["files"]:
        name = Path(file_name).stem
        pd.testing.assert_frame_equal(there.table(name), here.table(name), atol=1e-9, rtol=1e-7)
    assert there.warnings == here.warnings


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("command", "options"),
    [
        (review, {"cutoff": 0.4, "favoured": "below", "fg_noise_model": two_models()["bg_model"]}),
        (attribute, {"cutoff": 0.4, "id": "id"}),
        (compare, {"metric": "auc", "budget": 16}),
        (
            compare,
            {"metric": "rmse", "budget": 16, "target": "v", **two_models(LinearRegression, "v")},
        ),
    ],
    ids=["review", "attribute", "auc", "rmse"],
)
def test_performance_and_decisions_are_the_same(address, command, options):
    files = ["bg.parquet"] if command is review else ["bg.parquet", "fg.parquet"]
    for seed, name in enumerate(files):
        rows = applicants(900, seed)[20 * seed :]
        rows.assign(y=rows["y"].mask(rows["id"] % 9 == 0)).to_parquet(name, row_group_size=100)
    options = {**two_models(), "target": "y", "by": "region", "weight": "w"} | options
    here = command(*files, **options)
    there = command(*files, out="there", cluster=address, **options)
    names = {Path(name).stem for name in there.run["files"]} - {"units", "values", "excluded"}
    assert {"performance", "performance_segments"} < names
    for name in names:
        pd.testing.assert_frame_equal(there.table(name), here.table(name), atol=1e-8, rtol=1e-6)


@pytest.mark.parametrize("command", [attribute, compare])
def test_long_snapshots_give_the_same_sample_of_inputs_and_the_same_breaks(address, command):
    rng = np.random.default_rng(0)
    bg = pd.DataFrame(rng.lognormal(size=(60_000, 3)), columns=["a", "b", "c"])
    bg["id"] = [f"c{number}" for number in bg.index]
    fg = bg.assign(a=bg["a"] * 12, b=rng.permutation(bg["b"]), c=bg["c"].mask(bg.index % 50 == 0))
    for name, frame in (("bg.parquet", bg), ("fg.parquet", fg[::-1])):
        frame.to_parquet(name, index=False, row_group_size=10_000)
    job = {"id": "id", "model": "expr:a + b + c"}
    here = command("bg.parquet", "fg.parquet", **job)
    there = command("bg.parquet", "fg.parquet", out="there", cluster=address, **job)
    table = there.table("inputs")
    pd.testing.assert_frame_equal(table, here.table("inputs"))
    assert table["missing_fg"].tolist() == [0, 0, 0.02]
    assert table["note"].notna().tolist() == [True, command is attribute, False]
    assert there.warnings == here.warnings
