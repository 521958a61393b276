"""What stays the same for a sensor from frame to frame: its beams, its noise, and what hides its view."""

from dataclasses import dataclass, replace

import numpy as np
from pxr import Tf, Usd

from real2sim.compute.devices import start_warp
from real2sim.scene.beams import BeamRays, Beams
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens, pixel_rays
from real2sim.scene.model import Mesh
from real2sim.scene.poses import transform_points
from real2sim.scene.rigs import mask_on
from real2sim.stage.cameras import read_mask, read_noise, read_view
from real2sim.stage.lidars import read_beams
from real2sim.stage.rigs import is_in_a_rig, own_body
from real2sim.stage.space import without_scale, world_from_prim
from real2sim.support.arrays import Array

_BODY_GREYS = 18, 60
"""Of the vehicle's own body, where it faces sideways and up."""
_MAX_KEPT = 256


@dataclass(frozen=True, eq=False)
class CameraMount:
    mask: Array
    """[H, W] bool: where it sees its own vehicle, or nothing."""
    hidden: Array
    """[M] the flat indices of the pixels that are painted over. A recorded camera has none."""
    greys: Array
    """[M] uint8: what they show by day."""
    noise: float = 0.0

    def painted(self, rgb: Array, light: float = 1.0) -> Array:
        if len(self.hidden):
            rgb = rgb.copy()
            greys = (light * self.greys).astype(rgb.dtype)
            for channel in range(3):  # Sooner than a row for each pixel.
                rgb.reshape(-1)[channel::3][self.hidden] = greys
        return rgb


class Mounts:
    """They are kept until a sensor, or anything else on the same vehicle, is edited."""

    def __init__(self, stage: Usd.Stage) -> None:
        self._cameras: dict[tuple[Usd.Prim, Lens], CameraMount] = {}
        self._lidars: dict[Usd.Prim, tuple[Beams, BeamRays]] = {}
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._on_change, stage)

    def camera(self, prim: Usd.Prim, view: View, time_s: float) -> CameraMount:
        if (key := (prim, view.lens)) not in self._cameras:
            if len(self._cameras) >= _MAX_KEPT:  # A camera that zooms has a new lens in each frame.
                self._cameras.clear()
            if (drawn := read_mask(prim)) is not None:
                drawn = _refitted(drawn, read_view(prim, time_s, None).lens, view.lens)
            mount = camera_mount(view.lens, view.world_from_camera, own_body(prim, time_s), drawn)
            painted = slice(None if is_in_a_rig(prim) else 0)
            self._cameras[key] = CameraMount(
                mount.mask, mount.hidden[painted], mount.greys[painted], read_noise(prim)
            )
        return self._cameras[key]

    def lidar(self, prim: Usd.Prim, time_s: float) -> tuple[Beams, BeamRays]:
        """Its beams, and those of their rays that clear its vehicle."""
        if prim not in self._lidars:
            beams, pose = read_beams(prim), without_scale(world_from_prim(prim, time_s))
            self._lidars[prim] = beams, rays_past(beams, pose, own_body(prim, time_s))
        return self._lidars[prim]

    def _on_change(self, notice: Usd.Notice.ObjectsChanged, _: Usd.Stage) -> None:
        prims = {*(prim for prim, _ in self._cameras), *self._lidars}
        carriers = {prim.GetPath().GetParentPath() for prim in prims}
        changed = (*notice.GetResyncedPaths(), *notice.GetChangedInfoOnlyPaths())
        if not all(prims) or any(path.HasPrefix(carrier) for path in changed for carrier in carriers):
            self._cameras.clear()
            self._lidars.clear()


def camera_mount(lens: Lens, world_from_camera: Array, body: Mesh | None, drawn: Array | None) -> CameraMount:
    """Of a camera on `body`, in any frame with z up. `drawn` is a `RigCamera.mask`."""
    mask, greys = mask_on(drawn, lens), np.zeros(lens.width * lens.height, np.uint8)
    if body:
        normals = _normals(body, world_from_camera, np.zeros(3), pixel_rays(lens).reshape(-1, 3))
        met = normals.any(axis=1)
        greys[met] = np.interp(normals[met] @ world_from_camera[2, :3], (0, 1), _BODY_GREYS)
        mask |= met.reshape(mask.shape)
    mask.flags.writeable = False
    return CameraMount(mask, np.flatnonzero(mask), greys[mask.ravel()])


def rays_past(beams: Beams, world_from_lidar: Array, body: Mesh | None) -> BeamRays:
    """Those that clear `body`, outside the blind arcs."""
    rays = beams.rays.select(~beams.is_blind(beams.rays))
    if body is None or not len(rays.rings):
        return rays
    return rays.select(
        np.count_nonzero(_normals(body, world_from_lidar, rays.origins, rays.directions), 1) == 0
    )


def _refitted(mask: Array, own: Lens, lens: Lens) -> Array:
    """For a picture of another shape, which sees more or less above and below. Edge rows go on outward."""
    span = own.height * lens.fy / own.fy
    if abs(span - lens.height) < 0.5:
        return mask
    shares = (np.arange(lens.height) + 0.5 - lens.height / 2) / span + 0.5
    return mask.take(np.floor(shares * len(mask)).astype(int), axis=0, mode="clip")


def _normals(body: Mesh, world_from_sensor: Array, origins: Array, directions: Array) -> Array:
    start_warp()
    from real2sim.sensors.own_body import body_normals

    seen = replace(body, vertices=transform_points(np.linalg.inv(world_from_sensor), body.vertices))
    return body_normals(seen, origins, directions)
