"""The layout, the public surface, the wheel and the docs."""

import ast
import doctest
import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer.main
from helpers import PSID, ROOT, cli, environment
from shown import in_every_format

import unitdelta
from unitdelta import api, findings, limits, result
from unitdelta.cli.commands import app
from unitdelta.mechanisms.expression_values import FUNCTIONS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BASE = {"causes", "storage", "merging", "records", "errors", "arrays", "limits", "notes", "options"}
BASE |= {"database_uri", "inline_queries", "memory", "compile_notice"}
MAY_IMPORT = {
    "solvers": set(),
    "execution": set(),
    "snapshots": {"execution"},
    "mechanisms": {"snapshots", "solvers", "execution"},
    "metrics": set(),
    "figures": {"snapshots", "metrics"},
    "games": {"mechanisms", "snapshots", "solvers", "execution", "figures"},
    "sections": set(),
    "drift": {"snapshots", "sections"},
    "comparing": {
        *("games", "mechanisms", "snapshots", "solvers", "execution", "figures", "metrics"),
    },
    "findings": {
        "drift",
        "figures",
        "sections",
        "snapshots",
        "comparing",
        "metrics",
        "solvers",
        "execution",
    },
    "runfolder": {"findings", "snapshots", "execution"},
    "views": {"findings", "runfolder", "sections"},
    "engine": {
        *("games", "mechanisms", "snapshots", "solvers", "execution"),
        *("figures", "findings", "runfolder", "metrics"),
    },
    "commands": {
        *("engine", "comparing", "games", "mechanisms", "snapshots"),
        *("figures", "findings", "runfolder", "metrics"),
    },
    "past_runs": {"findings", "runfolder", "sections", "views", "figures", "snapshots", "gates"},
    "cli": {"pipeline", "past_runs", "views", "runfolder", "findings", "sections"},
}


def imported_by(paths):
    modules = set()
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                modules |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
    return modules


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    modules = imported_by((ROOT / "unitdelta" / package).rglob("*.py"))
    ours = {name.split(".")[1] for name in modules if name.startswith("unitdelta.")}
    assert ours <= BASE | MAY_IMPORT[package] | {package}
    assert package != "solvers" or not any(name.startswith("pandas") for name in modules)


def test_a_format_knows_no_finding():
    formats = [path for path in (ROOT / "unitdelta/views").rglob("*.py") if path.stem != "outline"]
    known = {name for name in imported_by(formats) if name.startswith("unitdelta.findings")}
    assert known == {"unitdelta.findings.shared.finished_run.FinishedRun"}


@pytest.mark.parametrize("module", [api, result], ids=lambda module: module.__name__)
def test_the_docstrings_examples_run(module):
    Path("sample_data").symlink_to(ROOT / "sample_data")
    outcome = doctest.testmod(module, extraglobs={"unitdelta": unitdelta})
    assert outcome.attempted > 5 and not outcome.failed


def test_only_deliberate_names_are_public():
    assert dir(unitdelta) == [
        "Result",
        "UnitdeltaError",
        "__version__",
        "attribute",
        "causal",
        "compare",
        "explain",
        "history",
        "load",
        "review",
        "series",
    ]
    public = {name for name in vars(unitdelta.Result) if not name.startswith("_")}
    assert public == {
        "units",
        "summary",
        "excluded",
        "segments",
        "direct",
        "bridge",
        "ledger",
        "hotspots",
        "table",
        "to_shap",
        "run",
        "warnings",
        "passed",
        "plot",
    }
    assert (
        inspect.signature(unitdelta.attribute).parameters["bg_model"].kind
        is inspect.Parameter.KEYWORD_ONLY
    )


def test_the_library_is_silent_and_leaves_no_trace(capfd):
    np.random.seed(0)
    unitdelta.attribute(*PSID, fit="gbm", bootstrap=2)
    unitdelta.explain(
        *PSID, model="expr:weeks * experience", reference="conditional", reference_size=9
    )
    assert np.random.random() == np.random.RandomState(0).random()
    assert capfd.readouterr() == ("", "") and not list(Path().iterdir())
    with pytest.raises(unitdelta.UnitdeltaError, match="Did you mean budget"):
        unitdelta.attribute(*PSID, budgett=5)


