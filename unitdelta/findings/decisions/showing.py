"""What the views say of the decisions: who flipped, how they turned out, and each group's share."""

import math
from collections.abc import Iterator

from unitdelta.findings.decisions.finding import Course, Decisions, Group
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.wording import segment_name, segments_title
from unitdelta.sections.blocks import Block, Fact, Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import clipped, listed, more_in_file, number, percent, whole_number

_SMALL_GROUP = 100  # units; by chance alone, the share of so few can be ten points off
_FEW_OUTCOMES = 30
_COURSE_NAMES = {
    "stays below": "stays below",
    "up": "goes above",
    "down": "goes below",
    "stays above": "stays above",
}
_WHAT_IMPACT_IS = (
    "A group's impact ratio is its favoured share over that of the most favoured group. "
    "A ratio under 0.8 is a common reason to look closer, and no proof of unfairness."
)


def blocks_of(decisions: Decisions, run: FinishedRun, room: Room) -> Iterator[Block]:
    """The flips and the groups. Outside a review, the table of crossings has the flips already."""
    if not run.is_review:
        if room.in_full and decisions.groups and not run.is_series:
            yield _groups(decisions, run)
        return
    yield _flips(decisions, run, room)
    if decisions.groups and not room.brief:
        yield _groups(decisions, run)
    elif decisions.least_favoured is not None:
        yield Fact("Impact", _lowest_impact(decisions, decisions.least_favoured))


def _flips(decisions: Decisions, run: FinishedRun, room: Room) -> Section:
    """The units by their two decisions, with their outcomes. A screen has only those that flip."""
    names = ["up", "down"] if room.brief else list(_COURSE_NAMES)
    rows = []
    for name in names:
        course = decisions.courses[name]
        cells = [whole_number(course.units), percent(course.share), _outcome(course, decisions)]
        rows.append(Row([_course_name(name, run), *cells]))

    outcome = clipped(decisions.outcome or "", 24)
    of_what = f"of {clipped(run.options.figure.weight or 'all', 16)}"
    titles = ["units", of_what, outcome if decisions.outcome_is_a_share else f"mean {outcome}"]
    columns = [Column(f"At {run.options.findings.cutoff:g}", is_text=True), *map(Column, titles)]
    table = Table(columns, rows).without_empty_columns()
    if room.brief:
        return Section(table=table, topic=Topic.CROSSINGS)
    sentences = [_shares_in_words(decisions, run), _outcomes_in_words(decisions)]
    return Section(text=" ".join(filter(None, sentences)), table=table, topic=Topic.CROSSINGS)


def _course_name(name: str, run: FinishedRun) -> str:
    """A course in words. With --favoured, a flip says whether that is good for the unit."""
    favoured = run.options.findings.favoured
    if not favoured or name not in ("up", "down"):
        return _COURSE_NAMES[name]
    gains = (name == "up") == (favoured == "above")
    return f"{_COURSE_NAMES[name]} ({'now' if gains else 'no longer'} favoured)"


def _outcome(course: Course, decisions: Decisions) -> str:
    if math.isnan(course.outcome):
        return ""
    return percent(course.outcome) if decisions.outcome_is_a_share else number(course.outcome)


def _shares_in_words(decisions: Decisions, run: FinishedRun) -> str:
    """How many decisions flip, and what that does to the share on the side that matters."""
    favoured = run.options.findings.favoured
    before, after = decisions.above_bg, decisions.above_fg
    side = "at or above"
    if favoured == "below":
        before, after = 1 - before, 1 - after
        side = "below"
    where = f"{side} {run.options.findings.cutoff:g}"
    subject = f"The favoured share, {where}," if favoured else f"The share {where}"
    sentences = [f"The new model flips {decisions.flips:,} of {decisions.units:,} decisions."]
    sentences.append(f"{subject} goes from {percent(before)} to {percent(after)}.")
    if run.options.figure.weight:
        sentences.append(f"Shares and outcomes are weighted by {run.options.figure.weight}.")
    return " ".join(sentences)


def _outcomes_in_words(decisions: Decisions) -> str:
    """Whether those who went above turned out higher than those who went below, as they should."""
    up = decisions.courses["up"]
    down = decisions.courses["down"]
    if not up.labelled or not down.labelled:
        return ""
    if decisions.outcome_is_a_share:
        text = f"Of those who go above, {percent(up.outcome)} had {decisions.outcome}"
    else:
        text = f"Those who go above had a mean {decisions.outcome} of {number(up.outcome)}"
    text += f", against {_outcome(down, decisions)} of those who go below."
    if min(up.labelled, down.labelled) < _FEW_OUTCOMES:
        return f"{text} That rests on only {up.labelled:,} and {down.labelled:,} outcomes."
    return text


def _lowest_impact(decisions: Decisions, group: Group) -> str:
    """A sentence on the least favoured group, with a caution if its ratio rests on few units."""
    name = clipped(segment_name(group.values), 40)
    text = f"The lowest ratio is {number(group.impact_fg)}, for {name}"
    text += f" ({number(group.impact_bg)} with the old model)."
    most_favoured = max(decisions.groups, key=lambda other: other.share_fg)
    fewest = min(group.units, most_favoured.units)
    if fewest < _SMALL_GROUP:
        return f"{text} It rests on a group of only {fewest:,}."
    return text


def _groups(decisions: Decisions, run: FinishedRun) -> Section:
    """A row for each group, with its share under both models and its impact ratios."""
    rows = []
    for group in decisions.groups:
        name = segment_name(group.values) + (" (small)" if group.units < _SMALL_GROUP else "")
        counts = map(whole_number, (group.units, group.up, group.down))
        shares = map(percent, (group.share_bg, group.share_fg))
        impacts = [
            "" if math.isnan(ratio) else number(ratio)
            for ratio in (group.impact_bg, group.impact_fg)
        ]
        rows.append(Row([name, *counts, *shares, *impacts]))

    favoured = run.options.findings.favoured
    share = "favoured" if favoured else "above"
    titles = ["units", "go above", "go below", f"{share}, old", f"{share}, new"]
    titles += ["impact, old", "impact, new"]
    columns = [Column(segments_title(run), is_text=True), *map(Column, titles)]
    notes = more_in_file(len(rows), decisions.group_count, "decisions_segments.csv")
    notes += _cautions(decisions, run)
    least_favoured = decisions.least_favoured
    text = ""
    if least_favoured is not None:
        text = f"{_WHAT_IMPACT_IS} {_lowest_impact(decisions, least_favoured)}"
    table = Table(columns, rows, notes).without_empty_columns()
    return Section(text=text, table=table, topic=Topic.CROSSINGS)


def _cautions(decisions: Decisions, run: FinishedRun) -> list[str]:
    """A note on the small groups, if there are any."""
    small = [group for group in decisions.groups if group.units < _SMALL_GROUP]
    if not small:
        return []
    names = listed([clipped(segment_name(group.values), 24) for group in small], 6)
    text = f"Caution: a share of under {_SMALL_GROUP} units can be far off by chance: {names}."
    most_favoured = max(decisions.groups, key=lambda group: group.share_fg)
    if run.options.findings.favoured and most_favoured in small:
        text += " The most favoured group is one of these, so all the ratios may be too low."
    return [text]
