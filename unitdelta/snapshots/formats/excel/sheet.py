"""One sheet's cells as text, with what the workbook knows about them besides."""

import datetime
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

from unitdelta.errors import UnitdeltaError, listing, optional
from unitdelta.snapshots.cells import SUBTOTAL, UNCALCULATED
from unitdelta.snapshots.names import find

# A formula that adds up a stretch of one column, such as SUM(B2:B4) or SUBTOTAL(9,B2:B4).
_COLUMN_SUM = r"(?:SUM\(|SUBTOTAL\(\d+,)\$?(?P<column>[A-Z]+)\$?\d+:\$?(?P=column)\$?\d+\)"
_LONGEST_NOTES = 200  # rows


@dataclass
class Sheet:
    """Rows and columns count from 0."""

    title: str
    rows: list[list[str]] = field(default_factory=list)
    merged: list[Any] = field(default_factory=list)  # openpyxl's ranges, which count from 1
    # Per column, the row and text of each cell that was typed as text and holds a . or a ,
    typed_marks: dict[int, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))

    def cell(self, row: int, column: int) -> str:
        is_stored = row < len(self.rows) and column < len(self.rows[row])
        return self.rows[row][column] if is_stored else ""

    def typed_below(self, header_row: int, column: int) -> list[str]:
        """The column's text cells that could show a decimal mark."""
        return [text for row, text in self.typed_marks[column] if row > header_row]

    def put(self, row: int, column: int, text: str) -> None:
        cells = self.rows[row]
        cells += [""] * (column + 1 - len(cells))
        cells[column] = text


@dataclass(frozen=True)
class _Features:
    """What the workbook holds anywhere. Each costs a slower reading, so it is looked for first."""

    merged_cells: bool
    column_sums: bool
    # XlsxWriter saves 0 as each formula's result, and asks Excel to calculate them on opening.
    stand_in_zeros: bool

    @classmethod
    def of(cls, data: bytes) -> "_Features":
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
            settings = b"".join(archive.read(n) for n in names if n.startswith("xl/workbook"))
            sheets = b"".join(archive.read(n) for n in names if n.startswith("xl/worksheets"))
        return cls(
            merged_cells=b"mergeCell " in sheets,
            column_sums=re.search(b">" + _COLUMN_SUM.encode(), sheets) is not None,
            stand_in_zeros=b'fullCalcOnLoad="1"' in settings and b"</f><v>0<" in sheets,
        )


def read_sheet(data: bytes, file_name: str, wanted: str | None) -> Sheet:
    """The sheet that is `wanted`, or else the only visible one that holds a table."""
    optional("openpyxl", "excel")  # its absence comes before any fault of the file
    features = _Features.of(data)
    # openpyxl's quick, read-only mode does not know the merged ranges.
    book = _load(data, read_only=not features.merged_cells, data_only=True)
    sheet = Sheet(_title(book, file_name, wanted))
    if features.merged_cells:
        sheet.merged = list(book[sheet.title].merged_cells.ranges)
    valueless = set()
    for row, cells in enumerate(_rows(book[sheet.title])):
        sheet.rows.append([_text(cell.value) for cell in cells])
        for column, cell in enumerate(cells):
            if isinstance(cell.value, str) and ("." in cell.value or "," in cell.value):
                sheet.typed_marks[column].append((row, cell.value.strip()))
            elif _is_valueless(cell, features.stand_in_zeros):
                valueless.add((row, column))
    if valueless or features.column_sums:
        _mark_formulas(sheet, data, valueless)
    return sheet


def _load(data: bytes, **settings: bool) -> Any:
    return optional("openpyxl", "excel").load_workbook(io.BytesIO(data), **settings)


def _title(book: Any, file_name: str, wanted: str | None) -> str:
    if wanted is None:
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        titles = [sheet.title for sheet in visible]
        candidates = visible if len(visible) == 1 else list(filterfalse(_is_only_notes, visible))
        title = candidates[0].title if len(candidates) == 1 else None
        fault = "has several sheets"
    else:
        titles = [sheet.title for sheet in book.worksheets]
        title = find(wanted, titles)
        fault = f"has no sheet {wanted}"
    if title is None:
        fix = f"Name one as {file_name}:SHEET, from: {listing(titles, 20)}."
        raise UnitdeltaError(f"{file_name} {fault}.", fix)
    return title


def _is_only_notes(worksheet: Any) -> bool:
    """Whether the sheet is empty, or has only a few lines of text with nothing beside them."""
    for number, cells in enumerate(_rows(worksheet)):
        values = [cell.value for cell in cells if cell.value is not None]
        is_note = len(values) <= 1 and all(isinstance(value, str) for value in values)
        if not is_note or number > _LONGEST_NOTES:
            return False
    return True


def _rows(worksheet: Any) -> Iterator[Any]:
    if worksheet.parent.read_only:
        worksheet.reset_dimensions()  # some writers state them wrongly
    return worksheet.iter_rows()


def _mark_formulas(sheet: Sheet, data: bytes, valueless: set[tuple[int, int]]) -> None:
    """Marks the cells that must not pass for data. They stop a run only if it reads them."""
    formulas = _load(data, read_only=True)[sheet.title]
    for row, cells in enumerate(_rows(formulas)):
        for column, cell in enumerate(cells):
            if cell.data_type != "f":
                continue
            summed = re.fullmatch(f"={_COLUMN_SUM}", str(cell.value))
            if summed and summed["column"] == cell.column_letter:
                sheet.put(row, column, SUBTOTAL)
            elif (row, column) in valueless:
                sheet.put(row, column, UNCALCULATED)


def _is_valueless(cell: Any, stand_in_zeros: bool) -> bool:
    """Stored, but perhaps with no value: a formula with no result, or a blank that has a style."""
    is_empty = cell.value is None or (stand_in_zeros and cell.value == 0)
    return is_empty and cell.data_type == "n" and hasattr(cell, "row")


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float):  # with a fourth decimal, 1.234 cannot be a thousand
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(value).removesuffix(".0"))
    return "" if value is None else str(value).strip()
