"""What the views and run.json say of a run is true, and the same in every format."""

import os
import resource
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import PSID, cli, normal_pair, panel
from shown import in_every_format, tables_in_every_format

from unitdelta import UnitdeltaError, attribute, explain, load, series

BG, FG = panel(60)


def test_a_weighted_segments_mean_is_that_of_segments_csv():
    bg = pd.DataFrame({"id": [1, 2], "p": [5.0, 7], "q": [100, 132], "s": "x"})
    result = attribute(bg, bg.assign(p=[6, 8]), model="expr:p", weight="q", by="s", out="run")
    for tables in tables_in_every_format(result).values():
        assert tables["By s"]["x"][:3] == pytest.approx([2, 232, 1])


def test_intervals_that_are_cited_are_shown():
    result = attribute(BG, FG, total=True, bootstrap=9, out="run")
    low, high = result.summary.set_index("cause").loc["mechanism", ["low", "high"]]
    for tables in tables_in_every_format(result).values():
        interval = tables["Cause"]["mechanism"][1].split(" to ")
        assert list(map(float, interval)) == pytest.approx([low, high], rel=0.006)


def test_a_series_counts_each_logged_score_once():
    frames = [pd.DataFrame({"id": range(10), "x": float(n), "score": float(n)}) for n in range(4)]
    frames[1].loc[0, "score"] = 9
    logged = series(frames, model="expr:x", logged="score").run["logged"]
    assert logged == {"compared": 40, "mismatched": 1, "largest_gap": 8}


def wide_series(moved_per_step):
    """Snapshots in which each step moves the next so many of 12 inputs."""
    frame, other, names = normal_pair(20, 12)
    frames = [frame]
    for columns in moved_per_step:
        frames.append(
            frames[-1].assign(**{names[n]: other[names[n]] + len(frames) for n in columns})
        )
    return series(frames, model=lambda rows: np.tanh(rows.sum(axis=1) / 9), budget=200)


def test_a_series_sampling_is_that_of_all_its_steps():
    result = wide_series([range(12), range(2), range(12)])
    errors, sizes = (result.units.filter(regex=f"^{p}input_").abs() for p in ("se_", ""))
    assert result.run["sampling"] == pytest.approx(
        {"units": 40, "relative_error": errors.to_numpy().sum() / sizes.to_numpy().sum()}
    )
    assert "Sampled for 40 units in 2 of 3 steps" in " ".join(repr(result).split())


def test_exact_steps_are_not_called_sampled():
    result = wide_series([range(6), range(6, 12)])
    assert [step["exact"] for step in result.run["steps"]] == [True, True]
    assert "Sampled for 20 units from first to last only" in " ".join(repr(result).split())


@pytest.mark.parametrize(
    "rule",
    ["noise_ratio(*) > 2 and mean_abs(*) > 0.02", "mean_abs(*) > 0.02 and noise_ratio(*) > 2"],
)
def test_a_pattern_means_what_all_its_statistics_have(rule):
    models = {"bg_model": "expr:a", "fg_model": "expr:2 * a", "noise_model": "expr:1.1 * a"}
    (gate,) = attribute(BG, FG, **models, fail_if=rule).run["gates"]
    assert gate["failed"] and {judged["cause"] for judged in gate["comparisons"]} == {"mechanism"}


def test_a_pattern_that_nothing_fits_is_refused():
    with pytest.raises(UnitdeltaError, match="nothing has all of those statistics"):
        attribute(BG, FG, fail_if="fraction(*) > 0 and mean(*) > 0")


def test_the_inputs_that_carry_a_shift_are_listed():
    rng = np.random.default_rng(0)
    bg = pd.DataFrame(rng.normal(0, 9, (50, 5)), columns=list("abcde")).assign(d=0, e=0, s="x")
    result = explain(bg, bg.assign(d=1, e=0.5), model="expr:a + b + c + d + e", by="s")
    rows = [line.split()[:2] for line in repr(result).splitlines()]
    assert ["d", "+1.00"] in rows and ["e", "+0.500"] in rows and ["2", "smaller"] in rows


