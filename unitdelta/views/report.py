"""The self-contained HTML report, and a result's view in a notebook."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from unitdelta.results.folder import REPORT_MARK
from unitdelta.results.run import Record, Run
from unitdelta.views import plots, review, story, tables, totals
from unitdelta.views.facts import facts, gate_line, origins
from unitdelta.views.story import Bar, Waterfall
from unitdelta.views.tables import Table
from unitdelta.views.text import number, safe
from unitdelta.views.unit_story import look_up

# These bound the file's size, whatever the size of the run.
_SPREAD_UNITS = 200_000
_MOST_PLOTTED, _MOST_ROWS, _MOST_MOVERS = 12, 40, 10

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("unitdelta.views", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: value if isinstance(value, Markup) else safe(value),
)


@dataclass
class Panel:
    """A chart and a table, with their words."""

    heading: str = ""
    text: str = ""
    chart: Markup | None = None
    table: Table | None = None
    charts: list[tuple[str, Markup]] = field(default_factory=list)  # each with its caption
    notes: list[str] = field(default_factory=list)


def render(run: Run) -> bytes:
    record = run.record
    plain = story.leads_with_bridge(record) or record.get("same_rows")
    sections = {
        "The bridge": list(_bridge(record)),
        "What caused the change": list(_causes(record)),
        "What changed in the model": list(_model(record)),
        "Who crossed the cutoff": list(_crossings(record)),
        "Hotspots": [
            Panel(title, table=Table(["Rule", "Figures"], rules, (0, 1)) if rules else None)
            for title, rules in review.hotspots(record)
        ],
        "Entry and exit": [] if plain else [_falling(story.bridge(record))],
        "Spread across units": list(_spread(run)),
        "Segments": list(_segments(run)),
        "Units that moved most": list(_movers(run)),
        "The fits": list(_fits(record)),
    }
    options = {
        k: json.dumps(v, ensure_ascii=False)
        for k, v in record["options"].items()
        if v not in (None, []) and v is not False
    }
    page = _filled(
        "report.html", record, mark=Markup(REPORT_MARK), sections=sections, options=options
    )
    return page.encode()


def notebook_view(run: Run) -> str:
    panel = next(chain(_bridge(run.record), _causes(run.record)))
    return _filled("notebook.html", run.record, panel=panel)


def _filled(template: str, record: Record, **more: Any) -> str:
    return _TEMPLATES.get_template(template).render(
        record=record,
        finding=totals.lead(record).sentence,
        output=story.output_name(record),
        gates=[(gate["failed"], gate_line(gate)) for gate in record["gates"]],
        facts=list(facts(record)),
        origins=list(origins(record)),
        **more,
    )


def _svg(figure: Figure) -> Markup:
    """matplotlib escapes the text that it writes."""
    image = io.StringIO()
    as_text = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "unitdelta"})
    with as_text, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser brings its own fonts
        figure.savefig(
            image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    svg = image.getvalue()
    svg = svg[svg.index("<svg") :]
    opening, _, body = svg.partition(">")
    box = re.findall(r'viewBox="[^"]*"', opening)[0]
    body = re.sub(r'<g id="[^"]*"', "<g", re.sub(r"(?s)<style.*?</style>", "", body, count=1))
    return Markup(f'<svg role="img" {box}>{body}')


def _falling(fall: Waterfall) -> Panel:
    return Panel(text=fall.sentence, chart=_svg(plots.waterfall(fall)))


def _more(total: int, file: str) -> list[str]:
    return [f"{total - _MOST_ROWS:,} more are in {file}."] if total > _MOST_ROWS else []


def _bridge(record: Record) -> Iterator[Panel]:
    if story.leads_with_bridge(record):
        fall = totals.lead(record)
        yield Panel(
            chart=_svg(plots.waterfall(fall)), table=tables.waterfall(record, fall, _MOST_ROWS)
        )


def _model(record: Record) -> Iterator[Panel]:
    if noise := review.noise(record):
        yield Panel("Against mere retraining", noise)
    if curves := review.curves(record):
        yield Panel(
            text=f"What each input adds to a row's score{review.margin_scale(record)}, under the "
            "old and the new model. Every input is in mechanism.csv. "
            + review.responses_title(record),
            charts=[(review.response(record, own), _svg(plots.response(own))) for own in curves],
        )


def _crossings(record: Record) -> Iterator[Panel]:
    text = "Each way, by what would have crossed on its own, with the other unchanged."
    if table := tables.crossings(record):
        yield Panel(text="" if record.get("same_rows") else text, table=table)


def _causes(record: Record) -> Iterator[Panel]:
    fall = story.overall(record)
    chart = _svg(plots.waterfall(fall))
    if "steps" in record:
        text = "Each cause's running total of mean contributions."
        yield Panel("Over time", text, _svg(plots.over_time(record)))
        yield Panel(
            "First to last", f"{fall.title}.", chart, tables.first_to_last(record, _MOST_ROWS)
        )
    else:
        yield Panel("", f"{fall.title}.", chart, tables.causes(record, _MOST_ROWS))


def _spread(run: Run) -> Iterator[Panel]:
    sample = run.sample(
        list(story.over_steps(run.record, "mean_abs"))[:_MOST_PLOTTED], _SPREAD_UNITS
    )
    sampled = len(sample) < run.record["counts"]["attributed"]
    yield Panel(
        text="A mean can hide large effects in both directions. "
        "For each cause the tick is the median "
        "contribution, the box holds half of the units, the line 90%, "
        "and the dots reach the extremes.",
        chart=_svg(plots.spread(run.record, sample)),
        notes=[f"From {len(sample):,} evenly spaced units."] if sampled else [],
    )


def _segments(run: Run) -> Iterator[Panel]:
    record, by = run.record, run.record["options"]["by"]
    if story.ledger_segments(record):
        yield Panel(
            text="The segments whose totals moved most.",
            table=tables.segments(record, _MOST_ROWS),
            notes=["Every segment's steps are in bridge_segments.csv."],
        )
    elif (rows := run.table("segments")) is not None:
        count, found = _largest_segments(record, rows)
        table = tables.segments(record, _MOST_ROWS, found)
        assert table is not None
        bars = [Bar(row[0], own["total"]) for row, own in zip(table.rows, found, strict=True)]
        text = f"The total change in each segment of {', '.join(by)}. They add up to the whole."
        yield Panel(
            text="" if "reference" in record else text,
            chart=_svg(plots.bars(bars[:_MOST_PLOTTED])),
            table=table,
            notes=_more(count, "segments.csv"),
        )


def _largest_segments(record: Record, rows: pd.DataFrame) -> tuple[int, list[Record]]:
    """How many there are, and more of the largest than run.json has. A series' steps add up."""
    by, causes = record["options"]["by"], rows["cause"].unique().tolist()
    sums = rows.groupby([*by, "cause"], dropna=False, sort=False)[["units", "total"]].sum()
    amounts = pd.DataFrame(sums["total"].to_numpy().reshape(-1, len(causes)), columns=causes)
    parts = story.parts_of(record, "mechanism") if record.get("same_rows") else []
    found = []
    for place in amounts["delta"].abs().nlargest(_MOST_ROWS).index:
        own, first = amounts.iloc[place], place * len(causes)
        units, leader = (
            int(sums["units"].iloc[first]),
            own[parts or list(record["causes"])].abs().idxmax(),
        )
        values = [None if pd.isna(value) else value for value in sums.index[first][:-1]]
        entry = {"values": values, "period": "", "units": units, "total": own["delta"]}
        found.append(
            entry
            | {"mean": own["delta"] / units, "cause": leader, "contribution": own[leader] / units}
        )
    return len(amounts), found


