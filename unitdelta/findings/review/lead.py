"""The verdict and the picture that every view of `review` opens with."""

from unitdelta.errors import counted
from unitdelta.findings.bridge import bridge_waterfall
from unitdelta.findings.decisions.finding import Decisions
from unitdelta.findings.performance.figures import MetricChange
from unitdelta.findings.performance.finding import Performance
from unitdelta.findings.performance.wording import label_of, values_of
from unitdelta.findings.review.differences import scores_in_words, size_bars
from unitdelta.findings.review.metric_causes import MetricCauses
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.summary import Summary
from unitdelta.metrics.performance.change import BETTER, TOO_FEW, UNCLEAR, WORSE
from unitdelta.sections.document import Lead
from unitdelta.sections.text import percent, safe

_OPENINGS = {
    BETTER: "The new model is better by {metric}",
    WORSE: "The new model is worse by {metric}",
    UNCLEAR: "The new model's {metric} is neither clearly better nor worse",
    TOO_FEW: "There are too few outcomes to judge the new model's {metric}",
}


def lead_of_review(run: FinishedRun) -> Lead:
    """Whether the new model is better or, without outcomes, how it differs."""
    waterfall = bridge_waterfall(run)
    if not run.get(Summary)["mechanism"].mean_abs:
        return Lead("The two models give every unit the same output.", waterfall, waterfall)

    performance = run.find(Performance)
    if performance is None or performance[performance.leading].is_blank:
        sentences = [scores_in_words(run), _flips(run), _why_no_verdict(run, performance)]
        return Lead(" ".join(filter(None, sentences)), size_bars(run), waterfall)

    waterfall = run.get(MetricCauses).waterfall(run)
    sentences = [_verdict(run, performance), _flips(run)]
    return Lead(" ".join(filter(None, sentences)), waterfall, waterfall)


def _verdict(run: FinishedRun, performance: Performance) -> str:
    """The leading metric's verdict, and any other metric or segment that speaks against it."""
    leading = performance[performance.leading]
    before, after = values_of(leading)
    opening = _OPENINGS[leading.verdict].format(metric=label_of(leading.metric))
    units = run.labels.naming_units(counted(performance.fg.labelled, "unit"))
    if run.figure.weight:
        units += f", weighted by {safe(run.figure.weight)}"
    sentences = [f"{opening}: {after} against the old model's {before}, over {units}."]
    dissenting = _dissenting(performance, leading)
    for verdict, rows in dissenting.items():
        *others, last = (label_of(row.metric) for row in rows)
        labels = f"{', '.join(others)} and {last}" if others else last
        sentences.append(f"It is {verdict} by {labels}.")
    segments = performance.segments
    if segments is not None and segments.surely_worse and leading.verdict != WORSE:
        sentences.append(f"It is worse in {segments.worse:,} of {segments.judged:,} segments.")
    return " ".join(sentences)


def _dissenting(performance: Performance, leading: MetricChange) -> dict[str, list[MetricChange]]:
    """The metrics that have a clear verdict, and another than the leading one's, by verdict."""
    dissenting: dict[str, list[MetricChange]] = {}
    for row in performance.metrics:
        if row.verdict in (BETTER, WORSE) and row.verdict != leading.verdict:
            dissenting.setdefault(row.verdict, []).append(row)
    return dissenting


def _flips(run: FinishedRun) -> str:
    decisions = run.find(Decisions)
    if decisions is None:
        return ""
    text = f"{percent(decisions.flipped_share)} of the decisions flip"
    if not run.figure.is_weighted:
        return f"{text}."
    by_weight = decisions.courses["up"].share + decisions.courses["down"].share
    return f"{text}, with {percent(by_weight)} of the weight."


def _why_no_verdict(run: FinishedRun, performance: Performance | None) -> str:
    """What it would take to say which model is better."""
    if performance is not None:
        return f"There is no {label_of(performance.leading)}, since {performance.why_blank}."
    if run.options.columns.target is None:
        return "To see which is better, give --target."
    return ""
