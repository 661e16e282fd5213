"""What leaves the tool: Markdown, a workbook, a picture, and the run read back in Python."""

import hashlib
import io
import pickle
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sklearn
from helpers import ROOT, panel, save
from markdown_it import MarkdownIt
from PIL import Image
from sklearn.linear_model import LinearRegression

from unitdelta import UnitdeltaError, attribute, causal, explain, load, series
from unitdelta.cli.viewing import report
from unitdelta.views import picture
from unitdelta.views.workbook import table_rows

BG, FG = panel(40)
OUT = {"out": "run", "by": "region"}
RUNS = {
    "attribute": lambda: attribute(BG[2:], FG[:-3], **OUT, fail_if="max_abs(mechanism) > 0"),
    "total": lambda: attribute(BG[2:], FG[:-3], model="expr:a", weight="b", total=True, **OUT),
    "review": lambda: attribute(
        BG, bg_model="expr:a + b", fg_model="expr:2 * a + b", cutoff=9, hotspots="delta", **OUT
    ),
    "series": lambda: series(BG, FG, panel(40, seed=1)[1], **OUT),
    "explain": lambda: explain(BG, FG, model="expr:a * b", **OUT),
    "causal": lambda: causal(BG, FG, graph=[("a", "y"), ("b", "y")], **OUT),
    "version 1": lambda: shutil.copytree(ROOT / "tests/released/1/run", "run"),
}


def markdown():
    report("run", ["md"], True)
    text = Path("run/report.md").read_text(encoding="utf-8")
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


def book():
    report("run", ["xlsx"], True)
    return openpyxl.load_workbook("run/report.xlsx")


def text_of(sheet):
    return "\n".join(str(cell) for row in sheet.values for cell in row)


@pytest.mark.parametrize("kind", RUNS)
@pytest.mark.sweep
def test_every_run_has_every_format(kind):
    RUNS[kind]()
    sheets, tables = book(), sorted(Path("run").glob("*.csv"))
    assert set(sheets.sheetnames) == {"Overview", "Chart", *(path.stem for path in tables)}
    read = pd.read_excel("run/report.xlsx", None)
    for path in tables:
        # In a CSV, a quote keeps "-1 to 0" from running as a formula.
        expected = pd.read_csv(path).replace("^'", "", regex=True)
        sheet = read[path.stem].drop(columns=["region"] if path.stem == "ledger" else [])
        pd.testing.assert_frame_equal(sheet, expected, check_dtype=False)
    amounts = [row[1] for row in list(sheets["Chart"].values)[1:]]
    assert sum(amounts[:-1]) == pytest.approx(amounts[-1])
    assert "xl/charts/chart1.xml" in zipfile.ZipFile("run/report.xlsx").namelist()
    page = markdown()
    assert f"<strong>{sheets['Overview']['A1'].value}</strong>" in page.replace("\u2060", "")
    assert "<table>" in page
    report("run", ["png"], True)
    with Image.open("run/report.png") as image:
        assert image.width == 1600
        assert np.all(np.asarray(image.convert("RGB")) == (0x1F, 0x29, 0x33), axis=2).any()


def test_the_chart_draws_the_bridge():
    bg = pd.DataFrame({"id": [1, 2], "a": [1.0, 2], "b": [0.0, 1]})
    attribute(bg, bg.assign(a=[-5, -2], b=[1, 2]), model="expr:a + b", total=True, out="run")
    chart = pd.DataFrame((rows := list(book()["Chart"].values))[1:], columns=rows[0]).fillna(0)
    assert chart["amount"].tolist() == [4, -10, 2, -4]
    assert chart["base"].tolist() == [0, 0, -4, 0]
    assert (chart["down"][1], chart["down below 0"][1], chart["up below 0"][2]) == (4, -6, -2)


def test_numbers_have_formats_and_long_ids_keep_their_digits():
    bg = pd.DataFrame({"id": [2**60 + 1, 2**60 + 2], "a": [1e4, 2e4], "b": [1e-7, 0]})
    attribute(bg, bg.assign(a=0, b=0), model="expr:a + b", out="run")
    sheets = book()
    units, summary = (
        {head.value: cell for head, cell in zip(sheets[name][1], sheets[name][2], strict=True)}
        for name in ("units", "summary")
    )
    assert units["id"].value == str(2**60 + 1)
    assert units["input_a"].number_format == "#,##0.00"
    assert units["input_b"].number_format == "0.00E+00"
    assert summary["share"].number_format == "0.0%"


def test_past_the_row_limit_the_largest_units_stay(monkeypatch):
    monkeypatch.setattr(table_rows, "_ROWS", 12)
    fg = FG.assign(a=np.random.default_rng(0).normal(size=40))
    attribute(BG, fg, model="expr:a", total=True, out="run")
    assert "units has only the largest 12 of its 40 rows" in text_of(book()["Overview"])
    largest = BG["id"][(fg["a"] - BG["a"]).abs().nlargest(12).index]
    for name in ("units", "ledger"):
        assert set(pd.read_excel("run/report.xlsx", name)["id"]) == set(largest)


