"""The picture in a host's viewport. A worker compiles, draws and picks, so the host never waits."""

import math
import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np

from real2sim.compute.devices import Device
from real2sim.editor.colouring import Colouring
from real2sim.editor.notices import Notice, Notify, failure
from real2sim.editor.pace import Pace
from real2sim.editor.pictures import Hit, Picture, Request, Status
from real2sim.render.interface import Presenter, on_host
from real2sim.render.select import INSTALL_GSPLAT, NO_DEVICE, cuda_problem, open_presenter
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import transform_points
from real2sim.scene.provenance import Recolouring
from real2sim.scene.snapshot import Snapshot
from real2sim.scene.trust import TrustColouring

REST = 0.05
"""Seconds for which a small picture stands unchanged, before it is drawn again at full size."""
_PICK_PIXELS = 1280 * 720


class Viewport:
    def __init__(
        self, notify: Notify, *, device: Device | str = Device.AUTO, cuda_advice: str = INSTALL_GSPLAT
    ) -> None:
        """`cuda_advice` says how this host's user installs gsplat."""
        self.status = Status("starting", "Starting the renderer. The first time, it compiles its kernels.")
        self.colouring = Colouring.APPEARANCE
        """It holds from the next `show`."""
        self._notify, self._device, self._cuda_advice = notify, Device(device), cuda_advice
        self._wake = threading.Condition()
        self._request: Request | None = None
        self._picks: deque[tuple[Request, float, float, Future[Hit]]] = deque()
        self._pictures: deque[Picture] = deque(maxlen=1)
        self._failures: deque[Notice] = deque(maxlen=1)
        self._said: Notice | None = None
        self._closed = False

        # The worker's own. A moving camera redraws everything, and a moving actor only its surroundings.
        self._presenter: Presenter | None = None
        self._drawn: Request | None = None
        self._drawn_through: Lens | None = None
        self._provenance, self._trust = Recolouring(), TrustColouring()
        self._camera_pace, self._scene_pace = Pace(), Pace()
        self._worker = threading.Thread(target=self._work, name="real2sim-viewport", daemon=True)
        self._worker.start()

    def show(self, snapshot: Snapshot | None, view: View, occluder: Any = None) -> None:
        """Call it every frame: only a change is drawn, and only the newest. See `Presenter.present`.

        An `occluder` counts as unchanged for as long as it is the same object.
        """
        request, last = Request(snapshot, view, occluder, self.colouring), self._request
        if not (last and request.has_view_of(last) and request.has_scene_of(last)):
            with self._wake:
                self._request = request
                self._wake.notify()

    def poll(self) -> Picture | None:
        """The newest picture, once."""
        if self._failures and (notice := self._failures.pop()) != self._said:
            self._said = notice
            self._notify(notice)
        return self._pictures.pop() if self._pictures else None

    def pick(self, x: float, y: float) -> Future[Hit]:
        """What was last asked for shows at that place, from 0 to 1 from the top left. A mesh hides splats."""
        hit: Future[Hit] = Future()
        with self._wake:
            if self._request and not self._closed and 0 <= x < 1 and 0 <= y < 1:
                self._picks.append((self._request, x, y, hit))
                self._wake.notify()
            else:
                hit.set_result(Hit())
        return hit

    def close(self) -> None:
        """It waits for the picture or the compilation that is under way."""
        with self._wake:
            self._closed = True
            self._wake.notify()
        self._worker.join()
        while self._picks:
            self._picks.pop()[-1].set_result(Hit())
        self._pictures.clear()
        self._presenter = self._request = self._drawn = None

    def _work(self) -> None:
        try:
            self._start()
        except Exception as error:
            self._failures.append(notice := failure(error))
            self.status = Status("cpu", f"Nothing can be drawn: {notice.text}")
        while self._wait():
            try:
                if self._picks:
                    self._answer(*self._picks.popleft())
                elif request := self._request:
                    self._draw(request)
            except Exception as error:
                self._failures.append(failure(error))

    def _wait(self) -> bool:
        """Until there is something to do. False once closed."""
        rested = time.monotonic() + REST
        with self._wake:
            while not (self._closed or self._picks) and self._request is self._drawn:
                if self._drawn is None or self._drawn_through == self._drawn.view.lens:
                    self._wake.wait()
                elif (left := rested - time.monotonic()) > 0:
                    self._wake.wait(left)
                else:
                    break
            return not self._closed

    def _start(self) -> None:
        if self._device is Device.CPU:
            reason = "that device was chosen; choose auto to use CUDA where it works"
        elif (problem := cuda_problem()) == NO_DEVICE:
            reason = f"{problem}; CUDA needs an NVIDIA GPU and its driver"
        else:
            reason = (problem or "").replace(INSTALL_GSPLAT, self._cuda_advice)
        presenter = open_presenter(Device.CPU if reason else Device.CUDA)
        presenter.present(Snapshot(()), View(Lens(8, 8, 8, 8, 4, 4), np.eye(4)))
        self._presenter = presenter
        self.status = (
            Status("cpu", f"Drawing on the CPU, because {reason}.")
            if reason
            else Status("cuda", "Drawing on CUDA, with gsplat.")
        )
        if reason and self._device is Device.CUDA:
            self._failures.append(Notice("warning", self.status.text))

    def _draw(self, request: Request) -> None:
        before, through, full = self._drawn, self._drawn_through, request.view.lens
        # If this fails, it is not tried again.
        self._drawn, self._drawn_through = request, full
        if request.snapshot is None or self._presenter is None:
            self._pictures.append(
                Picture(np.zeros((full.height, full.width, 4), np.uint8), request.view, None)
            )
            return
        pace = None
        if before is not None and before is not request:
            pace = self._scene_pace if request.has_view_of(before) else self._camera_pace
        lens, started = pace.lens(full) if pace else full, time.perf_counter()
        snapshot = request.snapshot
        if request.colouring is Colouring.PROVENANCE:
            snapshot = self._provenance.tinted(snapshot)
        elif request.colouring is Colouring.TRUST:
            snapshot = self._trust.tinted(snapshot, request.view.world_from_camera[:3, 3])
        pixels = self._presenter.present(snapshot, replace(request.view, lens=lens), request.occluder)
        # The first picture at a new size keeps nothing of the last, so it says little about the next.
        if pace and (lens == through or pace is self._camera_pace):
            pace.record(full, time.perf_counter() - started)
        self._drawn_through = lens
        self._pictures.append(Picture(pixels, request.view, request.snapshot))

    def _answer(self, request: Request, x: float, y: float, hit: Future[Hit]) -> None:
        found = Hit()
        try:
            if self._presenter and request.snapshot:
                found = _hit(self._presenter, request.snapshot, request, x, y)
        finally:
            if not hit.cancelled():
                hit.set_result(found)


def _hit(presenter: Presenter, snapshot: Snapshot, request: Request, x: float, y: float) -> Hit:
    full = request.view.lens
    lens = full.downscaled(max(1.0, math.sqrt(full.width * full.height / _PICK_PIXELS)))
    frame = presenter.render(snapshot, replace(request.view, lens=lens), labels=True)
    assert frame.depth is not None and frame.instance is not None

    def under(image: np.ndarray) -> float:
        return image[int(y * image.shape[0]), int(x * image.shape[1])]

    depth = under(frame.depth)
    if not depth or (request.occluder is not None and 0 < under(on_host(request.occluder)) < depth):
        return Hit()
    in_camera = depth * lens.rays(np.array([x * lens.width, y * lens.height]))
    return Hit(int(under(frame.instance)), transform_points(request.view.world_from_camera, in_camera))
