"""glTF's `KHR_gaussian_splatting`, plain or packed as SPZ. Each node's transform is applied."""

import base64
import logging
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import unquote

import numpy as np
from pydantic import ConfigDict, Field, NonNegativeInt
from pydantic.alias_generators import to_camel
from scipy.spatial.transform import Rotation

from real2sim.assets.reading import Bundle, check_count, check_expansion, unpacking
from real2sim.assets.splats import SplatFile, sound_file
from real2sim.assets.splats.spz import decode_spz
from real2sim.assets.transforming import mapped
from real2sim.scene.gaussians import Gaussians, harmonics_from_colours, joined
from real2sim.scene.poses import rigid
from real2sim.stage.splats import MAX_DEGREE, sound_rows
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.parsing import Record, parsed

_SPLATTING = "KHR_gaussian_splatting"
_SPZ = "KHR_gaussian_splatting_compression_spz_2"
_GLB_HEADER = struct.Struct("<4sIII4s")
"""Magic, version and length, and then the length and the type of the first chunk."""
_CHUNK_HEADER_BYTES = 8
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_LEAST_BYTES = 20
"""That each Gaussian takes, unpacked."""

_Item = TypeVar("_Item")
_log = logging.getLogger(__name__)


class _Object(Record):
    model_config = ConfigDict(alias_generator=to_camel)


class _Buffer(_Object):
    uri: str | None = None


class _View(_Object):
    buffer: NonNegativeInt
    byte_length: NonNegativeInt
    byte_offset: NonNegativeInt = 0
    byte_stride: Annotated[int, Field(ge=0, le=2**16)] = 0


class _Accessor(_Object):
    type: str
    component_type: Literal[5120, 5121, 5122, 5123, 5125, 5126]
    count: NonNegativeInt
    buffer_view: NonNegativeInt | None = None
    byte_offset: NonNegativeInt = 0
    normalized: bool = False
    sparse: Any = None


class _Extension(_Object):
    color_space: str = ""
    buffer_view: NonNegativeInt | None = None
    extensions: dict[str, "_Extension"] = Field(default_factory=dict)


class _Primitive(_Object):
    attributes: dict[str, NonNegativeInt]
    extensions: dict[str, _Extension] = Field(default_factory=dict)


class _Mesh(_Object):
    primitives: list[_Primitive]


class _Node(_Object):
    mesh: NonNegativeInt | None = None
    children: tuple[NonNegativeInt, ...] = ()
    matrix: Annotated[list[float], Field(min_length=16, max_length=16)] | None = None
    translation: tuple[float, float, float] = (0, 0, 0)
    rotation: tuple[float, float, float, float] = (0, 0, 0, 1)
    scale: tuple[float, float, float] = (1, 1, 1)


class _Scene(_Object):
    nodes: tuple[NonNegativeInt, ...] = ()


class _Document(_Object):
    scene: NonNegativeInt = 0
    scenes: tuple[_Scene, ...] = ()
    nodes: tuple[_Node, ...] = ()
    meshes: tuple[_Mesh, ...] = ()
    accessors: tuple[_Accessor, ...] = ()
    buffer_views: tuple[_View, ...] = ()
    buffers: tuple[_Buffer, ...] = ()
    extensions_required: tuple[str, ...] = ()


def holds_splats(path: Path) -> bool:
    """From its JSON alone."""
    return _Gltf(path).has_splats()


def read_gltf(path: Path) -> SplatFile:
    gltf = _Gltf(path)
    if not gltf.has_splats():
        raise InputError(f"{path}: has no primitive with {_SPLATTING}, so it is a mesh, not Gaussian splats")
    if packing := [name for name in gltf.document.extensions_required if "compress" in name and name != _SPZ]:
        raise InputError(f"{path}: is packed with {packing[0][:80]!r}, which cannot be read")
    parts, count, meshes = [], 0, 0
    for primitive, file_from_node in gltf.primitives():
        if _SPLATTING not in primitive.extensions:
            meshes += 1
        elif np.linalg.det(file_from_node):  # A scale of zero hides it.
            raw = gltf.gaussians(primitive)
            check_expansion((count := count + len(raw)) * _LEAST_BYTES, gltf.packed_bytes(), path)
            parts.append(mapped(sound_rows(raw)[0], file_from_node))
    check_count(count, path)
    if meshes:
        _log.warning("%s: left out %d primitives that are meshes", path, meshes)
    whole = joined(parts)
    return sound_file(whole, "y", path, dropped=count - len(whole))


