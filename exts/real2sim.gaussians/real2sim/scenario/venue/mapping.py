"""A road map from a scene: where vehicles drove, the kerbs and walls beside that, and what cameras saw.

Each part that the stage has as prims is taken from there instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import median_filter, minimum_filter1d

from real2sim.physics.world import scenery_of
from real2sim.scenario.venue.tracks import Track
from real2sim.scene.ground import NOWHERE
from real2sim.scene.lines import Line, as_xy, in_plan
from real2sim.scene.poses import Trajectory, rigid, transform_points
from real2sim.scene.roadmap import LANE_WIDTH, MOST_ROOM, Area, RoadMap
from real2sim.scene.vehicles.bodywork import is_vehicle
from real2sim.stage.motion import read_path
from real2sim.stage.read import SceneStage
from real2sim.stage.rigs import ego_from_rig_of, is_in_a_rig
from real2sim.stage.roadmap import MapRole, read_curves, read_route
from real2sim.stage.space import world_from_prim
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_BEHIND, _BEYOND = 30.0, 60.0
"""Metres for which the route goes on past the ends of the drive."""
_SAME_LANE = 1.6
_PIXEL, _STRETCH = 0.25, 120
"""Metres: of a raster, and of route for which one is drawn."""
_KERB, _KERB_MEMORY = 0.06, 25
"""Metres: the least step that is a kerb, and how far along the route a kerb is taken to go on unseen."""
_LEAST_ROOM, _USUAL_ROOM = 1.5, 1.5 * LANE_WIDTH
_SEEN_WITHIN, _NEAR_THE_PATH, _WIDEST_GAP = 20.0, 4.0, 5.0
"""Metres. Ground is observed if a camera saw it from so near, or passed so close; and gaps are closed."""
_DENSE = 0.5
_BLIND_AHEAD = 10.0
"""Metres past the drive's end that count as observed, in a scene that does not say what its cameras saw."""


@dataclass(frozen=True, eq=False)
class _Vehicle:
    track: Track
    size: tuple[float, ...]


