"""glTF meshes. trimesh drops skins, sparse accessors, samplers and texture transforms, so this reads them."""

import base64
import json
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.assets.meshes.folder import Folder, read_bytes
from real2sim.assets.meshes.model import MAX_TRIANGLES, PLAIN, Paint, Piece, Tally, Texture, Wrap
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

Json = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_WRAPS = {10497: Wrap.REPEAT, 33071: Wrap.CLAMP, 33648: Wrap.MIRROR}
_NEAREST = 9728
_COMPRESSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")
_BROKEN = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError, struct.error)


def read_gltf(path: Path) -> tuple[list[Piece], str]:
    """The default scene as its nodes store it, but with skins posed as their first animation starts."""
    try:
        return list(_Document(path).pieces()), "y"
    except InputError:
        raise
    except _BROKEN as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{path}: is not valid glTF, or is cut short: {cause[:200]}") from None


class _Document:
    def __init__(self, path: Path) -> None:
        self._path, self._folder, self._tally = path, Folder(path), Tally(path)
        self._buffers: dict[int, bytes] = {}
        self._binary = b""
        text = data = read_bytes(path)
        if data.startswith(b"glTF"):
            total, length = struct.unpack_from("<II", data, 8)
            if len(data) < total:
                raise InputError(f"{path}: is cut short: it has {len(data):,} of {total:,} bytes")
            text, self._binary = data[20 : 20 + length], data[28 + length :]
        self._json: Json = json.loads(text)
        if not str(self._json["asset"]["version"]).startswith("2"):
            raise InputError(f"{path}: is not glTF 2, which is the version that can be read")
        for name in self._json.get("extensionsRequired", ()):
            if name in _COMPRESSIONS:
                raise InputError(f"{path}: its mesh is compressed with {name}; export it without compression")

    def pieces(self) -> Iterator[Piece]:
        nodes = [(self._json["nodes"][index], pose) for index, pose in self._poses.items()]
        drawn = [
            (node, pose, primitive)
            for node, pose in nodes
            if "mesh" in node
            for primitive in self._json["meshes"][node["mesh"]]["primitives"]
            if primitive.get("mode", _TRIANGLES) >= _TRIANGLES and "POSITION" in primitive["attributes"]
        ]
        for _, _, primitive in drawn:
            count = self._json["accessors"][primitive.get("indices", primitive["attributes"]["POSITION"])]
            self._tally.add(count["count"] // (3 if primitive.get("mode", _TRIANGLES) == _TRIANGLES else 1))
        for node, pose, primitive in drawn:
            faces, attributes = self._faces(primitive), primitive["attributes"]
            if "skin" in node and "JOINTS_0" in attributes:
                pose = self._skinning(self._json["skins"][node["skin"]], attributes)[faces]
            yield self._piece(primitive, faces).placed(pose)

    @cached_property
    def _poses(self) -> dict[int, Array]:
        """Of each node of the scene."""
        nodes = self._posed_nodes()
        if scenes := self._json.get("scenes"):
            roots = scenes[self._json.get("scene", 0)].get("nodes", [])
        else:
            roots = sorted({*range(len(nodes))} - {i for node in nodes for i in node.get("children", ())})
        poses, waiting = {}, [(index, np.eye(4)) for index in roots]
        while waiting:
            index, parent = waiting.pop()
            if index not in poses:
                poses[index] = parent @ _transform(nodes[index])
                waiting += [(child, poses[index]) for child in nodes[index].get("children", ())]
        return poses

    def _posed_nodes(self) -> list[Json]:
        """A figure is stored with its arms spread."""
        nodes = [dict(node) for node in self._json.get("nodes", ())]
        joints = {joint for skin in self._json.get("skins", ()) for joint in skin["joints"]}
        for animation in self._json.get("animations", ())[:1]:
            for channel in animation["channels"]:
                target, sampler = channel["target"], animation["samplers"][channel["sampler"]]
                if target.get("node") in joints:
                    # A spline's first value comes after its tangent.
                    first = int(sampler.get("interpolation") == "CUBICSPLINE")
                    nodes[target["node"]][target["path"]] = self._accessor(sampler["output"])[first]
        return nodes

    def _faces(self, primitive: Json) -> Array:
        if "indices" in primitive:
            order = self._accessor(primitive["indices"])[:, 0].astype(np.int64)
        else:
            order = np.arange(self._json["accessors"][primitive["attributes"]["POSITION"]]["count"])
        if (mode := primitive.get("mode", _TRIANGLES)) == _TRIANGLES:
            return order[: len(order) // 3 * 3].reshape(-1, 3)
        k = np.arange(len(order) - 2)
        return order[
            np.column_stack([k, k + 1 + k % 2, k + 2 - k % 2] if mode == _STRIP else [0 * k, k + 1, k + 2])
        ]

    def _piece(self, primitive: Json, faces: Array) -> Piece:
        def at_corners(name: str, width: int) -> Array | None:
            if name not in primitive["attributes"]:
                return None
            values = self._accessor(primitive["attributes"][name])
            return np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=1)[faces]

        tints = at_corners("COLOR_0", 4)
        material = self._json["materials"][primitive["material"]] if "material" in primitive else {}
        paint, mapping = self._paint(material) if material or tints is not None else (PLAIN, {})
        if tints is not None and material.get("alphaMode", "OPAQUE") == "OPAQUE":
            tints[..., 3] = 1
        moved = mapping.get("extensions", {}).get("KHR_texture_transform", {})
        uvs = at_corners(f"TEXCOORD_{moved.get('texCoord', mapping.get('texCoord', 0))}", 2)
        if uvs is not None:
            cos, sin = np.cos(angle := float(moved.get("rotation", 0))), np.sin(angle)
            uvs = uvs * moved.get("scale", 1) @ [[cos, -sin], [sin, cos]] + moved.get("offset", 0)
        return Piece(np.asarray(at_corners("POSITION", 3)), paint, at_corners("NORMAL", 3), uvs, tints)

    def _paint(self, material: Json) -> tuple[Paint, Json]:
        """And how its texture is mapped."""
        if older := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
            factor, mapping = older.get("diffuseFactor"), older.get("diffuseTexture", {})
        else:
            base = material.get("pbrMetallicRoughness", {})
            factor, mapping = base.get("baseColorFactor"), base.get("baseColorTexture", {})
        red, green, blue, alpha = map(float, factor or (1, 1, 1, 1))
        paint = Paint((red, green, blue, 1.0), self._texture(mapping["index"]) if mapping else None)
        if (mode := material.get("alphaMode", "OPAQUE")) != "OPAQUE":
            cutoff = float(material.get("alphaCutoff", 0.5)) if mode == "MASK" else None
            paint = replace(paint, colour=(red, green, blue, alpha), stencil=paint.texture, cutoff=cutoff)
        return paint, mapping

    def _texture(self, index: int) -> Texture | None:
        texture = self._json["textures"][index]
        # An extension names the picture where it is WebP or KTX2.
        sources = [
            each["source"] for each in (texture, *texture.get("extensions", {}).values()) if "source" in each
        ]
        if not sources:
            return None
        stored = self._json["images"][sources[0]]
        image = self._folder.image(
            sources[0],
            lambda: self._fetch(stored["uri"]) if "uri" in stored else bytes(self._view(stored)[0]),
        )
        sampler = self._json["samplers"][texture["sampler"]] if "sampler" in texture else {}
        across, down = (_WRAPS.get(sampler.get(key, 0), Wrap.REPEAT) for key in ("wrapS", "wrapT"))
        return Texture(image, (across, down), sampler.get("magFilter") == _NEAREST) if image else None

    def _skinning(self, skin: Json, attributes: Json) -> Array:
        """[V, 4, 4] the transform of each vertex."""
        joints = np.array([self._poses[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            joints = joints @ self._accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(joints)].mT
        sets = [number for number in range(2) if f"JOINTS_{number}" in attributes]
        bones, weights = (
            np.hstack([self._accessor(attributes[f"{name}_{number}"]) for number in sets])
            for name in ("JOINTS", "WEIGHTS")
        )
        shares = weights / weights.sum(axis=1, keepdims=True)
        transforms = np.zeros((len(bones), 4, 4))
        for bone, share in zip(bones.T, shares.T, strict=True):
            transforms += joints[bone.astype(int)] * share[:, None, None]
        return transforms

    def _accessor(self, index: int) -> Array:
        """[count, width] float64."""
        accessor = self._json["accessors"][index]
        kind, width, count = accessor["componentType"], _WIDTHS[accessor["type"]], accessor["count"]
        if count * width > 12 * MAX_TRIANGLES:
            raise InputError(
                f"{self._path}: claims {count:,} values, for a limit of {MAX_TRIANGLES:,} triangles"
            )
        values = (
            self._rows(accessor, kind, count, width) if "bufferView" in accessor else np.zeros((count, width))
        )
        if sparse := accessor.get("sparse"):
            rows = self._rows(sparse["indices"], sparse["indices"]["componentType"], sparse["count"], 1)
            values[rows[:, 0].astype(int)] = self._rows(sparse["values"], kind, sparse["count"], width)
        return (
            (values / np.iinfo(_COMPONENTS[kind]).max).clip(min=-1) if accessor.get("normalized") else values
        )

    def _rows(self, owner: Json, kind: int, count: int, width: int) -> Array:
        (data, stride), item = self._view(owner), np.dtype(_COMPONENTS[kind])
        strides = max(stride, width * item.itemsize), item.itemsize
        return np.ndarray((count, width), item, data, owner.get("byteOffset", 0), strides).astype(np.float64)

    def _view(self, owner: Json) -> tuple[memoryview, int]:
        """The bytes of its buffer view, and their stride."""
        view = self._json["bufferViews"][owner["bufferView"]]
        if (index := view["buffer"]) not in self._buffers:
            buffer = self._json["buffers"][index]
            self._buffers[index] = self._fetch(buffer["uri"]) if "uri" in buffer else self._binary
        start = view.get("byteOffset", 0)
        if not 0 <= start < start + view["byteLength"] <= len(self._buffers[index]):
            raise InputError(f"{self._path}: its buffer {index} is cut short")
        return memoryview(self._buffers[index])[start : start + view["byteLength"]], view.get("byteStride", 0)

    def _fetch(self, uri: str) -> bytes:
        return (
            base64.b64decode(uri.partition(",")[2])
            if uri.startswith("data:")
            else self._folder.read(unquote(uri))
        )


def _transform(node: Json) -> Array:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix() * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
