"""The summary on the console. Users' text only ever goes in as Text, never as markup."""

import io
import os
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from unitdelta.results.run import Record
from unitdelta.views import review, story, tables, totals
from unitdelta.views.facts import facts, gate_line
from unitdelta.views.text import listed, safe
from unitdelta.views.widgets import Grid, Page

_WIDEST = 120
_USUAL_TOP = 5  # a larger --top asks for a longer summary
_MOST_CAUSES = 12
_MINOR = 0.02  # of all movement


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
    """To fit a screen, each block gives up rows as more blocks are present."""
    options, lead, bridged = record["options"], totals.lead(record), story.leads_with_bridge(record)
    brief = options["top"] <= _USUAL_TOP
    extras = ("detail", "by", "hotspots", "noise_model")
    others = sum(bool(options.get(name)) for name in extras) + ("crossings" in record)
    crowded = brief and not record.get("same_rows") and ("steps" in record or others > int(bridged))
    most, least = (8, _MINOR) if brief else (_MOST_CAUSES, 0)
    if crowded:
        most = 2 if others > 2 else 3

    figures = [tables.waterfall(record, lead, _MOST_CAUSES)] if bridged else []
    if "steps" in record:
        figures.append(tables.over_time(record, 8 if brief else len(record["steps"])))
        figures.append(tables.first_to_last(record, most, least))
    elif not bridged or options.get("detail") or options["bootstrap"]:
        figures.append(tables.causes(record, most, least))
    headline = Text(lead.sentence, "bold")
    blocks: list[RenderableType] = [Group(headline, Text(_sources(record), "dim"))]
    blocks += map(Grid, figures)

    model: list[RenderableType] = []
    if responses := review.responses(record)[: 2 if crowded else 3]:
        model += [Text(review.responses_title(record)), *map(_indented, responses)]
    if noise := review.noise(record):
        model.append(Text(noise))
    if model:
        blocks.append(Group(*model))

    movers = tables.movers(record, 3 if brief else options["top"])
    lists = (
        tables.crossings(record),
        None if crowded else movers,
        tables.segments(record, options["top"]),
    )
    blocks += [Grid(table) for table in lists if table]
    for title, rules in review.hotspots(record):
        blocks.append(Group(Text(title, "bold"), *(_indented(": ".join(rule)) for rule in rules)))
    return Page([*blocks, _facts(record, movers if crowded else None, folder, brief)], headline)


def _sources(record: Record) -> str:
    first, last = (safe(record["snapshots"][place]["name"]) for place in (0, -1))
    return first if first == last else f"{first} to {last}"


def _indented(text: str) -> Padding:
    return Padding(Text(text), (0, 0, 0, 2))


def _facts(record: Record, movers: tables.Table | None, folder: str | None, brief: bool) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    if movers:
        units = ", ".join(f"{row[0]} by {row[3]}" for row in movers.rows)
        title, _, _, measure, *_ = movers.header
        grid.add_row(title, Text(units if measure == "change" else f"{units} ({measure})"))
    for topic, text in facts(record, brief):
        grid.add_row(topic, Text(text))
    for gate in record["gates"]:
        verdict = Text("FAILED", "bold red") if gate["failed"] else Text("passed", "green")
        grid.add_row("Gate", Text.assemble(verdict, " ", gate_line(gate)))
    if folder is not None:
        files = sorted(
            [*record["files"], "run.json"], key=lambda name: name.startswith(("values", "excluded"))
        )
        if record["options"]["report"]:
            files.insert(0, "report.html")
        grid.add_row("Files", Text(safe(f"In {folder}: {listed(files, 2 if brief else 99)}")))
    return grid
