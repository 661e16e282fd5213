"""review: its numbers, its refusals and its report."""

import hashlib
import re
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import cli, record_of, shapley
from judged import (
    FOR_CLASSES,
    FOR_VALUES,
    INPUTS,
    applicants,
    by_metric,
    delong_margin,
    oracle,
    outputs_of,
    two_models,
)
from scipy.special import expit
from shown import in_every_format
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from unitdelta import UnitdeltaError, attribute, limits, load, review
from unitdelta.findings.review import dividing, metric_causes

ROWS = applicants(800)
MODELS = two_models()
REGRESSIONS = two_models(LinearRegression, "v")
CLASSIFIERS = {
    "booster": partial(GradientBoostingClassifier, n_estimators=4, max_depth=2, random_state=0),
    "forest": partial(RandomForestClassifier, n_estimators=5, max_depth=4, random_state=0),
    "calibrated": lambda: CalibratedClassifierCV(LogisticRegression(), cv=3),
    "black box": partial(KNeighborsClassifier, 15),
}


def causes_of(result):
    return result.table("performance_causes").set_index("cause")["effect"]


def retrained(model, seed):
    rows = applicants(200, seed)
    return LogisticRegression().fit(rows[list(model.feature_names_in_)], rows["y"])


def test_it_has_the_numbers_of_attribute_without_the_inputs_or_unexplained():
    options = {**MODELS, "cutoff": 0.4, "reasons": 2, "by": "region", "target": "y"}
    ours = review(ROWS, **options, hotspots="delta")
    theirs = attribute(ROWS, **options)
    pd.testing.assert_frame_equal(ours.units, theirs.units[list(ours.units)])
    pd.testing.assert_frame_equal(ours.table("performance"), theirs.table("performance"))
    dropped = set(theirs.units) - set(ours.units)
    assert all(re.match("(se_)?input|observed|unexplained", name) for name in dropped)
    names = [*ours.units, *ours.summary["cause"], *ours.segments["cause"], *ours.bridge["step"]]
    assert not [name for name in names if re.search("input|unexplained", name)]

    bridge = ours.bridge.set_index("step")["value"]
    means = [outputs_of(model, ROWS).mean() for model in MODELS.values()]
    np.testing.assert_allclose(bridge[["bg", "fg", "mechanism"]], [*means, means[1] - means[0]])


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("models", "options", "outcomes", "metrics"),
    [
        (MODELS, {"target": "y"}, ROWS["y"], FOR_CLASSES),
        (MODELS, {"target": "y", "target_class": "0"}, ROWS["y"] == 0, FOR_CLASSES),
        (
            two_models(target="kind"),
            {"target": "kind", "target_class": "z"},
            ROWS["kind"] == "z",
            FOR_CLASSES,
        ),
        (REGRESSIONS, {"target": "v"}, ROWS["v"], FOR_VALUES),
    ],
    ids=["binary", "first class", "one of three", "regression"],
)
def test_every_metric_is_scikit_learns(models, options, outcomes, metrics, weight):
    result = review(ROWS, **models, **options, weight=weight, by="region")
    assert result.run["options"]["metric"] == metrics[0]
    position = {"0": 0, "z": 2}.get(options.get("target_class"), 1)
    segments = result.table("performance_segments")
    west = segments[segments["region"] == "west"]
    for table, rows in (
        (result.table("performance"), ROWS),
        (west, ROWS.query("region == 'west'")),
    ):
        assert table["metric"].tolist() == metrics
        for side in ("bg", "fg"):
            outputs = outputs_of(models[f"{side}_model"], rows, position)
            truth = [
                oracle(name, outcomes[rows.index], outputs, rows.get(weight)) for name in metrics
            ]
            np.testing.assert_allclose(table[side], truth, atol=1e-12)
    assert causes_of(result).sum() == pytest.approx(by_metric(result)["change"].iloc[0], abs=1e-12)


def test_the_interval_of_the_auc_is_delongs():
    auc = by_metric(review(ROWS, **MODELS, target="y")).loc["auc"]
    margin = delong_margin(ROWS["y"], *(outputs_of(model, ROWS) for model in MODELS.values()))
    np.testing.assert_allclose(auc[["low", "high"]], auc["change"] + np.array([-margin, margin]))


