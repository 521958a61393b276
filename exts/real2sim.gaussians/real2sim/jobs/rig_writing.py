"""`write_rig`: the sensors of a scene or a log, as a file to edit."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from real2sim.logs.model import DriveLog
from real2sim.logs.read import read_log
from real2sim.logs.sweeps import steady_sweep
from real2sim.reconstruct.body_mask import white_share
from real2sim.scene.poses import rigid
from real2sim.scene.rigs import Rig, RigCamera, RigLidar
from real2sim.scene.road import fit_ground_plane
from real2sim.sensors.lidar.recorded import RecordedLidar
from real2sim.sensors.rig_files import RIG_SUFFIXES, SHIPPED_RIGS, load_rig, save_rig
from real2sim.stage.opening import USD_SUFFIXES
from real2sim.stage.read import SceneStage, opened
from real2sim.stage.rigs import read_rig
from real2sim.support.errors import InputError

_SAMPLED_SWEEPS = 5
_AROUND = 10.0
"""Metres from the ego within which the road is looked for."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WrittenRig:
    file: Path
    cameras: tuple[str, ...]
    lidars: tuple[str, ...]


def write_rig(
    source: Path | str | SceneStage, output: Path | str, *, sequence: str | None = None
) -> WrittenRig:
    """Write the sensors of a scene, a log or another rig to the YAML file `output`, with masks beside it.

    A log's beams, and the height of its ego over the road, are found from its sweeps.
    """
    if isinstance(source, SceneStage) or Path(source).suffix.lower() in USD_SUFFIXES:
        rig = read_rig(scene := opened(source))
        if not rig.cameras and not rig.lidars:
            raise InputError(f"{scene.source}: has no camera and no LiDAR")
    elif Path(source).suffix.lower() in RIG_SUFFIXES or (
        str(source).lower() in SHIPPED_RIGS and not Path(source).exists()
    ):
        rig = load_rig(source)
    else:
        rig = _rig_of(read_log(source, sequence=sequence))
    save_rig(rig, Path(output))
    return WrittenRig(
        Path(output), tuple(c.name for c in rig.cameras), tuple(each.name for each in rig.lidars)
    )


def _rig_of(log: DriveLog) -> Rig:
    frames, rig_from_ego = range(len(log.frame_times)), rigid(translation=(0, 0, _height(log)))
    cameras = tuple(
        RigCamera(
            camera.name,
            camera.lens,
            rig_from_ego @ camera.ego_from_camera,
            mask=white_share(camera.mask, camera.lens) > 0 if camera.mask else None,
        )
        for camera in log.cameras
    )
    lidars = tuple(
        RigLidar(lidar.name, rig_from_ego @ lidar.ego_from_lidar, RecordedLidar(log, lidar, frames).beams)
        for lidar in log.lidars
    )
    return Rig(cameras, lidars)


def _height(log: DriveLog) -> float:
    """Metres from the road up to the ego's origin."""
    frames = sorted({frame for lidar in log.lidars for frame in lidar.sweeps})
    some = frames[:: 1 + len(frames) // _SAMPLED_SWEEPS]
    planes = [fit_ground_plane(steady_sweep(log, frame), (0, 0), radius=_AROUND) for frame in some]
    if heights := [-float(plane.height(np.zeros(2))) for plane in planes if plane]:
        return round(float(np.median(heights)), 3)
    _log.warning("%s: no sweep shows the road, so heights count from the ego's origin; check them", log.path)
    return 0.0
