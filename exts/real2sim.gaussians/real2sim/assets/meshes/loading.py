"""From a mesh file of any format to Gaussians."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from real2sim.assets.meshes.discs import tiled
from real2sim.assets.meshes.gltf import read_gltf
from real2sim.assets.meshes.model import Piece
from real2sim.assets.meshes.obj import read_obj
from real2sim.assets.meshes.sampling import sampled
from real2sim.assets.meshes.usd import read_usd
from real2sim.assets.splats import SplatFile
from real2sim.stage.opening import USD_SUFFIXES
from real2sim.support.errors import InputError

_READERS = {".glb": read_gltf, ".gltf": read_gltf, ".obj": read_obj, **dict.fromkeys(USD_SUFFIXES, read_usd)}
_SIDES = 1e-9, 1e9


def load_mesh(path: Path, size: float | None, up: str | None) -> SplatFile:
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder, not a mesh' if path.is_dir() else 'no such file'}")
    if path.suffix.lower() not in _READERS:
        raise InputError(f"{path}: is not a mesh that can be read ({', '.join(_READERS)})")
    if size is not None and not 0 < size < math.inf:
        raise InputError(f"{path}: size {size:g} must be above 0 m")
    with np.errstate(all="ignore"):  # Triangles whose values overflow are left out.
        pieces, stated_up = _READERS[path.suffix.lower()](path)
        pieces = [piece for piece in map(Piece.sound, pieces) if len(piece.corners)]
    if not pieces:
        raise InputError(f"{path}: has no triangles to draw")
    low = np.min([piece.corners.min(axis=(0, 1)) for piece in pieces], axis=0)
    longest = float(np.max([piece.corners.max(axis=(0, 1)) - low for piece in pieces]))
    if not _SIDES[0] < longest < _SIDES[1]:
        raise InputError(
            f"{path}: is {longest:g} units long, and must be from {_SIDES[0]:g} to {_SIDES[1]:g}"
        )
    samples = sampled([replace(piece, corners=(piece.corners - low) / longest) for piece in pieces])
    if not len(samples.points):
        raise InputError(f"{path}: is wholly transparent, or too thin to draw")
    unit, side = tiled(samples), size or longest
    means, scales = (unit.means + low / longest) * side, unit.scales * side
    gaussians = replace(unit, means=means.astype(np.float32), scales=scales.astype(np.float32))
    return SplatFile(gaussians, up or stated_up, 0)
