"""What is read from the stage to be drawn. Each is read when it is asked for, and kept until it changes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from pxr import Usd

from real2sim.editor.frozen import Frozen
from real2sim.editor.instants import FLOW_SECONDS, Drift, Instant
from real2sim.editor.notices import Notice, Notify, failure
from real2sim.editor.playback import Playback
from real2sim.editor.rig_form import CUSTOM, rig_name
from real2sim.editor.rig_outline import Figure, outline_of
from real2sim.editor.watcher import Watcher
from real2sim.scene.ground import Ground
from real2sim.scene.snapshot import Snapshot
from real2sim.scene.weather import CLEAR, Weather
from real2sim.sensors.boxes import box_of
from real2sim.sensors.weather.conditions import Conditions
from real2sim.sensors.weather.outdoors import Outdoors
from real2sim.stage.read import SceneStage
from real2sim.stage.space import world_from_prim
from real2sim.support.errors import InputError

_Value = TypeVar("_Value")


class Readings:
    """What cannot be read is None, and one notice for as long as its cause stays the same."""

    def __init__(self, watcher: Watcher, playback: Playback, notify: Notify) -> None:
        self._watcher, self._playback, self._notify = watcher, playback, notify
        self._kept: dict[str, tuple[object, Any]] = {}
        self._failures: dict[str, Notice] = {}
        self._outdoors: tuple[SceneStage, Outdoors] | None = None
        self._drawn: dict[float, Snapshot] = {}
        """At the last two times. A running simulation has no other past on the stage, and no future."""

    def snapshot(self, walls: bool = True) -> Snapshot | None:
        now = self._playback.time
        drawn = self._read("snapshot", (self._now, walls), lambda scene: scene.snapshot(now, walls=walls))
        if drawn and self._drawn.get(now) is not drawn:
            self._drawn = dict([*(pair for pair in self._drawn.items() if pair[0] != now), (now, drawn)][-2:])
        return drawn

    def weather(self) -> Weather:
        with suppress(InputError):  # It is among the editor's problems.
            return self._watcher.needed_scene().weather(self._playback.time)
        return CLEAR

    def conditions(self) -> Conditions | None:
        """None in clear weather."""
        return self._read("conditions", self._now, self._conditions)

    def instant(self) -> Instant | None:
        return self._read("instant", self._now, self._instant)

    def drift(self, camera: Usd.Prim | None) -> Drift | None:
        """With the motion of `camera`."""
        return self._read("drift", (self._now, camera), lambda scene: self._drift(scene, camera))

    def rig_name(self) -> str:
        return self._read("rig name", self._rig, rig_name) or CUSTOM

    def rig_outline(self) -> tuple[Figure, ...]:
        return self._read("rig outline", self._rig, outline_of) or ()

    def close(self) -> None:
        self._kept, self._drawn, self._outdoors = {}, {}, None

    @property
    def _now(self) -> tuple[int, float]:
        return self._watcher.changes, self._playback.time

    @property
    def _rig(self) -> object:
        return self._read("sensors", self._watcher.changes, self._watcher.watch_rig)

    def _read(self, name: str, key: object, read: Callable[[SceneStage], _Value]) -> _Value | None:
        if name not in self._kept or self._kept[name][0] != key:
            value, scene = None, self._watcher.scene
            try:
                value = read(scene) if scene else None
                self._failures.pop(name, None)
            except InputError as error:
                if (notice := failure(error)) not in (*self._failures.values(), *self._watcher.problems):
                    self._notify(notice)
                self._failures[name] = notice
            self._kept[name] = key, value
        return self._kept[name][1]

    def _unless_known(self, name: str, new: Any) -> Any:
        """A host's camera is on the stage too, and moving it must not count as a new scene."""
        old = self._kept.get(name, (None, None))[1]
        return old if new and old and new.same_as(old) else new

    def _ground(self, scene: SceneStage) -> Ground:
        """A scene forgets its ground at any edit above the road, which a weather slider cannot wait for."""
        others = self._watcher.changes - self._watcher.weather_changes
        return self._read("ground", others, SceneStage.ground) or scene.ground()

    def _conditions(self, scene: SceneStage) -> Conditions | None:
        if self.weather() == CLEAR:
            self._outdoors = None
            return None
        if self._outdoors is None or self._outdoors[0] is not scene:
            self._outdoors = scene, Outdoors(scene)
        found = self._outdoors[1].conditions(self._playback.time)
        return self._unless_known("conditions", found and replace(found, ground=self._ground(scene)))

    def _instant(self, scene: SceneStage) -> Instant | None:
        now, rig = self._playback.time, self._read("rig", self._rig, lambda scene: Frozen(scene.stage))
        boxes = tuple(filter(None, (box_of(actor, now) for actor in scene.actors)))
        around = self._ground(scene), self.weather(), self.conditions()
        found = rig and Instant(now, scene.snapshot(now, moving=True), boxes, *around, rig)
        return self._unless_known("instant", found)

    def _drift(self, scene: SceneStage, camera: Usd.Prim | None) -> Drift | None:
        now = self._playback.time
        if not self._playback.simulated:
            then = now + (FLOW_SECONDS if now + FLOW_SECONDS <= scene.duration else -FLOW_SECONDS)
            snapshot = scene.snapshot(then)
        elif others := [pair for pair in self._drawn.items() if pair[0] != now]:
            then, snapshot = others[-1]
        else:
            return None
        here, there = (world_from_prim(camera, when) if camera else np.eye(4) for when in (now, then))
        return Drift(then - now, snapshot, there @ np.linalg.pinv(here))
