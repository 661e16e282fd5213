import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import PSID, assert_matches, change_value, normal_pair, panel, shapley
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from statsmodels.stats.oaxaca import OaxacaBlinder

from unitdelta import UnitdeltaError, explain
from unitdelta.snapshots.pairing import without_past
from unitdelta.snapshots.snapshot import Snapshot

THRESHOLD = "expr:where(x1 > 0, 2 * x2**2, -x2**2)"


@pytest.mark.parametrize("copies", [1, 1000])
@pytest.mark.parametrize(
    ("reference", "expected"), [("marginal", [0.1, 0]), ("conditional", [0.05, 0.05])]
)
def test_hiring(reference, expected, copies):
    people = pd.DataFrame(
        ([(0, 0)] + [(1, 0)] * 4 + [(1, 1)] * 5) * copies, columns=["male", "strong"]
    )
    result = explain(
        people, people[-1:], model="expr:male", input=["male", "strong"], reference=reference
    )
    unit = result.units.iloc[0]
    assert [unit["input_male"], unit["input_strong"]] == pytest.approx(expected)
    assert (unit["prediction_bg"], result.run["exact"]) == (pytest.approx(0.9), True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"reference": "neighbourhood", "bandwidth": 1}, [3.746, 1.138, 0.096]),
        ({"reference": "neighborhood", "bandwidth": 1e3}, [3.75] * 3),
        ({}, [3.75] * 3),
    ],
)
def test_threshold(options, expected):
    background = pd.DataFrame(
        np.random.default_rng(0).normal(size=(100_000, 2)), columns=["x1", "x2"]
    )
    rows = pd.DataFrame({"x1": [0.2, 1, 2], "x2": 2})
    units = explain(background, rows, model=THRESHOLD, reference_size=100_000, **options).units
    assert units["input_x1"].tolist() == pytest.approx(expected, abs=0.06)


def test_a_large_bandwidth_tends_to_marginal_and_a_small_one_warns():
    bg, fg = panel(60)
    options = {"model": "expr:a * b + (region == 'west')"}
    marginal = explain(bg, fg, **options).units
    gaps = [
        abs(
            explain(bg, fg, reference="neighbourhood", bandwidth=s, **options).units - marginal
        ).max(axis=None)
        for s in (1, 10, 1e4)
    ]
    assert gaps[0] > gaps[1] > 1e-5 > gaps[2]
    assert (
        "--bandwidth"
        in explain(bg, fg, reference="neighbourhood", bandwidth=0.01, **options).warnings[0]
    )


def test_gaussian_conditional_matches_the_analytic_values():
    rng, names, slopes = np.random.default_rng(0), ["a", "b", "c"], np.array([2.0, -1, 0])
    values = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 3)) + [1, 50, -3]
    mean, covariance, x = values.mean(axis=0), np.cov(values.T), values[:5]

    def value(members):
        known = [place for place, name in enumerate(names) if f"input_{name}" in members]
        regression = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known])
        return (mean + (x - mean)[:, known] @ regression) @ slopes

    background = pd.DataFrame(values, columns=names)
    units = explain(
        background, background[:5], model="expr:2 * a - b", input=names, reference="conditional"
    ).units
    assert_matches(units, pd.DataFrame(shapley([f"input_{name}" for name in names], value)), 1e-6)


def test_conditional_on_mixed_data():
    """x follows its group and the model reads x alone, so the two share the group's effect."""
    rng = np.random.default_rng(0)
    group = rng.choice(["low", "high"], 4000)
    background = pd.DataFrame({"g": group, "x": rng.normal(np.where(group == "high", 3, -3), 0.5)})
    unit = explain(
        background,
        pd.DataFrame({"g": ["high"], "x": [3.4]}),
        model="expr:x",
        input=["g", "x"],
        reference="conditional",
    ).units
    assert unit.loc[0, ["input_g", "input_x"]].tolist() == pytest.approx([1.5, 1.9], abs=0.06)


@pytest.mark.parametrize(
    ("draw", "formula"),
    [
        (lambda rng: rng.integers(1, 13, 500), "10 * (v == 12)"),
        (lambda rng: rng.random(500) * (rng.random(500) < 0.2), "1 * (v == 0)"),
        (lambda rng: rng.lognormal(size=500), "1 * (v > 5)"),
        (lambda rng: rng.random(500), "log(v)"),
    ],
    ids=["months", "zeros", "skewed", "positive"],
)
def test_normal_draws_stand_in_only_for_normal_data(draw, formula):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=500), "v": draw(rng)})
    units = explain(rows, rows[:3], model=f"expr:x + {formula}", reference="conditional").units
    assert units["prediction_bg"].tolist() == pytest.approx(
        [rows.eval(f"x + {formula}").mean()] * 3
    )


