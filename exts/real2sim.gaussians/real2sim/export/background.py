"""Work that overlaps with rendering, in bounded memory."""

from collections import deque
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from threading import Thread
from types import TracebackType
from typing import Self

from real2sim.compute.errands import Errand, start_runner


class Background:
    """Runs jobs on threads of its own, in order if there is one. Leaving the block waits for all of them.

    `submit` waits while too many are pending, and raises the error of any earlier job.
    """

    def __init__(self, threads: int) -> None:
        self._queue: SimpleQueue[Errand | None] = SimpleQueue()
        self._runners: list[Thread] = []
        self._pending: deque[Errand] = deque()
        self._threads, self._limit = threads, 2 * threads + 2

    def submit(self, job: Callable[..., object], *arguments: object) -> None:
        while self._pending and (self._pending[0].is_done() or len(self._pending) >= self._limit):
            self._pending.popleft().finish()
        if len(self._runners) < self._threads:
            self._runners.append(start_runner(self._queue, "real2sim-output"))
        self._pending.append(errand := Errand(partial(job, *arguments)))
        self._queue.put(errand)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for _ in range(self._threads):
            self._queue.put(None)
        while self._runners:
            self._runners.pop().join()
        while self._pending and error is None:
            self._pending.popleft().finish()