def test_the_wheel_works_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert all(
            name.startswith("unitdelta") and not name.endswith(".csv") for name in wheel.namelist()
        )
        wheel.extractall("site")
    done = cli(
        "attribute",
        *PSID,
        "--report",
        cwd=tmp_path,
        env={"PYTHONPATH": "site", "PYTHONVERBOSE": "1"},
    )
    assert done.returncode == 0 and str(ROOT / "unitdelta") not in done.stderr


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests" / "released").iterdir()), ids=lambda path: path.name
)
def test_released_formats_still_open(folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    assert "rose by 28.0" in cli("show", "run", "007", cwd=".").stdout
    (shown,) = json.loads(cli("show", "run", "007", "--json", cwd=".").stdout)["units"]
    causes = [shown["rows"][0][cause] for cause in ("mechanism", "input_a", "input_b")]
    assert causes == pytest.approx([7.5, 11, 9.5])
    assert cli("report", "run", cwd=".").returncode == 0
    assert cli("attribute", "--config", "job.toml", cwd=".").returncode == 0
    for table in (folder / "run").glob("*.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(f"run/{table.name}"), pd.read_csv(table))


def test_a_format_1_explanation_keeps_its_reference():
    folder = ROOT / "tests" / "released" / "1" / "explained"
    assert "Marginal, on all 3 background rows." in cli("show", folder, cwd=".").stdout
    typical_a = (1 + 2 + 1) / 3
    assert f"a         {typical_a:.6g}  3" in cli("show", folder, "007", cwd=".").stdout


def flags():
    program = typer.main.get_command(app)
    commands = [program, *program.commands.values()]
    return {
        flag
        for command in commands
        for option in command.params
        for flag in option.opts
        if flag[0] == "-"
    }


def test_every_option_limit_and_function_is_documented():
    def page(name):
        return (ROOT / "docs" / name).read_text(encoding="utf-8")

    assert flags() - set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", page("options.md"))) == set()
    assert all(
        f"| {value:,} |" in page("limits.md")
        for name, value in vars(limits).items()
        if name.isupper()
    )
    assert set(FUNCTIONS) - set(re.findall(r"\w+", page("models.md"))) == {"minimum", "maximum"}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_the_docs_examples_run_and_print_what_they_show(page):
    text, names = page.read_text(encoding="utf-8"), {}
    # Through a link, the ../build of a sample's config file would be the checkout's own.
    shutil.copytree(ROOT / "sample_data", "sample_data")
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if kind == "python":
            exec(block, names)
        elif kind == "toml":
            Path("job.toml").write_text(block)
            assert cli("attribute", "--config", "job.toml", cwd=".").returncode == 0
        elif kind == "console":
            for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                check_example(*example.splitlines())
        for command in re.findall(
            r"unitdelta (?:attribute|series|causal|explain|compare|review)(?:.|\n +--)*", block
        ):
            assert set(re.findall(r" (--[a-z-]+)", command)) <= flags()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = (
            re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            if anchor
            else []
        )
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings
        ]


def test_the_manuals_example_of_a_finding_follows_its_own_recipe(monkeypatch):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    example = {}
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], example)
    monkeypatch.setattr(findings, "FINDINGS", (*findings.FINDINGS, example["Unchanged"]))
    bg = pd.DataFrame({"id": range(4), "x": 1})
    options = {"model": "expr:x", "fail_if": "fraction(unchanged) > 0.7", "out": "run"}
    fg = bg.assign(x=[1, 1, 1, 2])
    assert "kept their output" not in repr(unitdelta.attribute(bg, fg, **options))
    assert not unitdelta.attribute(bg, fg, top=10, **options).passed
    for text in in_every_format(unitdelta.load("run")).values():
        assert "75.0% of the units kept their output." in text


def check_example(command, *shown):
    program, *arguments = shlex.split(command)
    start = [sys.executable] + ["-m", "unitdelta"] * (program == "unitdelta")
    done = subprocess.run(
        [*start, *arguments],
        capture_output=True,
        encoding="utf-8",
        env=environment(PYTHONIOENCODING="utf-8"),
    )
    assert done.returncode == any(line.startswith("gate failed") for line in shown), done.stderr
    assert [line for line in shown if line not in (done.stdout + done.stderr).splitlines()] == []