class Survey:
    """Of a scene whose sensors are still on the recorded ego. Parts are worked out when asked for."""

    def __init__(self, scene: SceneStage) -> None:
        if scene.ego_actor:
            raise InputError(f"{scene.source}: is a scenario's own layer; name the scene that lies under it")
        if not scene.ego_prim:
            raise InputError(f"{scene.source}: has no ego with sensors, so there is no drive to vary")
        self._scene, self.ground = scene, scene.ground()
        self.tracks = {actor.name: Track.of(read_path(actor)) for actor in scene.actors}
        users = [(a.label, _Vehicle(self.tracks[a.name], a.size_in_world())) for a in scene.actors]
        self._vehicles = [each for label, each in users if is_vehicle(label)]
        self._cyclists = [each for label, each in users if "cycl" in label and not each.track.parked]
        self.rig_from_body = _middle_of_rig(scene)
        poses = np.array([scene.world_from_ego(time_s) for time_s in scene.frame_times])
        self.ego = Track.of(
            Trajectory(scene.frame_times, poses @ ego_from_rig_of(scene) @ self.rig_from_body)
        )
        if self.ground.heights(as_xy(self.ego.places[:1]))[0] < NOWHERE / 2:
            raise InputError(f"{scene.source}: has no road under its ego")
        self.scenery = scenery_of(scene, self.ground)

    @cached_property
    def route(self) -> Line:
        if (stated := read_route(self._scene)) is not None:
            return Line(in_plan(stated), smoothing=1.0)
        way = self.ego.line if not self.ego.parked else Line(self.ego.line.at(np.array([0.0, 0.01])))
        ends = max((_way_beyond(way, each.track) for each in self._vehicles), key=len, default=np.zeros(0))
        way = Line(np.append(way.points, ends), smoothing=1.0) if len(ends) else way
        return Line(
            np.concatenate([way.at([-_BEHIND]), way.points, way.at([way.length + _BEYOND])]), smoothing=1.0
        )

    @cached_property
    def start(self) -> float:
        """Metres along the route at which the drive begins."""
        return self.route.locate(
            self.ego.places[0], None if read_route(self._scene) is not None else _BEHIND
        )[0]

    @cached_property
    def road(self) -> RoadMap:
        lanes, drivable, observed = (
            [in_plan(curve) for curve in read_curves(self._scene, role)]
            for role in (MapRole.LANE, MapRole.DRIVABLE, MapRole.OBSERVED)
        )
        areas = Area(tuple(drivable or self._drivable())), Area(tuple(observed or self._observed()))
        if lanes:
            return RoadMap(self.route, tuple(Line(lane, smoothing=1.0) for lane in lanes), *areas)
        return RoadMap(self.route, self._lanes(RoadMap(self.route, (), *areas)), *areas)

    def _lanes(self, road: RoadMap) -> tuple[Line, ...]:
        """Where other vehicles drove, and beside the route where there is room and none is parked."""
        route, lanes = self.route, list[Line]()
        for track in sorted(
            (v.track for v in self._vehicles if not v.track.parked), key=lambda t: -t.line.length
        ):
            points = track.line.points
            if all(np.median(np.abs(lane.locate_all(points)[1])) > _SAME_LANE for lane in (route, *lanes)):
                lanes.append(_along_the_road(track.line, road))
        stations = self.start + np.arange(max(self.ego.distances[-1], 10.0))
        parked = np.array([each.track.places[0] for each in self._vehicles if each.track.parked], complex)
        for side, room in zip((1, -1), np.quantile(road.room(stations), 0.25, axis=0), strict=True):
            lane = _along_the_road(Line(route.at(stations, side * LANE_WIDTH)), road)
            others = [
                np.median(np.abs(each.locate_all(route.at(stations, side * LANE_WIDTH))[1])) for each in lanes
            ]
            if (
                room >= 1.4 * LANE_WIDTH
                and (np.abs([*others, *lane.locate_all(parked)[1]]) > _SAME_LANE).all()
            ):
                lanes.append(lane)
        return tuple(lanes)

    def _drivable(self) -> list[Array]:
        stations = np.arange(self.route.length + 1)
        left, right = (self.route.at(stations, side * self._edge(stations, side)) for side in (1, -1))
        shapes = [np.column_stack([left[:-1], left[1:], right[1:], right[:-1]])]
        for each in self._vehicles + self._cyclists:
            half = complex(each.size[0], each.size[1]) / 2 + (0 if each.track.parked else 0.4j)
            corners = np.array([half, -half.conjugate(), -half, half.conjugate()])
            line, along = (
                each.track.line,
                np.arange(0.0, 0.1 if each.track.parked else each.track.line.length),
            )
            shapes.append(line.at(along)[:, None] + line.tangent(along)[:, None] * corners)
        outlines = []
        for sheet in self._sheets():
            sheet.fill(np.concatenate(shapes))
            outlines += sheet.outlines(closing=0.5)
        return outlines

    def _edge(self, stations: Array, side: int) -> Array:
        """[S] metres from the route to the nearest kerb or wall on that side."""
        offsets = np.arange(0, MOST_ROOM + 2 * _PIXEL, _PIXEL)
        heights = self.ground.heights(as_xy(self.route.at(stations[:, None], side * offsets)))
        rises = heights[:, 2:] - heights[:, :-2]
        steps = np.abs(rises - np.median(rises, axis=1, keepdims=True)) > _KERB
        steps &= offsets[1:-1] >= _LEAST_ROOM
        kerbs = median_filter(np.where(steps.any(axis=1), offsets[1:-1][steps.argmax(axis=1)], np.inf), 5)
        width = np.full(len(stations), _USUAL_ROOM)
        if len(found := np.flatnonzero(kerbs < np.inf)):
            marks = np.zeros(len(stations))
            marks[found] = -1
            remembered = minimum_filter1d(marks, 2 * _KERB_MEMORY + 1) < 0
            between = np.interp(stations, stations[found], median_filter(kerbs[found], 7, mode="nearest"))
            width = np.where(remembered, between, min(np.median(kerbs[found]), 2 * LANE_WIDTH))

        walls = np.full(len(stations), np.inf)
        for place in self.route.at(stations[:: int(MOST_ROOM)]):
            reach = np.outer((-1, 1), (MOST_ROOM, MOST_ROOM, 0))
            along, left = self.route.locate_all(
                in_plan(self.scenery.points(np.add(reach, (place.real, place.imag, 0))))
            )
            rows = (side * left > 0) & (along >= 0) & (along <= stations[-1])
            np.minimum.at(walls, np.rint(along[rows]).astype(int), side * left[rows] - _PIXEL)
        return np.maximum(np.minimum(width, median_filter(walls, 3)), _LEAST_ROOM)

    def _observed(self) -> list[Array]:
        seen = [np.zeros(0, complex)]
        for part in self._scene.background():
            if (eyes := part.gaussians.seen_from) is not None:
                first, way = eyes[:, 0], eyes[:, 1] - eyes[:, 0]
                share = (-(first * way).sum(axis=1) / np.square(way).sum(axis=1).clip(min=1e-9)).clip(0, 1)
                nearest = np.linalg.norm(first + share[:, None] * way, axis=1) * np.linalg.norm(
                    part.world_from_local[:3, 0]
                )
                points = transform_points(
                    part.world_from_local, part.gaussians.means[(nearest > 0) & (nearest < _SEEN_WITHIN)]
                )
                seen.append(in_plan(points[np.abs(points[:, 2] - self.ground.heights(points[:, :2])) < 0.3]))
        line, places = self.ego.line, np.concatenate(seen)
        passed = line.at(np.arange(0.0, self.ego.distances[-1] + 1 + (0 if len(places) else _BLIND_AHEAD)))
        outlines = []
        for sheet in self._sheets():
            sheet.dot(places)
            # Ground that was only in a camera's field, behind a wall, has a few coarse Gaussians.
            sheet.tidy(_DENSE)
            sheet.fill(passed[:, None] + _NEAR_THE_PATH * np.exp(2j * np.pi * np.arange(16) / 16))
            outlines += sheet.outlines(closing=_WIDEST_GAP / 2, tolerance=0.4)
        return outlines

    def _sheets(self) -> list["_Sheet"]:
        firsts = range(0, int(self.route.length), _STRETCH)
        return [
            _Sheet(self.route.at(np.arange(first, min(first + _STRETCH, self.route.length) + 1)))
            for first in firsts
        ]


