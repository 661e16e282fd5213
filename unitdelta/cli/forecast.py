"""Tell early that a run will be long, on a terminal or in a log."""

import time
from collections.abc import Callable

from unitdelta.cli.process import complain
from unitdelta.options import Options

_LONG, _SETTLED = 60, 1.5  # seconds; after the latter, the pace so far can be trusted


class Forecast:
    """Speaks once, from a direct estimate or from the pace of the progress that it passes on."""

    def __init__(self, options: Options, progress: Callable[[str, int, int], None]) -> None:
        self._options, self._progress, self._said = options, progress, False
        self._first: dict[str, tuple[float, int]] = {}

    def progress(self, label: str, done: int, total: int) -> None:
        self._progress(label, done, total)
        if done:  # the first piece of work also pays for imports and compiling
            began, before = self._first.setdefault(label, (time.monotonic(), done))
            if done > before and (elapsed := time.monotonic() - began) > _SETTLED:
                self.expect(elapsed * (total - done) / (done - before), "A smaller --budget")

    def expect(self, seconds: float, advice: str) -> None:
        if seconds < _LONG or self._said:
            return
        self._said, method = True, self._options.method
        if method.bootstrap:
            advice = "A smaller --bootstrap"
        elif self._options.command == "explain":
            advice = "A smaller --reference-size"
        elif method.solver == "exact":
            advice = "Dropping --solver exact"
        elif self._options.mechanism.scale != "margin" and "--group" not in advice:
            advice = "--scale margin, a smaller --budget or --cluster"
        elif "--group" not in advice:
            advice = "--cluster"
        unit, size = ("hours", 3600) if seconds > 7200 else ("minutes", 60)
        complain(
            "note", f"This will take about {seconds / size:,.1f} {unit}. {advice} would shorten it."
        )
