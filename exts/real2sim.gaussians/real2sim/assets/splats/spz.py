"""Niantic's SPZ, versions 1 to 4. Axes are read and written as they stand."""

import gzip
import io
import math
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from real2sim.assets.reading import check_count, check_expansion, gunzip, unpacking
from real2sim.assets.splats import SplatFile, sound_file
from real2sim.scene.gaussians import Gaussians
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_MAGIC, _GZIP_MAGIC = b"NGSP", b"\x1f\x8b"
_HEADER = struct.Struct("<4sIIBBBB")
"""Magic, version, count, degree, fractional bits, flags, and in version 4 the number of streams."""
_WRITTEN_VERSION = 3
"""The newest that most viewers read."""
_COLOUR_SCALE = 0.15
_FRACTIONAL_BITS = range(16, 7, -1)
"""Those that we write, the finest first. With 8, positions step by 4 mm and reach 32 km."""
_LARGEST_FIXED = 2**23 - 1
_OTHERS = np.array([(1, 2, 3), (0, 2, 3), (0, 1, 3), (0, 1, 2)])
"""For each component of a quaternion, the other three."""
_SHIFTS = np.array([20, 10, 0], np.uint32)
_QUATERNION_STEP = math.sqrt(0.5) / 511


def read_spz(path: Path) -> SplatFile:
    return sound_file(decode_spz(path.read_bytes(), path), "y", path)


def decode_spz(packed: bytes, where: object) -> Gaussians:
    zipped = packed.startswith(_GZIP_MAGIC)
    with unpacking(where), gzip.open(io.BytesIO(packed)) if zipped else io.BytesIO(packed) as stream:
        header = stream.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        raise InputError(f"{where}: is not an SPZ file: it does not start with a whole NGSP header")
    _, version, count, degree, fractional_bits, _, _ = _HEADER.unpack(header)
    if not 1 <= version <= 4 or degree > 4:
        raise InputError(f"{where}: has SPZ version {version} and degree {degree}; up to 4 of each is read")
    check_count(count, where)
    widths = [6 if version == 1 else 9, 1, 3, 3, 3 if version < 3 else 4, 3 * ((degree + 1) ** 2 - 1)]
    sizes = [count * width for width in widths]
    check_expansion(sum(sizes), len(packed), where)
    if version == 4:
        body = np.frombuffer(_unzstd(packed, list(filter(None, sizes)), where), np.uint8)
    else:
        plain = gunzip(io.BytesIO(packed), len(packed), where) if zipped else packed
        body = np.frombuffer(plain, np.uint8, offset=_HEADER.size)
    if len(body) < sum(sizes):
        raise InputError(f"{where}: is cut short: it has {len(body):,} of {sum(sizes):,} bytes of Gaussians")
    positions, alphas, colours, scales, rotations, rest, _ = np.split(body, np.cumsum(sizes))

    harmonics = np.empty((count, (degree + 1) ** 2, 3), np.float32)
    harmonics[:, 0] = (colours.reshape(-1, 3) / np.float32(255) - 0.5) / _COLOUR_SCALE
    harmonics[:, 1:] = rest.reshape(harmonics[:, 1:].shape) / np.float32(128) - 1
    means = positions.view("<f2") if version == 1 else _from_fixed(positions) * 0.5**fractional_bits
    quaternions = _from_first_three(rotations) if version < 3 else _from_smallest_three(rotations)
    return Gaussians(
        means.reshape(-1, 3).astype(np.float32),
        np.exp(scales.reshape(-1, 3) / np.float32(16) - 10),
        np.roll(quaternions, 1, axis=1),
        alphas / np.float32(255),
        harmonics,
    )


