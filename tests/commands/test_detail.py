"""--detail, --origin, --noise-model, --cutoff and --reasons."""

import numpy as np
import pandas as pd
import pytest
from helpers import PSID, cli, normal_pair, panel, shapley
from scipy.special import expit
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import unitdelta

NAMES = ["a", "b", "c"]


def frame(**columns):
    return pd.DataFrame({"id": np.arange(len(next(iter(columns.values())))), **columns})


def parts(result):
    return result.units.filter(regex="^mechanism_")


def logistic(slope, intercept=0.0):
    model = LogisticRegression().fit(pd.DataFrame({"x": [0.0, 1.0]}), [0, 1])
    model.coef_, model.intercept_ = np.array([[slope]]), np.array([intercept])
    return model


@pytest.mark.parametrize(
    ("origin", "level", "via_a"), [("average", 16, [-2, 2]), ("zero", 10, [4, 8])]
)
def test_worked_linear_values(origin, level, via_a):
    bg, fg = frame(a=[1, 3], b=[2, 0]), frame(a=[3, 5], b=[4, 2])
    models = {"bg_model": "expr:a+b", "fg_model": "expr:10+3*a+b"}
    units = unitdelta.attribute(bg, fg, **models, detail=True, origin=origin).units
    assert units["mechanism_level"].tolist() == pytest.approx([level] * 2)
    assert units["mechanism_via_a"].tolist() == pytest.approx(via_a)
    for idle in ("via_b", "joint", "calibration"):
        assert units[f"mechanism_{idle}"].tolist() == pytest.approx([0, 0], abs=1e-12)


def test_worked_product_has_a_joint_part():
    models = {"bg_model": "expr:a*b", "fg_model": "expr:2*a*b"}
    result = unitdelta.attribute(frame(a=[1], b=[2]), frame(a=[3], b=[5]), **models, detail=True)
    expected = {"level": 8.5, "via_a": 0, "via_b": 0, "calibration": 0, "joint": -1}
    assert parts(result).iloc[0].to_dict() == pytest.approx(
        {f"mechanism_{name}": value for name, value in expected.items()}, abs=1e-12
    )


def test_worked_probabilities_on_one_file():
    rows = pd.DataFrame({"x": [0.0, 2.0]})
    units = unitdelta.attribute(rows, bg_model=logistic(1), fg_model=logistic(2)).units
    assert units["mechanism_level"].tolist() == pytest.approx([0.25, 0.0506], abs=5e-5)
    assert units["mechanism_via_x"].tolist() == pytest.approx([-0.25, 0.0506], abs=5e-5)


def test_a_recalibration_is_its_own_part():
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.frozen import FrozenEstimator

    taught = pd.DataFrame({"x": np.linspace(-1, 1, 20)}), np.arange(20) % 2
    shifted = CalibratedClassifierCV(FrozenEstimator(logistic(1))).fit(*taught)
    (curve,) = shifted.calibrated_classifiers_[0].calibrators
    curve.a_, curve.b_ = -1.0, -1.0
    rows = pd.DataFrame({"x": [0.0, 2.0]})
    found = parts(unitdelta.attribute(rows, bg_model=logistic(1), fg_model=shifted))
    assert found.pop("mechanism_calibration").tolist() == pytest.approx([0.2311, 0.0718], abs=5e-5)
    assert abs(found.to_numpy()).max() < 1e-12


def test_worked_wage_values():
    summary = unitdelta.attribute(*PSID, detail=True).summary.set_index("cause")
    assert summary.loc["mechanism_level", "mean"] == pytest.approx(0.52, abs=5e-5)
    sizes = summary["mean_abs"].filter(like="mechanism_via_").nlargest(2)
    assert sizes.round(4).to_dict() == {
        "mechanism_via_experience": 0.0426,
        "mechanism_via_manufacturing": 0.0350,
    }
    means = unitdelta.attribute(*PSID, detail=True, origin="zero").summary.set_index("cause")
    causes = ["mechanism_level", "mechanism_via_education", "mechanism_via_experience"]
    assert means.loc[causes, "mean"].round(4).tolist() == [0.5565, 0.1333, -0.0902]


