"""A rig as prims under the ego, in place of the sensors that were there."""

from dataclasses import replace
from functools import cache

import numpy as np
from pxr import Usd, UsdGeom

from real2sim.scene.ground import NOWHERE
from real2sim.scene.model import Mesh
from real2sim.scene.poses import rigid
from real2sim.scene.rigs import Rig, RigCamera, RigLidar
from real2sim.scene.vehicles.bodywork import USUAL, Style
from real2sim.stage import schema
from real2sim.stage.cameras import define_camera, read_exposure, read_mask, read_noise
from real2sim.stage.layers import editable_prim
from real2sim.stage.lidars import define_lidar, read_beams
from real2sim.stage.read import SceneStage
from real2sim.stage.schema import apply_api, authored, has_api
from real2sim.stage.space import set_transform, without_scale, world_from_prim, world_mesh
from real2sim.stage.write import child_path, define_guide
from real2sim.support.arrays import Array

_BODY = "Body"
_BODY_STEP = 0.06
_HEIGHT_SAMPLES = 9


def put_rig(scene: SceneStage, rig: Rig, vehicle: Usd.Prim | None = None) -> None:
    """Author it in the edit target. A camera that is named like a recorded one keeps that one's exposure.

    It goes on the ego, or else on the origin of `vehicle`.
    """
    stage, times, ego_from_rig = scene.stage, scene.frame_times, ego_from_rig_of(scene)
    world_from_rig = scene.world_from_ego(0.0) @ ego_from_rig
    carrier = scene.ego_prim or scene.root_prim
    ego = editable_prim(stage, carrier.GetPath())
    if not scene.ego_prim:
        ego = UsdGeom.Xform.Define(stage, child_path(ego, "Ego")).GetPrim()
    recorded = {
        authored(prim, "real2sim:sensorName"): tuple(read_exposure(prim, time_s) for time_s in times)
        for prim in ego.GetAllChildren()
        if has_api(prim, schema.CAMERA_API)
    }
    for path in {(_holder(sensor) or sensor).GetPath() for sensor in scene.sensor_prims}:
        editable_prim(stage, path).SetActive(False)

    holder = UsdGeom.Xform.Define(stage, child_path(vehicle or ego, "Rig")).GetPrim()
    apply_api(holder, schema.RIG_API, {})
    set_transform(holder, np.eye(4) if vehicle else np.linalg.inv(world_from_prim(ego, 0.0)) @ world_from_rig)
    if rig.body:
        body = define_guide(stage, holder.GetPath().AppendChild(_BODY), carrier_mesh(rig.body))
        apply_api(body, schema.BODYWORK_API, {"real2sim:style": rig.body.value})
    for camera in rig.cameras:
        exposed = replace(camera, exposures=recorded.get(camera.name, ()), trained=False)
        define_camera(stage, child_path(holder, camera.name), exposed, times)
    for lidar in rig.lidars:
        define_lidar(stage, child_path(holder, lidar.name), lidar)


def read_rig(scene: SceneStage) -> Rig:
    """The sensors that it has, as they stand at time 0."""
    rig_from_world = np.linalg.inv(scene.world_from_ego(0.0) @ ego_from_rig_of(scene))
    cameras = []
    for name in scene.camera_names:
        prim, view = scene.camera_prim(name), scene.view(name, 0.0)
        cameras.append(
            RigCamera(
                name,
                view.lens,
                rig_from_world @ view.world_from_camera,
                mask=read_mask(prim),
                stops=UsdGeom.Camera(prim).GetExposureAttr().Get() or 0.0,
                noise=read_noise(prim),
            )
        )
    lidars = tuple(
        RigLidar(name, rig_from_world @ without_scale(world_from_prim(prim, 0.0)), read_beams(prim))
        for name, prim in zip(scene.lidar_names, map(scene.lidar_prim, scene.lidar_names), strict=True)
    )
    body = next(filter(None, map(_body, scene.sensor_prims)), None)
    style = authored(body, "real2sim:style") if body else None
    return Rig(tuple(cameras), lidars, Style(style) if style in list(Style) else None)


@cache
def carrier_mesh(style: Style) -> Mesh:
    """A rig's body, in the rig's frame."""
    from real2sim.scene.vehicles.mesh import body_mesh

    return body_mesh(USUAL[style], _BODY_STEP)[0]


def own_body(sensor: Usd.Prim, time_s: float) -> Mesh | None:
    """The vehicle that carries a sensor, in the world."""
    body = _body(sensor)
    return world_mesh([body], time_s) if body else None


def is_in_a_rig(sensor: Usd.Prim) -> bool:
    """Whether `put_rig` put it there."""
    return _holder(sensor) is not None


def _holder(sensor: Usd.Prim) -> Usd.Prim | None:
    return sensor.GetParent() if has_api(sensor.GetParent(), schema.RIG_API) else None


def _body(sensor: Usd.Prim) -> Usd.Prim | None:
    holder = _holder(sensor)
    body = holder.GetChild(_BODY) if holder else None
    return body if body and body.IsActive() else None


def ego_from_rig_of(scene: SceneStage) -> Array:
    """A log's ego has its origin anywhere from the road to the roof, and a rig has it on the road."""
    times = np.linspace(scene.frame_times[0], scene.frame_times[-1], _HEIGHT_SAMPLES)
    poses = np.array([scene.world_from_ego(time_s) for time_s in times])
    under = scene.ground().heights(poses[:, :2, 3])
    heights = (poses[:, 2, 3] - under)[under > NOWHERE / 2]
    return rigid(translation=(0, 0, -round(float(np.median(heights)), 3) if len(heights) else 0))
