"""A rig as lines that a host can draw: where each sensor stands, and where it looks."""

from dataclasses import dataclass

import numpy as np

from real2sim.editor.rig_form import NO_SENSORS, rig_cameras
from real2sim.scene.beams import Beams
from real2sim.scene.lenses import Lens
from real2sim.scene.model import Mesh
from real2sim.scene.poses import transform_points
from real2sim.stage.lidars import read_beams
from real2sim.stage.read import SceneStage
from real2sim.stage.rigs import own_body
from real2sim.stage.space import without_scale, world_from_prim
from real2sim.support.arrays import Array

_CAMERA, _FISHEYE, _LIDAR, _BODY = (255, 225, 60), (255, 120, 220), (70, 220, 255), (235, 235, 235)
_FRUSTUM, _FAN, _RING = 0.9, 0.5, 0.3
"""Metres from a pinhole, a wider lens and a LiDAR to their lines."""
_WELD = 0.2
"""Metres within which a section's points become one, as a host draws each line on its own."""
_SECTIONS = ((1, 0.2), (1, 0.8), (2, 0.3), (2, 0.55), (0, 0.45))
"""The axes across which a body is cut, and where, as a share of its size."""


@dataclass(frozen=True, eq=False)
class Figure:
    """In the ego's frame."""

    name: str
    """The sensor's, or none for the vehicle."""
    colour: tuple[int, int, int]
    segments: Array
    """[N, 2, 3]."""
    name_at: Array


def outline_of(scene: SceneStage) -> tuple[Figure, ...]:
    ego_from_world, figures = np.linalg.inv(scene.world_from_ego(0.0)), []

    def add(name: str, colour: tuple[int, int, int], pose: Array, segments: Array, name_at: Array) -> None:
        placed = (transform_points(ego_from_world @ pose, points) for points in (segments, name_at))
        figures.append(Figure(name, colour, *placed))

    for name in rig_cameras(scene):
        view = scene.view(name, 0.0)
        colour, shape = (_FISHEYE, _fans) if view.lens.angular else (_CAMERA, _frustum)
        add(name, colour, view.world_from_camera, *shape(view.lens))
    for name in scene.lidar_names:
        prim = scene.lidar_prim(name)
        add(name, _LIDAR, without_scale(world_from_prim(prim, 0.0)), *_rings(read_beams(prim)))
    if scene.sensor_prims and (body := own_body(scene.sensor_prims[0], 0.0)):
        on_ego = Mesh(transform_points(ego_from_world, body.vertices), body.triangles)
        figures.append(Figure("", _BODY, _sections(on_ego), np.zeros(3)))
    return tuple(figures)


def rig_summary(scene: SceneStage) -> str:
    counts = {"camera": len(rig_cameras(scene)), "LiDAR": len(scene.lidar_names)}
    return ", ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in counts.items() if n) or NO_SENSORS


def _frustum(lens: Lens) -> tuple[Array, Array]:
    """The edge of the picture, the rays to its corners, and the middle of its top."""
    steps, corners = 8 if lens.bends else 2, np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    along = np.arange(4 * steps + 1) / steps
    edge = np.column_stack([np.interp(along, range(5), side) for side in corners.T])
    rays = lens.rays(edge * (lens.width, lens.height))
    rays *= _FRUSTUM / np.linalg.norm(rays, axis=1).max()
    return np.concatenate([_joined(rays), _spokes(rays[:-1:steps])]), rays[steps // 2]


def _fans(lens: Lens) -> tuple[Array, Array]:
    """The picture's middle row and column. The edge of so wide a lens would be a knot."""
    row = np.column_stack([np.linspace(0, 1, 17), np.full(17, 0.5)])
    across, down = (_FAN * lens.rays(line * (lens.width, lens.height)) for line in (row, row[:, ::-1]))
    ends = np.concatenate([across[[0, -1]], down[[0, -1]]])
    return np.concatenate([_joined(across), _joined(down), _spokes(ends)]), across[8]


def _rings(beams: Beams) -> tuple[Array, Array]:
    """What its lowest and its highest beam sweep."""
    azimuths, lines = np.radians(np.linspace(*beams.azimuths, 25)), []
    for elevation in np.radians([min(beams.elevations), max(beams.elevations)]):
        level, up = _RING * np.cos(elevation), _RING * np.sin(elevation)
        ring = np.column_stack([level * np.cos(azimuths), level * np.sin(azimuths), np.full(25, up)])
        lines += [_joined(ring), _spokes(ring[::6])]
    return np.concatenate(lines), np.array([0, 0, _RING / 2])


def _sections(body: Mesh) -> Array:
    starts, lines = body.vertices[body.triangles], []
    ends = np.roll(starts, -1, axis=1)
    for axis, share in _SECTIONS:
        level = body.vertices[:, axis].min() + share * np.ptp(body.vertices[:, axis])
        # A plane crosses two of a triangle's edges, or none.
        crossed = (starts[..., axis] < level) != (ends[..., axis] < level)
        start, way = starts[crossed], (ends - starts)[crossed]
        points = start + way * ((level - start[:, axis]) / way[:, axis])[:, None]
        _, firsts, cells = np.unique(points // _WELD, axis=0, return_index=True, return_inverse=True)
        pairs = cells.reshape(-1, 2)
        lines.append(points[firsts][pairs[pairs[:, 0] != pairs[:, 1]]])
    return np.concatenate(lines)


def _joined(points: Array) -> Array:
    return np.stack([points[:-1], points[1:]], axis=1)


def _spokes(points: Array) -> Array:
    return np.stack([0 * points, points], axis=1)