def trained(kind):
    bg, fg = (
        pd.DataFrame(x, columns=NAMES) for x in np.random.default_rng(0).normal(size=(2, 200, 3))
    )
    signals = bg.a * bg.b + bg.c, 2 * fg.a * fg.b - fg.c + 1
    make = {
        "linear": LinearRegression,
        "trees": lambda: GradientBoostingRegressor(n_estimators=8, random_state=0),
        "logistic": LogisticRegression,
        "boosted probability": lambda: GradientBoostingClassifier(n_estimators=8, random_state=0),
    }[kind]
    flags = hasattr(make(), "predict_proba")
    return [make().fit(x, y > 0 if flags else y) for x, y in zip((bg, fg), signals, strict=True)]


def parts_at(rows, reference, margins, head):
    """Level and one via per input at each row, from the definition."""

    def values(margin):
        def worth(members):
            mixed = pd.concat([reference] * len(rows), ignore_index=True)
            for name in members:
                mixed[name] = rows[name].repeat(len(reference)).to_numpy()
            return margin(mixed).reshape(len(rows), -1).mean(axis=1)

        return pd.DataFrame({"level": worth(frozenset()), **shapley(NAMES, worth)})

    old, new = (margin(rows) for margin in margins)
    return (values(margins[1]) - values(margins[0])).mul(
        (head(new) - head(old)) / (new - old), axis=0
    )


def assert_parts(result, expected, tolerance=1e-7):
    names = ["mechanism_level", *(f"mechanism_via_{name}" for name in NAMES)]
    np.testing.assert_allclose(result.units[names], expected, rtol=0, atol=tolerance)
    np.testing.assert_allclose(parts(result).sum(axis=1), result.units["mechanism"], atol=1e-10)


@pytest.fixture
def rows():
    return [pd.DataFrame(x, columns=NAMES) for x in np.random.default_rng(1).normal(size=(2, 9, 3))]


@pytest.mark.parametrize("command", ["attribute", "explain"])
@pytest.mark.parametrize("kind", ["linear", "trees", "logistic", "boosted probability"])
def test_parts_match_brute_force(kind, command, rows):
    models = trained(kind)
    margins = [getattr(model, "decision_function", model.predict) for model in models]
    head = expit if hasattr(models[0], "predict_proba") else np.positive
    old, new = (parts_at(own, pd.concat(rows, ignore_index=True), margins, head) for own in rows)
    result = getattr(unitdelta, command)(
        *rows, bg_model=models[0], fg_model=models[1], id="row", detail=True
    )
    assert_parts(result, (new + (old if command == "attribute" else old.mean())) / 2)


def test_a_black_box_is_its_own_margin(rows):
    margins = [
        lambda x: np.tanh(x.a * x.b + x.c).to_numpy(),
        lambda x: (x.a * x.c - x.b).to_numpy(),
    ]
    old, new = (
        parts_at(own, pd.concat(rows, ignore_index=True), margins, np.positive) for own in rows
    )
    options = {"bg_model": margins[0], "fg_model": margins[1], "id": "row", "detail": True}
    assert_parts(unitdelta.attribute(*rows, **options), (old + new) / 2)


def test_a_black_box_on_many_rows_says_that_it_sampled():
    bg, fg, _ = normal_pair(400, 3)
    models = {"bg_model": lambda x: np.tanh(x.x0), "fg_model": lambda x: np.tanh(x.x0) + x.x1 + 1}
    result = unitdelta.attribute(bg, fg, **models, detail=True)
    assert "sample" in " ".join(repr(result).split()).lower()
    assert np.corrcoef(result.units["mechanism_via_x1"], bg.x1 + fg.x1)[0, 1] > 0.999


@pytest.mark.parametrize("fit", ["ols", "logit"])
def test_no_part_depends_on_a_zero_a_scale_or_a_base_level(fit):
    frames = [own.assign(y=own.y > 2) if fit == "logit" else own for own in panel(300)]
    moved = [
        own.assign(a=own.a * 7 + 100, region=own.region.replace("north", "zenith"), flag=~own.flag)
        for own in frames
    ]
    first, second = (
        parts(unitdelta.attribute(*own, target="y", fit=fit, detail=True))
        for own in (frames, moved)
    )
    assert abs(first["mechanism_via_a"]).mean() > 0.01
    pd.testing.assert_frame_equal(first, second, rtol=0, atol=1e-6)


