"""Meshes and textures, packed for the ray tracer in `native/`.

It has kernels of its own because rays in packets of sixteen go several times faster on a CPU than through
Warp's mesh queries, which keeps recording the street a small part of the demo.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import make_interp_spline

from real2sim.compute.native import Library, Structs
from real2sim.compute.threads import thread_count
from real2sim.scene.poses import Trajectory
from real2sim.support.arrays import Array
from real2sim.synthetic.actors import StreetActor
from real2sim.synthetic.materials import Label
from real2sim.synthetic.meshes import TexturedMesh
from real2sim.synthetic.sky import TO_SUN, mirror_map

_MIP_LEVELS = 14
_RAYS_PER_TASK = 4096
_MOMENTS = 128
"""Into which a rolling shutter's readout or a LiDAR's turn is cut. At most 256."""
_WHITE = np.array([[[255, 255, 255, 0]]], np.uint8)
_SOURCES = ("vectors", "hierarchy", "intersect", "texture", "light", "trace")

LIBRARY = Library(
    "street",
    [Path(__file__).with_name("native") / f"{name}.h" for name in _SOURCES],
    {
        "MIP_LEVELS": _MIP_LEVELS,
        "RAYS_PER_TASK": _RAYS_PER_TASK,
        "SKY_TEXTURE": 0,
        "MIRROR_TEXTURE": 1,
        **dict(zip(("SUN_X", "SUN_Y", "SUN_Z"), TO_SUN.round(7).tolist(), strict=True)),
    },
)


@dataclass(frozen=True, eq=False)
class Hits:
    """What N rays met."""

    colours: Array
    """[N, 3] from 0 to 1."""
    reaches: Array
    """[N] the multiple of each ray's direction at which its hit lies, and infinite for the sky."""
    faces: Array
    """[N] indices into the tracer's `*_of_face` tables, whose last entry, -1, is the sky."""
    sunlit: Array
    """[N] 1 where the sun reaches the hit, and otherwise 0."""


