"""What a reader needs to know to trust the numbers."""

import shlex
from collections.abc import Iterator, Sequence

from unitdelta.errors import counted
from unitdelta.results.run import Record, steps
from unitdelta.views.story import bridge, by_cause, leads_with_bridge, over_steps, period
from unitdelta.views.text import clipped, endpoints, number, safe, signed

_ROUTES = {
    "additive": "in closed form",
    "tree": "by walking the trees",
    "exact": "over every combination of causes",
}
_PLAINER = {
    "a link or calibrator follows the margins": (
        "a model turns its raw score into a probability or another scale"
    )
}


def gate_line(gate: Record) -> str:
    values = ", ".join(
        f"{c['statistic']}({c['cause']}) = {number(c['value'], 4)}" for c in gate["comparisons"]
    )
    return safe(f"{gate['rule']}: {values}") + (f" ({period(gate)})" if period(gate) else "")


def facts(record: Record, brief: bool = False) -> Iterator[tuple[str, str]]:
    """As (topic, text). `brief` leaves the finer points to the reports."""
    parts = steps(record)
    # One file has no observed change to miss.
    if "unexplained" in by_cause(parts[0]) and not record.get("same_rows"):
        yield "Unexplained", _unexplained(parts, record["options"].get("weight"))
    if record["command"] != "causal":
        yield "Mechanism", _mechanism(record, brief)
    if logged := record.get("logged"):
        counts = f"{logged['mismatched']:,} of {logged['compared']:,} stored scores"
        gap = number(logged["largest_gap"])
        yield "Logged", f"{counts} differ from the models'; the largest gap is {gap}."
    yield "Units", _units(record, brief)
    if record["fit"]:
        yield "Fit", _fit_quality(record["fit"])
    if "reference" in record:
        yield "Reference", _reference(record)
    yield "Result", _exactness(record, brief)
    if record["defaults"]:
        pins = [default["flags"] for default in record["defaults"] if default["flags"]]
        flags = " ".join(shlex.quote(part) for pin in pins for part in pin.split(" ", 1))
        choices = "; ".join(default["choice"] for default in record["defaults"])
        yield "Assumed", safe(f"{choices}. To pin that: {flags}" if pins else f"{choices}.")


def origins(record: Record) -> Iterator[tuple[str, str]]:
    """The libraries' versions and the models' hashes, in the same form."""
    origin = record.get("provenance", {"models": [], "libraries": {}})
    versions = {"unitdelta": record["version"], **origin["libraries"]}
    yield "Libraries", ", ".join(map(" ".join, versions.items()))
    for model in origin["models"]:
        if model["sha256"]:
            yield "Model", f"{model['name']}: SHA-256 {model['sha256']}"


def _units(record: Record, brief: bool) -> str:
    counts = record["counts"]
    text = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    text += ", over all steps." if "steps" in record else "."
    if leads_with_bridge(record) or not (counts["entered"] or counts["left"]):
        return text
    fall = bridge(record)
    ends = " to ".join(endpoints(fall.start, fall.end))
    text += f" The mean over all rows went from {ends}." if brief else f" {fall.sentence}"
    return f"{text} For new units, use `unitdelta explain`." if counts["entered"] else text


def _unexplained(parts: Sequence[Record], weight: str | None) -> str:
    seen = [step for step in parts if step["observed"]]
    if not seen:
        return "No unit has the target in both snapshots."
    size = sum(by_cause(step)["unexplained"]["mean_abs"] for step in seen) / len(seen)
    change = sum(step["observed"]["mean"] for step in seen) / len(seen)
    text = f"The models miss a unit's observed change{' per step' if parts[1:] else ''}"
    if weight:  # the change and the correlation are not weighted, and could contradict the bridge
        return safe(f"{text} by {number(size)} on average, weighted by {weight}.")
    text += f" (mean {signed(change)}) by {number(size)} on average"
    correlations = [c for step in seen if (c := step["observed"]["correlation"]) is not None]
    if not correlations:
        return f"{text}."
    typical = sum(correlations) / len(correlations)
    how = "closely" if typical > 0.8 else "in part" if typical > 0.3 else "hardly at all"
    return f"{text}, and track it {how} (correlation {typical:.2f})."


def _mechanism(record: Record, brief: bool) -> str:
    sizes, options = over_steps(record, "mean_abs"), record["options"]
    if not sizes["mechanism"]:
        return "Contributes nothing: the same model, or the same outputs."
    if not record["fit"]:
        models = " to ".join(clipped(name, 60) for name in record["models"])
        text = f"From {models}." if brief else f"The change of model: {models}."
    elif brief:
        text = "The change of fit, omitted inputs included."
    else:
        text = "The change in the fitted model. It includes misfit, and inputs that the files lack."
    leads = next(iter(sizes)) == "mechanism"
    apt = leads and not options.get("detail") and options["method"] != "coarse"
    return f"{text} --detail splits it." if apt else text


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


def _exactness(record: Record, brief: bool) -> str:
    why = _PLAINER.get(record["why"]) or record["why"]
    options, sampling = record["options"], record["sampling"]
    if sampling:
        text = (
            f"Sampled for {counted(sampling['units'], 'unit')}, because {why}. "
            "Over all units, standard errors are "
            f"{sampling['relative_error']:.2%} of the contributions' size; "
            "a larger --budget lowers them."
        )
    else:
        lead = "Exact" if record["exact"] else "Exact for that reference"
        solver = "additive" if why.endswith("sum over paths") else record["solver"]
        text = f"{lead}, {_ROUTES[solver]}."
        if solver == "exact" and not brief:
            text += f" That route was taken because {why}."
    if rough := [
        step["detail"] for step in steps(record) if not step.get("detail", {}).get("exact", True)
    ]:
        text += (
            f" The mechanism's parts are sampled, against {rough[0]['rows']:,} reference rows, "
            f"because {rough[0]['why']}."
        )
    if any(step.get("detail", {}).get("by_outputs") for step in steps(record)):
        text += (
            " The mechanism is split on the output's scale, where an input that both models "
            "treat alike can still get a part."
        )
    if options["order"]:
        text += f" Switched first: {', '.join(options['order'])}."
    if options["bootstrap"]:
        level = f"{options['confidence'] * 100:g}%"
        text += f" The {level} intervals come from {options['bootstrap']:,} refits."
    return safe(text)
