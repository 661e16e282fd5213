"""Whole-process time on a small file."""

import sys
import tempfile

from benchmarks.measure import PSID, UNITDELTA, processes


def main():
    with tempfile.TemporaryDirectory() as folder:
        run = [UNITDELTA, "attribute", *PSID, "-o", folder]
        imports = [sys.executable, "-c", "import pandas, statsmodels.regression.linear_model"]
        commands = {"import": imports, "run": run, "help": [UNITDELTA, "attribute", "--help"]}
        costs = processes({**commands, "bootstrap": [*run, "--bootstrap", 200]}, 7)
    base, run, help, bootstrap = (cost.seconds for cost in costs.values())
    print(f"import pandas and statsmodels: {base:.2f} s")
    print(f"PSID run: {run:.2f} s, {run / base:.2f} times the import (target: at most 2)")
    print(f"--help: {help:.2f} s, {help / base:.2f} times the import (target: at most 0.5)")
    print(
        f"--bootstrap 200: {bootstrap:.2f} s, {bootstrap / run:.2f} times the run (target: "
        "at most 2)"
    )
