"""Queries over files, and how a query's text is read."""

import http.server
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, panel, save
from hypothesis import given
from hypothesis import strategies as st
from ledgers import in_duckdb, in_sqlite, refusal

import unitdelta
from unitdelta.snapshots.queries.query import Query


def rows_of(sql, **options):
    """Each id's x in the query's result."""
    result = unitdelta.attribute(f"sql:{sql}", f"sql:{sql}", model="expr:x", **options)
    return dict(zip(result.units["id"], result.units["prediction_fg"], strict=True))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "excel"])
def test_selecting_everything_changes_nothing(suffix):
    bg, fg = panel()
    fg.loc[::9, "a"] = np.nan
    names = [f"{side}.{suffix.replace('excel', 'xlsx')}" for side in ("bg", "fg")]
    for frame, name in zip((bg, fg), names, strict=True):
        getattr(frame, f"to_{suffix}")(name, index=False)
    result = unitdelta.attribute(*[f"sql:SELECT * FROM '{name}'" for name in names], target="y")
    pd.testing.assert_frame_equal(result.units, unitdelta.attribute(bg, fg, target="y").units)


def test_a_join_and_a_sum_agree_with_pandas():
    rng = np.random.default_rng(0)
    lines = pd.DataFrame({"Art Nr": rng.choice(["007", "7", "08"], 50), "Menge": rng.random(50)})
    prices = pd.DataFrame({"sku": ["007", "7", "08"], "price": [1.5, 2.0, 4.0]})
    lines.to_csv("lines.csv", sep=";", decimal=",", encoding="utf-16", index=False)
    prices.to_parquet("prices.parquet")
    joined = lines.merge(prices, left_on="Art Nr", right_on="sku")
    expected = (joined["Menge"] * joined["price"]).groupby(joined["sku"]).sum()
    found = rows_of(
        """SELECT sku AS id, sum(menge * price) AS x
        FROM 'lines.csv' l JOIN "prices.parquet" p ON l."Art Nr" = p.sku GROUP BY sku"""
    )
    assert found == pytest.approx(expected.to_dict())


def test_a_late_fraction_is_not_rounded_and_a_ragged_row_is_not_dropped():
    whole = "".join(f"{number},1\n" for number in range(30_000))
    Path("late.csv").write_text(f"id,x\n{whole}30000,2.6\n")
    total = "SELECT 1 AS id, sum(x) AS x FROM 'late.csv'"
    assert rows_of(total) == {1: pytest.approx(30_002.6)}
    Path("late.csv").write_text(f"id,x\n{whole}30000,2,6\n30001,1\n")
    with pytest.raises(unitdelta.UnitdeltaError, match=r"late\.csv"):
        rows_of(total)


@pytest.mark.parametrize("ids", [["007", "7"], ["1" * 21, "1" * 20 + "2"], ["NA", "DE"]])
def test_codes_stay_as_they_are_written(ids):
    Path("a.csv").write_text(f"code,x\n{ids[0]},1\n{ids[1]},2\n")
    assert rows_of("SELECT code AS id, x FROM 'a.csv'") == {ids[0]: 1, ids[1]: 2}


def test_labels_that_look_like_fractions_stay_apart():
    Path("a.csv").write_text("id,x\n1.1,1\n1.10,2\n")
    assert rows_of("SELECT * FROM 'a.csv'", id="id") == {"1.1": 1, "1.10": 2}
    Path("a.csv").write_text("account,x\n1.1,1\n1.10,2\n")
    renamed = "SELECT account AS id, sum(x) AS x FROM 'a.csv' GROUP BY 1"
    for query in (renamed, renamed.replace(" AS ", " ")):
        assert rows_of(query) == {"1.1": 1, "1.10": 2}


