"""The picture in a host's viewport. A worker compiles, draws and picks, so the host never waits."""

import math
import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np
from pxr import Usd

from real2sim.compute.devices import Device
from real2sim.editor.colouring import Colouring, Legend
from real2sim.editor.drawing import Drawing
from real2sim.editor.editor import Editor
from real2sim.editor.notices import Notice, Notify, failure
from real2sim.editor.pace import Pace
from real2sim.editor.pictures import NO_EXTRAS, Extras, Hit, Picture, Request, Status
from real2sim.render.interface import Presenter, on_host
from real2sim.render.select import INSTALL_GSPLAT, NO_DEVICE, cuda_problem, open_presenter
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import transform_points
from real2sim.scene.snapshot import Snapshot

REST = 0.05
"""Seconds for which a small picture stands unchanged, before it is drawn again at full size."""
_LONGER_REST = 5
"""Times that, for weather and labels, whose full picture would hold up the next step of a drag."""
_PICK_PIXELS = 1280 * 720


class Viewport:
    def __init__(
        self, notify: Notify, *, device: Device | str = Device.AUTO, cuda_advice: str = INSTALL_GSPLAT
    ) -> None:
        """`cuda_advice` says how this host's user installs gsplat."""
        self.status = Status("starting", "Starting the renderer. The first time, it compiles its kernels.")
        self.colouring = Colouring.APPEARANCE
        self.boxes = False
        """Whether the actors' boxes are drawn. This and the colouring hold from the next `follow`."""
        self.legend = Legend()
        """That of the last picture that `poll` gave."""
        self._notify, self._device, self._cuda_advice = notify, Device(device), cuda_advice
        self._wake = threading.Condition()
        self._request: Request | None = None
        self._picks: deque[tuple[Request, float, float, Future[Hit]]] = deque()
        self._pictures: deque[Picture] = deque(maxlen=1)
        self._failures: deque[Notice] = deque(maxlen=1)
        self._said: Notice | None = None
        self._closed = False

        # The worker's own. A moving camera redraws everything, and a moving actor only its surroundings.
        self._drawing: Drawing | None = None
        self._drawn: Request | None = None
        self._drawn_through: Lens | None = None
        self._camera_pace, self._scene_pace, self._extras_pace = Pace(), Pace(), Pace()
        self._worker = threading.Thread(target=self._work, name="real2sim-viewport", daemon=True)
        self._worker.start()

    def follow(
        self, editor: Editor, view: View, occluder: Any = None, camera: Usd.Prim | None = None
    ) -> None:
        """`show` the editor's scene, reading only what the colouring needs. The view moves with `camera`."""
        readings, colouring = editor.readings, self.colouring
        occluder = None if colouring.measures else occluder
        # Where the host's picture shows through ours, it has the walls, lit like any other mesh.
        if (snapshot := readings.snapshot(walls=occluder is None)) is None:
            self.show(None, view)
            return
        extras = Extras(
            readings.conditions() if colouring is Colouring.APPEARANCE else None,
            readings.instant() if colouring.measures or self.boxes else None,
            readings.drift(camera) if colouring is Colouring.FLOW else None,
            self.boxes,
        )
        self.show(snapshot, view, occluder, extras)

    def show(
        self, snapshot: Snapshot | None, view: View, occluder: Any = None, extras: Extras = NO_EXTRAS
    ) -> None:
        """Call it every frame: only a change is drawn, and only the newest. See `Presenter.present`.

        An `occluder` counts as unchanged for as long as it is the same object.
        """
        snapshot = snapshot and snapshot.seen_from(view.world_from_camera[:3, 3])
        request, last = Request(snapshot, view, occluder, self.colouring, extras), self._request
        if not (last and request.has_view_of(last) and request.has_scene_of(last)):
            with self._wake:
                self._request = request
                self._wake.notify()

    def poll(self) -> Picture | None:
        """The newest picture, once."""
        if self._failures and (notice := self._failures.pop()) != self._said:
            self._said = notice
            self._notify(notice)
        if not self._pictures:
            return None
        self.legend = (picture := self._pictures.pop()).legend
        return picture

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
        self._drawing = self._request = self._drawn = None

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
        rested = time.monotonic() + REST * (_LONGER_REST if self._drawn and not self._drawn.plain else 1)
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
        presenter = open_presenter(device := Device.CPU if reason else Device.CUDA)
        presenter.present(Snapshot(()), View(Lens(8, 8, 8, 8, 4, 4), np.eye(4)))
        self._drawing = Drawing(presenter, device)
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
        if request.snapshot is None or self._drawing is None:
            self._pictures.append(
                Picture(np.zeros((full.height, full.width, 4), np.uint8), request.view, None)
            )
            return
        pace = None
        if before is not None and before is not request:
            pace = self._scene_pace if request.has_view_of(before) else self._camera_pace
            pace = pace if request.plain else self._extras_pace
        lens, started = pace.lens(full) if pace else full, time.perf_counter()
        pixels, legend = self._drawing.draw(request, request.snapshot, replace(request.view, lens=lens))
        # The first picture at a new size keeps nothing of the last, so it says little about the next.
        if pace and (lens == through or pace is not self._scene_pace):
            pace.record(full, time.perf_counter() - started)
        self._drawn_through = lens
        self._pictures.append(Picture(pixels, request.view, request.snapshot, legend))

    def _answer(self, request: Request, x: float, y: float, hit: Future[Hit]) -> None:
        found = Hit()
        try:
            if self._drawing and request.snapshot:
                found = _hit(self._drawing.presenter, request.snapshot, request, x, y)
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
