"""A run's findings in words and as waterfalls, for the console, the plots and the report alike."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from unitdelta.errors import counted
from unitdelta.results.run import Record, steps
from unitdelta.views.text import cause_name, clipped, endpoints, number, percent, safe, signed

GAP = (
    "Steps need not add up to the direct attribution: they weigh each change by the models and "
    "inputs in between, which the direct one never sees. Units that enter or leave add to the gap."
)
SEGMENT_GAPS = (
    "Each segment is compared with the whole background, not with its own past, so a gap is no "
    "change."
)
_MEANS = ("mean", "steps_mean", "gap_mean")
_ROUTES = {
    "additive": "in closed form",
    "tree": "by walking the trees",
    "exact": "over all coalitions",
}


@dataclass(frozen=True)
class Bar:
    """One step of a waterfall."""

    label: str
    value: float
    before: str = ""
    after: str = ""
    margin: str = ""  # an interval or a standard error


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

    def top(self, most: int) -> list[Bar]:
        """At most this many bars, with the smallest joined into one."""
        if len(self.bars) <= most:
            return self.bars
        rest = self.bars[most - 1 :]
        return [*self.bars[: most - 1], Bar(f"{len(rest)} others", sum(bar.value for bar in rest))]


def by_cause(step: Record) -> dict[str, Record]:
    """The summary's rows. Where a mean is only what rounding left of a sum, it reads 0."""
    return {
        row["cause"]: {
            key: 0.0
            if key in _MEANS and value and abs(value) < 1e-12 * (row["mean_abs"] or 0)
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
    return clipped(step.get("time_bg", "background"), 24), clipped(
        step.get("time_fg", "foreground"), 24
    )


def movement(record: Record, start: float, end: float, average: str) -> str:
    before, after = endpoints(start, end)
    size = number(abs(end - start))
    still = abs(end - start) <= 1e-15 * max(abs(start), abs(end))
    if record["command"] == "explain":
        side = "level with" if still else f"{size} {'above' if end > start else 'below'}"
        return f"is {after}{average}, {side} the reference's {before}"
    if still:
        return f"did not move{average}, staying at {before}"
    return f"{'rose' if end > start else 'fell'} by {size}{average}, from {before} to {after}"


def _sentence_case(output: str) -> str:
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
    sentence = (
        f"{_sentence_case(subject)} {moved}, "
        f"over {counted(len(parts), 'step') if parts[1:] else units}. "
        f"{_verdict(record, means, sizes, net)}{aside}"
    )
    bars = [Bar(cause_name(record, cause), mean) for cause, mean in means.items() if sizes[cause]]
    return Waterfall("Mean contribution per unit", sentence, labels, start, start + change, bars)


def _predicted_or_observed(record: Record, start: float, net: float) -> tuple[str, str]:
    """The target's own name may stand for the model's output only where their means agree."""
    seen, output = [step["observed"] for step in steps(record)], record["output"]
    if not all(seen) or record["scale"] != "value":
        return output, ""
    change, size = sum(own["mean"] for own in seen), sum(over_steps(record, "mean_abs").values())
    gaps = abs(change - net), abs(seen[0].get("mean_bg", start) - start) * (len(seen) == 1)
    if max(gaps) <= 0.002 * abs(net) + 1e-9 * (size + 1e-5 * abs(start)):
        return output, ""
    way = "differs" if "reference" in record else "moved"
    return f"the predicted {output}", f" The observed mean {way} by {signed(change)}."


def over_steps(record: Record, statistic: str) -> dict[str, float]:
    """Per cause, the statistic summed over the steps, largest first."""
    tables = list(map(by_cause, steps(record)))
    sums = {cause: sum(table[cause][statistic] for table in tables) for cause in record["causes"]}
    return dict(sorted(sums.items(), key=lambda entry: -abs(entry[1])))


def cancels(net: float, sizes: dict[str, float]) -> bool:
    """Whether the net change is so small that a share of it would say nothing."""
    return abs(net) <= 0.1 * sum(sizes.values())


def _verdict(record: Record, means: dict[str, float], sizes: dict[str, float], net: float) -> str:
    if not any(sizes.values()):
        return "No cause contributed anything."
    if cancels(net, sizes):
        widest = noun(cause_name(record, next(iter(sizes))))
        text = (
            "From unit to unit the contributions largely cancel; the biggest are those of "
            f"{widest}, "
            f"with {percent(max(sizes.values()) / sum(sizes.values()))} of all movement."
        )
        if not net:
            return text
        driver = max(means, key=lambda cause: means[cause] / net)
        leader = noun(cause_name(record, driver))
        return f"The mean moved most through {leader} ({signed(means[driver])}). {text}"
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


def _largest(record: Record, entries: Callable[[Record], list[Record]], size: str) -> list[Record]:
    found = [
        {**entry, "period": f"({period(step)})" if period(step) else ""}
        for step in steps(record)
        for entry in entries(step)
    ]
    return sorted(found, key=lambda entry: -abs(entry[size]))[: record["options"]["top"]]


def movers(record: Record) -> list[Record]:
    return _largest(record, lambda step: step["movers"], "delta")


def segments(record: Record) -> list[Record]:
    return _largest(record, lambda step: (step["segments"] or {}).get("largest", []), "total")


def gate_line(gate: Record) -> str:
    values = ", ".join(
        f"{c['statistic']}({c['cause']}) = {number(c['value'], 4)}" for c in gate["comparisons"]
    )
    return safe(f"{gate['rule']}: {values}") + (f" ({period(gate)})" if period(gate) else "")


def facts(record: Record) -> Iterator[tuple[str, str]]:
    """What a reader needs to know to trust the numbers, as (topic, text)."""
    parts, counts, fit = steps(record), record["counts"], record["fit"]
    if "unexplained" in by_cause(parts[0]):
        yield "Unexplained", _unexplained(parts)
    if record["command"] != "causal":
        yield "Mechanism", _mechanism(record)
    kinds = ("attributed", "skipped") if record["command"] == "explain" else tuple(counts)
    units = ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds) + (
        ", over all steps." if len(parts) > 1 else "."
    )
    if counts["entered"] or counts["left"]:
        units += f" {bridge(record).sentence}"
    yield (
        "Units",
        units + " For units with no past, use `unitdelta explain`." * bool(counts["entered"]),
    )
    if fit:
        yield "Fit", _fit_quality(fit)
    if "reference" in record:
        yield "Reference", _reference(record)
    yield "Result", _exactness(record)
    if record["defaults"]:
        pins = [default["flags"] for default in record["defaults"] if default["flags"]]
        flags = " ".join(shlex.quote(part) for pin in pins for part in pin.split(" ", 1))
        choices = "; ".join(default["choice"] for default in record["defaults"])
        yield "Assumed", safe(f"{choices}." + f" To pin that: {flags}" * bool(pins))


def _unexplained(parts: Sequence[Record]) -> str:
    seen = [step for step in parts if step["observed"]]
    if not seen:
        return "No unit has the target in both snapshots."
    size = sum(by_cause(step)["unexplained"]["mean_abs"] for step in seen) / len(seen)
    change = sum(step["observed"]["mean"] for step in seen) / len(seen)
    text = (
        f"The models miss a unit's observed change{' per step' * (len(parts) > 1)} "
        f"(mean {signed(change)}) by {number(size)} on average."
    )
    correlations = [c for step in seen if (c := step["observed"]["correlation"]) is not None]
    if not correlations:
        return text
    typical = sum(correlations) / len(correlations)
    how = "closely" if typical > 0.8 else "in part" if typical > 0.3 else "hardly at all"
    return f"{text} From unit to unit they track it {how} (correlation {typical:.2f})."


def _mechanism(record: Record) -> str:
    if not any(by_cause(step)["mechanism"]["mean_abs"] for step in steps(record)):
        return "Contributes nothing: the model is the same, or gives the same outputs."
    if record["fit"]:
        return "The change in the fitted model. It includes misfit, and inputs that the files lack."
    return safe(
        f"The change of model: {' to '.join(clipped(name, 60) for name in record['models'])}."
    )


def _fit_quality(fit: Record) -> str:
    models = fit["models"]
    scores = [model["r2"] for model in models]
    kind = models[0]["r2_kind"]
    name = "R2" if kind == "centred" else f"{kind} R2"
    shown = ["n/a" if score is None else f"{score:.3f}" for score in scores]
    if len(models) > 2 and any(score is not None for score in scores):
        known = [score for score in scores if score is not None]
        extremes = f"from {min(known):.3f} to {max(known):.3f}"
        return f"{fit['kind'].upper()}, {len(models)} fits; {name} {extremes}."
    return f"{fit['kind'].upper()}; {name} {' and '.join(shown[:2])}."


def _reference(record: Record) -> str:
    reference, bandwidth = record["reference"], record["options"]["bandwidth"]
    rows = f"all {reference['of']:,} background rows"
    if reference["gaussian"]:
        rows = f"{reference['rows']:,} draws from a normal distribution fitted to {rows}"
    elif reference["sampled"]:
        rows = f"a sample of {reference['rows']:,} of the {reference['of']:,} background rows"
    width = f"; bandwidth {number(bandwidth)}" if bandwidth else ""
    return f"{reference['kind'].capitalize()}, on {rows}{width}."


def _exactness(record: Record) -> str:
    options, sampling = record["options"], record["sampling"]
    if sampling:
        text = (
            f"Sampled for {counted(sampling['units'], 'unit')}, because {record['why']}. "
            "Standard errors are "
            f"{sampling['relative_error']:.2%} of the contributions' size; "
            "a larger --budget lowers them."
        )
    else:
        lead = "Exact" if record["exact"] else "Exact for that reference"
        reason = f", because {record['why']}" if record["solver"] == "exact" else ""
        text = f"{lead}, {_ROUTES[record['solver']]}{reason}."
    if options["order"]:
        text += f" Switched first: {', '.join(options['order'])}."
    if options["bootstrap"]:
        level = f"{options['confidence'] * 100:g}%"
        text += f" The {level} intervals come from {options['bootstrap']:,} refits."
    return safe(text)
