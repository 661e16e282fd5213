"""Where a run's tables go as they are computed: to the staging folder, to memory, or both."""

import contextlib
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from unitdelta.findings import wanted_findings
from unitdelta.findings.base import Finding
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.step_results import StepResults, draft_of, is_draft
from unitdelta.options import Options
from unitdelta.records import Record, json_text
from unitdelta.runfolder.folder import RECORD_FILE, REPORT_FILE, Staging, write_errors
from unitdelta.runfolder.run import run_in
from unitdelta.runfolder.table_files import TableWriter, read_batches
from unitdelta.storage import as_os_errors, location, make_folder, move, remove

RenderReport = Callable[[FinishedRun], bytes]


class Store:
    """The tables of a run that is under way.

    Some rows can be finished only once the whole run's sums are known. Until their step's results
    are added, they are held as a *draft*, under the name that `draft_of` gives.
    """

    def __init__(self, staging: Staging | None, files: Mapping[str, str], keep: bool) -> None:
        """`files` names each table's file. With `keep`, the tables are held in memory too."""
        self._staging = staging
        self._files = files
        self._keep = keep
        self._kept: dict[str, list[pa.Table]] = defaultdict(list)
        self._drafts: dict[str, list[pa.Table | Path]] = defaultdict(list)
        self._adopted: Counter[str] = Counter()  # workers' files, per table
        self._column_types: dict[str, dict[str, str]] = {}  # those that a CSV would lose
        self._writers: dict[str, TableWriter] = {}

    @property
    def scratch(self) -> Path | None:
        """A folder for files that are no part of the finished run. None if nothing is written."""
        return self._staging.path.absolute() / "scratch" if self._staging else None

    def append(self, name: str, rows: pa.Table | pd.DataFrame | Path) -> None:
        """Add rows to a table. A path is that of a Parquet file that a worker wrote."""
        assert name in self._files or is_draft(name), f"no finding lists {name} in its `tables`"
        if isinstance(rows, pd.DataFrame):
            rows = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
        if is_draft(name):
            self._drafts[name].append(self._set_aside(rows))
        elif isinstance(rows, pa.Table):
            self._write(name, rows)
        else:
            self._adopt(name, rows)

    def add_results(self, results: StepResults) -> None:
        """Complete a step's drafted tables, and add its others with the step's times in front."""
        for name, completion in results.completions.items():
            self._complete(name, completion)
        times = results.step.times
        for name, table in results.tables.items():
            with_times = table.assign(**times)
            self.append(name, with_times[[*times, *table.columns]])
            if self._is_given_up(name):
                results.notes.warn(
                    f"{self._files[name]} is not written: the run folder has a file of that name "
                    "that unitdelta did not write, or that has been edited since."
                )

    def _is_given_up(self, name: str) -> bool:
        """Whether a file of the user's has the table's place."""
        return self._staging is not None and self._files[name] in self._staging.given_up

    def _complete(self, name: str, completion: Callable[[pa.Table], pa.Table]) -> None:
        """Turn the rows that were drafted for a table into its real ones."""
        for draft in self._drafts.pop(draft_of(name), ()):
            batches = [draft] if isinstance(draft, pa.Table) else read_batches(draft, ())
            for rows in batches:
                self.append(name, completion(rows))

    def finish(self, record: Record, render_report: RenderReport | None) -> FinishedRun:
        """Commit the run folder, with a report in it if there is a way to render one."""
        record = record | {"column_types": self._column_types, "files": {}}
        staging = self._staging
        if staging is None:  # nothing is written, so the run has no folder to read from
            return self._finished_run(record, Path())
        with write_errors(staging.folder):
            while self._writers:
                _, writer = self._writers.popitem()
                writer.close()
            remove(staging.path / "scratch")
            record["files"] = staging.sizes()
            if render_report is not None:
                report = render_report(self._finished_run(record, staging.path))
                (staging.path / REPORT_FILE).write_bytes(report)
            (staging.path / RECORD_FILE).write_text(json_text(record), encoding="utf-8")
        staging.commit()
        return self._finished_run(record, staging.folder)

    def abandon(self) -> None:
        """Close the files that are still open, which they are only if the run has failed."""
        for writer in self._writers.values():
            with contextlib.suppress(OSError, ValueError), as_os_errors():
                writer.close()

    def _write(self, name: str, rows: pa.Table) -> None:
        """Add rows to a table's file and to its copy in memory, as far as it has those."""
        # A CSV loses its columns' types, so they are noted for run.json. A batch without rows may
        # lack the right types, so it is used only while there is no other.
        has_best_types = rows.num_rows or name not in self._column_types
        if self._files[name].endswith(".csv") and has_best_types:
            not_floats = [column for column in rows.schema if column.type != pa.float64()]
            self._column_types[name] = {column.name: str(column.type) for column in not_floats}
        if self._keep:
            self._kept[name].append(rows)
        if self._staging is None or self._is_given_up(name):
            return
        with write_errors(self._staging.folder):
            if name not in self._writers:
                self._writers[name] = TableWriter(
                    self._staging.path / self._files[name], rows.schema
                )
            self._writers[name].append(rows)

    def _set_aside(self, rows: pa.Table | Path) -> pa.Table | Path:
        """Move drafted rows out of memory, if there is a folder to put them in.

        Returns the file that then holds them, or else `rows` as they came. A worker's rows are in a
        file already.
        """
        if self._staging is None or self.scratch is None or not isinstance(rows, pa.Table):
            return rows
        with write_errors(self._staging.folder):
            make_folder(self.scratch)
            writer = TableWriter(self.scratch / f"{uuid.uuid4().hex}.parquet", rows.schema)
            writer.append(rows)
            writer.close()
        return writer.path

    def _adopt(self, name: str, file: Path) -> None:
        """Make a worker's file one of a Parquet table's files, or copy its rows into a CSV."""
        assert self._staging is not None
        if not self._files[name].endswith(".parquet"):
            for batch in read_batches(file, ()):
                self._write(name, batch)
            return
        folder = self._staging.path / self._files[name]
        with write_errors(self._staging.folder):
            make_folder(folder)
            move(file, folder / f"part-{self._adopted[name]:05}.parquet")
        self._adopted[name] += 1

    def _finished_run(self, record: Record, folder: Path) -> FinishedRun:
        """The run, with its tables from memory if they were kept, and otherwise from `folder`."""
        stored = run_in(folder.absolute(), record)
        kept = self._kept
        return FinishedRun(record, lambda name: kept.get(name) or stored.batches(name))


def _table_files(findings: Iterable[type[Finding]], unit_format: str) -> dict[str, str]:
    """The file name of each table that these findings write."""
    files = {}
    for finding in findings:
        for table, formats in finding.tables.items():
            suffix = unit_format if unit_format in formats else formats[0]
            files[table] = f"{table}.{suffix}"
    return files


@contextlib.contextmanager
def open_store(
    options: Options, unit_format: str, inputs: Sequence[str], keep: bool
) -> Iterator[Store]:
    """A store for a run's tables. It claims the run folder at once, so that a problem shows early.

    `inputs` are the paths that the run reads, which it must not replace.
    """
    findings = wanted_findings(options)
    files = _table_files(findings, unit_format)
    giving_way = [finding for finding in findings if options.command in finding.gives_way_in]
    optional = _table_files(giving_way, unit_format).values()
    with contextlib.ExitStack() as stack:
        staging = None
        if options.results.out is not None:
            names = list(files.values())
            if options.results.report:
                names.append(REPORT_FILE)
            folder = location(options.results.out)
            staging = stack.enter_context(Staging(folder, names, inputs, optional))
        store = Store(staging, files, keep)
        stack.callback(store.abandon)
        yield store
