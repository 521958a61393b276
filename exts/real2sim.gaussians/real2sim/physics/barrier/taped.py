"""A barrier test under Warp's tape: the MPM kernels alone, with the barrier as a bound on the grid.

Only a state a tick is kept. Going back, each tick is run again and taped, so memory does not grow with the
number of substeps in the whole test.
"""

import math
import sys

import numpy as np
import warp as wp

from real2sim.compute.native import LANES
from real2sim.compute.tables import load_kernels
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.mpm import layout, transfer
from real2sim.physics.mpm.stepper import Domain, batch_of
from real2sim.physics.structure import Structure
from real2sim.support.arrays import Array

_ROOM = 0.6
"""Metres behind it and around it on the grid."""


@wp.kernel
def stop_at_barrier(first: int, velocities: wp.array[wp.vec4], velocities_out: wp.array[wp.vec4]) -> None:
    """The nodes from `first` on are in it."""
    velocity = velocities[wp.tid()]
    along = velocity[0]
    if wp.tid() >= first:
        along = wp.min(velocity[0], 0.0)
    velocities_out[wp.tid()] = wp.vec4(along, velocity[1], velocity[2], velocity[3])


class TapedBarrier:
    def __init__(self, structure: Structure, speed: float, cell: float, substeps: int, device: str) -> None:
        """`substeps` are in a tick."""
        load_kernels(device, transfer, sys.modules[__name__])
        solid, self._substeps, self._device = structure.solid, substeps, device
        self._count = len(solid.volumes)
        whole = np.broadcast_to(np.eye(3)[..., None], (3, 3, self._count))
        self._first = layout.unstressed(solid.particles.T, whole, np.array([speed, 0, 0]), np.zeros(3))
        self._probe = np.zeros_like(self._first)
        self._probe[:, layout.VELOCITY].flat[: self._count] = structure.core
        # Particles feel a node from about half a cell away.
        low, barrier = solid.box[0] - _ROOM - cell, solid.box[1, 0] + cell / 2
        before = math.ceil((barrier - low[0]) / cell)
        low[0] = barrier - before * cell
        shape = np.append(before + 3, np.ceil((solid.box[1] + _ROOM + cell - low)[1:] / cell)).astype(int)
        drives = np.zeros((1, layout.DRIVE_FIELDS), np.float32)
        drives[0, layout.KEEP] = 1
        domain = Domain(0, slice(0, len(self._first)), layout.LAWS[structure.kind], low, shape)
        self._batch, self._nodes = batch_of([domain], wp.array(drives, device=device), cell, TICK / substeps)
        self._barrier = before * int(shape[1] * shape[2])
        self._kept: list[wp.array] = []

    def run(self, matter: Array, ticks: int) -> Array:
        """The core's m/s after each tick, for `matter` [MATTER_FIELDS, P]."""
        self._matter = wp.array(layout.matter_blocks(matter).ravel(), device=self._device, requires_grad=True)
        self._kept = [wp.array(self._first.ravel(), device=self._device)]
        for _ in range(ticks):
            self._kept.append(self._tick(self._kept[-1], taped=False))
        return np.array([state.numpy().astype(float) @ self._probe.ravel() for state in self._kept[1:]])

    def gradient(self, slopes: Array) -> Array:
        """Of a loss by the last run's matter, from its `slopes` by what that run returned."""
        carried, total = np.zeros(self._first.size, np.float32), 0.0
        for state, slope in zip(self._kept[-2::-1], slopes[::-1].astype(np.float32), strict=True):
            before = wp.clone(state, requires_grad=True)
            with wp.Tape() as tape:
                after = self._tick(before, taped=True)
            tape.backward(grads={after: wp.array(carried + slope * self._probe.ravel(), device=self._device)})
            carried, total = before.grad.numpy().copy(), total + self._matter.grad.numpy().astype(float)
            self._matter.grad.zero_()
        blocks = np.reshape(total, (-1, layout.MATTER_FIELDS, LANES))
        return layout.from_blocks(blocks, 0, layout.MATTER_FIELDS, self._count)

    def _tick(self, state: wp.array, *, taped: bool) -> wp.array:
        batch, matter, device, particles = self._batch, self._matter, self._device, (len(self._first), LANES)
        for _ in range(self._substeps):
            momenta, free, bound = (wp.zeros(self._nodes, wp.vec4, device, taped) for _ in range(3))
            after = wp.empty_like(state, requires_grad=taped)
            wp.launch(transfer.scatter, particles, [batch, matter, state], [momenta], device=device)
            wp.launch(transfer.to_velocities, self._nodes, [momenta], [free], device=device)
            wp.launch(stop_at_barrier, self._nodes, [self._barrier, free], [bound], device=device)
            wp.launch(transfer.gather, particles, [batch, matter, state, bound], [after], device=device)
            state = after
        return state
