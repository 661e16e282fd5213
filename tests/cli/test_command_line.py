"""The real command: what it writes and prints, and its exit codes."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import PSID, cli, record_of, save

import unitdelta

PHRASES_OF_THE_SUMMARY = [
    "rose by 0.576",
    "90.3%",
    "experience",
    "595 attributed",
    "R2 0.382",
    "Exact",
    "--target log_wage",
    "unitdelta-out",
]

# Runs the command line, with a step of the pipeline replaced by one that raises.
CRASHING_PROGRAM = """
import unitdelta.cli, unitdelta.commands.shared.unit_solving
def crash(*_, **__):
    raise {fault}
unitdelta.commands.shared.unit_solving.solve_step = crash
unitdelta.cli.main()
"""

# Text that a spreadsheet would run, that rich would style, or that a terminal would obey.
FORMULA_IDS = ["=1+1", "@cmd", "-2+3", "+x"]
OTHER_ODD_IDS = ["-5", "[bold]b[/bold]", "\x1b[2J", 'a,"b"\nc']
ODD_IDS = FORMULA_IDS + OTHER_ODD_IDS
ODD_COLUMN = "[/red]\x1b]0;x\x07"


def test_the_bare_command(tmp_path):
    """Without options, it prints a summary and writes the library's numbers to a folder."""
    done = cli("attribute", *PSID, cwd=tmp_path)
    assert done.returncode == 0
    assert done.stderr == ""
    for phrase in PHRASES_OF_THE_SUMMARY:
        assert phrase in done.stdout
    assert "\x1b" not in done.stdout

    folder = tmp_path / "unitdelta-out"
    tables = {"bridge.csv", "excluded.csv", "summary.csv", "units.csv", "values.parquet"}
    assert set(os.listdir(folder)) == tables | {"inputs.csv", "run.json"}
    written = pd.read_csv(folder / "units.csv", engine="pyarrow")
    np.testing.assert_array_equal(written, unitdelta.attribute(*PSID).units)
    assert (folder / "excluded.csv").read_text() == "id,reason\n"
    assert cli("show", folder.name, cwd=tmp_path).stdout == done.stdout


def test_a_failed_gate_exits_1_with_the_results_written():
    gates = ["--fail-if", "mean(delta) > 0.5", "--fail-if", "mean(delta) > 9"]
    done = cli("attribute", *PSID, "-q", *gates, cwd=".")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "gate failed: mean(delta) > 0.5: mean(delta) = 0.5756\n"
    assert [gate["failed"] for gate in record_of("unitdelta-out")["gates"]] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["attribute"], "No snapshot is given"),
        (["attribute", PSID[0], "nowhere.csv"], "nowhere.csv does not exist"),
        (["attribute", PSID[0]], "needs two snapshots"),
        (["attribute", *PSID, "--target", "wage"], "Did you mean log_wage?"),
        (["attribute", *PSID, "--method", "fast"], "--method cannot be 'fast'"),
        (["attribute", *PSID, "--no-such-flag"], "No such option"),
        (["attribute", *PSID, "--bg-model", "expr:weeks"], "go together"),
        (["attribute", *PSID, "--formula", "log_wage ~ ("], "cannot be read"),
        (["attribute", *PSID, "-o", ""], "--out is empty"),
        (["show", "."], "no run folder"),
    ],
)
def test_bad_usage_exits_2_and_writes_nothing(arguments, message):
    done = cli(*arguments, cwd=".")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert os.listdir() == []


@pytest.mark.parametrize("fault", ["KeyError(1)", "EOFError()", "BrokenPipeError(32, 'x')"])
@pytest.mark.parametrize("debug", [False, True])
def test_a_crash_exits_3_and_never_looks_like_a_gate(fault, debug):
    """Left to itself, Typer would exit with 1, as a failed gate does."""
    program = [sys.executable, "-c", CRASHING_PROGRAM.format(fault=fault)]
    arguments = ["attribute", *PSID, "--model", "expr:weeks"]
    if debug:
        arguments.append("--debug")
    done = subprocess.run([*program, *arguments], capture_output=True, text=True)
    assert done.returncode == 3
    assert ("Traceback" in done.stderr) == debug
    assert os.listdir() == []


@pytest.fixture
def odd_text_run():
    """The arguments of a run on Parquet files full of odd text. The units change by 1, 2, ..."""
    values = np.arange(len(ODD_IDS), dtype=float)
    bg = pd.DataFrame({"=id": ODD_IDS, ODD_COLUMN: values, "team": "=HYPERLINK(1)"})
    fg = bg.assign(**{ODD_COLUMN: 2 * values + 1})
    files = save(".", bg, fg, "parquet")
    return ["attribute", *files, "--model", f"expr:`{ODD_COLUMN}`", "--by", "team", "--top", "8"]


def test_users_text_cannot_control_the_terminal(odd_text_run):
    """Escape codes are spelled out, and rich's markup is shown as it is."""
    summary = cli(*odd_text_run, cwd=".").stdout
    assert "\x1b" not in summary
    assert "[bold]b[/bold]" in summary
    assert r"[/red]\x1b]0;x\x07" in summary

    error = cli(*odd_text_run, "--target", "\x1b[2J", cwd=".").stderr
    assert "\x1b" not in error


def test_users_text_is_no_formula_in_a_csv_and_reads_back(odd_text_run):
    """An apostrophe keeps a spreadsheet from running a cell, and `show` looks past it."""
    cli(*odd_text_run, "--format", "csv", cwd=".")
    units = pd.read_csv("unitdelta-out/units.csv", dtype=str)
    defused_ids = [f"'{text}" for text in FORMULA_IDS]
    assert units["'=id"].tolist() == defused_ids + OTHER_ODD_IDS
    segments = pd.read_csv("unitdelta-out/segments.csv")
    assert segments["team"][0] == "'=HYPERLINK(1)"

    shown = cli("show", "unitdelta-out", "--json", "--", *ODD_IDS, cwd=".").stdout
    deltas = [unit["rows"][0]["delta"] for unit in json.loads(shown)["units"]]
    assert deltas == list(range(1, 9))


def test_users_text_is_unchanged_in_parquet(odd_text_run):
    cli(*odd_text_run, cwd=".")
    units = pd.read_parquet("unitdelta-out/units.parquet")
    assert units["=id"].tolist() == ODD_IDS
