"""Serves the editor until it is told to stop."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from real2sim.compute.devices import Device, warp_device
from real2sim.support.progress import Progress, silent
from real2sim.web.desk import Desk
from real2sim.web.server import Server, listen


@dataclass(frozen=True)
class Viewing:
    url: str
    saved: tuple[Path, ...]
    """The layers that were saved from the page."""
    unsaved_edits: Path | None
    """Where the edits went that had not been saved at the end."""


def _announce(url: str) -> None:
    print(
        f"Open {url} in a browser. Ctrl-C ends it, and keeps any unsaved edits.", file=sys.stderr, flush=True
    )


def view_scene(
    scene: Path | str,
    output: Path | str | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    device: Device | str = Device.AUTO,
    ready: Callable[[str], object] = _announce,
    stop: threading.Event | None = None,
    progress: Progress = silent,
) -> Viewing:
    """Edit a scene, a splat file or a mesh in a browser, until Ctrl-C or until `stop` is set.

    `output` is the layer that Save writes, by default a new one in the current folder. `ready` is given the
    page's address once it is served.
    """
    stopping, hurrying = stop or threading.Event(), threading.Event()
    warp_device(device)

    def run() -> Viewing:
        with ExitStack() as stack:
            listener = stack.enter_context(listen(host, port))
            desk = stack.enter_context(closing(Desk(Path(scene), Path(output) if output else None, device)))
            server = Server(listener)
            stack.callback(server.stop)
            try:
                desk.serve(server)
                ready(server.url)
                while not stopping.is_set():
                    desk.tick()
            finally:
                unsaved_edits = desk.finish(hurrying, progress)
            return Viewing(server.url, tuple(desk.saver.saved), unsaved_edits)

    # Python raises Ctrl-C in the main thread, wherever that is. In another, no edit or save is cut in half.
    with ThreadPoolExecutor(1, "real2sim-editor") as pool:
        running = pool.submit(run)
        while not running.done():
            try:
                wait([running], timeout=0.2)
            except KeyboardInterrupt:
                (hurrying if stopping.is_set() else stopping).set()
        return running.result()
