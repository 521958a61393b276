"""The forward pass: buffers, and the order of the kernels."""

import math
import operator
from functools import lru_cache
from itertools import zip_longest

import numpy as np

from real2sim.compute.native import LANES, Library, Structs, aligned_zeros
from real2sim.compute.threads import thread_count
from real2sim.render.cpu.library import FORWARD, PLANES, TILE
from real2sim.render.interface import SKY_SPACING, Frame
from real2sim.render.shot import Shot, ShotMaker, number_actors
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens
from real2sim.scene.snapshot import Snapshot
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

MAX_PAIRS = 400_000_000
"""Overlaps of a splat with a tile in one picture, at 12 bytes each. A street at 4K has a few million."""

_CHUNKS = 96
"""Tasks in each per-Gaussian stage. It is fixed, so that sums keep their order on any number of threads."""


class Pipeline:
    """Projects, bins and blends shots. Its buffers grow as needed, and describe the latest shot."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or thread_count()
        self.raster = Structs(FORWARD, "Raster")
        self.chunks = Structs(FORWARD, "Chunk", 0).array
        self.tiles = self.pairs = self._sky_rows = 0
        self._parts = Structs(FORWARD, "Part", 0)
        self._described: list[tuple[object, ...]] = []
        self._block_counts: list[int] = []

    def run(self, kernel: str, tasks: int, library: Library = FORWARD) -> None:
        library.run(kernel, self.raster, tasks, self.threads)

    def draw_picture(self, shot: Shot[Array], view: View, labels: tuple[Array, Array] | None) -> Frame:
        """`labels` is the result of `number_actors`, if alpha, depth and instances are wanted."""
        size = shot.lens.height, shot.lens.width
        self._project(shot, actors=0 if labels is None else labels[1])
        self.run("bin", len(self.chunks))
        rgb = np.empty((*size, 3), np.uint8)
        self.raster.set(rgb=rgb, gain=view.exposure.gain, bias=view.exposure.bias)
        if labels is None:
            self.run("blend_colour", self.tiles)
            return Frame(rgb)
        alpha, depth, instance = (
            np.empty(size, np.float32),
            np.empty(size, np.float32),
            np.empty(size, np.uint16),
        )
        instances = labels[0]
        self.raster.set(
            alpha=alpha, depth=depth, instance=instance, instances=instances, actor_count=len(instances)
        )
        self.raster.reserve("actor_weights", self.threads * len(instances) * TILE**2 // LANES)
        self.raster.reserve("actors_seen", self.threads * len(instances))
        self.run("blend_labels", self.tiles)
        return Frame(rgb, alpha, depth, instance)

    def draw_planes(self, shot: Shot[Array]) -> Array:
        """[PLANES, H, W] floats, padded to whole tiles. They can be differentiated until the next shot."""
        across, down = self._project(shot, actors=0)
        for field in ("pair_lanes", "pair_rows", "draws"):
            self.raster.reserve(field, self.pairs)
        self.raster.reserve("block_pairs", 2 * sum(self._block_counts))
        self.raster.reserve("draw_counts", self.tiles)
        planes = self.raster.reserve("planes", PLANES * self.tiles * TILE**2)
        self.run("bin_for_gradients", len(self.chunks))
        self.run("blend_planes", self.tiles)
        return planes.reshape(PLANES, down * TILE, across * TILE)

    def _project(self, shot: Shot[Array], actors: Array | int) -> tuple[int, int]:
        """Everything before binning. Returns the number of tiles across and down."""
        tiles = self._describe(shot, actors)
        self.run("project", len(self.chunks))
        self._sample_sky()
        self._lay_out_lists(shot.lens)
        return tiles

    def _describe(self, shot: Shot[Array], actors: Array | int) -> tuple[int, int]:
        lens, raster = shot.lens, self.raster
        across, down = -(-lens.width // TILE), -(-lens.height // TILE)
        self.tiles = across * down
        self._describe_parts(shot, actors)
        raster.set(
            **_optics(lens), tiles_across=across, tiles_down=down, sky_from_camera=shot.sky_from_camera
        )
        raster.set(sky=shot.sky, sky_height=shot.sky.shape[0], sky_width=shot.sky.shape[1])
        self._sky_rows = down * TILE // SKY_SPACING + 1
        raster.reserve("sky_nodes", self._sky_rows * (across * TILE // SKY_SPACING + 1))
        raster.reserve("cursors", len(self.chunks) * (down + 1) * (across + 1))
        return across, down

    def _sample_sky(self) -> None:
        self.run("sample_sky", self._sky_rows)

    def _lay_out_lists(self, lens: Lens) -> None:
        raster = self.raster
        starts = raster.reserve("tile_starts", self.tiles + 1)
        self.run("lay_out_lists", 1)
        self.pairs, longest = int(starts[-1]), int((starts[1:] - starts[:-1]).max())
        if self.pairs > MAX_PAIRS:
            raise InputError(
                f"the Gaussians overlap {self.pairs:,} tiles at {lens.width}x{lens.height}, past the limit "
                f"of {MAX_PAIRS:,}; check the scene's scale, or render smaller"
            )
        raster.set(longest_list=longest)
        raster.reserve("entries", self.pairs)
        raster.reserve("unsorted", self.threads * longest)
        raster.reserve("sort_keys", self.threads * 2 * longest)

    def _describe_parts(self, shot: Shot[Array], actors: Array | int) -> None:
        if (block_counts := [len(table) for table in shot.tables]) != self._block_counts:
            self._cut_into_chunks(block_counts)
        for index, described in enumerate(zip_longest(shot.tables, shot.layouts, shot.bounds)):
            if all(map(operator.is_, described, self._described[index])):
                continue
            table, layout, bounds = described
            if table.shape[1:] != (layout.channels, LANES):
                raise ValueError(f"a table of shape {table.shape} does not have {layout}")
            self._parts.set(index, table=table, bounds=bounds, channels=layout.channels, **vars(layout))
            self._described[index] = described
        parts = self._parts.array
        parts["camera_from_local"], parts["eye"] = shot.camera_from_local, shot.eyes
        parts["wave_weights"], parts["actor"] = shot.wave_weights, actors
        parts["dilation"], parts["drift"] = shot.dilations, 0 if shot.drift is None else shot.drift

    def _cut_into_chunks(self, block_counts: list[int]) -> None:
        total = sum(block_counts)
        length = max(32, -(-total // _CHUNKS))
        part_starts = np.cumsum([0, *block_counts])
        chunks = [
            (part, first, min(length, count - first), part_starts[part] + first)
            for part, count in enumerate(block_counts)
            for first in range(0, count, length)
        ]
        self.chunks = np.array(chunks, self.chunks.dtype)
        self._parts = Structs(FORWARD, "Part", len(block_counts))
        self._described = [(None,)] * len(block_counts)
        self.raster.set(parts=self._parts.array, chunks=self.chunks, chunk_count=len(chunks))
        self.raster.reserve("chunk_pairs", len(chunks))
        self.raster.reserve("visible", total)
        self.raster.reserve("footprints", total)
        self.raster.reserve("splats", total * LANES)
        self._block_counts = block_counts


@lru_cache(maxsize=32)
def _optics(lens: Lens) -> dict[str, object]:
    """The fields of a `Raster` that depend on the lens alone."""
    columns, rows = (-(-side // TILE) * TILE // SKY_SPACING + 1 for side in (lens.width, lens.height))
    nodes = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1) * SKY_SPACING
    sky_rays = aligned_zeros((rows, 3, -(-columns // LANES) * LANES))
    sky_rays[..., :columns] = lens.rays(nodes).mT
    fields = {name: getattr(lens, name) for name in ("width", "height", "fx", "fy", "cx", "cy", "angular")}
    fields |= {"sky_rays": sky_rays, "rolls": lens.readout_seconds > 0}
    if not lens.bends and not lens.readout_seconds:
        return fields | {"plain": True}
    size = np.array([lens.width, lens.height])
    per_pixel = lens.readout / size / (lens.readout_seconds or 1)
    return fields | {
        "plain": False,
        "lens_terms": lens.terms,
        "lens_limit": lens.limit,
        "limit_sine": math.sin(lens.limit),
        "limit_cosine": math.cos(lens.limit),
        "share_per_slope": per_pixel * (lens.fx, lens.fy),
        "share_on_axis": per_pixel @ ((lens.cx, lens.cy) - size / 2),
    }


class CpuRenderer:
    name = "cpu"

    def __init__(self, threads: int | None = None) -> None:
        self._pipeline = Pipeline(threads)
        self._shoot = ShotMaker(np.asarray)

    def render(self, snapshot: Snapshot, view: View, *, labels: bool = False) -> Frame:
        actors = number_actors(snapshot) if labels else None
        return self._pipeline.draw_picture(self._shoot(snapshot, view), view, actors)
