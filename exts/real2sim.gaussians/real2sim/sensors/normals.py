"""Surface normals, from planes fitted to a picture's depth."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from real2sim.compute.native import LANES, Library, Structs
from real2sim.compute.threads import thread_count
from real2sim.render.interface import Frame, Renderer
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens
from real2sim.scene.snapshot import Snapshot
from real2sim.support.arrays import Array

_TAPS = 2
"""To each side of a pixel."""
_ROUNDS = ((0.004, 0.15), (0.010, 0.05), (0.018, 0.03))
"""Radians between taps, and the share of its depth by which one may lie off the plane of the round before."""
_LIBRARY = Library("normals", [Path(__file__).with_name("native") / "normals.h"], {"TAPS": _TAPS})


def padded_width(width: int) -> int:
    """In whole vectors."""
    return -(-width // LANES) * LANES


@lru_cache(maxsize=16)
def ray_planes(lens: Lens) -> Array:
    """[3, H + 1, padded width + LANES] float32 `Lens.rays` of the pixels, and of some past the edges."""
    columns, rows = np.arange(padded_width(lens.width) + LANES), np.arange(lens.height + 1)
    rays = lens.rays(np.stack(np.meshgrid(columns, rows), axis=-1) + 0.5)
    return np.ascontiguousarray(np.moveaxis(rays, -1, 0), np.float32)


class Normals:
    """It holds buffers, so use one from one thread at a time."""

    def __init__(self) -> None:
        self._fit = Structs(_LIBRARY, "Fit")

    def draw(self, renderer: Renderer, snapshot: Snapshot, view: View, frame: Frame) -> Array:
        """[H, W, 3] float32 unit vectors in the camera's frame that face it, and zeros for the sky.

        `frame` is that of the same view. If it has no labels, they are drawn.
        """
        depth = renderer.render(snapshot, view, labels=True).depth if frame.depth is None else frame.depth
        assert depth is not None
        return np.stack(list(self.planes(depth, view.lens)[..., : view.lens.width]), axis=-1)

    def planes(self, depth: Array, lens: Lens) -> Array:
        """The same as [3, H, padded width], until the next call."""
        height, stride = lens.height, padded_width(lens.width)
        steps = [max(1, round(angle / lens.pixel_angle)) for angle, _ in _ROUNDS]
        steps = [min(step, max(lens.width, height)) for step in steps]
        margin = _TAPS * max(steps)
        shape = height + 2 * margin, stride + 2 * margin
        nearness = self._fit.reserve("nearness", shape[0] * shape[1]).reshape(shape)
        nearness.fill(0)
        inside = nearness[margin : margin + height, margin : margin + lens.width]
        np.divide(1, depth, out=inside, where=depth > 0)
        normals = self._fit.reserve("normals", 3 * height * stride)
        self._fit.set(rays=ray_planes(lens), height=height, stride=stride, margin=margin, rounds=len(steps))
        self._fit.array["steps"][0, : len(steps)] = steps
        self._fit.array["tolerances"][0, : len(steps)] = [tolerance for _, tolerance in _ROUNDS]
        _LIBRARY.run("fit_planes", self._fit, height, thread_count())
        return normals.reshape(3, height, stride)
