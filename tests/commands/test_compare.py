"""compare as people meet it: its defaults, its views, its gates and its refusals."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import PSID, ROOT, cli, record_of, save
from populations import DELIVERIES, JUNE_AND_SEPTEMBER, assert_bridges, effects, populations, steps
from shown import in_every_format, tables_in_every_format

from unitdelta import UnitdeltaError, attribute, compare, explain, load

SCREEN_LINES = 24


def on_one_line(result):
    return " ".join(repr(result).split())


@pytest.mark.parametrize("files", [JUNE_AND_SEPTEMBER, DELIVERIES], ids=["two", "four"])
def test_the_plain_command_answers_on_one_screen(files):
    paths = [path.name for path in files]
    for path in files:
        pd.read_csv(path).to_csv(path.name, index=False)
    done = cli("compare", *paths, "--target", "hours", cwd=".")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout.splitlines()) <= SCREEN_LINES
    text = " ".join(done.stdout.split())
    for words in ("beyond chance", "led by area", "unevenly along depot", "Leeds and carrier"):
        assert words in text
    assert cli("show", "unitdelta-out", cwd=".").stdout.splitlines()[0] in done.stdout


def test_the_tables_have_the_released_columns():
    compare(*populations(), target="y", input=["a", "b"], by="region", out="run")
    headers = {name: ",".join(pd.read_csv(f"run/{name}")) for name in record_of("run")["files"]}
    assert headers == {
        "summary.csv": "cause,effect,low,high",
        "bridge.csv": "step,value",
        "inputs.csv": "input,missing_bg,missing_fg,median_bg,median_fg,psi,changed,ratio,note",
        "bridge_segments.csv": "region,step,value",
        "levels.csv": "input,level,rows_bg,rows_fg,share_bg,share_fg,bg,fg,mix,rate",
        "drivers.csv": "input,effect,uneven,p_value",
        "hotspots.csv": "rule,rows,fraction,change,rest_change,excess,p_value",
    }
    causes = ["delta", "mechanism", "inputs", "input_a", "input_b", "unexplained"]
    assert load("run").summary["cause"].tolist() == causes


def test_the_steps_come_in_the_released_order():
    result = compare(*populations(), amount="y", weight="w", input="a", total=True)
    expected = "bg volume mechanism input_a unexplained unpriced skipped fg"
    assert " ".join(result.bridge["step"]) == expected


def test_every_format_shows_the_same_effects():
    result = compare(*JUNE_AND_SEPTEMBER, target="hours", by="depot", out="run")
    expected = effects(result)
    for tables in tables_in_every_format(load("run")).values():
        shown = tables["Cause"]
        assert shown["area"][0] == pytest.approx(expected["input_area"], rel=0.005)
        assert shown["rate (mechanism)"][0] == pytest.approx(expected["mechanism"], rel=0.005)
        assert set(tables["By depot"]) == {"Leeds", "Bristol", "Luton", "Glasgow"}
    assert cli("report", "run", "--format", "png", cwd=".").returncode == 0


def test_users_text_stays_text():
    nasty = {"north": "=1+1", "south": "<b>$x$</b>", "west": "a|b\x1b[31m"}
    frames = [f.assign(region=f["region"].map(nasty)) for f in populations()]
    texts = in_every_format(compare(*frames, target="y", by="region"))
    for text in texts.values():
        assert "<b>$x$</b>" in text and "\x1b" not in text


def test_a_quantiles_views_say_that_the_groups_are_about_the_mean():
    result = compare(*JUNE_AND_SEPTEMBER, target="hours", metric="p90")
    for text in in_every_format(result).values():
        assert "The 90th percentile of hours" in text
        assert "Moved most unlike the rest (by the mean)" in text


def test_a_change_within_chance_is_called_so():
    bg, _ = populations((2000, 1))
    text = on_one_line(compare(bg[::2], bg[1::2], target="y"))
    assert "could be chance" in text
    assert "No group moved" in text and "Along no input" in text


def test_a_single_row_a_side_gets_no_verdict_on_chance():
    result = compare(pd.DataFrame({"y": [1]}), pd.DataFrame({"y": [2]}))
    assert on_one_line(result).startswith("The mean of y rose by 1.00, from 1.00 to 2.00.")
    assert "fewer than 10 rows" in result.warnings[0]


def test_inputs_that_nearly_repeat_each_other_are_warned_of():
    frames = [f.assign(again=f["a"] + (f.index % 5) / 100) for f in populations()]
    (warning,) = compare(*frames, target="y").warnings
    assert warning.startswith("The inputs a, again move together")
    assert not compare(*frames, target="y", group="both=a,again").warnings


def test_many_periods_skipped_rows_get_one_warning():
    bg, _ = populations()
    bg.loc[0, "y"] = np.nan
    (warning,) = compare(bg, bg, bg, bg, target="y").warnings
    assert "in 2 snapshots more" in warning


def test_a_column_that_is_mostly_blank_marks_no_subtotals():
    """By chance, the first blank row of each block has the sum of the rows above it."""
    block = pd.DataFrame({"extra": ["shed", "shed", None, None, None], "y": [1, 1, 2, 2, 2]})
    paths = save(".", pd.concat([block] * 20), pd.concat([block] * 30))
    assert not compare(*paths, target="y").warnings


def test_an_input_that_separates_a_segments_snapshots_is_warned_of():
    bg, fg = populations()
    for plan, frame in (("old", bg), ("new", fg)):
        frame["plan"] = np.where(
            frame["region"] == "west", plan, np.where(frame["b"], "old", "new")
        )
    (warning,) = compare(bg, fg, target="y", by="region").warnings
    assert warning.startswith("In 1 segment, the snapshots share no values of some input (plan)")


def test_gates_read_effects_intervals_and_steps():
    rules = ["low(input_a) > 0", "high(delta) < 0", "effect(input_*) > 99", "relative(change) > 0"]
    result = compare(*populations(), target="y", fail_if=[*rules, "bridge(mechanism) > 99"])
    gates = result.run["gates"]
    assert [gate["failed"] for gate in gates] == [True, False, False, True, False]
    assert gates[0]["value"] == result.summary.set_index("cause")["low"]["input_a"]
    assert gates[3]["value"] == pytest.approx(steps(result)["fg"] / steps(result)["bg"] - 1)


def test_a_config_file_runs_and_a_failed_gate_exits_with_1(tmp_path):
    save(".", *populations())
    (tmp_path / "job.toml").write_text(
        'bg = "bg.csv"\nfg = ["fg.csv"]\ntarget = "y"\nmetric = "median"\n'
        'fail_if = ["low(delta) > 0"]\n'
    )
    done = cli("compare", "--config", "job.toml", cwd=".")
    assert done.returncode == 1 and done.stdout.startswith("The median of y rose")


def test_ids_dates_and_free_text_are_left_out_with_a_note():
    rng = np.random.default_rng(0)
    frames = []
    for time, frame in enumerate(populations()):
        rows = np.arange(len(frame))
        frames.append(
            frame.assign(
                order=1000 * time + rows,
                session_id=rng.integers(10**6, size=len(frame)),
                comment=[f"note {time} {row}" for row in rows],
                day=pd.Timestamp(2025, 1 + time, 1) + pd.to_timedelta(rows % 28, "D"),
            )
        )
    result = compare(*frames, target="y")
    pd.testing.assert_frame_equal(result.summary, compare(*populations(), target="y").summary)
    for name in ("order", "session_id", "comment", "day"):
        assert f"--ignore {name}" in on_one_line(result)
    assert "input_session_id" in effects(compare(*frames, target="y", input="session_id"))


def test_an_input_that_separates_the_snapshots_is_warned_of():
    bg, fg = populations()
    result = compare(bg.assign(app=bg["b"]), fg.assign(app=fg["b"] + 10), target="y")
    assert effects(result)["input_app"] == 0
    assert "share no values of app" in result.warnings[0]


def test_a_wide_table_names_its_one_real_cause():
    rng = np.random.default_rng(0)
    bg, fg = (pd.DataFrame(rng.normal(size=(3000, 120))).add_prefix("x") for _ in range(2))
    fg["x7"] += 0.5
    frames = [frame.assign(y=frame["x7"] + rng.normal(size=len(frame))) for frame in (bg, fg)]
    result = compare(*frames, target="y")
    assert effects(result)["input_x7"] == pytest.approx(0.5, abs=0.08)
    assert "led by x7" in on_one_line(result)
    assert len(repr(result).splitlines()) <= SCREEN_LINES


def test_rows_without_a_target_are_passed_over_as_pandas_does():
    bg, fg = populations()
    bg.loc[:4, "y"] = np.nan
    result = compare(bg, fg, target="y")
    assert_bridges(steps(result), bg["y"].mean(), fg["y"].mean())
    assert "5 rows without a value in y" in result.warnings[0]


def test_a_target_alone_gives_its_change():
    bg, fg = (frame[["y"]] for frame in populations())
    result = compare(bg, fg)
    assert effects(result)["mechanism"] == pytest.approx(fg["y"].mean() - bg["y"].mean())
    assert "rose by" in on_one_line(result)


def test_a_target_of_labels_is_one_classs_share():
    bg, fg = populations()
    result = compare(bg, fg, target="region", target_class="west")
    assert_bridges(steps(result), (bg["region"] == "west").mean(), (fg["region"] == "west").mean())


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda f: f[:0], {}, "no rows"),
        (lambda f: f.assign(y=np.nan), {}, "no row with a value in y"),
        (lambda f: f.assign(w=0.0), {"weight": "w"}, "weight"),
        (lambda f: f.assign(w=[1, -1] * 250), {"weight": "w", "total": True}, "add up to nothing"),
        (lambda f: f.assign(w=[2, -1] * 250), {"weight": "w", "metric": "p90"}, "negative"),
        (None, {"metric": "mode"}, "cannot be 'mode'"),
        (None, {"metric": "p100"}, "p100"),
        (None, {"metric": "above"}, "--cutoff"),
        (None, {"cutoff": 3}, "no use for --cutoff"),
        (None, {"metric": "p90", "total": True}, "has no total"),
        (None, {"metric": "median", "target": "region"}, "holds classes"),
        (None, {"metric": "median", "target": "high", "define": "high=y>6"}, "0 or 1|classes"),
        (None, {"amount": "y", "target": None}, "--weight"),
        (None, {"amount": "y", "weight": "w"}, "--amount already says"),
        (None, {"amount": "y", "weight": "w", "target": None, "metric": "p9"}, "ratio of two sums"),
        (None, {"fit": "logit"}, "--fit logit needs"),
        (None, {"target": "region"}, "The target region has 3 classes"),
        (None, {"fail_if": "high(rate) < 0"}, "that is called mechanism"),
        (None, {"bootstrap": 10}, "bootstrap"),
    ],
)
def test_bad_input_gets_a_clear_error(change, options, words):
    bg, fg = populations()
    with pytest.raises(UnitdeltaError, match=words):
        compare(bg, change(fg) if change else fg, **{"target": "y"} | options)


def test_too_many_segments_are_refused():
    bg, fg = (frame.assign(shop=frame.index) for frame in populations((5001, 10)))
    with pytest.raises(UnitdeltaError, match="5,001 segments"):
        compare(bg, fg, target="y", by="shop")


def test_attribute_and_explain_point_to_compare():
    with pytest.raises(UnitdeltaError, match="unitdelta compare"):
        attribute(*JUNE_AND_SEPTEMBER, id="parcel")
    result = explain(*PSID, hotspots="delta")
    for text in in_every_format(result).values():
        assert "use `unitdelta compare`" in text
        assert "Each group is compared with the whole background" in text
    assert "unitdelta compare" not in on_one_line(explain(PSID[0]))


def test_explain_names_no_cause_for_the_chance_in_a_sampled_reference():
    bg, _ = populations()
    result = explain(bg, bg.copy(), id="row", model=lambda x: x["a"] * x["b"], reference_size=200)
    assert "largely cancel" in on_one_line(result)
    assert "most through" not in on_one_line(result)


def test_the_sample_is_what_its_script_makes(tmp_path):
    subprocess.run([sys.executable, ROOT / "sample_data/make_deliveries.py", "."], check=True)
    for path in DELIVERIES:
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()
