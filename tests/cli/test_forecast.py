"""The note that says how long a long run will take."""

import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, normal_pair, save

from unitdelta.cli.forecast import Forecast
from unitdelta.options import Options

SLOW_MODEL = """
import time
def f(rows):
    time.sleep(len(rows) / 2e4)
    return rows.prod(axis=1)
"""


def test_a_long_run_says_how_long_at_once():
    """The note comes before the work, which the test does not wait for."""
    Path("slow.py").write_text(SLOW_MODEL)
    files = save(".", *normal_pair(5000, 12)[:2])
    command = [*COMMAND, "attribute", *files, "--model", "slow.py:f", "-j", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        line = process.stderr.readline()
        process.terminate()
    assert line.startswith("note: This will take about ")
    assert "--budget" in line


@pytest.mark.parametrize(
    ("command", "given", "remedy"),
    [
        ("attribute", {"bootstrap": 200}, "A smaller --bootstrap"),
        ("explain", {}, "A smaller --reference-size"),
        ("attribute", {"solver": "exact"}, "Dropping --solver exact"),
        ("attribute", {}, "--scale margin, a smaller --budget or --cluster"),
        ("attribute", {"scale": "margin"}, "--cluster"),
    ],
)
def test_it_speaks_once_with_a_remedy_that_fits_the_options(command, given, remedy, capsys):
    """The first estimate is too short to mention, and the third comes too late."""
    options = Options.of(command, given)
    forecast = Forecast(command, options.method, options.intervals, options.score, lambda *_: None)
    for seconds in (59, 90, 9000):
        forecast.expect(seconds)
    note = f"note: This will take about 1.5 minutes. {remedy} would shorten it.\n"
    assert capsys.readouterr().err == note
