"""report --format xlsx: a sheet per table, and the bridge as a chart."""

import io
import zipfile
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.errors import optional
from unitdelta.results.folder import REPORT_MARK
from unitdelta.results.run import Record, Run
from unitdelta.views import totals
from unitdelta.views.facts import facts, gate_line, origins
from unitdelta.views.story import Bar, Waterfall

_ROWS = 1_048_575  # Excel's limit, less the header
_SHARES = ("share", "gross_share", "fraction")
_COLOURS = {"total": "#1f2933", "up": "#0072B2", "down": "#D55E00"}


def render(run: Run) -> bytes:
    file, record = io.BytesIO(), run.record
    as_text = dict.fromkeys(("strings_to_formulas", "strings_to_urls", "strings_to_numbers"), False)
    settings = {"constant_memory": True, "use_zip64": True, "nan_inf_to_errors": True, **as_text}
    with optional("xlsxwriter", "excel").Workbook(file, settings) as book:
        overview, chart = book.add_worksheet("Overview"), book.add_worksheet("Chart")
        names = sorted(
            (Path(name).stem for name in record["files"]),
            key=("units", "ledger", "values").__contains__,
        )
        cuts = [cut for name in names if name != "values" and (cut := _table(book, run, name))]
        _overview(book, overview, record, cuts)
        bridged = all("waterfall" in step for step in record.get("steps") or [record])
        _chart(book, chart, totals.ledger_bridge(record) if bridged else totals.lead(record))
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = REPORT_MARK.encode()
    return file.getvalue()


def _table(book: Any, run: Run, name: str) -> str | None:
    """Returns a note if rows had to be left out."""
    table, rows = _largest(run, name)
    sheet = book.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    for place, (column, values) in enumerate(table.items()):
        width = min(40, max(14, len(str(column)) + 2, 24 if values.dtype.kind == "O" else 0))
        sheet.set_column(place, place, width, book.add_format({"num_format": _pattern(values)}))
        if values.dtype.kind == "i" and values.abs().max() >= 10**15:  # Excel keeps 15 digits
            table[column] = values.astype(str)
    _write(sheet, 0, table.columns, book.add_format({"bold": True, "bottom": 1}))
    for number, row in enumerate(table.itertuples(index=False, name=None), 1):
        _write(sheet, number, row)
    if rows == len(table):
        return None
    which = "largest" if name == "ledger" or {"delta", "total"} & set(table) else "first"
    return (
        f"The sheet {name} has only the {which} {len(table):,} of its {rows:,} rows, "
        "which is all that Excel takes."
    )


def _pattern(values: pd.Series) -> str:
    if values.dtype.kind != "f":
        return "yyyy-mm-dd hh:mm" if values.dtype.kind == "M" else "General"
    if values.name in _SHARES:
        return "0.0%"
    largest = values.abs().max()
    if values.name == "p_value" or 0 < largest < 0.001:
        return "0.00E+00"
    return "#,##0.00" if largest >= 1000 else "0.0000"


def _write(sheet: Any, row: int, values: Any, style: Any = None) -> None:
    """By type, since XlsxWriter's own `write` takes text such as {=1} for a formula."""
    for place, value in enumerate(values):
        if isinstance(value, str):
            sheet.write_string(row, place, value, style)
        elif not pd.isna(value):
            sheet.write(row, place, value, style)


def _largest(run: Run, name: str) -> tuple[pd.DataFrame, int]:
    """At most a sheet's worth of rows, and how many there are in all."""
    kept: list[pd.DataFrame] = []
    rows = 0

    def cut() -> pd.DataFrame:
        table = pd.concat(kept, ignore_index=True)
        if len(table) <= _ROWS:
            return table
        ends = (
            table["fg"] - table["bg"]
            if name == "ledger"
            else table.get("delta", table.get("total", np.ones(len(table))))
        )
        return table.iloc[np.sort(np.argsort(-abs(np.asarray(ends)), kind="stable")[:_ROWS])]

    for batch in run.batches(name):
        kept.append(run.typed(name, batch).to_pandas())
        rows += len(batch)
        kept = [cut()] if sum(map(len, kept)) > 2 * _ROWS else kept
    return cut(), rows


def _overview(book: Any, sheet: Any, record: Record, cuts: list[str]) -> None:
    lines = [
        ("Finding", totals.lead(record).sentence),
        *(
            ("Gate failed" if gate["failed"] else "Gate passed", gate_line(gate))
            for gate in record["gates"]
        ),
        *(("Warning", warning) for warning in [*cuts, *record["warnings"]]),
        *facts(record),
        *(("Snapshot", own["name"]) for own in record["snapshots"]),
        *origins(record),
    ]
    sheet.set_column(0, 0, 14, book.add_format({"bold": True, "valign": "top"}))
    sheet.set_column(1, 1, 110, book.add_format({"text_wrap": True, "valign": "top"}))
    for number, line in enumerate(lines):
        _write(sheet, number, line)


def _chart(book: Any, sheet: Any, fall: Waterfall) -> None:
    """Stacked columns on an invisible base. A bar that spans 0 has a piece on either side."""
    bars = [Bar(fall.labels[0], fall.start), *fall.top(20), Bar(fall.labels[1], fall.end)]
    starts = [0, *accumulate(bar.value for bar in bars[:-2]), 0]
    series = ["base", *(f"{kind}{side}" for kind in _COLOURS for side in ("", " below 0"))]
    sheet.set_column(0, 0, 24)
    sheet.set_column(1, 1 + len(series), 14, book.add_format({"num_format": "#,##0.00##"}))
    _write(sheet, 0, ["step", "amount", *series], book.add_format({"bold": True}))
    for row, (bar, start) in enumerate(zip(bars, starts, strict=True), 1):
        low, high = sorted((start, start + bar.value))
        kind = "total" if row in (1, len(bars)) else "up" if bar.value > 0 else "down"
        pieces = {"base": max(low, 0) + min(high, 0), kind: max(high, 0) - max(low, 0)}
        pieces[f"{kind} below 0"] = min(low, 0) - min(high, 0)
        _write(sheet, row, [bar.label, bar.value, *(pieces.get(name) or None for name in series)])
    chart = book.add_chart({"type": "column", "subtype": "stacked"})
    for place, name in enumerate(series, 2):
        colour = _COLOURS.get(name.split()[0])
        cells = {
            key: [sheet.name, 1, n, len(bars), n]
            for key, n in (("categories", 0), ("values", place))
        }
        chart.add_series(
            {
                "name": name,
                "gap": 40,
                "fill": {"color": colour} if colour else {"none": True},
                **cells,
            }
        )
    chart.set_legend({"none": True})
    chart.set_title({"name": fall.title})
    chart.set_size({"width": 900, "height": 440})
    sheet.insert_chart(len(bars) + 2, 0, chart)
