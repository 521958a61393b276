"""Work for another thread, for callers that hand over hundreds a second.

Ctrl-C can leave a lock of `concurrent.futures` held, after which the program never ends. It cannot do that to
the plain locks and queues used here.
"""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Lock, Thread


class Errand:
    def __init__(self, work: Callable[[], object]) -> None:
        self._work: Callable[[], object] | None = work
        self._running = Lock()
        self._outcome: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(self) -> None:
        error = None
        with self._running:
            try:
                if work := self._work:
                    work()
            except BaseException as raised:
                error = raised
            work = self._work = None
        self._outcome.put(error)

    def is_done(self) -> bool:
        return not self._outcome.empty()

    def finish(self) -> None:
        """Wait for it, once, and raise what it raised."""
        if error := self._outcome.get():
            raise error

    def withdraw(self) -> None:
        """Afterwards it has either ended, or will never start."""
        with self._running:
            self._work = None


def start_runner(errands: SimpleQueue[Errand | None], name: str) -> Thread:
    """A thread that runs them in turn, until it takes a None."""

    def serve() -> None:
        for errand in iter(errands.get, None):
            errand.run()

    (thread := Thread(target=serve, name=name, daemon=True)).start()
    return thread