@pytest.mark.parametrize("metric", FOR_CLASSES + FOR_VALUES[:2])
def test_the_causes_are_shapley_values_on_the_margin(metric):
    models, target, link = (
        (MODELS, "y", expit) if metric in FOR_CLASSES else (REGRESSIONS, "v", np.positive)
    )
    old, new = models.values()
    slopes = np.ravel(new.coef_) - [np.ravel(old.coef_)[0], 0, 0]
    centred = ROWS[INPUTS] - ROWS[INPUTS].mean()
    parts = {
        f"mechanism_via_{name}": slope * centred[name]
        for name, slope in zip(INPUTS, slopes, strict=True)
    }
    parts["mechanism_level"] = slopes @ ROWS[INPUTS].mean() + new.intercept_ - old.intercept_
    start = np.ravel(old.coef_)[0] * ROWS["a"] + old.intercept_

    def value(members):
        return oracle(metric, ROWS[target], link(start + sum(parts[name] for name in members)))

    expected = shapley(list(parts), value)
    effects = causes_of(review(ROWS, **models, target=target, metric=metric))
    np.testing.assert_allclose(effects[list(expected)], list(expected.values()), atol=1e-9)
    assert not effects[["mechanism_calibration", "mechanism_joint"]].any()


@pytest.mark.parametrize("metric", ["auc", "logloss"])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_the_causes_add_up_for_every_kind_of_model(kind, metric):
    models = two_models(CLASSIFIERS[kind])
    rows = ROWS[:300]
    effects = causes_of(review(rows, **models, target="y", metric=metric, budget=128))
    before, after = (
        oracle(metric, rows["y"], outputs_of(model, rows)) for model in models.values()
    )
    assert effects.sum() == pytest.approx(after - before, abs=1e-12)
    # The new model's gain is b, which the old one lacks.
    gains = effects.filter(like="via") * (1 if metric == "auc" else -1)
    assert gains.idxmax() == "mechanism_via_b"
    if kind == "booster" and metric == "auc":  # a shift of all rows changes no rank, and no tie
        assert abs(effects["mechanism_level"]) < 1e-12


def test_a_useless_input_gets_the_blame_and_a_real_one_the_credit():
    models = {"bg_model": "expr:a", "fg_model": "expr:a + 0.4 * b + 1.2 * c"}
    effects = causes_of(review(applicants(20_000), **models, target="y"))
    assert effects["mechanism_via_c"] < effects.sum() < 0 < effects["mechanism_via_b"]
    assert effects["mechanism_via_a"] == 0


@pytest.mark.parametrize(("most_cells", "tolerance"), [(2**25, 0.003), (100_000, 0.01)])
def test_causes_from_folds_or_a_sample_are_close_and_add_up(most_cells, tolerance, monkeypatch):
    rng = np.random.default_rng(0)
    names = [f"x{number}" for number in range(9)]
    rows = pd.DataFrame(rng.normal(size=(12_000, 9)), columns=names).assign(id=range(12_000))
    rows["y"] = rng.random(len(rows)) < expit(rows[names[:4]].sum(axis=1))
    models = {"bg_model": "expr:x0 + x8", "fg_model": "expr:" + " + ".join(names[:7])}
    exact = review(rows, **models, target="y")
    assert exact.run["performance_causes"]["exact"]

    monkeypatch.setattr(metric_causes, "_MOST_CELLS", most_cells)
    monkeypatch.setattr(dividing, "_FOLD_ROWS", 1000)
    sampled, turned = (
        review(frame, **models, target="y", budget=40) for frame in (rows, rows[::-1])
    )
    assert not sampled.run["performance_causes"]["exact"]
    assert causes_of(sampled).sum() == pytest.approx(causes_of(exact).sum(), abs=1e-12)
    np.testing.assert_allclose(causes_of(sampled), causes_of(exact), atol=tolerance)
    np.testing.assert_allclose(causes_of(sampled), causes_of(turned), atol=1e-12)


@pytest.mark.parametrize("kind", ["booster", "forest", "calibrated"])
def test_a_large_file_keeps_its_ties(kind, monkeypatch):
    monkeypatch.setattr("unitdelta.findings.performance.gathering._MANY_ROWS", 0)
    models = two_models(CLASSIFIERS[kind])
    rows = applicants(3000)
    expected = [oracle("auc", rows["y"], outputs_of(model, rows)) for model in models.values()]
    auc = by_metric(review(rows, **models, target="y")).loc["auc"]
    np.testing.assert_allclose(auc[["bg", "fg"]], expected, atol=1e-12)


def test_rows_without_an_outcome_stay_in_the_scores_and_leave_the_performance():
    rows = ROWS.assign(y=ROWS["y"].mask(ROWS["id"] < 150))
    result = review(rows, **MODELS, target="y")
    assert len(result.units) == len(ROWS)
    labelled = review(ROWS[150:], **MODELS, target="y")
    pd.testing.assert_frame_equal(result.table("performance"), labelled.table("performance"))
    assert all("150 of 800 rows" in text for text in in_every_format(result).values())


def test_a_row_that_one_model_cannot_score_judges_neither():
    rows = ROWS.assign(b=ROWS["b"].mask(ROWS["id"] < 100))
    tables = [
        review(frame, **MODELS, target="y").table("performance") for frame in (rows, ROWS[100:])
    ]
    pd.testing.assert_frame_equal(*tables)