def test_a_level_too_rare_for_the_sampled_reference_warns():
    rows = normal_pair(2000, 1)[0].assign(rare=np.arange(2000) < 4)
    result = explain(
        rows, rows[:9], model="expr:x0 + rare", reference="conditional", reference_size=256
    )
    assert "too few rows with rare = True" in result.warnings[0]


def test_a_number_that_is_taken_for_the_id_warns():
    bg, fg = (frame.rename(columns={"id": "income"}) for frame in panel())
    assert "income, is taken as the id" in explain(bg, fg).warnings[0]
    assert "input_income" in explain(bg, fg, id="row").units


MODELS = {
    "additive": (Ridge(), Ridge(9)),
    "tree": (RandomForestRegressor(3), xgboost.XGBRegressor(n_estimators=5)),
    "mixed": (Ridge(), RandomForestRegressor(3)),
}


@pytest.mark.parametrize("solver", ["auto", "exact"])
@pytest.mark.parametrize("order", [[], ["x1", "mechanism"]])
@pytest.mark.parametrize("kind", MODELS)
def test_marginal_is_the_mean_of_the_two_row_games(kind, order, solver):
    """The old model also reads a retired feature, and the new one a new feature."""
    bg, fg, _ = normal_pair(25, 4)
    reads = ["x0", "x1", "x2"], ["x0", "x1", "x3"]
    models = [
        m.fit(bg[c], bg["x0"] * bg["x1"] + bg[c[2]])
        for m, c in zip(MODELS[kind], reads, strict=True)
    ]
    fg = fg[:4]
    rows, references = (
        fg.loc[fg.index.repeat(25)].reset_index(),
        pd.concat([bg] * 4, ignore_index=True),
    )
    functions = [lambda d, m=m, c=c: m.predict(d[c]) for m, c in zip(models, reads, strict=True)]
    pairwise = change_value(
        *functions, references.assign(x3=rows["x3"]), rows, {"input_x0": ["x0"], "input_x1": ["x1"]}
    )

    def value(members):
        return pairwise(frozenset(members)).reshape(4, 25).mean(axis=1)

    expected = shapley(["mechanism", "input_x0", "input_x1"], value)
    if order:
        levels = [value(["input_x1", "mechanism", "input_x0"][:count]) for count in range(4)]
        expected = dict(
            zip(["input_x1", "mechanism", "input_x0"], np.diff(levels, axis=0), strict=True)
        )
    result = explain(
        bg.drop(columns=["x3", "id"]),
        fg.drop(columns="x2"),
        bg_model=models[0],
        fg_model=models[1],
        solver=solver,
        order=order,
    )
    assert result.run["solver"] == ("exact" if solver == "exact" else kind.replace("mixed", "tree"))
    assert_matches(result.units, pd.DataFrame({**expected, "prediction_bg": value([])}), 1e-5)


def test_ols_means_are_the_oaxaca_blinder_decomposition():
    years = pd.concat([pd.read_csv(path).assign(later=n, const=1.0) for n, path in enumerate(PSID)])
    inputs = years.drop(columns=["id", "log_wage"])
    decomposition = OaxacaBlinder(
        years["log_wage"].to_numpy(), inputs.to_numpy(), list(inputs).index("later")
    )
    expected = decomposition.two_fold(two_fold_type="reimers").params[:2]
    means = explain(*PSID).summary.set_index("cause")["mean"][["mechanism", "inputs"]].tolist()
    assert means == pytest.approx(expected)
    assert means == pytest.approx([0.51999, 0.05558], abs=5e-6)


def test_one_file_explains_itself():
    result = explain(PSID[0], bootstrap=5, by="union", fail_if="p_value(mechanism) < 0.5")
    assert (result.units["mechanism"] == 0).all() and result.passed
    assert result.units["delta"].mean() == pytest.approx(0, abs=1e-12)
    with pytest.raises(UnitdeltaError, match="explain pairs no units"):
        explain(PSID[0], fail_if="fraction(left) > 0")


def test_a_sampled_reference_is_seeded_recorded_and_not_called_exact():
    bg, fg = panel(2000)
    first, again, other = (
        explain(bg, fg[:20], model="expr:a * b", reference_size=200, seed=s) for s in (1, 1, 2)
    )
    assert first.units.equals(again.units) and not first.units.equals(other.units)
    assert (first.run["exact"], first.run["options"]["reference_size"]) == (False, 200)
    assert first.units["prediction_bg"][0] == pytest.approx((bg["a"] * bg["b"]).mean(), abs=0.1)
    assert first.run["bridge"]["mean_bg"] == pytest.approx((bg["a"] * bg["b"]).mean())


def units_both_ways(bg, fg, **options):
    """The unit table by id: as the rows stand, and with the foreground's in reverse order."""
    return [
        explain(bg, rows, **options).units.set_index("id").sort_index() for rows in (fg, fg[::-1])
    ]


