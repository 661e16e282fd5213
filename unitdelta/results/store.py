"""Where a run's tables go as they are computed: to the staging folder, to memory, or both."""

import contextlib
import shutil
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from unitdelta.merging import merged
from unitdelta.options import Options
from unitdelta.results.aggregates import AGGREGATES
from unitdelta.results.folder import RECORD, REPORT, Staging, write_errors
from unitdelta.results.run import Record, Run, as_json
from unitdelta.results.tables import TableWriter, read_batches
from unitdelta.snapshots.source import Source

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
    _writers: dict[str, TableWriter] = field(default_factory=dict)

    @property
    def scratch(self) -> Path | None:
        return self.staging.path.absolute() / "scratch" if self.staging else None

    def append(self, name: str, rows: pa.Table | pd.DataFrame | Path) -> None:
        if isinstance(rows, pd.DataFrame):
            rows = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
        if not isinstance(rows, pa.Table):
            return self._adopt(name, rows)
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

    def _adopt(self, name: str, file: Path) -> None:
        """A worker's file becomes a part of a Parquet table, and is copied into a CSV."""
        assert self.staging is not None
        if self.files[name].endswith(".parquet"):
            folder = self.staging.path / self.files[name]
            folder.mkdir(exist_ok=True)
            file.rename(folder / f"part-{len(list(folder.iterdir())):05}.parquet")
        else:
            for batch in read_batches(file, ()):
                self.append(name, batch)

    def finish(self, record: Record, render: Any) -> Run:
        """Commit the run folder. `render` makes its report, if it is to have one."""
        if self.staging is None:
            return self._run(record | {"files": {}}, Path())
        with write_errors(self.staging.folder):
            while self._writers:
                self._writers.popitem()[1].close()
            shutil.rmtree(self.staging.path / "scratch", ignore_errors=True)
            record = record | {"files": self.staging.sizes()}
            if render is not None:
                report = render(self._run(record, self.staging.path))
                (self.staging.path / REPORT).write_text(report, encoding="utf-8")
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
            named += [source.path for source in sources]
            inputs = [path for path in named if isinstance(path, str) and len(path) < 256]
            names = [*files.values(), *[REPORT] * output.report]
            staging = stack.enter_context(Staging(Path(output.out).expanduser(), names, inputs))
        store = Store(staging, format, files, keep)
        try:
            yield store
        finally:
            for writer in store._writers.values():
                with contextlib.suppress(OSError, ValueError):  # the run has already failed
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
