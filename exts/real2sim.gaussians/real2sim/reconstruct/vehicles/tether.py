"""Keeps a vehicle's Gaussians flat and near where they began: the nearer, the less they were seen."""

import math

import numpy as np
import torch

from real2sim.reconstruct.parts import FREEDOM, HOME, Part
from real2sim.reconstruct.vehicles.skin import THICKNESS
from real2sim.render import table
from real2sim.scene.gaussians import Gaussians
from real2sim.support.arrays import Array

# With no freedom, and with all.
_SLIDE = 0.0, 0.05
"""Metres along the surface."""
_GIVE = 0.0, 0.035
"""Metres along its normal."""
_SHRINK = 0.0, 1.3
_GROW = 0.0, 0.3
"""Of the logarithm of a scale."""
_LEAST_LOGIT = 4.5, -8.0
_LOG_THICKNESS = math.log(THICKNESS), math.log(0.012)


def anchors_of(seeds: Gaussians, freedom: Array, homes: Array) -> Array:
    """Rows of `Part.anchors`."""
    return np.column_stack([table.to_rows(seeds)[:, : table.FIRST_COLOUR], freedom, homes]).astype(np.float32)


def tether(part: Part) -> None:
    """Take back whatever the last steps did beyond a Gaussian's freedom. One on no tile need not lie flat."""
    anchors, rows = part.anchors, part.table
    assert anchors is not None
    freedom, loose = anchors[:, FREEDOM, None], anchors[:, HOME, None] < 0

    def allowed(limits: tuple[float, float]) -> torch.Tensor:
        return limits[0] + (limits[1] - limits[0]) * freedom

    normal = third_axis(anchors[:, table.ROTATION])
    moved = rows[:, table.MEAN] - anchors[:, table.MEAN]
    out = (moved * normal).sum(1, keepdim=True)
    along, give = moved - out * normal, allowed(_GIVE)
    along *= (allowed(_SLIDE) * (along * along).sum(1, keepdim=True).add_(1e-12).rsqrt_()).clamp_(max=1)
    rows[:, table.MEAN] = anchors[:, table.MEAN] + along + out.clamp(-give, give) * normal

    rest = anchors[:, table.LOG_SCALE]
    most = rest + allowed(_GROW)
    most[:, 2:] = torch.where(loose, most[:, 2:], allowed(_LOG_THICKNESS))
    rows[:, table.LOG_SCALE].clamp_(rest - allowed(_SHRINK), most)
    logits = rows[:, table.OPACITY_LOGIT, None]
    logits.copy_(torch.where(logits > table.HIDDEN_LOGIT, logits.maximum(allowed(_LEAST_LOGIT)), logits))

    turn = rows[:, table.ROTATION]
    turn.copy_(torch.where(loose, turn, spun(turn, anchors[:, table.ROTATION], freedom > 0.3)))


def spun(turns: torch.Tensor, first: torch.Tensor, freely: torch.Tensor | bool = True) -> torch.Tensor:
    """The nearest quaternions [blocks, 4, 16] that share the third axis of `first`, or else all three."""
    # With q the first rotation, those are the span of q and q k.
    second = first.flip(1) * first.new_tensor([-1, 1, -1, 1])[:, None]
    return (turns * first).sum(1, keepdim=True) * first + (turns * second).sum(
        1, keepdim=True
    ) * freely * second


def third_axis(turns: torch.Tensor) -> torch.Tensor:
    w, x, y, z = turns.unbind(1)
    return torch.stack([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)], dim=1)
