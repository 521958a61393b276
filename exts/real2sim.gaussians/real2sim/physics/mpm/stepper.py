"""The seam between the solver and the kernels that step its deforming bodies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import warp as wp

from real2sim.compute.native import LANES, Library, Structs, aligned_zeros
from real2sim.compute.tables import Table, blank_rows, load_kernels
from real2sim.compute.threads import on_threads, thread_count
from real2sim.physics.mpm import layout, transfer
from real2sim.support.arrays import Array

_SOURCES = [Path(__file__).with_name("native") / name for name in ("law.h", "transfer.h")]
_CONSTANTS = {name: value for name, value in vars(layout).items() if name.isupper() and name != "LAWS"}
_LIBRARY = Library("mpm", _SOURCES, _CONSTANTS)


@dataclass(frozen=True, eq=False)
class Domain:
    """A deforming body's particles, and the grid that holds them for the next substeps."""

    body: int
    blocks: slice
    law: int
    low: Array
    """[3] where its first node is."""
    shape: Array
    """[3] nodes."""


class Stepper(Protocol):
    def prepare(self, domains: Sequence[Domain], dt: float) -> None: ...

    def substep(self) -> None: ...

    def attend(self, work: Callable[[], object]) -> None:
        """Do `work`, in which there are many substeps."""


class TunedStepper:
    """For a CPU. Each body is stepped by one thread, so the result is the same on any number of them."""

    def __init__(self, state: Table, matter: Table, drives: Table, cell: float) -> None:
        self._state, self._matter, self._drives, self._cell = state, matter, drives, cell
        self._arguments = Structs(_LIBRARY, "Substep")
        self._grids: dict[int, Array] = {}
        self._threads = thread_count()

    def prepare(self, domains: Sequence[Domain], dt: float) -> None:
        self._solids, grids = Structs(_LIBRARY, "Solid", len(domains)), {}
        # The largest go first, so that the threads finish together.
        for index, domain in enumerate(sorted(domains, key=lambda d: d.blocks.start - d.blocks.stop)):
            floats, grid = 4 * int(domain.shape.prod()) + 2 * LANES, self._grids.get(domain.body)
            grids[domain.body] = aligned_zeros(2 * floats) if grid is None or len(grid) < floats else grid
            self._solids.set(
                index,
                state=self._state.read(domain.blocks),
                matter=self._matter.read(domain.blocks),
                drive=self._drives.read()[domain.body],
                grid=grids[domain.body],
                blocks=domain.blocks.stop - domain.blocks.start,
                law=domain.law,
                shape=domain.shape,
                low=domain.low,
            )
        self._grids = grids
        self._arguments.set(solids=self._solids.array, count=len(domains), cell=self._cell, dt=dt)

    def substep(self) -> None:
        _LIBRARY.run("substep", self._arguments, 1, 1)

    def attend(self, work: Callable[[], object]) -> None:
        def share(worker: int) -> None:
            if worker:
                _LIBRARY.run("stand_by", self._arguments, 1, 1)
            else:
                work()

        _LIBRARY.load()
        self._arguments.set(wanted=1)
        on_threads(share, min(self._threads, len(self._grids)), partial(self._arguments.set, wanted=0))


class WarpStepper:
    """For CUDA, where all bodies share each launch. On a CPU it is the tuned one's plain twin."""

    def __init__(self, state: Table, matter: Table, drives: Table, cell: float) -> None:
        self._state, self._matter, self._drives, self._cell = state, matter, drives, cell
        self._device = state.device
        self._nodes = wp.empty(0, dtype=wp.vec4, device=self._device)
        load_kernels(self._device, transfer)

    def prepare(self, domains: Sequence[Domain], dt: float) -> None:
        batch, count = batch_of(domains, self._drives.array, self._cell, dt)
        if len(self._nodes) < count:
            self._nodes = wp.empty(2 * count, dtype=wp.vec4, device=self._device)
        self._used = nodes = self._nodes[:count]
        state, matter = self._state.array.flatten(), self._matter.array.flatten()
        particles = len(batch.blocks), LANES
        self._launches = [
            wp.launch(kernel, threads, arguments, device=self._device, record_cmd=True)
            for kernel, threads, arguments in (
                (transfer.scatter, particles, (batch, matter, state, nodes)),
                (transfer.to_velocities, count, (nodes, nodes)),
                (transfer.gather, particles, (batch, matter, state, nodes, state)),
            )
        ]
        self._batch = batch

    def substep(self) -> None:
        self._used.zero_()
        for launch in self._launches:
            launch.launch()

    def attend(self, work: Callable[[], object]) -> None:
        work()


def batch_of(
    domains: Sequence[Domain], drives: wp.array, cell: float, dt: float
) -> tuple[transfer.Batch, int]:
    """What the Warp kernels need to know of `domains`, and how many nodes their grids have together."""
    grids, nodes = blank_rows(transfer.Grid, len(domains)), [d.shape.prod() for d in domains]
    for field in ("low", "shape", "law", "body"):
        grids[field] = [getattr(domain, field) for domain in domains]
    grids["first_node"] = np.cumsum(nodes) - nodes
    ranges = [np.arange(domain.blocks.start, domain.blocks.stop) for domain in domains]
    blocks = np.column_stack([np.concatenate(ranges), np.repeat(range(len(ranges)), [*map(len, ranges)])])
    batch = transfer.Batch()
    batch.grids = wp.array(grids, dtype=transfer.Grid, device=drives.device)
    batch.blocks = wp.array(blocks.astype(np.int32), dtype=wp.vec2i, device=drives.device)
    batch.drives, batch.cell, batch.dt = drives, cell, dt
    return batch, int(sum(nodes))
