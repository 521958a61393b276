"""One body in the solver. It is rigid until a blow softens it, and hardens again in its new shape."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.compute.native import LANES
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.dynamics.store import Store
from real2sim.physics.mpm import layout
from real2sim.physics.mpm.stepper import Domain
from real2sim.physics.structure import Structure
from real2sim.scene.materials import MaterialType, VehicleMaterial
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

MAX_NODES = 8_000_000
"""In one body's grid."""

_JELLY_DAMPING, _SETTLING_DAMPING = 6.0, 150.0
"""1/s: internal friction, and what stills a body's ringing once the blow is over."""
_CALM_TICKS, _CALM_UNREST = 3, 0.08
_SPRUNG_BACK = 0.01
"""Metres from its first shape within which jelly may harden."""
_COMPASS = np.array([d for d in itertools.product((-1, 0, 1), repeat=3) if any(d)])


@dataclass(frozen=True, eq=False)
class Launch:
    """How a body enters the solver."""

    world_from_solid: Array
    """[4, 4] rigid."""
    velocity: Array
    """[3] m/s, of the centre of mass."""
    spin: Array
    """[3] rad/s."""
    lift: float = 0.0
    """Metres by which the ground is raised for it."""
    dents: Array | None = None
    """[P, 3] its particles' displacements by earlier crashes."""
    guided: bool = False
    """Whether it keeps its velocity, whatever gravity and the ground do, until it is touched."""


@dataclass(frozen=True, eq=False)
class Form:
    """A body's shape at one time, in the solid's frame, which keeps to the structure's core."""

    displacements: Array
    """[P, 3] metres, as float32."""
    centre: Array
    """[3] of mass."""
    deformation: float
    """The longest displacement."""


