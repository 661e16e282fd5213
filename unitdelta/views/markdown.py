"""report --format md: short enough for a pull-request comment or a CI job's summary."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from unitdelta.results.folder import REPORT_MARK
from unitdelta.results.run import Record, Run
from unitdelta.views import review, story, tables, totals
from unitdelta.views.facts import facts, gate_line, origins
from unitdelta.views.text import clipped

_MOST, _LONGEST, _CHARACTERS = 10, 600, 60_000  # GitHub cuts a comment at 65,536 characters


def render(run: Run) -> bytes:
    text = f"<!-- {REPORT_MARK} -->"
    for block in _blocks(run.record):
        if block and len(text) + len(block) < _CHARACTERS:
            text += f"\n\n{block}"
    return (text + "\n").encode()


def _text(value: object) -> str:
    """No markup, and no mention, issue number, emoji or link either: a word joiner breaks those."""
    escaped = re.sub(
        r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", clipped(value, _LONGEST)
    )
    return re.sub(r"[@#:](?=[\w/])|www(?=\.)", r"\g<0>&#8288;", escaped)


def _table(table: tables.Table | None) -> Iterator[str]:
    if table:
        rule = [":--" if place in table.labels else "--:" for place in range(len(table.header))]
        header, *rows = (list(map(_text, row)) for row in (table.header, *table.dotted()))
        yield "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        yield from map(_text, table.notes)


def _list(entries: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"- **{_text(topic)}:** {_text(text)}" for topic, text in entries)


def _blocks(record: Record) -> Iterator[str]:
    """Some are empty."""
    fall, title = totals.lead(record), f"### unitdelta {record['command']}"
    gates = sorted(record["gates"], key=lambda gate: not gate["failed"])
    if failed := sum(gate["failed"] for gate in gates):
        yield f"{title}: {failed} of {len(gates)} gates failed"
    else:
        yield f"{title}: all gates passed" if gates else title
    yield f"**{_text(fall.sentence)}**"
    checks = [
        ("Failed" if own["failed"] else "Passed", gate_line(own)) for own in gates[: 2 * _MOST]
    ]
    yield _list(checks + [("Warning", warning) for warning in record["warnings"][:_MOST]])
    if story.leads_with_bridge(record) or "steps" in record:
        yield from _table(tables.waterfall(record, fall, _MOST))
    else:
        yield from _table(tables.causes(record, _MOST))
    if responses := review.responses(record):
        yield review.responses_title(record)
        yield "\n".join(f"- {_text(line)}" for line in responses)
    yield _text(review.noise(record) or "")
    yield from _table(tables.crossings(record))
    yield from _table(tables.segments(record, _MOST))
    for title, rules in review.hotspots(record):
        yield f"**{_text(title)}**"
        yield _list(rules[:_MOST])
    made = _list([*facts(record), *islice(origins(record), 1 + _MOST)])
    yield f"<details><summary>How this run was made</summary>\n\n{made}\n\n</details>"
