"""A sheet of a workbook. Its cells become text, and then follow the rules of a CSV."""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa

from unitdelta.options import FileOptions
from unitdelta.snapshots.formats.compression import contents, plain_name
from unitdelta.snapshots.formats.excel.merged_cells import fill_data, join_header
from unitdelta.snapshots.formats.excel.sheet import read_sheet
from unitdelta.snapshots.formats.frames import reading_as
from unitdelta.snapshots.formats.grid import find_header, grid_source
from unitdelta.snapshots.notation import Notation
from unitdelta.snapshots.source import Source, clean_header

_REPEATED_NUMBER = "has the number in {} merged over several cells. It counts once in each of them"
_NAME_EACH = "Give each column a name of its own"
_SAMPLE_ROWS = 1000


def open_file(path: Path, name: str, options: FileOptions) -> Source:
    """Read one sheet of a workbook: the one that `name` ends in, as in sales.xlsx:2024, if any."""
    wanted_sheet = _sheet_named_in(name, path)
    data = contents(path)
    with reading_as(name, "an Excel workbook"):
        sheet = read_sheet(data, str(path), wanted_sheet)
    header_row = find_header(name, sheet.rows[:_SAMPLE_ROWS])
    header = join_header(sheet, header_row)
    repeated_numbers = fill_data(sheet, header)

    # Each column's cells start with its name. A column with no name and no value is dropped.
    data_rows = sheet.rows[header.last_row + 1 :]
    every_column = zip_longest(header.names, *data_rows, fillvalue="")
    columns = {column: cells for column, cells in enumerate(every_column) if any(cells)}
    # A column without a name, such as a remark beside the table, is given one here. Otherwise
    # `grid_source` would refuse it, since in a CSV it is the sign of a shifted row.
    names = clean_header([cells[0] for cells in columns.values()])
    values = [pa.chunked_array([cells[1:]], pa.string()) for cells in columns.values()]

    # Only cells that were typed as text can show which decimal mark the author uses. A cell that is
    # stored as a number has none.
    typed = [sheet.typed_below(header.last_row, column) for column in columns]
    notation = Notation.of(typed, separator="", given=options.decimal)
    cautions = {
        position: _REPEATED_NUMBER.format(repeated_numbers[column])
        for position, column in enumerate(columns)
        if column in repeated_numbers
    }
    source = grid_source(name, list(names), values)
    return replace(
        source.refusing(header.faults, _NAME_EACH),
        label=plain_name(path).stem if wanted_sheet is None else sheet.title,
        notation=replace(notation, has_true_numbers=True),
        cautions=cautions,
    )


def _sheet_named_in(name: str, path: Path) -> str | None:
    """The sheet that the user named after the file and a colon, if any."""
    _, file_and_colon, sheet_title = name.rpartition(f"{path.name}:")
    return sheet_title if file_and_colon else None
