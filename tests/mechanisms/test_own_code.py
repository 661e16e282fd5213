"""Two versions of a model that ship modules of one name each run their own."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}

import distributed
import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import cli
from sklearn.linear_model import LinearRegression

from unitdelta import UnitdeltaError, attribute
from unitdelta.engine import chunks
from unitdelta.execution import local

pytestmark = [pytest.mark.xdist_group("own code"), pytest.mark.filterwarnings("ignore")]

ROWS = pd.DataFrame({"id": [1, 2, 3], "x": [1.0, 2.0, 3.0]})

# A lock cannot be pickled, so this module reaches a worker only by being imported there.
FEATURES = """
import functools, threading
LOCK = threading.Lock()

@functools.cache
def factor():
    return {factor}

def scale(rows):
    with LOCK:
        return rows * factor()

class Scorer:
    def predict(self, rows):
        return scale(rows["x"])
"""

SCRIPTS = {
    "function": "import feat\ndef model(rows): return feat.scale(rows['x'])",
    "late import": "def model(rows):\n import feat\n return feat.scale(rows['x'])",
    "object": "import feat\nclass M:\n def predict(s, d): return feat.scale(d['x'])\nmodel = M()",
    "package": "from pack.feat import Scorer\nmodel = Scorer()",
    "folder with no init": "from src.feat import Scorer\nmodel = Scorer()",
    "folder put on the path": (
        "import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/src')\n"
        "def model(rows):\n import inner\n return inner.scale(rows['x'])"
    ),
    "folder taken off the path": (
        "import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/src')\n"
        "from inner import Scorer\nsys.path.pop(0)\nmodel = Scorer()"
    ),
    "processes of its own": (
        "import feat\nfrom joblib import Parallel, delayed\n"
        "def model(rows): return Parallel(2)(delayed(feat.scale)(x) for x in rows['x'])"
    ),
    "pandas accessor": (
        "import feat, pandas as pd\n@pd.api.extensions.register_dataframe_accessor('shipped')\n"
        "class Features:\n def __init__(self, rows): self.x = feat.scale(rows['x'])\n"
        "def model(rows): return rows.shipped.x"
    ),
    "pickle opened late": (
        "import joblib, os\ndef model(rows):\n"
        " return joblib.load(os.path.dirname(__file__) + '/scorer.pkl').predict(rows)"
    ),
}

# Both versions save the very same bytes, since a pickle holds only the names of its code.
TRAINING = """
import cloudpickle, joblib, mlflow, pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
import feat

X = pd.DataFrame({"x": [0.0, 1.0]})
line = LinearRegression().fit(X, X["x"])
pipeline = make_pipeline(FunctionTransformer(feat.scale).fit(X), line)
wrapped = TransformedTargetRegressor(func=abs, inverse_func=feat.scale, check_inverse=False)

def late(rows):
    import feat
    return feat.scale(rows["x"])

