"""Where vehicles may drive, and where the scene can be believed."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from real2sim.scene.lines import Line, as_xy
from real2sim.support.arrays import Array

LANE_WIDTH = 3.3
MOST_ROOM = 12.0
"""Metres to either side of the route that are measured."""

_ROOM_STEP = 0.25
_PARALLEL = 0.8
"""The cosine of the widest angle between a lane and a route that it runs beside."""


@dataclass(frozen=True, eq=False)
class Area:
    outlines: tuple[Array, ...]
    """Each [K] complex. What is inside any of them is inside."""

    def holds(self, place: complex) -> bool:
        point = float(place.real), float(place.imag)
        return any(cv2.pointPolygonTest(contour, point, False) >= 0 for contour in self._contours)

    @cached_property
    def _contours(self) -> list[Array]:
        return [as_xy(outline).astype(np.float32) for outline in self.outlines]


@dataclass(frozen=True, eq=False)
class RoadMap:
    route: Line
    """The middle of the ego's way."""
    lanes: tuple[Line, ...]
    """The middles of the others, each in its direction of travel."""
    drivable: Area
    observed: Area

    def room(self, along: Array) -> Array:
        """[N, 2] metres of drivable road to the left and to the right of the route."""
        rows = np.clip(np.rint(along), 0, int(self.route.length)).astype(int).tolist()
        for row in rows:
            if row not in self._room:
                self._room[row] = [self._reach(row, side) for side in (1, -1)]
        return np.array([self._room[row] for row in rows])

    def lanes_beside(self, along: float) -> list[tuple[float, bool, Line]]:
        """Each lane there, after its metres to the left of the route and whether it goes the same way."""
        place, way, found = complex(self.route.at(along)), self.route.tangent(along), []
        for lane in self.lanes:
            station, left = lane.locate(place)
            if (
                0 <= station <= lane.length
                and abs(agreement := (lane.tangent(station) / way).real) > _PARALLEL
            ):
                found.append((-left * float(np.sign(agreement)), bool(agreement > 0), lane))
        return sorted(found, key=lambda each: abs(each[0]))

    @cached_property
    def _room(self) -> dict[int, list[float]]:
        return {}

    def _reach(self, along: float, side: int) -> float:
        offsets = np.arange(0, MOST_ROOM, _ROOM_STEP)
        places = self.route.at(along, side * (offsets + _ROOM_STEP / 2))
        return next(
            (o for o, p in zip(offsets, places, strict=True) if not self.drivable.holds(p)), MOST_ROOM
        )
