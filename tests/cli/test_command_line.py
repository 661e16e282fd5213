"""The real command: streams, exit codes, config files and what it prints."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import COMMAND, PSID, cli, environment, normal_pair, panel, record_of, save

import unitdelta


def test_the_bare_command(tmp_path):
    done = cli("attribute", *PSID, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    for phrase in (
        "rose by 0.576",
        "90.3%",
        "experience",
        "595 attributed",
        "R2 0.382",
        "Exact",
        "--target log_wage",
        "unitdelta-out",
    ):
        assert phrase in done.stdout
    assert "\x1b" not in done.stdout
    folder = tmp_path / "unitdelta-out"
    assert sorted(os.listdir(folder)) == [
        "bridge.csv",
        "excluded.csv",
        "run.json",
        "summary.csv",
        "units.csv",
        "values.parquet",
    ]
    written = pd.read_csv(folder / "units.csv", engine="pyarrow")
    np.testing.assert_array_equal(written, unitdelta.attribute(*PSID).units)
    assert (folder / "excluded.csv").read_text() == "id,reason\n"
    assert cli("show", folder.name, cwd=tmp_path).stdout == done.stdout


def test_json_is_alone_on_stdout_even_if_the_model_prints(tmp_path):
    Path("m.py").write_text(
        "import os\nprint('loading')\ndef f(d):\n    os.write(1, "
        "b'scoring')\n    return d['weeks']\n"
    )
    done = cli(
        "attribute",
        *PSID,
        "--model",
        "m.py:f",
        "--json",
        "--format",
        "parquet",
        "--no-values",
        cwd=tmp_path,
    )
    assert json.loads(done.stdout) == record_of("unitdelta-out")
    files = {"units.parquet", "summary.csv", "excluded.csv", "bridge.csv"}
    assert set(json.loads(done.stdout)["files"]) == files
    assert "loading" in done.stderr and not Path("__pycache__").exists()


def test_a_failed_gate_exits_1_with_the_results_written(tmp_path):
    done = cli(
        "attribute",
        *PSID,
        "-q",
        "--fail-if",
        "mean(delta) > 0.5",
        "--fail-if",
        "mean(delta) > 9",
        cwd=tmp_path,
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "gate failed: mean(delta) > 0.5: mean(delta) = 0.5756\n"
    assert [gate["failed"] for gate in record_of("unitdelta-out")["gates"]] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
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
def test_bad_usage_exits_2_and_writes_nothing(arguments, message, tmp_path):
    done = cli(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr
    assert os.listdir() == []


@pytest.mark.parametrize("fault", ["KeyError(1)", "EOFError()", "BrokenPipeError(32, 'x')"])
def test_a_crash_exits_3_and_never_looks_like_a_gate(fault):
    script = (
        "import unitdelta.cli, unitdelta.pipeline as s\n"
        f"def crash(*_, **__): raise {fault}\n"
        "s.findings = crash\nunitdelta.cli.main()"
    )
    for debug in ([], ["--debug"]):
        command = [
            sys.executable,
            "-c",
            script,
            "attribute",
            *PSID,
            "--model",
            "expr:weeks",
            *debug,
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr, os.listdir()) == (3, bool(debug), [])


def test_config_paths_are_relative_to_the_file_and_flags_win(tmp_path):
    job = tmp_path / "job"
    job.mkdir()
    save(job, *panel())
    (job / "m.py").write_text("def f(d): return d['a']")
    settings = 'bg = "bg.csv"\nfg = "fg.csv"\nmodel = "m.py:f"\nout = "run"\n'
    settings += 'top = 2\nby = ["flag"]\nquiet = true\n'
    (job / "job.toml").write_text(
        settings + 'fail-if = ["mean_abs(delta) > 0"]\nno_values = true\n'
    )
    done = cli(
        "attribute",
        "--config",
        "job/job.toml",
        "--top",
        "3",
        "--fail-if",
        "mean(delta) > 99",
        cwd=tmp_path,
    )
    assert (done.returncode, done.stdout) == (0, "")
    assert "replaces the rules in job/job.toml" in done.stderr
    assert "both" in cli("attribute", "job/fg.csv", "--config", "job/job.toml", cwd=tmp_path).stderr
    options = record_of(job / "run")["options"]
    assert (options["top"], options["by"], options["no_values"]) == (3, ["flag"], True)
    for line, message in (
        ("bugdet = 5", "Did you mean budget?"),
        ("seed = 'x'", "--seed takes"),
        ("seed =", "TOML"),
    ):
        (job / "job.toml").write_text(settings + line)
        done = cli("attribute", "--config", "job/job.toml", cwd=tmp_path)
        assert done.returncode == 2 and message in done.stderr


def test_help_and_version_load_nothing_heavy(tmp_path):
    done = cli("attribute", "--help", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--bg-model" in done.stdout and "typer" in loaded
    assert not loaded & {"pandas", "numpy", "pyarrow", "sklearn"}
    assert cli("--version", cwd=tmp_path).stdout == f"unitdelta {unitdelta.__version__}\n"


def test_shell_completion(tmp_path):
    words = {
        "_UNITDELTA_COMPLETE": "complete_bash",
        "COMP_WORDS": "unitdelta attribute --method c",
        "COMP_CWORD": "3",
    }
    assert cli(cwd=tmp_path, env=words).stdout.split() == ["coarse"]


def test_progress_and_colour_appear_on_a_terminal_only():
    def on_terminal(**env):
        reader, writer = pty.openpty()
        process = subprocess.Popen(
            [*COMMAND, "attribute", *PSID],
            stdout=writer,
            stderr=writer,
            env=environment(TERM="xterm-256color", **env),
        )
        os.close(writer)
        shown = b""
        try:
            while block := os.read(reader, 4096):
                shown += block
        except OSError:  # how Linux ends a terminal's output
            pass
        os.close(reader)
        assert process.wait() == 0
        return shown

    shown = on_terminal()
    assert b"Attributing" in shown and b"\x1b[38;5;" in shown
    assert b"\x1b[38;5;" not in on_terminal(NO_COLOR="1")


def test_an_ascii_locale_and_no_writable_home(tmp_path):
    bg, fg = (frame.rename(columns={"a": "größe"}) for frame in panel())
    blocked = "/dev/null/home"
    env = {
        "LC_ALL": "C",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONUTF8": "0",
        "HOME": blocked,
        "XDG_CACHE_HOME": blocked,
        "XDG_CONFIG_HOME": blocked,
    }
    # With this locator alone, numba finds nowhere to cache its kernel.
    env["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserWideCacheLocator"
    done = cli("attribute", *save(".", bg, fg), "--fit", "gbm", "--report", cwd=tmp_path, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.isascii() and "###" in done.stdout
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


def test_users_text_stays_text(tmp_path):
    ids = ["=1+1", "@cmd", "-2+3", "-5", "+x", "[bold]b[/bold]", "\x1b[2J", 'a,"b"\nc']
    name = "[/red]\x1b]0;x\x07"
    bg = pd.DataFrame({"=id": ids, name: np.arange(8.0), "team": "=HYPERLINK(1)"})
    files = save(".", bg, bg.assign(**{name: 2 * bg[name] + 1}), "parquet")
    arguments = ["attribute", *files, "--model", f"expr:`{name}`", "--by", "team", "--top", "8"]
    shown = cli(*arguments, "--format", "csv", cwd=tmp_path).stdout
    assert "\x1b" not in shown and "[bold]b[/bold]" in shown and r"[/red]\x1b]0;x\x07" in shown
    units = pd.read_csv("unitdelta-out/units.csv", dtype=str)
    assert units["'=id"].tolist() == ["'=1+1", "'@cmd", "'-2+3", "-5", "'+x", *ids[5:]]
    assert pd.read_csv("unitdelta-out/segments.csv")["team"][0] == "'=HYPERLINK(1)"
    found = json.loads(cli("show", "unitdelta-out", "--json", "--", *ids, cwd=tmp_path).stdout)[
        "units"
    ]
    assert [unit["rows"][0]["delta"] for unit in found] == list(range(1, 9))
    cli(*arguments, cwd=tmp_path)
    assert pd.read_parquet("unitdelta-out/units.parquet")["=id"].tolist() == ids
    assert "\x1b" not in cli(*arguments, "--target", "\x1b[2J", cwd=tmp_path).stderr


def test_a_long_run_says_how_long_at_once():
    Path("slow.py").write_text(
        "import time\ndef f(d):\n    time.sleep(len(d) / 2e4)\n    return d.prod(axis=1)\n"
    )
    files = save(".", *normal_pair(5000, 12)[:2])
    command = [*COMMAND, "attribute", *files, "--model", "slow.py:f", "-j", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        line = process.stderr.readline()
        process.terminate()
    assert line.startswith("note: This will take about ") and "--budget" in line


def test_help_has_panels_examples_and_no_types():
    shown = cli("attribute", "--help", cwd=".").stdout
    assert shown.index("Columns") < shown.index("Models") < shown.index("Examples:")
    assert shown.count("unitdelta attribute last.csv") == 1 and "<bool>" not in shown
