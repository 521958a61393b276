"""Lenses: where a point falls in the image, and when that part of the image is read."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from real2sim.support.arrays import Array

MAX_IMAGE_SIDE = 8192
MAX_READOUT = 0.2
"""Seconds."""

_MARGIN = 1.15
"""How far past the image's furthest corner a calibration is believed."""
_LEAST_SLOPE = 0.1
"""A calibration that flattens more than this is about to fold back into the image."""
_WIDEST_TANGENT, _WIDEST_ANGLE = 10.0, 2.8
_TABLE_ROWS = 8192
_TANGENTIAL_ROUNDS = 6
_TINY = 1e-12


class LensModel(StrEnum):
    PINHOLE = "pinhole"
    """With OpenCV's distortion: k1, k2, p1, p2, k3, k4, k5, k6."""
    FISHEYE = "fisheye"
    """OpenCV's: radius = θ (1 + k1 θ² + k2 θ⁴ + k3 θ⁶ + k4 θ⁸)."""
    FTHETA = "ftheta"
    """radius = θ + c2 θ² + c3 θ³ and so on to c9."""

    @property
    def terms(self) -> int:
        return 4 if self is LensModel.FISHEYE else 8


@dataclass(frozen=True)
class Lens:
    """In pixels. Its *depth* is along the optical axis for a pinhole, and along the ray for the others.

    The image spans (0, 0) to (width, height), so the first pixel's centre is (0.5, 0.5), and resizing
    scales every value alike. Calibrations in OpenCV's convention gain 0.5 on `cx` and `cy` when read.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: LensModel = LensModel.PINHOLE
    distortion: tuple[float, ...] = ()
    """See `LensModel`. Terms that are left out are zero."""
    readout: tuple[float, float] = (0.0, 0.0)
    """Seconds from the left edge to the right, and from the top to the bottom. A picture's time is its
    middle's."""

    @property
    def angular(self) -> bool:
        return self.model is not LensModel.PINHOLE

    @property
    def bends(self) -> bool:
        """Whether straight lines come out curved."""
        return self.angular or any(self.distortion)

    @property
    def pixel_angle(self) -> float:
        """Radians across the pixel on the axis."""
        return float((self.fx * self.fy) ** -0.5)

    @property
    def readout_seconds(self) -> float:
        """From the first pixel to the last: 0 for a global shutter."""
        return abs(self.readout[0]) + abs(self.readout[1])

    @cached_property
    def terms(self) -> tuple[float, ...]:
        """Eight: a pinhole's distortion, or else the factors of θ² to θ⁹."""
        given = self.distortion
        if self.model is LensModel.FISHEYE:
            given = tuple(factor for k in given for factor in (0.0, k))
        return (*given, *[0.0] * 8)[:8]

    @property
    def limit(self) -> float:
        """The tangent, or if `angular` the angle, past which the radius simply grows in proportion."""
        return float(self._table[0][-1])

    @property
    def widest_radius(self) -> float:
        """Focal lengths from the principal point at `limit`."""
        return float(self._table[1][-1])

    def resized(self, width: int, height: int) -> "Lens":
        """The same field of view on another grid of pixels."""
        across, down = width / self.width, height / self.height
        fx, fy, cx, cy = self.fx * across, self.fy * down, self.cx * across, self.cy * down
        return replace(self, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)

    def downscaled(self, factor: float) -> "Lens":
        return self.resized(max(1, round(self.width / factor)), max(1, round(self.height / factor)))

    def depths(self, points: Array) -> Array:
        """[...] of points [..., 3] in the camera's frame."""
        return np.linalg.norm(points, axis=-1) if self.angular else points[..., 2]

    def project(self, points: Array) -> Array:
        """Image positions [..., 2] of points [..., 3] whose depth is above 0."""
        if self.bends:
            nearer, stretch = self.bounded(points)
            x, y = np.moveaxis(self.bent(nearer), -1, 0) * stretch
        else:
            x, y = points[..., 0] / points[..., 2], points[..., 1] / points[..., 2]
        return np.stack([x * self.fx + self.cx, y * self.fy + self.cy], axis=-1)

    def rays(self, positions: Array) -> Array:
        """The points [..., 3] at depth 1 that project to image `positions` [..., 2]."""
        flat = (positions - (self.cx, self.cy)) / (self.fx, self.fy)
        if not self.bends:
            return np.concatenate([flat, np.ones_like(flat[..., :1])], axis=-1)
        rays = self._unbent(aim := flat)
        for _ in range(_TANGENTIAL_ROUNDS if not self.angular and any(self.terms[2:4]) else 0):
            rays = self._unbent(aim := aim + (positions - self.project(rays)) / (self.fx, self.fy))
        return rays

    def pixel_centres(self) -> Array:
        """[height, width, 2] image positions."""
        return np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), axis=-1) + 0.5

    def delays(self, positions: Array) -> Array:
        """[...] seconds after the picture's time at which `positions` [..., 2] are read."""
        return ((positions / (self.width, self.height)).clip(0, 1) - 0.5) @ self.readout

    def bounded(self, points: Any, xp: Any = np) -> tuple[Any, Any]:
        """`points` brought within `limit` at the same depth, and how many times further out they were.

        `xp` is NumPy or torch, whichever holds them.
        """
        x, y, z = points[..., 0], points[..., 1], points[..., 2]
        aside = xp.sqrt(x * x + y * y + _TINY)
        # Callers project first and cull after, so what is behind a pinhole must be bounded too.
        stretch = ((xp.atan2(aside, z) if self.angular else aside / abs(z)) / self.limit).clip(min=1)
        if self.angular:
            distance, angle = xp.hypot(aside, z), xp.atan2(aside, z) / stretch
            shrink, z = distance * xp.sin(angle) / aside, distance * xp.cos(angle)
        else:
            shrink = 1 / stretch
        return xp.stack([x * shrink, y * shrink, z], -1), stretch

    def bent(self, points: Any, xp: Any = np) -> Any:
        """[..., 2] focal lengths from the principal point, for points within `limit`."""
        x, y, z = points[..., 0], points[..., 1], points[..., 2]
        if self.angular:
            aside = xp.sqrt(x * x + y * y + _TINY)
            return points[..., :2] * (self._radius(xp.atan2(aside, z)) / aside)[..., None]
        x, y, (p1, p2) = x / z, y / z, self.terms[2:4]
        square = x * x + y * y
        gain = self._radial_gain(square) + 2 * (p1 * y + p2 * x)
        return xp.stack([x * gain + p2 * square, y * gain + p1 * square], -1)

    def _radial_gain(self, square: Any) -> Any:
        k1, k2, _, _, k3, k4, k5, k6 = self.terms
        return _polynomial((1, k1, k2, k3), square) / _polynomial((1, k4, k5, k6), square)

    def _radius(self, off_axis: Any) -> Any:
        gain = _polynomial((1, *self.terms), off_axis) if self.angular else self._radial_gain(off_axis**2)
        return off_axis * gain

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Tangents or angles from 0 to `limit`, and the radius of each."""
        off_axis = np.linspace(0, 1, _TABLE_ROWS) ** 2 * (_WIDEST_ANGLE if self.angular else _WIDEST_TANGENT)
        with np.errstate(all="ignore"):
            radii = self._radius(off_axis)
        corner = np.hypot(
            max(self.cx, self.width - self.cx) / self.fx, max(self.cy, self.height - self.cy) / self.fy
        )
        sound = (np.diff(radii) > _LEAST_SLOPE * np.diff(off_axis)) & (radii[:-1] < _MARGIN * corner)
        count = 1 + max(1, int(np.append(sound, False).argmin()))
        return off_axis[:count], radii[:count]

    def _unbent(self, flat: Array) -> Array:
        off_axis, radii = self._table
        radius = np.linalg.norm(flat, axis=-1, keepdims=True).clip(min=_TINY)
        out = np.interp(radius, radii, off_axis) * np.maximum(1, radius / radii[-1])
        aside, ahead = (
            (np.sin(out.clip(max=np.pi)), np.cos(out.clip(max=np.pi))) if self.angular else (out, 1)
        )
        return np.concatenate([flat * aside / radius, ahead * np.ones_like(radius)], axis=-1)


@lru_cache(maxsize=16)
def pixel_rays(lens: Lens) -> Array:
    """[H, W, 3] float32 `Lens.rays` through each pixel's centre. The array is shared, and read-only."""
    rays = lens.rays(lens.pixel_centres()).astype(np.float32)
    rays.flags.writeable = False
    return rays


def _polynomial(factors: tuple[float, ...], x: Any) -> Any:
    total = 0.0
    for factor in reversed(factors):
        total = total * x + factor
    return total
