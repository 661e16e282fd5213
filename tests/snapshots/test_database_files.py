"""Tables and queries in SQLite and DuckDB files, and the URIs that name a database."""

import contextlib
import gzip
import pickle
import sqlite3
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, contents, panel, record_of, save
from hypothesis import given
from hypothesis import strategies as st
from ledgers import (
    TYPED_RUN,
    assert_bridges,
    assert_same_as_parquet,
    copy_samples,
    in_duckdb,
    in_sqlite,
    refusal,
    revenue_in,
    typed_tables,
)

import unitdelta
from unitdelta.options import Options
from unitdelta.snapshots.databases.sqlite import SqliteDatabase

MAKERS = {"sqlite": in_sqlite, "duckdb": in_duckdb}
TWO_TABLES = """
    CREATE TABLE bg AS SELECT 1 AS id, 2 AS x;
    CREATE TABLE fg AS SELECT 1 AS id, 5 AS x;
"""
both_kinds = pytest.mark.parametrize("kind", MAKERS)


def save_in_sqlite(path, **frames):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        for name, frame in frames.items():
            frame.to_sql(name, connection, index=False)


@both_kinds
def test_types_give_the_same_result_as_parquet(kind):
    MAKERS[kind]("shop.db", typed_tables())
    assert_same_as_parquet(unitdelta.attribute("shop.db:bg", "shop.db:FG", **TYPED_RUN))
    Path("fg.sql").write_text("/* now; */ SELECT * FROM fg; -- the end")
    queries = ["sql:SELECT * FROM bg", Path("fg.sql")]
    assert_same_as_parquet(
        unitdelta.attribute(*queries, database=f"{kind}:///shop.db", **TYPED_RUN)
    )


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("attribute", {"target": "y"}),
        ("series", {"target": "y"}),
        ("explain", {"target": "y"}),
        ("compare", {"target": "y", "id": "id"}),
        ("causal", {"graph": "a -> y; b -> y"}),
        ("review", {"bg_model": "expr:a", "fg_model": "expr:a + b", "target": "y"}),
    ],
)
def test_a_table_or_a_query_is_a_snapshot_under_every_command(command, options):
    bg, fg = panel()
    save_in_sqlite("shop.sqlite", bg=bg.drop(columns="flag"), fg=fg.drop(columns="flag"))
    files = save(".", bg.drop(columns="flag"), fg.drop(columns="flag"), "parquet")
    count = 1 if command == "review" else 2

    def totals(snapshots, **more):
        result = getattr(unitdelta, command)(*snapshots[:count], **options, **more)
        table = result.table("drivers") if command == "compare" else result.summary
        return table.select_dtypes("number")

    expected = totals(files)
    queries = ["sql:SELECT * FROM bg", "sql:SELECT * FROM fg"]
    pd.testing.assert_frame_equal(totals(["shop.sqlite:bg", "shop.sqlite:fg"]), expected)
    pd.testing.assert_frame_equal(totals(queries, database="sqlite:///shop.sqlite"), expected)
    pd.testing.assert_frame_equal(totals([f"sql:FROM '{file}'" for file in files]), expected)


@both_kinds
def test_a_file_with_no_table_named_lists_its_tables(kind):
    MAKERS[kind]("shop.db", TWO_TABLES + "CREATE VIEW latest AS SELECT * FROM fg;")
    assert "these tables: bg, fg, latest.\nName one, as in shop.db:bg." in refusal("shop.db", "x")
    assert "no table latets.\nDid you mean latest?" in refusal("shop.db:latets", "x")
    Path("shop.db.gz").write_bytes(gzip.compress(Path("shop.db").read_bytes()))
    assert "Keep it unpacked" in refusal("shop.db.gz", "x")


@both_kinds
@pytest.mark.parametrize("name", ["order", 'a"; DROP TABLE fg; --', "it's 2025: Q1.final", "größe"])
def test_a_tables_name_is_quoted(kind, name):
    quoted = name.replace('"', '""')
    file = "a #1?%20:b.db" if kind == "sqlite" else "a #1:b.db"
    MAKERS[kind](file, f'{TWO_TABLES} ALTER TABLE bg RENAME TO "{quoted}";')
    result = unitdelta.attribute(f"{file}:{name}", f"{file}:fg", model="expr:x")
    assert result.units["delta"].item() == 3


def test_a_duckdb_table_may_be_in_a_schema_and_joined_to_a_file():
    in_duckdb("shop.duckdb", "CREATE SCHEMA mart; CREATE TABLE mart.bg AS SELECT 1 AS id, 2 AS x")
    Path("growth.csv").write_text("id,factor\n1,4\n")
    later = "sql:SELECT id, x * factor AS x FROM mart.bg JOIN 'growth.csv' USING (id)"
    options = {"database": "duckdb:///shop.duckdb", "model": "expr:x"}
    assert unitdelta.attribute("shop.duckdb:mart.bg", later, **options).units["delta"].item() == 6


