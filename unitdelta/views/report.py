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
from markupsafe import Markup
from matplotlib.figure import Figure

from unitdelta.results.folder import REPORT_MARK
from unitdelta.results.run import Record, Run
from unitdelta.views import plots, review, story, totals
from unitdelta.views.facts import facts, gate_line
from unitdelta.views.review import Table
from unitdelta.views.story import Bar, Waterfall
from unitdelta.views.tables import bridge_table, cause_table
from unitdelta.views.text import cause_name, cell, number, safe, signed
from unitdelta.views.unit_story import look_up

# These bound the file's size, whatever the size of the run.
_SPREAD_UNITS = 200_000
_MOST_PLOTTED, _MOST_ROWS, _MOST_MOVERS = 12, 40, 10

_CROSSING = (
    "Each way, by what decided it: what would have crossed on its own, with the other unchanged."
)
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
        "Who crossed the cutoff": [
            Panel(text=_CROSSING, table=t) for t in [review.crossings(record)] if t
        ],
        "Hotspots": [
            Panel(
                title,
                table=Table(["Rule", "Figures"], list(map(list, rules)), 2) if rules else None,
            )
            for title, rules in review.hotspots(record)
        ],
        "Entry and exit": [] if plain else [_falling(story.bridge(record), "")],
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
    return (
        _TEMPLATES.get_template("report.html")
        .render(
            mark=Markup(REPORT_MARK),
            record=record,
            finding=totals.lead(record).sentence,
            sections={title: panels for title, panels in sections.items() if panels},
            gates=[(gate["failed"], gate_line(gate)) for gate in record["gates"]],
            facts=list(facts(record)),
            options=options,
        )
        .encode()
    )


def notebook_view(run: Run) -> str:
    record = run.record
    return _TEMPLATES.get_template("notebook.html").render(
        record=record,
        finding=totals.lead(record).sentence,
        panel=next(chain(_bridge(record), _causes(record))),
        gates=[(gate["failed"], gate_line(gate)) for gate in record["gates"]],
        facts=list(facts(record)),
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


def _falling(fall: Waterfall, heading: str) -> Panel:
    return Panel(heading, fall.sentence, _svg(plots.waterfall(fall)), notes=fall.notes)


def _more(total: int, file: str) -> list[str]:
    return [f"{total - _MOST_ROWS:,} more are in {file}."] if total > _MOST_ROWS else []


def _bridge(record: Record) -> Iterator[Panel]:
    if story.leads_with_bridge(record):
        fall = totals.lead(record)
        yield Panel(chart=_svg(plots.waterfall(fall)), table=bridge_table(fall), notes=fall.notes)


def _model(record: Record) -> Iterator[Panel]:
    if noise := review.noise(record):
        yield Panel("Against mere retraining", noise)
    if curves := review.curves(record):
        yield Panel(
            text=f"What each input adds to a row's score{review.margin_scale(record)}, under the "
            "old and the new model. Every input is in mechanism.csv.",
            charts=[
                (review.response_sentence(record, own), _svg(plots.response(own))) for own in curves
            ],
        )


def _causes(record: Record) -> Iterator[Panel]:
    fall, ranked = story.overall(record), list(story.over_steps(record, "mean_abs"))
    causes = ranked[:_MOST_ROWS]
    panel = Panel(
        chart=_svg(plots.waterfall(fall)),
        text=f"{fall.title}.",
        notes=_more(len(ranked), "summary.csv"),
    )
    if "steps" in record:
        yield Panel(
            "Over time",
            "Each cause's running total of mean contributions.",
            _svg(plots.over_time(record)),
        )
        rows = story.by_cause(record["direct"])
        cells = [
            [
                cause_name(record, c),
                *(signed(rows[c][k]) for k in ("steps_mean", "mean", "gap_mean")),
            ]
            for c in causes
        ]
        panel.heading, panel.table = (
            "First to last",
            Table(["Cause", "Sum of steps", "Direct", "Gap"], cells),
        )
        panel.notes.append(story.GAP)
    else:
        panel.table = cause_table(record, _MOST_ROWS)
    yield panel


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
    record, by, table = run.record, run.record["options"]["by"], run.table("segments")
    if ledgers := totals.segments(record):
        yield Panel(
            text="The segments whose totals moved most.",
            table=ledgers,
            notes=["Every segment's steps are in bridge_segments.csv."],
        )
    if table is None or ledgers:
        return
    grouped = (
        table.groupby([*by, "cause"], dropna=False, sort=False)[["units", "total"]]
        .sum()
        .reset_index()
    )
    width = table["cause"].nunique()
    sums = grouped["total"].to_numpy().reshape(-1, width)
    causes = grouped["cause"][:width].tolist()
    players = [causes.index(cause) for cause in run.record["causes"]]
    entries, rows = [], []
    for place in (-abs(sums[:, causes.index("delta")])).argsort(kind="stable")[:_MOST_ROWS]:
        first = grouped.iloc[place * width]
        label = ", ".join(cell(None if first[[name]].isna().all() else first[name]) for name in by)
        total, leader = (
            sums[place, causes.index("delta")],
            max(players, key=lambda n: abs(sums[place, n])),
        )
        entries.append(Bar(label, total))
        rows.append(
            [
                label,
                cause_name(record, causes[leader]),
                f"{first['units']:,.0f}",
                signed(total),
                signed(total / first["units"]),
            ]
        )
    yield Panel(
        text=story.SEGMENT_GAPS
        if "reference" in record
        else f"The total change in each segment of {', '.join(by)}. They add up to the whole.",
        chart=_svg(plots.bars(entries[:_MOST_PLOTTED])),
        table=Table(["Segment", "Top cause", "Units", "Total", "Mean"], rows, labels=2),
        notes=_more(len(sums), "segments.csv"),
    )


def _movers(run: Run) -> Iterator[Panel]:
    movers = story.movers(run.record)[:_MOST_MOVERS]
    sides = ["Typical", "This row"] if "reference" in run.record else ["Old", "New"]
    ids = [mover["id"] for mover in movers]
    for mover, unit in zip(movers, look_up(run, ids) if ids else [], strict=True):
        fall = min(unit.waterfalls(), key=lambda fall: abs(fall.end - fall.start - mover["delta"]))
        panel, bars = _falling(fall, fall.title), fall.top(_MOST_PLOTTED)
        margins = any(bar.margin for bar in bars)
        if margins or any(bar.after for bar in bars):
            rows = [
                [b.label, b.before, b.after, signed(b.value), *[b.margin] * margins] for b in bars
            ]
            panel.table = Table(
                ["Cause", *sides, "Effect", *["Uncertainty"] * margins], rows, labels=3
            )
        yield panel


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
