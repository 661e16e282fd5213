"""show, the console, plots and the report."""

import io
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import PANEL, PSID, cli, normal_pair, panel, save
from matplotlib.figure import Figure
from rich.cells import cell_len
from rich.console import Console

from unitdelta import UnitdeltaError, attribute, causal, explain, load, series
from unitdelta.findings.one_unit import look_up
from unitdelta.sections.text import number
from unitdelta.views.console import page_of, summary
from unitdelta.views.outline import unit_outline

HOSTILE = "<script>document.title='hacked'</script>$x_$ & \x01"


def extreme(scale, inputs=3, name="x{}", zero=False, **options):
    bg, fg, names = normal_pair(30, inputs)
    fg[names] = bg[names][::-1].to_numpy() if zero else fg[names]
    frames = [
        (f[names] * scale)
        .set_axis(map(name.format, range(inputs)), axis=1)
        .assign(id=range(1, 31), team=name)
        for f in (bg, fg)
    ]
    model = " + ".join(f"`{name.format(n)}`" for n in range(inputs))
    return attribute(*frames, model=f"expr:{model}", by="team", **options)


RUNS = {
    "attribute": lambda **o: attribute(
        *PSID, by=["union", "south"], bootstrap=9, fail_if="mean(delta) > 0", **o
    ),
    "coarse": lambda **o: attribute(
        *PSID, method="coarse", no_values=True, format="parquet", top=0, **o
    ),
    "sampled": lambda **o: attribute(
        *(f.assign(id=f["id"] + 1) for f in normal_pair(9, 9)[:2]),
        model=lambda d: d.prod(axis=1),
        budget=9,
        **o,
    ),
    "series": lambda **o: series(PANEL, time="year", by="union", bootstrap=3, **o),
    "causal": lambda **o: causal(*panel(), graph="a -> b -> y\nregion -> y", by="flag", **o),
    "explain": lambda **o: explain(*panel(), fit="gbm", by="region", **o),
    "unchanged": lambda **o: attribute(PSID[0], PSID[0], **o),
    "200 long names": lambda **o: extreme(
        1, 200, "a_very_long_name_for_an_input_of_a_model_" * 2 + "{}", **o
    ),
    "wide characters": lambda **o: extreme(1, 3, "年間の所得と支出の合計金額の長い名前{}", **o),
    "tiny": lambda **o: extreme(1e-30, **o),
    "huge": lambda **o: extreme(3e9, **o),
    "zero total": lambda **o: extreme(1, zero=True, **o),
    "hostile": lambda **o: extreme(1, name=HOSTILE + "{}", **o),
}


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]


@pytest.mark.parametrize("kind", RUNS)
@pytest.mark.filterwarnings("ignore:Glyph .* missing", "ignore:DataFrame is highly fragmented")
@pytest.mark.sweep
def test_every_view_of_every_kind_of_run(kind):
    result = RUNS[kind](out="run", report=True)
    run = load("run")._run
    (unit,) = look_up(run, [1])
    assert unit.rows[0]["delta"] == result.units["delta"][0]
    for width in (80, 120):
        for view in (summary(run, "run"), page_of(unit_outline(unit))):
            console = Console(file=io.StringIO(), width=width)
            console.print(view)
            shown = console.file.getvalue()
            assert max(map(cell_len, shown.splitlines())) <= width
            assert not re.search(r"…|\bnan\b|None|\x01", shown)
        assert number(abs(unit.rows[0]["delta"])) in shown

    html = Path("run/report.html").read_text(encoding="utf-8")
    page = Elements(html)
    assert page.tags.count("svg") >= 3 and "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)
    assert len(html) < 1_000_000
    assert "script" not in Elements(result._repr_html_()).tags
    for figure in (result.plot(), result.plot(1)):
        assert isinstance(figure, Figure) and figure._repr_png_().startswith(b"\x89PNG")


def test_report_is_quiet_about_letters_that_matplotlib_lacks():
    extreme(1, name="年収{}", out="run")
    done = cli("report", "run", "-q", cwd=".")
    assert (done.returncode, done.stderr) == (0, "")
    assert "年収0" in Path("run/report.html").read_text(encoding="utf-8")


