"""How a camera moves while it takes a picture."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.cameras import View
from real2sim.sensors.weather.conditions import Carrier
from real2sim.support.arrays import Array


@dataclass(frozen=True, eq=False)
class CameraMotion:
    """[3] each, along the world's axes, in metres and radians a second."""

    velocity: Array
    spin: Array

    def drift(self, offsets: Array, velocities: Array) -> Array:
        """[N, 3] how fast points at `offsets` [N, 3] from the camera seem to it to move."""
        return velocities - self.velocity - np.cross(self.spin, offsets)


def motion_of(view: View, carrier: Carrier | None) -> CameraMotion:
    """A rolling shutter states its own. Any other camera stands, unless it rides on the ego."""
    axes, eye, seconds = (
        view.world_from_camera[:3, :3],
        view.world_from_camera[:3, 3],
        view.lens.readout_seconds,
    )
    if seconds and view.travel is not None:
        first, last = view.travel[0], view.travel[-1]
        turn = Rotation.from_matrix(last[:3, :3] @ first[:3, :3].T).as_rotvec()
        return CameraMotion(axes @ (last - first)[:3, 3] / seconds, axes @ turn / seconds)
    if not seconds and carrier and np.linalg.norm(arm := eye - carrier.position) <= carrier.reach:
        return CameraMotion(carrier.velocity + np.cross(carrier.spin, arm), np.array(carrier.spin))
    return CameraMotion(np.zeros(3), np.zeros(3))
