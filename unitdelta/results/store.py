"""Where a run's tables go as they are computed: to the staging folder, to memory, or both."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from unitdelta.results.folder import RECORD, REPORT, Staging, write_errors
from unitdelta.results.run import Record, Run, as_json
from unitdelta.results.tables import TableWriter


def file_name(table: str, format: str) -> str:
    suffixes = {"units": format, "values": "parquet"}
    return f"{table}.{suffixes.get(table, 'csv')}"


@dataclass
class Store:
    staging: Staging | None
    format: str
    keep: bool  # hold what is appended in memory; a cluster's workers write their tables directly
    _kept: dict[str, list[pa.Table]] = field(default_factory=lambda: defaultdict(list))
    _writers: dict[str, TableWriter] = field(default_factory=dict)

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: Any) -> None:
        for writer in self._writers.values():
            with contextlib.suppress(OSError, ValueError):  # the run has already failed
                writer.close()

    def append(self, name: str, table: pa.Table) -> None:
        if self.keep:
            self._kept[name].append(table)
        if self.staging is not None:
            with write_errors(self.staging.folder):
                if name not in self._writers:
                    path = self.staging.path / file_name(name, self.format)
                    self._writers[name] = TableWriter(path, table.schema)
                self._writers[name].append(table)

    def close(self, record: Record) -> Run:
        """The run as it stands before it is committed."""
        record["files"] = {}
        if self.staging is not None:
            with write_errors(self.staging.folder):
                while self._writers:
                    self._writers.popitem()[1].close()
            record["files"] = self.staging.sizes()
        return self._run(record, self.staging.path if self.staging else Path())

    def commit(self, run: Run, report: str | None) -> Run:
        if self.staging is None:
            return run
        with write_errors(self.staging.folder):
            if report is not None:
                (self.staging.path / REPORT).write_text(report, encoding="utf-8")
            (self.staging.path / RECORD).write_text(as_json(run.record), encoding="utf-8")
        self.staging.commit()
        return self._run(run.record, self.staging.folder)

    def _run(self, record: Record, folder: Path) -> Run:
        stored = Run.open(folder.absolute(), record)
        return Run(record, lambda name: self._kept.get(name) or stored.batches(name))