def test_a_segment_with_one_class_has_a_blank_auc():
    rows = ROWS.assign(y=ROWS["y"].mask(ROWS["region"] == "west", 0))
    table = review(rows, **MODELS, target="y", by="region").table("performance_segments")
    assert table.loc[table["change"].isna(), ["region", "metric"]].values.tolist() == [
        ["west", "auc"]
    ]


@pytest.mark.parametrize(
    ("outcome", "why"), [(0, "only one class"), (np.nan, "no row has a target")]
)
def test_a_file_without_both_classes_is_still_reviewed(outcome, why):
    result = review(ROWS.assign(y=outcome), **MODELS, target="y", cutoff=0.4)
    assert causes_of(result).isna().all()
    assert all(why in text for text in in_every_format(result).values())


def test_a_score_that_falls_with_the_risk_is_warned_of():
    result = review(ROWS, bg_model="expr:600 - 40 * a", fg_model="expr:600 - a - b", target="y")
    assert any("well under 0.5" in warning for warning in result.warnings)


def test_only_a_segment_that_is_surely_worse_reaches_the_headline():
    """The models are equally good, since c and d are both noise."""
    noise = np.random.default_rng(2).normal(size=6000)
    rows = applicants(6000).assign(shop=np.arange(6000) % 50, d=noise)
    models = {"bg_model": "expr:a + b + 0.3 * c", "fg_model": "expr:a + b + 0.3 * d"}
    options = {**models, "target": "y", "by": "shop"}
    by_chance = in_every_format(review(rows, **options))["console"]
    assert "Among so many, that could be chance" in by_chance and "It is worse in" not in by_chance
    broken = rows.assign(d=rows["d"].mask(rows["shop"] == 7, -20 * rows["a"]))
    assert review(broken, **options).run["performance"]["segments"]["surely_worse"] == 1
    assert "None has enough outcomes" in repr(review(rows.assign(y=0), **options))


def test_a_noise_model_reads_what_its_original_does():
    with pytest.raises(UnitdeltaError, match="reads w, which the others do not"):
        review(ROWS, **MODELS, fg_noise_model=LogisticRegression().fit(ROWS[["a", "w"]], ROWS["y"]))
    mixed_up = review(ROWS, **MODELS, noise_model=retrained(MODELS["fg_model"], 1))
    assert any("not that model trained again" in warning for warning in mixed_up.warnings)


@pytest.mark.parametrize(("target", "placeholder"), [("y", -1), ("kind", "pending")])
def test_a_label_that_the_model_does_not_know_is_no_outcome(target, placeholder):
    options = {**two_models(target=target), "target": target, "cutoff": 0.4}
    options["target_class"] = "z" if target == "kind" else None
    rows = ROWS.assign(**{target: ROWS[target].mask(ROWS["id"] < 150, placeholder)})
    result = review(rows, **options)
    known = review(ROWS[150:], **options)
    pd.testing.assert_frame_equal(result.table("performance"), known.table("performance"))
    assert result.table("decisions")["outcome_up"][0] == known.table("decisions")["outcome_up"][0]
    assert any(f"holds {placeholder}, which the model" in text for text in result.warnings)


def test_the_advice_for_a_function_and_a_target_of_labels_works():
    rows = ROWS.assign(kind=ROWS["kind"].mask(ROWS["id"] < 150))
    models = {"bg_model": "expr:a", "fg_model": "expr:a + b"}
    with pytest.raises(UnitdeltaError) as refusal:
        review(rows, **models, target="kind")
    assert """--define "flag=kind=='LABEL'" --target flag""" in str(refusal.value)
    result = review(rows, **models, define="flag=kind=='z'", target="flag")
    expected = oracle("auc", ROWS["kind"][150:] == "z", ROWS["a"][150:])
    assert by_metric(result).loc["auc", "bg"] == pytest.approx(expected)


def test_a_scorecard_against_a_probability_is_warned_of():
    result = review(ROWS, bg_model="expr:600 + 20 * a", fg_model=MODELS["fg_model"], target="y")
    assert list(by_metric(result).index) == ["auc"]
    assert any("different scales" in warning for warning in result.warnings)


def test_the_same_model_twice():
    model = MODELS["fg_model"]
    result = review(ROWS, bg_model=model, fg_model=model, target="y", cutoff=0.4)
    assert not causes_of(result).any() and not by_metric(result)[["change", "low"]].any().any()
    assert all("the same output" in text for text in in_every_format(result).values())


