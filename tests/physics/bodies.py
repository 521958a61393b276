"""Boxes and vehicles for the solver, with no stage."""

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.physics.body import Launch
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.mpm import layout
from real2sim.physics.solver import Solver
from real2sim.physics.structure import convex_solid, uniform_structure, vehicle_structure
from real2sim.scene.ground import level_ground
from real2sim.scene.materials import Material
from real2sim.scene.model import Collider, Mesh
from real2sim.scene.poses import rigid
from real2sim.stage.presets import TEST_VEHICLES, material_preset

SIZE = (2.4, 1.2, 0.9)
CELL = 0.3
JELLY = Material()
G = 9.81


def box_solid(size=SIZE, cell=CELL):
    return convex_solid(np.array([(-0.5, -0.5, 0.0), (0.5, 0.5, 1.0)]) * size, cell)


class Yard:
    """Without gravity, its road is far below."""

    def __init__(self, device="cpu", *, gravity=0.0, slope=0.0, friction=0.8, cell=CELL):
        self.ground = level_ground((slope, 0.0), friction)
        self.solver = Solver(self.ground, gravity=gravity, cell=cell, device=device)
        self._lift, self._tilt = 0.0 if gravity else -100.0, Rotation.from_euler("y", -np.arctan(slope))

    def box(self, name="box", material=JELLY, *, size=SIZE, **launch):
        return self._add(name, uniform_structure(box_solid(size, self.solver.cell), material), **launch)

    def vehicle(self, name="sedan", kind="sedan", material=None, **launch):
        made_of = material or material_preset(kind)
        return self._add(name, vehicle_structure(TEST_VEHICLES[kind], made_of, self.solver.cell), **launch)

    def wall_at(self, x):
        """With no thickness at all."""
        corners = np.array([(x, -9, -9), (x, 9, -9), (x, 9, 9), (x, -9, 9)], float)
        self.solver.set_obstacles(
            [Collider("/wall", Mesh(corners, np.array([(0, 2, 1), (0, 3, 2)])), 0.3, False)]
        )

    def ticks(self, seconds):
        for _ in range(round(seconds / TICK)):
            yield self.solver.step()

    def run(self, seconds):
        """Returns the names of all that was touched."""
        left, touched = round(seconds / TICK), set()
        while left:
            stride = self.solver.step(left)
            left, touched = left - stride.ticks, touched.union(*stride.touches.values())
        return touched

    def row(self, body):
        return self.solver.store.bodies.read()[body.index].copy()

    def position(self, body):
        return self.row(body)["pose"]["position"]

    def velocity(self, body):
        return self.row(body)["pose"]["velocity"]

    def turn(self, body):
        return Rotation.from_quat(self.row(body)["pose"]["turn"])

    def control(self, body, **values):
        with self.solver.store.bodies.edited(slice(body.index, body.index + 1)) as rows:
            for name, value in values.items():
                rows[name] = value

    def surface(self, body):
        solid = body.structure.solid
        points = (solid.particles + body.form.displacements)[solid.patches.owners] + solid.patches.offsets
        return self.position(body) + self.turn(body).apply(points - body.form.centre)

    def momenta(self):
        """Linear, and angular about the origin. A soft body's are summed over its particles."""
        linear, angular = np.zeros(3), np.zeros(3)
        for body in self.solver.bodies:
            row = self.row(body)
            own, spin = row["mass"] * row["pose"]["velocity"], row["angular_momentum"]
            if body.soft:
                masses, state = (
                    body.structure.matter[layout.MASS],
                    body._field(0, layout.STRAIN).astype(float),
                )
                gradient = (state[layout.GRADIENT :] @ masses).reshape(3, 3)
                curl = (gradient - gradient.T)[(2, 0, 1), (1, 2, 0)]
                orbits = masses @ np.cross(state[:3].T, state[3:6].T)
                own = row["frame"] @ (state[3:6] @ masses)
                spin = row["frame"] @ (orbits + self.solver.cell**2 / 4 * curl)
            linear, angular = linear + own, angular + spin + np.cross(row["pose"]["position"], own)
        return linear, angular

    def _add(self, name, structure, at=(0, 0, 0), velocity=(0, 0, 0), turn=(0, 0, 0), spin=(0, 0, 0)):
        """Places and velocities are along the slope. `turn` is a rotation vector."""
        pose = rigid(self._tilt) @ rigid(Rotation.from_rotvec(turn), at)
        launch = Launch(pose, self._tilt.apply(np.array(velocity, float)), np.array(spin, float), self._lift)
        return self.solver.add(name, structure, launch)
