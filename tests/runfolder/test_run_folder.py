"""Nothing is lost: failures, full disks, signals, races and other people's files."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from helpers import COMMAND, PSID, cli, contents, environment, normal_pair, record_of, save

from unitdelta import UnitdeltaError, attribute

WORKERS = 2
FULL_DISK_BYTES = 20_000

# Scores normally while it is examined; in a worker process it does what the test asks.
WORKER_MODEL = """
import multiprocessing, os, pathlib, time
def f(rows):
    if multiprocessing.parent_process():
        pathlib.Path(f"worker-{{os.getpid()}}").touch()
        {action}
    return rows.prod(axis=1)
"""

# A run that kills itself in place of its nth rename. Its arguments are n and the snapshots.
KILLED_AT_RENAME = """
import os, signal, sys, unitdelta
renames_left = int(sys.argv[1])
rename = os.replace
def rename_or_die(*paths):
    global renames_left
    renames_left -= 1
    if not renames_left:
        os.kill(os.getpid(), signal.SIGKILL)
    rename(*paths)
os.replace = rename_or_die
unitdelta.attribute(*sys.argv[2:], model="expr:weeks", out="run")
"""

RUNS_AGAIN_AND_AGAIN = """
import sys, unitdelta
model, by, *snapshots = sys.argv[1:]
for _ in range(25):
    unitdelta.attribute(*snapshots, model=model, by=by.split(), out="run")
"""


@pytest.fixture
def earlier():
    """The contents of the folder `run`, which holds an earlier run and a file of the user's."""
    attribute(*PSID, out="run", by="union", report=True)
    Path("run/notes.txt").write_text("mine")
    return contents("run")


def assert_folder_holds(expected):
    assert contents("run") == expected
    assert set(os.listdir("run")) == set(expected)  # `contents` would miss an empty folder


def assert_folder_holds_one_whole_run():
    """The tables are those that run.json lists, with its sizes and its total."""
    folder = Path("run")
    record = record_of(folder)
    tables = [path for path in folder.iterdir() if path.suffix in (".csv", ".parquet")]
    assert {path.name: path.stat().st_size for path in tables} == record["files"]
    total = next(row["total"] for row in record["summary"] if row["cause"] == "delta")
    units = pd.read_csv(folder / "units.csv")
    assert units["delta"].sum() == pytest.approx(total)


def assert_no_staging_is_left():
    assert list(Path("run").glob(".*")) == []


def test_a_new_run_replaces_all_of_ours_and_none_of_theirs(earlier):
    """The user's files stay even under names that an earlier run used."""
    attribute(*PSID, out="run", format="parquet", no_values=True)
    tables = {"bridge.csv", "excluded.csv", "inputs.csv", "summary.csv", "units.parquet"}
    assert set(os.listdir("run")) == tables | {"run.json", "notes.txt"}

    Path("run/segments.csv").write_text("mine")
    Path("run/report.html").write_text("mine")
    attribute(*PSID, out="run")
    for name in ("notes.txt", "segments.csv", "report.html"):
        assert Path("run", name).read_text() == "mine"
    assert cli("report", "run", cwd=".").returncode == 2


@pytest.mark.parametrize("name", ["summary.csv", "run.json"])
def test_a_file_that_is_not_ours_is_not_replaced(name, earlier):
    Path("run", name).write_text('{"edited": true}')
    edited = contents("run")
    with pytest.raises(UnitdeltaError, match="is in the way"):
        attribute(*PSID, out="run")
    assert_folder_holds(edited)


def test_an_input_is_never_overwritten(earlier):
    with pytest.raises(UnitdeltaError, match="is an input of this run"):
        attribute("run/units.csv", "run/units.csv", model="expr:delta", out="run", format="parquet")
    assert_folder_holds(earlier)


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (FULL_DISK_BYTES, FULL_DISK_BYTES))


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_full_disk_leaves_the_earlier_run_whole(format, earlier):
    """A limit on the size of files stands in for the full disk."""
    arguments = ["attribute", *PSID, "-o", "run", "--format", format]
    env = {"PYTHONDONTWRITEBYTECODE": "1"}  # or Python would leave half-written bytecode behind
    done = cli(*arguments, cwd=".", env=env, preexec_fn=limit_file_size)
    assert done.returncode == 2
    assert done.stderr.startswith("error: Cannot write to run")
    assert "Traceback" not in done.stderr
    assert_folder_holds(earlier)


