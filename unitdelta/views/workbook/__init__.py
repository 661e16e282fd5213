"""report --format xlsx: an overview with the bridge as a chart, and a sheet for each table."""

import tempfile
from pathlib import Path

from unitdelta.errors import UnitdeltaError, describe, optional
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.sections.room import SPREADSHEET
from unitdelta.views.outline import outline
from unitdelta.views.workbook.archive import finished_archive
from unitdelta.views.workbook.chart_sheet import WaterfallChart
from unitdelta.views.workbook.overview import fill_overview
from unitdelta.views.workbook.table_sheets import add_table_sheets
from unitdelta.views.workbook.writing import Book

_SETTINGS = {
    "constant_memory": True,  # each sheet goes to a temporary file, row by row
    "use_zip64": True,
    "nan_inf_to_errors": True,
    "strings_to_formulas": False,
    "strings_to_urls": False,
    "strings_to_numbers": False,
}


def render(run: FinishedRun) -> bytes:
    """The workbook, marked as ours in its archive's comment so that a later run may replace it."""
    xlsxwriter = optional("xlsxwriter", "excel")
    try:
        with tempfile.TemporaryDirectory(
            prefix="unitdelta-", ignore_cleanup_errors=True
        ) as scratch:
            draft = Path(scratch) / "draft.xlsx"
            book = Book(xlsxwriter.Workbook(draft, {**_SETTINGS, "tmpdir": scratch}))
            _fill(book, run)
            book.workbook.close()
            return finished_archive(draft, book.tables)
    except (OSError, xlsxwriter.exceptions.XlsxFileError) as error:
        raise UnitdeltaError(
            f"The workbook cannot be put together in the temporary folder ({describe(error)}).",
            "Free some space there, or set TMPDIR to another folder.",
        ) from error


def _fill(book: Book, run: FinishedRun) -> None:
    """Add all the sheets. The first is filled last, since it says which others were cut."""
    document = outline(run, SPREADSHEET)
    overview = book.add_sheet("Overview")
    waterfall = WaterfallChart(book, book.add_sheet("Chart"), document.lead.waterfall)
    waterfall.fill_sheet()
    cut_sheets = add_table_sheets(book, run)
    fill_overview(book, overview, document, waterfall.new_chart(), cut_sheets)
