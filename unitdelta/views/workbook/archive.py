"""Finish the archive that XlsxWriter wrote, by putting each table's rows below its header.

XlsxWriter takes several times as long over a cell as it takes to spell the cell's XML, and a table
may have millions. So it writes all else, and leaves these rows out.
"""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd

from unitdelta.runfolder.folder import REPORT_MARK
from unitdelta.views.workbook.cell_xml import rows_xml

_COMPRESSION = 2  # of 9. The usual 6 takes three times as long, to save a tenth of the size.
_END_OF_ROWS = "</sheetData>"


def finished_archive(draft: Path, tables: Mapping[int, pd.DataFrame]) -> bytes:
    """The workbook in the file `draft`, with these tables, which are keyed by their sheet's number.

    It is marked as ours in its comment, so that a later run may replace it. The draft is unpacked
    beside itself.
    """
    folder = draft.with_suffix("")
    with ZipFile(draft) as archive:
        names = archive.namelist()
        archive.extractall(folder)
    for number, table in tables.items():
        _insert_rows(folder / f"xl/worksheets/sheet{number}.xml", table)
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=_COMPRESSION) as archive:
        for name in names:
            archive.write(folder / name, name)
        archive.comment = REPORT_MARK.encode()
    return file.getvalue()


def _insert_rows(sheet_file: Path, table: pd.DataFrame) -> None:
    """Add the table's rows to a sheet that has only its header, each cell in its column's style."""
    from xlsxwriter.utility import xl_col_to_name

    sheet = sheet_file.read_text(encoding="utf-8")
    styles = _column_styles(sheet)
    table = table.iloc[:, : len(styles)]  # a sheet has no more columns than Excel takes
    letters = [xl_col_to_name(position) for position in range(len(styles))]

    before, after = sheet.split(_END_OF_ROWS)
    # Some readers stop at the last row of this range.
    dimension = f'<dimension ref="A1:{letters[-1]}{len(table) + 1}"/>'
    before = re.sub("<dimension [^>]*>", dimension, before)
    with sheet_file.open("w", encoding="utf-8", newline="") as file:
        file.write(before)
        file.writelines(rows_xml(table, letters, styles))
        file.write(_END_OF_ROWS + after)


def _column_styles(sheet: str) -> list[str]:
    """The number of each column's style, from a sheet's XML. Like neighbours share one <col>."""
    styles = []
    for columns in ElementTree.fromstring(sheet).iterfind("{*}cols/{*}col"):
        count = int(columns.attrib["max"]) - int(columns.attrib["min"]) + 1
        styles += [columns.get("style", "0")] * count
    return styles
