"""What a policy is given. `docs/policies.md` describes it."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from typing import Any

import numpy as np

from real2sim.scenario.loop.episode import Episode
from real2sim.scenario.loop.following import wanted_speed
from real2sim.scenario.loop.senses import LoopMoment
from real2sim.scene.beams import Beams
from real2sim.scene.lines import as_xy
from real2sim.scene.rigs import RigCamera
from real2sim.sensors.lidar.sweeping import Sweep
from real2sim.support.arrays import Array

ROUTE_STATIONS = np.arange(-8.0, 72.0)
"""Metres along the route from the ego, of the points that it is given."""
DISTORTION_TERMS = 8

Observation = dict[str, Any]


class Observer:
    """Of one episode. With `fast`, a sensor measures only when it is read, inside `measuring`."""

    def __init__(
        self,
        episode: Episode,
        fast: bool = False,
        measuring: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self._episode, self._fast, self._measuring = episode, fast, measuring
        self.cameras, self.lidars = episode.venue.chosen_sensors(episode.scenario)
        rig, ego = episode.venue.rig, episode.ego
        self._beams = {lidar.name: lidar.beams for lidar in rig.lidars}
        self._fixed = {
            "calibration": {
                **{
                    camera.name: _calibration(camera) for camera in rig.cameras if camera.name in self.cameras
                },
                **{
                    e.name: {"ego_from_sensor": _floats(e.ego_from_lidar)}
                    for e in rig.lidars
                    if e.name in self.lidars
                },
            },
            "vehicle": {
                "size": _floats(ego.player.size),
                "axles": _floats([ego.chassis.front_axle, ego.chassis.rear_axle]),
            },
        }
        self.checksum = 0
        """Of all that the sensors have measured."""

    def observe(self) -> Observation:
        episode, ego = self._episode, self._episode.ego
        moment, road, stations = LoopMoment(episode), episode.venue.road, ego.along + ROUTE_STATIONS
        cameras: Mapping[str, Array]
        lidars: Mapping[str, Array]
        if self._fast:
            cameras = _OnDemand(self.cameras, lambda name: self._picture(moment, name), self._measuring)
            lidars = _OnDemand(self.lidars, lambda name: self._cloud(moment, name), self._measuring)
        else:
            pictures, sweeps = moment.measure(self.cameras, self.lidars, labels=False)
            cameras = {name: self._noted(moment, name, each.rgb) for name, each in pictures.items()}
            lidars = {name: self._cloud(moment, name, each) for name, each in sweeps.items()}
        return {
            "time": np.array(episode.time),
            "speed": _floats(ego.speed),
            "yaw_rate": _floats(ego.turning),
            "steering": _floats(episode.actuators.applied.steering),
            "cameras": cameras,
            "lidars": lidars,
            "route": {
                "points": _floats(as_xy((road.route.at(stations) - ego.place) / ego.heading)),
                "room": _floats(road.room(stations)),
                "speed": _floats(wanted_speed(ego, episode.grip)),
            },
            **deepcopy(self._fixed),
        }

    def _picture(self, moment: LoopMoment, name: str) -> Array:
        return self._noted(moment, name, moment.picture(name, labels=False).rgb)

    def _cloud(self, moment: LoopMoment, name: str, sweep: Sweep | None = None) -> Array:
        return self._noted(moment, name, organised(sweep or moment.sweep(name), self._beams[name]))

    def _noted(self, moment: LoopMoment, name: str, data: Array) -> Array:
        mark = zlib.crc32(f"{name} {moment.time}".encode(errors="replace"))
        self.checksum ^= zlib.crc32(np.ascontiguousarray(data).data, mark)
        return data


def organised(sweep: Sweep, beams: Beams) -> Array:
    """[rings, firings, 4] x, y, z and intensity, with zeros where nothing returned."""
    cloud, (x, y, _) = np.zeros((len(beams.elevations) * len(beams.firings), 4), np.float32), sweep.points.T
    columns = (
        np.rint(np.arctan2(y, x) * (beams.steps / (2 * np.pi))).astype(int) - beams.firings[0]
    ) % beams.steps
    cells = sweep.rings * np.int64(len(beams.firings)) + np.minimum(columns, len(beams.firings) - 1)
    # As one item each, rows are copied several times sooner.
    cloud.view("V16")[cells, 0] = np.column_stack([sweep.points, sweep.intensities]).view("V16")[:, 0]
    return cloud.reshape(len(beams.elevations), -1, 4)


class _OnDemand(Mapping[str, Array]):
    def __init__(
        self,
        names: Sequence[str],
        measure: Callable[[str], Array],
        measuring: Callable[[], AbstractContextManager[object]],
    ) -> None:
        self._values: dict[str, Array | None] = dict.fromkeys(names)
        self._measure, self._measuring = measure, measuring

    def __getitem__(self, name: str) -> Array:
        if (value := self._values[name]) is None:
            with self._measuring():
                value = self._values[name] = self._measure(name)
        return value

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is sent to another process, or copied, with all its measurements."""
        return dict, (dict(self),)


def _floats(values: Any) -> Array:
    return np.array(values, np.float32)


def _calibration(camera: RigCamera) -> dict[str, Any]:
    lens = camera.lens
    return {
        "ego_from_sensor": _floats(camera.ego_from_camera),
        "intrinsics": _floats([[lens.fx, 0, lens.cx - 0.5], [0, lens.fy, lens.cy - 0.5], [0, 0, 1]]),
        "lens": lens.model.value,
        "distortion": _floats([*lens.distortion, *[0] * (DISTORTION_TERMS - len(lens.distortion))]),
    }
