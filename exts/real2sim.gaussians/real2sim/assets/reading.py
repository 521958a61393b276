"""What the readers share: limits, and files that come in bundles."""

import gzip
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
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


class Bundle:
    """The files of a zip archive, or those beside a file. Nothing is extracted, and no name may lead out."""

    def __init__(self, path: Path, *, zipped: bool) -> None:
        self.path = path
        self.members: dict[str, zipfile.ZipInfo] | None = None
        """None for a folder."""
        if zipped:
            with unpacking(path), zipfile.ZipFile(path) as archive:
                self.members = {self._inside(info.filename): info for info in archive.infolist()}
            check_expansion(sum(info.file_size for info in self.members.values()), path.stat().st_size, path)

    def __contains__(self, name: str) -> bool:
        name = self._inside(name)
        return (self.path.parent / name).is_file() if self.members is None else name in self.members

    def size(self, name: str) -> int:
        """The bytes that it takes on disk."""
        name = self._present(name)
        if self.members is None:
            return (self.path.parent / name).stat().st_size
        return min(self.members[name].compress_size, self.path.stat().st_size)

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        name = self._present(name)
        with unpacking(f"{self.path}: {name}"):
            if self.members is None:
                with (self.path.parent / name).open("rb") as file:
                    yield file
            else:
                with zipfile.ZipFile(self.path) as archive, archive.open(self.members[name]) as member:
                    yield member

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            # Without a size, zipfile would inflate past what the archive declares before it checks.
            return file.read(-1 if self.members is None else self.members[self._inside(name)].file_size)

    def _present(self, name: str) -> str:
        if name not in self:
            raise InputError(f"{self.path}: its file {name[:200]!r} is missing")
        return self._inside(name)

    def _inside(self, name: str) -> str:
        plain = posixpath.normpath(name.replace("\\", "/"))
        if PureWindowsPath(plain).anchor or plain.split("/")[0] == ".." or ":/" in plain:
            raise InputError(f"{self.path}: names the file {name[:200]!r}, which lies outside its folder")
        if "\0" in plain or max(map(len, plain.encode(errors="replace").split(b"/"))) > 255:
            raise InputError(f"{self.path}: names the file {name[:200]!r}, which is no valid name")
        return plain
