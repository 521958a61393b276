"""A second of a drive: a van at 5 m/s, and a car parked beside its lane."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.cameras import Exposure
from real2sim.scene.gaussians import Gaussians, harmonics_from_colours
from real2sim.scene.lenses import Lens
from real2sim.scene.model import Actor, Mesh, Scene
from real2sim.scene.poses import Trajectory, rigid
from real2sim.scene.rigs import RigCamera
from real2sim.scene.snapshot import Sky
from real2sim.stage.write import write_scene

_TIMES = np.array([0.0, 1.0])
_SIZE = 4.0, 1.8, 1.6


def write_drive(path: Path) -> None:
    """Its camera looks at the middle of the van's back, 8 m away."""
    corners = np.array([(-5.0, -8, 0), (35, -8, 0), (35, 8, 0), (-5, 8, 0)])
    ego_from_camera = rigid(Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]), (0, 0, 0.8))
    scene = Scene(
        background=_slab((30, 12, 0), (0.35, 0.35, 0.35)),
        sky=Sky(np.full((2, 4, 3), 0.8, np.float32)),
        road=Mesh(corners, np.array([(0, 1, 2), (0, 2, 3)])),
        actors=(
            Actor("van", "0", _SIZE, _path((10, 0, 0), (15, 0, 0)), _slab(_SIZE, (0.9, 0.1, 0.1))),
            Actor("car", "1", _SIZE, _path((15, -4, 0), (15, -4, 0)), _slab(_SIZE, (0.1, 0.2, 0.9))),
        ),
        ego=_path((0, 0, 0), (0, 0, 0)),
        cameras=(RigCamera("front", Lens(320, 180, 240, 240, 160, 90), ego_from_camera, (Exposure(),) * 2),),
        lidars=(),
        frame_numbers=(0, 1),
    )
    write_scene(scene, path)


def _path(*places: tuple[float, float, float]) -> Trajectory:
    return Trajectory(_TIMES, np.array([rigid(translation=place) for place in places]))


def _slab(size: tuple[float, float, float], colour: tuple[float, float, float]) -> Gaussians:
    means = np.random.default_rng(0).uniform((-0.5, -0.5, 0), (0.5, 0.5, 1), (count := 4000, 3)) * size
    rest = np.full((count, 3), 0.1), np.tile((1, 0, 0, 0), (count, 1)), np.full(count, 0.9)
    harmonics = harmonics_from_colours(np.tile(colour, (count, 1)))
    return Gaussians(*(array.astype(np.float32) for array in (means, *rest, harmonics)))
