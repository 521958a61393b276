"""A vehicle detector that trains on a CPU in a minute: a heat map of centres, with a box and a range each."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from real2sim.support.arrays import Array

SIZE = 160, 88
_STRIDE, _BATCH, _MOST_FOUND = 4, 16, 20
_LEAST_HEIGHT = 6
"""Pixels. A lower vehicle is neither missed nor, when it is found, a false alarm."""
_LEAST_OVERLAP, _RANGE_TOLERANCE = 0.5, 0.1


@dataclass(frozen=True, eq=False)
class Example:
    rgb: Array
    """[H, W, 3] uint8, of `SIZE`."""
    vehicles: Array
    """[N, 5] left, top, right and bottom of what is visible of each, and the metres to its middle."""


def _network() -> nn.Module:
    def layer(before: int, after: int, stride: int = 1, dilation: int = 1) -> list[nn.Module]:
        return [
            nn.Conv2d(before, after, 3, stride, dilation, dilation, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(),
        ]

    head = nn.Conv2d(48, 6 * 4, 1)
    assert head.bias is not None
    head.bias.data[:4] = -3.0
    body = [*layer(3, 12, 2), *layer(12, 24, 2), *layer(24, 48, 2)]
    body += [each for dilation in (1, 2, 4, 1) for each in layer(48, 48, 1, dilation)]
    return nn.Sequential(*body, head, nn.PixelShuffle(2))


def _targets(example: Example) -> Array:
    """[7, h, w]: the heat, the logarithms of the distances to four sides and of the range, and a weight."""
    x, y = (np.indices((SIZE[1] // _STRIDE, SIZE[0] // _STRIDE))[::-1] + 0.5) * _STRIDE
    maps = np.zeros((7, *x.shape), np.float32)
    for left, top, right, bottom, metres in example.vehicles:
        spreads = np.maximum(0.12 * np.array([right - left, bottom - top]), 1.5)
        heat = np.exp(
            -np.square((x - (left + right) / 2) / spreads[0]) / 2
            - np.square((y - (top + bottom) / 2) / spreads[1]) / 2
        )
        own = (heat := heat / heat.max()) > np.maximum(maps[0], 0.05)
        sides = np.log(np.maximum([x - left, y - top, right - x, bottom - y], 0.5) / 10)
        maps[:, own] = np.array([heat, *sides, np.full_like(x, np.log(metres / 15)), heat / heat.sum()])[
            :, own
        ]
    return maps


def _batch(examples: list[Example]) -> torch.Tensor:
    return torch.from_numpy(np.array([each.rgb for each in examples])).permute(0, 3, 1, 2) / 128 - 1


def trained(examples: list[Example], steps: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    network, random = _network().to(memory_format=torch.channels_last), np.random.default_rng(seed)  # type: ignore[call-overload]
    targets = torch.from_numpy(np.array([_targets(each) for each in examples]))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps)
    for step in range(steps):
        rows = random.integers(len(examples), size=_BATCH)
        pictures, wanted = _batch([examples[row] for row in rows]), targets[rows]
        if step % 2:
            pictures, wanted = pictures.flip(3), wanted.flip(3)[:, [0, 3, 2, 1, 4, 5, 6]]
        # Other streets have other paints and other light.
        pictures = pictures[:, random.permutation(3)] * (0.7 + 0.6 * torch.rand(_BATCH, 3, 1, 1))
        found = network(pictures.contiguous(memory_format=torch.channels_last))
        heat, centres = found[:, 0].sigmoid(), wanted[:, 0] == 1
        focal = torch.where(
            centres,
            (1 - heat) ** 2 * functional.logsigmoid(found[:, 0]),
            (1 - wanted[:, 0]) ** 4 * heat**2 * functional.logsigmoid(-found[:, 0]),
        )
        errors = (found[:, 1:] - wanted[:, 1:6]).abs() * wanted[:, 6:]
        optimiser.zero_grad()
        ((errors.sum() + 2 * errors[:, 4].sum() - focal.sum()) / centres.sum().clamp(min=1)).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def _detections(network: nn.Module, example: Example) -> Array:
    """[K, 6] as `Example.vehicles`, and the confidence, which falls."""
    maps = network(_batch([example]))[0]
    heat = maps[:1].sigmoid()
    scores, cells = (heat * (functional.max_pool2d(heat, 3, 1, 1) == heat)).flatten().topk(_MOST_FOUND)
    y, x = (np.array(np.divmod(cells.numpy(), maps.shape[2])) + 0.5) * _STRIDE
    left, top, right, bottom, metres = maps[1:].flatten(1)[:, cells].exp().numpy()
    return np.column_stack(
        [x - 10 * left, y - 10 * top, x + 10 * right, y + 10 * bottom, 15 * metres, scores]
    )


def overlap(a: Array, b: Array) -> float:
    """Intersection over union, of two boxes given by left, top, right and bottom."""
    both = np.prod((np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2])).clip(min=0))
    return float(both / (np.prod(a[2:4] - a[:2]) + np.prod(b[2:4] - b[:2]) - both))


def average_precisions(network: nn.Module, examples: list[Example]) -> tuple[float, float]:
    """With an overlap of a half; and with the range right to 10% as well."""
    verdicts, wanted = [], 0
    for example in examples:
        left = list(example.vehicles)
        wanted += sum(each[3] - each[1] >= _LEAST_HEIGHT for each in left)
        for found in _detections(network, example):
            overlaps = [overlap(found, each) for each in left]
            true = left.pop(int(np.argmax(overlaps))) if max(overlaps, default=0) >= _LEAST_OVERLAP else None
            if (box := found if true is None else true)[3] - box[1] >= _LEAST_HEIGHT:
                ranged = true is not None and abs(found[4] / true[4] - 1) <= _RANGE_TOLERANCE
                verdicts.append((found[5], true is not None, ranged))
    hits = np.array(sorted(verdicts, reverse=True))[:, 1:]
    precisions = hits.cumsum(axis=0) / np.arange(1, len(hits) + 1)[:, None]
    boxes, ranges = (np.maximum.accumulate(precisions[::-1])[::-1] * hits).sum(axis=0) / wanted
    return float(boxes), float(ranges)
