"""The arrays behind a `Scene`, and launches of the kernels on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp

from real2sim.compute.native import LANES
from real2sim.compute.tables import Table, blank_rows, load_kernels
from real2sim.physics.dynamics import contact, motion, outlook, search, state
from real2sim.physics.mpm import layout
from real2sim.scene.model import Collider

_CUDA_THREADS = 16384


class Store:
    """A launch holds the arrays' addresses, so `renew` must follow any `append`."""

    def __init__(self, device: str, **constants: float) -> None:
        load_kernels(device, contact, motion, outlook, search)
        self.device = device
        self.bodies, self.wheels = Table(state.Body, device), Table(state.Wheel, device, 4)
        self.outlooks, self.history = (
            Table(state.Outlook, device),
            Table(state.Pose, device, state.MOST_TICKS),
        )
        self.drives, self.impulses = Table(float, device, layout.DRIVE_FIELDS), Table(wp.vec3, device, 5)
        self.blows, self.touches = Table(float, device, 2), Table(int, device, state.NOTED_TOUCHES)
        self.sharers, self.particle_sharers, self.close = (Table(int, device) for _ in range(3))
        self.state = Table(float, device, layout.STATE_FIELDS, LANES)
        self.matter = Table(float, device, layout.MATTER_FIELDS, LANES)
        self.patches, self.spots = Table(state.Patch, device), Table(state.Spot, device)
        self.springs, self.contacts = Table(state.Spring, device), Table(state.Contact, device)
        self.tiles = Table(float, device, state.TILE_CELLS + 1, state.TILE_CELLS + 1)
        self.tiles_around = Table(int, device, state.TILE_WRAP, state.TILE_WRAP)
        self.clock, self.buckets = Table(state.Clock, device), Table(int, device)
        self.contact_count, self.exposed = Table(int, device), Table(int, device)
        for table, count in ((self.clock, 1), (self.contact_count, 1), (self.buckets, state.BUCKETS)):
            table.append(table.blank(count))
        self._scene = state.Scene()
        self._scene.threads = 1 if device == "cpu" else _CUDA_THREADS
        for name, value in constants.items():
            setattr(self._scene, name, value)
        self._mesh: Any = None
        self._launches: dict[Any, Any] = {}

    def add_body(self, particles: int, points: int) -> int:
        """Blank rows for one more, except in `state`, `matter` and `patches`. Returns its number."""
        each = self.bodies, self.wheels, self.outlooks, self.history, self.drives, self.impulses, self.blows
        for table in (*each, self.touches, self.sharers, self.close, self.tiles_around):
            table.append(table.blank(1))
        self.particle_sharers.append(self.particle_sharers.blank(particles))
        points += len(self.patches)
        self.exposed.reserve(points)
        self.springs.reserve(3 * points)
        self.spots.make_room(points)
        self.contacts.make_room(3 * points)
        self.set_clock(bodies=len(self.bodies))
        self.renew()
        return len(self.bodies) - 1

    def set_obstacles(self, obstacles: Sequence[Collider]) -> None:
        self._mesh, self._scene.obstacles, self._scene.obstacle_speed = None, 0, 0.0
        if obstacles:
            corners = np.concatenate([each.mesh.vertices[each.mesh.triangles.ravel()] for each in obstacles])
            velocities = np.concatenate(
                [
                    np.broadcast_to(o.velocities, o.mesh.vertices.shape)[o.mesh.triangles.ravel()]
                    for o in obstacles
                ]
            )
            counts, origin = [len(each.mesh.triangles) for each in obstacles], np.median(corners, axis=0)
            self._mesh = wp.Mesh(
                wp.array(corners - origin, dtype=wp.vec3, device=self.device),
                wp.array(np.arange(len(corners)), dtype=int, device=self.device),
                wp.array(velocities, dtype=wp.vec3, device=self.device),
            )
            self._scene.obstacle_speed = float(np.linalg.norm(velocities, axis=1).max())
            facets = blank_rows(state.Facet, len(obstacles))
            facets[:] = [(number, each.friction, each.closed) for number, each in enumerate(obstacles)]
            rows = np.repeat(facets, counts)
            self._scene.facets = wp.array(rows, dtype=state.Facet, device=self.device)
            self._scene.obstacles, self._scene.obstacle_origin = self._mesh.id, wp.vec3d(*origin)
        self.renew()

    def move_obstacles(self, seconds: float) -> None:
        if self._scene.obstacle_speed:
            self._mesh.points.assign(self._mesh.points.numpy() + seconds * self._mesh.velocities.numpy())
            self._mesh.refit()

    def set_clock(self, **values: object) -> None:
        with self.clock.edited() as clock:
            for name, value in values.items():
                clock[name] = value

    def renew(self) -> None:
        self._launches.clear()

    def launch(self, *kernels: Any) -> None:
        if not self._launches:
            for name, table in vars(self).items():
                if isinstance(table, Table):
                    setattr(
                        self._scene,
                        name,
                        table.array.flatten() if name in ("state", "matter") else table.array,
                    )
        for kernel in kernels:
            if kernel not in self._launches:
                self._launches[kernel] = wp.launch(
                    kernel, self._scene.threads, [self._scene], device=self.device, record_cmd=True
                )
            self._launches[kernel].launch()
