"""Bring the run.json of an older format up to today's, in memory. The folder stays as it is."""

from collections.abc import Iterable

from unitdelta.causes import Cause
from unitdelta.findings.shared.schema import TIMES
from unitdelta.records import Record

SCHEMA_VERSION = 2


def migrated(record: Record) -> Record:
    """The record with all that today's format has. Its `schema_version` stays the stored one."""
    if record["schema_version"] == 1:
        return record | {"schema": _causes_of_1(record), "column_types": _column_types_of_1(record)}
    return record


def described(causes: Iterable[Cause]) -> Record:
    """The causes as run.json has them under `schema`."""
    return {
        cause.name: {
            "kind": cause.kind,
            "label": cause.label,
            "parent": cause.parent,
            "subject": cause.subject,
        }
        for cause in causes
    }


def _causes_of_1(record: Record) -> Record:
    """Describe the causes of a run.json of format 1, which had only their names.

    A name such as "input_age" is the kind and the subject. One such as "delta" is only a kind.
    """
    causes = []
    for row in record["summary"]:
        kind, underscore, subject = row["cause"].partition("_")
        causes.append(Cause.named(kind, subject, ()) if underscore else Cause.plain(kind))
    return described(causes)


def _column_types_of_1(record: Record) -> Record:
    """Format 1 recorded no types. These are the columns of its CSV tables that are not numbers."""
    ids = record["options"]["id"]
    by = record["options"]["by"]
    text_columns = {
        "units": [*ids, *by],
        "excluded": [*ids, "reason"],
        "summary": ["cause"],
        "segments": [*by, "cause"],
        "direct": ["cause"],
    }
    return {
        table: dict.fromkeys([*TIMES, *columns], "string")
        for table, columns in text_columns.items()
        if f"{table}.csv" in record["files"]
    }
