"""Loaded models on every route, against all pairs of rows under their own predict."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from populations import assert_bridges, assert_effects, effects, over_all_pairs, populations, steps
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

from unitdelta import UnitdeltaError, compare

INPUTS = ["a", "b", "w"]


def regressor(kind, **settings):
    def train(frame):
        model = kind(**settings).fit(frame[INPUTS], frame["y"])
        return model, lambda rows: model.predict(rows[INPUTS])

    return train


def classifier(kind, **settings):
    def train(frame):
        model = kind(**settings).fit(frame[INPUTS], frame["y"] > 6)
        return model, lambda rows: model.predict_proba(rows[INPUTS])[:, 1]

    return train


def with_categories(frame):
    """A booster that splits on a label, and that has learnt from gaps."""

    def features(rows):
        return rows[INPUTS].assign(b=pd.Categorical(rows["b"], range(4)))

    settings = {"n_estimators": 15, "min_data_per_group": 5, "cat_smooth": 1, "verbose": -1}
    model = lightgbm.LGBMClassifier(**settings).fit(features(frame), frame["y"] > 6)
    return model, lambda rows: model.predict_proba(features(rows))[:, 1]


MODELS = {
    "linear": regressor(LinearRegression),
    "forest": regressor(RandomForestRegressor, n_estimators=4, max_depth=4, random_state=0),
    "black box": regressor(KNeighborsRegressor),
    "logit": classifier(LogisticRegression),
    "booster": classifier(xgboost.XGBClassifier, n_estimators=15, max_depth=4),
    "categories": with_categories,
}


def trained(name, changed):
    """The options that load the models, and each snapshot's own predict."""
    (old, predict_old), (new, predict_new) = map(MODELS[name], populations(seed=1))
    if changed:
        return {"bg_model": old, "fg_model": new}, predict_old, predict_new
    return {"model": old}, predict_old, predict_old


@pytest.mark.sweep
@pytest.mark.parametrize("weight", [None, "count"])
@pytest.mark.parametrize("changed", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_few_rows_are_solved_exactly(name, changed, weight):
    bg, fg = (frame.assign(count=frame["b"] + 0.5) for frame in populations((15, 20)))
    models, old, new = trained(name, changed)
    result = compare(bg, fg, weight=weight, **models)
    assert result.run["exact"]
    assert_effects(result, over_all_pairs(old, new, bg, fg, INPUTS, weight), 1e-6)


@pytest.mark.sweep
@pytest.mark.parametrize("changed", [False, True])
@pytest.mark.parametrize("name", ["booster", "black box", "logit", "categories"])
def test_sampled_pairs_come_close_and_add_up_exactly(name, changed):
    """So small a budget solves each pair along one order. Repeated rows give many pairs."""
    bg, fg = populations((90, 110))
    if name == "booster":
        bg.loc[::7, "a"] = np.nan
    models, old, new = trained(name, changed)
    expected = over_all_pairs(old, new, bg, fg, INPUTS)
    result = compare(pd.concat([bg] * 200), pd.concat([fg] * 150), budget=4, top=0, **models)
    assert result.run["solver"] == "sampled" and not result.warnings
    assert_effects(result, expected, 0.01 * old(bg).std())
    assert abs(effects(result)["unexplained"]) < 1e-6


@pytest.mark.parametrize("budget", [1024, 2])
@pytest.mark.parametrize("name", ["forest", "booster", "black box"])
def test_the_share_above_a_cut_off_is_that_of_the_models_decisions(name, budget):
    bg, fg = populations((40, 45))
    models, old, new = trained(name, changed=True)
    cutoff = 0.5 if name == "booster" else 6.0001
    decisions = (lambda rows: old(rows) >= cutoff, lambda rows: new(rows) >= cutoff)
    many = [pd.concat([frame] * 400) for frame in (bg, fg)]
    result = compare(*many, metric="above", cutoff=cutoff, budget=budget, top=0, **models)
    assert_bridges(steps(result), decisions[0](bg).mean(), decisions[1](fg).mean())
    tolerance = 1e-9 if budget == 1024 else 0.01
    assert result.run["exact"] == (budget == 1024)
    assert_effects(result, over_all_pairs(*decisions, bg, fg, INPUTS), tolerance)


def test_outputs_right_on_the_cut_off_count_as_the_model_rounds_them():
    bg, fg = (frame.assign(a=frame["a"].round(1)) for frame in populations())
    result = compare(bg, fg, model="expr:a + 0.1 * b", metric="above", cutoff=0.3)
    shares = [(frame["a"] + 0.1 * frame["b"] >= 0.3).mean() for frame in (bg, fg)]
    assert_bridges(steps(result), *shares)
    assert effects(result)["unexplained"] == 0


@pytest.mark.parametrize("name", MODELS)
def test_a_file_against_itself_gives_nothing_and_order_plays_no_role(name):
    bg, fg = populations((700, 900))
    models, *_ = trained(name, changed=False)
    shuffled = bg.sample(frac=1, random_state=0)
    assert not effects(compare(bg, shuffled, budget=8, **models)).any()
    pd.testing.assert_frame_equal(
        compare(shuffled, fg[::-1], budget=8, **models).summary,
        compare(bg, fg, budget=8, **models).summary,
    )


def test_a_new_feature_is_part_of_the_mechanism():
    bg, fg = populations()
    result = compare(bg.drop(columns="b"), fg, bg_model="expr:a * a", fg_model="expr:a * a + b")
    assert effects(result)["mechanism"] == pytest.approx(fg["b"].mean(), abs=0.05)
    assert_bridges(steps(result), (bg["a"] ** 2).mean(), (fg["a"] ** 2 + fg["b"]).mean())
    assert "input_b" not in effects(result)


def test_rows_that_a_model_cannot_score_are_left_out_with_a_warning():
    bg, fg = populations()
    fg.loc[:9, "a"] = np.nan
    result = compare(bg, fg, model="expr:a + b")
    assert_bridges(steps(result), (bg["a"] + bg["b"]).mean(), (fg["a"] + fg["b"]).mean())
    assert "10 rows without inputs that its model can score" in result.warnings[0]


def test_sampled_pairs_refuse_returns():
    bg, fg = (frame.assign(w=frame["w"].mask(frame.index == 0, -1)) for frame in populations())
    with pytest.raises(UnitdeltaError, match="Some weights are negative"):
        compare(bg, fg, model=lambda rows: rows["a"] * rows["b"], weight="w", total=True)
