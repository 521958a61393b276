"""Rays cast on the CPU, each against sixteen boxes or Gaussians at a time."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from real2sim.compute.native import LANES, Library, Structs, aligned_zeros
from real2sim.compute.threads import thread_count
from real2sim.scene.beams import BeamRays
from real2sim.scene.gaussians import Gaussians
from real2sim.scene.snapshot import Placed
from real2sim.sensors.lidar.casting import KEPT, MIN_ALPHA, PATH_SHARES, WINDOW, Hits, centred, reflectors
from real2sim.support.arrays import Array

_RAYS_PER_TASK = 256
_LEVELS = 8


def casting_library(name: str, sources: Sequence[Path], constants: Mapping[str, int | float]) -> Library:
    """The caster's kernels, followed by any that build on them."""
    own = [Path(__file__).with_name("native") / f"{stem}.h" for stem in ("tree", "walk", "cast")]
    shared = {"KEPT": KEPT, "LOG_MIN_ALPHA": math.log2(MIN_ALPHA), "RAYS_PER_TASK": _RAYS_PER_TASK}
    window = {"WINDOW_METRES": WINDOW[0], "WINDOW_SHARE": WINDOW[1]}
    return Library(name, [*own, *sources], {**shared, **window, **constants})


_CASTING = casting_library("lidar", (), {})


class Tree:
    """See `native/tree.h`. A Gaussian's place among the leaves is its slot."""

    def __init__(self, gaussians: Gaussians, library: Library) -> None:
        solid = reflectors(gaussians)
        counts = [-(-len(solid.rows) // LANES)]
        while len(counts) < 2 or counts[-1] > 1:
            counts.append(max(1, -(-counts[-1] // LANES)))
        starts = np.cumsum([0, *counts[1:]])
        items = np.empty(len(solid.rows), library.element("Item"))
        self.fields: dict[str, Any] = {
            "leaves": aligned_zeros((counts[0], solid.values.shape[1], LANES)),
            "nodes": aligned_zeros((starts[-1], 6, LANES)),
            "levels": len(counts) - 1,
            "level_starts": np.pad(starts, (0, _LEVELS + 1 - len(starts))),
        }
        growth = Structs(library, "Growth")
        growth.set(values=solid.values, halves=solid.halves, count=len(items), items=items, **self.fields)
        library.run("grow", growth, 1, 1)
        self.fields["traits"] = solid.traits[items["row"]]
        self.rows: Array = solid.rows[items["row"]]
        """For each slot, its index in the set."""
        root = np.reshape(self.fields["nodes"], (-1, 2, 3, LANES))[-1]
        self.box = np.array([root[0].min(axis=1), root[1].max(axis=1)], float) * bool(len(items))


class CpuCaster:
    def __init__(self, library: Library = _CASTING) -> None:
        self._library = library
        self.trees: WeakKeyDictionary[Gaussians, Tree] = WeakKeyDictionary()

    def cast(self, parts: Sequence[Placed], path: Array, rays: BeamRays, reach: tuple[float, float]) -> Hits:
        count = len(rays.delays)
        hits = Hits(*np.empty((3, count), np.float32), np.empty(count, np.int32))  # type: ignore[call-arg]
        self.run("cast", parts, path, rays, reach, **vars(hits))
        return hits

    def tree(self, gaussians: Gaussians) -> Tree:
        if gaussians not in self.trees:
            self.trees[gaussians] = Tree(gaussians, self._library)
        return self.trees[gaussians]

    def run(
        self,
        kernel: str,
        parts: Sequence[Placed],
        path: Array,
        rays: BeamRays,
        reach: tuple[float, float],
        /,
        **arrays: Array,
    ) -> None:
        """A kernel that takes a `Sweep`, whose other fields are `arrays`."""
        trees, (here, frames) = [self.tree(part.gaussians) for part in parts], centred(parts, path)
        described, sweep = Structs(self._library, "Tree", len(parts)), Structs(self._library, "Sweep")
        for index, tree in enumerate(trees):
            described.set(index, **tree.fields)
        described.array["frames"] = frames
        boxes = np.reshape([tree.box for tree in trees], (-1, 2, 3))
        described.array["sphere"] = _spheres(boxes, frames, rays.span)
        sweep.set(trees=described.array, tree_count=len(trees), near=reach[0], far=reach[1])
        sweep.set(path=here, poses_per_second=(len(PATH_SHARES) // 2) / (rays.span or math.inf))
        sweep.set(rays=rays.packed, order=rays.neighbourly, ray_count=len(rays.packed), **arrays)
        self._library.run(kernel, sweep, -(-len(rays.packed) // _RAYS_PER_TASK), thread_count())


def _spheres(boxes: Array, frames: Array, seconds: float) -> Array:
    """[P, 4] centres and squared radii round `boxes` [P, 2, 3], wherever `frames` take them in ±`seconds`."""
    corners = np.where(np.indices((2, 2, 2)).reshape(3, 8), boxes[:, 1, :, None], boxes[:, 0, :, None])
    ends = (frames[:, 0] + delay * frames[:, 1] for delay in (-seconds, seconds))
    points = np.concatenate([np.linalg.solve(end[..., :3], corners - end[..., 3:]) for end in ends], axis=2)
    centres = points.mean(axis=2)
    squares = np.square(points - centres[..., None]).sum(axis=1).max(axis=1)
    return np.column_stack([centres, 1.01 * squares + 0.01])
