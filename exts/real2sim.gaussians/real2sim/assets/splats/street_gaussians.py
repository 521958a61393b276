"""StreetGaussians' PLY: an element for the background and one for each actor, whose poses it lacks."""

import logging
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.assets.boxes import fit_box
from real2sim.assets.splats.decoding import read_element
from real2sim.assets.splats.ply import PlyFile
from real2sim.assets.transforming import transformed, up_to_degree
from real2sim.scene.gaussians import joined
from real2sim.scene.model import Actor, Mesh, Scene
from real2sim.scene.poses import Trajectory, rigid
from real2sim.scene.snapshot import Sky
from real2sim.support.errors import InputError

_SCENERY, _ACTOR = ("vertex_background", "vertex_sky"), "vertex_obj_"
_LABEL = "obj"
_GAP = 1.0
"""Metres between the actors in their row."""

_log = logging.getLogger(__name__)


def is_street_gaussians(ply: PlyFile) -> bool:
    return "vertex" not in ply.elements and _SCENERY[0] in ply.elements


def read_street_gaussians(path: Path) -> Scene:
    """Its actors stand in a row along x, from the origin on."""
    with path.open("rb") as file, np.errstate(all="ignore"):
        ply = PlyFile(file, path)
        clouds = {
            name: read_element(ply, name, "z", f"{path}: {name}").gaussians
            for name, element in ply.elements.items()
            if element.count and name.startswith((*_SCENERY, _ACTOR))
        }
    if not (scenery := [clouds.pop(name) for name in list(clouds) if name.startswith(_SCENERY)]):
        raise InputError(f"{path}: its background holds no Gaussians")
    actors, rear = [], 0.0
    for name, cloud in clouds.items():
        box = fit_box(cloud, Rotation.identity(), may_turn=False)
        length, width, height = box.size.tolist()
        standing = Trajectory(np.zeros(1), rigid(translation=(rear + length / 2, 0, 0))[None])
        # Its higher bands are by direction in the world, which means nothing without its poses.
        gaussians = transformed(up_to_degree(cloud, 0), Rotation.identity(), -box.foot, 1.0)
        actors.append(Actor(_LABEL, name.removeprefix(_ACTOR), (length, width, height), standing, gaussians))
        rear += length + _GAP
    if actors:
        _log.warning("%s: holds no poses, so its %d actors stand in a row at the origin", path, len(actors))
    return Scene(
        background=joined(scenery),
        sky=Sky(np.zeros((1, 2, 3), np.float32)),
        road=Mesh(np.zeros((0, 3)), np.zeros((0, 3), int)),
        actors=tuple(actors),
        ego=Trajectory(np.zeros(1), rigid()[None]),
        cameras=(),
        lidars=(),
        frame_numbers=(0,),
    )
