"""Where a run's tables go as they are computed: to the staging folder, to memory, or both."""

import contextlib
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from unitdelta.merging import merged
from unitdelta.options import Options
from unitdelta.results.aggregates import AGGREGATES
from unitdelta.results.aggregates.base import DRAFT
from unitdelta.results.folder import RECORD, REPORT, Staging, write_errors
from unitdelta.results.run import Record, Run, as_json
from unitdelta.results.tables import TableWriter, read_batches
from unitdelta.snapshots.source import Source
from unitdelta.storage import as_os_errors, location, make_folder, move, remove

# What some units gave: each aggregate's measure, and rows of tables, or files that hold such rows.
Yield = tuple[list[Any], Sequence[tuple[str, pa.Table | Path]]]


@dataclass
class Store:
    """The tables of a run that is under way."""

    staging: Staging | None
    format: str
    files: Mapping[str, str]  # by table
    keep: bool  # hold what is appended in memory
    _kept: dict[str, list[pa.Table]] = field(default_factory=lambda: defaultdict(list))
    _drafts: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    _parts: Counter[str] = field(default_factory=Counter)
    _types: dict[str, dict[str, str]] = field(default_factory=dict)  # those that a CSV would lose
    _writers: dict[str, TableWriter] = field(default_factory=dict)

    @property
    def scratch(self) -> Path | None:
        return self.staging.path.absolute() / "scratch" if self.staging else None

    def append(self, name: str, rows: pa.Table | pd.DataFrame | Path) -> None:
        if isinstance(rows, pd.DataFrame):
            rows = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
        if name.startswith(DRAFT):
            return self._drafts[name].append(self._set_aside(rows))
        if not isinstance(rows, pa.Table):
            return self._adopt(name, rows)
        if self.files[name].endswith(".csv") and (rows.num_rows or name not in self._types):
            self._types[name] = {f.name: str(f.type) for f in rows.schema if f.type != pa.float64()}
        if self.keep:
            self._kept[name].append(rows)
        if self.staging is not None:
            with write_errors(self.staging.folder):
                if name not in self._writers:
                    self._writers[name] = TableWriter(
                        self.staging.path / self.files[name], rows.schema
                    )
                self._writers[name].append(rows)
        return None

    def complete(self, name: str, completion: Callable[[pa.Table], pa.Table]) -> None:
        for draft in self._drafts.pop(DRAFT + name, ()):
            for rows in [draft] if isinstance(draft, pa.Table) else read_batches(draft, ()):
                self.append(name, completion(rows))

    def _set_aside(self, rows: pa.Table | Path) -> pa.Table | Path:
        if self.staging is None or self.scratch is None or not isinstance(rows, pa.Table):
            return rows
        with write_errors(self.staging.folder):
            make_folder(self.scratch)
            writer = TableWriter(self.scratch / f"{uuid.uuid4().hex}.parquet", rows.schema)
            writer.append(rows)
            writer.close()
        return writer.path

    def _adopt(self, name: str, file: Path) -> None:
        """A worker's file becomes a part of a Parquet table, and is copied into a CSV."""
        assert self.staging is not None
        if self.files[name].endswith(".parquet"):
            folder = self.staging.path / self.files[name]
            self._parts[name] += 1
            with write_errors(self.staging.folder):
                make_folder(folder)
                move(file, folder / f"part-{self._parts[name] - 1:05}.parquet")
        else:
            for batch in read_batches(file, ()):
                self.append(name, batch)

    def finish(self, record: Record, render: Any) -> Run:
        """Commit the run folder. `render` makes its report, if it is to have one."""
        record = record | {"column_types": self._types}
        if self.staging is None:
            return self._run(record | {"files": {}}, Path())
        with write_errors(self.staging.folder):
            while self._writers:
                self._writers.popitem()[1].close()
            remove(self.staging.path / "scratch")
            record = record | {"files": self.staging.sizes()}
            if render is not None:
                report = render(self._run(record, self.staging.path))
                (self.staging.path / REPORT).write_bytes(report)
            (self.staging.path / RECORD).write_text(as_json(record), encoding="utf-8")
        self.staging.commit()
        return self._run(record, self.staging.folder)

    def _run(self, record: Record, folder: Path) -> Run:
        stored = Run.open(folder.absolute(), record)
        return Run(record, lambda name: self._kept.get(name) or stored.batches(name))


@contextlib.contextmanager
def open_store(options: Options, sources: Sequence[Source], keep: bool) -> Iterator[Store]:
    """Claims the run folder before the work, so that a problem with it shows at once."""
    output, mechanism = options.output, options.mechanism
    format = output.format or ("parquet" if sources[-1].format == "parquet" else "csv")
    files = {
        table: f"{table}.{kind.tables[table] or format}"
        for kind in AGGREGATES
        if kind.wanted(options)
        for table in kind.writes(options)
    }
    files |= {"direct": "direct.csv"} if options.command == "series" else {}
    with contextlib.ExitStack() as stack:
        staging = None
        if output.out is not None:
            named = [*mechanism.model, mechanism.bg_model, mechanism.fg_model, mechanism.graph]
            named += mechanism.noise_model
            named += [source.path for source in sources]
            inputs = [path for path in named if isinstance(path, str) and len(path) < 256]
            names = [*files.values(), *[REPORT] * output.report]
            staging = stack.enter_context(Staging(location(output.out), names, inputs))
        store = Store(staging, format, files, keep)
        try:
            yield store
        finally:
            for writer in store._writers.values():
                with (
                    contextlib.suppress(OSError, ValueError),
                    as_os_errors(),
                ):  # the run has already failed
                    writer.close()


def spooled(yields: Iterable[Yield], scratch: Path) -> Yield:
    """On a worker: one file per table, under names that a second attempt does not share."""
    states, writers = None, {}
    with contextlib.ExitStack() as files:
        for measures, tables in yields:
            states = merged(states, measures)
            for name, rows in tables:
                assert isinstance(rows, pa.Table)
                if name not in writers:
                    writers[name] = TableWriter(
                        scratch / f"{uuid.uuid4().hex}.parquet", rows.schema
                    )
                    files.callback(writers[name].close)
                writers[name].append(rows)
    return states or [], [(name, writer.path) for name, writer in writers.items()]
