"""report --format md: short enough for a pull-request comment or a CI job's summary."""

import re
from collections.abc import Iterable, Iterator

from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.runfolder.folder import REPORT_MARK
from unitdelta.sections.blocks import Fact, Section
from unitdelta.sections.document import Document
from unitdelta.sections.room import PAGE
from unitdelta.sections.table import Table
from unitdelta.sections.text import clipped
from unitdelta.views.outline import outline

_MOST_CHARACTERS = 60_000  # GitHub cuts a comment at 65,536
_CUT_SHORT = "*Some parts are left out, to fit a comment. The HTML report has them.*"
_LONGEST_TEXT = 600
_MOST_GATES = 20
_MOST_WARNINGS = 10
_MOST_ORIGINS = 16

# An underscore inside a word is no emphasis, and so needs no escape.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])")
# The start of a mention, an issue number, an emoji or a link.
_LIVE_TEXT = re.compile(r"[@#:](?=[\w/])|www(?=\.)")
_WORD_JOINER = "&#8288;"


def render(run: FinishedRun) -> bytes:
    """The report, less any paragraph that would make it too long for a comment."""
    text = f"<!-- {REPORT_MARK} -->"
    is_cut_short = False
    for paragraph in filter(None, _paragraphs(outline(run, PAGE))):
        if len(text) + len(paragraph) < _MOST_CHARACTERS:
            text += f"\n\n{paragraph}"
        else:
            is_cut_short = True
    if is_cut_short:
        text += f"\n\n{_CUT_SHORT}"
    return f"{text}\n".encode()


def _paragraphs(document: Document) -> Iterator[str]:
    """The page from top to bottom. Some of the paragraphs are empty."""
    yield _title(document)
    yield f"**{_text(document.lead.sentence)}**"

    failed_first = sorted(document.gates, key=lambda gate: not gate.failed)[:_MOST_GATES]
    checks = [Fact("Failed" if gate.failed else "Passed", gate.text) for gate in failed_first]
    checks += [Fact("Warning", warning) for warning in document.warnings[:_MOST_WARNINGS]]
    yield _facts(checks)

    for section in document.sections:
        yield from _section(section)
    made = _facts([*document.facts, *document.origins[:_MOST_ORIGINS]])
    yield f"<details><summary>{document.closing_title}</summary>\n\n{made}\n\n</details>"


def _title(document: Document) -> str:
    """The heading, which says at once whether any gate failed."""
    name = _text(document.title) or f"unitdelta {document.command}"
    title = f"### {name}"
    if document.failed_gates:
        checks = sum(gate.checks for gate in document.gates)
        return f"{title}: {len(document.failed_gates)} of {checks} gates failed"
    if document.gates:
        return f"{title}: all gates passed"
    return title


def _section(section: Section) -> Iterator[str]:
    """A section's paragraphs, without its charts. Some of them are empty."""
    if section.heading:
        yield f"**{_text(section.heading)}**"
    yield _text(section.text)
    yield "\n".join(f"- {_text(bullet)}" for bullet in section.bullets)
    if section.table:
        yield _table(section.table)
    yield from map(_text, section.all_notes)


def _table(table: Table) -> str:
    """A table in GitHub's Markdown."""
    header = [_text(title) for title in table.header]
    alignment = [":--" if column.is_text else "--:" for column in table.columns]
    # Markdown would swallow an indent of spaces.
    rows = [[_text(cell) for cell in row.indented("· ")] for row in table.rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, alignment, *rows))


def _facts(facts: Iterable[Fact]) -> str:
    return "\n".join(f"- **{_text(fact.label)}:** {_text(fact.text)}" for fact in facts)


def _text(text: str) -> str:
    """Text that stays text: its markup is escaped, and a word joiner breaks whatever would link."""
    escaped = _MARKUP.sub(r"\\\g<0>", clipped(text, _LONGEST_TEXT))
    return _LIVE_TEXT.sub(rf"\g<0>{_WORD_JOINER}", escaped)
