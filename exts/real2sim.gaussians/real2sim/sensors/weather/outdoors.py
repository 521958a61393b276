"""A stage's weather, lamps and ground, gathered for the painter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from pxr import Sdf, Tf, Usd

from real2sim.scene.ground import NOWHERE, Ground
from real2sim.scene.lamps import Lamp, vehicle_lamps
from real2sim.scene.poses import rigid, transform_points
from real2sim.scene.vehicles.bodywork import USUAL, Bodywork, Style, nearest_style, styles_of
from real2sim.scene.weather import CLEAR
from real2sim.sensors.weather.conditions import Carrier, Conditions, Fittings
from real2sim.sensors.weather.driving import Trip
from real2sim.sensors.weather.palette import lamp_level
from real2sim.sensors.weather.street_lamps import route_through, street_lamps
from real2sim.stage.actors import StageActor
from real2sim.stage.lamps import read_lamp, sphere_lights
from real2sim.stage.read import SceneStage
from real2sim.stage.roadmap import read_route
from real2sim.stage.space import time_code, twist_of, world_from_prim
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_EGO_BODY = USUAL[Style.SEDAN]
_CARRIED = 0.3
"""Metres past the ego's furthest sensor within which a camera rides on it."""
_ROUTE_POINTS = 2000


@dataclass(frozen=True, eq=False)
class _Known:
    """What holds for an actor at all times."""

    unlit: Fittings
    body: Bodywork | None
    trip: Trip | None
    """Only a vehicle that is driven has one."""


@dataclass(frozen=True, eq=False)
class Driving:
    """What is happening in a closed loop, which the stage does not hold."""

    world_from_ego: Array
    twist: Array
    braking: Mapping[int, float]
    """From 0 to 1, by the instance numbers of the vehicles that have their lamps on."""


