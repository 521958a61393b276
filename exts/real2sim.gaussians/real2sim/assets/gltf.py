"""A glTF file, of splats or of meshes: its container, its arrays and its tree of nodes."""

import base64
import struct
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import unquote

import numpy as np
from pydantic import ConfigDict, Field, NonNegativeInt, model_validator
from pydantic.alias_generators import to_camel
from scipy.spatial.transform import Rotation

from real2sim.assets.bundle import Bundle
from real2sim.assets.reading import unpacking
from real2sim.scene.poses import rigid
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.parsing import Record, parsed

SPZ = "KHR_gaussian_splatting_compression_spz_2"
"""The one compression that can be read."""
TRIANGLES = 4

_GLB_HEADER = struct.Struct("<4sIII4s")
"""Magic, version and length, and then the length and the type of the first chunk."""
_CHUNK_HEADER_BYTES = 8
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}

Json = dict[str, Any]
_Item = TypeVar("_Item")


class _Object(Record):
    model_config = ConfigDict(alias_generator=to_camel)


class _Asset(_Object):
    version: Annotated[str, Field(coerce_numbers_to_str=True)]

    @model_validator(mode="after")
    def _is_second(self) -> Self:
        if not self.version.startswith("2"):
            raise ValueError(f"is version {self.version[:20]!r}, and only 2 is read")
        return self


class _Buffer(_Object):
    uri: str | None = None


class _View(_Object):
    buffer: NonNegativeInt
    byte_length: NonNegativeInt
    byte_offset: NonNegativeInt = 0
    byte_stride: Annotated[int, Field(ge=0, le=2**16)] = 0


class _Rows(_Object):
    buffer_view: NonNegativeInt
    byte_offset: NonNegativeInt = 0


class _Indices(_Rows):
    component_type: Literal[5121, 5123, 5125]


class _Sparse(_Object):
    count: NonNegativeInt
    indices: _Indices
    values: _Rows


class _Accessor(_Object):
    type: Literal["SCALAR", "VEC2", "VEC3", "VEC4", "MAT2", "MAT3", "MAT4"]
    component_type: Literal[5120, 5121, 5122, 5123, 5125, 5126]
    count: NonNegativeInt
    buffer_view: NonNegativeInt | None = None
    byte_offset: NonNegativeInt = 0
    normalized: bool = False
    sparse: _Sparse | None = None

    @property
    def width(self) -> int:
        return _WIDTHS[self.type]


class _Extension(_Object):
    color_space: str = ""
    buffer_view: NonNegativeInt | None = None
    extensions: dict[str, "_Extension"] = Field(default_factory=dict)


class Primitive(_Object):
    attributes: dict[str, NonNegativeInt]
    indices: NonNegativeInt | None = None
    material: NonNegativeInt | None = None
    mode: int = TRIANGLES
    extensions: dict[str, _Extension] = Field(default_factory=dict)


class _Mesh(_Object):
    primitives: list[Primitive]


class Node(_Object):
    mesh: NonNegativeInt | None = None
    skin: NonNegativeInt | None = None
    children: tuple[NonNegativeInt, ...] = ()
    matrix: Annotated[list[float], Field(min_length=16, max_length=16)] | None = None
    translation: tuple[float, float, float] = (0, 0, 0)
    rotation: tuple[float, float, float, float] = (0, 0, 0, 1)
    scale: tuple[float, float, float] = (1, 1, 1)


class _Scene(_Object):
    nodes: tuple[NonNegativeInt, ...] = ()


class _Document(_Object):
    asset: _Asset
    scene: NonNegativeInt = 0
    scenes: tuple[_Scene, ...] = ()
    nodes: tuple[Node, ...] = ()
    meshes: tuple[_Mesh, ...] = ()
    accessors: tuple[_Accessor, ...] = ()
    buffer_views: tuple[_View, ...] = ()
    buffers: tuple[_Buffer, ...] = ()
    extensions_required: tuple[str, ...] = ()
    # Only meshes have these, and their reader answers for what is in them.
    materials: tuple[Json, ...] = ()
    textures: tuple[Json, ...] = ()
    images: tuple[Json, ...] = ()
    samplers: tuple[Json, ...] = ()
    skins: tuple[Json, ...] = ()
    animations: tuple[Json, ...] = ()


