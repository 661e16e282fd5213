"""The summary on the console. Users' text only ever goes in as Text, never as markup."""

import io
import os
from collections.abc import Iterator
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from unitdelta.results.run import Record
from unitdelta.views import review, story, totals
from unitdelta.views.facts import facts as facts_of
from unitdelta.views.facts import gate_line
from unitdelta.views.text import (
    cause_name,
    cell,
    clipped,
    endpoints,
    number,
    percent,
    safe,
    signed,
    span,
)
from unitdelta.views.widgets import Name, Page, Span, colour, falling, grid

_WIDEST = 120
_MOST_CAUSES = 12


def terminal(file: TextIO) -> Console:
    console = Console(file=file, markup=False, emoji=False, highlight=False)
    if not file.isatty() and not console.is_terminal:  # a log should not depend on the window
        console.width = (
            int(os.environ["COLUMNS"]) if os.environ.get("COLUMNS", "").isdigit() else 80
        )
    console.width = min(max(console.width, 60), _WIDEST)
    return console


def as_text(record: Record) -> str:
    text = io.StringIO()
    Console(file=text, width=80, force_jupyter=False, color_system=None).print(
        summary(record, None)
    )
    return text.getvalue() + "".join(
        f"warning: {safe(warning)}\n" for warning in record["warnings"]
    )


def summary(record: Record, folder: str | None) -> Page:
    names = dict.fromkeys(safe(snapshot["name"]) for snapshot in record["snapshots"])
    sources = " to ".join(names if len(names) < 3 else [next(iter(names)), next(reversed(names))])
    blocks: list[RenderableType] = [
        Group(Text(totals.lead(record).sentence, "bold"), Text(sources, "dim"))
    ]
    if story.leads_with_bridge(record):
        blocks.append(falling(totals.lead(record), _MOST_CAUSES))
    if "steps" in record:
        blocks += [_over_time(record), *_gap(record)]
    elif (
        not story.leads_with_bridge(record)
        or record["options"].get("detail")
        or record["options"]["bootstrap"]
    ):
        blocks.append(_causes(record))
    if words := [*review.responses(record), *filter(None, [review.noise(record)])]:
        blocks.append(Group(*map(Text, words)))
    blocks += filter(None, [_plain(review.crossings(record)), _movers(record), _segments(record)])
    for title, rules in review.hotspots(record):
        lines = (
            Padding(Text(text, style), (0, 0, 0, indent))
            for rule in rules
            for text, style, indent in zip(rule, ("", "dim"), (2, 4), strict=True)
        )
        blocks.append(Group(Text(title, "bold"), *lines))
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold", no_wrap=True)
    facts.add_column(overflow="fold")
    for topic, text in facts_of(record):
        facts.add_row(topic, Text(text))
    for gate in record["gates"]:
        verdict = Text("FAILED", "bold red") if gate["failed"] else Text("passed", "green")
        facts.add_row("Gate", Text.assemble(verdict, " ", gate_line(gate)))
    if folder is not None:
        files = [*record["files"], "run.json", *["report.html"] * record["options"]["report"]]
        facts.add_row("Files", Text(safe(f"In {folder}: {', '.join(files)}")))
    return Page([*blocks, facts])


def _plain(cells: review.Table | None) -> Table | None:
    if cells is None:
        return None
    table = grid(*cells.header, left=range(cells.labels))
    for row in cells.rows:
        table.add_row(*map(Text, row))
    return table


def _ranked(record: Record) -> tuple[list[str], list[str]]:
    """The inputs or nodes that contributed, largest first, and those that did not."""
    sizes = story.over_steps(record, "mean_abs")
    ranked = [cause for cause in sizes if cause not in ("mechanism", "inputs")]
    return [c for c in ranked if sizes[c]], [c for c in ranked if not sizes[c]]


def _causes(record: Record) -> RenderableType:
    rows, (moved, idle) = story.by_cause(record), _ranked(record)
    intervals = "low" in rows["delta"]
    cancels = story.cancels(rows["delta"]["mean"], story.over_steps(record, "mean_abs"))
    share = "gross_share" if cancels else "share"
    headers = ("Cause", "mean", *["interval"] * intervals, share.replace("_", " "), "mean size")
    noisy = "noise" in rows["delta"]
    table = grid(*headers, *["noise"] * noisy, bars=True)
    top = [cause for cause in ("mechanism", "inputs") if cause in rows]
    sizes = story.over_steps(record, "mean_abs", story.parts_of(record, "mechanism"))
    parts = [cause for cause, size in sizes.items() if size > 1e-12 * rows["mechanism"]["mean_abs"]]
    most = _MOST_CAUSES // 2 if parts and moved else _MOST_CAUSES
    if record.get("same_rows"):
        top, idle = top[:1], []
    longest = max(rows[cause]["mean_abs"] for cause in top + parts + moved + idle) or 1
    for cause in [*top[:1], *parts[:most], *top[1:], *moved[:most]]:
        row = rows[cause]
        table.add_row(
            Name(
                ("" if cause in top or not top else "  ") + cause_name(record, cause),
                0.22 if intervals else 0.36,
            ),
            signed(row["mean"]),
            *([span(row["low"], row["high"])] if intervals else []),
            percent(row[share]),
            number(row["mean_abs"]),
            *["" if row.get("noise") is None else number(row["noise"])] * noisy,
            Span(0, row["mean_abs"] / longest, colour(row["mean"])),
            style="bold" if cause in top else None,
        )
        if parts[most:] and cause == parts[most - 1]:
            rest = sum(rows[part]["mean"] for part in parts[most:])
            table.add_row(Name(f"  {len(parts) - most} smaller parts"), signed(rest), style="dim")
    return Group(table, *_remainder(record, moved[most:], idle, [rows], "  " * bool(top)))


