"""The summary on the console. Users' text only ever goes in as Text, never as markup."""

import io
import os
from collections.abc import Sequence
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.document import Document
from unitdelta.sections.text import listed, safe
from unitdelta.views.console_layout import Grid, Page
from unitdelta.views.outline import outline, room_on_screen

_NARROWEST = 60
_WIDEST = 120
_LOG_WIDTH = 80
_FEW_FILES = 2
_FEW_SENTENCES = (Topic.MODEL, Topic.WHERE)  # their sections need no blank lines between them


def terminal(file: TextIO) -> Console:
    """A console on this stream that reads no markup in what it prints."""
    console = Console(file=file, markup=False, emoji=False, highlight=False)
    if not file.isatty() and not console.is_terminal:  # a log should not depend on the window
        columns = os.environ.get("COLUMNS", "")
        console.width = int(columns) if columns.isdigit() else _LOG_WIDTH
    console.width = min(max(console.width, _NARROWEST), _WIDEST)
    return console


def as_text(run: FinishedRun) -> str:
    """The summary and the warnings, without colours."""
    warnings = [f"warning: {safe(warning)}\n" for warning in run.warnings]
    return plain_text(summary(run, folder=None)) + "".join(warnings)


def plain_text(page: Page) -> str:
    """A page as a log would have it."""
    text = io.StringIO()
    Console(file=text, width=_LOG_WIDTH, force_jupyter=False, color_system=None).print(page)
    return text.getvalue()


def summary(run: FinishedRun, folder: str | None) -> Page:
    """The run's summary. With a `folder`, its last line says which files are there."""
    room = room_on_screen(run)
    document = outline(run, room)
    headline = Text(document.lead.sentence, "bold")
    title = [Text(document.title, "bold underline")] if document.title else []
    blocks: list[RenderableType] = [Group(*title, headline, Text(document.sources, "dim"))]
    for topic, sections in document.topics.items():
        if topic in _FEW_SENTENCES:
            blocks.append(Group(*map(_section, sections)))
            continue
        for section in sections:
            if section.is_only_notes:  # no blank line parts them from what they are about
                blocks[-1] = Group(blocks[-1], _section(section))
            else:
                blocks.append(_section(section))

    facts = _facts(document)
    if folder is not None:
        files = _files(run)
        most = _FEW_FILES if room.brief else len(files)
        facts.add_row("Files", Text(safe(f"In {folder}: {listed(files, most)}")))
    return Page([*blocks, facts], recap=headline)


def page_of(sections: Sequence[Section]) -> Page:
    """Some sections alone, with no headline or facts."""
    return Page([_section(section) for section in sections])


def _section(section: Section) -> Group:
    """A section's lines, without its charts."""
    lines: list[RenderableType] = []
    if section.heading:
        lines.append(Text(safe(section.heading), "bold"))
    if section.text:
        lines.append(Text(safe(section.text)))
    for bullet in section.bullets:
        lines.append(Padding(Text(safe(bullet)), (0, 0, 0, 2)))  # indented by two on the left
    if section.table:
        lines.append(Grid(section.table))
    lines += [Text(safe(note)) for note in section.all_notes]
    return Group(*lines)


def _facts(document: Document) -> Table:
    """The facts and the gates, each beside its label."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for fact in document.facts:
        grid.add_row(Text(safe(fact.label)), Text(safe(fact.text)))
    for gate in document.gates:
        verdict = Text("FAILED", "bold red") if gate.failed else Text("passed", "green")
        grid.add_row("Gate", Text.assemble(verdict, " ", gate.text))
    return grid


def _files(run: FinishedRun) -> list[str]:
    """The run folder's files, with those that people open most at the front."""
    files = [*run.files, "run.json"]
    files.sort(key=lambda name: name.startswith(("values", "excluded", "ledger_segments")))
    if run.options.results.report:
        files.insert(0, "report.html")
    return files