def test_like_for_like_sales_include_their_quantities():
    bg = pd.DataFrame({"id": [1], "p": 10, "q": 100})
    options = {"model": "expr:p", "weight": "q", "total": True}
    assert "Like for like" not in repr(attribute(bg, bg.assign(p=11, q=50), **options))
    fg = pd.DataFrame({"id": [1, 2], "p": [11, 10], "q": [50, 90]})
    text = " ".join(repr(attribute(bg, fg, **options)).split())
    assert "Like for like it went the other way: the units that stayed took off 450." in text


def test_one_model_is_not_called_new():
    bg = pd.DataFrame({"id": [1], "x": 1})
    result = attribute(bg, bg.assign(x=3), model="expr:x", cutoff=2, out="run")
    shown = " ".join(cli("show", "run", 1, cwd=".").stdout.split())
    assert "It crossed the cutoff of 2 going up." in shown and "model" not in shown
    assert all("own data" not in text for text in in_every_format(result).values())


def test_a_reason_is_shown_in_words():
    result = attribute(BG, bg_model="expr:a", fg_model="expr:a + 2", reasons=1, out="run")
    assert set(result.units["reason_1"]) == {"mechanism_level"}
    assert "Reasons: the model's general level (+2.00)." in cli("show", "run", 1, cwd=".").stdout


@pytest.mark.parametrize("total", [False, True])
def test_a_series_picture_shows_a_break_in_the_middle(total):
    frames = [pd.DataFrame({"id": [1, 2], "x": x}) for x in (1, 9, 1)]
    series(frames, model="expr:x", total=total, out="run")
    whole_change = load("run").plot().axes[0].lines[0]
    assert list(whole_change.get_ydata()) == [0, 16 if total else 8, 0]
    assert cli("report", "run", "--format", "png", cwd=".").returncode == 0


def test_a_workbook_that_cannot_be_written_leaves_nothing_behind():
    attribute(*panel(2000), out="run")
    Path("scratch").mkdir()
    files = set(os.listdir("run"))

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    arguments = ("report", "run", "--format", "xlsx")
    env = {"TMPDIR": str(Path("scratch").absolute()), "PYTHONDONTWRITEBYTECODE": "1"}
    done = cli(*arguments, cwd=".", env=env, preexec_fn=limit_file_size)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 2, done.stderr
    assert set(os.listdir("run")) == files and not os.listdir("scratch")


def test_a_gaps_percentage_stands_beside_the_gap():
    bg = pd.DataFrame({"x": [4.0, 6.0]})
    text = " ".join(repr(explain(bg, bg * 3, model="expr:x", total=True)).split())
    assert "is 30.0, 20.0 (200.0%) above the reference's 10.0" in text


def test_an_observed_gap_that_is_only_rounding_reads_0():
    result = explain(PSID[1], reference="neighbourhood", input=["education", "weeks"])
    assert "The observed mean differs by 0." in " ".join(repr(result).split())


def test_markdown_that_is_cut_to_fit_a_comment_says_so(monkeypatch):
    result = attribute(*PSID, out="run")
    assert "left out, to fit a comment" not in in_every_format(result)["md"]
    monkeypatch.setattr("unitdelta.views.markdown._MOST_CHARACTERS", 500)
    assert "left out, to fit a comment" in in_every_format(result)["md"]


def test_show_tells_a_stray_flag_from_an_id_with_dashes():
    bg = pd.DataFrame({"id": ["--a", "b"], "x": 1})
    attribute(bg, bg.assign(x=2), model="expr:x", out="run")
    assert cli("show", "run", "--a", cwd=".").returncode == 0
    refused = cli("show", "run", "--top", 10, cwd=".")
    assert refused.returncode == 2
    assert "If --top was meant as an option, show has none of that name." in refused.stderr