def test_a_doubtful_number_or_date_stops_only_a_query_that_reads_it():
    Path("a.csv").write_text("id;x;big;day\n1;2;1.500;01/02/2025\n2;3;2.500;03/02/2025\n")
    assert rows_of("SELECT id, x FROM 'a.csv'") == rows_of("FROM 'a.csv'") == {1: 2, 2: 3}
    doubled = "SELECT id, big * 2 AS x FROM 'a.csv'"
    assert "a.csv, column big: '1.500' could have" in refusal(f"sql:{doubled}", "a.csv")
    assert rows_of(doubled, decimal=",") == {1: 3000, 2: 5000}
    assert "could have a decimal mark" in refusal("sql:FROM 'a.csv'", "a.csv", model="expr:big")
    months = "SELECT id, month(day) AS x FROM 'a.csv'"
    assert "could be read two ways" in refusal(f"sql:{months}", "a.csv")
    assert rows_of(months, date_format="%d/%m/%Y") == {1: 2, 2: 2}


def test_how_a_column_was_read_is_told():
    Path("a.csv").write_text("id,share\n1,5%\n2,7%\n")
    query = "sql:SELECT id, share AS x FROM 'a.csv'"
    result = unitdelta.attribute(query, query, model="expr:x")
    assert result.units["prediction_fg"].tolist() == [0.05, 0.07]
    assert "share: percentages as fractions" in " ".join(repr(result).split())


def test_a_row_of_totals_is_refused_unless_the_query_removes_it():
    Path("a.csv").write_text("item,amount\n1,10\n2,20\n3,40\n4,5\nTotal,75\n")
    renamed = "SELECT item AS id, amount AS x FROM 'a.csv'"
    assert "total" in refusal(f"sql:{renamed}", f"sql:{renamed}", model="expr:x")
    assert rows_of(f"{renamed} WHERE item <> 'Total'") == {1: 10, 2: 20, 3: 40, 4: 5}


def test_a_word_among_numbers_is_named_when_the_query_fails():
    Path("a.csv").write_text("id,x\n1,10\n2,20\n3,pending\n")
    message = refusal("sql:SELECT id, sum(x) AS x FROM 'a.csv' GROUP BY id", "a.csv")
    assert "a.csv, column x is text, as it holds 'pending'." in message


def test_a_missing_number_is_null():
    Path("a.csv").write_text("id,x\n1,10.5\n1,NA\n1,\n")
    assert rows_of("SELECT id, avg(x) AS x FROM 'a.csv' GROUP BY id") == {1: 10.5}


def test_a_budget_with_a_column_for_each_month_can_be_unpivoted():
    pd.DataFrame({"id": ["a"], "Jan": [1], "Feb": [2.5]}).to_excel("plan.xlsx", index=False)
    long = "UNPIVOT 'plan.xlsx' ON COLUMNS(* EXCLUDE id) INTO NAME month VALUE x"
    assert rows_of(long, where="month == 'Feb'") == {"a": 2.5}


@pytest.mark.parametrize("file", ["a.csv", "named.parquet", "offset.parquet"])
def test_a_time_stays_in_the_month_that_its_file_shows(file):
    Path("a.csv").write_text("id,at\n1,2025-03-31 23:30:00-04:00\n")
    lines = pd.read_csv("a.csv", parse_dates=["at"])
    lines.to_parquet("offset.parquet")
    lines.assign(at=lines["at"].dt.tz_convert("America/New_York")).to_parquet("named.parquet")
    assert rows_of(f"""SELECT id, month("at") AS x FROM '{file}'""") == {1: 3}


