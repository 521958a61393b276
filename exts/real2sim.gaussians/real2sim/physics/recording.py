"""What happened to one body: the keys for its bake, and the figures for its report."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.physics.body import Form
from real2sim.physics.building import undamaged
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.readout import Readout, Recorder
from real2sim.physics.skin import Skin
from real2sim.physics.solver import Stride
from real2sim.physics.world import Participant, World
from real2sim.scene.poses import rigid, split_pose
from real2sim.stage.bake import BakedActor, BakeNote
from real2sim.stage.collisions import Collision
from real2sim.stage.shapes import Shape, read_shape
from real2sim.support.arrays import Array

SHAPE_TOLERANCE = 0.005, 0.02
"""How far a particle may stray from the last baked shape: metres, and a share of the body's deformation."""

_IMPACT_TOLERANCE = 0.0005, 0.008
"""The same, for the change within one tick of an impact that has a shape keyed for it."""
_JOLT = 20.0
"""m/s² from the ground: a landing rather than a skid."""
_CALM_TICKS = 4
"""Outside an impact, poses and shapes are this many ticks apart, or more."""
_RESTING = 0.1
"""m/s of change."""
_ON_THE_ROAD = 0.002
"""Metres."""

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class BodyResult:
    """What was measured on one actor. Times are seconds on the scene's clock."""

    name: str
    start: float
    """When physics took it over."""
    mass: float
    """kg."""
    particles: int
    initial_velocity: Vector
    """m/s, of the centre of mass, in the world."""
    final_velocity: Vector
    initial_speed: float
    final_speed: float
    delta_v: float
    """m/s: the cabin's greatest change of velocity within one collision."""
    peak_g: float
    """The cabin's greatest acceleration, as a mean over 10 ms."""
    peak_deformation: float
    """Metres of crush: the furthest that any part was from its place, measured from the cabin."""
    final_deformation: float
    first_contact_time: float | None
    """With an obstacle or another actor."""
    touched: tuple[str, ...]
    """The names of those actors and the paths of those obstacles, in the order of meeting."""
    landing_time: float | None
    """When it first reached the road, if it began above it."""
    bounce_height: float
    """Metres: the most that its lowest point rose above the road, once it had been on it."""
    final_clearance: float
    """Metres from the road up to its lowest point."""


class _Span(NamedTuple):
    """Some ticks in which it has one form."""

    poses: Array
    form: Form
    core_velocity: Array | None
    readout: Readout


class _Blow(NamedTuple):
    """One tick of a collision."""

    began: int
    tick: int
    velocity_change: Array
    touches: Sequence[str]


