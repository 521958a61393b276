"""A mesh's surface as close-set points, whatever the number and shape of its triangles.

Each triangle is rasterised along the axis that it most nearly faces, on a grid that all of them share.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
from scipy.ndimage import map_coordinates

from real2sim.assets.meshes.folder import reduced
from real2sim.assets.meshes.model import Piece, Texture, Wrap, linear_from_srgb, srgb_from_linear
from real2sim.support.arrays import Array

SAMPLES = 1_000_000
MAX_ACROSS = 4000
"""Samples along the longest side."""
_LAYER_GAP = 5.0
"""Steps of depth beyond which neighbours on the grid belong to different surfaces."""

_OFFSET = 0.4831, 0.5177
"""Where in its square a sample lies. No edge between round coordinates passes through that."""
_MAX_ROWS, _CHUNK_ROWS = 40_000_000, 500_000
"""Of the grid that triangles cross: in all, and at once."""
_MAX_TILT = np.cos(np.radians(50))
"""A normal that strays further from its triangle's is a mistake."""
_CLEAR, _SOLID = 0.03, 0.97


@dataclass(frozen=True, eq=False)
class Samples:
    step: float
    cells: Array
    """[N, 3] integers: which of six ways it faces, and its square on that grid."""
    depths: Array
    """[N] steps along that way."""
    points: Array
    """[N, 3]."""
    normals: Array
    """[N, 3] unit vectors, as it is shaded."""
    slants: Array
    """[N] the sine of the angle between that and its triangle's normal."""
    areas: Array
    colours: Array
    """[N, 4] sRGB and opacity."""

    def select(self, rows: Array) -> "Samples":
        return Samples(self.step, *(getattr(self, field.name)[rows] for field in fields(self)[1:]))

    def stacks(self, side: int) -> tuple[Array, Array]:
        """An order by squares of that `side`, outermost first in each; and where each layer starts."""
        facing, across, down = self.cells.T.astype(np.int64)
        squares = facing << 26 | across // side << 13 | down // side
        order = np.argsort(squares * 4.0 * MAX_ACROSS - self.depths)
        apart = (np.diff(squares[order]) != 0) | (np.diff(self.depths[order]) < -_LAYER_GAP)
        return order, np.flatnonzero(np.append(True, apart))


def sampled(pieces: list[Piece]) -> Samples:
    """Of pieces that lie within the unit cube."""
    shadow = sum(np.abs(piece.crosses()).max(axis=1).sum() / 2 for piece in pieces)
    lengths = sum(np.ptp(piece.corners, axis=1).max(axis=1).sum() for piece in pieces)
    step = float(max(np.sqrt(shadow / SAMPLES), lengths / _MAX_ROWS, 1 / MAX_ACROSS))
    brush = _Brush(step)
    parts = [_sample(chunk, step, brush) for piece in pieces for chunk in _chunks(piece, step)]
    whole = Samples(step, *(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Samples)[1:]))
    return _uncovered(whole.select(whole.colours[:, 3] > _CLEAR))


