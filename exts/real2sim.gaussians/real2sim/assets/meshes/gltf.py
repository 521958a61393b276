"""glTF meshes. trimesh drops skins, sparse accessors, samplers and texture transforms, so this reads them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from real2sim.assets.gltf import TRIANGLES, Gltf, Json, Node, Primitive
from real2sim.assets.meshes.folder import Folder, check_size
from real2sim.assets.meshes.model import MAX_TRIANGLES, PLAIN, Paint, Piece, Tally, Texture, Wrap
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_STRIP = 5
_WRAPS = {10497: Wrap.REPEAT, 33071: Wrap.CLAMP, 33648: Wrap.MIRROR}
_NEAREST = 9728
_BROKEN = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


def read_gltf(path: Path) -> tuple[list[Piece], str]:
    """The default scene as its nodes store it, but with skins posed as their first animation starts."""
    try:
        return list(_Meshes(path).pieces()), "y"
    except InputError:
        raise
    except _BROKEN as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{path}: is not valid glTF, or is cut short: {cause[:200]}") from None


class _Meshes:
    def __init__(self, path: Path) -> None:
        check_size(path)
        self._folder = Folder(path)
        self._gltf = Gltf(self._folder)
        self._gltf.check_uncompressed()
        self._document = self._gltf.document
        self._poses = self._gltf.poses(self._posed_nodes())

    def pieces(self) -> Iterator[Piece]:
        drawn, tally = [], Tally(self._gltf.path)
        for node, pose, primitive in self._gltf.primitives(self._poses):
            if primitive.mode >= TRIANGLES and "POSITION" in primitive.attributes:
                counted = primitive.attributes["POSITION"] if primitive.indices is None else primitive.indices
                tally.add(self._gltf.accessor(counted).count // (3 if primitive.mode == TRIANGLES else 1))
                drawn.append((node, pose, primitive))
        for node, pose, primitive in drawn:
            faces = self._faces(primitive)
            if node.skin is not None and "JOINTS_0" in primitive.attributes:
                pose = self._skinning(self._document.skins[node.skin], primitive.attributes)[faces]
            yield self._piece(primitive, faces).placed(pose)

    def _posed_nodes(self) -> list[Node]:
        """A figure is stored with its arms spread."""
        nodes = list(self._document.nodes)
        joints = {joint for skin in self._document.skins for joint in skin["joints"]}
        for animation in self._document.animations[:1]:
            for channel in animation["channels"]:
                target, sampler = channel["target"], animation["samplers"][channel["sampler"]]
                if target.get("node") in joints and target["path"] in ("translation", "rotation", "scale"):
                    # A spline's first value comes after its tangent.
                    first = int(sampler.get("interpolation") == "CUBICSPLINE")
                    start = {target["path"]: self._accessor(sampler["output"])[first]}
                    nodes[target["node"]] = nodes[target["node"]].model_copy(update=start)
        return nodes

    def _faces(self, primitive: Primitive) -> Array:
        if primitive.indices is None:
            order = np.arange(self._gltf.accessor(primitive.attributes["POSITION"]).count)
        else:
            order = self._accessor(primitive.indices)[:, 0].astype(np.int64)
        if (mode := primitive.mode) == TRIANGLES:
            return order[: len(order) // 3 * 3].reshape(-1, 3)
        k = np.arange(len(order) - 2)
        return order[
            np.column_stack([k, k + 1 + k % 2, k + 2 - k % 2] if mode == _STRIP else [0 * k, k + 1, k + 2])
        ]

    def _piece(self, primitive: Primitive, faces: Array) -> Piece:
        def at_corners(name: str, width: int) -> Array | None:
            if name not in primitive.attributes:
                return None
            values = self._accessor(primitive.attributes[name])
            return np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=1)[faces]

        tints = at_corners("COLOR_0", 4)
        material = {} if primitive.material is None else self._document.materials[primitive.material]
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
        texture = self._document.textures[index]
        # An extension names the picture where it is WebP or KTX2.
        sources = [
            each["source"] for each in (texture, *texture.get("extensions", {}).values()) if "source" in each
        ]
        if not sources:
            return None
        stored, gltf = self._document.images[sources[0]], self._gltf
        image = self._folder.image(
            sources[0],
            lambda: gltf.fetch(stored["uri"]) if "uri" in stored else bytes(gltf.view(stored["bufferView"])),
        )
        sampler = self._document.samplers[texture["sampler"]] if "sampler" in texture else {}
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
        accessor = self._gltf.accessor(index)
        if (count := accessor.count) * accessor.width > 12 * MAX_TRIANGLES:
            raise InputError(
                f"{self._gltf.path}: claims {count:,} values, for a limit of {MAX_TRIANGLES:,} triangles"
            )
        return self._gltf.values(index, np.float64)
