"""report --format xlsx: an overview with the bridge as a chart, and a sheet for each table."""

import io
import tempfile
import zipfile

from unitdelta.errors import UnitdeltaError, describe, optional
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.runfolder.folder import REPORT_MARK
from unitdelta.sections.room import SPREADSHEET
from unitdelta.views.outline import outline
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
    file = io.BytesIO()
    try:
        with tempfile.TemporaryDirectory(
            prefix="unitdelta-", ignore_cleanup_errors=True
        ) as scratch:
            workbook = xlsxwriter.Workbook(file, {**_SETTINGS, "tmpdir": scratch})
            _fill(Book(workbook), run)
            workbook.close()
    except (OSError, xlsxwriter.exceptions.XlsxFileError) as error:
        raise UnitdeltaError(
            f"The workbook cannot be put together in the temporary folder ({describe(error)}).",
            "Free some space there, or set TMPDIR to another folder.",
        ) from error
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = REPORT_MARK.encode()
    return file.getvalue()


def _fill(book: Book, run: FinishedRun) -> None:
    """Add all the sheets. The first is filled last, since it says which others were cut."""
    document = outline(run, SPREADSHEET)
    overview = book.add_sheet("Overview")
    waterfall = WaterfallChart(book, book.add_sheet("Chart"), document.lead.waterfall)
    waterfall.fill_sheet()
    cut_sheets = add_table_sheets(book, run)
    fill_overview(book, overview, document, waterfall.new_chart(), cut_sheets)
