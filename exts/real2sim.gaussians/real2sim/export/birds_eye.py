"""Sweeps and boxes from above. The ego is in the middle, and drives to the right."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.export.inks import PAPER, colour_of, draw_lines, write_on
from real2sim.export.wires import OUTLINE
from real2sim.scene.poses import rigid, transform_points
from real2sim.sensors.boxes import Box
from real2sim.sensors.lidar.sweeping import Sweep
from real2sim.support.arrays import Array

_LEAST_ACROSS = 34.0
"""Metres in view."""
_UNDER_TREES = 3.5
"""Metres above the ego's origin. Higher returns would cover the street."""
_RINGS = (10, 20, 30, 40, 50)
_RING_COLOUR, _RING_TEXT = (44, 50, 62), (120, 130, 148)
_INTENSITIES, _SHADES = (
    (0, 0.25, 0.55, 1),
    np.array([(52, 78, 112), (98, 138, 160), (214, 220, 205), (255, 240, 170)]),
)
_RAMP = np.column_stack([np.interp(np.linspace(0, 1, 256), _INTENSITIES, each) for each in _SHADES.T])
_DOT = 1.5
"""Pixels that one return covers."""
_EGO = np.array([(2.2, 0), (-1.8, 1), (-1, 0), (-1.8, -1)])
_BOX_TINT = 0.22


def birds_eye(
    sweeps: Iterable[Sweep],
    boxes: Sequence[Box],
    world_from_ego: Array,
    size: tuple[int, int],
    along: float = 120.0,
) -> Array:
    """[H, W, 3] uint8, for a `size` of W and H, with at least `along` metres of the road in view."""
    width, height = size
    scale, middle = min(width / along, height / _LEAST_ACROSS), np.array(size) / 2
    heading = Rotation.from_euler("z", np.arctan2(world_from_ego[1, 0], world_from_ego[0, 0]))
    level_from_world = np.linalg.inv(rigid(heading, world_from_ego[:3, 3]))

    def placed(level: Array) -> Array:
        return middle + level[..., :2] * (scale, -scale)

    picture = np.full((height, width, 3), PAPER, np.uint8)
    turn = np.linspace(0, 2 * np.pi, 181)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    draw_lines(picture, placed(np.multiply.outer(_RINGS, circle)), _RING_COLOUR)
    outlines = [
        placed(
            transform_points(
                level_from_world @ box.world_from_box, np.pad(OUTLINE, ((0, 0), (0, 1))) * box.size
            )
        )
        for box in boxes
    ]
    shown = [
        (colour_of(box), outline)
        for box, outline in zip(boxes, outlines, strict=True)
        if np.abs(outline).max() < 4 * max(size)
    ]
    for colour, outline in shown:
        tint = (_BOX_TINT * np.array(colour) + (1 - _BOX_TINT) * np.array(PAPER)).tolist()
        cv2.fillConvexPoly(picture, np.rint(outline[2:6] - 0.5).astype(np.int32), tint)

    points, colours = [np.zeros((0, 3))], [np.zeros((0, 3))]
    for sweep in sweeps:
        points.append(transform_points(level_from_world @ sweep.world_from_lidar, sweep.steady_points()))
        colours.append(_RAMP[(255 * sweep.intensities.clip(0, 1)).astype(int)])
        for box in boxes:
            colours[-1][sweep.instances == box.instance] = colour_of(box)
    level = np.concatenate(points)
    low = level[:, 2] < _UNDER_TREES
    _dot(picture, placed(level[low]), np.concatenate(colours)[low])

    for colour, outline in shown:
        draw_lines(picture, outline[None], colour)
    cv2.fillPoly(picture, [np.rint(16 * (placed(_EGO) - 0.5)).astype(np.int32)], (255,) * 3, cv2.LINE_AA, 4)
    for metres in _RINGS:
        if (radius := metres * scale) > (down := height / 2 - 24):
            corner = round(width / 2 + (radius**2 - down**2) ** 0.5), round(height / 2 + down)
            write_on(picture, f"{metres} m", corner, 12, _RING_TEXT)
    return picture


def _dot(picture: Array, positions: Array, colours: Array) -> None:
    """Each point is shared between four pixels, so that it glides from frame to frame."""
    height, width = picture.shape[:2]
    inside = ((positions >= 0.5) & (positions < (width - 0.5, height - 0.5))).all(axis=1)
    (x, y), (right, down) = (each.T for each in np.divmod(positions[inside] - 0.5, 1))
    first = (y * width + x).astype(int)
    pixels, rows = np.unique(first + np.array([[0], [1], [width], [width + 1]]), return_inverse=True)
    shares = np.array([(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down]) + 1e-6
    cover, *sums = (np.bincount(rows.ravel(), (shares * each).ravel()) for each in (1, *colours[inside].T))
    flat, opacity = picture.reshape(-1, 3), (_DOT * cover).clip(max=1)[:, None]
    flat[pixels] = np.rint((1 - opacity) * flat[pixels] + opacity * np.transpose(sums) / cover[:, None])
