"""The tables of decisions, against pandas on the models' own predictions."""

import numpy as np
import pytest
from judged import applicants, outputs_of, two_models
from shown import in_every_format

from unitdelta import UnitdeltaError, attribute, review, series

ROWS = applicants(900)
MODELS = two_models()
CUTOFF = 0.4


def decided(bg, fg, weight=None):
    return fg.assign(
        before=outputs_of(MODELS["bg_model"], bg) >= CUTOFF,
        after=outputs_of(MODELS["fg_model"], fg) >= CUTOFF,
        w=fg[weight] if weight else 1.0,
    )


def expected_row(rows):
    up = rows[~rows["before"] & rows["after"]]
    down = rows[rows["before"] & ~rows["after"]]
    shares = [np.average(rows[name], weights=rows["w"]) for name in ("before", "after")]
    labelled = [crossed.dropna(subset="y") for crossed in (up, down)]
    outcomes = [np.average(crossed["y"], weights=crossed["w"]) for crossed in labelled]
    return [len(rows), *shares, len(up), len(down), *outcomes]


@pytest.mark.parametrize("favoured", ["above", "below"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_the_tables_of_a_review(weight, favoured):
    rows = ROWS.assign(y=ROWS["y"].mask(ROWS["id"] % 7 == 0))
    options = {"cutoff": CUTOFF, "favoured": favoured, "by": "region", "weight": weight}
    result = review(rows, **MODELS, target="y", **options, fail_if="impact(fg) < 1")
    expected = decided(rows, rows, weight)
    columns = ["units", "above_bg", "above_fg", "up", "down", "outcome_up", "outcome_down"]
    assert list(result.table("decisions")) == columns
    np.testing.assert_allclose(result.table("decisions").iloc[0], expected_row(expected))

    table = result.table("decisions_segments").set_index("region")
    assert list(table) == [*columns, "impact_bg", "impact_fg"]
    for region, of_region in expected.groupby("region"):
        np.testing.assert_allclose(table.loc[region, columns], expected_row(of_region))
    for side in ("bg", "fg"):
        shares = table[f"above_{side}"] if favoured == "above" else 1 - table[f"above_{side}"]
        np.testing.assert_allclose(table[f"impact_{side}"], shares / shares.max())
    assert not result.passed
    assert result.run["gates"][0]["value"] == table["impact_fg"].min()


def test_attribute_has_them_with_the_foregrounds_outcomes():
    later = applicants(900, seed=5)
    result = attribute(ROWS, later, **MODELS, id="id", target="y", cutoff=CUTOFF)
    np.testing.assert_allclose(
        result.table("decisions").iloc[0], expected_row(decided(ROWS, later))
    )
    assert result.table("decisions")["up"][0] == (result.units["crossed"] == "up").sum()


def test_a_series_without_a_target_has_no_outcomes():
    table = series(ROWS, ROWS, ROWS, id="id", model="expr:a", cutoff=0).table("decisions")
    assert list(table) == ["time_bg", "time_fg", "units", "above_bg", "above_fg", "up", "down"]
    assert table["above_fg"].tolist() == [(ROWS["a"] >= 0).mean()] * 2


def test_an_output_right_on_the_cutoff_is_above_it():
    rows = ROWS.assign(a=(ROWS["a"] * 10).round() / 10, b=(ROWS["b"] * 10).round() / 10)
    table = review(rows, bg_model="expr:a", fg_model="expr:a + b", cutoff=0.3).table("decisions")
    assert table["above_bg"][0] == (rows["a"] >= 0.3).mean()
    assert table["above_fg"][0] == (rows["a"] + rows["b"] >= 0.3).mean()


def test_a_small_group_gets_a_caution():
    rows = ROWS.assign(region=ROWS["region"].mask(ROWS["a"] > 2, "isles"))
    result = review(rows, **MODELS, cutoff=CUTOFF, favoured="below", by="region")
    texts = in_every_format(result)
    assert all(f"a group of only {(ROWS['a'] > 2).sum()}" in text for text in texts.values())
    assert "isles (small)" in texts["html"] and "north (small)" not in texts["html"]


def test_a_gate_on_impact_needs_groups_and_someone_to_favour():
    gate = {"fail_if": "impact(fg) < 0.8", "favoured": "above"}
    with pytest.raises(UnitdeltaError, match="--favoured and --by"):
        review(ROWS, **MODELS, cutoff=CUTOFF, **gate)
    with pytest.raises(UnitdeltaError, match="favours no unit"):
        review(ROWS, **MODELS, cutoff=2, by="region", **gate)
