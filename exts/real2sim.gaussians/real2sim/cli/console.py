"""What a command shows while it runs. All of it goes to stderr: stdout is for the result."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from real2sim.compute.descriptors import STDERR, STDOUT, redirected
from real2sim.support.progress import Progress

_FIRST_LINE_AFTER = 2.0
_LINE_INTERVAL = 10.0
"""Seconds, for progress without a terminal."""


@contextmanager
def working_console() -> Iterator[Progress]:
    """Show progress and warnings, and send anything that a library prints to stderr."""
    logger, handler = logging.getLogger("real2sim"), _WarningLines()
    logger.addHandler(handler)
    sys.stdout.flush()
    try:
        with redirected(STDOUT, STDERR), redirect_stdout(sys.stderr):
            if sys.stderr.isatty():
                with _bars() as progress:
                    yield progress
            else:
                yield ProgressLines()
    finally:
        logger.removeHandler(handler)


class ProgressLines:
    """A `Progress` for log files: an occasional line, and none for a phase that is over at once."""

    def __init__(self) -> None:
        self._phase: str | None = None
        self._began = self._first_fraction = self._next_line = 0.0

    def __call__(self, phase: str, fraction: float) -> None:
        now = time.monotonic()
        # The pace is timed from a phase's first advance, since kernels may compile before it.
        if phase != self._phase or not self._first_fraction:
            self._phase, self._began, self._first_fraction = phase, now, fraction
            self._next_line = now + _FIRST_LINE_AFTER
        if now >= self._next_line and self._first_fraction < fraction < 1:
            self._next_line = now + _LINE_INTERVAL
            left = round((now - self._began) * (1 - fraction) / (fraction - self._first_fraction))
            print(f"{phase}: {fraction:.0%}, {left // 60}:{left % 60:02d} left", file=sys.stderr, flush=True)


class _WarningLines(logging.Handler):
    """Says each thing once, however often a command opens the file that it is about."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (line := f"{record.levelname.lower()}: {record.getMessage()}") not in self._said:
            self._said.add(line)
            # Looked up each time, because the bars replace sys.stderr to keep lines above themselves.
            print(line, file=sys.stderr, flush=True)


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    bars = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=4,
    )

    def show(phase: str, fraction: float) -> None:
        if not bars.tasks:
            bars.start()
        elif bars.tasks[-1].description != phase:
            bars.update(bars.task_ids[-1], completed=1.0)
        if not bars.tasks or bars.tasks[-1].description != phase:
            bars.add_task(phase, total=1.0)
        bars.update(bars.task_ids[-1], completed=fraction)

    try:
        yield show
    finally:
        if bars.tasks:
            bars.stop()
