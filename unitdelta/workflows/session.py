"""What all commands share: the run folder, the chunks, the gates and run.json."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

import unitdelta
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.execution.local import using_cores
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.results.folder import REPORT, Staging
from unitdelta.results.gates import Gate, gate_values
from unitdelta.results.layout import INTERVAL, Layout
from unitdelta.results.run import SCHEMA_VERSION, Record, Run, strict
from unitdelta.results.store import Store, file_name
from unitdelta.results.tally import Tally
from unitdelta.snapshots.ids import ROW
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.source import Source
from unitdelta.workflows.task import Piece, Task

Progress = Callable[[str, int, int], None]  # what is under way, how much is done, and of how much


@dataclass(frozen=True)
class Caller:
    """What differs between the command line and Python."""

    keep: bool  # hold the tables in memory
    render_report: Callable[[Run], str]
    progress: Progress = lambda *_: None
    notes: Notes = field(default_factory=Notes)


class Session:
    def __init__(self, options: Options, caller: Caller) -> None:
        self.options, self.caller, self.notes = options, caller, caller.notes
        self.gates = [Gate.parse(rule) for rule in options.output.fail_if]
        self._began = time.perf_counter()
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> "Session":
        self._cleanup.enter_context(using_cores(self.options.execution.jobs))
        self.caller.progress("Reading", 0, 0)
        return self

    def __exit__(self, *failure: Any) -> None:
        self._cleanup.__exit__(*failure)

    def open(self, sources: Sequence[Source]) -> None:
        """Claim the run folder before the work, so that a problem with it shows at once."""
        output, mechanism = self.options.output, self.options.mechanism
        self._sources = [
            {"name": s.name, "label": s.label, "path": s.path, "bytes": s.size, "rows": s.rows}
            for s in sources
        ]
        format = output.format or ("parquet" if sources[-1].format == "parquet" else "csv")
        staging = None
        if output.out is not None:
            tables = {
                "units": True,
                "summary": True,
                "excluded": True,
                "values": not output.no_values,
            }
            tables |= {"segments": bool(output.by), "direct": self.options.command == "series"}
            names = [file_name(table, format) for table, wanted in tables.items() if wanted]
            named = [*mechanism.model, mechanism.bg_model, mechanism.fg_model, mechanism.graph]
            inputs = [
                p
                for p in [*named, *(s.path for s in sources)]
                if isinstance(p, str) and len(p) < 256
            ]
            staging = Staging(
                Path(output.out).expanduser(), names + [REPORT] * output.report, inputs
            )
            self._cleanup.enter_context(staging)
        self.store = self._cleanup.enter_context(Store(staging, format, self.caller.keep))

    def layout(self, players: Sequence[str], request: Request, observed: bool) -> Layout:
        """The output's columns, against which the gates are checked."""
        method, mechanism = self.options.method, self.options.mechanism
        confidence = method.confidence if method.bootstrap else None
        layout = Layout(
            tuple(players), request.ids or (ROW,), request.by, observed, False, confidence
        )
        unavailable = {} if method.bootstrap else dict.fromkeys(INTERVAL, "Add --bootstrap 200.")
        if mechanism.loads or mechanism.fit == "gbm" or layout.causal:
            unavailable["p_value"] = "It compares the two fits of --fit ols or --fit logit."
        if self.options.command == "explain":
            unavailable |= dict.fromkeys(
                ("fraction(entered)", "fraction(left)"), "explain pairs no units."
            )
        for gate in self.gates:
            gate.check(layout, unavailable, self.notes)
        return layout

    @property
    def needs_p_value(self) -> bool:
        return any(gate.needs_p_value for gate in self.gates)

    def collect(self, pieces: Iterable[Piece], units: int, label: str, write: bool = True) -> Tally:
        tally = Tally(self.options.output.top)
        self.caller.progress(label, 0, units)
        for piece in pieces:
            tally.merge(piece.tally)
            for name, table in piece.tables if write else ():
                self.store.append(name, table)
            self.caller.progress(label, tally.counts["attributed"] + tally.counts["skipped"], units)
        return tally

    def summarise(
        self,
        task: Task,
        tally: Tally,
        p_value: float | None = None,
        mean_bg: float | None = None,
        write: bool = True,
    ) -> Record:
        """One step's share of run.json. Its summary tables are written on the way."""
        self._check_skipped(tally, task.times, write)
        layout, route = task.layout, task.route
        summary = tally.overall.summary(layout)
        segments = tally.segments.summary(layout) if layout.by else None
        for name, table in {"summary": summary, "segments": segments}.items():
            if table is not None:
                for place, (column, label) in enumerate(task.times.items()):
                    table.insert(place, column, label)
                if write:
                    self.write(name, table)
        rows = strict(summary.to_dict("records"))
        counts = {kind: tally.counts[kind] for kind in ("attributed", "entered", "left", "skipped")}
        mean_delta = rows[layout.causes.index("delta")]["mean"]
        sampled = tally.counts["sampled"]
        gross = summary["mean_abs"][layout.gross].sum() * counts["attributed"]
        values = gate_values(rows, counts, p_value)
        return {
            **task.times,
            "method": route.method,
            "solver": "sampled" if sampled else route.solver,
            "why": route.why,
            "exact": not sampled,
            "sampling": {"units": sampled, "relative_error": tally.error_total / (gross or 1)}
            if sampled
            else None,
            "counts": counts,
            "skipped": dict(tally.skipped.most_common()),
            "bridge": tally.bridge(mean_delta, mean_bg),
            "observed": tally.observed(),
            "summary": rows,
            "movers": tally.movers,
            "segments": None
            if segments is None
            else _largest(segments, layout, self.options.output.top),
            "gates": [{**task.times, **gate.judge(layout, values)} for gate in self.gates if write],
        }

    def write(self, name: str, table: pd.DataFrame) -> None:
        self.store.append(
            name, pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()
        )

    def finish(self, task: Task, findings: Record, resolved: Mapping[str, Any]) -> Run:
        layout = task.layout
        resolved = {**resolved, "id": layout.ids, "by": layout.by, "format": self.store.format}
        record = strict(
            {
                "schema_version": SCHEMA_VERSION,
                "version": unitdelta.__version__,
                "command": self.options.command,
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
                "seconds": round(time.perf_counter() - self._began, 3),
                "options": self.options.as_dict() | resolved,
                "defaults": self.notes.defaults,
                "snapshots": self._sources,
                "causes": dict(zip(layout.players, task.rules.players.members, strict=True)),
                **findings,
                "warnings": self.notes.warnings,
            }
        )
        run = self.store.close(record)
        self.caller.progress("Writing", 0, 0)
        return self.store.commit(
            run, self.caller.render_report(run) if self.options.output.report else None
        )

    def _check_skipped(self, tally: Tally, times: Mapping[str, str], written: bool) -> None:
        skipped, attributed = tally.counts["skipped"], tally.counts["attributed"]
        if not skipped:
            return
        when = f" from {' to '.join(times.values())}" if times else ""
        reasons = listing((f"{reason} ({n:,})" for reason, n in tally.skipped.most_common()), 3)
        message = (
            f"{skipped:,} of {skipped + attributed:,} units cannot be scored{when}: {reasons}."
        )
        if not written:  # a series' steps stand, however few units last from first to last
            self.notes.warn(message)
            return
        if not attributed or skipped > self.options.data.max_skipped * (skipped + attributed):
            raise UnitdeltaError(
                message, "Fill the gaps, --ignore that column, or raise --max-skipped."
            )
        self.notes.warn(f"{message} They are skipped, and listed in excluded.csv.")


def _largest(segments: pd.DataFrame, layout: Layout, top: int) -> Record:
    """The segments that add most to the total change, each with its leading cause."""
    width, delta = len(layout.causes), layout.causes.index("delta")
    totals = segments["total"].to_numpy().reshape(-1, width)

    def entries() -> Iterator[Record]:
        for place in abs(totals[:, delta]).argsort(kind="stable")[::-1][:top]:
            rows = segments.iloc[place * width : (place + 1) * width]
            leading = rows[layout.gross].iloc[abs(totals[place, layout.gross]).argmax()]
            yield {
                "values": [rows[name].iloc[0] for name in layout.by],
                **rows.iloc[delta][["units", "total", "mean"]],
                "cause": leading["cause"],
                "contribution": leading["mean"],
            }

    return {"count": len(totals), "largest": list(entries())}