class _Gltf:
    def __init__(self, path: Path) -> None:
        self._path, self._buffers = path, dict[int, memoryview]()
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

    def has_splats(self) -> bool:
        return any(_SPLATTING in each.extensions for mesh in self.document.meshes for each in mesh.primitives)

    def packed_bytes(self) -> int:
        return self._path.stat().st_size + sum(map(len, self._buffers.values()))

    def primitives(self) -> Iterator[tuple[_Primitive, Array]]:
        """Those of its scene, each with its transform [4, 4] into the file's frame."""
        document, seen = self.document, set()
        if document.scenes:
            roots = list(self._item(document.scenes, document.scene, "scene").nodes)
        else:
            roots = sorted({*range(len(document.nodes))} - {c for n in document.nodes for c in n.children})
        waiting = [(index, np.eye(4)) for index in reversed(roots)]
        while waiting:
            index, file_from_parent = waiting.pop()
            if index in seen:
                raise InputError(f"{self._path}: node {index} is in its scene twice")
            seen.add(index)
            node = self._item(document.nodes, index, "node")
            file_from_node = file_from_parent @ _parent_from(node)
            if not np.abs(file_from_node).max() < 1e30:
                raise InputError(f"{self._path}: the transform of node {index} is not finite")
            waiting += [(child, file_from_node) for child in reversed(node.children)]
            if node.mesh is not None:
                for primitive in self._item(document.meshes, node.mesh, "mesh").primitives:
                    yield primitive, file_from_node

    def gaussians(self, primitive: _Primitive) -> Gaussians:
        extension = primitive.extensions[_SPLATTING]
        if (spz := extension.extensions.get(_SPZ)) and spz.buffer_view is not None:
            raw = decode_spz(bytes(self._view(spz.buffer_view)[1]), self._path)
        else:
            raw = self._plain(primitive.attributes)
        return _from_linear(raw) if extension.color_space.startswith("lin_") else raw

    def _plain(self, attributes: dict[str, int]) -> Gaussians:
        # Early drafts wrote `_SCALE` and `_ROTATION`, and had colour and opacity in `COLOR_0`.
        named = {key.removeprefix(f"{_SPLATTING}:").lstrip("_"): index for key, index in attributes.items()}

        def column(name: str, width: int, count: int | None = None) -> Array:
            if name not in named:
                raise InputError(f"{self._path}: its Gaussians lack {name}")
            values = self._values(named[name], name)
            if values.shape[1] != width or count not in (None, len(values)):
                raise InputError(f"{self._path}: its {name} does not have {width} values for each position")
            return values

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

    def _values(self, index: int, name: str) -> Array:
        """[N, width] float32."""
        accessor = self._item(self.document.accessors, index, "accessor")
        check_count(accessor.count, self._path)
        if accessor.buffer_view is None or accessor.sparse or accessor.type not in _WIDTHS:
            raise InputError(f"{self._path}: its {name} is not a plain array of scalars or vectors")
        view, data = self._view(accessor.buffer_view)
        kind, width = np.dtype(_COMPONENTS[accessor.component_type]), _WIDTHS[accessor.type]
        stride = max(view.byte_stride, width * kind.itemsize)
        if accessor.byte_offset + (accessor.count - 1) * stride + width * kind.itemsize > len(data):
            raise InputError(f"{self._path}: is cut short: its {name} lacks some of {accessor.count:,} rows")
        stored: Array = np.ndarray(
            (accessor.count, width), kind, data, accessor.byte_offset, (stride, kind.itemsize)
        )
        if accessor.normalized and kind.kind != "f":
            return np.maximum(stored.astype(np.float32) / np.iinfo(kind).max, -1)
        return stored.astype(np.float32)

    def _view(self, index: int) -> tuple[_View, memoryview]:
        view = self._item(self.document.buffer_views, index, "buffer view")
        if view.buffer not in self._buffers:
            self._buffers[view.buffer] = self._load(self._item(self.document.buffers, view.buffer, "buffer"))
        return view, self._buffers[view.buffer][view.byte_offset : view.byte_offset + view.byte_length]

    def _load(self, buffer: _Buffer) -> memoryview:
        if buffer.uri is None:
            if self._chunk_start is None:
                raise InputError(f"{self._path}: one of its buffers has no uri")
            return memoryview(self._path.read_bytes())[self._chunk_start :]
        if buffer.uri.startswith("data:"):
            with unpacking(self._path):
                return memoryview(base64.b64decode(buffer.uri.partition(",")[2]))
        return memoryview(Bundle(self._path, zipped=False).read(unquote(buffer.uri)))

    def _item(self, items: Sequence[_Item], index: int, kind: str) -> _Item:
        if index >= len(items):
            raise InputError(f"{self._path}: names {kind} {index}, and has only {len(items)}")
        return items[index]


def _parent_from(node: _Node) -> Array:
    if node.matrix:
        return np.vstack([np.reshape(node.matrix, (4, 4)).T[:3], (0, 0, 0, 1)])
    turn = Rotation.from_quat(node.rotation) if 0 < np.linalg.norm(node.rotation) < np.inf else None
    return rigid(turn, node.translation) @ np.diag([*node.scale, 1])


def _from_linear(gaussians: Gaussians) -> Gaussians:
    """Colours in sRGB's encoding. The higher bands take its slope at the mean colour."""
    linear = gaussians.colours()
    curve = 1.055 * linear.clip(min=0.0031308) ** (1 / 2.4)
    dark = linear < 0.0031308
    harmonics = gaussians.harmonics * np.where(dark, 12.92, curve / (2.4 * linear))[:, None]
    harmonics[:, :1] = harmonics_from_colours(np.where(dark, 12.92 * linear, curve - 0.055))
    return replace(gaussians, harmonics=harmonics)
