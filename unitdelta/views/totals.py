"""The bridge from one snapshot's figure to the other's, in words and as a waterfall."""

from collections import Counter
from functools import partial

from unitdelta.results.run import Record, steps
from unitdelta.views import story
from unitdelta.views.review import Table
from unitdelta.views.story import Bar, Waterfall
from unitdelta.views.text import cause_name, cell, clipped, number, percent, safe, signed


def lead(record: Record) -> Waterfall:
    """What the summary and the report open with."""
    return ledger_bridge(record) if story.leads_with_bridge(record) else story.overall(record)


def ledger_bridge(record: Record) -> Waterfall:
    parts, options = steps(record), record["options"]
    sums: Counter[str] = Counter()
    for step in parts:
        sums.update(step["waterfall"]["steps"])
    start, end = parts[0]["waterfall"]["steps"]["bg"], parts[-1]["waterfall"]["steps"]["fg"]
    flows = {name: value for name, value in sums.items() if name not in ("bg", "fg")}
    noise = 1e-12 * (abs(start) + abs(end))
    bars = [
        Bar(step_name(record, name), value) for name, value in flows.items() if abs(value) > noise
    ]
    subject, weight = _subject(record), options["weight"]
    figure = f"The total of {subject}" if options["total"] else f"The mean of {subject}"
    figure += (
        f" × {weight}" if weight and options["total"] else f", weighted by {weight}," * bool(weight)
    )
    relative = (
        f" ({percent(abs(end / start - 1))})" if start > 0 and abs(end - start) > noise else ""
    )
    sentence = safe(f"{figure} {story.movement(record, start, end, relative)}.")
    if leading := sorted(bars, key=lambda bar: -abs(bar.value))[:3]:
        listed = ", ".join(
            f"{_WORDS.get(bar.label, bar.label)} ({signed(bar.value)})" for bar in leading
        )
        sentence += f" The largest step{'s are' if leading[1:] else ' is'} {listed}."
    rate = sum(value for name, value in flows.items() if name in record["schema"])
    if min(abs(rate), abs(end - start)) > noise and rate * (end - start) < 0:
        sentence += (
            " Like for like it went the other way: the units' own "
            f"{'rates' if weight else 'values'} "
            f"{'added' if rate > 0 else 'took off'} {number(abs(rate))}."
        )
    labels = story.end_labels(record, parts[0])[0], story.end_labels(record, parts[-1])[1]
    if options["time"]:
        labels = (
            clipped(record["snapshots"][0]["label"], 24),
            clipped(record["snapshots"][-1]["label"], 24),
        )
    return Waterfall("Bridge", sentence, labels, start, end, bars, _named(record), ordered=True)


_WORDS = {"left": "units that left", "entered": "units that entered", "skipped": "skipped units"}


def _subject(record: Record) -> str:
    specs = record["options"].get("model") or [""]
    plain = (
        record["output"] == "the output" and len(specs) == 1 and str(specs[0]).startswith("expr:")
    )
    text = specs[0].removeprefix("expr:").strip() if plain else record["output"]
    return f"({text})" if plain and not text.isidentifier() else text


def segments(record: Record) -> Table | None:
    """With --total, the segments whose own totals moved most."""
    found = story.largest(
        record, lambda step: step.get("waterfall", {}).get("segments", []), "change"
    )
    rows = [
        [
            clipped(f"{', '.join(map(cell, own['values']))} {own['period']}".strip(), 32),
            clipped(step_name(record, own["step"]), 18),
            signed(own["effect"]),
            number(own["bg"]),
            number(own["bg"] + own["change"]),
            signed(own["change"]),
        ]
        for own in found
    ]
    title = safe(f"By {', '.join(record['options']['by'])}")
    return Table([title, "top step", "effect", "from", "to", "change"], rows, 2) if rows else None


def step_name(record: Record, step: str) -> str:
    return cause_name(record, step) if step in record["schema"] else step


def _named(record: Record) -> list[str]:
    lines, weight = [], record["options"]["weight"]
    measure = safe(f", by {_subject(record)} × {weight}") * bool(
        weight and not record["options"]["total"]
    )
    for kind, title in (("left", "Largest that left"), ("entered", "Largest that entered")):
        if units := story.largest(record, partial(_units_that, kind), "amount"):
            listed = ", ".join(
                f"{clipped(unit['id'], 30)} ({number(unit['amount'])})" for unit in units
            )
            lines.append(f"{title}{measure}: {listed}.")
    return lines


def _units_that(kind: str, step: Record) -> list[Record]:
    return step["waterfall"]["largest"][kind]
