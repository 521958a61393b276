"""All of the rig's cameras and LiDARs in one picture, drawn by a worker of its own."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor

from real2sim.compute.devices import Device
from real2sim.editor.editor import Editor
from real2sim.editor.instants import Instant
from real2sim.editor.live_sensors import LiveSensors
from real2sim.editor.notices import Notice, Notify, failure
from real2sim.editor.rig_form import NO_SENSORS, rig_cameras
from real2sim.export.tiles import tiled_frame
from real2sim.support.arrays import Array

REST = 0.25
"""Seconds for which a paused scene stands unchanged before it is measured, so that a drag is not slowed."""
_WIDTH = 1440
"""About the pixels across all the cameras."""


class SensorPreview:
    def __init__(self, notify: Notify, *, device: Device | str = Device.AUTO) -> None:
        self.status = ""
        """One line on what the last picture shows, or on why there is none."""
        self.has_picture = False
        """Whether the last picture should stay on show."""
        self._notify, self._sensors = notify, LiveSensors(Device(device))
        self._worker = ThreadPoolExecutor(1, "real2sim-preview")
        self._coming: Future[Array] | None = None
        self._asked: Instant | None = None
        self._seen: tuple[Instant | None, float] = None, 0.0
        """The editor's instant, and since when it has been."""
        self._said: Notice | None = None

    def follow(self, editor: Editor) -> Array | None:
        """Call it every frame while it is on show. It gives each new picture [H, W, 3] uint8 once."""
        if self._coming is not None:
            return self._collect(self._coming) if self._coming.done() else None
        if not (editor.scene and editor.scene.sensor_prims):
            self.status, self.has_picture, self._asked = NO_SENSORS, False, None
            return None
        if (instant := editor.readings.instant()) is not self._seen[0]:
            self._seen = instant, time.monotonic()
        rested = editor.playback.playing or time.monotonic() >= self._seen[1] + REST
        if instant and instant is not self._asked and rested:
            self.status = f"Measuring at {instant.time:.2f} s..."
            self._asked, self._coming = instant, self._worker.submit(self._draw, instant)
        return None

    def close(self) -> None:
        """It waits for the picture that is under way."""
        self._worker.shutdown()

    def _collect(self, done: Future[Array]) -> Array | None:
        assert self._asked is not None
        error = done.exception()
        self._coming, self.has_picture = None, error is None
        if error is None:
            self.status, self._said = f"As the sensors record it at {self._asked.time:.2f} s.", None
            return done.result()
        if (notice := failure(error)) != self._said:
            self._notify(notice)
        self.status, self._said = notice.text, notice
        return None

    def _draw(self, instant: Instant) -> Array:
        moment, pictures = self._sensors.at(instant), {}
        scene = moment.sensors.scene
        for name in (cameras := rig_cameras(scene)):
            lens = scene.view(name, instant.time).lens
            lens = lens.downscaled(max(1.0, lens.width * math.ceil(math.sqrt(len(cameras))) / _WIDTH))
            pictures[name] = moment.picture(name, size=(lens.width, lens.height))
        return tiled_frame(pictures, self._sensors.sweeps(instant), instant.boxes, moment.world_from_ego)
