"""A bodywork's surface, as the zero of a field that is negative inside and about the distance near it.

Coordinates are arrays that broadcast together, so a lattice costs little more than its last operation.
"""

from functools import cached_property

import numpy as np

from real2sim.scene.vehicles.bodywork import Bodywork, Style
from real2sim.support.arrays import Array

TYRE_WIDTH = 0.24
ARCH_GAP = 0.05
"""Metres between a tyre and its arch."""
BED_WALL = 0.1

_NUDGE = 0.004


class Faces:
    """How far some points lie outside each face of a bodywork, in metres."""

    def __init__(self, body: Bodywork, x: Array, y: Array, z: Array) -> None:
        self.body, self.x, self.y, self.z = body, x, np.abs(y), z
        self.across = np.minimum(self.y / (body.width / 2), 1.2)
        """0 on the centre line and 1 at the sides."""
        self._arc = self.across * self.across
        self._along = np.square(2 * x / body.length)
        self._up_cabin = (z - body.belt) / (body.roof - body.belt)

    @cached_property
    def front(self) -> Array:
        body = self.body
        rake = np.minimum(0.45 * np.square(self.z - body.clearance - 0.28), 0.1)
        return self.x - body.length / 2 + body.sweep * self._arc * (0.4 + 0.6 * self._arc) + rake

    @cached_property
    def rear(self) -> Array:
        body = self.body
        rake = np.minimum(0.25 * np.square(self.z - body.clearance - 0.3), 0.05)
        return -self.x - body.length / 2 + 0.45 * body.sweep * self._arc * self._arc + rake

    @cached_property
    def shoulder(self) -> Array:
        """The height of the lower body: down along the bonnet, and up a little toward the tail."""
        body = self.body
        ahead = np.clip((self.x - body.cowl) / (body.bonnet + 1e-3), 0, 1)
        behind = np.clip((body.cowl - self.x) / (body.cowl - body.cabin_end), 0, 1)
        wedge = 0.0 if body.style is Style.TRUCK else body.deck - body.belt
        return body.belt - (body.belt - body.nose) * ahead * (0.45 + 0.55 * ahead) + wedge * behind

    @cached_property
    def windscreen(self) -> Array:
        body = self.body
        reach = body.cowl - body.screen * self._up_cabin - body.sweep * self._arc
        return (self.x - reach) / np.hypot(1, body.screen / (body.roof - body.belt))

    @cached_property
    def rear_screen(self) -> Array:
        body = self.body
        reach = body.cabin_end + body.back * self._up_cabin + 0.45 * body.sweep * self._arc
        return (reach - self.x) / np.hypot(1, body.back / (body.roof - body.belt))

    @cached_property
    def cabin_side(self) -> Array:
        up = np.maximum(self._up_cabin, 0)
        return self._side + 0.05 + self.body.lean * up * (0.7 + 0.3 * up)

    @cached_property
    def roof(self) -> Array:
        body = self.body
        ahead, behind = body.cowl - body.screen, body.cabin_end + body.back
        along = (2 * self.x - ahead - behind) / np.maximum(ahead - behind, 0.5)
        return self.z - body.roof + body.crown * np.minimum(along * along, 4) + 0.05 * self._arc

    @cached_property
    def floor(self) -> Array:
        return self.body.clearance + 0.07 * self._along * self._along - self.z

    @cached_property
    def from_axle(self) -> Array:
        """Along x, from the nearer axle."""
        front, rear = self.body.axles
        return self.x - np.where(self.x > (front + rear) / 2, front, rear).astype(self.x.dtype)

    @cached_property
    def from_hub(self) -> Array:
        """From the nearer axle's line."""
        return np.hypot(self.from_axle, self.z - self.body.wheel_radius)

    @cached_property
    def wheels(self) -> Array:
        body = self.body
        sideways = np.abs(self.y - (body.width / 2 - 0.025 - TYRE_WIDTH / 2)) - TYRE_WIDTH / 2
        return _blend(self.from_hub - body.wheel_radius, sideways, 0.05)

    @cached_property
    def arches(self) -> Array:
        body = self.body
        return np.maximum(self.from_hub - body.wheel_radius - ARCH_GAP, body.width / 2 - 0.22 - self.y)

    @cached_property
    def bed(self) -> Array:
        """The hollow of a pickup."""
        body = self.body
        ends = np.maximum(self.x - body.cabin_end, self.rear) + BED_WALL
        return np.maximum(np.maximum(ends, self._side + 1.5 * BED_WALL), body.deck - 0.42 - self.z)

    @cached_property
    def load(self) -> Array:
        """The box of a truck, or the luggage on another's roof."""
        body = self.body
        if body.style is not Style.TRUCK:
            ends = np.maximum(self.x + body.luggage_ahead, body.luggage_behind - self.x) - body.length / 2
            upright = np.maximum(self.z - body.roof - body.luggage, body.roof - 0.15 - self.z)
            return _blend(_blend(ends, self.y - body.luggage_width / 2, 0.12), upright, 0.1)
        ends = np.maximum(self.x - body.cabin_end + 0.04, -self.x - body.length / 2)
        upright = np.maximum(self.z - body.deck, 2 * body.wheel_radius + ARCH_GAP - self.z)
        return _blend(_blend(ends, self.y - body.width / 2, 0.07), upright, 0.07)

    @cached_property
    def mirrors(self) -> Array:
        body = self.body
        x, y, z = self.x - (body.cowl - body.sweep - 0.2), self.y - body.width / 2, self.z - body.belt - 0.09
        return 0.7 * (np.sqrt(np.square(1.6 * x) + np.square(0.85 * y) + np.square(1.3 * z)) - 0.095)

    @cached_property
    def hull(self) -> Array:
        """The panels, before arches are cut in them."""
        body, rounding = self.body, self.body.rounding
        ends = np.maximum(self.front, self.rear)
        barrel = 0.035 * np.minimum(np.square(2.4 * self.z / (body.belt + body.clearance) - 1.25), 1.3)
        lower = _blend(ends, self._side + barrel, 1.3 * rounding)
        lower = _blend(lower, self.z - self.shoulder + 0.03 * self._arc, 0.8 * rounding)
        lower = _blend(lower, self.floor, 0.07)
        screens = np.maximum(np.maximum(self.windscreen, self.rear_screen), ends)
        cabin = _blend(_blend(screens, self.cabin_side, rounding), self.roof, rounding)
        cabin = np.maximum(cabin, body.belt - 0.3 - self.z)
        if body.style is Style.TRUCK:
            # Behind the cabin only the chassis goes on, under the load.
            chassis = np.minimum(body.cabin_end - self.x, self._side + 0.25)
            return np.minimum(np.minimum(np.maximum(lower, chassis), cabin), self.load)
        hull = np.minimum(lower, np.minimum(cabin, self.load) if np.any(body.luggage) else cabin)
        return _blend(hull, -self.bed, 0.04) if body.style is Style.PICKUP else hull

    @cached_property
    def whole(self) -> Array:
        return np.minimum(np.minimum(np.maximum(self.hull, -self.arches), self.wheels), self.mirrors)

    @cached_property
    def _side(self) -> Array:
        return self.y - self.body.width / 2 + 0.04 * self._along * self._along


def faces_at(body: Bodywork, points: Array) -> Faces:
    """Of `points` [..., 3]."""
    return Faces(body, *np.ascontiguousarray(np.moveaxis(points, -1, 0)))


def surface_near(body: Bodywork, points: Array) -> tuple[Array, Array]:
    """The distance [N] of `points` [N, 3] outside the surface, and its outward unit normals [N, 3] there."""
    corners = np.array([(1, -1, -1), (-1, -1, 1), (-1, 1, -1), (1, 1, 1)], points.dtype)
    values = faces_at(body, points + _NUDGE * corners[:, None]).whole
    slopes = values.T @ corners / (4 * _NUDGE)
    slopes[:, 2] += 1e-6
    steepness = np.linalg.norm(slopes, axis=1)
    return values.mean(axis=0) / np.maximum(steepness, 0.5), slopes / steepness[:, None]


def _blend(a: Array, b: Array, width: float) -> Array:
    """What is inside both, with the edge between them rounded."""
    overlap = np.maximum(width - np.abs(a - b), 0)
    return np.maximum(a, b) + overlap * overlap / (4 * width)
