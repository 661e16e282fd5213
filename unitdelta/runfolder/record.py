"""Put run.json together."""

from collections.abc import Sequence
from datetime import UTC, datetime

import unitdelta
from unitdelta.findings.defaults import Defaults
from unitdelta.findings.filters import Filters
from unitdelta.findings.queries import Queries
from unitdelta.findings.shared.finished_run import SnapshotRecord
from unitdelta.findings.shared.schema import Schema
from unitdelta.notes import Notes
from unitdelta.records import Record, to_json
from unitdelta.runfolder.migrations import SCHEMA_VERSION, described
from unitdelta.snapshots.source import Source


def run_record(
    command: str,
    options: Record,
    sources: Sequence[Source],
    schema: Schema,
    results: Record,
    notes: Notes,
    seconds: float,
) -> Record:
    """All of run.json but what it says of the tables' files.

    `options` are as the run resolved them, and `results` is what it has to say of its models and
    its findings.
    """
    causes = schema.causes
    snapshots = [
        SnapshotRecord(
            source.name, source.label, source.path, source.size, source.rows, source.sha256
        )
        for source in sources
    ]
    header = {
        "schema_version": SCHEMA_VERSION,
        "version": unitdelta.__version__,
        "command": command,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 3),
    }
    defaults = Defaults(tuple(notes.defaults)).to_record()
    asked = {"options": options | {"id": schema.ids, "by": schema.by}, **defaults}
    if notes.kept_rows:
        asked |= Filters(tuple(notes.kept_rows)).to_record()
    if notes.queries:
        asked |= Queries(tuple(notes.queries)).to_record()
    columns_of_players = {name: causes[name].columns for name in causes.players}
    subject = {
        "snapshots": snapshots,
        "causes": columns_of_players,
        "schema": described(causes.rows),
    }
    record = {**header, **asked, **subject, **results, "warnings": notes.warnings}
    return to_json(record)
