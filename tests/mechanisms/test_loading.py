"""Model files and SPECs."""

import pickle
import subprocess
import sys
from pathlib import Path

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn.base
import skops.io
import statsmodels.formula.api as smf
import xgboost
from helpers import cli, panel, row, save
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

from unitdelta import UnitdeltaError, attribute

BG, FG = panel(100)
X, Y = BG[["b", "a"]], BG["y"]
CATBOOST = {"iterations": 5, "verbose": 0, "allow_writing_files": False}


def stopped_booster():
    model = xgboost.XGBRegressor(early_stopping_rounds=3)
    return model.fit(X, Y, eval_set=[(X, Y[::-1])], verbose=False)


@pytest.mark.parametrize(
    ("name", "make", "write"),
    [
        (
            "m.pkl",
            lambda: LinearRegression().fit(X, Y),
            lambda m, p: Path(p).write_bytes(pickle.dumps(m)),
        ),
        (
            "m.joblib",
            lambda: LinearRegression().fit(X, Y),
            lambda m, p: joblib.dump(m, p, compress=3),
        ),
        ("m.skops", lambda: sklearn.ensemble.RandomForestRegressor(3).fit(X, Y), skops.io.dump),
        ("m.json", stopped_booster, lambda m, p: m.save_model(p)),
        ("m.ubj", stopped_booster, lambda m, p: m.save_model(p)),
        (
            "m.txt",
            lambda: lightgbm.LGBMRegressor(verbose=-1).fit(X, Y),
            lambda m, p: m.booster_.save_model(p),
        ),
        (
            "m.cbm",
            lambda: catboost.CatBoostRegressor(loss_function="Poisson", **CATBOOST).fit(X, abs(Y)),
            lambda m, p: m.save_model(p),
        ),
        (
            "c.json",
            lambda: catboost.CatBoostRegressor(**CATBOOST).fit(X, Y),
            lambda m, p: m.save_model(p, format="json"),
        ),
        ("m.pickle", lambda: smf.ols("y ~ np.log(b + 1) + a", BG).fit(), lambda m, p: m.save(p)),
    ],
)
def test_model_files(name, make, write):
    model = make()
    write(model, name)
    Path("copy").write_bytes(Path(name).read_bytes())
    result = attribute(BG, FG, bg_model=name, fg_model="copy")
    np.testing.assert_allclose(
        result.units["prediction_fg"], model.predict(FG[["b", "a"]]), atol=1e-5
    )
    assert (result.units["mechanism"] == 0).all()
    assert result.warnings == []


def test_functions_in_scripts_and_modules():
    Path("pricing_rules.py").write_text("def price(d):\n    return d['a'] * d['b']\n")
    expected = attribute(BG, FG, model="expr:a * b").units
    for spec in ("pricing_rules.py:price", "pricing_rules:price"):
        pd.testing.assert_frame_equal(attribute(BG, FG, model=spec).units[list(expected)], expected)


def test_a_function_may_sort_or_edit_its_rows():
    def rude(frame):
        frame["a"] *= 2
        return frame.sort_values("b")["a"]

    np.testing.assert_allclose(
        attribute(BG, FG, model=rude).units["input_a"], 2 * (FG["a"] - BG["a"]), atol=1e-12
    )


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("2 * (`unit price` - n) / 4", 1.5),
        ("np.log(n) + max(n, 7, 3)", np.log(2) + 7),
        ("where(kind == 'new', n ** -1, 0)", 0.5),
        ("10 if 1 < n <= 2 and not kind != 'new' else 0", 10),
        ("-(N + 1) + clip(n, 0, 1)", -2),
    ],
)
def test_expressions(expression, value):
    unit = row(**{"unit price": 5, "n": 2, "kind": "new"})
    assert attribute(unit, unit, model=f"expr:{expression}").units["prediction_fg"][
        0
    ] == pytest.approx(value)


def test_an_undefined_output_skips_the_unit():
    bg, fg = (
        pd.DataFrame({"id": [1, 2, 3], "a": a, "b": b})
        for a, b in (([2, 2, 2], 1), ([3, 9, 3], [1, 5, 1]))
    )
    result = attribute(
        bg, fg, model="expr:log(a - b)"
    )  # only the mix of old a and new b is undefined
    assert result.excluded.to_numpy().tolist() == [
        [2, "skipped: the output is not a finite number"]
    ]


def test_a_model_of_a_logarithm_is_compared_with_the_targets_logarithm():
    bg, fg = (frame.assign(y=np.exp(frame["y"])) for frame in (BG, FG))
    units = attribute(bg, fg, model=smf.ols("np.log(y) ~ a", bg).fit(), target="y").units
    np.testing.assert_allclose(units["observed_fg"], FG["y"], atol=1e-12)