def test_the_detailed_oaxaca_blinder_table():
    import statsmodels.formula.api as smf

    frames = [own.drop(columns="flag") for own in panel(200)]
    fits = [smf.ols("y ~ a + b + C(region, Sum)", own).fit() for own in frames]
    gaps = (fits[1].params - fits[0].params) * np.mean([f.model.exog.mean(axis=0) for f in fits], 0)
    result = unitdelta.explain(*frames, target="y", detail=True, origin="zero", bootstrap=40)
    found = result.summary.set_index("cause").loc[
        ["mechanism_level", "mechanism_via_a", "mechanism_via_region"]
    ]
    expected = [gaps["Intercept"], gaps["a"], gaps.filter(like="region").sum()]
    assert found["mean"].tolist() == pytest.approx(expected)
    low, high = (found.filter(like=end).iloc[:, 0] for end in ("low", "high"))
    assert ((low < found["mean"]) & (found["mean"] < high)).all()


def test_origin_zero_needs_additive_models(rows):
    old, new = trained("trees")
    with pytest.raises(unitdelta.UnitdeltaError, match="additive"):
        unitdelta.attribute(*rows, bg_model=old, fg_model=new, id="row", detail=True, origin="zero")


def test_new_and_retired_features_and_groups_have_parts():
    bg, fg = frame(a=[1, 3], b=[0, 2], old=[0, 4]), frame(a=[1, 3], b=[0, 2], new=[2, 8])
    models = {"bg_model": "expr:a+b+old", "fg_model": "expr:2*a+3*b+new"}
    units = unitdelta.attribute(bg, fg, **models, group=["both=a,b"], detail=True).units
    assert units["mechanism_via_both"].tolist() == pytest.approx([-3, 3])
    assert units["mechanism_via_old"].tolist() == pytest.approx([2, -2])
    assert units["mechanism_via_new"].tolist() == pytest.approx([-3, 3])


def test_a_series_has_the_parts_of_its_steps():
    bg, fg = panel()
    frames = [bg, fg, bg.assign(y=bg.y * 2)]
    long = pd.concat([own.assign(t=time) for time, own in enumerate(frames)])
    options = {"target": "y", "detail": True, "by": "region"}
    found = parts(unitdelta.series(long, time="t", **options))
    steps = [parts(unitdelta.attribute(*frames[n : n + 2], **options)) for n in (0, 1)]
    np.testing.assert_allclose(found, pd.concat(steps), atol=1e-9)


def test_a_planted_change_stands_clear_of_retraining_noise():
    from xgboost import XGBRegressor

    def booster(seed, extra):
        x = normal_pair(3000, 30, seed)[0].drop(columns="id")
        noise = np.random.default_rng(seed + 50).normal(size=len(x))
        y = x @ np.linspace(1, 0.2, 30) + extra * x.x7 + noise
        return XGBRegressor(n_estimators=100, max_depth=3, n_jobs=1).fit(x, y)

    result = unitdelta.attribute(
        normal_pair(500, 30)[0],
        bg_model=booster(1, 0),
        fg_model=booster(2, 1.5),
        noise_model=[booster(3, 0), booster(4, 0)],
        fail_if=["noise_ratio(mechanism_via_x7) > 4", "noise_ratio(mechanism_via_x1) > 4"],
    )
    vias = result.summary.set_index("cause").filter(like="mechanism_via_", axis=0)
    ratios = vias["mean_abs"] / vias["noise"]
    assert vias["mean_abs"].idxmax() == "mechanism_via_x7"
    assert ratios.pop("mechanism_via_x7") > 5 and ratios.max() < 2.5
    assert [gate["failed"] for gate in result.run["gates"]] == [True, False]


