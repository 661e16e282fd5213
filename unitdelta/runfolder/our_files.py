"""Tell the files that unitdelta wrote, and so may replace, from the user's.

A report is ours if it holds a mark. A table is ours if it has the size that run.json records.
A symbolic link is never ours.
"""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

from unitdelta.errors import UnitdeltaError
from unitdelta.findings import TABLE_FILES
from unitdelta.storage import inner_path, store_of

_MARK_REACH = 512  # bytes from either end of a report, within which its mark lies


def marked_reports(folder: Path, listed: Collection[str], mark: str) -> set[str]:
    """The files called report.FORMAT that hold the mark, among the names `listed` in a folder."""
    reports = [name for name in listed if name.startswith("report.") and name.count(".") == 1]
    return {name for name in reports if has_mark(folder / name, mark)}


def has_mark(path: Path, mark: str) -> bool:
    """Whether this is a file with the mark near its start or its end."""
    if not path.is_file() or _is_link(path):
        return False
    with path.open("rb") as file:
        start = file.read(_MARK_REACH)
        # A workbook is a zip archive, whose comment is at its end.
        file.seek(max(0, path.stat().st_size - _MARK_REACH))
        end = file.read()
    return mark.encode() in start + end


def recorded_sizes(record: Path) -> dict[str, int] | None:
    """The size of each table's file according to a run.json. None if we did not write that."""
    try:
        content = json.loads(record.read_bytes())
        if "schema_version" not in content:
            return None
        return dict(content["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def unchanged_tables(folder: Path, listed: Collection[str], sizes: Mapping[str, int]) -> set[str]:
    """The tables that still have their recorded `sizes`, among the names `listed` in a folder."""
    unchanged = set()
    for name in TABLE_FILES:
        path = folder / name
        if name in listed and not _is_link(path) and size_of(path) == sizes.get(name):
            unchanged.add(name)
    return unchanged


def size_of(path: Path) -> int:
    """The bytes in a file, or in all the files below a folder."""
    store = store_of(path)
    if store:
        # An object store adds up all that lies under a path itself, be it a file or a folder.
        return store.du(inner_path(path))
    if path.is_dir():
        return sum(size_of(entry) for entry in path.iterdir())
    return path.stat().st_size


def is_taken(path: Path, listed: Collection[str]) -> bool:
    """Whether something is at this path, given the names `listed` in its folder."""
    if path.name in listed:
        return True
    # A disk may ignore letter case, so that Units.csv is in the way of units.csv though the listing
    # lacks that name. An object store's names are exact, so there the listing is enough.
    return not store_of(path) and path.exists()


def in_the_way(path: Path) -> UnitdeltaError:
    """The error for a file of the user's that stands where we would write."""
    return UnitdeltaError(
        f"{path} is in the way: unitdelta did not write it, or it has been edited since.",
        "Move it, or choose another folder with --out.",
    )


def _is_link(path: Path) -> bool:
    """Whether the path is a symbolic link. An object store has none, and is not asked."""
    return not store_of(path) and path.is_symlink()
