"""A sheet of a workbook. Its cells become text, and then follow the rules of a CSV."""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa

from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.compression import contents, plain_name
from unitdelta.snapshots.formats.excel.merged_cells import fill_data, join_header
from unitdelta.snapshots.formats.excel.sheet import Sheet, read_sheet
from unitdelta.snapshots.formats.frames import reading
from unitdelta.snapshots.formats.grid import find_header, grid_source
from unitdelta.snapshots.names import tidy
from unitdelta.snapshots.notation import Notation
from unitdelta.snapshots.source import Source


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    _, has_sheet, wanted = name.rpartition(f"{path.name}:")
    data = contents(path)
    with reading(name, "an Excel workbook"):
        sheet = read_sheet(data, str(path), wanted if has_sheet else None)
    header_row, header = join_header(sheet, find_header(name, sheet.rows[:1000]), name)
    repeated = fill_data(sheet, header_row, header)
    cells_by_column = zip_longest(header, *sheet.rows[header_row + 1 :], fillvalue="")
    columns = [pa.chunked_array([cells[1:]], pa.string()) for cells in cells_by_column]
    header = _with_every_column_named(header, columns)
    source = grid_source(name, header, columns)
    places = {source.positions.get(tidy(title)): place for place, title in enumerate(header)}
    cautions = {
        position: f"has the number in {repeated[place]} merged over several rows. "
        "It counts once in each of them"
        for position, place in places.items()
        if position is not None and place in repeated
    }
    return replace(
        source,
        label=sheet.title if has_sheet else plain_name(path).stem,
        notation=_notation(sheet, header_row, places, options.decimal),
        cautions=cautions,
    )


def _with_every_column_named(header: list[str], columns: list[pa.ChunkedArray]) -> list[str]:
    """A remark beside the table is no sign of a shifted row, as it would be in a CSV."""
    names = list(header) + [""] * (len(columns) - len(header))
    used = [
        place for place, column in enumerate(columns) if names[place] or any(column.to_pylist())
    ]
    for number, place in enumerate(used):
        names[place] = names[place] or f"Unnamed: {number}"
    return names


def _notation(
    sheet: Sheet, header_row: int, places: dict[int | None, int], decimal: str | None
) -> Notation:
    """Only what was typed as text can show a decimal mark. A true number has none."""
    typed = {
        position: [text for row, text in sheet.typed_marks.get(place, ()) if row > header_row]
        for position, place in places.items()
        if position is not None
    }
    per_position = [typed.get(position, []) for position in range(max(typed) + 1)]
    notation = Notation.of(per_position, "", decimal)
    return replace(notation, has_true_numbers=True)