def test_a_query_may_read_a_table_or_another_query():
    in_sqlite("shop.db", "CREATE TABLE t AS SELECT 1 AS id, 3 AS x")
    Path("sql").mkdir()
    Path("sql/inner.sql").write_text("SELECT id, x + 1 AS x FROM t")
    Path("sql/outer.sql").write_text(
        "SELECT a.id, a.x * b.x AS x FROM 'inner.sql' a, '../shop.db:t' b WHERE a.id = b.id"
    )
    assert rows_of("FROM 'sql/outer.sql'", database="sqlite:///shop.db") == {1: 12}
    Path("sql/inner.sql").write_text("FROM 'outer.sql'")
    assert "reads its own result" in refusal("sql/outer.sql", "x")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_query_file_may_be_saved_by_any_editor(encoding, line_end):
    Path("a.csv").write_text("id,größe\n1,4\n", encoding="utf-8")
    text = "-- Die Größe für März\nSELECT id, größe AS x\nFROM 'a.csv';\n\n"
    Path("A.SQL").write_text(text, encoding=encoding, newline=line_end)
    assert unitdelta.attribute("A.SQL", "A.SQL", model="expr:x").units["prediction_fg"].item() == 4


def test_duckdb_reads_no_file_and_downloads_nothing(tmp_path):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    save(".", *panel())
    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.csv"
        for table in (f"read_csv('{url}')", "read_csv('bg.csv')", "bg.csv"):
            assert "in single quotes" in refusal(f"sql:FROM {table}", "fg.csv")
        server.shutdown()
    assert not requests
    setting = "current_setting('autoinstall_known_extensions')::INT"
    assert rows_of(f"SELECT 1 AS id, {setting} AS x") == {1: 0}


def test_a_query_is_a_snapshot_on_a_cluster():
    bg, fg = panel()
    queries = [f"sql:FROM '{file}'" for file in save(".", bg, fg)]
    done = cli("attribute", *queries, "--target", "y", "--cluster", "local", "-o", "run", cwd=".")
    assert done.returncode == 0, done.stderr
    units = unitdelta.load("run").units.sort_values("id")
    np.testing.assert_allclose(
        units["delta"], unitdelta.attribute(bg, fg, target="y").units["delta"]
    )


@pytest.mark.parametrize(
    ("sql", "files"),
    [
        ("SELECT * FROM 'a.csv' x, 'b.csv' LEFT JOIN 'c' ON 1 IN (1, 'd.csv')", "a.csv b.csv c"),
        ("WITH t AS (FROM 'a.csv') SELECT 'b.csv', 'c.csv' FROM t", "a.csv"),
        ("SELECT (SELECT max(x) FROM 'a.csv'), 'b.csv' FROM \"c.csv\"", "a.csv c.csv"),
        ("SELECT extract(year FROM '2024.01.01'), trim('x' FROM 'a.csv') FROM t", ""),
        ("SELECT * FROM t WHERE f IS DISTINCT FROM 'a.csv' ORDER BY 1, 'b.csv'", ""),
        ("-- FROM 'a.csv'\nSELECT $$ FROM 'b.csv' $$, E'\\' FROM ' /* FROM 'c.csv' */", ""),
        ("SELECT * FROM 'it''s.csv'", "it's.csv"),
        ("SELECT * FROM ('a.csv' JOIN 'b.csv' USING (id))", "a.csv b.csv"),
    ],
)
def test_only_what_stands_for_a_table_is_a_file(sql, files):
    assert list(Query("query", "bg", sql).files(has_database=False)) == files.split()


@given(st.text("';-/*$\"\\ e\n", max_size=12))
def test_nothing_in_a_string_ends_a_statement(text):
    literal = text.replace("'", "''")
    assert rows_of(f"SELECT 1 AS id, length('{literal}') AS x; -- it's done") == {1: len(text)}


@pytest.mark.parametrize("odd", ["08", "pending"])
def test_quantities_that_a_query_sees_as_text_are_a_warning(odd):
    Path("a.csv").write_text(f"id,zip,n\n1,01234,9\n1,00500,120\n1,10115,{odd}\n")
    query = "sql:SELECT id, max(zip) AS zip, length(max(n)) AS x FROM 'a.csv' GROUP BY id"
    (warning,) = unitdelta.attribute(query, query, model="expr:x").warnings
    assert f"column n is text, as it holds '{odd}'" in warning


