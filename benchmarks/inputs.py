"""What inputs.csv adds to the plain command, and the time for a history of a thousand runs."""

import json
import shutil
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

import unitdelta
from benchmarks.measure import PSID, UNITDELTA, processes, write_snapshots

# The command, with or without the finding. A run samples its inputs only if a finding reads them.
PROGRAM = """
import sys
from unitdelta import cli, findings
if sys.argv.pop(1) == "without":
    findings.FINDINGS = tuple(kind for kind in findings.FINDINGS if "inputs" not in kind.tables)
cli.main()
"""
RUNS = 1000


def with_text(paths):
    """The same snapshots with text for their ids, and labels for five of their inputs."""
    copies = [path.with_stem(f"text_{path.stem}") for path in paths]
    for path, copy in zip(paths, copies, strict=True):
        frame = pd.read_parquet(path)
        labels = {f"x{n}": "level " + frame[f"x{n}"].round().abs().astype(str) for n in range(5)}
        ids = "customer-" + frame["id"].astype(str)
        frame.assign(id=ids, **labels).to_parquet(copy)
    return copies


def overheads(folder):
    million = write_snapshots(folder, 10**6)
    panel = Path(PSID[0]).with_name("psid_panel.csv")
    jobs = {
        "attribute, the wage sample": (15, "attribute", *PSID),
        "series, the wage panel": (15, "series", panel, "--time", "year"),
        "attribute, 20,000 units": (15, "attribute", *write_snapshots(folder, 20_000)),
        "attribute, 200 inputs": (9, "attribute", *write_snapshots(folder, 5000, inputs=200)),
        "attribute, 1M units": (7, "attribute", *million),
        "attribute, 1M text ids": (7, "attribute", *with_text(million)),
        "compare, 1M rows": (7, "compare", *million, "--target", "y", "--id", "id"),
    }
    for name, (repeats, *arguments) in jobs.items():
        commands = {
            which: [sys.executable, "-c", PROGRAM, which, *arguments, "-q", "-o", folder / "run"]
            for which in ("without", "with")
        }
        without, with_inputs = processes(commands, repeats).values()
        extra = with_inputs.seconds / without.seconds - 1
        print(f"{name}: {without} without, {with_inputs} with; {extra:+.1%} (target: at most 5%)")


def history(folder):
    """Copies of one run of 20 inputs with three gates, each dated a day after the last."""
    gates = ["mean(delta) > 0.1", "psi(input_*) > 0.25", "fraction(left) > 0.1"]
    unitdelta.attribute(*write_snapshots(folder, 100), fail_if=gates, out=folder / "one")
    record = json.loads((folder / "one/run.json").read_text())
    for number in range(RUNS):
        day = date(2024, 1, 1) + timedelta(days=number)
        run = shutil.copytree(folder / "one", folder / f"runs/{day}")
        (run / "run.json").write_text(json.dumps(record | {"created": f"{day}T06:15:00+00:00"}))
    command = [UNITDELTA, "history", folder / "runs", "-o", folder / "history"]
    cost = processes({"history": command}, 3)["history"]
    megabytes = (folder / "history/history.html").stat().st_size / 1e6
    print(f"history of {RUNS:,} runs: {cost}, with a page of {megabytes:.1f} MB")


def main():
    with tempfile.TemporaryDirectory() as name:
        overheads(Path(name))
        history(Path(name))
