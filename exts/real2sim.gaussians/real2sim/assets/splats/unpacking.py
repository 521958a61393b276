"""Compressed PLY and `.splat`, unpacked to a plain PLY by GaussForge."""

import io
from pathlib import Path

import numpy as np

from real2sim.assets.reading import check_count
from real2sim.assets.splats.ply import PlyFile, ply_header
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_SPLAT_ROW_BYTES = 32
_CHUNK_ROWS = 256
_RANGES = [f"{end}_{kind}{axis}" for kind in ("", "scale_") for end in ("min", "max") for axis in "xyz"]
_COLOUR_RANGES = {f"{end}_{channel}": value for end, value in (("min", 0), ("max", 1)) for channel in "rgb"}
"""With the values that they have in the older files that lack them."""
_PACKED = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]


def is_compressed(ply: PlyFile) -> bool:
    return "vertex" in ply.elements and _PACKED[0] in ply.elements["vertex"].properties


def unpack_splat(path: Path) -> PlyFile:
    check_count(-(-path.stat().st_size // _SPLAT_ROW_BYTES), path)
    return _unpacked(path.read_bytes(), "splat", path)


def unpack_ply(ply: PlyFile, path: Path) -> PlyFile:
    """GaussForge takes the layout for granted, whatever the header says, so it is handed that layout."""
    check_count(count := ply.elements["vertex"].count, path)

    def table(element: str, names: list[str], kind: str, wanted: int) -> Array:
        stored = ply.elements.get(element)
        if stored is None or stored.count != wanted:
            raise InputError(f"{path}: its {count:,} Gaussians need a {element} element of {wanted:,} rows")
        rows, source = np.empty(wanted, [(name, f"<{kind}") for name in names]), ply.read(element)
        for name in names:
            if stored.properties.get(name) != kind and name not in _COLOUR_RANGES:
                raise InputError(f"{path}: its {element} element lacks {name}, or has it in another type")
            rows[name] = source[name] if name in stored.properties else _COLOUR_RANGES[name]
        return rows

    tables = {
        "chunk": table("chunk", [*_RANGES, *_COLOUR_RANGES], "f4", -(-count // _CHUNK_ROWS)),
        "vertex": table("vertex", _PACKED, "u4", count),
    }
    if terms := len(ply.elements["sh"].properties) if "sh" in ply.elements else 0:
        if terms not in (9, 24, 45):
            raise InputError(f"{path}: its {terms} f_rest properties are not whole bands")
        tables["sh"] = table("sh", [f"f_rest_{index}" for index in range(terms)], "u1", count)
    header = ply_header({name: (len(rows), rows.dtype) for name, rows in tables.items()})
    return _unpacked(
        b"".join([header, *(rows.tobytes() for rows in tables.values())]), "compressed.ply", path
    )


def _unpacked(data: bytes, kind: str, path: Path) -> PlyFile:
    from gaussforge import GaussForge

    result = GaussForge().convert(data, kind, "ply")
    if "error" in result:
        raise InputError(f"{path}: {' '.join(result['error'].split())[:200]}")
    return PlyFile(io.BytesIO(result["data"]), path)
