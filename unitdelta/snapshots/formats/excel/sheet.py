"""One sheet's cells as text, with what the workbook knows about them besides."""

import datetime
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from unitdelta.errors import UnitdeltaError, listing, optional
from unitdelta.snapshots.names import find
from unitdelta.snapshots.text_cells import SUBTOTAL, UNCALCULATED

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.cell import Cell
    from openpyxl.worksheet.cell_range import CellRange
    from openpyxl.worksheet.worksheet import Worksheet

# A formula that adds up a stretch of one column, such as SUM(B2:B4) or SUBTOTAL(9,B2:B4).
_COLUMN_SUM = r"(?:SUM\(|SUBTOTAL\(\d+,)\$?(?P<column>[A-Z]+)\$?\d+:\$?(?P=column)\$?\d+\)"
_LONGEST_NOTES = 200  # rows


@dataclass
class Sheet:
    """One sheet's cells as text. Rows and columns count from 0."""

    title: str
    rows: list[list[str]] = field(default_factory=list)
    merged: list["CellRange"] = field(default_factory=list)  # these count from 1
    # Per column, the row and text of each cell that was typed as text and holds a . or a ,
    typed_marks: dict[int, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))

    def cell(self, row: int, column: int) -> str:
        """The cell's text, which is empty outside the stored rows."""
        is_stored = row < len(self.rows) and column < len(self.rows[row])
        return self.rows[row][column] if is_stored else ""

    def typed_below(self, header_row: int, column: int) -> list[str]:
        """The column's text cells that could show a decimal mark."""
        return [text for row, text in self.typed_marks[column] if row > header_row]

    def put(self, row: int, column: int, text: str) -> None:
        """Set the cell's text, lengthening its row if need be."""
        cells = self.rows[row]
        cells += [""] * (column + 1 - len(cells))
        cells[column] = text


@dataclass(frozen=True)
class _Features:
    """What the workbook holds in any of its sheets.

    Each of these needs a slower way of reading, which is spared if the workbook does not have it.
    """

    merged_cells: bool
    column_sums: bool
    # XlsxWriter saves 0 as each formula's result, and asks Excel to calculate them on opening.
    stand_in_zeros: bool

    @classmethod
    def of(cls, data: bytes) -> "_Features":
        """Search the workbook's XML, without parsing it."""
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            settings = _joined_members(archive, "xl/workbook")
            sheets = _joined_members(archive, "xl/worksheets")
        # In the XML, a formula stands in <f>...</f> and its result in the <v>...</v> after it.
        return cls(
            merged_cells=b"mergeCell " in sheets,
            column_sums=re.search(b">" + _COLUMN_SUM.encode(), sheets) is not None,
            stand_in_zeros=b'fullCalcOnLoad="1"' in settings and b"</f><v>0<" in sheets,
        )


def _joined_members(archive: zipfile.ZipFile, prefix: str) -> bytes:
    """Join the contents of the archive's files whose names start so."""
    names = [name for name in archive.namelist() if name.startswith(prefix)]
    return b"".join(map(archive.read, names))


def read_sheet(data: bytes, file_name: str, wanted: str | None) -> Sheet:
    """The sheet that is `wanted`, or else the only visible one that holds a table."""
    # If openpyxl is not installed, say that before finding any fault with the file.
    optional("openpyxl", "excel")
    features = _Features.of(data)
    # openpyxl's quick, read-only mode does not know the merged ranges.
    book = _load(data, read_only=not features.merged_cells, data_only=True)
    sheet = Sheet(_title(book, file_name, wanted))
    if features.merged_cells:
        sheet.merged = list(book[sheet.title].merged_cells.ranges)
    valueless = set()  # the (row, column) of each cell that may be a formula with no result
    for row, cells in enumerate(_rows(book[sheet.title])):
        sheet.rows.append([_text(cell.value) for cell in cells])
        for column, cell in enumerate(cells):
            # Text with a point or a comma may show which decimal mark the author uses.
            if isinstance(cell.value, str) and ("." in cell.value or "," in cell.value):
                sheet.typed_marks[column].append((row, cell.value.strip()))
            elif _is_valueless(cell, stand_in_zeros=features.stand_in_zeros):
                valueless.add((row, column))
    if valueless or features.column_sums:
        _mark_formulas(sheet, data, valueless)
    return sheet


def _load(data: bytes, **settings: bool) -> "Workbook":
    return optional("openpyxl", "excel").load_workbook(io.BytesIO(data), **settings)


def _title(book: "Workbook", file_name: str, wanted: str | None) -> str:
    """Find the title of the sheet to read. It is an error if that is not clear."""
    if wanted is None:
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        titles = [sheet.title for sheet in visible]
        candidates = visible
        if len(visible) > 1:
            candidates = [sheet for sheet in visible if not _is_only_notes(sheet)]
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


def _is_only_notes(worksheet: "Worksheet") -> bool:
    """Whether the sheet is empty, or has only a few lines of text with nothing beside them."""
    for number, cells in enumerate(_rows(worksheet)):
        values = [cell.value for cell in cells if cell.value is not None]
        is_note = len(values) <= 1 and all(isinstance(value, str) for value in values)
        if not is_note or number > _LONGEST_NOTES:
            return False
    return True


def _rows(worksheet: "Worksheet") -> Iterator[tuple["Cell", ...]]:
    """Iterate over all the rows that the sheet stores."""
    if worksheet.parent.read_only:
        worksheet.reset_dimensions()  # some writers state them wrongly
    return worksheet.iter_rows()


def _mark_formulas(sheet: Sheet, data: bytes, valueless: set[tuple[int, int]]) -> None:
    """Put a marker in place of each formula that must not pass for data.

    That is SUBTOTAL for a sum of cells in its own column, and UNCALCULATED for a formula that is
    among the `valueless`: the (row, column) of cells with no saved result. A marker stops a run
    only if that reads the column. `data` is the workbook, which is loaded again for its formulas.
    """
    formulas = _load(data, read_only=True)[sheet.title]
    for row, cells in enumerate(_rows(formulas)):
        for column, cell in enumerate(cells):
            is_formula = cell.data_type == "f"
            if not is_formula:
                continue
            summed = re.fullmatch(f"={_COLUMN_SUM}", str(cell.value))
            if summed and summed["column"] == cell.column_letter:
                sheet.put(row, column, SUBTOTAL)
            elif (row, column) in valueless:
                sheet.put(row, column, UNCALCULATED)


def _is_valueless(cell: "Cell", *, stand_in_zeros: bool) -> bool:
    """Whether the cell is stored but may have no value.

    It is then a formula with no result, or a blank that has a style. `stand_in_zeros` says that the
    workbook's writer saved 0 for the results that it did not calculate.
    """
    is_empty = cell.value is None or (stand_in_zeros and cell.value == 0)
    is_stored = hasattr(cell, "row")  # openpyxl fills the gaps in a row with cells that have none
    # A formula whose result is empty text was calculated, and has another type than "n".
    has_numeric_type = cell.data_type == "n"
    return is_empty and has_numeric_type and is_stored


def _text(value: object) -> str:
    """Spell a cell's value as a CSV would have it."""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float):
        digits = repr(value).removesuffix(".0")
        # This text is parsed again later, when 1.234 could be taken for 1234 with a thousands
        # separator. Written as 1.2340, it is the same number and can be read in only one way.
        has_three_decimals = re.search(r"\.\d{3}$", digits)
        return f"{digits}0" if has_three_decimals else digits
    return "" if value is None else str(value).strip()
