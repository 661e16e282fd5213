"""What changed in the model and for whom: responses, noise, crossings and hotspots, in words."""

from collections.abc import Iterator

from unitdelta.results.run import Record, steps
from unitdelta.views import story
from unitdelta.views.text import cause_name, clipped, listed, number, percent, safe, signed

_SCALES = {"logit": ", in log-odds", "log": ", on the log scale", "output": ""}
_LEVELS = {"(missing)": "missing", "(other)": "a rarer value"}


def curves(record: Record) -> list[Record]:
    """The leading inputs' responses. Of a series, those from its first snapshot to its last."""
    return (record.get("direct") or record).get("curves") or []


def margin_scale(record: Record) -> str:
    detail = (record.get("direct") or record).get("detail", {})
    if detail.get("by_outputs"):
        return ", on the output's scale"
    return _SCALES.get(detail.get("scale", "output"), ", before the link")


def responses_title(record: Record) -> str:
    model = "the last model, against the first," if "steps" in record else "the new model"
    return f"Beside the shift common to all, {model} gives{margin_scale(record)}:"


def response(record: Record, curve: Record) -> str:
    """Only one input's part: the level and the other inputs may well outweigh it."""
    name = record["schema"][curve["cause"]]["subject"]
    column = curve.get("column", name)  # of a group, the one that is cut into ranges
    where = curve["where"] if column == name else curve["where"].removeprefix(f"{column} ")
    return safe(
        f"{number(abs(curve['change']))} {'more' if curve['change'] > 0 else 'less'} through {name}"
        f" where {'it' if column == name else column} is {_LEVELS.get(where, where)}"
    )


def responses(record: Record) -> list[str]:
    return [response(record, curve) for curve in curves(record)[:3] if curve["change"]]


def noise(record: Record) -> str | None:
    rows = story.by_cause(steps(record)[0])
    if "noise" not in (own := rows.get("mechanism", {})):
        return None
    if not own["noise"]:
        return "The noise models give the background model's outputs, so they measure nothing."
    text = (
        f"The change of model moves a unit {own['mean_abs'] / own['noise']:.1f} times as far as "
        f"retraining alone does ({number(own['mean_abs'])} against {number(own['noise'])})."
    )
    sizes = story.over_steps(record, "mean_abs", story.parts_of(record, "mechanism"))
    clear = [
        cause_name(record, part)
        for part in sizes
        if rows[part]["mean_abs"] > max(2 * rows[part]["noise"], 0.05 * own["mean_abs"])
    ]
    return (
        f"{text} More than twice their noise: {listed(clear, 6) or 'no part'}." if sizes else text
    )


def crossing_sentence(record: Record, row: Record) -> str | None:
    if not row.get("crossed"):
        return None
    went = f"It crossed the cutoff of {record['options']['cutoff']:g} going {row['crossed']}"
    why = {
        "mechanism": "the model decided that: the old one would not have crossed",
        "inputs": "its own data decided that: the new model alone would not have crossed",
        "either": "the new model or its own data would each have done that alone",
        "both": "that took both the new model and its own data",
    }[row["decided_by"]]
    return f"{went}." if record.get("same_rows") else f"{went}, and {why}."


def hotspots(record: Record) -> Iterator[tuple[str, list[list[str]]]]:
    """Per cause that was searched: a title, and each rule in words with its figures."""
    for step in steps(record):
        when = f", {story.period(step)}" if story.period(step) else ""
        for cause, found in step.get("hotspots", {}).items():
            name = "the change" if cause == "delta" else story.noun(cause_name(record, cause))
            title = f"Where {name} stands out{when}, against the other units"
            rules = [[clipped(own["words"], 400), _figures(record, cause, own)] for own in found]
            yield title if found else f"Nothing stands out in {name}{when}.", rules


def _figures(record: Record, cause: str, rule: Record) -> str:
    text = (
        f"{rule['units']:,} units ({percent(rule['fraction'])}), "
        f"{signed(rule['mean'])} against {signed(rule['rest_mean'])}"
    )
    if rule["top_cause"] == cause:
        return text
    leader = story.noun(cause_name(record, rule["top_cause"]))
    if rule["top_cause"] in story.parts_of(record, "mechanism"):
        leader = f"the mechanism, {leader}"
    return f"{text}, led by {leader}"