class Tracer:
    def __init__(self, scenery: TexturedMesh, actors: Sequence[StreetActor], sky: Array) -> None:
        self._parts = [(actor, part) for actor in actors for part in actor.parts]
        meshes = [scenery, *(part.mesh for _, part in self._parts)]
        counts = [len(mesh.corners) for mesh in meshes]
        materials = [material for mesh in meshes for material in mesh.materials]
        first_patches = np.cumsum([0, *(len(mesh.materials) for mesh in meshes[:-1])])
        patches = np.concatenate([mesh.patches for mesh in meshes]) + np.repeat(first_patches, counts)
        instances = [0, *(number for number, actor in enumerate(actors, 1) for _ in actor.parts)]
        labels = np.array([material.label for material in materials])
        self.patch_of_face = np.append(patches, -1).astype(np.int32)
        self.instance_of_face = np.append(np.repeat(instances, counts), 0).astype(np.uint16)
        self.label_of_face = np.append(labels[patches], Label.SKY).astype(np.uint8)

        used = [_WHITE if material.texture is None else material.texture for material in materials]
        textures = {id(texture): texture for texture in (sky, mirror_map(sky), *used)}
        slots = {key: slot for slot, key in enumerate(textures)}
        faces = np.concatenate([_face_geometry(mesh) for mesh in meshes])
        faces["texture"] = np.array([slots[id(texture)] for texture in used])[patches]
        faces["tint"] = np.array([material.tint for material in materials])[patches] / 255
        texels, mips = _mipmaps(list(textures.values()))

        triangles, nodes, self._roots = _hierarchies(meshes)
        self._tables = {
            "triangles": triangles,
            "nodes": nodes,
            "faces": faces,
            "texels": texels,
            "mips": mips,
        }
        self._spheres = [_bounding_sphere(mesh) for mesh in meshes]
        self._placements_at = lru_cache(maxsize=64)(self._place)

    def trace(
        self, world_from_sensor: Array, directions: Array, time: float, *, spread: float, lit: bool
    ) -> Hits:
        """Trace `directions` [N, 3] of any length, in the sensor's frame, as cones `spread` radians wide.

        Unless `lit`, a colour is the albedo times the cosine of incidence, as a LiDAR sees it.
        """
        return self._trace(world_from_sensor, directions, self._placements_at(float(time)), spread, lit)

    def trace_in_turn(
        self, path: Trajectory, directions: Array, times: Array, *, spread: float, lit: bool
    ) -> Hits:
        """As `trace`, with each ray at its own of `times` [N], from a sensor that follows `path`."""
        moments = np.linspace(path.times[0], path.times[-1], _MOMENTS)
        nearest = np.rint(np.interp(times, moments, np.arange(_MOMENTS))).astype(np.uint8)
        order = np.argsort(nearest, kind="stable")
        keys = np.array([self._placements_at(time) for time in path.times.tolist()])
        placements = np.repeat(keys[:1], _MOMENTS, axis=0)
        for field in ("world_from_mesh", "position", "centre"):
            placements[field] = make_interp_spline(path.times, keys[field], k=1)(moments)
        batches = np.split(directions[order], np.bincount(nearest, minlength=_MOMENTS).cumsum()[:-1])
        hits = [
            vars(self._trace(pose, batch, placed, spread, lit)).values()
            for pose, batch, placed in zip(path.at(moments), batches, placements, strict=True)
        ]
        back = np.argsort(order)
        return Hits(*(np.concatenate(column)[back] for column in zip(*hits, strict=True)))

    def _trace(
        self, world_from_sensor: Array, directions: Array, placements: Array, spread: float, lit: bool
    ) -> Hits:
        count = len(directions)
        colours, reaches = np.empty((count, 3), np.float32), np.empty(count, np.float32)
        faces, sunlit = np.empty(count, np.int32), np.empty(count, np.uint8)
        rays = Structs(LIBRARY, "Rays")
        rays.set(**self._tables, placements=placements, placement_count=len(placements))
        rays.set(origin=world_from_sensor[:3, 3], world_from_sensor=world_from_sensor[:3, :3])
        rays.set(directions=np.ascontiguousarray(directions, np.float32), count=count, spread=spread, lit=lit)
        rays.set(colours_out=colours, reaches_out=reaches, faces_out=faces, sunlit_out=sunlit)
        LIBRARY.run("trace_rays", rays, -(-count // _RAYS_PER_TASK), thread_count())
        return Hits(colours, reaches, faces, sunlit)

    def _place(self, time: float) -> Array:
        """The native `Placement` of each mesh."""
        poses = [
            np.eye(4),
            *(actor.world_from_body(time) @ part.body_from_part(time) for actor, part in self._parts),
        ]
        turns, positions = np.array(poses)[:, :3, :3], np.array(poses)[:, :3, 3]
        centres, radii = zip(*self._spheres, strict=True)
        rows = np.zeros(len(poses), LIBRARY.element("Placement"))
        rows["world_from_mesh"], rows["position"], rows["root"] = turns, positions, self._roots
        rows["centre"], rows["radius"] = np.einsum("nij,nj->ni", turns, centres) + positions, radii
        rows["footprint"] = np.array([(0.0, 0.0), *(part.footprint for _, part in self._parts)]) / 2
        return rows


def _hierarchies(meshes: Sequence[TexturedMesh]) -> tuple[Array, Array, Array]:
    """The native triangles and nodes of all the meshes, and the index of each one's root."""
    starts = np.cumsum([0, *(len(mesh.corners) for mesh in meshes)], dtype=np.int32)
    triangles = np.zeros(starts[-1], LIBRARY.element("Triangle"))
    triangles["corners"] = np.concatenate([mesh.corners for mesh in meshes])
    triangles["face"] = np.arange(len(triangles))
    nodes = np.zeros(2 * len(triangles), LIBRARY.element("Node"))
    forest = Structs(LIBRARY, "Forest")
    forest.set(triangles=triangles, nodes=nodes, starts=starts)
    LIBRARY.run("build_hierarchy", forest, len(meshes), thread_count())
    return triangles, nodes, 2 * starts[:-1]


def _bounding_sphere(mesh: TexturedMesh) -> tuple[Array, float]:
    points = mesh.corners.reshape(-1, 3)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return centre, float(np.linalg.norm(points - centre, axis=1).max()) + 0.01


def _face_geometry(mesh: TexturedMesh) -> Array:
    """Rows of the native `Face`, without their materials."""
    edges = mesh.corners[:, 1:] - mesh.corners[:, :1]
    normal = np.cross(edges[:, 0], edges[:, 1])
    # The gradients of the two barycentric coordinates, and from them those of u and v.
    duals = np.stack([np.cross(edges[:, 1], normal), np.cross(normal, edges[:, 0])], axis=1)
    duals /= np.square(normal).sum(axis=1)[:, None, None]
    gradients = (mesh.uvs[:, 1:] - mesh.uvs[:, :1]).transpose(0, 2, 1) @ duals
    offsets = mesh.uvs[:, 0, :, None] - gradients @ mesh.corners[:, 0, :, None]
    rows = np.zeros(len(edges), LIBRARY.element("Face"))
    rows["u_from_point"], rows["v_from_point"] = np.concatenate([gradients, offsets], axis=2).swapaxes(0, 1)
    rows["normals"], rows["openness"] = mesh.normals, mesh.openness
    return rows


def _mipmaps(textures: Sequence[Array]) -> tuple[Array, Array]:
    """Every level's texels [N, 4], and its native `Mip`."""
    texels, table, start = [], [], 0
    for level in textures:
        for _ in range(_MIP_LEVELS):
            height, width = level.shape[:2]
            texels.append(level.reshape(-1, 4))
            table.append((start, width, height))
            start += width * height
            level = cv2.resize(level, (max(1, width // 2), max(1, height // 2)), interpolation=cv2.INTER_AREA)
    return np.concatenate(texels), np.array(table, LIBRARY.element("Mip"))
