"""Labels as pictures [H, W, 3] uint8 for people, each with its legend."""

import colorsys
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from real2sim.editor.colouring import Colour, Legend
from real2sim.editor.instants import FLOW_SECONDS
from real2sim.render.interface import NEAR_PLANE
from real2sim.scene.cameras import View
from real2sim.scene.poses import transform_points
from real2sim.sensors.boxes import Box
from real2sim.sensors.classes import CLASS_COLOURS, CLASSES
from real2sim.sensors.lidar.sweeping import Sweep
from real2sim.support.arrays import Array

Shown = tuple[Array, Legend]

_RAMP = cv2.applyColorMap(np.arange(255, -1, -1, dtype=np.uint8), cv2.COLORMAP_TURBO).reshape(-1, 3)[:, ::-1]
_METRES = (3, 5, 10, 20, 40, 80)
_INTENSITIES = (0.0, 0.1, 0.25, 0.5, 1.0)
_FACINGS = {"right": (1, 0, 0), "left": (-1, 0, 0), "up": (0, -1, 0), "the camera": (0, 0, -1)}
_WAYS = {"right": (1, 0), "down": (0, 1), "left": (-1, 0), "up": (0, -1), "still": (0, 0)}
_FULL_FLOW = 0.05
"""The share of the picture's width from which motion has its full colour."""
_MOST_NAMED = 12
_GOLDEN = 0.618034
_BEHIND = 0.5, 0.05
"""Metres, and a share of the depth, by which a point may lie behind the picture and still show."""
_ROWS_PER_DOT = 330


def depth_picture(depth: Array) -> Shown:
    rgb = _by_distance(depth)
    rgb[depth == 0] = 0
    return rgb, Legend("Depth from the camera. The sky is black.", _distance_swatches())


def normals_picture(normals: Array, depth: Array) -> Shown:
    swatches = _swatches((f"faces {name}" for name in _FACINGS), _by_facing(np.array([*_FACINGS.values()])))
    rgb = _by_facing(normals)
    rgb[depth == 0] = 0
    return rgb, Legend("Normals in the camera's frame, fitted to the depth.", swatches)


def instance_picture(rgb: Array, instance: Array, boxes: Sequence[Box]) -> Shown:
    table = np.zeros((2**16, 3), np.uint8)
    for box in boxes:
        table[box.instance] = [255 * part for part in colorsys.hsv_to_rgb(box.instance * _GOLDEN % 1, 0.8, 1)]
    shown, there = _dimmed(rgb, 0.5), instance != 0
    shown[there] = table[instance[there]]
    areas = np.bincount(instance[there], minlength=len(table))
    largest = sorted((box for box in boxes if areas[box.instance]), key=lambda box: -areas[box.instance])
    named = sorted(largest[:_MOST_NAMED], key=lambda box: box.instance)
    swatches = _swatches((f"{b.instance}: {b.actor}" for b in named), table[[b.instance for b in named]])
    return shown, Legend("The largest actors in view, by number.", swatches)


def class_picture(classes: Array) -> Shown:
    present = (CLASSES[number] for number in np.flatnonzero(np.bincount(classes.ravel())))
    rgb = np.array([*CLASS_COLOURS.values()], np.uint8).take(classes, axis=0)
    return rgb, Legend("The classes in view.", tuple((name, CLASS_COLOURS[name]) for name in present))


def flow_picture(vectors: Array) -> Shown:
    """`vectors` are pixels in `FLOW_SECONDS`."""
    text = f"Motion in {FLOW_SECONDS:g} s. The colour is full from {_FULL_FLOW:.0%} of the picture's width."
    swatches = _swatches(_WAYS, _by_motion(np.array([[*_WAYS.values()]], np.float32))[0])
    return _by_motion(vectors / np.float32(_FULL_FLOW * vectors.shape[1])), Legend(text, swatches)


def lidar_picture(rgb: Array, depth: Array, view: View, sweeps: Sequence[Sweep], intensity: bool) -> Shown:
    """The returns that the camera can see, over the dimmed picture."""
    shown, lens = _dimmed(rgb, 0.3), view.lens
    if not sweeps:
        return shown, Legend("The scene has no LiDAR. Choose a rig.")
    camera_from_world = np.linalg.inv(view.world_from_camera)
    points = np.concatenate(
        [transform_points(camera_from_world @ each.world_from_lidar, each.steady_points()) for each in sweeps]
    )
    if intensity:
        colours = _by_intensity(np.concatenate([sweep.intensities for sweep in sweeps]))
        swatches = _swatches((f"{each:g}" for each in _INTENSITIES), _by_intensity(np.array(_INTENSITIES)))
    else:
        colours = _by_distance(np.concatenate([np.linalg.norm(sweep.points, axis=1) for sweep in sweeps]))
        swatches = _distance_swatches()

    depths = lens.depths(points)
    rows = np.flatnonzero(depths > NEAR_PLANE)
    dot = max(2, round(lens.height / _ROWS_PER_DOT))
    corners = np.floor(lens.project(points[rows]) - (dot - 1) / 2)
    inside = ((corners >= 0) & (corners <= (lens.width - dot, lens.height - dot))).all(axis=1)
    rows, (x, y) = rows[inside], corners[inside].astype(int).T
    clear = depths[rows] < sight_limits(depth)[y, x]
    for down, across in np.ndindex(dot, dot):
        shown[y[clear] + down, x[clear] + across] = colours[rows[clear]]
    return shown, Legend(f"One turn of each LiDAR, by {'intensity' if intensity else 'range'}.", swatches)


def sight_limits(depth: Array) -> Array:
    """[H, W] the depths up to which a point is seen. On a road, one pixel spans metres."""
    furthest = cv2.dilate(np.where(depth > 0, depth, np.float32(1e9)), np.ones((3, 3), np.uint8))
    return furthest * (1 + _BEHIND[1]) + _BEHIND[0]


def _dimmed(rgb: Array, share: float) -> Array:
    grey = cv2.convertScaleAbs(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), alpha=share)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _ramp(shares: Array) -> Array:
    """From red to blue. Its dark ends are left out, as they would not show on a dimmed picture."""
    return _RAMP.take((15 + 215 * shares.clip(0, 1)).astype(np.uint8), axis=0)


def _by_distance(metres: Array) -> Array:
    nearest, furthest = _METRES[0], _METRES[-1]
    return _ramp(np.log(metres.clip(min=nearest) / nearest) / np.float32(np.log(furthest / nearest)))


def _by_intensity(intensities: Array) -> Array:
    return _ramp(1 - np.sqrt(intensities.clip(min=0)))


def _by_facing(normals: Array) -> Array:
    return (127.5 + normals * np.array([127.5, -127.5, -127.5], np.float32)).clip(0, 255).astype(np.uint8)


def _by_motion(vectors: Array) -> Array:
    lengths, degrees = cv2.cartToPolar(*cv2.split(np.nan_to_num(vectors)), angleInDegrees=True)
    hsv = cv2.merge([degrees, np.sqrt(lengths.clip(max=1)), np.ones_like(lengths)])
    return cv2.convertScaleAbs(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), alpha=255)


def _distance_swatches() -> tuple[tuple[str, Colour], ...]:
    return _swatches((f"{metres} m" for metres in _METRES), _by_distance(np.array(_METRES)))


def _swatches(names: Iterable[str], colours: Array) -> tuple[tuple[str, Colour], ...]:
    return tuple((name, (r, g, b)) for name, (r, g, b) in zip(names, colours.tolist(), strict=True))