def test_who_crossed_and_what_decided_it():
    # The output goes from a to a + b, and the cutoff is 10.
    bg = frame(a=[9, 5, 9, 8, 10, 1], b=[2, 0, 2, 1, -1, 0])
    fg = frame(a=[9, 10, 11, 9, 10, 2], b=[2, 0, 2, 1, -1, 0])
    options = {"bg_model": "expr:a", "fg_model": "expr:a+b", "cutoff": 10}
    result = unitdelta.attribute(bg, fg, **options, fail_if="fraction(crossed_up) > 0.66")
    assert result.units[["crossed", "decided_by"]].fillna("").to_numpy().tolist() == [
        ["up", "mechanism"],
        ["up", "inputs"],
        ["up", "either"],
        ["up", "both"],
        ["down", "mechanism"],
        ["", ""],
    ]
    assert result.run["crossings"]["up"] == dict.fromkeys(
        ("mechanism", "inputs", "either", "both"), 1
    )
    assert not result.passed


def test_reasons_are_the_largest_that_push_the_way_it_went():
    units = unitdelta.attribute(*panel(), target="y", reasons=3).units
    effects = pd.DataFrame(
        {n: units[f"input_{n}"] + units[f"mechanism_via_{n}"] for n in ("a", "b", "region", "flag")}
    ).assign(mechanism_level=units["mechanism_level"])
    for (_, unit), (_, own) in zip(units.iterrows(), effects.iterrows(), strict=True):
        pushes = own * np.sign(unit["delta"])
        expected = own[pushes[pushes > 0].nlargest(3).index]
        found = {
            unit[f"reason_{n}"]: unit[f"reason_{n}_effect"] for n in range(1, len(expected) + 1)
        }
        assert list(found) == list(expected.index) and found == pytest.approx(expected.to_dict())
        assert len(expected) == 3 or pd.isna(unit["reason_3"])


def test_a_model_review_from_the_command_line(tmp_path):
    pd.DataFrame({"use": np.linspace(0, 1, 201), "age": 40}).to_csv("customers.csv", index=False)
    models = ["--bg-model", "expr:use", "--fg-model", "expr:use+0.3*(use>=0.8)"]
    done = cli("attribute", "customers.csv", *models, "--cutoff", 1.05, "--report", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "more through use where it is 0.8 or more" in done.stdout
    curve = pd.read_csv("unitdelta-out/mechanism.csv")
    assert curve["rows"].sum() == 201
    assert curve["change"].max() - curve["change"].min() == pytest.approx(0.3)
    shown = cli("show", "unitdelta-out", 200, cwd=tmp_path).stdout
    assert "crossed" in shown.lower()


def test_the_summary_suggests_detail_only_without_it():
    assert "--detail" in repr(unitdelta.attribute(*PSID))
    assert "Add --detail" not in repr(unitdelta.attribute(*PSID, detail=True))


# Both are defined on every row of `a_above_b`, but not on one row's a with another row's b.
LOGS = {"bg_model": "expr:log(a - b)", "fg_model": "expr:2 * log(a - b)"}


def a_above_b(by):
    b = np.arange(0.0, 100, 10)
    return frame(a=b + by, b=b)


def test_undefined_parts_on_one_file_get_advice_that_works():
    rows = a_above_b(by=2)
    with pytest.raises(unitdelta.UnitdeltaError, match="--group.*--method coarse") as caught:
        unitdelta.attribute(rows, **LOGS)
    assert "--detail" not in str(caught.value)

    whole = unitdelta.attribute(rows, **LOGS, method="coarse").units
    assert whole["mechanism"].to_numpy() == pytest.approx(np.log(2))
    tied = unitdelta.attribute(rows, **LOGS, group={"both": ["a", "b"]}).units
    assert tied["mechanism_level"].to_numpy() == pytest.approx(np.log(2))


@pytest.mark.parametrize(("option", "value"), [("detail", True), ("reasons", 2)])
def test_undefined_parts_on_two_files_name_the_option_that_asked_for_them(option, value):
    bg = a_above_b(by=2)
    fg = a_above_b(by=4)
    with pytest.raises(unitdelta.UnitdeltaError, match=f"--group, or run without .*--{option}"):
        unitdelta.attribute(bg, fg, **LOGS, **{option: value})

    without = unitdelta.attribute(bg, fg, **LOGS).units
    assert without["mechanism"].to_numpy() == pytest.approx((np.log(2) + np.log(4)) / 2)
