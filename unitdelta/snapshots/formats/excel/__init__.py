"""A sheet of a workbook. Its cells become text, and then follow the rules of a CSV."""

import datetime
import re
import zipfile
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

from unitdelta.errors import UnitdeltaError, listing, optional
from unitdelta.options import DataOptions
from unitdelta.snapshots.cells import UNCALCULATED
from unitdelta.snapshots.formats.frames import reading
from unitdelta.snapshots.formats.grid import find_header, grid_source
from unitdelta.snapshots.names import find
from unitdelta.snapshots.notation import Notation
from unitdelta.snapshots.source import Source


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    wanted, openpyxl = name.rpartition(f"{path.name}:"), optional("openpyxl", "excel")
    with path.open("rb") as file, reading(name, "an Excel workbook"):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        names = [own.title for own in book.worksheets if wanted[1] or own.sheet_state == "visible"]
        title = find(wanted[2], names) if wanted[1] else names[0] if len(names) == 1 else None
        if title is None:
            fault = f"has no sheet {wanted[2]}" if wanted[1] else "has several sheets"
            raise UnitdeltaError(
                f"{path} {fault}.", f"Name one as {path}:SHEET, from: {listing(names, 20)}."
            )
        zeros, rows, doubtful = _has_stand_in_zeros(file), [], False
        for row in _rows(book[title]):
            rows.append([_text(cell.value) for cell in row])
            doubtful = doubtful or any(_is_valueless(cell, zeros) for cell in row)
        if doubtful:  # a formula that was never calculated must not pass for a gap or a 0
            formulas = _rows(openpyxl.load_workbook(file, read_only=True)[title])
            for own, row, formula in zip(rows, _rows(book[title]), formulas, strict=True):
                for place, cell in enumerate(row):
                    if _is_valueless(cell, zeros) and formula[place].data_type == "f":
                        own[place] = UNCALCULATED

    first = find_header(name, rows[:1000])
    columns = [
        pa.chunked_array([own[1:]], pa.string()) for own in zip_longest(*rows[first:], fillvalue="")
    ]
    source = grid_source(name, rows[first], columns)
    cells = [source.read(place)[:1000].to_pylist() for place in range(len(source.header))]
    label = title if wanted[1] else path.stem
    return replace(source, label=label, notation=Notation.of(cells, ",", options.decimal))


def _rows(sheet: Any) -> Any:
    sheet.reset_dimensions()  # some writers state them wrongly
    return sheet.iter_rows()


def _has_stand_in_zeros(file: Any) -> bool:
    """XlsxWriter saves 0 as each formula's result, and asks Excel to calculate them on opening."""
    with zipfile.ZipFile(file) as archive:

        def holds(folder: str, text: bytes) -> bool:
            return any(text in archive.read(n) for n in archive.namelist() if n.startswith(folder))

        return holds("xl/workbook", b'fullCalcOnLoad="1"') and holds("xl/worksheets", b"</f><v>0<")


def _is_valueless(cell: Any, zeros: bool) -> bool:
    """Stored, but perhaps with no value: a formula with no result, or a blank that has a style."""
    empty = cell.value is None or (zeros and cell.value == 0)
    return empty and cell.data_type == "n" and hasattr(cell, "row")


def _text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, float):  # with a fourth decimal, 1.234 cannot be a thousand
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell).removesuffix(".0"))
    return "" if cell is None else str(cell).strip()
