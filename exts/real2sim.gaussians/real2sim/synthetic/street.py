"""The built-in street, as an instrument: its true picture, depth, labels and LiDAR from any pose and time."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from real2sim.scene.cameras import READOUT_SHARES, View
from real2sim.scene.lenses import pixel_rays
from real2sim.scene.poses import Trajectory
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError, unknown_name
from real2sim.synthetic.scenery import build_scenery
from real2sim.synthetic.sky import sky_map
from real2sim.synthetic.tracer import LIBRARY, Hits, Tracer
from real2sim.synthetic.traffic import build_traffic

LIDAR_RANGE = 80.0
"""Metres."""
_LIDAR_DIVERGENCE = 0.002
"""Radians."""
_EDGE_SAMPLES = np.array([[-1, -3], [3, -1], [1, 3], [-3, 1]]) / 8
"""A rotated grid about the pixel's centre."""
_EDGE_CONTRAST = 0.07
"""The step in brightness from which an edge earns more rays."""
_TEXTURE_BLUR = 0.8
"""The width of a ray's cone, in pixels. Interpolation between texels adds the rest of a pixel."""


@dataclass(frozen=True, eq=False)
class Truth:
    """One view. The picture is anti-aliased; depth and labels are those of each pixel's centre."""

    picture: Array
    """[H, W, 3] uint8 RGB."""
    depth: Array
    """[H, W] float32 metres, as the lens measures depth, and infinite for the sky."""
    instances: Array
    """[H, W] uint16: n for `Street.actors[n - 1]`, and 0 for no actor."""
    classes: Array
    """[H, W] uint8 values of `Label`."""


class Street:
    """The street of `seed`, in the world and on the clock of its log, `without` the actors of those ids.

    With `odd`, most of its cars have unusual shapes.
    """

    def __init__(self, seed: int = 0, *, without: Collection[str] = (), odd: bool = False) -> None:
        if seed < 0:
            raise InputError(f"seed {seed}: must not be negative")
        scenery_rng, traffic_rng, sky_rng = np.random.default_rng(seed).spawn(3)
        self.ego_motion, actors = build_traffic(traffic_rng, odd)
        ids = [actor.id for actor in actors]
        for name in without:
            if name not in ids:
                raise unknown_name("actor", name, ids, f"the street of seed {seed}")
        self.actors = tuple(actor for actor in actors if actor.id not in without)
        with ThreadPoolExecutor(1) as pool:  # On first use, the kernels compile while the scenery is built.
            compiled = pool.submit(LIBRARY.load)
            scenery, sky = build_scenery(scenery_rng), sky_map(sky_rng)
            compiled.result()
        self._tracer = Tracer(scenery, self.actors, sky)

    def look(self, view: View, time: float) -> Truth:
        """What `view` sees `time` seconds after the first frame."""
        lens, shape = view.lens, (view.lens.height, view.lens.width)
        spread = _TEXTURE_BLUR / lens.fx

        def trace(positions: Array, rays: Array) -> Hits:
            if not lens.readout_seconds:
                return self._tracer.trace(view.world_from_camera, rays, time, spread=spread, lit=True)
            travel = np.tile(np.eye(4), (len(READOUT_SHARES), 1, 1)) if view.travel is None else view.travel
            path = Trajectory(time + lens.readout_seconds * READOUT_SHARES, view.world_from_camera @ travel)
            return self._tracer.trace_in_turn(
                path, rays, time + lens.delays(positions), spread=spread, lit=True
            )

        centres = lens.pixel_centres().reshape(-1, 2)
        hits = trace(centres, pixel_rays(lens).reshape(-1, 3))
        colours = hits.colours
        edges = np.flatnonzero(self._edges(hits, shape))
        around = (centres[edges, None] + _EDGE_SAMPLES).reshape(-1, 2)
        extra = trace(around, lens.rays(around)).colours
        samples = len(_EDGE_SAMPLES)
        colours[edges] = (colours[edges] + sum(extra[i::samples] for i in range(samples))) / (samples + 1)
        response = np.column_stack([np.diag(view.exposure.gain), view.exposure.bias]) * 255
        recorded = cv2.transform(colours.reshape(*shape, 3), response)
        return Truth(
            picture=np.rint(recorded).clip(0, 255).astype(np.uint8),
            depth=hits.reaches.reshape(shape),
            instances=self._tracer.instance_of_face[hits.faces].reshape(shape),
            classes=self._tracer.label_of_face[hits.faces].reshape(shape),
        )

    def sweep(self, world_from_lidar: Array | Trajectory, beams: Array, time: float | Array) -> Array:
        """The returns [N, 4] of unit `beams` [B, 3]: float32 x, y, z in the sensor's frame, and intensity.

        All beams fire at `time` from one pose, or each at its own time [B] from a path. There is no noise.
        Those that meet nothing within range are left out.
        """
        trace = self._tracer.trace_in_turn if isinstance(world_from_lidar, Trajectory) else self._tracer.trace
        hits = trace(world_from_lidar, beams, time, spread=_LIDAR_DIVERGENCE, lit=False)  # type: ignore[arg-type]
        near = hits.reaches <= LIDAR_RANGE
        intensity = np.sqrt(hits.colours[near].mean(axis=1))
        return np.column_stack([beams[near] * hits.reaches[near, None], intensity]).astype(np.float32)

    def _edges(self, hits: Hits, shape: tuple[int, int]) -> Array:
        """[H, W] the pixels that differ visibly from a neighbour on another patch, or across a shadow."""
        brightness = cv2.cvtColor(hits.colours.reshape(*shape, 3), cv2.COLOR_RGB2GRAY)
        region = (self._tracer.patch_of_face[hits.faces] * 2 + hits.sunlit).reshape(shape)
        edges = np.zeros(shape, bool)
        for marks, tone, patch in ((edges, brightness, region), (edges.T, brightness.T, region.T)):
            step = (np.abs(tone[1:] - tone[:-1]) > _EDGE_CONTRAST) & (patch[1:] != patch[:-1])
            marks[1:] |= step
            marks[:-1] |= step
        return edges
