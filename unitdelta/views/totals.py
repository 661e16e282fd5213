"""The bridge from one snapshot's figure to the other's, in words and as a waterfall."""

from collections import Counter
from functools import partial

from unitdelta.results.run import Record, steps
from unitdelta.views import story
from unitdelta.views.story import Bar, Waterfall
from unitdelta.views.text import cause_name, clipped, number, percent, safe, signed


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
    subject, weight = story.output_name(record), options["weight"]
    if options["total"]:
        figure = f"The total of {subject} × {weight}" if weight else f"The total of {subject}"
    else:
        figure = (
            f"The mean of {subject}, weighted by {weight}," if weight else f"The mean of {subject}"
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
    if record.get("same_rows") and "unexplained" in flows:  # both ends are the file's own figure
        sentence = safe(
            f"{figure} is {number(start)} as observed. The new model's prediction differs from the "
            f"old one's by {signed(flows['mechanism'])}."
        )
        labels = "observed", "observed"
    return Waterfall("Bridge", sentence, labels, start, end, bars, _named(record), ordered=True)


_WORDS = {"left": "units that left", "entered": "units that entered", "skipped": "skipped units"}


def breakdown(record: Record, entry: Record) -> str:
    """A unit's or a segment's largest steps and the rest, so that they add up to its change."""
    flows = dict(entry["steps"]) if "steps" in entry else {entry["step"]: entry["effect"]}
    if flows.get("volume") and flows.get("mix"):  # apart, they mostly offset each other
        flows["volume+mix"] = flows.pop("volume") + flows.pop("mix")
    noise = 1e-9 * sum(map(abs, flows.values()))
    ranked = sorted((s for s in flows if abs(flows[s]) > noise), key=lambda s: -abs(flows[s]))
    shown: list[str] = []
    rest, last = entry["change"], 0.0
    for step in ranked[:5]:
        # Stop only once the rest is the smallest figure, and stands for more than one step.
        if 2 <= len(shown) < len(ranked) - 1 and abs(rest) < last:
            break
        shown.append(f"{clipped(step_name(record, step), 18)} {signed(flows[step])}")
        rest, last = rest - flows[step], abs(flows[step])
    return ", ".join([*shown, f"rest {signed(rest)}"] if abs(rest) > noise else shown)


def step_name(record: Record, step: str) -> str:
    return cause_name(record, step) if step in record["schema"] else step


def _named(record: Record) -> list[str]:
    lines, options, measure = [], record["options"], ""
    if options["weight"] and not options["total"]:
        measure = safe(f", by {story.output_name(record)} × {options['weight']}")
    for kind, title in (("left", "Largest that left"), ("entered", "Largest that entered")):
        if units := story.largest(record, partial(_units_that, kind), "amount"):
            listed = ", ".join(
                f"{clipped(unit['id'], 30)} ({number(unit['amount'])})" for unit in units
            )
            lines.append(f"{title}{measure}: {listed}.")
    return lines


def _units_that(kind: str, step: Record) -> list[Record]:
    return step["waterfall"]["largest"][kind]
