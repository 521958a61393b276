from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from real2sim.scene.cameras import Exposure
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import rigid
from real2sim.scene.rigs import RigCamera
from real2sim.scene.snapshot import Sky
from real2sim.stage.write import write_scene
from tests.scenes import EGO_FROM_CAMERA, FRAME_TIMES, small_scene


@pytest.fixture
def scene_file(tmp_path):
    """The small scene with all that changes a picture: exposure, waves, harmonics and a sky with a bearing.

    Its pixels are square, since Hydra draws no others. Its camera is a little askew, or whole faces of the
    boxes would lie at one depth, where rounding decides the order.
    """
    scene, random = small_scene(), np.random.default_rng(0)
    van = scene.actors[0].gaussians
    bands = np.concatenate([van.harmonics, random.normal(0, 0.2, (len(van), 3, 3))], axis=1, dtype=np.float32)
    waves = np.tile(np.float32([[0, 1, 0], [0, 0, 0.5]]), (len(van), 1, 1))
    van = replace(scene.actors[0], gaussians=replace(van, harmonics=bands, colour_waves=waves))
    exposures = tuple(Exposure((0.8 + t / 4, 0.9, 0.7), (0.05, 0.0, 0.02)) for t in FRAME_TIMES)
    askew = EGO_FROM_CAMERA @ rigid(Rotation.from_rotvec((0.0071, 0.0113, 0)))
    camera = RigCamera("front", Lens(160, 90, 120.0, 120.0, 83.25, 41.5), askew, exposures)
    sky = Sky(scene.sky.texture * random.uniform(0.5, 1, (1, 32, 3)).astype(np.float32))
    scene = replace(scene, actors=(van, *scene.actors[1:]), cameras=(camera,), sky=sky)
    write_scene(scene, tmp_path / "scene.usdz")
    return tmp_path / "scene.usdz"
