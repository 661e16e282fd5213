"""Tables that the HTML and the Markdown report share."""

from unitdelta.results.run import Record
from unitdelta.views import story
from unitdelta.views.review import Table
from unitdelta.views.story import Waterfall
from unitdelta.views.text import cause_name, endpoints, number, percent, signed, span


def bridge_table(fall: Waterfall, most: int = 40) -> Table:
    start, end = endpoints(fall.start, fall.end)
    steps = [[bar.label, signed(bar.value)] for bar in fall.top(most)]
    return Table(["Step", "Amount"], [[fall.labels[0], start], *steps, [fall.labels[1], end]])


def cause_table(record: Record, most: int) -> Table:
    """Largest first, with the mechanism's leading parts below it."""
    rows, cells = story.by_cause(record), []
    intervals, noisy = "low" in rows["delta"], "noise" in rows["delta"]
    for cause in list(story.over_steps(record, "mean_abs"))[
        : 1 if record.get("same_rows") else most
    ]:
        sizes = story.over_steps(record, "mean_abs", story.parts_of(record, cause))
        for name in [cause, *[part for part in sizes if sizes[part]][: min(most, 12)]]:
            row = rows[name]
            cells.append(
                [
                    "· " * (name != cause) + cause_name(record, name),
                    signed(row["mean"]),
                    *([span(row["low"], row["high"])] if intervals else []),
                    percent(row["share"]),
                    number(row["mean_abs"]),
                    *["" if row.get("noise") is None else number(row["noise"])] * noisy,
                ]
            )
    return Table(
        ["Cause", "Mean", *["Interval"] * intervals, "Share", "Mean size", *["Noise"] * noisy],
        cells,
    )
