"""Standard output and error: pipes, terminals, odd locales and models that print."""

import contextlib
import json
import os
import pty
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from helpers import COMMAND, PSID, cli, environment, panel, record_of, save

PRINTING_MODEL = """
import os
print("loading")
def f(rows):
    os.write(1, b"scoring")
    return rows["weeks"]
"""
COLOUR_CODE = b"\x1b[38;5;"

UNWRITABLE = "/dev/null/home"
ASCII_AND_NO_HOME = {
    "LC_ALL": "C",
    "PYTHONCOERCECLOCALE": "0",
    "PYTHONUTF8": "0",
    "HOME": UNWRITABLE,
    "XDG_CACHE_HOME": UNWRITABLE,
    "XDG_CONFIG_HOME": UNWRITABLE,
    # With this locator alone, numba finds nowhere to cache its kernel.
    "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator",
}


def test_json_is_alone_on_stdout_even_if_the_model_prints():
    """What the model prints goes to stderr, whether it uses Python's stream or the descriptor."""
    Path("m.py").write_text(PRINTING_MODEL)
    options = ["--model", "m.py:f", "--json", "--format", "parquet", "--no-values"]
    done = cli("attribute", *PSID, *options, cwd=".")
    printed = json.loads(done.stdout)
    assert printed == record_of("unitdelta-out")
    tables = {"units.parquet", "summary.csv", "excluded.csv", "bridge.csv", "inputs.csv"}
    assert set(printed["files"]) == tables
    assert "loading" in done.stderr
    assert not Path("__pycache__").exists()


def shown_on_a_terminal(**variables):
    """The bytes that a run sends to a terminal, with these environment variables."""
    reader, writer = pty.openpty()
    env = environment(TERM="xterm-256color", **variables)
    command = [*COMMAND, "attribute", *PSID]
    process = subprocess.Popen(command, stdout=writer, stderr=writer, env=env)
    os.close(writer)
    shown = b""
    with contextlib.suppress(OSError):  # how Linux ends a terminal's output
        while block := os.read(reader, 4096):
            shown += block
    os.close(reader)
    assert process.wait() == 0
    return shown


def test_progress_and_colour_appear_on_a_terminal():
    shown = shown_on_a_terminal()
    assert b"Attributing" in shown
    assert COLOUR_CODE in shown
    assert COLOUR_CODE not in shown_on_a_terminal(NO_COLOR="1")


def test_an_ascii_locale_and_no_writable_home():
    """As under cron: the summary falls back to ASCII, and the files stay in UTF-8."""
    snapshots = [frame.rename(columns={"a": "größe"}) for frame in panel()]
    files = save(".", *snapshots)
    done = cli("attribute", *files, "--fit", "gbm", "--report", cwd=".", env=ASCII_AND_NO_HOME)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.isascii()
    assert "###" in done.stdout
    assert record_of("unitdelta-out")["solver"] == "tree"
    assert "input_größe" in pd.read_csv("unitdelta-out/units.csv")


@pytest.mark.parametrize(("threshold", "code"), [(9, 0), (0, 1)])
def test_a_closed_pipe_leaves_the_verdict_alone(threshold, code):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "attribute", *PSID, "--fail-if", f"mean(delta) > {threshold}"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (code, b"")
