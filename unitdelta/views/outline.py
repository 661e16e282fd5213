"""Each command's outline: which topics it shows, and in what order. Every format renders this."""

import json
from collections import defaultdict

from unitdelta import findings
from unitdelta.findings.headline import lead
from unitdelta.findings.one_unit import Unit
from unitdelta.findings.origins import origins
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.wording import output_name
from unitdelta.findings.verdicts import Verdicts
from unitdelta.sections.blocks import Fact, Section, Topic
from unitdelta.sections.document import Document
from unitdelta.sections.room import LONG_SCREEN, SCREEN, Room
from unitdelta.sections.text import safe

_WHAT_HAPPENED = (Topic.BRIDGE, Topic.CAUSES)
_TO_WHOM = (Topic.MOVERS, Topic.SEGMENTS, Topic.HOTSPOTS, Topic.OTHER)
_APPENDIX = (Topic.ENTRY_AND_EXIT, Topic.SPREAD, Topic.FITS)
_BETWEEN_TWO_MODELS = (Topic.PERFORMANCE, Topic.MODEL, Topic.CROSSINGS)
_OF_THE_SAME_UNITS = _WHAT_HAPPENED + _BETWEEN_TWO_MODELS + _TO_WHOM + _APPENDIX
OUTLINES = {
    "attribute": _OF_THE_SAME_UNITS,
    "series": _OF_THE_SAME_UNITS,
    "causal": _WHAT_HAPPENED + _TO_WHOM + _APPENDIX,
    "explain": (*_WHAT_HAPPENED, Topic.MODEL, *_TO_WHOM, *_APPENDIX),
    "compare": (Topic.CAUSES, Topic.WHERE, Topic.SEGMENTS, Topic.OTHER, Topic.LEVELS, Topic.FITS),
}

_USUAL_TOP = 5  # a larger --top asks for the long summary
_MOST_BARS_OF_A_UNIT = 25


def outline(run: FinishedRun, room: Room) -> Document:
    """All that there is to show of a run, cut to fit the room."""
    sections = defaultdict(list)
    facts = []
    for finding in findings.wanted_findings(run.options):
        for block in finding.blocks(run, room):
            if isinstance(block, Fact):
                facts.append(block)
            else:
                sections[block.topic].append(block)

    command = run.options.command
    topics = {topic: sections[topic] for topic in OUTLINES[command] if topic in sections}
    gates = [verdict.line() for verdict in run.get(Verdicts).gates]
    return Document(
        command=command,
        output=output_name(run),
        sources=_sources(run),
        lead=lead(run),
        gates=gates,
        warnings=run.warnings,
        topics=topics,
        facts=facts,
        origins=origins(run),
        settings=_settings(run),
    )


def room_on_screen(run: FinishedRun) -> Room:
    """The console's room. Each finding gives up rows as more of them are present."""
    if run.options.findings.top > _USUAL_TOP:  # a larger --top asks for the long summary
        return LONG_SCREEN
    if run.same_rows:  # with two models on one file no input changes, which leaves rows to spare
        return SCREEN
    others = sum(finding.takes_room for finding in findings.wanted_findings(run.options))
    # A bridge stands in for the table of causes, which leaves room for one other finding.
    fits = others <= 1 if run.figure.leads_with_bridge else others == 0
    if fits and not run.is_series:
        return SCREEN
    return SCREEN.shared_with(others)


def unit_outline(unit: Unit) -> list[Section]:
    """What `show` says of one unit: a waterfall for each step, and what else the tables hold."""
    sections = []
    for story in unit.stories():
        sections.append(Section(heading=story.sentence))
        sections.append(Section(table=story.waterfall.as_table(_MOST_BARS_OF_A_UNIT)))
    sections += [Section(text=line) for line in unit.exclusions() + unit.ledger_lines()]
    return sections


def _sources(run: FinishedRun) -> str:
    first = safe(run.snapshots[0].name)
    last = safe(run.snapshots[-1].name)
    return first if first == last else f"{first} to {last}"


def _settings(run: FinishedRun) -> str:
    """The options that have a value, as they would stand in a config file."""
    settings = []
    for name, value in run.options.as_dict().items():
        # False is tested by identity, since 0 equals False but is a value to show.
        if value not in (None, []) and value is not False:
            settings.append(f"{name} = {json.dumps(value, ensure_ascii=False)}")
    return "; ".join(settings)
