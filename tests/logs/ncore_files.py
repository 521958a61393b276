"""NCore sequences, made by the writers of the `nvidia-ncore` package."""

import json
from dataclasses import replace
from types import SimpleNamespace as Record

import numpy as np
from ncore import data
from ncore.data import v4
from ncore.impl.common.transformations import HalfClosedInterval
from PIL import Image
from scipy.spatial.transform import Rotation
from upath import UPath

from real2sim.scene.poses import FORWARD_FROM_CAMERA, rigid
from tests.logs import street_truth as truth

NAME = "clip-7f3a"
ROLLING = data.ShutterType.ROLLING_TOP_TO_BOTTOM
FORWARD, BACKWARD = (
    data.FThetaCameraModelParameters.PolynomialType[name]
    for name in ("ANGLE_TO_PIXELDIST", "PIXELDIST_TO_ANGLE")
)
EGO_FROM_LIDAR = rigid(Rotation.from_euler("xyz", (0.01, -0.02, 1.5)), (0.3, 0, 1.9))


def stamps(times):
    return (truth.EPOCH_US + np.rint(np.multiply(times, 1e6)).astype(np.int64)).astype(np.uint64)


def parameters(model, size, shutter=ROLLING, windshield=None, **terms):
    terms = {key: np.float32(value) if isinstance(value, tuple) else value for key, value in terms.items()}
    kind = getattr(data, f"{model}CameraModelParameters")
    return kind(np.uint64(size), shutter, external_distortion_parameters=windshield, **terms)


def ftheta(size, reference, factors, centre, **more):
    """The `reference` polynomial has `factors`, and the other is only roughly its inverse."""
    polynomials = [(0, *factors), (0, 1 / factors[0])][:: 1 if reference is FORWARD else -1]
    named = dict(zip(("angle_to_pixeldist_poly", "pixeldist_to_angle_poly"), polynomials, strict=True))
    return parameters(
        "FTheta", size, reference_poly=reference, principal_point=centre, max_angle=1.55, **named, **more
    )


def cuboid(name, label, time, frame, posed, frame_from_centre, size):
    angles = Rotation.from_matrix(frame_from_centre[:3, :3]).as_euler("xyz")
    box = data.BBox3.from_array(np.array([*frame_from_centre[:3, 3], *size, *angles]))
    time_us, posed_us = stamps([time, posed]).tolist()
    return data.CuboidTrackObservation(name, label, time_us, frame, posed_us, box, data.LabelSource.AUTOLABEL)


def tiny_sequence():
    """Along x at 10 m/s, with a LiDAR at 10 Hz and a camera at 30 Hz, whose images' grey counts them."""
    times = np.linspace(-0.1, 0.3, 9)
    optics = parameters("IdealPinhole", (16, 8), principal_point=(8, 4), focal_length=(20, 20))
    images = [
        (start, start + 0.02, truth.encoded(np.full((8, 16, 3), 10 * index, np.uint8), "PNG"))
        for index, start in enumerate(np.arange(9) / 30 - 0.04)
    ]
    returns = np.float32([[5, 0.25], [-1, -1], [7, 1]])
    sweeps = [(time, np.eye(3), np.array([-0.04, 0, 0.03]), returns) for time in (0.0, 0.1, 0.2)]
    return Record(
        moving={("rig", "world"): (rigid(translation=np.outer(times + 0.1, (10, 0, 0))), times)},
        fixed={("front", "rig"): rigid(FORWARD_FROM_CAMERA, (2, 0, 1.5)), ("roof", "rig"): EGO_FROM_LIDAR},
        cameras={"front": Record(optics=optics, images=images, masks={})},
        lidars={"roof": sweeps},
        cuboids=[cuboid("7", "automobile", 0.1, "rig", 0.2, rigid(translation=(8, 1, 0.75)), (4, 2, 1.5))],
    )