class Body:
    def __init__(self, name: str, structure: Structure, launch: Launch, store: Store, cell: float) -> None:
        self.name, self.structure, self.launch = name, structure, launch
        self.soft = False
        self.wave_speed = layout.wave_speed(structure.matter)
        self._store, self._cell, self._count = store, cell, structure.matter.shape[1]
        self._weights = (structure.matter[layout.MASS] / structure.mass).astype(np.float32)
        self._core = structure.core.astype(np.float32)
        self._rest = np.ascontiguousarray(structure.solid.particles.T, np.float32)
        self._core_middle = structure.core_middle.astype(np.float32)
        self._core_arms = ((self._rest - self._core_middle[:, None]) * self._core).T
        self._calm = 0
        self._solid_from_particles = np.eye(3)
        self.tolerance, self.bearable = _thresholds(structure, self.wave_speed)
        """The m/s of a blow, and the m/s² of a load, that it takes without deforming."""

        solid = structure.solid
        self._surface = np.ascontiguousarray(solid.surface.T, np.float32)
        self._hubs = solid.particles_at(structure.hubs)
        extremes = np.unique((_COMPASS @ self._surface).argmax(axis=1))
        self._outline = self._surface[:, extremes].T, solid.patches.owners[extremes]
        matter, points = layout.matter_blocks(structure.matter), self._points(len(store.matter) * LANES)
        self.index = store.add_body(len(matter) * LANES, len(points))
        self._row = slice(self.index, self.index + 1)
        self._blocks = store.matter.append(matter)
        store.state.append(store.state.blank(len(matter)))
        self._describe(store.patches.append(points))
        self._take_first_shape()
        self._set_off()
        if structure.kind is MaterialType.SAND:
            self.soften()

    def outline(self, form: Form) -> Array:
        """[K, 3] its tyres, and the points of its surface that stand out most, in the solid's frame."""
        return np.vstack([self._outline[0] + form.displacements[self._outline[1]], self._feet(form)])

    def core_velocity(self) -> Array:
        """[3] m/s in the world."""
        row = self._store.bodies.read(self._row)[0]
        if self.soft:
            return row["frame"] @ (self._field(layout.VELOCITY, 3) @ self._core)
        return self.rigid_core_velocity(row["pose"], self.form)

    def rigid_core_velocity(self, pose: Array, form: Form) -> Array:
        arm = Rotation.from_quat(pose["turn"]).apply(self.structure.core_middle - form.centre)
        return pose["velocity"] + np.cross(pose["spin"], arm)

    def soften(self) -> None:
        """Its particles take on the motion of the whole, and from here on have their own."""
        with self._store.bodies.edited(self._row) as rows:
            pose, frame = rows["pose"][0], rows["frame"][0]
            self._put(
                self._field(layout.POSITION, 3),
                self._gradients(),
                pose["velocity"] @ frame,
                pose["spin"] @ frame,
            )
            rows["soft"], rows["still"] = 1, 0.0
            rows["damping"] = _JELLY_DAMPING if self.structure.kind is MaterialType.JELLY else 0.0
            self._reach = float(np.linalg.norm(pose["spin"]) * np.linalg.norm(rows["half_size"])) * TICK
        self.soft, self._calm = True, 0
        self._anchor = self.structure.solid.box[0] - self.form.centre
        self._bounds = self._box - self.form.centre

    def domain(self) -> Domain:
        """A grid that holds it for a tick. Its nodes keep their places, since alignment affects a crush."""
        room = self._bounds + np.outer((-1, 1), self._reach + self._cell) - self._anchor
        first, last = np.floor(room[0] / self._cell), np.ceil(room[1] / self._cell)
        if not (last - first + 1).prod() <= MAX_NODES:
            raise InputError(
                f"{self.name} has spread over more than {MAX_NODES:,} grid nodes; "
                "use a larger cell or less time"
            )
        law, low = layout.LAWS[self.structure.kind], self._anchor + first * self._cell
        return Domain(self.index, self._blocks, law, low, (last - first + 1).astype(int))

    def measure(self, load: float) -> None:
        """After a soft tick, in which contacts gave it `load` m/s². It may harden."""
        positions, velocities = self._field(layout.POSITION, 3), self._field(layout.VELOCITY, 3)
        frame = self._store.bodies.read(self._row)["frame"][0]
        attitude = _nearest_turn(frame @ (positions @ self._core_arms).astype(float))
        turn = self._solid_from_particles = Rotation.from_quat(attitude).as_matrix().T @ frame
        centre = self._core_middle - turn @ (positions @ self._core)
        self._bounds = np.stack([positions.min(axis=1), positions.max(axis=1)])
        with self._store.bodies.edited(self._row) as rows:
            pose = rows["pose"]
            pose["turn"] = attitude
            velocities -= (pose["velocity"][0] @ frame)[:, None]
            self._reach = (_longest(velocities) + 5.0) * TICK
            spin = np.cross(np.eye(3), pose["spin"][0] @ frame).astype(np.float32)
            unrest = rows["unrest"] = _longest(velocities - spin @ positions)
            self._calm = self._calm + 1 if load < self.bearable else 0
            if self.structure.kind in (MaterialType.FOAM, MaterialType.METAL):
                rows["damping"] = _SETTLING_DAMPING if self._calm > 1 else 0.0
        self._reshape(turn.astype(np.float32) @ positions, centre)
        if (
            self._calm >= _CALM_TICKS
            and unrest < _CALM_UNREST
            and self.structure.kind is not MaterialType.SAND
        ):
            self._harden()

    def _feet(self, form: Form) -> Array:
        """Wheels are pushed about with their hubs, and keep their height."""
        return (
            self.structure.hubs
            + form.displacements[self._hubs] * (1, 1, 0)
            - (0, 0, self.structure.wheel_radius)
        )

    def _harden(self) -> None:
        if self.structure.kind is MaterialType.JELLY:
            if _longest((self.form.displacements - self._first_form.displacements).T) > _SPRUNG_BACK:
                return
            self._take_first_shape()
        else:
            turn = self._solid_from_particles
            gradients = np.einsum("ij,jkp->ikp", turn, self._gradients())
            self._put(turn @ self._field(layout.POSITION, 3), gradients, np.zeros(3), np.zeros(3))
        with self._store.bodies.edited(self._row) as rows:
            rows["soft"], rows["unrest"] = 0, 0.0
            rows["frame"] = Rotation.from_quat(rows["pose"]["turn"]).as_matrix()
        self.soft = False

    def _take_first_shape(self) -> None:
        solid, dents = self.structure.solid, self.launch.dents
        positions, gradients = (
            self._rest,
            np.repeat(np.eye(3, dtype=np.float32)[..., None], self._count, axis=2),
        )
        if dents is not None:
            gradients += solid.slopes(dents[solid.nearest])[tuple(solid.sites.T)].transpose(1, 2, 0)
            positions = positions + dents.T.astype(np.float32)
        centre = positions @ self._weights
        self._put(positions - centre[:, None], gradients, np.zeros(3), np.zeros(3))
        self._reshape(positions - centre[:, None], centre.astype(float))
        self._first_form = self.form

    def _reshape(self, positions: Array, centre: Array) -> None:
        """From its particles' `positions` [3, P] about the `centre` [3] of mass, along the solid's axes."""
        displacements = positions - (self._rest - centre[:, None].astype(np.float32))
        self.form = Form(displacements.T, centre, _longest(displacements))
        surface = self._surface + displacements.take(self.structure.solid.patches.owners, axis=1)
        if self.structure.kind is MaterialType.SAND:
            surface = np.hstack([surface, positions + centre[:, None]])
        self._box = np.array([surface.min(axis=1), surface.max(axis=1)], float)
        # APIC gives each particle the spin of its stencil, and that has inertia too.
        spread = (positions * self._weights) @ positions.T + np.eye(3) * self._stencil_spread
        with self._store.bodies.edited(self._row) as rows:
            rows["inverse_inertia"] = np.linalg.inv(
                self.structure.mass * (np.eye(3) * np.trace(spread) - spread)
            )
            rows["middle"], rows["half_size"] = (
                self._box.mean(axis=0) - centre,
                np.diff(self._box, axis=0) / 2,
            )
        if len(feet := self._feet(self.form)):
            with self._store.wheels.edited(self._row) as wheels:
                wheels["foot"] = feet - centre
                wheels["mass"] = self.structure.mass * _load_shares(feet - centre)

    @property
    def _stencil_spread(self) -> float:
        rigid = self.structure.kind is MaterialType.RIGID
        return float(self.structure.solid.spacing.mean()) ** 2 / 12 if rigid else self._cell**2 / 4

    def _points(self, first_particle: int) -> Array:
        """Rows for its patches, and then its grains."""
        solid, kind = self.structure.solid, self.structure.kind
        grains = np.flatnonzero((solid.sites.sum(axis=1) % 2 == 0) | (kind is MaterialType.SAND))
        count = len(solid.patches.owners)
        rows = self._store.patches.blank(count + len(grains) * (kind is not MaterialType.RIGID))
        rows["particle"] = first_particle + np.append(solid.patches.owners, grains)[: len(rows)]
        rows["offset"][:count], rows["normal"][:count] = solid.patches.offsets, solid.patches.normals
        rows["radius"] = 0.9 * solid.spacing.max()
        return rows

    def _describe(self, points: slice) -> None:
        structure, material = self.structure, self.structure.material
        gear = material if isinstance(material, VehicleMaterial) else VehicleMaterial
        with self._store.bodies.edited(self._row) as rows:
            rows["mass"], rows["friction"] = structure.mass, material.friction
            rows["lift"], rows["guided"] = self.launch.lift, self.launch.guided
            rows["granular"], rows["wheeled"] = (
                structure.kind is MaterialType.SAND,
                structure.feet is not None,
            )
            rows["first_patch"], rows["point_count"] = points.start, points.stop - points.start
            rows["patch_count"] = len(structure.solid.patches.owners)
            rows["grip"], rows["ride_damping"] = gear.grip, gear.ride_damping
            rows["ride_rate"] = 2 * math.pi * gear.ride_frequency

    def _set_off(self) -> None:
        launch, turn = self.launch, self.launch.world_from_solid[:3, :3]
        with self._store.bodies.edited(self._row) as rows:
            pose = rows["pose"]
            pose["position"] = launch.world_from_solid[:3] @ np.append(self.form.centre, 1.0)
            pose["turn"], rows["frame"] = Rotation.from_matrix(turn).as_quat(), turn
            pose["velocity"], pose["spin"] = launch.velocity, launch.spin
            rows["angular_momentum"] = turn @ np.linalg.solve(rows["inverse_inertia"][0], launch.spin @ turn)

    def _field(self, first: int, fields: int) -> Array:
        return layout.from_blocks(self._store.state.read(self._blocks), first, fields, self._count)

    def _gradients(self) -> Array:
        return self._field(layout.DEFORMATION, 9).reshape(3, 3, -1)

    def _put(self, positions: Array, gradients: Array, velocity: Array, spin: Array) -> None:
        with self._store.state.edited(self._blocks) as blocks:
            blocks[:] = layout.unstressed(positions, gradients, velocity, spin)


