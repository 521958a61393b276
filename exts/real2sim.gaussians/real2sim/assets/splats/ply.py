"""The PLY container: its header, and elements whose rows have a fixed size."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_MAX_HEADER_BYTES = 2**20
_BYTE_ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    name: code
    for code, names in {
        "i1": ("char", "int8"),
        "u1": ("uchar", "uint8"),
        "i2": ("short", "int16"),
        "u2": ("ushort", "uint16"),
        "i4": ("int", "int32"),
        "u4": ("uint", "uint32"),
        "f4": ("float", "float32"),
        "f8": ("double", "float64"),
    }.items()
    for name in names
}


@dataclass
class Element:
    count: int
    properties: dict[str, str] = field(default_factory=dict)
    """NumPy's type codes, in the file's order."""
    has_lists: bool = False


class PlyFile:
    """Reads the header at once, and refuses one that promises more rows than the file has room for."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self.elements: dict[str, Element] = {}
        self.comments: list[str] = []
        self._file, self._path = file, path
        self._byte_order: str | None = None
        """None for text."""
        self._start = self._read_header()
        needed = self._start + sum(map(self._least_bytes, self.elements.values()))
        if (size := file.seek(0, os.SEEK_END)) < needed:
            raise InputError(
                f"{path}: is cut short: it has {size:,} bytes, and its header calls for {needed:,} or more"
            )

    def read(self, name: str) -> Array:
        """An element's rows, as a structured array."""
        element = self.elements[name]
        before = list(self.elements.values())[: list(self.elements).index(name)]
        if any(other.has_lists and other.count for other in (*before, element)):
            raise InputError(f"{self._path}: has list properties in or before its {name} element")
        row = self._row_type(element)
        if self._byte_order:
            self._file.seek(self._start + sum(map(self._least_bytes, before)))
            return np.frombuffer(self._file.read(element.count * row.itemsize), row)
        self._file.seek(self._start)
        lines = islice(
            filter(bytes.strip, self._file.read().splitlines()), sum(other.count for other in before), None
        )
        try:
            rows = np.loadtxt(islice(lines, element.count), row, comments=None, ndmin=1)
        except ValueError as error:
            cause = str(error).partition(";")[0]  # The rest is advice for programmers.
            raise InputError(f"{self._path}: its {name} rows cannot be read: {cause}") from None
        if len(rows) < element.count:
            raise InputError(f"{self._path}: is cut short: it has {len(rows):,} of {element.count:,} rows")
        return rows

    def _read_header(self) -> int:
        """Return where the rows start."""
        lines = self._file.read(_MAX_HEADER_BYTES).splitlines(keepends=True)
        if not lines or lines[0].decode("utf-8-sig", "replace").strip() != "ply":
            raise InputError(f"{self._path}: is not a PLY file: it does not start with the line 'ply'")
        end = next((index for index, line in enumerate(lines) if line.strip() == b"end_header"), None)
        if end is None:
            raise InputError(f"{self._path}: is cut short: its header has no end_header")
        element, has_format = None, False
        for number, line in enumerate(lines[1:end], start=2):
            match words := line.decode(errors="replace").split():
                case [] | ["comment" | "obj_info", *_]:
                    self.comments.append(" ".join(words[1:]))
                case ["format", encoding, _] if encoding in _BYTE_ORDERS:
                    self._byte_order, has_format = _BYTE_ORDERS[encoding], True
                case ["element", name, count] if _is_count(count) and name not in self.elements:
                    element = self.elements[name] = Element(int(count))
                case ["property", "list", _, _, _] if element:
                    element.has_lists = True
                case ["property", kind, name] if (
                    element and kind in _TYPES and name not in element.properties
                ):
                    element.properties[name] = _TYPES[kind]
                case _:
                    raise InputError(
                        f"{self._path}: line {number} of its header is not valid: {' '.join(words)[:80]!r}"
                    )
        if not has_format:
            raise InputError(f"{self._path}: its header has no format line")
        return sum(map(len, lines[: end + 1]))

    def _row_type(self, element: Element) -> np.dtype:
        return np.dtype(
            [(name, (self._byte_order or "=") + code) for name, code in element.properties.items()]
        )

    def _least_bytes(self, element: Element) -> int:
        """Exact for binary rows without lists. In text, every value takes a digit or more."""
        each = self._row_type(element).itemsize if self._byte_order else len(element.properties)
        return element.count * max(each, 1)


def ply_header(elements: dict[str, tuple[int, np.dtype]], comments: Sequence[str] = ()) -> bytes:
    """For little-endian rows, from each element's count and the type of its rows."""
    kinds = {code: name for name, code in reversed(_TYPES.items())}
    lines = ["ply", "format binary_little_endian 1.0", *(f"comment {text}" for text in comments)]
    for element, (count, row) in elements.items():
        lines.append(f"element {element} {count}")
        lines += [f"property {kinds[row[name].str[1:]]} {name}" for name in row.names or ()]
    return "\n".join([*lines, "end_header\n"]).encode()


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 20
