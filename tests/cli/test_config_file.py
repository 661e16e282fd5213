"""--config: its paths, its errors, and how flags combine with it."""

from pathlib import Path

import pytest
from helpers import cli, panel, record_of, save

SETTINGS = """
bg = "bg.csv"
fg = "fg.csv"
model = "m.py:f"
out = "run"
top = 2
by = ["flag"]
quiet = true
fail-if = ["mean_abs(delta) > 0"]
no_values = true
"""


@pytest.fixture
def config():
    """A config file that lies with its snapshots and model, outside the working folder."""
    job = Path("job")
    job.mkdir()
    save(job, *panel())
    (job / "m.py").write_text("def f(rows): return rows['a']")
    path = job / "job.toml"
    path.write_text(SETTINGS)
    return path


def test_paths_are_relative_to_the_file_and_flags_win(config):
    """The file's own gate would fail, so the exit code shows that the flag replaced it."""
    flags = ["--top", "3", "--fail-if", "mean(delta) > 99"]
    done = cli("attribute", "--config", config, *flags, cwd=".")
    assert (done.returncode, done.stdout) == (0, "")
    assert "replaces the rules in job/job.toml" in done.stderr
    options = record_of("job/run")["options"]
    assert options["top"] == 3
    assert options["by"] == ["flag"]
    assert options["no_values"] is True


def test_one_typed_snapshot_is_not_paired_with_one_from_the_file(config):
    done = cli("attribute", "job/fg.csv", "--config", config, cwd=".")
    assert "names both snapshots" in done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [("bugdet = 5", "Did you mean budget?"), ("seed = 'x'", "--seed takes"), ("seed =", "TOML")],
)
def test_a_bad_line_is_a_clear_error(line, message, config):
    config.write_text(SETTINGS + line)
    done = cli("attribute", "--config", config, cwd=".")
    assert done.returncode == 2
    assert message in done.stderr
