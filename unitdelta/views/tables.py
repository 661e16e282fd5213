"""Every table as ready cells. The console, Markdown and HTML only lay them out."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from unitdelta.results.run import Record, steps
from unitdelta.views import story, totals
from unitdelta.views.story import Waterfall
from unitdelta.views.text import (
    cause_name,
    cell,
    clipped,
    endpoints,
    listed,
    number,
    percent,
    safe,
    signed,
    span,
)

INDENT = "  "  # before the label of a row that is part of the one above
_FEWEST = 3
_DECIDERS = {
    "mechanism": "the model",
    "inputs": "own data",
    "either": "either alone",
    "both": "only both",
}


@dataclass
class Table:
    """A column whose cells are all empty is dropped, so a builder can always give it."""

    header: list[str]
    rows: list[list[str]]
    labels: Collection[int] = (0,)  # the columns that hold text
    notes: list[str] = field(default_factory=list)
    # Per row, where a bar starts and ends between 0 and 1, and its value; None marks a level.
    bars: Sequence[tuple[float, float, float | None]] = ()
    wraps: bool = False  # the last column lists figures, so it must not be cut short

    def __post_init__(self) -> None:
        kept = [n for n in range(len(self.header)) if not n or any(row[n] for row in self.rows)]
        self.header, *self.rows = ([row[n] for n in kept] for row in (self.header, *self.rows))
        self.labels = [place for place, n in enumerate(kept) if n in self.labels]

    def dotted(self) -> list[list[str]]:
        """The rows, for a page that would swallow an indent."""
        return [
            [re.sub(f"^({INDENT})+", lambda indent: indent[0].replace(INDENT, "· "), label), *cells]
            for label, *cells in self.rows
        ]


def waterfall(record: Record, fall: Waterfall, most: int) -> Table:
    start, end = endpoints(fall.start, fall.end)
    rows = [[fall.labels[0], "", "", start, ""]]
    bars: list[tuple[float, float, float | None]] = [(fall.start, fall.start, None)]
    for bar, level, nested in fall.rows(most):
        label = INDENT * (2 if nested else 1) + bar.label
        rows.append([label, bar.before, bar.after, signed(bar.value), bar.margin])
        bars.append((level, level + bar.value, bar.value))
    rows.append([fall.labels[1], "", "", end, ""])
    bars.append((fall.end, fall.end, None))
    low = min(min(bar[:2]) for bar in bars)
    width = max(max(bar[:2]) for bar in bars) - low or 1
    bars = [((here - low) / width, (there - low) / width, value) for here, there, value in bars]
    sides = ("typical", "this row") if "reference" in record else ("old", "new")
    return Table([fall.title, *sides, "effect", "uncertainty"], rows, (0, 1, 2), fall.notes, bars)


def _outline(
    record: Record, most: int, least: float
) -> tuple[list[tuple[str, list[str]]], list[str]]:
    """Each row's label with the causes that it sums, and a note on any that did nothing.

    Past the first few, a cause needs `least` of all movement to get a row of its own.
    """
    floor = least * sum(story.over_steps(record, "mean_abs").values())

    def group(causes: list[str], most: int, indent: str) -> Iterator[tuple[str, list[str]]]:
        sizes = story.over_steps(record, "mean_abs", causes)
        noise = 1e-12 * sum(sizes.values())
        moved = [cause for cause in sizes if sizes[cause] > noise]
        kept = min(most, max(_FEWEST, sum(sizes[cause] >= floor for cause in moved)))
        rest = moved[kept:] if len(moved) > kept + 1 else []
        for cause in moved[: len(moved) - len(rest)]:
            yield indent + cause_name(record, cause), [cause]
        if rest:
            yield f"{indent}{len(rest)} smaller", rest

    inputs = story.inputs_of(record)
    if "mechanism" in record["schema"]:
        parts = group(story.parts_of(record, "mechanism"), most + 1, INDENT)
        rows = [("mechanism", ["mechanism"]), *parts]
        if record.get("same_rows"):
            return rows, []
        rows += [("inputs", ["inputs"]), *group(inputs, most, INDENT)]
    else:
        rows = list(group(inputs, most, ""))
    if most <= _FEWEST:  # a table this short has no line to spare
        return rows, []
    sizes = story.over_steps(record, "mean_abs", inputs)
    idle = [clipped(cause_name(record, cause), 24) for cause in sizes if not sizes[cause]]
    return rows, [f"No contribution: {listed(idle, 6)}."] if idle else []


def causes(record: Record, most: int, least: float = 0) -> Table:
    summary, (outline, notes) = story.by_cause(record), _outline(record, most, least)
    cancels = story.cancels(summary["delta"]["mean"], story.over_steps(record, "mean_abs"))
    longest = max((summary[own[0]]["mean_abs"] for _, own in outline), default=0) or 1
    rows, bars = [], []
    for label, own in outline:
        row, mean = summary[own[0]], sum(summary[cause]["mean"] for cause in own)
        figures = [
            span(row["low"], row["high"]) if "low" in row else "",
            percent(row["gross_share" if cancels else "share"]),
            number(row["mean_abs"]),
            "" if row.get("noise") is None else number(row["noise"]),
        ]
        alone = len(own) == 1  # of the figures, only means add up
        rows.append([label, signed(mean), *(figure if alone else "" for figure in figures)])
        bars.append((0.0, row["mean_abs"] / longest if alone else 0.0, mean))
    share = "gross share" if cancels else "share"
    header = ["Cause", "mean", "interval", share, "mean size", "noise"]
    return Table(header, rows, notes=notes, bars=bars)


def first_to_last(record: Record, most: int, least: float = 0) -> Table:
    direct, (outline, notes) = story.by_cause(record["direct"]), _outline(record, most, least)
    keys = ("steps_mean", "mean", "gap_mean")
    rows = [
        [label, *(signed(sum(direct[cause][key] for cause in own)) for key in keys)]
        for label, own in [("change", ["delta"]), *outline]
    ]
    gap = "A gap comes from the snapshots in between, and from units that enter or leave."
    return Table(["First to last", "sum of steps", "direct", "gap"], rows, notes=[*notes, gap])


def over_time(record: Record, most: int) -> Table:
    sizes = story.over_steps(record, "mean_abs", story.inputs_of(record))
    moved = [cause for cause in sizes if sizes[cause]]
    named, others = (moved[:2], moved[2:]) if len(moved) > 3 else (moved, [])
    shown = ["delta", "mechanism", "inputs", *named]
    summaries = [(story.period(step), story.by_cause(step)) for step in record["steps"]]
    largest = sorted(summaries, key=lambda step: -abs(step[1]["delta"]["mean"]))[:most]
    rows = []
    for period, summary in (step for step in summaries if step in largest):
        other = signed(sum(summary[cause]["mean"] for cause in others)) if others else ""
        rows.append([period, *(signed(summary[cause]["mean"]) for cause in shown), other])
        for end in ("low", "high") if "low" in summary["delta"] else ():
            rows.append([INDENT + end, *(signed(summary[cause][end]) for cause in shown), ""])
    names = [clipped(cause_name(record, cause), 10) for cause in shown[1:]]
    cut = f"These are the largest of {len(summaries)} steps. All are in summary.csv."
    notes = [cut] if len(summaries) > most else []
    return Table(["Mean per step", "change", *names, "other"], rows, notes=notes)


def crossings(record: Record) -> Table | None:
    if "crossings" not in record:
        return None
    deciders = {} if record.get("same_rows") else _DECIDERS  # there, it is always the model
    rows = []
    for way, counts in record["crossings"].items():
        total = sum(counts.values())
        share = percent(total / record["counts"]["attributed"])
        rows.append([way, f"{total:,}", share, *(f"{counts[own]:,}" for own in deciders)])
    title = f"Crossed {record['options']['cutoff']:g}"
    return Table([title, "units", "of all", *deciders.values()], rows)


def movers(record: Record, most: int) -> Table | None:
    """Its first four columns are the unit, its two ends and what it is ranked by."""
    found, rows = story.movers(record)[:most], []
    title = "Furthest out" if "reference" in record else "Moved most"
    if found and "steps" in found[0]:
        amounts = record["options"]["total"] and "reference" not in record
        for own in found:
            before, after = own["weights"] if amounts else (1, 1)
            ends = endpoints(before * own["values"][0], after * own["values"][1])
            rows.append([_named(own), *ends, signed(own["change"]), totals.breakdown(record, own)])
        figure = "effect on total" if record["options"]["total"] else "effect on mean"
        header = [title, "from", "to", "change" if amounts else figure, "steps"]
        return Table(header, rows, (0, 4), wraps=True)
    for own in found:
        cause = _cause(record, own.get("part", own) if record.get("same_rows") else own)
        rows.append(
            [_named(own), *endpoints(own["start"], own["end"]), signed(own["delta"]), *cause]
        )
    change = "predicted change" if steps(record)[0]["observed"] else "change"
    if record["options"].get("weight"):  # an older run, which did not rank by the effect
        change = "unweighted change"
    return Table([title, "from", "to", change, "top cause", ""], rows, (0, 4)) if rows else None


def segments(record: Record, most: int, found: list[Record] | None = None) -> Table | None:
    """With --total, each one's own total; otherwise its share of the change, or that of `found`."""
    title = safe(f"By {', '.join(record['options']['by'])}")
    if ledgers := story.ledger_segments(record)[:most]:
        rows = [
            [
                _named(own),
                *endpoints(own["bg"], own["bg"] + own["change"]),
                signed(own["change"]),
                totals.breakdown(record, own),
            ]
            for own in ledgers
        ]
        return Table([title, "from", "to", "change", "steps"], rows, (0, 4), wraps=True)
    rows = [
        [
            _named(own),
            f"{own['units']:,}",
            signed(own["total"]),
            signed(own["mean"]),
            *_cause(record, own),
        ]
        for own in (found or story.segments(record))[:most]
    ]
    figures, notes = ["total", "mean"], []
    if "reference" in record:
        figures = ["total gap", "mean gap"]
        notes = ["Each segment is compared with the whole background, not with its own past."]
    return Table([title, "units", *figures, "top cause", ""], rows, (0, 4), notes) if rows else None


def _named(entry: Record) -> str:
    name = safe(entry["id"]) if "id" in entry else ", ".join(map(cell, entry["values"]))
    return f"{name} {entry['period']}".strip()


def _cause(record: Record, entry: Record) -> list[str]:
    if record.get("same_rows") and entry["cause"] == "mechanism":  # it could be nothing else
        return ["", ""]
    return [cause_name(record, entry["cause"]), signed(entry["contribution"])]