class Outdoors:
    """It follows later changes to the stage. Use it from the stage's thread; what it returns may leave it."""

    def __init__(self, scene: SceneStage, seed: int = 0) -> None:
        if seed < 0:
            raise InputError(f"seed {seed}: must not be negative")
        self._scene, self._seed = scene, seed
        self._known: dict[Sdf.Path, _Known] = {}
        self._lights: list[Usd.Prim] | None = None
        self._street: tuple[Ground, Trip, tuple[Lamp, ...]] | None = None
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._on_change, scene.stage)

    def conditions(self, time_s: float, driving: Driving | None = None) -> Conditions | None:
        """None if the weather is clear and as it was recorded."""
        scene = self._scene
        if (weather := scene.weather(time_s)) == CLEAR:
            return None
        ground, dark, ego = scene.ground(), lamp_level(weather) > 0, scene.ego_actor
        fittings = {a.instance: self._fittings(a, time_s, dark, driving) for a in scene.actors if a.splats}
        pose = driving.world_from_ego if driving else scene.world_from_ego(time_s)
        own = fittings[ego.instance].lamps if ego and ego.splats else ()
        return Conditions(
            weather,
            float(time_s),
            self._seed,
            ground,
            scene.sunlight(),
            self._standing_lamps(ground, time_s) + self._ego_lamps(ground, time_s) if dark else (),
            fittings,
            self._carrier(time_s, pose, driving),
            tuple(replace(lamp, size=(0.0, 0.0)).moved(pose) for lamp in own),
        )

    def _fittings(self, actor: StageActor, time_s: float, dark: bool, driving: Driving | None) -> Fittings:
        path = actor.prim.GetPath()
        if path not in self._known:
            self._known[path] = _get_to_know(actor, actor is self._scene.ego_actor)
        known = self._known[path]
        if not (dark and known.body):
            return known.unlit
        braking = known.trip.braking(time_s) if known.trip else None
        braking = driving.braking.get(actor.instance) if driving else braking
        return (
            known.unlit if braking is None else replace(known.unlit, lamps=vehicle_lamps(known.body, braking))
        )

    def _standing_lamps(self, ground: Ground, time_s: float) -> tuple[Lamp, ...]:
        if self._lights is None:
            self._lights = sphere_lights(self._scene.stage)
        if self._lights:
            return tuple(filter(None, (read_lamp(prim, time_s) for prim in self._lights)))
        return self._along_the_route(ground)[1]

    def _along_the_route(self, ground: Ground) -> tuple[Trip, tuple[Lamp, ...]]:
        scene = self._scene
        if self._street is None or self._street[0] is not ground:
            trip = Trip.of(lambda when: scene.world_from_ego(when)[:3, 3], scene.frame_times)
            route = trip.positions if scene.ego_prim else self._route_without_ego()
            # In a scenario the ego goes another way each time, and the lamps must stay.
            route = route if (stated := read_route(scene)) is None else stated
            self._street = ground, trip, street_lamps(route, scene.world_from_ego(0.0)[:2, 0], ground)
        return self._street[1:]

    def _route_without_ego(self) -> Array:
        clouds = [
            transform_points(part.world_from_local, means[:: 1 + len(means) // _ROUTE_POINTS])
            for part in self._scene.background()
            for means in [part.gaussians.means]
        ]
        points = np.concatenate([np.zeros((0, 3)), *clouds])
        points = points[np.isfinite(points).all(axis=1)]
        return route_through(points) if len(points) else np.zeros((1, 3))

    def _ego_lamps(self, ground: Ground, time_s: float) -> tuple[Lamp, ...]:
        """If it has no body: those of a sedan that is long enough to have every sensor between them."""
        if not self._scene.ego_prim or self._scene.ego_actor:
            return ()
        pose, along = self._scene.world_from_ego(time_s), self._sensors_on_ego(time_s)[:, 0]
        floor = float(ground.heights(pose[:2, 3]))
        drop = floor - pose[2, 3] if floor > NOWHERE / 2 else 0.0
        lamps = []
        for lamp in vehicle_lamps(_EGO_BODY, self._along_the_route(ground)[0].braking(time_s)):
            x = lamp.position[0]
            shift = (
                max(np.median(along), along.max() - x) if x > 0 else min(np.median(along), along.min() - x)
            )
            lamps.append(replace(lamp, size=(0.0, 0.0)).moved(pose @ rigid(translation=(shift, 0, drop))))
        return tuple(lamps)

    def _carrier(self, time_s: float, pose: Array, driving: Driving | None) -> Carrier | None:
        if not (ego := self._scene.ego_prim):
            return None
        twist, origin = driving.twist if driving else twist_of(ego, time_s), pose[:, 3]
        reach = float(np.linalg.norm(self._sensors_on_ego(time_s), axis=1).max()) + _CARRIED
        spin = twist[2, 1], twist[0, 2], twist[1, 0]
        return Carrier(tuple(origin[:3]), reach, tuple((twist @ origin)[:3]), spin)

    def _sensors_on_ego(self, time_s: float) -> Array:
        """[N, 3] in its frame."""
        places = np.array([world_from_prim(prim, time_s)[:3, 3] for prim in self._scene.sensor_prims])
        return transform_points(np.linalg.inv(self._scene.world_from_ego(time_s)), places)

    def _on_change(self, notice: Usd.Notice.ObjectsChanged, _: Usd.Stage) -> None:
        resynced = notice.GetResyncedPaths()
        if not all(path.IsPropertyPath() for path in resynced):
            self._lights = None
        for path in {path.GetPrimPath() or path for path in (*resynced, *notice.GetChangedInfoOnlyPaths())}:
            if path.pathString.startswith("/__Prototype"):
                path = Sdf.Path.absoluteRootPath
            if not any(map(path.HasPrefix, self._known)):
                self._street = None
            self._known = {
                actor: known
                for actor, known in self._known.items()
                if not (path.HasPrefix(actor) or actor.HasPrefix(path))
            }


def _get_to_know(actor: StageActor, is_ego: bool) -> _Known:
    part_from_body = np.linalg.pinv(world_from_prim(actor.splats[0].prim, 0.0)) @ actor.world_from_body(0.0)
    unlit, body = Fittings(part_from_body.round(6), actor.size), actor.bodywork()
    if body is None and (styles := styles_of(actor.label)) and min(actor.size) > 0:
        body = USUAL[nearest_style(styles, actor.size)].resized(*actor.size)
    if body is None:
        return _Known(unlit, None, None)
    trip, velocity = _trip_of(actor), actor.authored_velocity(0.0)
    driven = is_ego or trip.driven or (velocity is not None and velocity.any())
    return _Known(unlit, body, trip if driven else None)


def _trip_of(actor: StageActor) -> Trip:
    keys, translate = actor.motion_times(), actor.body.GetAttribute("xformOp:translate")
    if len(keys) or not (translate and translate.GetNumTimeSamples()):
        return Trip.of(lambda when: actor.world_from_body(when)[:3, 3], keys)
    # While a simulation plays, a plain pose takes the place of the path, whose samples are still there.
    world_from_parent = world_from_prim(actor.body.GetParent(), 0.0)
    return Trip.of(
        lambda when: transform_points(
            world_from_parent, np.array(translate.Get(time_code(actor.stage, when)))
        ),
        np.array(translate.GetTimeSamples()) / actor.stage.GetTimeCodesPerSecond(),
    )