class Pyfunc(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return late(model_input)

joblib.dump(feat.Scorer(), "scorer.pkl")
joblib.dump(pipeline, "pipeline.pkl")
joblib.dump(wrapped.fit(X, X["x"]), "wrapped.pkl")
cloudpickle.dump(late, open("late.pkl", "wb"))
logged = {"code_paths": ["feat.py"], "pip_requirements": []}
mlflow.sklearn.save_model(pipeline, "mlflow-sklearn", serialization_format="pickle", **logged)
mlflow.pyfunc.save_model("mlflow-pyfunc", python_model=Pyfunc(), **logged)
mlflow.pyfunc.save_model("mlflow-code", python_model="from_code.py", **logged)
"""

FROM_CODE = """
import mlflow, feat
class Model(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return feat.scale(model_input["x"])
mlflow.models.set_model(Model())
"""

SPECS = [
    *(f"{kind}.py:model" for kind in SCRIPTS),
    *("scorer.pkl", "pipeline.pkl", "wrapped.pkl", "late.pkl"),
    *("mlflow-sklearn", "mlflow-pyfunc", "mlflow-code"),
]


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Two folders that differ only in that one multiplies by 1 and the other by 2."""
    folders = [tmp_path_factory.mktemp(name) for name in ("v1", "v2")]
    for factor, folder in enumerate(folders, 1):
        copies = ["feat.py", "pack/feat.py", "src/feat.py", "src/inner.py"]
        files = dict.fromkeys(copies, FEATURES.format(factor=factor))
        files |= {f"{kind}.py": source for kind, source in SCRIPTS.items()}
        files |= {"pack/__init__.py": "", "from_code.py": FROM_CODE}
        files["src/bundled-1.0.dist-info/METADATA"] = ""  # as pip install --target leaves
        for name, source in files.items():
            write(folder / name, source)
        subprocess.run([sys.executable, "-c", TRAINING], cwd=folder, check=True)
    return folders


@pytest.fixture(scope="module")
def address():
    settings = {"host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def in_processes(monkeypatch):
    """Even these few rows go to worker processes."""

    def eagerly(work, items, count, **settings):
        local.SharedWork.of(work)  # work that cannot travel would quietly stay in this process
        items = list(items)
        outcomes = local.map_chunks(work, items * 2, 2 * count, eager=True)
        yield from list(outcomes)[: len(items)]

    monkeypatch.setattr(chunks, "map_chunks", eagerly)


def write(path, source):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(source)


def assert_doubled(old, new, **options):
    result = attribute(ROWS, bg_model=str(old), fg_model=str(new), input="x", **options)
    units = result.units.sort_values("id")
    np.testing.assert_allclose(units["prediction_bg"], [1, 2, 3])
    np.testing.assert_allclose(units["prediction_fg"], [2, 4, 6])
    np.testing.assert_allclose(units["mechanism"], [1, 2, 3])


@pytest.mark.parametrize("spec", SPECS)
def test_here(versions, spec):
    assert_doubled(versions[0] / spec, versions[1] / spec)


@pytest.mark.parametrize("spec", SPECS)
def test_in_worker_processes(versions, spec, in_processes):
    assert_doubled(versions[0] / spec, versions[1] / spec, jobs=2)


@pytest.mark.parametrize("spec", SPECS)
def test_on_a_cluster(versions, spec, address):
    assert_doubled(versions[0] / spec, versions[1] / spec, cluster=address, out="run")


def test_from_the_command_line_in_the_old_versions_folder(versions, tmp_path):
    ROWS.to_csv("rows.csv", index=False)
    models = ["--bg-model", "scorer.pkl", "--fg-model", versions[1] / "scorer.pkl"]
    done = cli("attribute", tmp_path / "rows.csv", *models, "-o", tmp_path / "run", cwd=versions[0])
    assert done.returncode == 0, done.stderr
    assert pd.read_csv("run/units.csv")["prediction_fg"].tolist() == [2, 4, 6]


def test_a_link_runs_the_code_beside_what_it_points_to(versions):
    Path("live.pkl").symlink_to(versions[1] / "scorer.pkl")
    assert_doubled(versions[0] / "scorer.pkl", "live.pkl")


def test_the_callers_modules_are_neither_used_nor_disturbed(versions, monkeypatch):
    write("mine/feat.py", FEATURES.format(factor=7))
    write("mine/inner.py", FEATURES.format(factor=7))
    monkeypatch.syspath_prepend("mine")
    mine = {name: importlib.import_module(name) for name in ("feat", "inner")}
    path = list(sys.path)
    script = "import os, sys\nsys.path.insert(0, {!r})\nfrom inner import Scorer\nmodel = Scorer()"
    write("new.py", script.format(str(versions[1] / "src")))
    try:
        assert_doubled(versions[0] / "scorer.pkl", "new.py:model")
    finally:
        assert {name: sys.modules.pop(name) for name in mine} == mine
    assert sys.path == path


def test_a_run_leaves_no_module_behind_for_the_next(versions):
    for factor, folder in enumerate(versions, 1):
        units = attribute(ROWS, ROWS, model=str(folder / "scorer.pkl")).units
        assert units["prediction_fg"].tolist() == [factor, 2 * factor, 3 * factor]
    assert "feat" not in sys.modules


def test_a_model_that_lacks_its_module_does_not_borrow_the_others(versions):
    Path("bare.pkl").write_bytes((versions[1] / "scorer.pkl").read_bytes())
    with pytest.raises(UnitdeltaError, match="(?s)bare.pkl.*'feat'.*beside the model"):
        assert_doubled(versions[0] / "scorer.pkl", "bare.pkl")


def test_a_shipped_copy_comes_before_an_installed_one(versions, monkeypatch):
    write("site/feat.py", FEATURES.format(factor=1))
    Path("site/feat-1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend("site")
    write("old/model.py", SCRIPTS["function"])
    try:
        assert_doubled("old/model.py:model", versions[1] / "function.py:model")
    finally:
        del sys.modules["feat"]


def test_files_that_are_only_named_after_libraries_are_not_run(tmp_path):
    for name in ("colorsys.py", "xgboost.py", "yaml.py", "lightgbm/__init__.py"):
        write(f"models/{name}", "raise SystemExit('a training script was run')")
    imports = "import colorsys, lightgbm, xgboost, yaml\n"
    write("models/score.py", imports + "def model(rows): return rows['x']")
    ROWS.to_csv("rows.csv", index=False)
    done = cli("attribute", *["rows.csv"] * 2, "--model", "models/score.py:model", cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_copies_of_a_pickle_with_no_code_of_its_own_are_one_model():
    for folder in ("a", "b"):
        write(f"{folder}/train.py", "")
        joblib.dump(LinearRegression().fit(ROWS[["x"]], ROWS["x"]), f"{folder}/model.pkl")
    result = attribute(ROWS, ROWS, bg_model="a/model.pkl", fg_model="b/model.pkl")
    assert result.run["models"] == ["a/model.pkl", "a/model.pkl"]


def test_a_worker_that_finds_other_code_stops_the_run(address):
    by_process = f"1 if __import__('os').getpid() == {os.getpid()} else 5"
    write("feat.py", FEATURES.format(factor=by_process))
    write("score.py", SCRIPTS["function"])
    with pytest.raises(UnitdeltaError, match="score.py:model gives other values in a worker"):
        attribute(ROWS, ROWS, model="score.py:model", cluster=address, out="run")


def test_a_model_that_a_worker_cannot_load_is_a_plain_error(address):
    write("feat.py", FEATURES.format(factor=2))
    fit = "smf.ols('id ~ feat.scale(x)', pd.DataFrame({'id': [1, 2, 4], 'x': [1, 2, 3]})).fit()"
    write("fit.py", f"import feat, pandas as pd, statsmodels.formula.api as smf\nmodel = {fit}")
    with pytest.raises(UnitdeltaError, match="worker process cannot load the model"):
        attribute(ROWS, ROWS, model="fit.py:model", cluster=address, out="run")