class Gltf:
    """The file of `folder`. Opening it reads only its JSON."""

    def __init__(self, folder: Bundle) -> None:
        self.path = path = folder.path
        self._folder, self._buffers = folder, dict[int, memoryview]()
        self._chunk_start: int | None = None
        """Of a GLB's binary data."""
        with path.open("rb") as file:
            text = file.read(_GLB_HEADER.size)
            if text.startswith(b"glTF") and len(text) == _GLB_HEADER.size:
                _, version, length, text_length, _ = _GLB_HEADER.unpack(text)
                if version != 2:
                    raise InputError(f"{path}: is glTF version {version}, and only 2 is read")
                if (size := path.stat().st_size) < max(length, text_length):
                    raise InputError(f"{path}: is cut short: its header calls for more than {size:,} bytes")
                text = file.read(text_length)
                self._chunk_start = file.tell() + _CHUNK_HEADER_BYTES
            else:
                text += file.read()
        self.document = parsed(text, _Document, f"{path}: is no valid glTF")

    def check_uncompressed(self) -> None:
        for name in self.document.extensions_required:
            if "compress" in name and name != SPZ:
                raise InputError(f"{self.path}: is compressed with {name[:80]!r}; export it without that")

    def packed_bytes(self) -> int:
        return self.path.stat().st_size + sum(map(len, self._buffers.values()))

    def poses(self, nodes: Sequence[Node]) -> dict[int, Array]:
        """The transform [4, 4] into the file's frame of each of `nodes` that is in its scene, in order."""
        if scenes := self.document.scenes:
            roots = list(self._item(scenes, self.document.scene, "scene").nodes)
        else:
            roots = sorted({*range(len(nodes))} - {child for node in nodes for child in node.children})
        poses, waiting = {}, [(index, np.eye(4)) for index in reversed(roots)]
        while waiting:
            index, file_from_parent = waiting.pop()
            if index in poses:
                raise InputError(f"{self.path}: node {index} is in its scene twice")
            node = self._item(nodes, index, "node")
            poses[index] = file_from_parent @ _parent_from(node)
            if not np.abs(poses[index]).max() < 1e30:
                raise InputError(f"{self.path}: the transform of node {index} is not finite")
            waiting += [(child, poses[index]) for child in reversed(node.children)]
        return poses

    def primitives(self, poses: dict[int, Array]) -> Iterator[tuple[Node, Array, Primitive]]:
        """Of each node that has a pose, with both."""
        for index, pose in poses.items():
            if (node := self.document.nodes[index]).mesh is not None:
                for primitive in self._item(self.document.meshes, node.mesh, "mesh").primitives:
                    yield node, pose, primitive

    def accessor(self, index: int) -> _Accessor:
        return self._item(self.document.accessors, index, "accessor")

    def values(self, index: int, precision: type[np.floating]) -> Array:
        """[count, width] of an accessor. One that has no buffer view is zeros, so bound its count first."""
        accessor = self.accessor(index)
        kind, width = accessor.component_type, accessor.width
        if accessor.buffer_view is None:
            values = np.zeros((accessor.count, width), precision)
        else:
            values = self._rows(accessor, kind, accessor.count, width).astype(precision)
        if (sparse := accessor.sparse) and sparse.count:
            rows = self._rows(sparse.indices, sparse.indices.component_type, sparse.count, 1)[:, 0]
            if (rows >= len(values)).any():
                raise InputError(f"{self.path}: accessor {index} replaces a row that it does not have")
            values[rows] = self._rows(sparse.values, kind, sparse.count, width)
        if accessor.normalized and np.dtype(_COMPONENTS[kind]).kind != "f":
            return np.maximum(values / np.iinfo(_COMPONENTS[kind]).max, -1)
        return values

    def view(self, index: int) -> memoryview:
        view = self._item(self.document.buffer_views, index, "buffer view")
        if view.buffer not in self._buffers:
            self._buffers[view.buffer] = self._load(self._item(self.document.buffers, view.buffer, "buffer"))
        if (end := view.byte_offset + view.byte_length) > len(self._buffers[view.buffer]):
            raise InputError(f"{self.path}: its buffer {view.buffer} is cut short")
        return self._buffers[view.buffer][view.byte_offset : end]

    def fetch(self, uri: str) -> bytes:
        if not uri.startswith("data:"):
            return self._folder.read(unquote(uri))
        with unpacking(self.path):
            return base64.b64decode(uri.partition(",")[2])

    def _rows(self, owner: _Accessor | _Rows, kind: int, count: int, width: int) -> Array:
        assert owner.buffer_view is not None
        data, item = self.view(owner.buffer_view), np.dtype(_COMPONENTS[kind])
        stride = max(self.document.buffer_views[owner.buffer_view].byte_stride, width * item.itemsize)
        if owner.byte_offset + max((count - 1) * stride + width * item.itemsize, 0) > len(data):
            raise InputError(f"{self.path}: is cut short: an accessor lacks some of its {count:,} rows")
        return np.ndarray((count, width), item, data, owner.byte_offset, (stride, item.itemsize))

    def _load(self, buffer: _Buffer) -> memoryview:
        if buffer.uri is not None:
            return memoryview(self.fetch(buffer.uri))
        if self._chunk_start is None:
            raise InputError(f"{self.path}: one of its buffers has no uri")
        return memoryview(self.path.read_bytes())[self._chunk_start :]

    def _item(self, items: Sequence[_Item], index: int, kind: str) -> _Item:
        if not 0 <= index < len(items):
            raise InputError(f"{self.path}: names {kind} {index}, and has only {len(items)}")
        return items[index]


def _parent_from(node: Node) -> Array:
    if node.matrix:
        return np.vstack([np.reshape(node.matrix, (4, 4)).T[:3], (0, 0, 0, 1)])
    if not 0 < np.linalg.norm(node.rotation) < np.inf:
        return np.full((4, 4), np.nan)
    return rigid(Rotation.from_quat(node.rotation), node.translation) @ np.diag([*node.scale, 1])