def _chunks(piece: Piece, step: float) -> Iterator[Piece]:
    """Long, thin triangles cross many rows, and would fill the memory all at once."""
    rows = np.cumsum(np.ptp(piece.corners, axis=1).max(axis=1) / step + 1)
    cuts = np.flatnonzero(np.diff(rows // _CHUNK_ROWS)) + 1
    return (piece.select(faces) for faces in np.split(np.arange(len(rows)), cuts))


def _sample(piece: Piece, step: float, brush: "_Brush") -> Samples:
    crosses = piece.crosses()
    flat = crosses / np.linalg.norm(crosses, axis=1, keepdims=True).clip(min=1e-300)
    # The weights settle a slope of just 45 degrees the same way throughout.
    axes = (np.abs(flat) * (1, 1.001, 1.002)).argmax(axis=1)
    toward = flat[np.arange(len(flat)), axes]
    plan = np.take_along_axis(piece.corners, ((axes[:, None] + (1, 2)) % 3)[:, None], axis=2) / step - _OFFSET
    faces, squares = _rasterised(plan)
    weights = _barycentric(plan[faces], squares)

    def blended(values: Array) -> Array:
        return np.einsum("nc,nck->nk", weights, values.astype(np.float32)[faces])

    points, normals = blended(piece.corners), flat[faces].astype(np.float32)
    cosines = np.ones(len(faces), np.float32)
    if piece.normals is not None:
        with np.errstate(all="ignore"):
            smooth = blended(piece.normals / np.linalg.norm(piece.normals, axis=2, keepdims=True))
            smooth /= np.linalg.norm(smooth, axis=1, keepdims=True)
            agreement = np.vecdot(smooth, normals)
        usable = np.abs(agreement) > _MAX_TILT
        normals[usable], cosines[usable] = (smooth * np.sign(agreement)[:, None])[usable], agreement[usable]
    colours = brush.colours(
        piece, *(None if each is None else blended(each) for each in (piece.uvs, piece.tints))
    )
    return Samples(
        step,
        np.column_stack([(2 * axes + (toward > 0))[faces], squares]).astype(np.int16),
        points[np.arange(len(faces)), axes[faces]] * np.sign(toward[faces]) / step,
        points,
        normals,
        np.sqrt((1 - cosines**2).clip(min=0)),
        (step**2 / np.abs(toward[faces])).astype(np.float32),
        np.broadcast_to(colours, (len(faces), 4)).astype(np.float32),
    )


def _rasterised(plan: Array) -> tuple[Array, Array]:
    """The whole points [N, 2] inside triangles [F, 3, 2], after the triangle of each."""
    faces, rows = _ranges(plan[..., 1].min(axis=1), plan[..., 1].max(axis=1))
    low, middle, high = np.take_along_axis(plan, plan[..., 1:].argsort(axis=1), axis=1)[faces].transpose(
        1, 0, 2
    )

    def crossing(start: Array, end: Array) -> Array:
        return start[:, 0] + (end[:, 0] - start[:, 0]) * (rows - start[:, 1]) / (end[:, 1] - start[:, 1])

    below = (rows < middle[:, 1])[:, None]
    start, end = below * low + ~below * middle, below * middle + ~below * high
    ends = crossing(low, high), crossing(start, end)
    spans, columns = _ranges(np.minimum(*ends), np.maximum(*ends))
    return faces[spans], np.column_stack([columns, rows[spans]])


def _ranges(starts: Array, ends: Array) -> tuple[Array, Array]:
    """The whole numbers from each start to before its end, after the index of their range."""
    first = np.ceil(starts).astype(int)
    counts = np.ceil(ends).astype(int) - first
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (first + counts - np.cumsum(counts))[owners]


def _barycentric(triangles: Array, places: Array) -> Array:
    (ax, bx, cx), (ay, by, cy) = (triangles - places[:, None]).T
    areas = np.abs(np.column_stack([bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx])) + 1e-30
    return (areas / areas.sum(axis=1, keepdims=True)).astype(np.float32)


def _uncovered(samples: Samples) -> Samples:
    """Less those just under an opaque one. Splats are sorted by their centres, so they would show through."""
    if not len(samples.points):
        return samples
    order, starts = samples.stacks(1)
    solids = np.cumsum(solid := samples.colours[order, 3] > _SOLID) - solid
    return samples.select(order[solids == np.repeat(solids[starts], np.diff(starts, append=len(order)))])


class _Brush:
    """Looks textures up, each reduced to about the size at which it is sampled."""

    def __init__(self, step: float) -> None:
        self._step = step
        self._reduced: dict[tuple[int, int], Array] = {}

    def colours(self, piece: Piece, uvs: Array | None, tints: Array | None) -> Array:
        """[N, 4] sRGB and opacity, or [1, 4] if it is the same throughout."""
        paint = piece.paint
        product = np.array([paint.colour], np.float32) * (1 if tints is None else tints)
        colours, opacities = product[:, :3], product[:, 3]
        if uvs is not None and paint.texture:
            colours = colours * linear_from_srgb(self._look_up(paint.texture, piece, uvs, range(3)))
        if uvs is not None and paint.stencil:
            opacities = opacities * self._look_up(paint.stencil, piece, uvs, range(3, 4))[:, 0]
        opacities = opacities.clip(0, 1) if paint.cutoff is None else 1.0 * (opacities >= paint.cutoff)
        return np.nan_to_num(np.column_stack(np.broadcast_arrays(*srgb_from_linear(colours).T, opacities)))

    def _look_up(self, texture: Texture, piece: Piece, uvs: Array, bands: range) -> Array:
        key = id(texture.image), 1 if texture.blocky else self._reduction(texture, piece)
        if key not in self._reduced:
            self._reduced[key] = np.asarray(reduced(texture.image, key[1]))
        texels = self._reduced[key]
        places = [
            _wrapped(np.nan_to_num(uvs[:, axis]), texture.wraps[axis], texels.shape[1 - axis])
            for axis in (1, 0)
        ]
        order = 0 if texture.blocky else 1
        found = [map_coordinates(texels[..., band], places, np.float32, order, "grid-wrap") for band in bands]
        return np.column_stack(found) / 255

    def _reduction(self, texture: Texture, piece: Piece) -> int:
        """The power of two below the texels between samples, on the median triangle."""
        assert piece.uvs is not None
        with np.errstate(all="ignore"):
            texels = np.abs(np.linalg.det((piece.uvs[:, 1:] - piece.uvs[:, :1]) * texture.image.size))
            spacing = self._step * np.sqrt(np.median(texels / np.linalg.norm(piece.crosses(), axis=1)))
        return 2 ** int(np.log2(np.clip(np.nan_to_num(spacing), 1, max(texture.image.size))))


def _wrapped(shares: Array, wrap: Wrap, count: int) -> Array:
    """Texel coordinates, which are whole at the texels' centres."""
    if wrap is Wrap.REPEAT:
        return shares % 1 * count - 0.5
    inside = 1 - np.abs(shares % 2 - 1) if wrap is Wrap.MIRROR else shares.clip(0, 1)
    return (inside * count - 0.5).clip(0, count - 1)
