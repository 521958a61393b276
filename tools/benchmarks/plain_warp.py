"""The peer: a straightforward rasteriser in Warp's own language, one launch index for each pixel.

It is the usual 3DGS design, with 16 x 16 tiles, gsplat's tight boxes and one global sort, and is given the
same threads as ours. It draws constant colour over black, with no waves, and trains with Warp's adjoints,
torch's loss and torch's fused Adam.
"""

# Warp's kernel language is not Python to a type checker, and needs float() and int() for its variables.
# mypy: disable-error-code="valid-type, name-defined, no-untyped-def"
# ruff: noqa: UP018

from typing import TypeAlias

import numpy as np
import torch
import warp as wp

from real2sim.compute.threads import on_threads
from real2sim.reconstruct.autograd_step import picture_loss
from real2sim.reconstruct.targets import Target
from real2sim.render.interface import (
    BLUR,
    MAX_ALPHA,
    MIN_ALPHA,
    MIN_TRANSMITTANCE,
    NEAR_PLANE,
    TANGENT_MARGIN,
)
from real2sim.render.table import layout_of, to_rows
from real2sim.scene.cameras import View
from real2sim.scene.gaussians import DC_BASIS
from real2sim.scene.snapshot import Snapshot
from real2sim.support.arrays import Array

TILE = 16
Floats: TypeAlias = wp.array2d[float]
Ints: TypeAlias = wp.array[int]
Image: TypeAlias = wp.array2d[wp.vec3]
# The columns of a splat.
X, Y, XX, XY, YY, OPACITY, RED, DEPTH, REACH, COLUMNS = 0, 1, 2, 3, 4, 5, 6, 9, 10, 12


@wp.func
def triple(rows: Floats, i: int, first: int) -> wp.vec3:
    return wp.vec3(rows[i, first], rows[i, first + 1], rows[i, first + 2])


@wp.kernel
def project(
    rows: Floats, turn: wp.mat33, shift: wp.vec3, lens: wp.vec4, size: wp.vec2, splats: Floats
) -> None:
    i = wp.tid()
    p = turn @ triple(rows, i, 0) + shift
    if p[2] <= NEAR_PLANE:
        return
    x, y = lens[0] * p[0] / p[2] + lens[2], lens[1] * p[1] / p[2] + lens[3]
    across = wp.clamp(x, -TANGENT_MARGIN * size[0], (1.0 + TANGENT_MARGIN) * size[0]) - lens[2]
    down = wp.clamp(y, -TANGENT_MARGIN * size[1], (1.0 + TANGENT_MARGIN) * size[1]) - lens[3]
    jacobian = wp.mat33(lens[0], 0.0, -across, 0.0, lens[1], -down, 0.0, 0.0, 0.0) / p[2]
    rotation = wp.quat_to_matrix(wp.normalize(wp.quat(rows[i, 7], rows[i, 8], rows[i, 9], rows[i, 6])))
    scales = wp.vec3(wp.exp(rows[i, 3]), wp.exp(rows[i, 4]), wp.exp(rows[i, 5]))
    axes = jacobian @ turn @ rotation @ wp.diag(scales)
    a, b, c = wp.dot(axes[0], axes[0]) + BLUR, wp.dot(axes[0], axes[1]), wp.dot(axes[1], axes[1]) + BLUR
    determinant = wp.max(a * c - b * b, 1.0e-6)
    d = wp.normalize(wp.transpose(turn) @ p)
    linear = d[2] * triple(rows, i, 17) - d[1] * triple(rows, i, 14) - d[0] * triple(rows, i, 20)
    colour = DC_BASIS * triple(rows, i, 11) + 0.4886025 * linear
    splats[i, X] = x
    splats[i, Y] = y
    splats[i, XX] = c / determinant
    splats[i, XY] = -b / determinant
    splats[i, YY] = a / determinant
    splats[i, OPACITY] = wp.min(1.0 / (1.0 + wp.exp(-rows[i, 10])), MAX_ALPHA)
    for channel in range(3):
        splats[i, RED + channel] = wp.max(colour[channel] + 0.5, 0.0)
    splats[i, DEPTH] = p[2]
    deviations = wp.sqrt(2.0 * wp.log(wp.max(splats[i, OPACITY] / MIN_ALPHA, 1.0)))
    splats[i, REACH] = deviations * wp.sqrt(a)
    splats[i, REACH + 1] = deviations * wp.sqrt(c)


