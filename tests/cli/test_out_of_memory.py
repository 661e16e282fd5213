"""A run that has no memory left says what needed it, and what would help."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from helpers import panel, save

import unitdelta
from unitdelta.cli.process import Finished, reporting_errors
from unitdelta.memory import memory_for

EXBIBYTE = 2**60  # more than any machine can address


def ask_numpy(*_arguments, **_options):
    np.empty(EXBIBYTE, np.uint8)


def ask_arrow():
    pa.allocate_buffer(EXBIBYTE)


def ask_python():
    bytearray(EXBIBYTE)


@pytest.mark.parametrize(
    ("ask", "ending"),
    [
        (ask_numpy, ": a request for 1.00 EiB failed."),
        (ask_arrow, f": a request for {EXBIBYTE:,} bytes failed."),
        (ask_python, "."),
    ],
)
def test_the_command_names_the_innermost_stage_and_the_size(ask, ending, capsys):
    with (
        pytest.raises(Finished) as finished,
        reporting_errors(debug=False),
        memory_for("running", "Run less."),
        memory_for("reading bg.csv", "Read less."),
    ):
        ask()
    assert finished.value.code == 2
    expected = f"error: Out of memory while reading bg.csv{ending}\n       Read less.\n"
    assert capsys.readouterr().err == expected


def test_outside_any_stage_the_exit_code_is_the_same(capsys):
    with pytest.raises(Finished) as finished, reporting_errors(debug=False):
        ask_numpy()
    assert finished.value.code == 2
    assert capsys.readouterr().err.startswith("error: Out of memory.\n")


def test_the_error_hides_passwords_and_can_leave_a_worker():
    with pytest.raises(MemoryError) as raised, memory_for("reading s3://me:secret@b/f", "Fix."):
        ask_python()
    message = str(pickle.loads(pickle.dumps(raised.value)))
    assert message == "Out of memory while reading s3://me:***@b/f.\nFix."


LINEAR_FIT = "mechanisms.fitting.linear.LinearFitter.fit"
BOOSTED_FIT = "mechanisms.fitting.boosted.BoostedFitter.fit"


@pytest.mark.parametrize(
    ("greedy", "options", "stage", "advice"),
    [
        ("snapshots.formats.delimited.read_utf8", {}, "reading bg.csv", "Parquet"),
        ("commands.shared.opening.derive", {}, "opening the snapshots", "only the rows"),
        ("snapshots.reading.settle_frames", {}, "reading 5 columns of bg.csv, fg.csv", "--cluster"),
        ("commands.shared.unit_solving.first_pass", {}, "pairing the rows", "--cluster"),
        # a, b, flag, and the three regions
        (LINEAR_FIT, {}, "fitting a model of 6 columns", "many levels"),
        (BOOSTED_FIT, {"fit": "gbm"}, "fitting boosted trees to 4 inputs", "--fit ols"),
        (
            "mechanisms.snapshot_models.SnapshotModels.refitted",
            {"bootstrap": 20},
            "refitting the models for --bootstrap 20",
            "smaller --bootstrap",
        ),
        ("commands.shared.unit_solving.solve_step", {}, "computing the contributions", "--jobs"),
        ("views.html.render", {"report": True, "out": "run"}, "making the html report", "--report"),
    ],
)
def test_each_stage_gives_its_own_advice(greedy, options, stage, advice, monkeypatch):
    files = save(".", *panel())
    monkeypatch.setattr(f"unitdelta.{greedy}", ask_numpy)
    with pytest.raises(MemoryError) as raised:
        unitdelta.attribute(*files, **options)
    cause, fix = str(raised.value).splitlines()
    assert cause.startswith(f"Out of memory while {stage}")
    assert advice in fix


def test_a_fit_in_compare_is_named_too(monkeypatch):
    monkeypatch.setattr(f"unitdelta.{LINEAR_FIT}", ask_numpy)
    with pytest.raises(MemoryError, match="while fitting a model of 6 columns"):
        unitdelta.compare(*panel(), target="y", fit="ols")
