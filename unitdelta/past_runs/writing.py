"""Write history.csv and history.html, in place of those of an earlier history and of no other."""

from pathlib import Path

import pyarrow as pa

from unitdelta.runfolder import our_files
from unitdelta.runfolder.folder import REPORT_MARK, replace_file, write_errors
from unitdelta.runfolder.table_files import csv_bytes
from unitdelta.storage import make_folder, names_in

TABLE_FILE = "history.csv"
PAGE_FILE = "history.html"


def write_history(folder: Path, table: pa.Table, page: bytes) -> None:
    """Each file is replaced in one step, so that a web server never shows half of one."""
    contents = {TABLE_FILE: csv_bytes(table), PAGE_FILE: page}
    marks = {TABLE_FILE: ",".join(table.column_names) + "\n", PAGE_FILE: REPORT_MARK}
    with write_errors(folder):
        make_folder(folder)
        listed = names_in(folder)
        for name, mark in marks.items():
            path = folder / name
            if our_files.is_taken(path, listed) and not our_files.has_mark(path, mark):
                raise our_files.in_the_way(path)
    for name, content in contents.items():
        replace_file(folder / name, content)
