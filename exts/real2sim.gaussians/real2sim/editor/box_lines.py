"""The actors' 3D boxes, drawn into a viewport's picture so that they bend with its lens."""

from collections.abc import Sequence

import numpy as np

from real2sim.editor.false_colours import sight_limits
from real2sim.export.inks import colour_of, draw_lines, write_on
from real2sim.export.wires import EDGES, seen, unit_wire
from real2sim.render.interface import Frame
from real2sim.scene.cameras import View
from real2sim.scene.poses import transform_points
from real2sim.sensors.boxes import Box
from real2sim.support.arrays import Array

_WIRE = unit_wire(24)
_NAMED, _BOLD, _LETTERS = 1 / 16, 1 / 8, 1 / 68
"""Shares of the picture's height: of a box with a name and a cross, of one with thick lines, and of text."""


def draw_boxes(pixels: Array, view: View, boxes: Sequence[Box], frame: Frame, white: bool) -> None:
    """Into `pixels` [H, W, 4], where nothing in the labelled `frame` hides them. A cross marks the front."""
    assert frame.instance is not None and frame.depth is not None
    lens, there = view.lens, set(np.unique(frame.instance[frame.instance != 0]).tolist())
    size, camera_from_world, names = (lens.width, lens.height), np.linalg.inv(view.world_from_camera), []
    limits = sight_limits(frame.depth)
    for box in (box for box in boxes if box.instance in there):
        points = transform_points(camera_from_world @ box.world_from_box, _WIRE * box.size)
        positions, _ = seen(lens, np.array([np.eye(4)] * 3), points)
        x, y = np.nan_to_num(positions).clip(0, np.subtract(size, 1)).astype(int).T
        clear = (np.abs(positions / size - 0.5) < 1).all(axis=1) & (lens.depths(points) < limits[y, x])
        edges, clear = positions.reshape(len(EDGES), -1, 2), clear.reshape(len(EDGES), -1)
        if not clear.any():
            continue
        colour, height = (255,) * 3 if white else colour_of(box), np.ptp(edges[clear][:, 1]) / lens.height
        draw_lines(
            pixels, _lines(edges[:-2], clear[:-2], lens.bends), (*colour, 255), 1 + int(height > _BOLD)
        )
        if height > _NAMED:
            draw_lines(pixels, _lines(edges[-2:], clear[-2:], lens.bends), (*colour, 255))
            names.append((height, box.actor, edges[clear].min(axis=0)))
    letters = max(9, round(_LETTERS * lens.height))
    for _, name, corner in sorted(names, key=lambda each: each[0]):
        left, top = (corner - (0, 1.7 * letters)).clip(0, size).astype(int).tolist()
        write_on(pixels[..., :3], name, (left, top), letters)


def _lines(edges: Array, clear: Array, bends: bool) -> Array:
    """[L, 2, 2] along the `clear` stretches of `edges` [E, P, 2]. Joints show, so a straight one has none."""
    starts = ends = np.pad(clear[:, :-1] & clear[:, 1:], ((0, 0), (1, 1)))
    if not bends:
        starts, ends = starts & ~np.roll(starts, 1, axis=1), ends & ~np.roll(ends, -1, axis=1)
    return np.stack([edges[starts[:, 1:]], edges[ends[:, :-1]]], axis=1)