@both_kinds
@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM bg RETURNING *",
        "WITH one AS (SELECT 1) DELETE FROM bg RETURNING *",
        "SELECT 1; DROP TABLE bg",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "COPY bg TO 'copy.csv'",
        "SELECT 1 /* /* */ ' */ ; COPY bg TO 'copy.csv'; --'",
    ],
)
def test_nothing_can_be_written(kind, sql):
    MAKERS[kind]("shop.db", TWO_TABLES)
    before = contents(".")
    refusal(f"sql:{sql}", "shop.db:fg", database=f"{kind}:///shop.db", model="expr:x")
    assert contents(".") == before


def test_two_tables_of_an_sqlite_file_are_read_at_one_moment(monkeypatch):
    in_sqlite("shop.db", "PRAGMA journal_mode = WAL;" + TWO_TABLES)
    fetch = SqliteDatabase.fetch

    def fetch_and_then_write(database, query):
        answer = fetch(database, query)
        in_sqlite("shop.db", "UPDATE fg SET x = x + 100")
        return answer

    monkeypatch.setattr(SqliteDatabase, "fetch", fetch_and_then_write)
    options = {"database": "sqlite:///./shop.db", "model": "expr:x"}
    for expected in (5, 205):
        result = unitdelta.attribute("shop.db:bg", "sql:SELECT * FROM fg", **options)
        assert result.units["prediction_fg"].item() == expected


@pytest.mark.parametrize("early", [None, 7, "7", ""])
def test_an_sqlite_column_may_change_its_type_late(early):
    values = [early] * 45_000 + [2.625, 3]
    with contextlib.closing(sqlite3.connect("shop.db")) as connection, connection:
        connection.execute("CREATE TABLE t (id INTEGER, x)")
        connection.executemany("INSERT INTO t VALUES (?, ?)", enumerate(values))
    result = unitdelta.attribute("shop.db:t", "shop.db:t", model="expr:x", max_skipped=1)
    expected = [float(value) for value in values if value]
    np.testing.assert_array_equal(result.units["prediction_fg"], expected)


def test_sqlite_text_among_numbers_is_not_guessed_at():
    in_sqlite("shop.db", "CREATE TABLE t (id, x); INSERT INTO t VALUES (1, 2), (2, '1,500')")
    assert "could have a decimal mark" in refusal("shop.db:t", "shop.db:t", model="expr:x")


def test_a_csv_that_was_imported_into_sqlite_as_text_gives_the_same_result():
    bg, fg = panel()
    save_in_sqlite("shop.db", bg=bg.astype(str), fg=fg.astype(str))
    result = unitdelta.attribute("shop.db:bg", "shop.db:fg", target="y")
    pd.testing.assert_frame_equal(result.units, unitdelta.attribute(bg, fg, target="y").units)


def test_the_decimal_mark_of_an_imported_csv_is_not_guessed():
    save_in_sqlite("shop.db", t=pd.DataFrame({"id": ["a", "b"], "x": ["1.200", "900"]}))
    assert "could have a decimal mark" in refusal("shop.db:t", "shop.db:t", model="expr:x")
    result = unitdelta.attribute("shop.db:t", "shop.db:t", model="expr:x", decimal=",")
    assert result.units["prediction_fg"].tolist() == [1200, 900]


def test_a_wrong_file_in_the_uri_is_named():
    in_sqlite("shop.db", TWO_TABLES)
    Path("sales.csv").write_text("id,x\n1,2\n")

    def message(uri):
        return refusal("sql:SELECT * FROM bg", "shop.db:fg", database=uri)

    assert "Use --database sqlite:///shop.db." in message("duckdb:///shop.db")
    assert "cannot be opened as a database" in message("duckdb:///sales.csv")
    assert "four slashes" in message(f"sqlite://{Path('shop.db').absolute()}")
    assert "Three slashes" in message("sqlite://shop.db")
    assert "is no URI" in message("shop.db")
    assert "cannot read a mysql:// database" in message("mysql://127.0.0.1/shop")
    assert "lost.db does not exist" in message("sqlite:///lost.db")
    assert not Path("lost.db").exists()


@pytest.mark.parametrize(
    ("snapshot", "advice"),
    [
        ("bg", "'sql:SELECT * FROM bg'"),
        ("SELECT * FROM bg", "starts with sql:"),
        ("sqlite:///shop.db", "Give it as --database"),
        ("sql: -- nothing", "holds no query"),
        ("sql:SELECT 1; SELECT 2", "holds 2 statements"),
        ("sql:SELECT * FROM bg WHERE x > 9", "has no rows of data.\nCheck the query."),
        ("sql:SELECT nope FROM bg", "no such column: nope"),
        ("sql:SELECT * FROM bg WHERE \"statsu\" <> 'void'", "no such column: statsu"),
        ("lost.sql", "lost.sql does not exist"),
    ],
)
def test_a_mistaken_snapshot_gets_advice(snapshot, advice):
    in_sqlite("shop.db", TWO_TABLES)
    assert advice in refusal(snapshot, "shop.db:fg", database="sqlite:///shop.db")