def test_noise_is_measured_for_either_recipe():
    noise = {
        side: [retrained(MODELS[f"{side}_model"], seed) for seed in (1, 2)] for side in ("bg", "fg")
    }
    result = review(ROWS, **MODELS, noise_model=noise["bg"], fg_noise_model=noise["fg"], cutoff=0.4)
    mechanism = result.summary.set_index("cause").loc["mechanism"]
    for side, column in (("bg", "noise"), ("fg", "noise_fg")):
        own = outputs_of(MODELS[f"{side}_model"], ROWS)
        others = np.array([outputs_of(model, ROWS) for model in noise[side]])
        assert mechanism[column] == pytest.approx(abs(others - own).mean())
        flips = ((others >= 0.4) != (own >= 0.4)).mean()
        assert result.run["noise_crossings"][side] == pytest.approx(flips)


def test_an_unstable_challenger_is_seen():
    models = {"bg_model": "expr:a", "fg_model": "expr:a + b", "noise_model": "expr:1.1 * a"}
    alone = in_every_format(review(ROWS, **models))
    assert "More than retraining" in alone["console"] and "--fg-noise-model" in alone["html"]
    for text in in_every_format(review(ROWS, **models, fg_noise_model="expr:a + 0.1 * b")).values():
        assert "Not clearly more than retraining" in text and "less stable" in text


def test_retraining_flips_in_attribute_leave_out_what_the_inputs_did():
    later = applicants(800, seed=3)
    noise = retrained(MODELS["bg_model"], 1)
    result = attribute(ROWS, later, **MODELS, id="id", noise_model=noise, cutoff=0.4)
    old, again = (outputs_of(model, later) >= 0.4 for model in (MODELS["bg_model"], noise))
    assert result.run["noise_crossings"] == {"bg": pytest.approx((old != again).mean()), "fg": None}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bg_model": "expr:a"}, "review needs two models"),
        ({**MODELS, "metric": "auc"}, "--metric needs --target"),
        ({**MODELS, "target": "y", "metric": "median"}, "Choose from: auc, logloss"),
        ({**MODELS, "target": "y", "metric": "rmse"}, "gives a class's probability"),
        ({**REGRESSIONS, "target": "v", "metric": "auc"}, "other numbers than 0 and 1"),
        ({**MODELS, "target": "y", "metric": "logloss", "scale": "margin"}, "is a score"),
        ({**MODELS, "favoured": "below"}, "--favoured needs --cutoff"),
        ({**MODELS, "total": True}, "review has no option total"),
    ],
)
def test_what_cannot_be_reviewed_is_refused_before_any_unit_is_solved(
    options, message, monkeypatch
):
    monkeypatch.delattr("unitdelta.games.detail.Detail.of")
    with pytest.raises(UnitdeltaError, match=message):
        review(ROWS, **options)


def test_too_many_rows_to_judge_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "JUDGED_ROWS", 100)
    with pytest.raises(UnitdeltaError, match="up to 100 rows"):
        review(ROWS, **MODELS, target="y")


def test_the_report_answers_a_committees_questions_in_order():
    ROWS.assign(region=ROWS["region"].replace("west", "<b>west")).to_csv("rows.csv", index=False)
    models = {**MODELS, "fg_noise_model": retrained(MODELS["fg_model"], 1)}
    for name, model in models.items():
        joblib.dump(model, f"{name}.joblib")
    settings = [f"{name} = '{name}.joblib'" for name in models]
    settings += ["data = 'rows.csv'", "target = 'y'", "cutoff = 0.4", "favoured = 'below'"]
    Path("review.toml").write_text("\n".join(settings))
    gate = "performance(auc) < 0"
    done = cli(
        "review",
        "--config",
        "review.toml",
        "--by",
        "region",
        "--report",
        "--fail-if",
        gate,
        cwd=".",
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("The new model is better by AUC")

    page = Path("unitdelta-out/report.html").read_text()
    assert re.findall("<h2>(.*)</h2>", page) == [
        "Is it better?",
        "Why?",
        "What does it do differently?",
        "Whose decision flips?",
        "Is it more than retraining?",
        "Gates and warnings",
        "What was reviewed",
    ]
    for name in ("rows.csv", *(f"{name}.joblib" for name in models)):
        assert page.count(hashlib.sha256(Path(name).read_bytes()).hexdigest()) == 1
    assert "Calibration" in page and "<b>west" not in page
    assert not re.search(r"rows.csv to rows.csv|-\d+\.\d%|size \(grey\)|total change", page)
    assert record_of("unitdelta-out")["command"] == "review"
    assert "What helps most: b" in in_every_format(load("unitdelta-out"))["md"]


def test_a_unit_can_be_shown_plotted_and_handed_to_shap():
    result = review(ROWS, **MODELS, target="y", out="run")
    assert "via b" in cli("show", "run", "7", cwd=".").stdout
    assert result.plot().axes and result.plot(7).axes
    explanation = result.to_shap()
    assert "via b" in explanation.feature_names
    np.testing.assert_allclose(explanation.values.sum(axis=1), result.units["delta"], atol=1e-12)
