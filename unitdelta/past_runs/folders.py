"""Find the run folders among the paths that the user gave, and a short name for each."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from unitdelta.errors import UnitdeltaError
from unitdelta.past_runs.writing import PAGE_FILE, TABLE_FILE
from unitdelta.runfolder.folder import RECORD_FILE
from unitdelta.storage import inner_path, location, names_in, reading_path, store_of

_DEEPEST = 4  # folders below the given one, which is enough for job/year/month/day


def run_folders(given: Sequence[str]) -> dict[str, Path]:
    """What should be run folders, each once and by its name. Some may turn out to be damaged."""
    by_place: dict[str, Path] = {}
    for text in given:
        with reading_path(text):
            for folder in _folders_at(text):
                by_place.setdefault(_place_of(folder), folder)
    if not by_place:
        raise UnitdeltaError(
            "There is no run folder to read.", "Give the folders that --out named, or their parent."
        )
    return dict(zip(_short_names(list(by_place.values())), by_place.values(), strict=True))


def _folders_at(text: str) -> list[Path]:
    path = location(text)
    if not path.exists():
        raise FileNotFoundError(text)
    return _folders_within(path, depth=0).folders


class _Found(NamedTuple):
    """What should be run folders, and whether any of them has a record."""

    folders: list[Path]
    has_a_run: bool


def _folders_within(path: Path, depth: int) -> _Found:
    """The folders below a folder of runs. Any other path is itself a run, or a damaged one."""
    names = _names_if_readable(path)
    if names == {TABLE_FILE, PAGE_FILE}:  # an earlier history, beside the runs
        return _Found([], has_a_run=False)
    if RECORD_FILE in names or depth == _DEEPEST:
        return _Found([path], has_a_run=RECORD_FILE in names)
    inner = [path / name for name in sorted(names) if not name.startswith(".")]
    below = [_folders_within(folder, depth + 1) for folder in inner if folder.is_dir()]
    if not any(found.has_a_run for found in below):
        return _Found([path], has_a_run=False)
    return _Found([folder for found in below for folder in found.folders], has_a_run=True)


def _names_if_readable(folder: Path) -> set[str]:
    """The names in a folder. One that cannot be listed is reported once its run is opened."""
    try:
        return names_in(folder)
    except OSError:
        return set()


def _place_of(folder: Path) -> str:
    """The same text for every way to reach a folder, such as a link called latest."""
    return str(folder) if store_of(folder) else str(folder.resolve())


def _short_names(folders: Sequence[Path]) -> list[str]:
    """Each folder's path below the deepest folder that holds them all."""
    paths = [PurePosixPath("/", os.path.normpath(inner_path(folder))) for folder in folders]
    shared = os.path.commonpath([path.parent for path in paths])
    names = [str(path.relative_to(shared)) for path in paths]
    if len(set(names)) < len(names):  # two stores have the same path
        return list(map(str, folders))
    return names
