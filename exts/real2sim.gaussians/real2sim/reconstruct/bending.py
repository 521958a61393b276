"""How a cyclist or a pedestrian departs from one shape: a small lattice in its box, whose nodes move."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from scipy.interpolate import Akima1DInterpolator
from torch import Tensor

from real2sim.reconstruct.parts import Part
from real2sim.reconstruct.recording import Boxes
from real2sim.reconstruct.step import MEAN_DECAY
from real2sim.render import table
from real2sim.render.tensors import rows_of
from real2sim.scene.gaussians import Gaussians
from real2sim.support.arrays import Array

_LIVING = ("pedestrian", "person", "human", "adult", "child", "cyclist", "rider", "animal", "dog")
_NODES = (6, 4, 10)
"""Along its length, width and height."""
_RATE = 0.025
"""Metres a step."""
_SHARED = 0.2
"""How much of what one frame asks for, the frames on either side learn too."""
_DECAY = 0.003
_LIMIT = 0.4
"""Metres."""


def bends(boxes: Boxes) -> bool:
    return len(boxes.frames) > 1 and any(word in boxes.track.label for word in _LIVING)


class Bending:
    def __init__(self, boxes: Boxes, device: str) -> None:
        self._first = int(boxes.frames[0])
        self._size = torch.tensor(boxes.track.size, dtype=torch.float32, device=device)
        self.state = torch.zeros(3, len(boxes.frames), int(np.prod(_NODES)), 3, device=device)
        """By frame and node: the shift, the gradient's mean square, and the count of steps."""

    @contextmanager
    def applied(self, part: Part, frame: int, pace: float) -> Iterator[None]:
        """Bends `part` for one step of training, and learns from the gradient that the step finds."""
        row, means = frame - self._first, part.table[:, table.MEAN]
        around, up = self._weights(rows_of(means))
        shifts = _blended(around, up, self.state[0, row]).view(len(means), -1, 3).mT
        # The stepper keeps no gradient, but Adam's running mean takes it in. Where it is out of view, that
        # mean stays as it was.
        running = part.moments[:, 0 : 2 * table.MEAN.stop : 2]
        before = running.clone()
        means += shifts
        yield
        means -= shifts
        pulls = rows_of((running - MEAN_DECAY * before) * (running != before))
        gradient = (around @ (up[:, None] * pulls.T).flatten(0, 1).T).view(-1, 3)
        if not gradient.any():
            return
        values, squares, steps = self.state
        steps[row] += 1
        squares[row] += (gradient.square() - squares[row]) / steps[row].clamp(max=20)
        # The floor leaves alone the nodes that hold next to nothing.
        change = _RATE * pace * gradient * (squares[row] + 0.3 * squares[row].mean()).rsqrt()
        values[row] = ((1 - _DECAY * pace) * values[row] - change).clamp(-_LIMIT, _LIMIT)
        for beside in {row - 1, row + 1} & set(range(len(values))):
            values[beside] -= _SHARED * change

    def shapes(self, trained: Gaussians, times: Array) -> tuple[Gaussians, dict[float, Array]]:
        """Its mean shape, and `Actor.bent` at the `times` of its frames.

        Nothing holds the unbent shape in place, so it drifts by as much as all frames shift back.
        Frames that no photo showed lie between the others.
        """
        values, _, steps = self.state.cpu().numpy()
        if (shown := steps[:, 0, 0] > 0).sum() < 2:
            return trained, {}
        shifts = Akima1DInterpolator(times[shown], values[shown], method="makima")
        weights, (first, last) = self._weights(self.state.new_tensor(trained.means)), times[shown][[0, -1]]
        bent = {
            time: trained.means + _blended(*weights, self.state.new_tensor(shifts(time))).cpu().numpy()
            for time in times[(times >= first) & (times <= last)].tolist()
        }
        return replace(trained, means=np.mean(list(bent.values()), axis=0)), bent

    def _weights(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The two factors of trilinear weights: by column of nodes [X * Y, N], and by height [Z, N]."""
        shares = (points / self._size + points.new_tensor([0.5, 0.5, 0])).clamp(0, 1).T.contiguous()
        x, y, z = (
            (1 - (share * (count - 1) - torch.arange(count).to(share)[:, None]).abs()).clamp(min=0)
            for share, count in zip(shares, _NODES, strict=True)
        )
        return (x[:, None] * y).flatten(0, 1), z


def _blended(around: Tensor, up: Tensor, shifts: Tensor) -> Tensor:
    """[N, 3] from `shifts` [nodes, 3]."""
    return (
        ((shifts.view(len(around), -1).T @ around).view(len(up), 3, -1) * up[:, None]).sum(0).T.contiguous()
    )