def test_users_text_stays_text(monkeypatch):
    names = ["=1+1", "a|b", "<b>x</b>", r"$\x$", "*[x](y)*", "{=2}"]
    bg = pd.DataFrame(np.eye(6), columns=names).assign(id=names, team=names)
    fg = bg.assign(**{name: bg[name] * (2 + n) for n, name in enumerate(names)})
    attribute(bg, fg, model=lambda f: f.sum(axis=1), input=names, by="team", top=6, out="run")
    page, sheets = markdown(), book()
    for name in names:
        cell = name.replace("<", "&lt;").replace(">", "&gt;")
        assert page.count(f"{cell}</td>") == 5  # a cause; a unit and a segment, each with its cause
    assert not re.search("<(b|em|a)[ >]", page)
    cells = [cell for sheet in sheets for row in sheet.rows for cell in row]
    assert all(cell.data_type != "f" for cell in cells)
    assert [cell.value for cell in sheets["units"]["A"][1:]] == names
    assert set(names) <= {cell.value for cell in sheets["Chart"]["A"]}
    # Taken for mathematics, the unknown symbol would raise.
    assert Image.open(io.BytesIO(picture.render(load("run")._run))).format == "PNG"


def test_only_our_own_reports_are_replaced():
    attribute(BG, FG, out="run")
    report("run", ["png", "md", "xlsx"], True)
    attribute(FG, BG, out="run")
    assert not list(Path("run").glob("report.*"))
    book().save("run/report.xlsx")
    with pytest.raises(UnitdeltaError, match="report.xlsx is in the way"):
        report("run", ["xlsx"], True)


def test_reports_show_each_models_hash_and_the_versions():
    digests = []
    for name, frame in (("old.pkl", BG), ("new.pkl", FG)):
        Path(name).write_bytes(pickle.dumps(LinearRegression().fit(frame[["a"]], frame["y"])))
        digests.append(hashlib.sha256(Path(name).read_bytes()).hexdigest())
    result = attribute(BG, FG, bg_model="old.pkl", fg_model="new.pkl", out="run", report=True)
    assert [model["sha256"] for model in result.run["provenance"]["models"]] == digests
    assert result.run["provenance"]["libraries"]["numpy"] == np.__version__
    page = Path("run/report.html").read_text(encoding="utf-8")
    for text in (page, markdown(), text_of(book()["Overview"])):
        assert all(own in text for own in [*digests, f"scikit-learn {sklearn.__version__}"])


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_load_gives_the_result_again(format):
    options = {"model": "expr:a * b", "total": True, "format": format}
    result, loaded = attribute(BG[2:], FG[:-3], **options, **OUT), load("run")
    shutil.rmtree("run")
    for name in ("units", "summary", "segments", "excluded", "bridge", "ledger"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(result, name))
    assert repr(loaded) == repr(result)
    with pytest.raises(UnitdeltaError, match="run is no run folder"):
        load("run")


@pytest.mark.parametrize("kind", ["review", "series", "explain", "causal", "version 1"])
@pytest.mark.sweep
def test_to_shap_adds_up(kind):
    RUNS[kind]()
    explanation, units = load("run").to_shap(), pd.read_csv("run/units.csv")
    ends = units["observed_fg" if kind == "causal" else "prediction_fg"]
    np.testing.assert_allclose(
        explanation.base_values + explanation.values.sum(axis=1), ends, atol=1e-9
    )


def test_shap_plots_the_explanation():
    import matplotlib.pyplot as plt
    import shap

    explanation = attribute(BG, FG).to_shap()
    np.testing.assert_allclose(explanation[:, "a"].data, FG["a"])
    assert explanation[:, "region"].display_data.tolist() == FG["region"].tolist()
    plt.switch_backend("agg")
    axes = shap.plots.waterfall(explanation[0], show=False)
    labels = [label.get_text() for own in axes.figure.axes for label in own.get_yticklabels()]
    assert any(FG["region"][0] in label for label in labels)
    assert not any("nan" in label for label in labels)
    plt.close("all")


def test_a_plain_run_imports_no_optional_library():
    command = [sys.executable, "-X", "importtime", "-m", "unitdelta", "attribute"]
    ran = subprocess.run(
        [*command, *save(".", BG, FG), "--model", "expr:a", "--out", "run"],
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    imported = set(re.findall(r"\| +(\w+)", ran.stderr))
    optional = "openpyxl xlsxwriter fsspec s3fs upath polars duckdb shap mlflow onnxruntime dask"
    assert "pandas" in imported
    assert not imported & {*optional.split(), "matplotlib", "distributed", "onnx"}
    assert not imported & {"sqlite3", "adbc_driver_manager"}