class Recording:
    """Ticks are the world's."""

    def __init__(self, participant: Participant, world: World) -> None:
        self.participant, self._world = participant, world
        body, self._first = participant.body, participant.first_tick
        self._recorder = Recorder()
        self._recorder.deformed(body.form.deformation)
        pose = world.solver.store.bodies.read()["pose"][body.index : body.index + 1].copy()
        self._spans, self._starts = [_Span(pose, body.form, None, self._recorder.readout)], [self._first]
        self._struck: list[int] = []
        self._touched: dict[str, int] = {}
        self._blows: list[_Blow] = []
        self._keys: dict[int, Form] = {}
        self._shown: Shape | None = None

    def add(self, stride: Stride) -> None:
        """Note what the body did in the world's last step."""
        index, tick, before = self.participant.body.index, self._world.ticks, self._spans[-1].form
        form, touches = stride.forms[index], stride.touches.get(index, ())
        self._starts.append(tick - stride.ticks + 1)
        self._spans.append(
            _Span(stride.poses[index], form, stride.core_velocities.get(index), self._recorder.readout)
        )
        if struck := bool(touches or stride.loads[index] > _JOLT):
            self._struck.append(tick)
            self._touched |= {name: tick for name in touches if name not in self._touched}
            began, change = self._recorder.struck(
                tick, [self._core_velocity(tick - ago) for ago in (2, 1, 0)]
            )
            self._blows.append(_Blow(began, tick, change, touches))
        if form is not before:
            self._recorder.deformed(form.deformation)
            self._key(tick, form, before, struck)
        if self._spans[-1].readout is not self._recorder.readout:
            self._spans[-1] = self._spans[-1]._replace(readout=self._recorder.readout)

    @property
    def first_touched(self) -> str:
        """The name of the actor, or the path of the obstacle, or else nothing."""
        return next(iter(self._touched), "")

    def pose_at(self, tick: int) -> Array:
        """[4, 4] `world_from_body`."""
        span, row = self._span(tick)
        return self._with_scale(_solid_poses(span.poses[row : row + 1], span.form.centre[None]))[0]

    def readout_at(self, tick: int) -> Readout:
        return self._span(tick)[0].readout

    def shape_at(self, tick: int) -> Shape | None:
        """The latest shape keyed by then, or None while it is whole. It is one object until the next key."""
        key = max((key for key in list(self._keys)[1:] if key <= tick), default=None)
        if key is None or not len(self._whole.gaussians):
            return None
        if self._shown is None or self._shown.time != self._time(key):
            self._shown = self._shape(key, self._shown_skin)
        return self._shown

    def baked(self, end: int, keys: list[int]) -> BakedActor:
        """`keys` are its `shape_keys` until then."""
        participant, start = self.participant, self._time(self._first)
        handover, velocity = participant.handover, participant.actor.authored_velocity(start)
        hit_time = participant.driver.hit_time if participant.driver.hit_time <= self._time(end) else np.inf
        set_off = None if velocity is None else _vector(velocity)
        note = BakeNote(start, hit_time, handover.launch.lift, handover.wheel_drops, set_off)
        ticks = np.arange(self._first, end + 1)
        eventful = np.add.outer([*self._struck, *self._keys, self._first + 1, end], np.arange(-1, 2))
        keyed = (ticks % _CALM_TICKS == 0) | np.isin(ticks, eventful)
        poses = self._with_scale(self._poses(end)[keyed])
        times = self._time(0) + ticks[keyed] * TICK
        return BakedActor(participant.actor, note, times, poses, self._shapes(keys), self.collisions(end))

    def collisions(self, end: int) -> list[Collision]:
        """With actors and obstacles. Resting against one that it has met is none."""
        found: list[Collision] = []
        for _, group in groupby((blow for blow in self._blows if blow.tick <= end), lambda blow: blow.began):
            blows = list(group)
            if not (touching := [blow for blow in blows if blow.touches]):
                continue
            others = tuple(dict.fromkeys(name for blow in touching for name in blow.touches))
            change = max((blow.velocity_change for blow in blows), key=lambda change: change @ change)
            first, ticks = touching[0].tick, touching[-1].tick - touching[0].tick + 1
            if np.linalg.norm(change) > _RESTING or any(self._touched[name] >= first for name in others):
                name = self.participant.actor.name
                found.append(Collision(name, self._time(first), ticks * TICK, others, _vector(change)))
        return found

    def result(self, end: int) -> BodyResult:
        body, (span, row) = self.participant.body, self._span(end)
        clearances, touched = self._clearances(end), {n: t for n, t in self._touched.items() if t <= end}
        down = np.flatnonzero(clearances < _ON_THE_ROAD)
        return BodyResult(
            name=body.name,
            start=self._time(self._first),
            mass=body.structure.mass,
            particles=len(span.form.displacements),
            initial_velocity=_vector(body.launch.velocity),
            final_velocity=_vector(span.poses["velocity"][row]),
            initial_speed=float(np.linalg.norm(body.launch.velocity)),
            final_speed=float(np.linalg.norm(span.poses["velocity"][row])),
            delta_v=span.readout.delta_v,
            peak_g=span.readout.peak_g,
            peak_deformation=span.readout.peak_deformation,
            final_deformation=span.readout.deformation,
            first_contact_time=self._time(min(touched.values())) if touched else None,
            touched=tuple(touched),
            landing_time=self._time(self._first + int(down[0])) if len(down) and down[0] else None,
            bounce_height=max(0.0, float(clearances[down[0] :].max())) if len(down) else 0.0,
            final_clearance=float(clearances[-1]),
        )

    def _key(self, tick: int, form: Form, before: Form, struck: bool) -> None:
        last_tick, last = next(reversed(self._keys.items()), (self._first - _CALM_TICKS, self._spans[0].form))
        impact = struck and _differs(form, before, *_IMPACT_TOLERANCE)
        settled = not self.participant.body.soft and self._keys and _differs(form, last, 0.001, 0.0)
        if impact or settled or (tick - last_tick >= _CALM_TICKS and _differs(form, last, *SHAPE_TOLERANCE)):
            # Without a key just before, interpolation would start the dent long before the blow.
            if not self._keys or impact:
                self._keys.setdefault(tick - 1, before if self._keys else last)
            self._keys[tick] = form

    def shape_keys(self, end: int) -> list[int]:
        """The ticks of a bake's shapes, without those that interpolation between the others makes up for."""
        keys = [key for key in self._keys if key <= end]
        kept, first = keys[:1], 0
        for last in range(2, len(keys)):
            start, stop = (self._keys[keys[index]].displacements for index in (first, last))
            for key in keys[first + 1 : last]:
                form, share = self._keys[key], (key - keys[first]) / (keys[last] - keys[first])
                if _differs(
                    form, replace(form, displacements=start + share * (stop - start)), *SHAPE_TOLERANCE
                ):
                    kept.append(keys[first := last - 1])
                    break
        return kept + keys[1:][-1:]

    def _shapes(self, keys: list[int]) -> Iterator[Shape]:
        """Made one at a time, as they are written."""
        if len(keys) < 2 or not len(self._whole.gaussians):
            return
        skin, first = self._new_skin(), read_shape(self.participant.actor, self._time(self._first))
        dents = self._keys[keys[0]].displacements[self.participant.body.structure.solid.nearest]
        yield Shape(
            self._time(keys[0]),
            first.gaussians,
            first.proxy_points,
            dents if first.dents.any() else 0 * dents,
        )
        for key in keys[1:]:
            yield self._shape(key, skin)

    def _shape(self, key: int, skin: Skin) -> Shape:
        dents = self._keys[key].displacements[self.participant.body.structure.solid.nearest]
        return Shape(
            self._time(key), skin.gaussians(dents), skin.points(self._whole.proxy_points, dents), dents
        )

    def _new_skin(self) -> Skin:
        actor, handover = self.participant.actor, self.participant.handover
        # Its colours were learned in the light of its first pose, and every bake must shade its dents alike.
        pose = actor.world_from_body(0.0)
        sun = self._world.scene.sunlight().seen_from(
            split_pose(pose)[0] if np.linalg.det(pose) else np.eye(4)
        )
        return Skin(handover.structure, handover.solid_from_body, self._whole.gaussians, sun)

    @cached_property
    def _whole(self) -> Shape:
        return undamaged(self.participant.actor, self._time(self._first))

    @cached_property
    def _shown_skin(self) -> Skin:
        """A skin remembers its last shape, so a bake gets a new one, whatever was shown before."""
        return self._new_skin()

    def _core_velocity(self, tick: int) -> Array:
        span, row = self._span(max(tick, self._first))
        if span.core_velocity is not None:
            return span.core_velocity
        return self.participant.body.rigid_core_velocity(span.poses[row], span.form)

    def _clearances(self, end: int) -> Array:
        body, counts = self.participant.body, [len(span.poses) for span in self._spans]
        outlines = {form: body.outline(form) for form in {span.form for span in self._spans}}
        points = np.repeat([outlines[span.form] for span in self._spans], counts, axis=0)
        poses = self._poses(end)
        placed = points[: len(poses)] @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        lowest = np.take_along_axis(placed, np.argsort(placed[..., 2], axis=1)[:, :6, None], axis=1)
        return (lowest[..., 2] - self._world.ground.heights(lowest[..., :2])).min(axis=1) - body.launch.lift

    def _poses(self, end: int) -> Array:
        """[T, 4, 4] `world_from_solid` at each tick."""
        rows = np.concatenate([span.poses.view(np.uint8) for span in self._spans]).view(
            self._spans[0].poses.dtype
        )
        centres = np.repeat([s.form.centre for s in self._spans], [len(s.poses) for s in self._spans], axis=0)
        return _solid_poses(rows, centres)[: end + 1 - self._first]

    def _with_scale(self, poses: Array) -> Array:
        poses[:, :3, :3] = poses[:, :3, :3] @ self.participant.handover.solid_from_body
        return poses

    def _span(self, tick: int) -> tuple[_Span, int]:
        index = bisect_right(self._starts, tick) - 1
        return self._spans[index], tick - self._starts[index]

    def _time(self, tick: int) -> float:
        return self._world.start + tick * TICK


def _solid_poses(rows: Array, centres: Array) -> Array:
    turns = Rotation.from_quat(rows["turn"])
    return rigid(turns, rows["position"] - turns.apply(centres))


def _differs(form: Form, other: Form, metres: float, share: float) -> bool:
    change = (form.displacements - other.displacements).T
    return bool(np.einsum("ij,ij->j", change, change).max() > (metres + share * form.deformation) ** 2)


def _vector(values: Array) -> Vector:
    x, y, z = values.tolist()
    return x, y, z