def street_sequence(frames, size):
    """The built-in street through f-theta lenses, and its true log. `world` is the rig's first pose."""
    log = truth.true_log(frames, size, "ftheta")
    world_from_street = np.linalg.inv(log.ego.world_from_body[0])
    sequence = Record(cameras={}, cuboids=[])
    sequence.moving = {
        ("rig", "world"): (np.float32(world_from_street @ log.ego.world_from_body), log.ego.times)
    }
    sequence.fixed = {(camera.name, "rig"): np.float32(camera.ego_from_camera) for camera in log.cameras}
    sequence.fixed["lidar", "rig"] = np.float32(EGO_FROM_LIDAR)
    sequence.fixed["world", "world_global"] = truth.MAP_FROM_STREET @ log.ego.world_from_body[0]
    for camera, lag in zip(log.cameras, (0.004, -0.02, 0.02), strict=True):
        lens, half = camera.lens, camera.lens.readout_seconds / 2
        factors = [lens.fx * factor for factor in (1, *lens.distortion)]
        optics = ftheta((lens.width, lens.height), FORWARD, factors, (lens.cx - 0.5, lens.cy - 0.5))
        images = [
            (t - half, t + half, truth.encoded(truth.shot(camera, t), "JPEG")) for t in log.frame_times + lag
        ]
        sequence.cameras[camera.name] = Record(optics=optics, images=images, masks={})
    shares, up = (
        grid.ravel()
        for grid in np.meshgrid(np.arange(2 * size[0]) / (2 * size[0]), np.linspace(-0.4, 0.2, 64))
    )
    beams = np.column_stack(
        [np.cos(up) * np.cos(2 * np.pi * shares), np.cos(up) * np.sin(2 * np.pi * shares), np.sin(up)]
    )
    delays = (shares - 0.5) * truth.TURN
    returns = [truth.scanned(EGO_FROM_LIDAR, beams, time, delays) for time in log.frame_times]
    sequence.lidars = {
        "lidar": [(t, beams, delays, each) for t, each in zip(log.frame_times, returns, strict=True)]
    }
    for time in log.frame_times:
        lidar_from_street = np.linalg.inv(truth.street().ego_motion(time + 0.05) @ EGO_FROM_LIDAR)
        for actor in truth.street().actors:
            pose = (
                lidar_from_street @ actor.world_from_body(time) @ rigid(translation=(0, 0, actor.size[2] / 2))
            )
            sequence.cuboids.append(
                cuboid(actor.id, actor.label, time, "lidar", time + 0.05, pose, actor.size)
            )
    return sequence, replace(log, lidars=(truth.true_lidar("lidar", EGO_FROM_LIDAR, beams, delays, returns),))


def write_sequence(sequence, folder, kind="itar", name=NAME):
    """With a store for each sensor, as NVIDIA publishes them. Returns the listing."""
    interval = HalfClosedInterval(*stamps([-1, 100]).tolist())
    stores = v4.SequenceComponentGroupsWriter(UPath(folder), name, name, interval, {}, kind)
    poses, intrinsics, masks, cuboids = (
        stores.register_component_writer(component.Writer, "default")
        for component in (v4.PosesComponent, v4.IntrinsicsComponent, v4.MasksComponent, v4.CuboidsComponent)
    )
    for frames, (matrices, times) in sequence.moving.items():
        poses.store_dynamic_pose(*frames, matrices, stamps(times), require_sequence_time_coverage=False)
    for frames, pose in sequence.fixed.items():
        poses.store_static_pose(*frames, pose)
    cuboids.store_observations(sequence.cuboids)
    for sensor, camera in sequence.cameras.items():
        if camera.optics:
            intrinsics.store_camera_intrinsics(sensor, camera.optics)
        masks.store_camera_masks(sensor, {key: Image.fromarray(mask) for key, mask in camera.masks.items()})
        writer = stores.register_component_writer(v4.CameraSensorComponent.Writer, sensor, sensor)
        for start, end, content in camera.images:
            writer.store_frame(content, "jpeg" if content[0] == 0xFF else "png", stamps([start, end]), {}, {})
    for sensor, sweeps in sequence.lidars.items():
        writer = stores.register_component_writer(v4.LidarSensorComponent.Writer, sensor, sensor)
        for time, beams, delays, returns in sweeps:
            reach, intensity = np.where(returns < 0, np.float32("nan"), returns).T[:, None]
            span = stamps([time - 0.05, time + 0.05])
            writer.store_frame(np.float32(beams), stamps(time + delays), None, reach, intensity, span, {}, {})
    listing = v4.SequenceComponentGroupsReader(stores.finalize()).get_sequence_meta()
    (folder / f"{name}.json").write_text(json.dumps(listing.to_dict(), indent=2))
    return folder / f"{name}.json"
