"""report --format png: the lead waterfall, for a slide."""

import io
import warnings

from unitdelta.results.folder import REPORT_MARK
from unitdelta.results.run import Run
from unitdelta.views import plots, totals


def render(run: Run) -> bytes:
    fall, image = totals.lead(run.record), io.BytesIO()
    figure = plots.captioned(plots.waterfall(fall, letters=40), fall.sentence, 8.0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format="png", dpi=200, metadata={"Software": REPORT_MARK})
    return image.getvalue()
