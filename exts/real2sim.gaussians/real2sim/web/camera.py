"""A tab's camera, which the user orbits or which rides with one of the scene's."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from real2sim.editor.editor import Editor
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import rigid
from real2sim.support.arrays import Array
from real2sim.web.framing import FIELD_OF_VIEW, Orbit, behind_the_rig, close_up, overview
from real2sim.web.inbox import Inbox, Request
from real2sim.web.screen import Frame, is_inset

MAX_PIXELS = 2560 * 1440
_PIVOT_AHEAD = 12.0
"""Metres in front of a rig camera, for when the user starts to orbit from it."""
_NEAREST_PIVOT = 1.0
"""Metres. Scrolling any nearer pushes the pivot on."""
_SAME_PLACE = 0.02
_REMEMBERED = 600
"""Poses sent to a tab, any of which it may still be about to report as its own."""


@dataclass(frozen=True, eq=False)
class _Report:
    """What a tab says of its camera."""

    view: View
    pivot: Array

    @classmethod
    def of(cls, camera: viser.CameraHandle) -> "_Report":
        width, height = max(camera.image_width, 1), max(camera.image_height, 1)
        focal = height / 2 / math.tan(camera.fov / 2)
        lens = Lens(width, height, focal, focal, width / 2, height / 2)
        lens = lens.downscaled(max(1.0, math.sqrt(width * height / MAX_PIXELS)))
        pose = rigid(Rotation.from_quat(camera.wxyz, scalar_first=True), camera.position)
        return cls(View(lens, pose), camera.look_at.copy())


class Camera:
    def __init__(self, client: viser.ClientHandle, editor: Editor, inbox: Inbox) -> None:
        self.rig: str | None = None
        """The scene's camera that it rides with."""
        self.frame: Frame | None = None
        """The part of the view that this rig camera sees."""
        self._client, self._editor = client, editor
        self._report = _Report.of(client.camera)
        self.view = self.drawn = self._report.view
        """The page's own, and the one to draw. A lens that the page cannot have fills only `frame`."""
        self._sent: deque[Array] = deque(maxlen=_REMEMBERED)
        self._arrived = False
        client.camera.min_orbit_distance = _NEAREST_PIVOT

        @client.camera.on_update
        async def _(camera: viser.CameraHandle) -> None:
            report = _Report.of(camera)
            inbox.post(Request(lambda: self._take(report), self, passive=True))

    def look_through(self, rig: str | None) -> None:
        """None orbits, from where the camera is now."""
        if self.rig and not rig:
            self._send(Orbit(self.view.world_from_camera[:3, 3], self._report.pivot))
        self.rig, self.frame, self._arrived = rig, None, False
        self._sent.clear()

    def reset(self) -> None:
        if scene := self._editor.scene:
            self.look_through(None)
            self._send(overview(scene, self._editor.playback.time))

    def focus(self) -> None:
        if actor := self._editor.selection:
            self.look_through(None)
            self._send(close_up(actor, self._editor.playback.time, self.view.world_from_camera[:3, 3]))

    def focus_on_rig(self) -> None:
        if (scene := self._editor.scene) and scene.sensor_prims:
            self.look_through(None)
            self._send(behind_the_rig(scene, self._editor.playback.time))

    def in_picture(self, x: float, y: float) -> tuple[float, float]:
        """Where a place on the page is in what is drawn. Both run from 0 to 1."""
        left, top, right, bottom = self.frame if self.frame and is_inset(self.drawn.lens) else (0, 0, 1, 1)
        return (x - left) / (right - left), (y - top) / (bottom - top)

    def update(self) -> None:
        scene = self._editor.scene
        if scene and self.rig and self.rig not in scene.camera_names:  # Another rig has taken its place.
            self.look_through(None)
        self.view = self.drawn = self._report.view
        if not (scene and self.rig):
            return
        # One that cannot be read is reported once, and left.
        name, self.rig, self.frame = self.rig, None, None
        seen = scene.view(name, self._editor.playback.time)
        lens, self.frame = (_fitting if seen.lens.bends else _enclosing)(seen.lens, self.view.lens)
        self.rig, self.view = name, replace(seen, lens=lens)
        self.drawn = self.view
        if is_inset(seen.lens):
            left, top, right, bottom = self.frame
            size = max(1, round((right - left) * lens.width)), max(1, round((bottom - top) * lens.height))
            self.drawn = replace(seen, lens=seen.lens.resized(*size))
        _, down, forward, eye = seen.world_from_camera[:3].T
        orbit = Orbit(eye, eye + _PIVOT_AHEAD * forward, 2 * math.atan(lens.height / 2 / lens.fy), -down)
        placed = np.array([*orbit.eye, *orbit.pivot, orbit.field_of_view])
        if not self._sent or not np.array_equal(placed, self._sent[-1]):
            self._sent.append(placed)
            self._send(orbit)

    def _take(self, report: _Report) -> None:
        self._report = report
        if not (self.rig and self._sent):
            return
        placed = np.array([*report.view.world_from_camera[:3, 3], *report.pivot])
        if np.abs(np.array(self._sent)[:, :6] - placed).max(axis=1).min() < _SAME_PLACE:
            self._arrived = True
        elif self._arrived:  # The user has pulled it away.
            self.rig, self.frame = None, None
            self._client.camera.up_direction = (0.0, 0.0, 1.0)

    def _send(self, orbit: Orbit) -> None:
        camera = self._client.camera
        with self._client.atomic():
            camera.position, camera.look_at = orbit.eye, orbit.pivot
            camera.up_direction, camera.fov = orbit.up, orbit.field_of_view
        self._report = _Report.of(camera)


def _fitting(rig: Lens, tab: Lens) -> tuple[Lens, Frame]:
    """A lens to orbit with, and the largest frame of the rig's shape."""
    focal, scale = tab.cy / math.tan(FIELD_OF_VIEW / 2), min(tab.width / rig.width, tab.height / rig.height)
    across, down = scale * rig.width / tab.width / 2, scale * rig.height / tab.height / 2
    return replace(tab, fx=focal, fy=focal), (0.5 - across, 0.5 - down, 0.5 + across, 0.5 + down)


def _enclosing(rig: Lens, tab: Lens) -> tuple[Lens, Frame]:
    """The centred lens of a tab's size, as its gizmos need, that just holds all that `rig` sees."""
    corners = rig.rays(np.array([[0.0, 0.0], [rig.width, rig.height]]))[:, :2]
    focal = float(np.min((tab.cx, tab.cy) / np.abs(corners).max(axis=0)))
    left, top, right, bottom = (0.5 + corners * focal / (tab.width, tab.height)).ravel()
    return replace(tab, fx=focal, fy=focal), (left, top, right, bottom)
