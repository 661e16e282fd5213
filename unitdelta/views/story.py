"""A run's findings in words and as waterfalls, for the console, the plots and the report alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

from unitdelta.errors import counted
from unitdelta.results.run import Record, steps
from unitdelta.views.text import cause_name, clipped, endpoints, number, percent, safe, signed

_MEANS = ("mean", "steps_mean", "gap_mean")


@dataclass(frozen=True)
class Bar:
    """One step of a waterfall."""

    label: str
    value: float
    before: str = ""
    after: str = ""
    margin: str = ""  # an interval or a standard error
    parts: Sequence["Bar"] = ()  # that it is the sum of, largest first
    size: float | None = None  # the mean size, where a mean hides moves in both directions


class Row(NamedTuple):
    """A bar in its place."""

    bar: Bar
    start: float
    nested: bool


@dataclass(frozen=True)
class Waterfall:
    """From one figure to another, with the sentence that says so."""

    title: str
    sentence: str
    labels: tuple[str, str]  # of the start and the end
    start: float
    end: float
    bars: list[Bar]
    notes: list[str] = field(default_factory=list)
    ordered: bool = False  # the bars' order has a meaning, so the smallest may be anywhere

    def top(self, most: int) -> list[Bar]:
        """At most this many bars, with the smallest joined into one."""
        return _joined(self.bars, most, self.ordered)

    def rows(self, most: int) -> list[Row]:
        """Each bar is followed by its parts, which retrace it."""
        rows, level = [], self.start
        for bar in self.top(most):
            rows.append(Row(bar, level, False))
            parts = _joined(bar.parts, most // 2 + 1, False)
            starts = accumulate((part.value for part in parts), initial=level)
            rows += [Row(part, start, True) for part, start in zip(parts, starts, strict=False)]
            level += bar.value
        return rows


def _joined(bars: Sequence[Bar], most: int, ordered: bool) -> list[Bar]:
    if len(bars) <= most:
        return list(bars)
    ranked = sorted(bars, key=lambda bar: (not bar.parts, -abs(bar.value) if ordered else 0))
    kept, rest = set(map(id, ranked[: most - 1])), ranked[most - 1 :]
    others = Bar(f"{len(rest)} others", sum(bar.value for bar in rest))
    return [*(bar for bar in bars if id(bar) in kept), others]


def parts_of(record: Record, cause: str) -> list[str]:
    """The mechanism's. The inputs are causes in their own right."""
    return [n for n, own in record["schema"].items() if own["parent"] == cause == "mechanism"]


def inputs_of(record: Record) -> list[str]:
    """The single inputs, or a graph's nodes."""
    return [cause for cause in record["causes"] if cause not in ("mechanism", "inputs")]


def with_parts(
    record: Record,
    cause: str,
    bar: Bar,
    values: Mapping[str, float],
    sizes: Mapping[str, float] | None = None,
) -> Bar:
    """A part via an input averages about zero over the units, so its mean size is what tells."""
    own = {part: abs((sizes or values)[part]) for part in parts_of(record, cause)}
    noise = 1e-12 * sum(own.values())
    parts = [
        Bar(cause_name(record, p), values[p], size=size if size > 1.5 * abs(values[p]) else None)
        for p, size in sorted(own.items(), key=lambda entry: -entry[1])
        if size > noise
    ]
    return replace(bar, parts=parts)


def leads_with_bridge(record: Record) -> bool:
    return bool(record["options"].get("total") or record["options"].get("weight"))


def output_name(record: Record) -> str:
    """In a bridge, a lone expression names its own output."""
    specs = record["options"].get("model") or [""]
    lone = len(specs) == 1 and str(specs[0]).startswith("expr:")
    if not (lone and record["output"] == "the output" and leads_with_bridge(record)):
        return safe(record["output"])
    text = clipped(specs[0].removeprefix("expr:").strip(), 80)
    return text if text.isidentifier() else f"({text})"


def by_cause(step: Record) -> dict[str, Record]:
    """The summary's rows. Where a mean is only what rounding left of a sum, it reads 0."""
    rounding = max(row["mean_abs"] or 0 for row in step["summary"]) * 1e-15
    return {
        row["cause"]: {
            key: 0.0
            if key in _MEANS and value and abs(value) < 1e-12 * (row["mean_abs"] or 0) + rounding
            else value
            for key, value in row.items()
        }
        for row in step["summary"]
    }


