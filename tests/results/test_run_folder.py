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

# Scores normally while it is examined; in a worker process it does what the test asks.
WORKER_MODEL = """
import multiprocessing, os, pathlib, time
def f(d):
    if multiprocessing.parent_process():
        pathlib.Path(f"worker-{{os.getpid()}}").touch()
        {action}
    return d.prod(axis=1)
"""


@pytest.fixture
def earlier():
    attribute(*PSID, out="run", by="union", report=True)
    Path("run/notes.txt").write_text("mine")
    return contents("run")


def unchanged(earlier):
    return contents("run") == earlier and sorted(os.listdir("run")) == sorted(earlier)


def test_a_new_run_replaces_all_of_ours_and_none_of_theirs(earlier):
    attribute(*PSID, out="run", format="parquet", no_values=True)
    assert sorted(os.listdir("run")) == [
        "bridge.csv",
        "excluded.csv",
        "notes.txt",
        "run.json",
        "summary.csv",
        "units.parquet",
    ]
    Path("run/segments.csv").write_text("mine")
    Path("run/report.html").write_text("mine")
    attribute(*PSID, out="run")
    assert [
        Path("run", name).read_text() for name in ("notes.txt", "segments.csv", "report.html")
    ] == ["mine"] * 3
    assert cli("report", "run", cwd=".").returncode == 2


@pytest.mark.parametrize("name", ["summary.csv", "run.json"])
def test_a_file_that_is_not_ours_is_not_replaced(name, earlier):
    Path("run", name).write_text('{"edited": true}')
    before = contents("run")
    with pytest.raises(UnitdeltaError, match="is in the way"):
        attribute(*PSID, out="run")
    assert unchanged(before)


def test_an_input_is_never_overwritten(earlier):
    with pytest.raises(UnitdeltaError, match="is an input of this run"):
        attribute("run/units.csv", "run/units.csv", model="expr:delta", out="run", format="parquet")
    assert unchanged(earlier)


def test_a_full_disk_leaves_the_earlier_run_whole(earlier):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    for format in ("csv", "parquet"):
        done = cli("attribute", *PSID, "-o", "run", "--format", format, cwd=".", preexec_fn=limit)
        assert done.returncode == 2 and done.stderr.startswith("error: Cannot write to run")
        assert "Traceback" not in done.stderr and unchanged(earlier)


def start(action, tmp_path):
    Path("m.py").write_text(WORKER_MODEL.format(action=action))
    Path("temp").mkdir()
    arguments = [
        "attribute",
        *save(".", *normal_pair(4000, 9)[:2]),
        "--model",
        "m.py:f",
        "-j",
        "2",
        "-o",
        "run",
    ]
    env = environment(TMPDIR=str(tmp_path / "temp"), JOBLIB_TEMP_FOLDER=str(tmp_path / "temp"))
    return subprocess.Popen(
        [*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, env=env, start_new_session=True
    )


def workers_of(process):
    deadline = time.monotonic() + 120
    while len(list(Path().glob("worker-*"))) < 2:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.05)
    return psutil.Process(process.pid).children(recursive=True)


def all_gone(processes):
    return all(
        p.status() == psutil.STATUS_ZOMBIE for p in psutil.wait_procs(processes, timeout=10)[1]
    )


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGTERM)],
)
@pytest.mark.sweep
def test_signals_leave_no_workers_or_temporary_files(send, number, earlier, tmp_path):
    process = start("time.sleep(600)", tmp_path)
    children = workers_of(process)
    send(process.pid, number)
    errors = process.communicate(timeout=60)[1]
    assert (process.returncode, errors) == (128 + number, "error: Interrupted.\n")
    assert all_gone(children) and unchanged(earlier) and os.listdir("temp") == []


def test_a_killed_run_leaves_the_earlier_one_and_no_workers(earlier, tmp_path):
    process = start("time.sleep(600)", tmp_path)
    children = workers_of(process)
    process.kill()
    process.wait()
    assert all_gone(children) and contents("run") == earlier
    process.stderr.close()
    attribute(*PSID, out="run")
    assert not list(Path("run").glob(".*"))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("os._exit(1)", "A worker process died"),
        ("raise OSError('no licence')", "failed: OSError: no licence"),
    ],
)
def test_a_failure_in_a_worker_is_a_clear_error(action, message, earlier, tmp_path):
    process = start(action, tmp_path)
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == 2 and message in errors and "Traceback" not in errors
    assert unchanged(earlier)


KILLED_AT_RENAME = """
import os, sys, unitdelta
left, rename = int(sys.argv[1]), os.replace
def replace(*paths):
    global left
    left -= 1
    rename(*paths) if left else os.kill(os.getpid(), 9)
os.replace = replace
unitdelta.attribute(*sys.argv[2:], model="expr:weeks", out="run")
"""


@pytest.mark.parametrize("renames", [1, 2, 3, 6, 10, 13])
@pytest.mark.sweep
def test_a_kill_during_the_swap_never_leaves_a_mix(renames, earlier):
    done = subprocess.run([sys.executable, "-c", KILLED_AT_RENAME, str(renames), *PSID])
    assert done.returncode == -signal.SIGKILL
    visible = {name: data for name, data in contents("run").items() if not name.startswith(".")}
    assert visible == earlier or "run.json" not in visible
    assert cli("show", "run", cwd=".").returncode == 0
    assert_whole("run")
    assert (record_of("run")["fit"] is None) == (renames > 1)


def assert_whole(folder):
    record = record_of(folder)
    assert {name: Path(folder, name).stat().st_size for name in record["files"]} == record["files"]
    tables = {path.name for path in Path(folder).iterdir() if path.suffix in (".csv", ".parquet")}
    assert tables == set(record["files"])
    total = next(row["total"] for row in record["summary"] if row["cause"] == "delta")
    assert pd.read_csv(Path(folder, "units.csv"))["delta"].sum() == pytest.approx(total)


def test_racing_runs_leave_one_whole_run():
    script = (
        "import sys, unitdelta\nmodel, by, *files = sys.argv[1:]\n"
        "for _ in range(25): unitdelta.attribute(*files, model=model, by=by.split(), out='run')"
    )
    racers = [
        subprocess.Popen([sys.executable, "-c", script, model, by, *PSID])
        for model, by in (("expr:weeks", "union"), ("expr:experience", ""), ("expr:metro", ""))
    ]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert_whole("run")
    assert not list(Path("run").glob(".*"))