def write_spz(gaussians: Gaussians, file: BinaryIO, where: object) -> None:
    """With as many fractional bits as the furthest Gaussian leaves room for."""
    reach = float(np.abs(gaussians.means).max())
    bits = next((bits for bits in _FRACTIONAL_BITS if reach * 2**bits <= _LARGEST_FIXED), None)
    if bits is None:
        raise InputError(
            f"{where}: a Gaussian lies {reach:,.0f} units out, and SPZ's 24-bit positions reach "
            f"{_LARGEST_FIXED >> _FRACTIONAL_BITS[-1]:,}; write PLY or USD, or give a smaller scale"
        )
    fixed = np.rint(gaussians.means * 2**bits).astype("<i4", order="C")
    with gzip.GzipFile("", "wb", 6, file, mtime=0) as stream:
        stream.write(_HEADER.pack(_MAGIC, _WRITTEN_VERSION, len(gaussians), gaussians.degree, bits, 0, 0))
        for section in (
            fixed.view(np.uint8).reshape(-1, 4)[:, :3],
            _bytes(gaussians.opacities * 255),
            _bytes((gaussians.harmonics[:, 0] * _COLOUR_SCALE + 0.5) * 255),
            _bytes((np.log(gaussians.scales.clip(min=math.exp(-10))) + 10) * 16),
            _smallest_three(np.roll(gaussians.rotations, -1, axis=1)),
            _bytes((gaussians.harmonics[:, 1:] + 1) * 128),
        ):
            stream.write(section.tobytes())


def with_largest(three: Array, largest: Array) -> Array:
    """Unit quaternions [N, 4] from `three` [N, 3] components, and the index [N] of the one left out."""
    quaternions = np.sqrt(np.maximum(1 - np.square(three).sum(axis=1, keepdims=True), 0)).repeat(4, axis=1)
    np.put_along_axis(quaternions, _OTHERS[largest], three, axis=1)
    return quaternions


def _unzstd(packed: bytes, sizes: list[int], where: object) -> bytes:
    """Version 4: a table of packed and unpacked sizes, and then a stream for each attribute."""
    import zstandard

    try:
        (start,) = struct.unpack_from("<I", packed, _HEADER.size)
        table = struct.unpack_from(f"<{2 * len(sizes)}Q", packed, start)
        if list(table[1::2]) != sizes:
            raise InputError(f"{where}: the sizes of its streams do not match its count")
        start, streams = start + 8 * len(table), []
        for length, size in zip(table[::2], sizes, strict=True):
            stream = zstandard.ZstdDecompressor().stream_reader(packed[start : start + length])
            streams.append(stream.read(size))
            start += length
    except (struct.error, zstandard.ZstdError) as error:
        raise InputError(f"{where}: is damaged or cut short ({error})") from None
    return b"".join(streams)


def _from_fixed(triples: Array) -> Array:
    """Signed 24-bit integers."""
    return np.pad(triples.reshape(-1, 3), ((0, 0), (1, 0))).view("<i4") >> 8


def _from_first_three(data: Array) -> Array:
    return with_largest(data.reshape(-1, 3) / np.float32(127.5) - 1, np.full(len(data) // 3, 3))


def _from_smallest_three(data: Array) -> Array:
    """Two bits for the index of the largest component, then a sign and nine bits for each of the others."""
    words = data.view("<u4")
    fields = words[:, None] >> _SHIFTS
    three = (fields & 511).astype(np.float32) * _QUATERNION_STEP
    return with_largest(np.where(fields & 512, -three, three), words >> 30)


def _smallest_three(quaternions: Array) -> Array:
    largest = np.abs(quaternions).argmax(axis=1)
    signs = np.sign(np.take_along_axis(quaternions, largest[:, None], axis=1))
    three = np.take_along_axis(quaternions, _OTHERS[largest], axis=1) * signs
    fields = np.rint(np.abs(three) / _QUATERNION_STEP).clip(max=511).astype(np.int64) | (three < 0) << 9
    return ((fields << _SHIFTS).sum(axis=1) | largest << 30).astype("<u4")


def _bytes(values: Array) -> Array:
    return np.rint(values).clip(0, 255).astype(np.uint8)
