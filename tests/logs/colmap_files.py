"""COLMAP models, written from a log of the built-in street under an arbitrary similarity."""

import shutil
import struct

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.logs.sweeps import steady_sweep
from real2sim.scene.poses import rigid, transform_points

UNITS_PER_METRE = 0.137
MODEL_FROM_STREET = rigid(Rotation.from_rotvec((2.1, -0.7, 0.9)), (31, -8, 17))
MODEL_IDS = {"PINHOLE": 1, "SIMPLE_RADIAL": 2, "OPENCV_FISHEYE": 5, "FULL_OPENCV": 6, "FOV": 7}


def camera_poses(log, camera):
    return log.ego.at([image.time for image in camera.images.values()]) @ camera.ego_from_camera


def model_of(log, name="{camera}/{frame}.png"):
    """Cameras, images and points, as rows. The points are noisy, and a tenth of them are far out."""
    cameras, images, rng = [], [], np.random.default_rng(0)
    for number, camera in enumerate(log.cameras, start=7):
        lens = camera.lens
        cameras.append([number, "PINHOLE", lens.width, lens.height, lens.fx, lens.fy, lens.cx, lens.cy])
        poses = np.linalg.inv(MODEL_FROM_STREET @ camera_poses(log, camera))
        for (frame, image), pose in zip(camera.images.items(), poses, strict=True):
            turn = Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)
            file = name.format(camera=camera.name, frame=frame + 5)
            images.append([*turn, *(pose[:3, 3] * UNITS_PER_METRE), number, file, image.path])
    points = transform_points(log.ego.at(0.0), steady_sweep(log, 0))
    points = rng.permutation(points[points[:, 0] > 4])[:600] + rng.normal(0, 0.02, (600, 3))
    points[:60] += rng.normal(0, 2, (60, 3))
    shuffled = [images[row] for row in rng.permutation(len(images))]
    return cameras, shuffled, transform_points(MODEL_FROM_STREET, points) * UNITS_PER_METRE


def write_model(root, cameras, images, points, suffix=".bin", model="sparse/0"):
    for *_, name, source in images:
        (root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / "images" / name)
    parts = {"cameras": cameras, "images": images, "points3D": points}
    (root / model).mkdir(parents=True, exist_ok=True)
    for part, rows in parts.items():
        write = _packed if suffix == ".bin" else _typed
        start = struct.pack("<Q", len(rows)) if suffix == ".bin" else b"# A comment\n"
        content = start + b"".join(write(part, index, row) for index, row in enumerate(rows))
        (root / model / f"{part}{suffix}").write_bytes(content)
    return root / model


def _packed(part, index, row):
    if part == "cameras":
        return struct.pack(f"<IiQQ{len(row) - 4}d", row[0], MODEL_IDS[row[1]], *row[2:])
    if part == "images":
        keypoints = struct.pack("<Q", index % 3) + struct.pack("<ddq", 1.5, 2.5, -1) * (index % 3)
        return struct.pack("<I7dI", index + 1, *row[:8]) + row[8].encode() + b"\0" + keypoints
    return struct.pack("<Q3d3BdQ4I", index, *row, 9, 9, 9, 0.5, 2, 1, 0, 2, 0)


def _typed(part, index, row):
    if part == "cameras":
        words = row
    elif part == "images":
        words = [index + 1, *row[:8], f"{row[8]}\n{' '.join(['1.5 2.5 -1'] * (index % 3))}"]
    else:
        words = [index, *row, "9 9 9 0.5 1 0 2 0"]
    return " ".join(map(str, words)).encode() + b"\n"