def test_a_classifiers_target_is_its_class():
    bg, fg = (frame.assign(y=np.where(frame["y"] > 2, "bad", "good")) for frame in (BG, FG))
    model = LogisticRegression().fit(X, bg["y"])
    result = attribute(bg, fg, model=model, target="y", target_class="bad")
    assert result.units["observed_fg"].tolist() == (fg["y"] == "bad").tolist()
    assert result.run["output"] == "the probability of y = bad"


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("missing.pkl", {}, "missing.pkl does not exist"),
        ("expr:a +", {}, "not a valid expression"),
        ("expr:a ^ 2", {}, r"power as \*\*"),
        ("expr:__import__('os')", {}, "has no function __import__"),
        ("expr:log(a, 2)", {}, r"gives log 2 arguments, but it takes 1(.|\n)*log\(x\) / log"),
        ("expr:clip(a, 0)", {}, r"gives clip 2 arguments, but it takes 3(.|\n)*x, low, high"),
        ("expr:round(a, 1, 2)", {}, "gives round 3 arguments, but it takes 1 or 2"),
        ("expr:a + min()", {}, "gives min 0 arguments, but it takes 1 or more"),
        ("expr:a.real", {}, "uses Attribute"),
        ("expr:aa", {}, "no column aa(.|\n)*Did you mean a"),
        ("expr:region * 2 + a", {}, "failed"),
        ("no_such_module:f", {}, "No module named 'no_such_module'"),
        ({"a": 1}, {}, "holds a dict, which is no model"),
        (LinearRegression(), {}, "is not fitted"),
        (LinearRegression().fit(X.to_numpy(), Y), {}, "array of 2 columns without names"),
        (
            LinearRegression().fit(X, Y),
            {"ignore": "a"},
            "reads a, which --input or --ignore leaves out",
        ),
        (LinearRegression().fit(X, Y), {"target_class": 1}, "is no classifier"),
        (LinearRegression().fit(X, np.c_[Y, Y]), {}, "one number per row"),
        (LogisticRegression().fit(X, BG["region"]), {}, "has 3 classes(.|\n)*north, south, west"),
        (LogisticRegression().fit(X, BG["region"]), {"target_class": "east"}, "has no class east"),
        (RandomForestClassifier(2).fit(X, Y > 1), {"scale": "margin"}, "has no margin"),
        (LinearSVC().fit(X, Y > 1), {}, "gives no probabilities"),
        (lambda d: 1 / 0, {}, "failed: ZeroDivisionError"),
        (lambda d: sys.exit(1), {}, "failed: SystemExit"),
        (lambda d: d["a"] - d["a"].mean(), {}, "different values from one call to the next"),
        (lambda d: 1e4 + d["a"] - d["a"].mean(), {}, "use other rows"),
        (lambda d: d["b"] - d["b"].clip(5).min(), {}, "use other rows"),
        (lambda d: np.random.default_rng().random(len(d)), {}, "must not be random"),
        (lambda d: d["region"], {}, "not numbers"),
    ],
)
def test_bad_models(model, options, message):
    with pytest.raises(UnitdeltaError, match=message):
        attribute(BG, FG, model=model, **options)


def test_a_bare_array_model_takes_inputs_in_order():
    model = LinearRegression().fit(X.to_numpy(), Y)
    units = attribute(BG, FG, model=model, input=["b", "a"]).units
    np.testing.assert_allclose(units["prediction_bg"], model.predict(X.to_numpy()))


def test_a_pickle_from_another_version(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.2.2")
        joblib.dump(LinearRegression().fit(X, Y), "old.pkl")
    with pytest.raises(
        UnitdeltaError, match="scikit-learn version 1.2.2(.|\n)*pip install scikit-learn==1.2.2"
    ):
        attribute(BG, FG, model="old.pkl")


def test_a_pickle_that_needs_its_training_script(tmp_path):
    script = "import pickle\nclass Mine: pass\npickle.dump(Mine(), open('mine.pkl', 'wb'))"
    subprocess.run([sys.executable, "-c", script], check=True)
    done = cli("attribute", *save(".", BG, FG), "--model", "mine.pkl", cwd=tmp_path)
    assert done.returncode == 2
    assert "Mine" in done.stderr and "importable module" in done.stderr


def test_a_missing_library_is_named(monkeypatch):
    stopped_booster().save_model("m.ubj")
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(UnitdeltaError, match="pip install xgboost"):
        attribute(BG, FG, model="m.ubj")


@pytest.mark.parametrize(
    "content", [b"", b"id,a\n1,2\n", b"tree\nversion=v4\n", b"PK\3\4", b'{"learner": 1']
)
def test_a_damaged_model_file(content):
    Path("model").write_bytes(content)
    with pytest.raises(UnitdeltaError, match="cannot be loaded"):
        attribute(BG, FG, model="model")
