"""What one camera sees at one instant, and its labels, each worked out when it is first asked for."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from real2sim.render.interface import Frame
from real2sim.scene.cameras import Exposure, View
from real2sim.scene.provenance import decoded
from real2sim.scene.snapshot import Snapshot
from real2sim.sensors.boxes import Bounds, Box, ImageBox, share_in_view
from real2sim.sensors.classes import EGO, class_image
from real2sim.sensors.flow import Flow, Sight, flow_between
from real2sim.sensors.mounts import CameraMount
from real2sim.support.arrays import Array

if TYPE_CHECKING:
    from real2sim.sensors.suite import Moment

_READ_NOISE = 0.15
"""The variance of a black pixel, as a share of a middle grey one's."""
_DARKEST_BODY = 0.2
_SLACK = 1.0
"""Metres by which an actor's Gaussians may reach beyond its box."""


@dataclass(frozen=True, eq=False)
class Picture:
    """Arrays are [H, W] or [H, W, C]. Where the camera sees its own vehicle, labels are 0."""

    camera: str
    view: View
    _moment: "Moment" = field(repr=False)
    _mount: CameraMount = field(repr=False)
    _frame: Frame = field(repr=False)
    """Before noise and the vehicle's body."""

    @property
    def time(self) -> float:
        return self._moment.time

    @cached_property
    def rgb(self) -> Array:
        """[H, W, 3] uint8."""
        mount = self._mount
        rgb = mount.painted(self._frame.rgb, max(self._moment.weather.daylight, _DARKEST_BODY))
        if not mount.noise:
            return rgb
        # Photons arrive at random, so the variance grows with the light.
        levels = np.linspace(0, 2, 256, dtype=np.float32)
        spread = 255 * mount.noise * np.sqrt(_READ_NOISE + (1 - _READ_NOISE) * levels)
        grain = self._moment.random(self.camera).standard_normal(rgb.shape, np.float32)
        return cv2.add(grain * cv2.LUT(rgb, spread), rgb, dtype=cv2.CV_8U).reshape(rgb.shape)

    @property
    def mask(self) -> Array:
        """bool: where the camera sees its own vehicle, or nothing."""
        return self._mount.mask

    @cached_property
    def alpha(self) -> Array:
        """float32: how much of each pixel the Gaussians cover."""
        return self._clear_of_body(self._labelled.alpha)

    @cached_property
    def depth(self) -> Array:
        """float32 metres along the axis, or along the ray of a fisheye or f-theta lens, and 0 for the sky."""
        return self._clear_of_body(self._labelled.depth)

    @cached_property
    def instance(self) -> Array:
        """uint16: `Box.instance`, and 0 for no actor."""
        return self._clear_of_body(self._labelled.instance)

    @cached_property
    def classes(self) -> Array:
        """uint8 indices into `CLASSES`."""
        labels = {box.instance: box.label for box in self._moment.boxes}
        classes = class_image(
            self.view, self.depth, self.instance, labels, self._moment.sensors.scene.ground()
        )
        classes.ravel()[self._mount.hidden] = EGO
        for part in self._snapshot.parts:
            if part.cabin and not part.shadow:
                classes[self.instance == part.instance] = EGO
        return classes

    @cached_property
    def normals(self) -> Array:
        """[H, W, 3] float32 unit vectors, with x right, y down and z ahead, and 0 for the sky."""
        tools = self._moment.tools
        return self._clear_of_body(
            tools.normals.draw(tools.renderer, self._snapshot, self.view, self._labelled)
        )

    @cached_property
    def provenance(self) -> Array:
        """uint8: 1 for what was observed, 2 mirrored, 3 inferred, and 0 for the sky."""
        return self._clear_of_body(decoded(self._coded(self._moment.tools.recolouring.coded(self._snapshot))))

    @cached_property
    def trust(self) -> Array:
        """uint8: 255 for what was recorded from about there, down to 0 for what never was."""
        greys = self._moment.tools.trust.coded(self._snapshot, self.view.world_from_camera[:3, 3])
        return self._clear_of_body(self._coded(greys)[..., 0].copy())

    @cached_property
    def boxes(self) -> tuple[ImageBox, ...]:
        """The actors that lie in the picture, hidden or not."""
        return tuple(filter(None, map(self._image_box, self._moment.boxes)))

    def flow_to(self, other: "Picture") -> Flow:
        """To a picture of the same scene, by any camera, earlier or later."""
        flow = flow_between(self._sight, other._sight)
        return Flow(self._clear_of_body(flow.vectors), self._clear_of_body(flow.visible))

    @cached_property
    def _snapshot(self) -> Snapshot:
        return self._moment.seen_by(self.view)

    @cached_property
    def _labelled(self) -> Frame:
        if self._frame.depth is not None:
            return self._frame
        return self._moment.tools.renderer.render(self._snapshot, self.view, labels=True)

    @cached_property
    def _sight(self) -> Sight:
        depth = self.depth.copy() if len(self._mount.hidden) else self.depth
        depth.ravel()[self._mount.hidden] = 1e-3
        return Sight(self._snapshot, self.view, depth, self.instance)

    def _clear_of_body(self, image: Array | None) -> Array:
        assert image is not None
        if len(self._mount.hidden):
            image = image.copy()
            image.reshape(self.mask.size, -1)[self._mount.hidden] = 0
        return image

    def _coded(self, snapshot: Snapshot) -> Array:
        return self._moment.tools.renderer.render(snapshot, replace(self.view, exposure=Exposure())).rgb

    def _image_box(self, box: Box) -> ImageBox | None:
        length, width, height = (side + 2 * _SLACK for side in box.size)
        around = replace(box, size=(length, width, height))
        if not (share_in_view(around, self.view) or (self.instance == box.instance).any()):
            return None
        alone = Snapshot(tuple(part for part in self._snapshot.parts if part.instance == box.instance))
        visible = self.instance == box.instance
        whole = visible | (self._moment.tools.renderer.render(alone, self.view, labels=True).instance != 0)
        if not (full := _bounds(whole)):
            return None
        pixels = int(np.count_nonzero(visible))
        occlusion = 1 - pixels / int(np.count_nonzero(whole))
        return ImageBox(box, _bounds(visible), full, pixels, occlusion, 1 - share_in_view(box, self.view))


def drawn_colour(picture: Picture) -> Array:
    """[H, W, 3] uint8, before noise and the vehicle's body."""
    return picture._frame.rgb


def recoloured(picture: Picture, rgb: Array) -> Picture:
    """With another `drawn_colour`."""
    return replace(picture, _frame=replace(picture._labelled, rgb=rgb))


def _bounds(mask: Array) -> Bounds | None:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return (left, top, left + width, top + height) if width else None