def test_a_cast_is_never_left_to_guess_the_decimal_mark():
    Path("a.csv").write_text("id;x\na;1.250\nb;2.500\nc;750\nTotal;unknown\n")
    query = "SELECT id, x::DOUBLE AS x FROM 'a.csv' WHERE id <> 'Total'"
    assert "could have a decimal mark" in refusal(f"sql:{query}", "a.csv")
    assert rows_of(query, decimal=",") == {"a": 1250, "b": 2500, "c": 750}
    Path("a.csv").write_text("id;x\na;1,234\nb;2.500,125\nc;-\n")
    uncast = "SELECT * FROM 'a.csv' WHERE x <> '-'"
    assert rows_of(uncast, decimal=",") == {"a": 1.234, "b": 2500.125}


def test_dates_beside_a_word_still_compare_as_dates():
    Path("a.csv").write_text("id,d,x\na,15/01/2024,1\nb,03/02/2024,2\nc,25/01/2024,4\nd,Total,7\n")
    assert rows_of("SELECT id, x FROM 'a.csv' WHERE d <> 'Total' AND d >= '2024-02-01'") == {"b": 2}


@pytest.mark.parametrize(
    "rows",
    [
        "N,a,1,100\nN,b,2,250\nN,Total,3,350\nS,a,4,400\nS,b,1,50\nS,Total,5,450\n",
        "N,a,1,100\nN,b,2,250\nS,a,4,400\nS,b,1,50\nS,c,3,30\nS,,11,830\n",
    ],
)
def test_a_sum_does_not_hide_a_row_of_totals(rows):
    Path("totals.csv").write_text(f"id,item,q,x\n{rows}")
    summed = "sql:SELECT id, 'total' AS s, sum(q) q, sum(x) AS x FROM 'totals.csv' {} GROUP BY id"
    assert "totals" in refusal(summed.format(""), summed.format(""), model="expr:x").split("csv")[1]
    filtered = summed.format("WHERE q > 0")
    warnings = unitdelta.attribute(filtered, filtered, model="expr:x").warnings
    assert any("Check that the query leaves it out" in warning for warning in warnings)


@pytest.mark.parametrize("written", ["GRÖSSE", "größe", "Gro\N{COMBINING DIAERESIS}ße"])
def test_a_columns_name_may_be_in_another_case_or_form(written):
    Path("a.csv").write_text("id,Größe\n1,4\n", encoding="utf-8")
    assert rows_of(f"SELECT id, {written} AS x FROM 'a.csv'") == {1: 4}


def test_files_keep_their_zone_on_a_duckdb_database():
    in_duckdb("shop.duckdb", "CREATE TABLE t (x INT)")
    late = pd.Timestamp("2025-03-31 23:30", tz="Pacific/Honolulu")
    pd.DataFrame({"id": [1], "sold": [late]}).to_parquet("a.parquet")
    months = "SELECT id, month(sold) AS x FROM 'a.parquet'"
    assert rows_of(months, database="duckdb:///shop.duckdb") == {1: 3}


@pytest.mark.parametrize("odd", ["'1'::BIGNUM", "'infinity'::TIMESTAMP_NS", "INTERVAL 1 YEAR"])
def test_a_duckdb_column_that_no_snapshot_can_hold_stops_only_a_run_that_reads_it(odd):
    query = f"SELECT 1 AS id, 2 AS x, {odd} AS odd"
    assert rows_of(query) == {1: 2}
    assert "Convert it in a query" in refusal(f"sql:{query}", f"sql:{query}", model="expr:odd")


def test_a_password_in_a_querys_text_is_not_recorded():
    text = "SELECT 1 AS id, 2 AS x, 'password = ''{}'' host=h' AS link, 1 has_password"
    text += " WHERE has_password=1"
    query = f"sql:{text.format('hunter2')}"
    result = unitdelta.attribute(query, query, model="expr:x")
    assert result.run["queries"][0]["text"] == text.format("***")
