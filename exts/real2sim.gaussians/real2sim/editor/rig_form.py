"""The rigs that the editors offer: the recorded sensors, the shipped rigs, and files."""

import glob
from functools import cache
from pathlib import Path

import numpy as np

from real2sim.scene.rigs import Rig
from real2sim.sensors.rig_files import SHIPPED_RIGS, load_rig, save_rig
from real2sim.stage import schema
from real2sim.stage.layers import editable_prim
from real2sim.stage.read import SceneStage
from real2sim.stage.rigs import is_in_a_rig, read_rig
from real2sim.stage.schema import has_api
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.files import free_name

RECORDED, CUSTOM = "recorded", "custom"
RIGS = (RECORDED, *SHIPPED_RIGS)
NO_SENSORS = "The scene has no sensors. Choose a rig."


def rig_name(scene: SceneStage) -> str:
    """One of `RIGS`, or `CUSTOM`. The stage keeps no name, so a shipped rig is known by its sensors."""
    if not any(map(is_in_a_rig, scene.sensor_prims)):
        return RECORDED
    if rig_cameras(scene):
        names, numbers = _traits(read_rig(scene))
        for name, (theirs, values) in _shipped().items():
            if names == theirs and np.allclose(numbers, values, rtol=1e-4, atol=1e-3):
                return name
    return CUSTOM


def rig_cameras(scene: SceneStage) -> tuple[str, ...]:
    """Never a host's own cameras."""
    sensors = scene.sensor_prims
    return tuple(name for name in scene.camera_names if scene.camera_prim(name) in sensors)


def restore_recorded(scene: SceneStage) -> None:
    """Take a rig off the ego, and give it back the sensors that it had."""
    if not any(map(is_in_a_rig, scene.sensor_prims)) or not (ego := scene.ego_prim):
        return
    for prim in editable_prim(scene.stage, ego.GetPath()).GetAllChildren():
        if has_api(prim, schema.RIG_API):
            prim.SetActive(False)
        elif has_api(prim, schema.CAMERA_API) or has_api(prim, schema.LIDAR_API):
            prim.SetActive(True)


def write_rig(scene: SceneStage | None, folder: Path) -> Path:
    """As YAML, under a name that replaces neither a file nor its masks."""
    if not (scene and scene.sensor_prims):
        raise InputError(f"{folder}: no rig was written there, as the scene has no sensors")

    def taken(path: Path) -> bool:
        return path.exists() or any(folder.glob(f"{glob.escape(path.stem)}-*.png"))

    save_rig(read_rig(scene), path := free_name(folder / "rig.yaml", taken))
    return path


@cache
def _shipped() -> dict[str, tuple[object, Array]]:
    return {name: _traits(load_rig(path)) for name, path in SHIPPED_RIGS.items()}


def _traits(rig: Rig) -> tuple[object, Array]:
    """What must be equal, and what must be close."""
    exact: list[object] = [rig.body]
    numbers: list[float] = []
    for camera in rig.cameras:
        lens = camera.lens
        exact.append((camera.name, lens.model, lens.width, lens.height, camera.mask is None))
        numbers += [*camera.ego_from_camera.flat, lens.fx, lens.fy, lens.cx, lens.cy, *lens.terms]
        numbers += [*lens.readout, camera.stops, camera.noise]
    for lidar in rig.lidars:
        beams = lidar.beams
        exact.append((lidar.name, len(beams.elevations), beams.steps))
        numbers += [*lidar.ego_from_lidar.flat, *beams.elevations, *beams.azimuths, *beams.reach]
        numbers += [beams.turn_seconds, beams.noise]
    return exact, np.array(numbers)
