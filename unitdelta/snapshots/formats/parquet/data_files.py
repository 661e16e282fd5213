"""Find the files that hold a Parquet table's rows, and the columns in their folders' names."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds

from unitdelta.errors import UnitdeltaError
from unitdelta.storage import entries, inner_path, store_of

_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}  # the table format, by its log folder
_SUFFIXES_OF_NOTES = (".md", ".txt", ".json", ".crc")
_PARQUET = ds.ParquetFileFormat(
    # In nanoseconds, the year 9999 of Spark's and Hive's INT96 would wrap round to 1816.
    ds.ParquetReadOptions(coerce_int96_timestamp_unit="us"),
    ds.ParquetFragmentScanOptions(pre_buffer=False),
)


def data_files(path: Path, name: str) -> list[Path]:
    """List the files of the table at `path`, which is one file or a folder."""
    files = _files_in_folder(path) if path.is_dir() else [path]
    if not files:
        raise UnitdeltaError(f"{name} is a folder with no Parquet files in it.", "Name a file.")
    for file in files:
        if not file.exists():
            raise UnitdeltaError(f"{file} cannot be read: it links to nothing.")
    return files


def _files_in_folder(root: Path) -> list[Path]:
    """List the data files below a folder, in order.

    pyarrow's own listing would lose units: it passes over broken links and keys such as _day=1.
    """
    files = []
    for entry in entries(root):
        _refuse_table_log(entry, root)
        if _is_bookkeeping(entry):
            continue
        is_folder = not store_of(root) and (root / entry).is_dir()  # a store lists only files
        if not is_folder:
            files.append(root / entry)
    return sorted(files, key=_reading_order)


def _refuse_table_log(entry: str, root: Path) -> None:
    """Refuse the folder `root`, if this entry shows it to be a table that keeps its history."""
    for component in Path(entry).parts:
        if component in _TABLE_LOGS:
            raise UnitdeltaError(
                f"{root} is a {_TABLE_LOGS[component]} table, whose files hold old rows too.",
                "Export the version that you want as plain Parquet.",
            )


def _is_bookkeeping(entry: str) -> bool:
    """Whether this path holds no data: it is a note such as README.md, or a writer's own file.

    Those have a leading dot or underscore, as _SUCCESS does. A folder such as _day=1 is data.
    """
    if entry.endswith(_SUFFIXES_OF_NOTES):
        return True
    components = Path(entry).parts
    return any(name.startswith((".", "_")) and "=" not in name for name in components)


def _reading_order(file: Path) -> tuple[list[str], int, str]:
    """A key that sorts files by folder, and part-2 before part-10."""
    folders = str(file.parent).split("/")
    return folders, len(file.name), file.name


def hive_keys(root: Path, files: Sequence[Path]) -> list[str]:
    """List the columns that folders such as year=2024 name, between `root` and these files."""
    keys = []
    for file in files:
        relative_path = inner_path(file).removeprefix(inner_path(root))
        *folders, _file_name = relative_path.split("/")
        for folder in folders:
            key, equals_sign, _value = folder.partition("=")
            if equals_sign:
                keys.append(unquote(key))
    return list(dict.fromkeys(keys))


def fragments_of(
    root: Path, files: Sequence[Path], keys: Sequence[str]
) -> list[ds.ParquetFileFragment]:
    """Get pyarrow's handle on each file, which knows the values that its folders give `keys`."""
    # Every key is text, so that zip=007 stays 007.
    key_schema = pa.schema([(key, pa.string()) for key in keys])
    paths = [inner_path(file) for file in files]
    base_folder = inner_path(root) if root.is_dir() else None
    dataset = ds.dataset(
        paths,
        schema=pa.schema([]),
        format=_PARQUET,
        filesystem=store_of(root),
        partitioning=ds.HivePartitioning(key_schema),
        partition_base_dir=base_folder,
    )
    return list(dataset.get_fragments())