def period(step: Record) -> str:
    return safe(f"{step['time_bg']} to {step['time_fg']}") if "time_bg" in step else ""


def end_labels(record: Record, step: Record) -> tuple[str, str]:
    if record["command"] == "explain":
        return "reference", "prediction"
    if record.get("same_rows"):
        return "old model", "new model"
    return clipped(step.get("time_bg", "background"), 24), clipped(
        step.get("time_fg", "foreground"), 24
    )


def movement(record: Record, start: float, end: float, average: str) -> str:
    before, after = endpoints(start, end)
    size = number(abs(end - start))
    still = abs(end - start) <= 1e-15 * max(abs(start), abs(end))
    if record.get("same_rows"):
        gap = "the same as" if still else f"{size} {'higher' if end > start else 'lower'} than"
        return f"is {after}{average} with the new model, {gap} the old model's {before}"
    if record["command"] == "explain":
        side = "level with" if still else f"{size} {'above' if end > start else 'below'}"
        return f"is {after}{average}, {side} the reference's {before}"
    if still:
        return f"did not move{average}, staying at {before}"
    return f"{'rose' if end > start else 'fell'} by {size}{average}, from {before} to {after}"


def sentence_case(output: str) -> str:
    """A column's name keeps its spelling."""
    return safe("The" + output[3:] if output.startswith("the ") else output)


def overall(record: Record) -> Waterfall:
    """The mean unit's waterfall. A series adds up its steps."""
    parts = steps(record)
    means, sizes = over_steps(record, "mean"), over_steps(record, "mean_abs")
    start = parts[0]["bridge"]["mean_bg"] + parts[0]["bridge"]["left"]
    change = record["bridge"]["attributed"]
    real = [step["bridge"]["attributed"] for step in parts if by_cause(step)["delta"]["share"]]
    net = change if abs(sum(real)) > 1e-12 * sum(map(abs, real)) else 0.0
    units = counted(record["counts"]["attributed"], "unit")
    moved = movement(record, start, start + net, " on average")
    labels = end_labels(record, parts[0])[0], end_labels(record, parts[-1])[1]
    if parts[1:] and any(count for kind, count in record["counts"].items() if kind != "attributed"):
        # Each step has other units, so no mean ever went from one end to the other.
        start, labels = 0.0, ("start", "sum of steps")
        moved = f"{'rose' if net > 0 else 'fell'} by {number(abs(net))}" if net else "did not move"
        moved += " on average, for each step's own units"
    subject, aside = _predicted_or_observed(record, start, net)
    aside += _against_the_tide(record, net)
    sentence = (
        f"{sentence_case(subject)} {moved}, "
        f"over {counted(len(parts), 'step') if parts[1:] else units}. "
        f"{_verdict(record, means, sizes, net)}{aside}"
    )
    causes = parts_of(record, "mechanism")
    shares, widths = over_steps(record, "mean", causes), over_steps(record, "mean_abs", causes)
    bars = []
    for cause, mean in means.items():
        if sizes[cause]:
            bar = Bar(cause_name(record, cause), mean if abs(mean) > 1e-12 * sizes[cause] else 0.0)
            bars.append(with_parts(record, cause, bar, shares, widths))
    if record["options"].get("weight"):  # the levels above are not weighted
        start, change, labels = 0.0, sum(means.values()), ("start", "weighted change")
    return Waterfall("Mean contribution per unit", sentence, labels, start, start + change, bars)


def _against_the_tide(record: Record, net: float) -> str:
    start, end = record["bridge"]["mean_bg"], record["bridge"]["mean_fg"]
    if record["command"] == "explain" or net * (end - start) >= 0:
        return ""
    return (
        f" That is for the units that stayed: over all rows the mean went the other way, "
        f"and {movement(record, start, end, '')}."
    )


def _predicted_or_observed(record: Record, start: float, net: float) -> tuple[str, str]:
    """The target's own name may stand for the model's output only where their means agree."""
    seen, output = [step["observed"] for step in steps(record)], output_name(record)
    if not all(seen) or record["scale"] != "value":
        return output, ""
    change, size = sum(own["mean"] for own in seen), sum(over_steps(record, "mean_abs").values())
    offset = abs(seen[0].get("mean_bg", start) - start) if len(seen) == 1 else 0
    if max(abs(change - net), offset) <= 0.002 * abs(net) + 1e-9 * (size + 1e-5 * abs(start)):
        return output, ""
    if record.get("same_rows"):
        return f"the predicted {output}", f" The observed mean is {number(seen[0]['mean_bg'])}."
    if seen[1:]:
        return (
            f"the predicted {output}",
            f" The steps' observed changes add up to {signed(change)}.",
        )
    way = "differs" if "reference" in record else "moved"
    return f"the predicted {output}", f" The observed mean {way} by {signed(change)}."


