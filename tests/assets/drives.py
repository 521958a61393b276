"""A drive as NuRec packages it, made to the schema in its makers' source."""

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.gaussians import joined
from real2sim.scene.poses import FORWARD_FROM_CAMERA, rigid, transform_points
from tests.assets.files import nurec_layer, nurec_members, state_of
from tests.scenes import blobs, box_shell

START = 1_700_000_000_000_000
VOLUME_FROM_WORLD = rigid(translation=(-20, 4, -1))
SIZES = {"7": (4.0, 1.8, 1.4), "41": (0.6, 0.6, 1.8)}
FACE_COLOURS = np.array([(1, 0, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (0, 0, 1), (1, 1, 0)])
POLYNOMIAL = [0, 90, 2, -4, 0, 0]


def nurec_state(*, named=True):
    """The layer lists its tracks in another order than the JSON does."""
    ground = np.mgrid[0:40:2, -8:9:2, 0:1].reshape(3, -1).T
    road = blobs(transform_points(VOLUME_FROM_WORLD, ground), (0.4, 0.4, 0.4), 0.3)
    sign = blobs(transform_points(VOLUME_FROM_WORLD, np.array([(30, 6, 3)])), (1, 1, 1))
    walker, car = (box_shell(SIZES[name], (1, 0, 0), 0.4) for name in ("41", "7"))
    for cloud, name in ((walker, "41"), (car, "7")):
        cloud.means[:, 2] -= SIZES[name][2] / 2
    state = nurec_layer("background", sign, terms=5) | nurec_layer("road", road)
    state |= nurec_layer("dynamic_rigids", joined([walker, car]), owners=[0] * len(walker) + [1] * len(car))
    state[".gaussians_nodes.dynamic_deformables.positions"] = b""
    spans = START + np.array([(400_000, 600_000), (0, 1_000_000)], "<i8")
    cube = np.broadcast_to(FACE_COLOURS[:, None, None], (1, 6, 4, 4, 3)).astype("<f2")
    cube[0, 5, :2, :2] = 1
    state |= state_of({".gaussians_nodes.dynamic_rigids.time_embed.timestamps_us_ranges": spans})
    state |= state_of({".background.textures": cube})
    return state | ({"._extra_state": {"obj_track_ids": {"dynamic_rigids": ["41", "7"]}}} if named else {})


def nurec_drive(state=None):
    """The rig drives along x at 3 m/s, and a car along y at 5."""
    left = Rotation.from_euler("z", 90, degrees=True).as_quat().tolist()
    tracks = {
        "tracks_id": ["7", "8", "41"],
        "tracks_label_class": ["automobile", "automobile", "Person"],
        "tracks_flags": ["DYNAMIC|CONTROLLABLE", "NONE", "DYNAMIC"],
        "tracks_timestamps_us": [[START, START + 10**6], [START], [START + 400_000, START + 600_000]],
        "tracks_poses": [
            [[12, -3, 0.7, *left], [12, 2, 0.7, *left]],
            [[30, 5, 0.7, 0, 0, 0, 1]],
            [[9, 3, 0.9, 0, 0, 0, 1]] * 2,
        ],
    }
    optics = {"resolution": [160, 90], "principal_point": [79.5, 44.5], "linear_cde": [1, 0, 0]}
    optics |= {"shutter_type": "ROLLING_TOP_TO_BOTTOM", "angle_to_pixeldist_poly": POLYNOMIAL}
    mounting = rigid(FORWARD_FROM_CAMERA, (1, 0, 1.5)).tolist()
    camera = {"logical_sensor_name": "front_wide", "T_sensor_rig": mounting}
    path = {
        "T_rig_worlds": rigid(translation=[(-3, 0, 0), (6, 0, 0)]).tolist(),
        "T_rig_world_timestamps_us": [START - 10**6, START + 2 * 10**6],
        "cameras_frame_timestamps_us": {
            "front_wide@clip": (START + np.arange(5)[:, None] * 250_000 + (-15_000, 15_000)).tolist()
        },
    }
    rig = {
        "world_to_nre": {"matrix": VOLUME_FROM_WORLD.tolist()},
        "camera_calibrations": {
            "front_wide@clip": camera | {"camera_model": {"type": "ftheta", "parameters": optics}}
        },
        "lidar_calibrations": {"top@clip": {"T_sensor_rig": rigid(translation=(0, 0, 2)).tolist()}},
        "rig_trajectories": [path],
    }
    sizes = {"cuboids_dims": [SIZES["7"], SIZES["7"], SIZES["41"]]}
    return nurec_members(state or nurec_state()) | {
        "rig_trajectories.json": rig,
        "sequence_tracks.json": {"dummy_chunk_id": {"tracks_data": tracks, "cuboidtracks_data": sizes}},
        "checkpoint.ckpt": b"not to be opened",
    }