def _remainder(
    record: Record, rest: list[str], idle: list[str], tables: list[Record], indent: str
) -> Iterator[Text]:
    if rest:
        total = sum(table[cause]["mean"] for table in tables for cause in rest)
        what = f"{len(rest)} smaller causes together" if rest[1:] else cause_name(record, rest[0])
        yield Text(f"{indent}{what}: {signed(total)}", "dim")
    if idle:
        names = ", ".join(clipped(cause_name(record, cause), 24) for cause in idle[:6])
        more = f" and {len(idle) - 6} more" * (len(idle) > 6)
        yield Text(f"{indent}no contribution: {names}{more}", "dim")


def _over_time(record: Record) -> RenderableType:
    moved, _ = _ranked(record)
    others = moved[2:] if moved[3:] else []
    causes = ["delta", "mechanism", "inputs", *moved[: 2 if others else 3]]
    names = [clipped(cause_name(record, cause), 10) for cause in causes[1:]]
    table = grid("Mean per step", "change", *names, *["other"] * bool(others))
    for step in record["steps"]:
        rows = story.by_cause(step)
        means = [rows[cause]["mean"] for cause in causes]
        means += [sum(rows[cause]["mean"] for cause in others)] * bool(others)
        table.add_row(Name(story.period(step)), *map(signed, means))
        for bound in ("low", "high") if "low" in rows["delta"] else ():
            table.add_row(
                f"  {bound}", *(signed(rows[cause][bound]) for cause in causes), style="dim"
            )
    return table


def _gap(record: Record) -> list[RenderableType]:
    rows, (moved, idle) = story.by_cause(record["direct"]), _ranked(record)
    table = grid("First to last", "sum of steps", "direct", "gap")
    parts = list(story.over_steps(record, "mean_abs", story.parts_of(record, "mechanism")))[:4]
    for cause in ["delta", "mechanism", *parts, "inputs", *moved[:_MOST_CAUSES]]:
        row = rows[cause]
        label = (
            "change"
            if cause == "delta"
            else "  " * (cause in moved + parts) + cause_name(record, cause)
        )
        table.add_row(
            Name(label), signed(row["steps_mean"]), signed(row["mean"]), signed(row["gap_mean"])
        )
    tables = list(map(story.by_cause, record["steps"]))
    return [
        Group(
            table,
            *_remainder(record, moved[_MOST_CAUSES:], idle, tables, "  "),
            Text(story.GAP, "dim"),
        )
    ]


def _movers(record: Record) -> Table | None:
    movers = story.movers(record)
    title = "Furthest out" if record["command"] == "explain" else "Moved most"
    table = grid(title, "from", "to", "change", "top cause", "", left=(0, 4))
    for mover in movers:
        table.add_row(
            Name(f"{mover['id']} {mover['period']}".strip(), 0.25),
            *endpoints(mover["start"], mover["end"]),
            signed(mover["delta"]),
            Name(cause_name(record, mover["cause"]), 0.25),
            signed(mover["contribution"]),
        )
    return table if movers else None


def _segments(record: Record) -> RenderableType | None:
    if ledgers := totals.segments(record):
        return _plain(ledgers)
    segments = story.segments(record)
    title = f"By {', '.join(record['options']['by'])}"
    figures = ("total gap", "mean gap") if "reference" in record else ("total", "mean")
    table = grid(title, "units", *figures, "top cause", "", left=(0, 4))
    for segment in segments:
        table.add_row(
            Name(f"{', '.join(map(cell, segment['values']))} {segment['period']}".strip()),
            f"{segment['units']:,}",
            signed(segment["total"]),
            signed(segment["mean"]),
            Name(cause_name(record, segment["cause"]), 0.25),
            signed(segment["contribution"]),
        )
    notes = [Text(story.SEGMENT_GAPS, "dim")] * ("reference" in record)
    return Group(table, *notes) if segments else None