def _movers(run: Run) -> Iterator[Panel]:
    record, movers = run.record, story.movers(run.record)[:_MOST_MOVERS]
    if not movers:
        return
    yield Panel(table=tables.movers(record, _MOST_MOVERS))
    for mover, unit in zip(movers, look_up(run, [own["id"] for own in movers]), strict=True):
        for row, fall in zip(unit.rows, unit.waterfalls(), strict=True):
            if story.period(row) == mover["period"][1:-1]:
                table = tables.waterfall(record, fall, _MOST_PLOTTED)
                chart = _svg(plots.waterfall(fall))
                yield Panel(
                    fall.title, fall.sentence, chart, table, notes=unit.amounts()[:_MOST_PLOTTED]
                )


def _fits(record: Record) -> Iterator[Panel]:
    by_node: dict[str, list[Any]] = {}
    for model in record["fit"]["models"] if record["fit"] else ():
        by_node.setdefault(model.get("node", ""), []).append(model)
    label_of = {snapshot["name"]: snapshot["label"] for snapshot in reversed(record["snapshots"])}
    for node, fitted in list(by_node.items())[:_MOST_ROWS]:
        models = [fitted[0], *fitted[1:][-1:]]  # of a series, the first and the last
        labels = [label_of.get(model["snapshot"], model["snapshot"]) for model in models]
        if len(set(labels)) < len(labels):
            labels = ["background", "foreground"]
        terms = list(models[0].get("coefficients", ()))
        rows = [
            ["Rows fitted", *(f"{model['rows']:,}" for model in models)],
            [f"R² ({models[0]['r2_kind']})", *(number(model["r2"]) for model in models)],
            *(
                [term, *(number(m["coefficients"][term]) for m in models)]
                for term in terms[:_MOST_ROWS]
            ),
        ]
        panel = Panel(node, table=Table(["", *labels], rows), notes=_more(len(terms), "run.json"))
        slopes = [term for term in terms if term != "(intercept)"][: 2 * _MOST_PLOTTED]
        if slopes and not node:
            panel.text = "Coefficients, with 1.96 standard errors on either side."
            panel.chart = _svg(plots.coefficients(models, slopes, labels))
        yield panel
