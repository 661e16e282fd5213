"""run.json."""

from collections.abc import Sequence
from datetime import UTC, datetime

import unitdelta
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.results.run import SCHEMA_VERSION, Record, described, strict
from unitdelta.results.schema import Schema
from unitdelta.snapshots.source import Source


def run_record(
    options: Options,
    resolved: Record,
    sources: Sequence[Source],
    schema: Schema,
    fits: Sequence[Record],
    results: Record,
    notes: Notes,
    seconds: float,
) -> Record:
    return strict(
        {
            "schema_version": SCHEMA_VERSION,
            "version": unitdelta.__version__,
            "command": options.command,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": round(seconds, 3),
            "options": options.as_dict() | resolved | {"id": schema.ids, "by": schema.by},
            "defaults": notes.defaults,
            "snapshots": [
                {"name": s.name, "label": s.label, "path": s.path, "bytes": s.size, "rows": s.rows}
                for s in sources
            ],
            "causes": {cause.name: cause.columns for cause in schema.players},
            "schema": described(schema.causes),
            "fit": {"kind": resolved["fit"], "models": fits} if fits else None,
            **results,
            "warnings": notes.warnings,
        }
    )