@wp.func
def alpha_of(splats: Floats, s: int, dx: float, dy: float) -> float:
    power = 0.5 * (splats[s, XX] * dx * dx + splats[s, YY] * dy * dy) + splats[s, XY] * dx * dy
    return splats[s, OPACITY] * wp.exp(-power)


@wp.kernel(enable_backward=False)
def blend(splats: Floats, lists: Ints, starts: Ints, rows: Ints, image: Image) -> None:
    row, x = wp.tid()
    y = rows[row]
    tile = (y // TILE) * ((image.shape[1] + TILE - 1) // TILE) + x // TILE
    transmittance = float(1.0)
    colour = wp.vec3()
    for entry in range(starts[tile], starts[tile + 1]):
        s = lists[entry]
        alpha = alpha_of(splats, s, float(x) + 0.5 - splats[s, X], float(y) + 0.5 - splats[s, Y])
        if alpha > MIN_ALPHA:
            colour += triple(splats, s, RED) * alpha * transmittance
            transmittance *= 1.0 - alpha
            if transmittance <= MIN_TRANSMITTANCE:
                break
    image[y, x] = colour


@wp.kernel(enable_backward=False)
def blend_backward(
    splats: Floats,
    lists: Ints,
    starts: Ints,
    rows: Ints,
    image: Image,
    d_image: Image,
    d_splats: Floats,
) -> None:
    row, x = wp.tid()
    y = rows[row]
    tile = (y // TILE) * ((image.shape[1] + TILE - 1) // TILE) + x // TILE
    transmittance = float(1.0)
    behind = wp.dot(image[y, x], d_image[y, x])
    for entry in range(starts[tile], starts[tile + 1]):
        s = lists[entry]
        dx, dy = float(x) + 0.5 - splats[s, X], float(y) + 0.5 - splats[s, Y]
        alpha = alpha_of(splats, s, dx, dy)
        if alpha > MIN_ALPHA:
            own = wp.dot(triple(splats, s, RED), d_image[y, x]) * alpha * transmittance
            behind -= own
            g = own - behind * alpha / (1.0 - alpha)
            d_splats[s, X] += g * (splats[s, XX] * dx + splats[s, XY] * dy)
            d_splats[s, Y] += g * (splats[s, XY] * dx + splats[s, YY] * dy)
            d_splats[s, XX] -= 0.5 * g * dx * dx
            d_splats[s, XY] -= g * dx * dy
            d_splats[s, YY] -= 0.5 * g * dy * dy
            d_splats[s, OPACITY] += g / splats[s, OPACITY]
            for channel in range(3):
                d_splats[s, RED + channel] += d_image[y, x][channel] * alpha * transmittance
            transmittance *= 1.0 - alpha
            if transmittance <= MIN_TRANSMITTANCE:
                break


class PlainRasteriser:
    """For scenes of degree 1. It keeps its own copy of their Gaussians, which `train` changes."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._parameters: dict[object, tuple[torch.Tensor, torch.optim.Adam]] = {}

    def render(self, snapshot: Snapshot, view: View) -> Array:
        """[H, W, 3] floats."""
        return self._draw(snapshot, view, None)

    def train(self, snapshot: Snapshot, view: View, target: Target) -> None:
        self._draw(snapshot, view, target)

    def _draw(self, snapshot: Snapshot, view: View, target: Target | None) -> Array:
        lens, threads = view.lens, self._threads
        launches = []
        for part in (each for each in snapshot.parts if not each.shadow):
            if part.gaussians not in self._parameters:
                if layout_of(part.gaussians).degree != 1:
                    raise ValueError("the plain rasteriser draws harmonics of degree 1")
                rows = torch.tensor(to_rows(part.gaussians)[:, :23], requires_grad=True)
                self._parameters[part.gaussians] = rows, torch.optim.Adam([rows], 1e-4, fused=True)
            pose = np.linalg.inv(view.world_from_camera) @ part.world_from_local
            camera = [
                wp.mat33(pose[:3, :3]),
                wp.vec3(pose[:3, 3]),
                wp.vec4(lens.fx, lens.fy, lens.cx, lens.cy),
            ]
            launches.append((*self._parameters[part.gaussians], [*camera, wp.vec2(lens.width, lens.height)]))
        firsts = np.cumsum([0, *(len(rows) for rows, _, _ in launches)])
        splats = np.zeros((firsts[-1], COLUMNS), np.float32)

        def project_share(worker: int, d_splats: Array | None = None) -> None:
            for (rows, _, camera), first in zip(launches, firsts, strict=False):
                own = slice(len(rows) * worker // threads, len(rows) * (worker + 1) // threads)
                out = slice(first + own.start, first + own.stop)
                arguments = {
                    "inputs": [_view(rows.detach().numpy()[own]), *camera],
                    "outputs": [_view(splats[out])],
                }
                if d_splats is not None:
                    adjoints = [_view(np.asarray(rows.grad)[own]), *(type(value)() for value in camera)]
                    arguments |= {"adj_inputs": adjoints, "adj_outputs": [_view(d_splats[out])]}
                wp.launch(
                    project, own.stop - own.start, device="cpu", adjoint=d_splats is not None, **arguments
                )

        on_threads(project_share, threads)
        lists = [_view(array) for array in (splats, *_tile_lists(splats, lens.width, lens.height))]
        image = np.zeros((lens.height, lens.width, 3), np.float32)

        def over_pixels(kernel: object, worker: int, *more: object) -> None:
            rows = np.arange(worker, lens.height, threads, dtype=np.int32)
            inputs = [*lists, _view(rows), _view(image, wp.vec3), *more]
            wp.launch(kernel, (len(rows), lens.width), inputs, device="cpu")

        on_threads(lambda worker: over_pixels(blend, worker), threads)
        if target is None:
            return image

        drawn = torch.tensor(image, requires_grad=True)
        planes = torch.cat([drawn.permute(2, 0, 1), torch.ones(2, lens.height, lens.width)])
        (d_drawn,) = torch.autograd.grad(
            picture_loss(planes, torch.tensor([1.0, 1, 1, 0, 0, 0]), target), drawn
        )
        d_image = _view(d_drawn.contiguous().numpy(), wp.vec3)
        # Warp's atomics are plain additions on a CPU, so each thread sums into an array of its own.
        shares = np.zeros((threads, *splats.shape), np.float32)
        on_threads(
            lambda worker: over_pixels(blend_backward, worker, d_image, _view(shares[worker])), threads
        )
        for rows, _, _ in launches:
            rows.grad = torch.zeros_like(rows)
        d_splats = shares.sum(axis=0)
        on_threads(lambda worker: project_share(worker, d_splats), threads)
        for _, optimiser, _ in launches:
            optimiser.step()
        return image


def _view(array: Array, dtype: object = None) -> wp.array:
    return wp.array(array, dtype=dtype or wp.dtype_from_numpy(array.dtype), device="cpu", copy=False)


def _tile_lists(splats: Array, width: int, height: int) -> tuple[Array, Array]:
    """The splats of each tile in turn, front to back, and where each tile's begin."""
    tiles = np.array([-(-width // TILE), -(-height // TILE)])
    order = np.flatnonzero(splats[:, REACH] > 0)
    order = order[np.argsort(splats[order, DEPTH])].astype(np.int32)
    centres, radii = splats[order, :2], splats[order, REACH:]
    low = np.clip((centres - radii) / TILE, 0, tiles).astype(np.int32)
    spans = np.clip((centres + radii) / TILE + 1, 0, tiles).astype(np.int32) - low
    counts = spans[:, 0] * spans[:, 1]
    owners = np.repeat(np.arange(len(order), dtype=np.int32), counts)
    down, across = np.divmod(np.arange(len(owners)) - (counts.cumsum() - counts)[owners], spans[owners, 0])
    numbers = ((low[owners, 1] + down) * tiles[0] + low[owners, 0] + across).astype(np.uint16)
    starts = np.concatenate([[0], np.bincount(numbers, minlength=tiles.prod()).cumsum()])
    return order[owners[np.argsort(numbers, kind="stable")]], starts.astype(np.int32)
