"""What changed in the model and for whom: responses, noise, crossings and hotspots, as text."""

from collections.abc import Iterator
from dataclasses import dataclass

from unitdelta.results.run import Record, steps
from unitdelta.views import story
from unitdelta.views.text import cause_name, clipped, number, percent, safe, signed

_DECIDERS = {
    "mechanism": "the model",
    "inputs": "own data",
    "either": "either alone",
    "both": "only both",
}
_SCALES = {"logit": " in log-odds", "log": " on the log scale", "output": ""}


@dataclass
class Table:
    """Cells that are ready to print."""

    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # how many of the first columns hold text


def curves(record: Record) -> list[Record]:
    """The leading inputs' responses. Of a series, those from its first snapshot to its last."""
    return (record.get("direct") or record).get("curves") or []


def margin_scale(record: Record) -> str:
    scale = (record.get("direct") or record).get("detail", {}).get("scale", "output")
    return _SCALES.get(scale, " in the margin")


def response_sentence(record: Record, curve: Record) -> str:
    name, where = safe(record["schema"][curve["cause"]]["subject"]), safe(curve["where"])
    return (
        f"Where {name} is {where}, the new model scores {number(abs(curve['change']))} "
        f"{'higher' if curve['change'] > 0 else 'lower'}{margin_scale(record)}."
    )


def responses(record: Record) -> list[str]:
    leading = curves(record)[:3]
    return [response_sentence(record, curve) for curve in leading if curve["change"]]


def noise(record: Record) -> str | None:
    rows = story.by_cause(steps(record)[0])
    if "noise" not in (own := rows.get("mechanism", {})):
        return None
    if not own["noise"]:
        return "The noise models give the background model's outputs, so they measure nothing."
    ratios = {
        cause: rows[cause]["mean_abs"] / rows[cause]["noise"]
        for cause in story.over_steps(record, "mean_abs", story.parts_of(record, "mechanism"))
        if rows[cause]["noise"] and rows[cause]["mean_abs"] > 0.05 * own["mean_abs"]
    }
    clear = [
        f"{cause_name(record, cause)} ({ratio:.1f})" for cause, ratio in ratios.items() if ratio > 2
    ]
    text = (
        f"The change of model moves a unit {own['mean_abs'] / own['noise']:.1f} times as far as "
        f"retraining alone does ({number(own['mean_abs'])} against {number(own['noise'])})."
    )
    return text + f" More than twice their noise: {', '.join(clear[:5]) or 'no part'}." * bool(
        ratios
    )


def crossings(record: Record) -> Table | None:
    if "crossings" not in record:
        return None
    rows, units = [], record["counts"]["attributed"]
    for way, counts in record["crossings"].items():
        total = sum(counts.values())
        rows.append(
            [way, f"{total:,}", percent(total / units), *(f"{counts[own]:,}" for own in _DECIDERS)]
        )
    header = [f"Crossed {record['options']['cutoff']:g}", "units", "of all", *_DECIDERS.values()]
    return Table(header, rows)


def crossing_sentence(record: Record, row: Record) -> str | None:
    if not row.get("crossed"):
        return None
    why = {
        "mechanism": "the model decided that: the old one would not have crossed",
        "inputs": "its own data decided that: the new model alone would not have crossed",
        "either": "the new model or its own data would each have done that alone",
        "both": "that took both the new model and its own data",
    }[row["decided_by"]]
    return (
        f"It went {row['crossed']} across the cutoff of {record['options']['cutoff']:g}, and {why}."
    )


def _leader(record: Record, cause: str) -> str:
    name = cause_name(record, cause)
    return (
        f"the mechanism, {name}"
        if cause in story.parts_of(record, "mechanism")
        else story.noun(name)
    )


def hotspots(record: Record) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Per cause that was searched: a title, and each rule in words with its figures."""
    for step in steps(record):
        when = f", {story.period(step)}" if story.period(step) else ""
        for cause, found in step.get("hotspots", {}).items():
            name = "the change" if cause == "delta" else story.noun(cause_name(record, cause))
            lines = [
                (
                    clipped(own["words"], 400),
                    f"{own['units']:,} units ({percent(own['fraction'])}): {signed(own['mean'])} "
                    "against "
                    f"{signed(own['rest_mean'])} for the rest"
                    + f", led by {_leader(record, own['top_cause'])}"
                    * (own["top_cause"] != cause),
                )
                for own in found
            ]
            yield (
                (
                    f"Where {name} stands out{when}"
                    if found
                    else f"Nothing stands out in {name}{when}."
                ),
                lines,
            )
