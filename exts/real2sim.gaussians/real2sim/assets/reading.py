"""What the readers share: limits, and packed streams."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from real2sim.support.errors import InputError

MAX_GAUSSIANS = 200_000_000
MAX_EXPANSION = 50
"""How many times its size a file may unpack to. Real splats reach about 15."""

_SMALL_BYTES = 64 * 2**20
"""Any file may unpack to this much."""
_BLOCK_BYTES = 2**22
_UNPACKING_ERRORS = (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile)


def check_count(count: int, where: object) -> None:
    if count > MAX_GAUSSIANS:
        raise InputError(f"{where}: claims {count:,} Gaussians, and the limit is {MAX_GAUSSIANS:,}")
    if not count:
        raise InputError(f"{where}: holds no Gaussians")


def check_expansion(unpacked_bytes: int, packed_bytes: int, where: object) -> None:
    if unpacked_bytes > max(_SMALL_BYTES, MAX_EXPANSION * packed_bytes):
        raise InputError(
            f"{where}: its {packed_bytes:,} bytes would unpack to {unpacked_bytes:,} or more, "
            f"and the limit is {MAX_EXPANSION} times as many"
        )


@contextmanager
def unpacking(where: object) -> Iterator[None]:
    """Turn what a zip or gzip stream raises into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except _UNPACKING_ERRORS as error:
        raise InputError(
            f"{where}: is damaged or cut short ({str(error)[:200] or 'it ends early'})"
        ) from None


def gunzip(file: IO[bytes], packed_bytes: int, where: object) -> bytearray:
    data = bytearray()
    with unpacking(where), gzip.open(file) as stream:
        while block := stream.read(_BLOCK_BYTES):
            data += block
            check_expansion(len(data), packed_bytes, where)
    return data