def over_steps(
    record: Record, statistic: str, causes: Sequence[str] | None = None
) -> dict[str, float]:
    """Per cause, the statistic summed over the steps, largest first."""
    tables = list(map(by_cause, steps(record)))
    sums = {
        cause: sum(table[cause][statistic] for table in tables)
        for cause in (record["causes"] if causes is None else causes)
    }
    return dict(sorted(sums.items(), key=lambda entry: -abs(entry[1])))


def cancels(net: float, sizes: dict[str, float]) -> bool:
    """Whether the net change is so small that a share of it would say nothing."""
    return abs(net) <= 0.1 * sum(sizes.values())


def _verdict(record: Record, means: dict[str, float], sizes: dict[str, float], net: float) -> str:
    if not any(sizes.values()):
        return "No cause contributed anything."
    if record.get("same_rows"):
        return f"For a single unit the two differ by {number(sizes['mechanism'])} on average."
    if cancels(net, sizes):
        widest = noun(cause_name(record, next(iter(sizes))))
        text = (
            "From unit to unit the contributions largely cancel; the biggest are those of "
            f"{widest}, with {percent(max(sizes.values()) / sum(sizes.values()))} of all movement."
        )
        if not net:
            return text
        driver = max(means, key=lambda cause: means[cause] / net)
        leader = noun(cause_name(record, driver))
        return (
            f"The mean {'rose' if net > 0 else 'fell'} most through {leader} "
            f"({signed(means[driver])}). {text}"
        )
    if means.get("mechanism"):
        share = means["mechanism"] / net
        return (
            f"The mechanism accounts for {percent(share)} of that, "
            f"and the inputs for {percent(1 - share)}."
        )
    leader = next(iter(means))
    largest = f"largest cause is {cause_name(record, leader)}, with {percent(means[leader] / net)}."
    if "mechanism" not in means:
        return f"The {largest}"
    return "The inputs account for all of that" + (
        "." if leader == "inputs" else f"; the {largest}"
    )


def noun(cause: str) -> str:
    return f"the {cause}" if cause in ("mechanism", "inputs") else cause


def bridge(record: Record) -> Waterfall:
    flows = record["bridge"]
    names = {
        "left": "units that left",
        "attributed": "units that stayed",
        "entered": "units that entered",
    }
    if record["command"] == "explain":
        names = {
            "left": "choice of reference",
            "attributed": "explained rows",
            "entered": "skipped rows",
        }
    bars = [Bar(label, flows[key]) for key, label in names.items()]
    before, after = endpoints(flows["mean_bg"], flows["mean_fg"])
    sentence = (
        f"The mean over all rows went from {before} to {after}: "
        + ", ".join(f"{signed(bar.value)} from {bar.label}" for bar in bars)
        + "."
    )
    ends = ("background mean", "foreground mean")
    return Waterfall(
        "From one snapshot's mean to the other's",
        sentence,
        ends,
        flows["mean_bg"],
        flows["mean_fg"],
        bars,
    )


def largest(record: Record, entries: Callable[[Record], list[Record]], size: str) -> list[Record]:
    found = [
        {**entry, "period": f"({period(step)})" if period(step) else ""}
        for step in steps(record)
        for entry in entries(step)
    ]
    return sorted(found, key=lambda entry: -abs(entry[size]))[: record["options"]["top"]]


def movers(record: Record) -> list[Record]:
    """By their effect on the figure that leads, unless the run is too old to have recorded it."""
    if "movers" in steps(record)[0].get("waterfall", {}):
        return largest(record, lambda step: step["waterfall"]["movers"], "change")
    return largest(record, lambda step: step["movers"], "delta")


def ledger_segments(record: Record) -> list[Record]:
    return largest(record, lambda step: step.get("waterfall", {}).get("segments", []), "change")


def segments(record: Record) -> list[Record]:
    return largest(record, lambda step: (step["segments"] or {}).get("largest", []), "total")
