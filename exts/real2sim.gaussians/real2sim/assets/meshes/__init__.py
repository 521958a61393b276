"""Meshes as Gaussians. Hosts import this for their menus, so the readers load on first use."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from real2sim.assets.splats import SplatFile

MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".usdz", ".usda", ".usdc", ".usd")
"""In lower case. glTF and USD files may hold splats instead, which `load_mesh_file` does not read."""


def load_mesh_file(path: Path | str, *, size: float | None = None, up: str | None = None) -> SplatFile:
    """Flat, unlit Gaussians that tile the mesh, in the file's own axes.

    They are in metres as the file states them, unless `size` gives the longest side. `up` takes the place of
    the up axis that the format states.
    """
    from real2sim.assets.meshes.loading import load_mesh

    return load_mesh(Path(path), size, up)