class _Sheet:
    """A raster around a stretch of the route."""

    def __init__(self, stretch: Array) -> None:
        margin, xy = _SEEN_WITHIN + 2 * _WIDEST_GAP, as_xy(stretch)
        self._corner = complex(*np.floor(xy.min(axis=0) - margin))
        self._pixels = np.zeros(((np.ptp(xy, axis=0)[::-1] + 2 * margin) / _PIXEL).astype(int), np.uint8)

    def fill(self, polygons: Array) -> None:
        """[N, K] convex."""
        corners = np.rint(16 * as_xy((polygons - self._corner) / _PIXEL))
        for polygon in corners[np.abs(corners).max(axis=(1, 2)) < 32 * max(self._pixels.shape)]:
            cv2.fillConvexPoly(self._pixels, polygon.astype(np.int32), 1, shift=4)

    def dot(self, places: Array) -> None:
        cells = np.rint(as_xy((places - self._corner) / _PIXEL)[:, ::-1]).astype(int)
        self._pixels[*cells[((cells >= 0) & (cells < self._pixels.shape)).all(axis=1)].T] = 1

    def tidy(self, radius: float) -> None:
        """Fill the gaps, and then clear the specks, that are narrower than a disc of so many metres."""
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius / _PIXEL) + 1,) * 2)
        for operation in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN):
            self._pixels = cv2.morphologyEx(self._pixels, operation, disc)

    def outlines(self, closing: float, tolerance: float = _PIXEL) -> list[Array]:
        self.tidy(closing)
        contours = cv2.findContours(self._pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        plain = (cv2.approxPolyDP(contour, tolerance / _PIXEL, closed=True)[:, 0] for contour in contours)
        return [self._corner + _PIXEL * in_plan(each) for each in plain if len(each) >= 3]


def _middle_of_rig(scene: SceneStage) -> Array:
    """[4, 4]. A log's ego has its origin at an axle or an IMU, and its sensors about its middle."""
    if any(map(is_in_a_rig, scene.sensor_prims)):
        return np.eye(4)
    places = np.array([world_from_prim(prim, 0.0)[:3, 3] for prim in scene.sensor_prims])
    x, y, _ = np.median(transform_points(np.linalg.inv(scene.world_from_ego(0.0)), places), axis=0)
    return rigid(translation=(x, y, 0))


def _way_beyond(way: Line, track: Track) -> Array:
    """The places by which `way` would go on, if this vehicle drove on from about its end."""
    along, left = (line := track.line).locate(complex(way.points[-1]))
    agrees = (line.tangent(along) / way.tangent(way.length)).real > 0.9
    if track.parked or not agrees or abs(left) > _SAME_LANE or not -15 < along < line.length - 2:
        return np.zeros(0, complex)
    stations = np.arange(max(along + 2, 0.0), line.length)
    return line.at(stations, left * np.interp(stations - along, (0, 15), (1, 0)))


def _along_the_road(line: Line, road: RoadMap) -> Line:
    """Each end that runs beside the route goes on there, for as long as the road does."""

    def extension(place: complex, direction: complex) -> Sequence[complex]:
        along, left = road.route.locate(place)
        if abs(agreement := (direction / road.route.tangent(along)).real) < 0.95 or abs(left) > MOST_ROOM:
            return []
        stations = np.arange(
            along, road.route.length if agreement > 0 else 0.0, 1.0 if agreement > 0 else -1.0
        )[1:]
        places = road.route.at(stations, left).tolist()
        return places[
            : next((row for row, each in enumerate(places) if not road.drivable.holds(each)), len(places))
        ]

    before = extension(line.points[0], -complex(line.tangent(0.0)))
    after = extension(line.points[-1], complex(line.tangent(line.length)))
    return Line(np.concatenate([before[::-1], line.points, after]), smoothing=1.0)
