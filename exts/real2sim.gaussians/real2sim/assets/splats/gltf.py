"""glTF's `KHR_gaussian_splatting`, plain or packed as SPZ. Each node's transform is applied."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from real2sim.assets.bundle import Bundle
from real2sim.assets.gltf import SPZ, Gltf, Primitive
from real2sim.assets.reading import check_count, check_expansion
from real2sim.assets.splats import SplatFile, sound_file
from real2sim.assets.splats.spz import decode_spz
from real2sim.assets.transforming import mapped
from real2sim.scene.gaussians import Gaussians, harmonics_from_colours, joined
from real2sim.stage.splats import MAX_DEGREE, sound_rows
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_SPLATTING = "KHR_gaussian_splatting"
_LEAST_BYTES = 20
"""That each Gaussian takes, unpacked."""

_log = logging.getLogger(__name__)


def holds_splats(gltf: Gltf) -> bool:
    return any(_SPLATTING in each.extensions for mesh in gltf.document.meshes for each in mesh.primitives)


def read_gltf(path: Path) -> SplatFile:
    if not holds_splats(gltf := Gltf(Bundle(path))):
        raise InputError(f"{path}: has no primitive with {_SPLATTING}, so it is a mesh, not Gaussian splats")
    gltf.check_uncompressed()
    parts, count, meshes = [], 0, 0
    for _, file_from_node, primitive in gltf.primitives(gltf.poses(gltf.document.nodes)):
        if _SPLATTING not in primitive.extensions:
            meshes += 1
        elif np.linalg.det(file_from_node):  # A scale of zero hides it.
            raw = _gaussians(gltf, primitive)
            check_expansion((count := count + len(raw)) * _LEAST_BYTES, gltf.packed_bytes(), path)
            parts.append(mapped(sound_rows(raw)[0], file_from_node))
    check_count(count, path)
    if meshes:
        _log.warning("%s: left out %d primitives that are meshes", path, meshes)
    whole = joined(parts)
    return sound_file(whole, "y", path, dropped=count - len(whole))


def _gaussians(gltf: Gltf, primitive: Primitive) -> Gaussians:
    extension = primitive.extensions[_SPLATTING]
    if (spz := extension.extensions.get(SPZ)) and spz.buffer_view is not None:
        raw = decode_spz(bytes(gltf.view(spz.buffer_view)), gltf.path)
    else:
        raw = _plain(gltf, primitive.attributes)
    return _from_linear(raw) if extension.color_space.startswith("lin_") else raw


def _plain(gltf: Gltf, attributes: dict[str, int]) -> Gaussians:
    # Early drafts wrote `_SCALE` and `_ROTATION`, and had colour and opacity in `COLOR_0`.
    named = {key.removeprefix(f"{_SPLATTING}:").lstrip("_"): index for key, index in attributes.items()}

    def column(name: str, width: int, count: int | None = None) -> Array:
        if name not in named:
            raise InputError(f"{gltf.path}: its Gaussians lack {name}")
        accessor = gltf.accessor(named[name])
        check_count(accessor.count, gltf.path)
        if accessor.buffer_view is None:
            raise InputError(f"{gltf.path}: its {name} has no buffer view")
        if accessor.width != width or count not in (None, accessor.count):
            raise InputError(f"{gltf.path}: its {name} does not have {width} values for each position")
        return gltf.values(named[name], np.float32)

    count = len(means := column("POSITION", 3))
    if "SH_DEGREE_0_COEF_0" in named or "COLOR_0" not in named:
        degree = sum(f"SH_DEGREE_{band}_COEF_0" in named for band in range(1, MAX_DEGREE + 1))
        terms = (f"SH_DEGREE_{band}_COEF_{k}" for band in range(degree + 1) for k in range(2 * band + 1))
        harmonics = np.stack([column(term, 3, count) for term in terms], axis=1)
    else:
        harmonics = harmonics_from_colours(column("COLOR_0", 4, count)[:, :3])
    in_colour = "OPACITY" not in named and "COLOR_0" in named
    opacities = column("COLOR_0", 4, count) if in_colour else column("OPACITY", 1, count)
    rotations = np.roll(column("ROTATION", 4, count), 1, axis=1)
    scales = column("SCALE", 3, count)
    if (scales < 0).any():  # The standard allows none, but some writers store logarithms, as PLY does.
        scales = np.exp(scales)
    return Gaussians(means, scales, rotations, opacities[:, -1], harmonics)


def _from_linear(gaussians: Gaussians) -> Gaussians:
    """Colours in sRGB's encoding. The higher bands take its slope at the mean colour."""
    linear = gaussians.colours()
    curve = 1.055 * linear.clip(min=0.0031308) ** (1 / 2.4)
    dark = linear < 0.0031308
    harmonics = gaussians.harmonics * np.where(dark, 12.92, curve / (2.4 * linear))[:, None]
    harmonics[:, :1] = harmonics_from_colours(np.where(dark, 12.92 * linear, curve - 0.055))
    return replace(gaussians, harmonics=harmonics)
