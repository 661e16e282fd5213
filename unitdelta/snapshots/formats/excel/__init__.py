"""A sheet of a workbook. Its cells become text, and then follow the rules of a CSV."""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa

from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.compression import contents, plain_name
from unitdelta.snapshots.formats.excel.merged_cells import fill_data, join_header
from unitdelta.snapshots.formats.excel.sheet import read_sheet
from unitdelta.snapshots.formats.frames import reading
from unitdelta.snapshots.formats.grid import find_header, grid_source
from unitdelta.snapshots.notation import Notation
from unitdelta.snapshots.source import Source, clean_header

_REPEATED_NUMBER = "has the number in {} merged over several cells. It counts once in each of them"
_NAME_EACH = "Give each column a name of its own"


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    _, names_sheet, wanted = name.rpartition(f"{path.name}:")
    data = contents(path)
    with reading(name, "an Excel workbook"):
        sheet = read_sheet(data, str(path), wanted if names_sheet else None)
    header = join_header(sheet, find_header(name, sheet.rows[:1000]))
    repeated_numbers = fill_data(sheet, header)

    # Each of these starts with its name. A column with no name and no value is only a margin.
    every_column = zip_longest(header.names, *sheet.rows[header.last_row + 1 :], fillvalue="")
    columns = {place: cells for place, cells in enumerate(every_column) if any(cells)}
    # A remark beside the table gets a name, since it is no sign of a shifted row as in a CSV.
    names = clean_header([cells[0] for cells in columns.values()])
    values = [pa.chunked_array([cells[1:]], pa.string()) for cells in columns.values()]

    # Only what was typed as text can show a decimal mark. A true number has none.
    typed = [sheet.typed_below(header.last_row, place) for place in columns]
    notation = Notation.of(typed, "", options.decimal)
    cautions = {
        position: _REPEATED_NUMBER.format(repeated_numbers[place])
        for position, place in enumerate(columns)
        if place in repeated_numbers
    }
    return replace(
        grid_source(name, list(names), values).refusing(header.faults, _NAME_EACH),
        label=sheet.title if names_sheet else plain_name(path).stem,
        notation=replace(notation, has_true_numbers=True),
        cautions=cautions,
    )