def _thresholds(structure: Structure, wave_speed: float) -> tuple[float, float]:
    if structure.kind is MaterialType.RIGID:
        return math.inf, math.inf
    # A blow starts a wave whose strain is its speed over the wave's.
    yield_strain = np.min(structure.matter[layout.STRENGTH] / (2 * structure.matter[layout.SHEAR]))
    tolerance = (
        0.1 if structure.kind is MaterialType.JELLY else min(max(0.7 * yield_strain * wave_speed, 0.1), 2.0)
    )
    return tolerance, max(30.0, 40 * tolerance)


def _load_shares(feet: Array) -> Array:
    """[4] of the weight, on equal springs at `feet` [4, 3] from the centre of mass, square to their plane."""
    slope = np.linalg.lstsq(np.column_stack([feet[:, :2], np.ones(4)]), feet[:, 2], rcond=None)[0][:2]
    arms = feet[:, :2] + np.outer(feet[:, 2], slope)
    shares = np.maximum(np.linalg.pinv(np.vstack([np.ones(4), arms.T]))[:, 0], 0.05)
    return shares / shares.sum()


def _nearest_turn(matrix: Array) -> Array:
    """The quaternion (x, y, z, w) whose rotation is nearest to `matrix` [3, 3], by Davenport's method."""
    form, trace = np.empty((4, 4)), np.trace(matrix)
    form[:3, :3] = matrix + matrix.T - trace * np.eye(3)
    form[3] = *(matrix - matrix.T)[(2, 0, 1), (1, 2, 0)], trace
    return np.linalg.eigh(form, "L")[1][:, -1]


def _longest(vectors: Array) -> float:
    """Of [3, N]."""
    return math.sqrt(np.einsum("ij,ij->j", vectors, vectors).max())
