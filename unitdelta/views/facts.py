"""What a reader needs to know to trust the numbers."""

import shlex
from collections.abc import Iterator, Sequence

from unitdelta.errors import counted
from unitdelta.results.run import Record, steps
from unitdelta.views.story import bridge, by_cause, leads_with_bridge, over_steps, period
from unitdelta.views.text import clipped, number, safe, signed

_ROUTES = {
    "additive": "in closed form",
    "tree": "by walking the trees",
    "exact": "over all coalitions",
}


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
        yield "Mechanism", _mechanism(record) + _suggestion(record)
    if "logged" in record:
        logged = record["logged"]
        yield (
            "Logged",
            (
                f"{logged['mismatched']:,} of {logged['compared']:,} stored scores differ from the "
                f"models'; the largest gap is {number(logged['largest_gap'])}."
            ),
        )
    kinds = ("attributed", "skipped") if record["command"] == "explain" else tuple(counts)
    units = ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds) + (
        ", over all steps." if len(parts) > 1 else "."
    )
    if (counts["entered"] or counts["left"]) and not leads_with_bridge(record):
        units += f" {bridge(record).sentence}"
    yield (
        "Units",
        units
        + " For units with no past, use `unitdelta explain`."
        * (counts["entered"] > 0 and not leads_with_bridge(record)),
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


def _suggestion(record: Record) -> str:
    sizes, options = over_steps(record, "mean_abs"), record["options"]
    leads = next(iter(sizes)) == "mechanism" and sizes["mechanism"] > 0
    apt = leads and not options.get("detail") and options["method"] != "coarse"
    return " Add --detail to see what changed in it." * apt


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
        by_paths = record["why"].endswith("sum over paths")
        text = f"{lead}, {_ROUTES['additive' if by_paths else record['solver']]}{reason}."
    if rough := [
        step["detail"] for step in steps(record) if not step.get("detail", {}).get("exact", True)
    ]:
        text += (
            f" The mechanism's parts are sampled, against {rough[0]['rows']:,} reference rows, "
            f"because {rough[0]['why']}."
        )
    if options["order"]:
        text += f" Switched first: {', '.join(options['order'])}."
    if options["bootstrap"]:
        level = f"{options['confidence'] * 100:g}%"
        text += f" The {level} intervals come from {options['bootstrap']:,} refits."
    return safe(text)
