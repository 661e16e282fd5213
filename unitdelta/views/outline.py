"""Each command's outline: which topics it shows, and in what order. Every format renders this."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from unitdelta import findings
from unitdelta.findings.base import Finding
from unitdelta.findings.bridge import Bridge
from unitdelta.findings.cause_table import CauseTable
from unitdelta.findings.crossings import Crossings
from unitdelta.findings.figure_movers import FigureMovers
from unitdelta.findings.headline import lead
from unitdelta.findings.movers import Movers
from unitdelta.findings.noise import Noise
from unitdelta.findings.noise_crossings import NoiseCrossings
from unitdelta.findings.one_unit import Unit
from unitdelta.findings.origins import origins
from unitdelta.findings.segment_summaries import Segments
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.wording import output_name
from unitdelta.findings.spread import Spread
from unitdelta.findings.verdicts import Verdicts
from unitdelta.sections.blocks import Fact, Section, Topic
from unitdelta.sections.document import Document
from unitdelta.sections.room import LONG_SCREEN, SCREEN, Room
from unitdelta.sections.text import safe


@dataclass(frozen=True)
class Outline:
    """What one command shows."""

    topics: Sequence[Topic]  # in order
    titles: Mapping[Topic, str] = field(default_factory=dict)  # in place of the topics' own
    closing_title: str = "How this run was made"
    # These findings are measured, for the tables and the gates, but are not shown.
    left_out: Collection[type[Finding]] = ()


_WHAT_HAPPENED = (Topic.BRIDGE, Topic.CAUSES, Topic.INPUTS)
_TO_WHOM = (Topic.MOVERS, Topic.SEGMENTS, Topic.HOTSPOTS, Topic.OTHER)
_APPENDIX = (Topic.ENTRY_AND_EXIT, Topic.SPREAD, Topic.FITS)
_BETWEEN_TWO_MODELS = (Topic.PERFORMANCE, Topic.MODEL, Topic.CROSSINGS)
_OF_THE_SAME_UNITS = Outline(_WHAT_HAPPENED + _BETWEEN_TWO_MODELS + _TO_WHOM + _APPENDIX)
_BETWEEN_POPULATIONS = (Topic.CAUSES, Topic.INPUTS, Topic.PERFORMANCE, Topic.WHERE, Topic.SEGMENTS)
_QUESTIONS_OF_A_REVIEW = {
    Topic.PERFORMANCE: "Is it better?",
    Topic.WHY: "Why?",
    Topic.MODEL: "What does it do differently?",
    Topic.CROSSINGS: "Whose decision flips?",
    Topic.RETRAINING: "Is it more than retraining?",
}
OUTLINES = {
    "attribute": _OF_THE_SAME_UNITS,
    "series": _OF_THE_SAME_UNITS,
    "causal": Outline(_WHAT_HAPPENED + _TO_WHOM + _APPENDIX),
    "explain": Outline((*_WHAT_HAPPENED, Topic.MODEL, *_TO_WHOM, *_APPENDIX)),
    "compare": Outline((*_BETWEEN_POPULATIONS, Topic.OTHER, Topic.LEVELS, Topic.FITS)),
    "review": Outline(
        topics=(*_QUESTIONS_OF_A_REVIEW, Topic.HOTSPOTS, Topic.OTHER),
        titles=_QUESTIONS_OF_A_REVIEW,
        closing_title="What was reviewed",
        left_out=(
            *(Bridge, CauseTable, Spread, Segments, Movers, FigureMovers),
            *(Noise, Crossings, NoiseCrossings),
        ),
    ),
}

_USUAL_TOP = 5  # a larger --top asks for the long summary
_MOST_BARS_OF_A_UNIT = 25


def outline(run: FinishedRun, room: Room) -> Document:
    """All that there is to show of a run, cut to fit the room."""
    command = run.options.command
    own_outline = OUTLINES[command]
    sections = defaultdict(list)
    facts = []
    for finding in findings.wanted_findings(run.options):
        if finding in own_outline.left_out:
            continue
        for block in finding.blocks(run, room):
            if isinstance(block, Fact):
                facts.append(block)
            else:
                sections[block.topic].append(block)

    topics = {topic: sections[topic] for topic in own_outline.topics if topic in sections}
    own_titles = {topic: own_outline.titles.get(topic, topic.value) for topic in topics}
    titles = {topic: run.labels.naming_units(title) for topic, title in own_titles.items()}
    gates = run.get(Verdicts).lines(over_steps=len(run.steps) > 1)
    return Document(
        command=command,
        title=run.labels.get("title"),
        output=output_name(run),
        sources=_sources(run),
        lead=lead(run),
        gates=gates,
        warnings=run.warnings,
        topics=topics,
        titles=titles,
        closing_title=own_outline.closing_title,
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
