"""Find the run folders among the paths that the user gave, and a short name for each."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from unitdelta.errors import UnitdeltaError
from unitdelta.past_runs.table import FILES
from unitdelta.runfolder.folder import RECORD_FILE
from unitdelta.storage import inner_path, location, names_in, reading_path, store_of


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
    """The path itself or, if it is a folder of runs, the folders in it."""
    path = location(text)
    if not path.exists():
        raise FileNotFoundError(text)
    names = names_in(path)
    if _is_a_history(names):
        return []
    if RECORD_FILE in names:
        return [path]
    inner = [path / name for name in sorted(names) if not name.startswith(".")]
    inner = [folder for folder in inner if folder.is_dir()]
    if not any(_may_hold_a_run(folder) for folder in inner):
        return [path]
    return [folder for folder in inner if not _is_a_history(_names_if_readable(folder))]


def _may_hold_a_run(folder: Path) -> bool:
    return RECORD_FILE in _names_if_readable(folder)


def _names_if_readable(folder: Path) -> set[str]:
    """The names in a folder. One that cannot be listed is reported once its run is opened."""
    try:
        return names_in(folder)
    except OSError:
        return set()


def _is_a_history(names: set[str]) -> bool:
    """Whether a folder has only what an earlier `history` wrote there, beside the runs."""
    return names == set(FILES)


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
