"""The self-contained HTML report, and a result's view in a notebook."""

import io
import re
from collections.abc import Sequence

import jinja2
import matplotlib
from markupsafe import Markup

from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.runfolder.folder import REPORT_MARK
from unitdelta.sections.charts import Chart
from unitdelta.sections.document import Chapter
from unitdelta.sections.room import FULL_REPORT, PAGE
from unitdelta.sections.text import safe
from unitdelta.views import plots
from unitdelta.views.outline import outline

_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))


def render(run: FinishedRun) -> bytes:
    """The full report, marked as ours so that a later run may replace it."""
    document = outline(run, FULL_REPORT)
    return _template("report.html").render(document=document, mark=Markup(REPORT_MARK)).encode()


def render_chapters(title: str, chapters: Sequence[Chapter], warnings: Sequence[str]) -> bytes:
    """A page of chapters, marked as ours in the same way."""
    template = _template("chapters.html")
    page = template.render(
        title=title, chapters=chapters, warnings=warnings, mark=Markup(REPORT_MARK)
    )
    return page.encode()


def notebook_view(run: FinishedRun) -> str:
    return _template("notebook.html").render(document=outline(run, PAGE))


def _svg(chart: Chart) -> Markup:
    """A chart as an element that scales with the page. matplotlib escapes the text in it."""
    image = io.StringIO()
    # Text stays text, and ids are the same from one run to the next.
    settings = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "unitdelta"})
    with settings, plots.ignoring_missing_letters():
        plots.draw(chart).savefig(image, format="svg", metadata=_NO_METADATA)
    svg = image.getvalue()
    opening_tag, _, body = svg[svg.index("<svg") :].partition(">")
    (view_box,) = re.findall(r'viewBox="[^"]*"', opening_tag)
    # Its style sheet would apply to the whole page, and its ids would repeat in every chart.
    body = re.sub(r"(?s)<style.*?</style>", "", body, count=1)
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    return Markup(f'<svg role="img" {view_box}>{body}')


def _printable(value: object) -> str:
    """What a template prints of a value: our own markup as it is, and other text made safe."""
    return value if isinstance(value, Markup) else safe(value)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("unitdelta.views", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=_printable,
)
_TEMPLATES.filters["svg"] = _svg
_template = _TEMPLATES.get_template
