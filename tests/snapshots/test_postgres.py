"""Snapshots from a real Postgres server."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest
from helpers import COMMAND, cli, contents, record_of
from ledgers import (
    TYPED_RUN,
    assert_bridges,
    assert_same_as_parquet,
    copy_samples,
    refusal,
    revenue_in,
    typed_tables,
)

import unitdelta
from benchmarks.postgres_server import PASSWORD, USER, programs_folder, running_server
from unitdelta.snapshots import databases
from unitdelta.snapshots.databases.adbc import Warehouse

if programs_folder() is None:
    pytest.skip("PostgreSQL is not installed, so its tests did not run", allow_module_level=True)

pytestmark = pytest.mark.xdist_group("postgres")

ONE_ROW = "sql:SELECT 1 AS id, 1 AS x"
WAITING = "SELECT 1 AS id, 2 AS x FROM pg_sleep(3600)"


@pytest.fixture(scope="module")
def server():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PG")]:
            patch.delenv(name)
        patch.setenv("PGPASSFILE", "no-such-file")
        patch.setenv("PGGSSENCMODE", "disable")
        patch.setenv("PGPASSWORD", PASSWORD)
        with running_server() as started:
            yield started


def value_of(server, expression):
    """The output of the one row of a snapshot whose x is this expression."""
    query = f"sql:SELECT 1 AS id, {expression} AS x"
    result = unitdelta.attribute(query, query, database=server.uri(), model="expr:x")
    return result.units["prediction_fg"].item()


def start(server, *snapshots, out="run"):
    arguments = ["attribute", *snapshots, "--database", server.uri(), "--model", "expr:x"]
    return subprocess.Popen(
        [*COMMAND, *arguments, "--out", out, "-q"], stderr=subprocess.PIPE, encoding="utf-8"
    )


def sessions_waiting_for(server, event):
    return server.execute(f"SELECT pid FROM pg_stat_activity WHERE wait_event = '{event}'")


def wait_until(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.05)
    raise AssertionError("It never happened.")


@pytest.mark.parametrize("amount_type", ["NUMERIC(12, 2)", "NUMERIC", "money"])
def test_types_give_the_same_result_as_parquet(server, amount_type):
    server.execute(typed_tables(amount_type))
    queries = ["sql:SELECT * FROM bg", "sql:TABLE fg; -- this month"]
    assert_same_as_parquet(unitdelta.attribute(*queries, database=server.uri(), **TYPED_RUN))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("12.50::money", 12.5),
        ("(-0.07)::money", -0.07),
        ("0.123456789012345::numeric", 0.123456789012345),
        ("1.234::numeric", 1.234),
        ("1e-50::numeric", 1e-50),
        ("1e45::numeric", 1e45),
        ("1e30::numeric + 0.000000001", 1e30),
        ("2::numeric / 3", 2 / 3),
        ("0::numeric(20, 12)", 0),
    ],
)
def test_numbers_keep_their_value(server, expression, expected):
    assert value_of(server, expression) == expected


def test_an_interval_counts_in_days(server):
    queries = [f"sql:SELECT 1 AS id, interval '{x}' AS x" for x in ("-6 hours", "2 days 12 hours")]
    result = unitdelta.attribute(*queries, database=server.uri(), model="expr:x")
    assert result.units[["prediction_bg", "prediction_fg"]].values.tolist() == [[-0.25, 2.5]]


def test_long_and_unusual_ids_stay_whole(server):
    server.execute("CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN cash AS money")
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    query = f"""sql:SELECT {"9" * 45}::numeric AS a, '{uuid}'::uuid AS b, 'calm'::mood AS c,
        'ab'::char(5) AS d, 2.5::cash AS x, 'NaN'::numeric AS unused"""
    result = unitdelta.attribute(query, query, database=server.uri(), id=[*"abcd"], model="expr:x")
    assert result.units[[*"abcd", "prediction_fg"]].values.tolist() == [
        ["9" * 45, uuid, "calm", "ab", 2.5]
    ]


@pytest.mark.parametrize(
    ("expression", "fault"),
    [
        ("'infinity'::date", "infinite"),
        ("'-infinity'::timestamptz", "infinite"),
        ("'infinity'::numeric", "infinite"),
        ("interval '1 month'", "no fixed length"),
        ("'10.0.0.1'::inet", "has the type inet"),
        ("ARRAY[1]", "not numbers, text or dates"),
    ],
)
def test_a_column_that_no_snapshot_can_hold_stops_only_a_run_that_reads_it(
    server, expression, fault
):
    query = f"sql:SELECT 1 AS id, 3 AS x, {expression} AS odd"
    assert unitdelta.attribute(query, query, database=server.uri(), model="expr:x").passed
    assert fault in refusal(query, query, database=server.uri(), model="expr:odd")


@pytest.mark.parametrize(
    ("zone", "named", "march"),
    [
        ("UTC", "UTC", 1),
        ("America/New_York", "America/New_York", 11),
        ("UTC+3", "-03:00", 11),  # in this notation, the sign is reversed
        ("Asia/Tokyo", "Asia/Tokyo", 1),
    ],
)
def test_times_count_in_the_connections_zone(server, monkeypatch, zone, named, march):
    monkeypatch.setenv("PGTZ", zone)
    query = """sql:SELECT 'a' AS id, at::timestamptz, x FROM (VALUES
        ('2025-03-15 12:00Z', 1), ('2025-04-01 02:30Z', 10), ('2025-04-30 12:00Z', 100)) t(at, x)"""
    options = {"time": "at", "period": "month", "sum": "x", "id": "id", "model": "expr:x"}
    for command in (unitdelta.attribute, unitdelta.series):
        result = command(query, database=server.uri(), **options)
        assert result.units[["prediction_bg", "prediction_fg"]].values.tolist()[0] == [
            march,
            111 - march,
        ]
        assert f"at: in the time zone {named}" in " ".join(repr(result).split())
        assert result.run["queries"][0]["time_zone"] == named


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM kept RETURNING *",
        "WITH gone AS (DELETE FROM kept RETURNING *) SELECT * FROM gone",
        "SELECT wipe() AS id, 1 AS x",
        "SELECT 1; COMMIT; DELETE FROM kept",
        "SELECT 1 /* /* */ ' */ ; COMMIT; DELETE FROM kept; --'",
        "SELECT 1) TO STDOUT; COMMIT; DELETE FROM kept; COPY (SELECT 1",
        "SELECT * INTO copied FROM kept",
        "SELECT set_config('transaction_read_only', 'off', true) AS id, wipe() AS x",
    ],
)
def test_nothing_can_be_written(server, sql):
    server.execute(
        """DROP TABLE IF EXISTS kept; CREATE TABLE kept AS SELECT 1 AS id, 1 AS x;
        CREATE OR REPLACE FUNCTION wipe() RETURNS int
        AS 'DELETE FROM kept; SELECT 1' LANGUAGE sql"""
    )
    refusal(f"sql:{sql}", ONE_ROW, database=server.uri(), model="expr:x")
    assert server.execute("SELECT count(*), to_regclass('copied') FROM kept") == "1|"


def test_two_queries_see_one_moment(server):
    server.execute("CREATE TABLE live AS SELECT 1 AS id, 5 AS x")
    holder = [programs_folder() / "psql", "-Xq", "-d", server.uri()]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, text=True) as lock:
        print("SELECT pg_advisory_lock(1);", file=lock.stdin, flush=True)
        wait_until(lambda: server.execute("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))
        held_up = "sql:SELECT live.* FROM live, pg_advisory_lock(1)"
        run = start(server, held_up, "sql:SELECT * FROM live")
        wait_until(lambda: sessions_waiting_for(server, "advisory"))
        server.execute("UPDATE live SET x = 6")
    assert run.wait() == 0
    assert pd.read_csv("run/units.csv")[["prediction_bg", "prediction_fg"]].values.tolist() == [
        [5, 5]
    ]


def test_a_connection_that_is_lost_halfway_leaves_the_old_run_whole(server):
    assert start(server, ONE_ROW, ONE_ROW).wait() == 0
    before = contents("run")
    # The first rows are sent, and then the server waits.
    halfway = f"sql:SELECT id, id AS x FROM generate_series(1, 2000000) id UNION ALL {WAITING}"
    run = start(server, ONE_ROW, halfway)
    session = wait_until(lambda: sessions_waiting_for(server, "PgSleep"))
    server.execute(f"SELECT pg_terminate_backend({session})")
    message = run.communicate()[1]
    assert run.returncode == 2 and contents("run") == before
    assert "terminating connection" in message or "server closed the connection" in message


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_stops_the_query_on_the_server(server, number):
    run = start(server, ONE_ROW, f"sql:{WAITING}")
    wait_until(lambda: sessions_waiting_for(server, "PgSleep"))
    run.send_signal(number)
    assert run.wait(timeout=60) == 128 + number  # the query itself would take far longer
    wait_until(lambda: not sessions_waiting_for(server, "PgSleep"))


def test_failures_are_in_the_servers_words(server):
    def failure(query, uri):
        return refusal(query, query, database=uri, model="expr:x")

    late = "sql:SELECT id, 1 / (900000 - id) AS x FROM generate_series(1, 1000000) id"
    assert failure(late, server.uri()).endswith(": division by zero")
    assert ': relation "nowhere" does not exist' in failure("sql:TABLE nowhere", server.uri())
    assert failure(ONE_ROW, server.uri("lost")).endswith(': database "lost" does not exist')
    wrong = failure(ONE_ROW, server.uri(password="wrong-guess"))
    assert "password authentication failed" in wrong and "wrong-guess" not in wrong
    sessions = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"
    wait_until(lambda: server.execute(sessions) == "1")


@pytest.mark.parametrize("place", ["environment", "file", "uri", "config"])
def test_a_password_works_and_is_written_nowhere(server, monkeypatch, place):
    database = ["--database", server.uri(password=PASSWORD if place == "uri" else None)]
    if place != "environment":
        monkeypatch.delenv("PGPASSWORD")
    if place == "file":
        Path("pgpass").write_text(f"*:*:*:{USER}:{PASSWORD}\n")
        Path("pgpass").chmod(0o600)
        monkeypatch.setenv("PGPASSFILE", "pgpass")
    if place == "config":
        Path("job.toml").write_text(f"database = '{server.uri(password=PASSWORD)}'")
        database = ["--config", "job.toml"]
    options = [*database, "--model", "expr:x", "--out", "run", "--debug"]
    good = cli("attribute", ONE_ROW, ONE_ROW, *options, "--report", "--json", cwd=".")
    bad = cli("attribute", ONE_ROW, "sql:SELECT nothing", *options, cwd=".")
    assert (good.returncode, bad.returncode) == (0, 2)
    assert PASSWORD not in good.stdout + good.stderr + bad.stdout + bad.stderr
    assert not any(PASSWORD.encode() in data for data in contents("run").values())
    assert record_of("run")["options"]["database"] == server.uri()


def test_another_warehouse_is_one_row(server, monkeypatch):
    def connect(uri, **settings):
        return real_connect(uri.replace("lake://", "postgresql://"), **settings)

    from adbc_driver_postgresql.dbapi import connect as real_connect

    monkeypatch.setattr("adbc_driver_postgresql.dbapi.connect", connect)
    row = Warehouse("adbc_driver_postgresql.dbapi", "postgres", "BEGIN READ ONLY")
    monkeypatch.setitem(databases.WAREHOUSES, "lake", row)
    uri = server.uri().replace("postgresql://", "lake://")
    later = "sql:SELECT 1 AS id, 2.5 AS x"
    result = unitdelta.attribute(ONE_ROW, later, database=uri, model="expr:x")
    assert result.units["delta"].item() == 1.5


def test_the_close_runs_from_one_config_file(server):
    samples = copy_samples()
    server.execute("CREATE DATABASE shop")
    server.psql("-f", "sample_data/ledger/load_postgres.sql", database="shop")
    place = {"PGHOST": "127.0.0.1", "PGPORT": str(server.port), "PGUSER": USER}
    actual = revenue_in("sales.csv", "2025-09")

    done = cli("attribute", "--config", samples / "postgres.toml", cwd=".", env=place)
    assert (done.returncode, done.stderr) == (0, "")
    assert_bridges("unitdelta-out", revenue_in("sales.csv", "2024-09"), actual)

    against_plan = ["--config", samples / "budget.toml", "--database", server.uri("shop")]
    assert cli("attribute", *against_plan, cwd=".").returncode == 0
    assert_bridges("unitdelta-out", revenue_in("sales_budget.csv", "2025-09"), actual)