def test_a_waterfalls_bars_are_the_contributions():
    result = attribute(*PSID)
    bars = result.plot(168).axes[0].patches
    person = result.units.set_index("id").loc[168]
    assert [bar.get_width() for bar in bars] == pytest.approx(
        person[["mechanism", "input_weeks", "input_experience"]].tolist()
    )
    assert bars[0].get_x() == pytest.approx(person["prediction_bg"])
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(person["prediction_fg"])
    with pytest.raises(UnitdeltaError, match="no unit with id 9999"):
        result.plot(9999)


def test_odd_ids_are_found_again():
    ids = ["=1+1", "'=1+1", "'-x", "-5"]
    frames = (pd.DataFrame({"id": ids, "x": np.arange(1, 5) * n}) for n in (1, 2))
    attribute(*frames, model="expr:x", out="run", report=True)
    units = json.loads(cli("show", "run", *ids, "--json", cwd=".").stdout)["units"]
    assert [[row["delta"] for row in unit["rows"]] for unit in units] == [[1], [2], [3], [4]]


def test_a_re_sorted_table_shows_the_same_steps():
    series(PANEL, time="year", out="run")
    before = cli("show", "run", 168, cwd=".").stdout
    header, *rows = Path("run/units.csv").read_text().splitlines(keepends=True)
    Path("run/units.csv").write_text("".join([header, *rows[::-1]]))
    assert "1976 to 1977" in before and cli("show", "run", 168, cwd=".").stdout == before


def test_no_number_is_cut_short():
    attribute(*(f.assign(a=f["a"] / 7e3) for f in panel()), out="run", bootstrap=9)
    assert ".." not in cli("show", "run", *range(1, 9), cwd=".").stdout


def test_show_works_from_the_run_folder_alone(tmp_path):
    bg, fg = (frame.assign(shop="0" + frame["id"].astype(str)) for frame in panel())
    fg.loc[1, "a"] = np.nan
    files = save(".", bg, fg[:-1])
    attribute(*files, id=["shop", "id"], out="run", bootstrap=9)
    for path in files:
        path.unlink()
    shutil.move("run", "moved")
    shown = cli("show", "moved", "05,5", "02,2", "080,80", cwd=tmp_path).stdout
    assert (
        re.search(rf"a +{bg['a'][4]:g} +{fg['a'][4]:g} +[-+]\d.* to ", shown)
        and "unexplained" in shown
    )
    assert "skipped: missing a in the foreground" in shown and "only in the background" in shown
    (unit,) = json.loads(cli("show", "moved", "05,5", "--json", cwd=tmp_path).stdout)["units"]
    assert unit["values"][0]["fg_region"] == fg["region"][4]
    unknown = cli("show", "moved", "5,5", cwd=tmp_path)
    assert unknown.returncode == 2 and "no unit" in unknown.stderr
    assert cli("report", "moved", cwd=tmp_path).stdout == f"{Path('moved/report.html')}\n"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.0, "0"),
        (0.57557, "0.576"),
        (-1234.5678, "-1,235"),
        (0.99996, "1.00"),
        (2.5e-7, "2.50e-07"),
        (3e12, "3.00e+12"),
    ],
)
def test_numbers(value, shown):
    assert number(value) == shown


# The report has no scripts, so a page that frames it takes the measurements.
FRAME = """<iframe src="run/report.html" width="{width}" style="border: 0" onload="
const page = this.contentDocument;
document.body.textContent = JSON.stringify({{
  title: page.title, heading: page.querySelector('h1').textContent,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  charts: [...page.querySelectorAll('svg')].map(chart => chart.getBoundingClientRect().height),
}})"></iframe>"""


@pytest.mark.parametrize(
    ("kind", "width"), [("attribute", 375), ("hostile", 375), ("series", 1200)]
)
def test_the_report_in_a_browser(kind, width, tmp_path):
    browser = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if browser is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    RUNS[kind](out="run", report=True)
    Path("frame.html").write_text(FRAME.format(width=width))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom" + " no-sandbox" * (
        os.geteuid() == 0
    )
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    page = subprocess.run(
        [*command, (tmp_path / "frame.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    seen = json.loads(re.search(r"<body>(.*)</body>", page.stdout, re.DOTALL)[1])
    assert seen["title"].startswith("unitdelta") and "on average" in seen["heading"]
    assert seen["overflow"] == 0
    assert len(seen["charts"]) >= 8 and min(seen["charts"]) > 40
