"""report --format md: short enough for a pull-request comment or a CI job's summary."""

import re
from collections.abc import Iterator
from dataclasses import replace

from unitdelta.results.folder import REPORT_MARK
from unitdelta.results.run import Record, Run
from unitdelta.views import review, story, totals
from unitdelta.views.facts import facts, gate_line
from unitdelta.views.review import Table
from unitdelta.views.tables import bridge_table, cause_table
from unitdelta.views.text import cause_name, cell, clipped, signed

_MOST, _LONGEST, _CHARACTERS = 10, 600, 60_000  # GitHub cuts a comment at 65,536 characters


def render(run: Run) -> bytes:
    text = f"<!-- {REPORT_MARK} -->"
    for block in _blocks(run.record):
        text += f"\n\n{block}" * (len(text) + len(block) < _CHARACTERS)
    return (text + "\n").encode()


def _text(value: object) -> str:
    """No markup, and no mention, issue number, emoji or link either: a word joiner breaks those."""
    escaped = re.sub(
        r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", clipped(value, _LONGEST)
    )
    return re.sub(r"[@#:](?=[\w/])|www(?=\.)", r"\g<0>&#8288;", escaped)


def _table(table: Table) -> str:
    rule = [":--" if place < table.labels else "--:" for place in range(len(table.header))]
    rows = [list(map(_text, table.header)), rule, *(list(map(_text, row)) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _list(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _blocks(record: Record) -> Iterator[str]:
    fall, failed = totals.lead(record), sum(gate["failed"] for gate in record["gates"])
    verdict = (
        f": {failed} of {len(record['gates'])} gates failed" if failed else ": all gates passed"
    )
    yield f"### unitdelta {record['command']}{verdict * bool(record['gates'])}"
    yield f"**{_text(fall.sentence)}**"
    gates = sorted(record["gates"], key=lambda gate: not gate["failed"])[: 2 * _MOST]
    lines = [
        f"**{'Failed' if own['failed'] else 'Passed'}:** {_text(gate_line(own))}" for own in gates
    ]
    lines += [f"**Warning:** {_text(warning)}" for warning in record["warnings"][:_MOST]]
    yield from [_list(lines)] * bool(lines)
    bridged = story.leads_with_bridge(record) or "steps" in record
    yield _table(bridge_table(fall, _MOST) if bridged else cause_table(record, _MOST))
    words = [*fall.notes, *review.responses(record), *filter(None, [review.noise(record)])]
    yield from [_list(list(map(_text, words)))] * bool(words)
    yield from map(_table, filter(None, [review.crossings(record)]))
    if ledgers := totals.segments(record):
        yield _table(replace(ledgers, rows=ledgers.rows[:_MOST]))
    elif segments := story.segments(record)[:_MOST]:
        rows = [
            [
                f"{', '.join(map(cell, own['values']))} {own['period']}".strip(),
                cause_name(record, own["cause"]),
                f"{own['units']:,}",
                signed(own["total"]),
            ]
            for own in segments
        ]
        yield _table(
            Table(
                [f"By {', '.join(record['options']['by'])}", "Top cause", "Units", "Total"], rows, 2
            )
        )
    for title, rules in review.hotspots(record):
        yield f"**{_text(title)}**"
        yield from [
            _list([f"**{_text(rule)}**: {_text(figures)}" for rule, figures in rules[:_MOST]])
        ] * bool(rules)
    origin = record.get("provenance", {"models": [], "libraries": {}})
    lines = [f"**{topic}:** {_text(text)}" for topic, text in facts(record)]
    lines += [
        f"**Model:** {_text(own['name'])}, SHA-256 `{own['sha256']}`"
        for own in origin["models"][:_MOST]
        if own["sha256"]
    ]
    lines.append(
        _text(
            ", ".join(
                map(" ".join, {"unitdelta": record["version"], **origin["libraries"]}.items())
            )
        )
    )
    yield f"<details><summary>How this run was made</summary>\n\n{_list(lines)}\n\n</details>"