def test_the_sampled_reference_does_not_depend_on_which_explained_row_is_first():
    bg, fg = panel(300)
    # The old model's outputs tie, so they alone do not settle which rows are drawn.
    models = {"bg_model": "expr:where(a > 0, 1, 0)", "fg_model": "expr:a * b"}
    forward, backward = units_both_ways(bg.drop(columns="b"), fg[:60], **models, reference_size=20)
    pd.testing.assert_frame_equal(forward, backward, atol=1e-12)
    assert forward["prediction_bg"].to_numpy() == pytest.approx((bg["a"] > 0).mean(), abs=1 / 20)


def test_the_parts_via_a_new_feature_do_not_depend_on_the_order_of_a_long_foreground():
    bg, fg = panel(3000)
    models = {"bg_model": "expr:a", "fg_model": "expr:a + b"}
    forward, backward = units_both_ways(bg.drop(columns="b"), fg, **models, detail=True)
    pd.testing.assert_frame_equal(forward, backward, atol=1e-9)
    # The background borrows b from 1,000 rows, whose mean has a standard error of 0.15.
    assert forward["mechanism_level"].to_numpy() == pytest.approx(fg["b"].mean(), abs=0.3)


@pytest.mark.parametrize("options", [{"detail": True}, {"formula": "y ~ a * b"}, {"fit": "gbm"}])
@pytest.mark.parametrize("with_ids", [True, False])
def test_intervals_do_not_depend_on_the_order_of_rows(options, with_ids):
    bg, fg = panel(120)
    if not with_ids:  # and with rows that are equal, or differ only in their segment
        bg = pd.concat([bg, bg[:40]]).drop(columns="id")
        fg = pd.concat([fg.assign(shop="old"), fg[:40].assign(shop="new")]).drop(columns="id")
        options = options | {"by": "shop"}
    forward = explain(bg, fg, target="y", bootstrap=4, **options)
    backward = explain(bg[::-1], fg[::-1], target="y", bootstrap=4, **options)

    pd.testing.assert_frame_equal(forward.summary, backward.summary, atol=1e-9)
    if not with_ids:
        pd.testing.assert_frame_equal(forward.segments, backward.segments, atol=1e-9)
    in_order = forward.units.drop(columns="row", errors="ignore")
    turned_back = backward.units.drop(columns="row", errors="ignore")[::-1]
    pd.testing.assert_frame_equal(in_order, turned_back.reset_index(drop=True), atol=1e-9)


def test_equal_rows_are_resampled_one_by_one():
    bg = pd.DataFrame({"x": [0.0, 1.0] * 200, "y": [0.0, 2.0] * 200})
    summary = explain(bg, bg[bg["x"] == 1], target="y", input="x", bootstrap=200).summary
    delta = summary.set_index("cause").loc["delta"]
    # The background's mean of y has a standard error of 1 / √400.
    assert [delta["low"], delta["high"]] == pytest.approx([1 - 0.098, 1 + 0.098], abs=0.03)


def test_rows_without_ids_are_not_hashed_unless_something_draws_from_them(monkeypatch):
    monkeypatch.delattr("unitdelta.snapshots.snapshot.keys_from_values")
    bg, fg = (rows.drop(columns="id") for rows in panel(120))
    units = explain(bg, fg, model="expr:2 * a").units
    assert units["input_a"].to_numpy() == pytest.approx(2 * (fg["a"] - bg["a"].mean()))


def test_a_chunk_without_ids_takes_its_keys_to_a_worker_but_not_its_snapshot():
    frame = pd.DataFrame({"x": np.arange(100_000.0) % 7})
    snapshot = Snapshot("fg", frame.index.to_frame(), frame, frame[[]], 1, anonymous=True)
    chunk = without_past(snapshot, snapshot).pair(slice(50, 60))
    sent = pickle.dumps(chunk)
    assert len(sent) < 10_000
    received = pickle.loads(sent).take(np.array([3, 1]))
    assert received.merge(chunk).keys.tolist() == snapshot.keys[[53, 51, *range(50, 60)]].tolist()


def test_a_thinned_reference_borrows_a_new_feature_from_its_whole_range():
    rng = np.random.default_rng(0)
    bg = pd.DataFrame({"a": rng.random(60_000)})
    fg = pd.DataFrame({"a": rng.random(200), "b": np.linspace(0, 1, 200)})
    models = {"bg_model": lambda rows: rows["a"], "fg_model": lambda rows: rows["a"] + rows["b"]}
    result = explain(bg, fg, **models, input=["a", "b"], detail=True, reference_size=20)
    # A third of the rows are pooled. With the lowest third of b, the level would be 1 / 6.
    assert result.units["mechanism_level"].to_numpy() == pytest.approx(0.5, abs=0.03)
