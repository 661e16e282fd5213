"""The progress bar that a terminal shows while a run is under way."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from unitdelta.sections.text import safe
from unitdelta.views.console import terminal


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Show one bar on stderr until the block ends, and give the function that moves it.

    That takes the task's name, how much of it is done, and its total, which is 0 if unknown.
    """
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=terminal(sys.stderr), transient=True) as bar:

        def update(task: str, done: int, total: int) -> None:
            """Move the bar. A task that has just begun replaces the one before."""
            if not done or not bar.task_ids:
                for finished in bar.task_ids:
                    bar.remove_task(finished)
                bar.add_task(safe(task), total=total or None)
            bar.update(bar.task_ids[0], completed=done)

        yield update
