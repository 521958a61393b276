"""A training step in fused CPU kernels."""

import math
from pathlib import Path

import numpy as np
from torch import Tensor

from real2sim.compute.native import LANES, Library, Structs, aligned_zeros
from real2sim.reconstruct import parts, targets
from real2sim.reconstruct import step as definition
from real2sim.reconstruct.step import Feedback, Step
from real2sim.render.cpu.backward import blend_backward, pose_gradients
from real2sim.render.cpu.forward import Pipeline
from real2sim.render.cpu.library import BACKWARD_SOURCES, CONSTANTS
from real2sim.support.arrays import Array

_REGION_WIDTH, _REGION_HEIGHT = 128, 96

TRAINING = Library(
    "training",
    [*BACKWARD_SOURCES, *(Path(__file__).with_name("native") / name for name in ("loss.h", "update.h"))],
    {
        **CONSTANTS,
        **{name: value for name, value in vars(definition).items() if isinstance(value, int | float)},
        **{f"WINDOW_{k}": float(w) for k, w in enumerate(definition.SSIM_WINDOW[definition.SSIM_RADIUS :])},
        "REGION_WIDTH": _REGION_WIDTH,
        "REGION_HEIGHT": _REGION_HEIGHT,
        "GUIDE_MASKED": targets.MASKED,
        "GUIDE_SOLID": targets.SOLID,
        "GUIDE_SKY": targets.SKY,
        "DEPTH_UNIT": targets.DEPTH_UNIT,
        **{
            n: getattr(parts, n)
            for n in ("PULL", "SIGHTINGS", "WEIGHT", "NEARNESS", "EARLINESS", "STATISTICS")
        },
    },
)


class NativeStepper:
    def __init__(self, threads: int | None = None) -> None:
        self._pipeline = Pipeline(threads)
        self._loss = Structs(TRAINING, "Loss")
        self._update = Structs(TRAINING, "Update")
        self._update.set(raster=self._pipeline.raster.array)
        self._sky_gradient = aligned_zeros(0)

    def __call__(self, step: Step) -> Feedback:
        pipeline = self._pipeline
        if self._sky_gradient.shape != step.sky.shape:
            if step.sky.numel() % LANES:
                raise ValueError(f"a sky of shape {tuple(step.sky.shape)} does not fill whole vectors")
            self._sky_gradient = aligned_zeros(tuple(step.sky.shape))
        planes = pipeline.draw_planes(step.shot(Tensor.numpy, np.asarray))
        sums, plane_gradients = self._compare(planes, step)
        pose_sums = blend_backward(pipeline, TRAINING, plane_gradients, self._sky_gradient)
        self._descend(step)
        return Feedback(float(sums[6]), *pose_gradients(pipeline, pose_sums, len(step.parts)), sums[:6])

    def _compare(self, planes: Array, step: Step) -> tuple[Array, Array]:
        """The exposure's gradients followed by the loss, and the gradient of the planes."""
        target, (_, height, stride) = step.target, planes.shape
        self._loss.set(
            width=target.lens.width,
            height=target.lens.height,
            stride=stride,
            padded_height=height,
            planes=planes,
            colour=target.colour,
            guide=target.guide,
            masked=target.masked,
            exposure=step.exposure,
            depth_weight=definition.DEPTH_WEIGHT / max(target.returns, 1),
        )
        regions = math.ceil(stride / _REGION_WIDTH) * math.ceil(height / _REGION_HEIGHT)
        sums, gradients = self._loss.reserve("sums", regions), self._loss.reserve("gradients", planes.size)
        TRAINING.run("compare", self._loss, regions, self._pipeline.threads)
        return sums.reshape(regions, LANES)[:, :7].sum(axis=0), gradients

    def _descend(self, step: Step) -> None:
        optimisers = Structs(TRAINING, "Optimiser", len(step.parts))
        for index, part in enumerate(step.parts):
            optimisers.set(
                index,
                moments=part.moments.numpy(),
                statistics=part.statistics.numpy(),
                rates=step.rates.by_channel(part.rules),
                low=part.rules.low,
                high=part.rules.high,
                max_log_scale=math.log(part.rules.max_scale),
                calm=part.rules.calm,
            )
        self._update.set(
            optimisers=optimisers.array, sky_rate=step.rates.sky, sky_gain=step.sky_gain, stamps=step.stamps
        )
        TRAINING.run("update_gaussians", self._update, len(self._pipeline.chunks), self._pipeline.threads)
        TRAINING.run("update_sky", self._update, 1, 1)
