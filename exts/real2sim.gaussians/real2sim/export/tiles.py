"""All that a rig measures at one instant, as one frame of a video."""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from real2sim.export.birds_eye import birds_eye
from real2sim.export.inks import PAPER, colour_of, draw_lines, write_on
from real2sim.export.wires import EDGES, seen, unit_wire
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import rigid, transform_points
from real2sim.sensors.boxes import Box
from real2sim.sensors.lidar.sweeping import Sweep
from real2sim.sensors.picture import Picture
from real2sim.support.arrays import Array

_NARROWEST, _WIDEST, _TALLEST = 960, 1920, 1200
"""Pixels, of all the cameras together."""
_GAP = 2
_PLAN_SHAPE, _LONE_PLAN = 0.25, (1600, 900)
_STEPS = 24
_WIRE = unit_wire(_STEPS)
_FAINT = 0.3
"""The opacity of a wire that runs behind something."""
_SLACK = 0.5, 0.03
"""Metres, and a share of the depth, by which a wire may lie behind a surface and still count as seen."""
_FAR_OUT = 8
"""Pictures from the middle, beyond which a wire is not followed."""
_BOLD = 120
"""A box that is this many pixels high has thicker lines."""


def tiled_frame(
    pictures: Mapping[str, Picture], sweeps: Mapping[str, Sweep], boxes: Sequence[Box], world_from_ego: Array
) -> Array:
    """[H, W, 3] uint8: the cameras from front to back, and under them the sweeps from above.

    Its size depends only on the pictures' sizes, and on whether there is a sweep.
    """
    parts = [_cameras(pictures, boxes, world_from_ego)] if pictures else []
    if sweeps or not pictures:
        size = (parts[0].shape[1], 2 * round(_PLAN_SHAPE * parts[0].shape[1] / 2)) if parts else _LONE_PLAN
        parts.append(birds_eye(sweeps.values(), boxes, world_from_ego, size))
        if sweeps:
            write_on(parts[-1], f"LiDAR: {', '.join(sweeps)}", (4 * _GAP, 4 * _GAP), 16)
    return np.concatenate(parts)


def _cameras(pictures: Mapping[str, Picture], boxes: Sequence[Box], world_from_ego: Array) -> Array:
    columns, width, height = _grid([picture.view.lens for picture in pictures.values()])
    rows = _arranged(pictures, np.linalg.inv(world_from_ego), columns)
    sheet = np.full((len(rows) * height, columns * width, 3), PAPER, np.uint8)
    for row, names in enumerate(rows):
        for column, name in enumerate(names):
            tile = _tile(pictures[name], boxes, width - _GAP, height - _GAP)
            write_on(tile, name, (3 * _GAP, 3 * _GAP), min(max(width // 36, 11), 16))
            top = row * height + (height - tile.shape[0]) // 2
            left = ((2 * column + 1 + columns - len(names)) * width - tile.shape[1]) // 2
            sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet


def _grid(lenses: Sequence[Lens]) -> tuple[int, int, int]:
    """The number of columns, and the even width and height of a cell."""
    count, shape = len(lenses), float(np.median([lens.width / lens.height for lens in lenses]).clip(0.5, 4))
    columns = count if count <= 3 else math.ceil(math.sqrt(count * max(1, 4 / 3 / shape)))
    height = min(
        np.clip(columns * max(lens.width for lens in lenses), _NARROWEST, _WIDEST) / columns / shape,
        _TALLEST / math.ceil(count / columns),
    )
    return columns, 2 * int(height * shape / 2 + 1e-6), 2 * int(height / 2 + 1e-6)


def _arranged(pictures: Mapping[str, Picture], ego_from_world: Array, columns: int) -> list[list[str]]:
    """Rows from front to back, each from left to right. Rounding keeps cameras that tie from swapping."""
    backward, rightward = {}, {}
    for name, picture in pictures.items():
        pose = ego_from_world @ picture.view.world_from_camera
        yaw = math.atan2(pose[1, 2], pose[0, 2])
        backward[name] = round(abs(math.degrees(yaw)) / 7)
        rightward[name] = -round(10.7 * math.sin(yaw)), -round(float(pose[1, 3]) / 0.033)
    names = sorted(pictures, key=backward.__getitem__)
    return [
        sorted(names[first : first + columns], key=rightward.__getitem__)
        for first in range(0, len(names), columns)
    ]


def _tile(picture: Picture, boxes: Sequence[Box], width: int, height: int) -> Array:
    own = picture.view.lens
    lens = own.downscaled(max(own.width / width, own.height / height))
    filtering = cv2.INTER_AREA if lens.width < own.width else cv2.INTER_CUBIC
    tile = cv2.resize(picture.rgb, (lens.width, lens.height), interpolation=filtering)
    there = set(np.unique(picture.instance[picture.instance != 0]).tolist()) if boxes else set()
    wires = [(colour_of(box), *_pieces(picture, lens, box)) for box in boxes if box.instance in there]
    if wires:
        inked = tile.copy()
        for colour, pieces, clear in wires:
            draw_lines(inked, pieces[~clear], colour)
        tile = cv2.addWeighted(inked, _FAINT, tile, 1 - _FAINT, 0)
    for colour, pieces, clear in wires:
        if clear.any():
            draw_lines(tile, pieces[clear], colour, 1 + int(np.ptp(pieces[..., 1]) > _BOLD))
    return tile


def _pieces(picture: Picture, lens: Lens, box: Box) -> tuple[Array, Array]:
    """The short lines [M, 2, 2] of a box through `lens`, and whether nothing is in front of each [M]."""
    view, points = picture.view, _WIRE * box.size
    cameras = view.world_from_camera @ (
        np.eye(4) if view.travel is None else view.travel[[0, len(view.travel) // 2, -1]]
    )
    moved = rigid(translation=np.outer((-0.5, 0, 0.5), lens.readout_seconds * box.velocity))
    camera_from_box = np.linalg.inv(cameras) @ moved @ box.world_from_box
    positions, _ = seen(lens, camera_from_box, points)
    shares = positions / (lens.width, lens.height)
    near = np.abs(shares - 0.5).max(axis=1) < _FAR_OUT
    x, y = (np.nan_to_num(shares).clip(0, 1 - 1e-9) * (view.lens.width, view.lens.height)).astype(int).T
    surface, depths = picture.depth[y, x], lens.depths(transform_points(camera_from_box[1], points))
    clear = ((surface == 0) | (depths < surface * (1 + _SLACK[1]) + _SLACK[0])) & ~picture.mask[y, x]

    starts = np.arange(len(points)).reshape(len(EDGES), -1)[:, :-1]
    clear[starts[-2:]] = False  # The cross on its front is always faint.
    starts = starts[near[starts] & near[starts + 1]]
    return np.stack([positions[starts], positions[starts + 1]], axis=1), clear[starts] & clear[starts + 1]