@pytest.mark.parametrize(("module", "extra"), [("duckdb", "duckdb"), ("adbc", "postgres")])
def test_a_missing_driver_names_its_extra(monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql.dbapi", None)
    database = "postgresql://127.0.0.1/shop" if module == "adbc" else None
    assert f"pip install '.[{extra}]'" in refusal("sql:SELECT 1", "x", database=database)


def test_what_could_mislead_is_a_warning():
    in_sqlite("shop.db", TWO_TABLES)
    options = {"database": "sqlite:///shop.db", "model": "expr:x", "id": "row"}

    def warnings(*snapshots):
        return " ".join(unitdelta.attribute(*snapshots, **options).warnings)

    assert "--database is not used" in warnings("shop.db:bg", "shop.db:fg")
    assert "without ORDER BY" in warnings("sql:SELECT * FROM bg", "shop.db:fg")
    assert warnings("sql:SELECT * FROM bg ORDER BY id", "shop.db:fg") == ""


URI_FORMS = ["me:{}@h/db", "me:{}@[::1/db", "me:{}/db", "me@h?password={}", "h?password={}@x"]


@pytest.mark.parametrize("form", URI_FORMS)
@given(signs=st.text("a@/:?#&=% ü", max_size=3))
def test_no_uri_shows_its_password(signs, form):
    uri = "postgresql://" + form.format(f"left{signs}right")
    try:
        options = Options.of("attribute", {"database": uri})
        shown = f"{options} {options.as_dict()} {pickle.dumps(options)}"
    except unitdelta.UnitdeltaError as error:
        shown = str(error)
    assert "left" not in shown and "right" not in shown


@pytest.mark.parametrize(
    "before", [[], ["a.csv"], ["a.csv", "b.csv"], ["a.csv", "b.csv", "--jobs"]]
)
def test_a_uri_in_the_wrong_place_does_not_show_its_password(before):
    save(".", *panel())
    done = cli("attribute", *before, "postgresql://me:hunter2@127.0.0.1/shop", cwd=".")
    assert done.returncode == 2 and "hunter2" not in done.stdout + done.stderr


def test_paths_in_a_config_file_start_from_it_and_the_queries_are_recorded():
    Path("job/sql").mkdir(parents=True)
    in_sqlite("job/shop.db", TWO_TABLES)
    text = "SELECT *\nFROM bg -- <b>before</b>"
    Path("job/sql/bg.sql").write_text(text)
    Path("job/fg.csv").write_text("id,x\n1,9\n")
    inline = "SELECT id, x, '{}'::JSON -> 'a' AS unused FROM 'fg.csv'"
    Path("job/job.toml").write_text(
        f'database = "sqlite:///shop.db"\nbg = "sql/bg.sql"\nfg = """\n  sql:{inline}"""\n'
    )
    done = cli("attribute", "--config", "job/job.toml", "--model", "expr:x", "-o", "run", cwd=".")
    assert done.returncode == 0, done.stderr
    assert pd.read_csv("run/units.csv")["delta"].item() == 7
    assert [
        (query["text"], query["database"], query["files"]) for query in record_of("run")["queries"]
    ] == [
        (text, "sqlite:///job/shop.db", ["job/sql/bg.sql", "job/shop.db"]),
        (inline, None, ["job/fg.csv"]),
    ]
    assert cli("report", "run", cwd=".").returncode == 0
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "FROM bg -- &lt;b&gt;before" in page


def test_a_run_does_not_replace_a_file_that_its_query_reads():
    unitdelta.attribute(*panel(), target="y", out="run")
    before = contents("run")
    query = "sql:SELECT id, delta AS x FROM 'run/units.csv'"
    assert "units.csv" in refusal(query, query, model="expr:x", out="run")
    assert contents("run") == before


@pytest.mark.parametrize(
    ("config", "file", "month"),
    [("sqlite", "sales.csv", "2024-09"), ("budget", "sales_budget.csv", "2025-09")],
)
def test_the_close_runs_from_one_config_file(config, file, month):
    samples = copy_samples()
    Path("elsewhere").mkdir()
    done = cli("attribute", "--config", samples / f"{config}.toml", cwd="elsewhere")
    assert (done.returncode, done.stderr) == (0, "")
    actual = revenue_in("sales.csv", "2025-09")
    assert_bridges("elsewhere/unitdelta-out", revenue_in(file, month), actual)
