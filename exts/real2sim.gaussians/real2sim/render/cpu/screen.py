"""A viewport's picture on the CPU. Dragging an actor costs only the tiles that it leaves and enters."""

from typing import Any

import numpy as np

from real2sim.render.cpu.forward import CpuRenderer, Pipeline
from real2sim.render.interface import on_host
from real2sim.render.shot import Shot
from real2sim.scene.cameras import View
from real2sim.scene.snapshot import Snapshot
from real2sim.support.arrays import Array


class ScreenPipeline(Pipeline):
    def __init__(self, threads: int | None = None) -> None:
        super().__init__(threads)
        self._kept: tuple[Shot[Array], View, Array | None] | None = None
        """What the buffers show."""

    def draw_screen(self, shot: Shot[Array], view: View, occluder: Array | None, has_sky: bool) -> Array:
        kept, self._kept = self._kept, None
        lens, raster = shot.lens, self.raster
        across, down = self._describe(shot, actors=0)
        rgba = raster.reserve("rgba", 4 * lens.width * lens.height).reshape(lens.height, lens.width, 4)
        raster.set(gain=view.exposure.gain, bias=view.exposure.bias, occluder=occluder, has_sky=has_sky)
        if occluder is not None:
            raster.set(occluder_height=occluder.shape[0], occluder_width=occluder.shape[1])

        window = [0, 0, across - 1, down - 1]
        if kept is None or (changed := _changed_parts(kept[0], shot)) is None:
            raster.reserve("kept_visible", sum(self._block_counts))
            raster.reserve("kept_footprints", sum(self._block_counts))
            self._project_chunks(np.arange(len(self.chunks)), None)
            self._sample_sky()
        else:
            chunks = np.flatnonzero(changed[self.chunks["part"]])
            bounds = np.tile(np.array([across, down, -1, -1], np.int32), (len(chunks) + 1, 1))
            self._project_chunks(chunks, bounds)
            if view.exposure == kept[1].exposure and occluder is kept[2]:
                window = [*bounds[:, :2].min(0), *bounds[:, 2:].max(0)]

        if window[0] <= window[2]:
            raster.set(window=window)
            self.run("cut_to_window", len(self.chunks))
            self._lay_out_lists(lens)
            self.run("bin", len(self.chunks))
            self.run("blend_screen", int((window[2] - window[0] + 1) * (window[3] - window[1] + 1)))
        self._kept = shot, view, occluder
        return rgba.copy()

    def _project_chunks(self, chunks: Array, bounds: Array | None) -> None:
        self.raster.set(changed_chunks=chunks.astype(np.int32), changed_bounds=bounds)
        self.run("project_changed", len(chunks))


def _changed_parts(old: Shot[Array], new: Shot[Array]) -> Array | None:
    """[P] whether each part looks different, or None if nothing of the old picture can be kept."""
    if (
        old.lens != new.lens
        or new.drift is not None
        or old.sky is not new.sky
        or not np.array_equal(old.sky_from_camera, new.sky_from_camera)
        or list(map(len, old.tables)) != list(map(len, new.tables))
    ):
        return None
    replaced = np.array([a is not b for a, b in zip(old.tables, new.tables, strict=True)], bool)
    moved = (old.camera_from_local != new.camera_from_local).any(axis=(1, 2))
    return (
        replaced
        | moved
        | (old.dilations != new.dilations)
        | (old.wave_weights != new.wave_weights).any(axis=1)
    )


class CpuPresenter(CpuRenderer):
    def __init__(self, threads: int | None = None) -> None:
        super().__init__(threads)
        self._screen = ScreenPipeline(threads)
        self._occluder: tuple[Any, Array | None] = None, None

    def present(self, snapshot: Snapshot, view: View, occluder: Any = None) -> Array:
        if occluder is not self._occluder[0]:
            self._occluder = occluder, None if occluder is None else on_host(occluder)
        shot = self._shoot(snapshot, view)
        return self._screen.draw_screen(shot, view, self._occluder[1], snapshot.sky is not None)
