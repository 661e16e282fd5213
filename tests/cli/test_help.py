"""-h, --help, --version and shell completion."""

import re

import pytest
from helpers import cli

import unitdelta
from unitdelta.cli.descriptions import ANALYSES
from unitdelta.options import declared, flag

SCREEN_LINES = 24
SCREEN_COLUMNS = 80


def printed(*arguments):
    """What a successful command prints on a screen."""
    done = cli(*arguments, cwd=".", env={"COLUMNS": str(SCREEN_COLUMNS)})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def assert_fits_one_screen(page):
    lines = page.splitlines()
    assert len(lines) <= SCREEN_LINES
    assert [line for line in lines if len(line) > SCREEN_COLUMNS] == []


def test_the_programs_help_names_every_command_on_one_screen():
    page = printed("-h")
    assert_fits_one_screen(page)
    for command in (*ANALYSES, "show", "report"):
        assert f" {command} " in page


@pytest.mark.parametrize("command", ANALYSES)
def test_short_help_has_what_most_runs_need_on_one_screen(command):
    """That is the question, the arguments, the common options, an example and where to read on."""
    page = printed(command, "-h")
    assert_fits_one_screen(page)
    lines = page.splitlines()
    assert lines[0] == ANALYSES[command].question
    for argument in ANALYSES[command].arguments:
        assert f"\n  {argument.name.upper()} " in page
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", page, re.MULTILINE)
    assert listed == [flag(option.name) for option in declared(command) if option.spec.common]
    assert f"Example: unitdelta {command} " in page
    assert lines[-1].endswith(f"unitdelta {command} --help")


def test_short_help_may_follow_other_arguments():
    assert printed("attribute", "nowhere.csv", "--total", "-h") == printed("attribute", "-h")


@pytest.mark.parametrize("command", ANALYSES)
def test_full_help_has_every_option_in_its_groups_panel(command):
    """It also has each example once, and no type beside a switch."""
    page = printed(command, "--help")
    panels = dict(re.findall(r"╭─ (.*?) ─+╮\n(.*?)╰", page, re.DOTALL))
    for option in declared(command):
        assert f"│ {flag(option.name)} " in panels[option.panel]
    assert page.index("Columns") < page.index("Models") < page.index("Examples:")
    for example in ANALYSES[command].examples:
        assert page.count(f"unitdelta {command} {example}") == 1
    assert "<bool>" not in page


@pytest.mark.parametrize("arguments", ["-h", "attribute -h", "attribute --help", "--version"])
def test_help_and_version_load_nothing_heavy(arguments):
    done = cli(*arguments.split(), cwd=".", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in loaded
    assert not loaded & {"pandas", "numpy", "pyarrow", "sklearn"}


def test_the_version():
    assert printed("--version") == f"unitdelta {unitdelta.__version__}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("unitdelta attr", "attribute"),
        ("unitdelta attribute --method c", "coarse"),
        ("unitdelta attribute --boot", "--bootstrap"),
        ("unitdelta attribute -h --boot", "--bootstrap"),
    ],
)
def test_shell_completion(typed, offered):
    """It offers commands, choices, and the options that -h leaves out."""
    last_word = len(typed.split()) - 1
    request = {
        "_UNITDELTA_COMPLETE": "complete_bash",
        "COMP_WORDS": typed,
        "COMP_CWORD": str(last_word),
    }
    assert cli(cwd=".", env=request).stdout.split() == [offered]
