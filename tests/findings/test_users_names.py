"""A user's column may have any name. It is refused only where it would corrupt a table."""

import json

import pandas as pd
import pytest
from helpers import cli, panel
from shown import in_every_format, tables_in_every_format

from unitdelta import UnitdeltaError, attribute, load, series

BG, FG = panel(30)
MODELS = {"bg_model": "expr:a * b", "fg_model": "expr:2 * a * b"}


def renamed(**names):
    return [frame.rename(columns=names) for frame in (BG, FG)]


@pytest.mark.parametrize("name", ["volume", "mix", "left", "skipped", "background"])
def test_an_input_named_like_a_step_is_shown_in_full(name):
    bg, fg = renamed(a=name)
    fg = fg.assign(b=fg["b"] + 1)[2:]
    result = attribute(bg, fg, model=f"expr:{name}", weight="b", total=True, out="run")
    steps = result.bridge.set_index("step")["value"]
    for tables in tables_in_every_format(load("run")).values():
        shown = [tables["Bridge"][label][0] for label in (f"input_{name}", "volume")]
        assert shown == pytest.approx(steps[[f"input_{name}", "volume"]].tolist(), rel=0.006)


@pytest.mark.parametrize("rule", ["bridge(volume) > 1e9", "mean(delta) > 1e9"])
def test_a_gate_that_could_mean_two_things_warns(rule):
    frames = renamed(a="volume", b="delta")
    options = {"model": "expr:volume + delta", "total": True}
    (warning,) = attribute(*frames, **options, fail_if=rule).warnings
    in_full = rule.split()[0].replace("(", "(input_")
    assert warning.endswith(f"write {in_full}.")
    assert attribute(*frames, **options, fail_if=f"{in_full} > 1e9").warnings == []


@pytest.mark.parametrize(
    ("role", "name", "options"),
    [
        ("by", "noise", {**MODELS, "noise_model": "expr:1.1 * a * b"}),
        ("by", "value", {**MODELS, "total": True}),
        ("by", "se_mechanism", MODELS),
        ("by", "reason_1_effect", {**MODELS, "reasons": 1}),
        ("id", "low_delta", {"bootstrap": 3}),
        ("id", "bg_a", MODELS),
        ("id", "status", {**MODELS, "total": True}),
    ],
)
def test_a_name_that_would_corrupt_a_table_is_refused(role, name, options):
    frames = renamed(**{"region" if role == "by" else "id": name})
    with pytest.raises(UnitdeltaError, match=f"has a column {name} of its own"):
        attribute(*frames, **options, **{role: name})


HARMLESS = ["crossed", "decided_by", "unexplained", "value", "step", "noise", "reason_1", "rows"]


@pytest.mark.parametrize("name", [*HARMLESS, "low_input_a", "se_input_a"])
@pytest.mark.parametrize("role", ["id", "by"])
@pytest.mark.sweep
def test_any_other_name_changes_nothing(role, name):
    column = "region" if role == "by" else "id"
    options = {"bg_model": "expr:a", "fg_model": "expr:2 * a", "detail": True}
    usual = attribute(BG, FG, **options, **{role: column}, out="usual")
    attribute(*renamed(**{column: name}), **options, **{role: name}, out="run")
    for table in ("bridge", "summary", "mechanism"):
        pd.testing.assert_frame_equal(load("run").table(table), usual.table(table))
    texts = []
    for folder in ("usual", "run"):
        (unit,) = json.loads(cli("show", folder, 5, "--json", cwd=".").stdout)["units"]
        texts.append(unit["text"].partition(", ")[2])
    assert texts[0] == texts[1] and load("run").plot(5)


@pytest.mark.parametrize("total", [False, True])
@pytest.mark.parametrize("blank", [None, float("nan")])
def test_a_segment_column_that_is_blank_throughout(blank, total):
    attribute(BG, FG.assign(team=blank), **MODELS, by="team", total=total, out="run", report=True)
    result = load("run")
    assert result.segments["team"].isna().all() and set(result.segments["units"]) == {30}
    assert all("(missing)" in text for text in in_every_format(result).values())


def test_a_segment_column_that_is_blank_in_one_step():
    frames = [BG.assign(team=1), FG.assign(team=None), BG.assign(team=2)]
    segments = series(frames, model="expr:a", by="team").segments
    assert segments.query("cause == 'delta'")["team"].fillna(0).tolist() == [0, 2]
