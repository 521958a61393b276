"""What the columns of a splat PLY mean."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from scipy.special import expit, logit

from real2sim.assets.reading import check_count
from real2sim.assets.splats import SplatFile, sound_file
from real2sim.assets.splats.ply import PlyFile, ply_header
from real2sim.assets.splats.unpacking import is_compressed, unpack_ply, unpack_splat
from real2sim.scene.gaussians import Gaussians, harmonics_from_colours
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_MEANS = ("x", "y", "z")
_NORMALS = ("nx", "ny", "nz")
_SCALES = ("scale_0", "scale_1", "scale_2")
_ROTATIONS = ("rot_0", "rot_1", "rot_2", "rot_3")
_FIRST_HARMONIC = ("f_dc_0", "f_dc_1", "f_dc_2")
_RGB = ("red", "green", "blue")
"""Nerfstudio can write these in place of harmonics."""
_REST_COUNTS = [3 * ((degree + 1) ** 2 - 1) for degree in range(5)]
_VERTICAL_AXES = {"x": "x", "-x": "-x", "y": "+y", "-y": "y", "z": "z", "-z": "-z"}
"""How a comment names each up axis. Nerfstudio writes z. Brush writes y, by which it means the usual -y."""
_BLOCK_ROWS = 2**13
"""Columns are gathered this many rows at a time, which stay in the cache."""
_LEAST_OPACITY, _LEAST_SCALE = 1e-7, 1e-30
"""They keep logits and logarithms finite, which some readers need."""


def read_splat(path: Path) -> SplatFile:
    """A `.splat` file, which has no header."""
    return read_element(unpack_splat(path), "vertex", None, path)


def read_ply(path: Path) -> SplatFile:
    with path.open("rb") as file:
        ply = PlyFile(file, path)
        comments = [comment.lower() for comment in ply.comments]
        up = next((up for up, word in _VERTICAL_AXES.items() if f"vertical axis: {word}" in comments), None)
        return read_element(unpack_ply(ply, path) if is_compressed(ply) else ply, "vertex", up, path)


def read_element(ply: PlyFile, name: str, up: str | None, where: object) -> SplatFile:
    check_holds_splats(ply, name, where)
    harmonics = _harmonic_names(ply.elements[name].properties, where)
    rows = ply.read(name)
    if harmonics:
        coefficients = _columns(rows, harmonics).reshape(len(rows), -1, 3)
    else:
        white = 1 if (kind := rows.dtype[_RGB[0]]).kind == "f" else np.iinfo(kind).max
        coefficients = harmonics_from_colours(_columns(rows, _RGB) / white)
    raw = Gaussians(
        _columns(rows, _MEANS),
        np.exp(_columns(rows, _SCALES)),
        _columns(rows, _ROTATIONS),
        expit(rows["opacity"].astype(np.float32)),
        coefficients,
    )
    return sound_file(raw, up, where)


def write_ply(gaussians: Gaussians, up: str | None, file: BinaryIO) -> None:
    """In the layout of the original 3DGS, which every viewer reads."""
    rest = [f"f_rest_{index}" for index in range(_REST_COUNTS[gaussians.degree])]
    names = (*_MEANS, *_NORMALS, *_FIRST_HARMONIC, *rest, "opacity", *_SCALES, *_ROTATIONS)
    row = np.dtype([(name, "<f4") for name in names])
    comments = [f"Vertical Axis: {_VERTICAL_AXES[up]}"] if up else []
    file.write(ply_header({"vertex": (len(gaussians), row)}, comments))
    for start in range(0, len(gaussians), _BLOCK_ROWS):
        block = gaussians.select(slice(start, start + _BLOCK_ROWS))
        columns = (
            block.means,
            np.zeros_like(block.means),
            block.harmonics[:, 0],
            block.harmonics[:, 1:].mT.reshape(len(block), len(rest)),
            logit(block.opacities.clip(_LEAST_OPACITY, 1 - _LEAST_OPACITY)),
            np.log(block.scales.clip(min=_LEAST_SCALE)),
            block.rotations,
        )
        file.write(np.column_stack(columns).astype("<f4").tobytes())


def check_holds_splats(ply: PlyFile, element: str, where: object) -> None:
    if (vertex := ply.elements.get(element)) is None:
        found = ", ".join(ply.elements)[:200] or "none"
        raise InputError(f"{where}: has no {element} element (found: {found})")
    colour = _RGB if _has_plain_colours(vertex.properties) else _FIRST_HARMONIC
    wanted = (*_MEANS, "opacity", *_SCALES, *_ROTATIONS, *colour)
    if missing := [name for name in wanted if name not in vertex.properties]:
        if {*_SCALES, *_ROTATIONS} <= set(missing):
            is_mesh = any(element.has_lists and element.count for element in ply.elements.values())
            raise InputError(
                f"{where}: is a {'mesh' if is_mesh else 'plain point cloud'}, not Gaussian splats"
            )
        raise InputError(f"{where}: its Gaussians lack {', '.join(missing)}")
    check_count(vertex.count, where)


def _has_plain_colours(names: Collection[str]) -> bool:
    return _RGB[0] in names and _FIRST_HARMONIC[0] not in names


def _harmonic_names(names: Collection[str], where: object) -> list[str]:
    """In our order, or none for plain colours. The file has all of red's terms, then green's, then blue's."""
    first, rest = (
        [f"{prefix}{index}" for index in range(sum(name.startswith(prefix) for name in names))]
        for prefix in ("f_dc_", "f_rest_")
    )
    if len(rest) not in _REST_COUNTS or not all(name in names for name in rest):
        raise InputError(f"{where}: its {len(rest)} f_rest properties are not whole bands, numbered from 0")
    if _has_plain_colours(names):
        return []
    if len(first) % 3 or not all(name in names for name in first):
        raise InputError(f"{where}: its {len(first)} f_dc properties are not whole colours, numbered from 0")
    # StreetGaussians gives each channel several terms in time. The first is their mean.
    return [*first[:: len(first) // 3], *np.array(rest, str).reshape(3, -1).T.ravel().tolist()]


def _columns(rows: Array, names: Sequence[str]) -> Array:
    columns, chosen = np.empty((len(rows), len(names)), np.float32), rows[list(names)]
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        columns[block] = structured_to_unstructured(chosen[block], np.float32)
    return columns