def start_run_whose_workers_do(action):
    """Start a run in a process group of its own, with its temporary files in `temp`."""
    Path("m.py").write_text(WORKER_MODEL.format(action=action))
    temp = Path("temp").absolute()
    temp.mkdir()
    env = environment(TMPDIR=str(temp), JOBLIB_TEMP_FOLDER=str(temp))
    files = save(".", *normal_pair(4000, 9)[:2])
    command = [*COMMAND, "attribute", *files, "--model", "m.py:f", "-j", str(WORKERS), "-o", "run"]
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=env, start_new_session=True
    )


def children_once_at_work(process):
    """Wait until every worker has called the model, and return all the run's child processes."""
    deadline = time.monotonic() + 120
    while len(list(Path().glob("worker-*"))) < WORKERS:
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return psutil.Process(process.pid).children(recursive=True)


def assert_all_end(processes):
    _gone, remaining = psutil.wait_procs(processes, timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in remaining)


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGTERM)],
)
@pytest.mark.sweep
def test_signals_leave_no_workers_or_temporary_files(send, number, earlier):
    """Ctrl-C reaches the whole group, and a scheduler may signal the group or the run alone."""
    process = start_run_whose_workers_do("time.sleep(600)")
    children = children_once_at_work(process)
    send(process.pid, number)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert errors == "error: Interrupted.\n"
    assert_all_end(children)
    assert_folder_holds(earlier)
    assert os.listdir("temp") == []


def test_a_killed_run_leaves_the_earlier_one_and_no_workers(earlier):
    """It cannot remove its staging folder, so the next run does."""
    process = start_run_whose_workers_do("time.sleep(600)")
    children = children_once_at_work(process)
    process.kill()
    process.wait()
    assert_all_end(children)
    assert contents("run") == earlier
    process.stderr.close()

    attribute(*PSID, out="run")
    assert_no_staging_is_left()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("os._exit(1)", "A worker process died"),
        ("raise OSError('no licence')", "failed: OSError: no licence"),
    ],
)
def test_a_failure_in_a_worker_is_a_clear_error(action, message, earlier):
    process = start_run_whose_workers_do(action)
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 2
    assert message in errors
    assert "Traceback" not in errors
    assert_folder_holds(earlier)


@pytest.mark.parametrize("fatal_rename", [1, 2, 3, 6, 10, 13])
@pytest.mark.sweep
def test_a_kill_during_the_swap_never_leaves_a_mix(fatal_rename, earlier):
    """The first rename commits the run. After that, whoever opens the folder completes the swap."""
    done = subprocess.run([sys.executable, "-c", KILLED_AT_RENAME, str(fatal_rename), *PSID])
    assert done.returncode == -signal.SIGKILL
    visible = {name: data for name, data in contents("run").items() if not name.startswith(".")}
    assert visible == earlier or "run.json" not in visible

    assert cli("show", "run", cwd=".").returncode == 0
    assert_folder_holds_one_whole_run()
    holds_the_new_run = record_of("run")["fit"] is None  # only the earlier run fitted its models
    assert holds_the_new_run == (fatal_rename > 1)


def test_racing_runs_leave_one_whole_run():
    """The runs differ in their numbers and in their tables, so a mix of them would show."""
    racers = []
    for model, by in (("expr:weeks", "union"), ("expr:experience", ""), ("expr:metro", "")):
        command = [sys.executable, "-c", RUNS_AGAIN_AND_AGAIN, model, by, *PSID]
        racers.append(subprocess.Popen(command))
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert_folder_holds_one_whole_run()
    assert_no_staging_is_left()
