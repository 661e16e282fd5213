"""report --format png: the leading chart with its headline, for a slide."""

import io

from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.runfolder.folder import REPORT_MARK
from unitdelta.sections.room import PAGE
from unitdelta.views import plots
from unitdelta.views.outline import outline

_WIDTH = 8.0  # inches
_LONGEST_LABEL = 40


def render(run: FinishedRun) -> bytes:
    """The picture, marked as ours in its metadata so that a later run may replace it."""
    document = outline(run, PAGE)
    chart = plots.draw(document.lead.chart, _LONGEST_LABEL)
    figure = plots.captioned(chart, document.lead.sentence, document.title, _WIDTH)
    image = io.BytesIO()
    with plots.ignoring_missing_letters():
        figure.savefig(image, format="png", dpi=200, metadata={"Software": REPORT_MARK})
    return image.getvalue()
