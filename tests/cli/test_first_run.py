"""A run that finds no compiled kernels, and the one after it."""

import os
import shutil
from pathlib import Path

import joblib
from helpers import ROOT, cli_as_it_is, normal_pair, save
from sklearn.tree import DecisionTreeRegressor


def test_only_the_first_run_compiles_and_says_so(tmp_path):
    """As in CI, the second run has a new copy of the package, and the first one's cache."""
    bg, fg, names = normal_pair(30, 4)
    joblib.dump(DecisionTreeRegressor().fit(bg[names], bg[names].sum(axis=1)), "tree.joblib")
    arguments = ["attribute", *save(".", bg, fg), "--model", "tree.joblib"]
    package = tmp_path / "installed" / "unitdelta"
    shutil.copytree(ROOT / "unitdelta", package)
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(package.parent)}

    def notes_on_compiling(out):
        done = cli_as_it_is(*arguments, "--out", out, cwd=".", env=env)
        assert done.returncode == 0
        return done.stderr.count("note: Compiling")

    assert notes_on_compiling("first") == 1
    for source in package.rglob("solvers/**/*.py"):
        os.utime(source)
    assert notes_on_compiling("second") == 0
    assert Path("first/units.csv").read_bytes() == Path("second/units.csv").read_bytes()

    # This file has no kernel of its own, but the tree walk is built from it.
    with open(package / "solvers/tree/forking.py", "a") as source:
        source.write("# another release\n")
    assert notes_on_compiling("upgraded") == 1
