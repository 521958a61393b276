"""KITTI's calibration files, which hold one `key: numbers` entry on each line."""

from pathlib import Path

import numpy as np

from real2sim.logs.text import parse_numbers, read_text
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import rigid
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_ROTATION_TOLERANCE = 1e-3
"""The files give seven digits, so a larger departure from orthonormal is damage."""


class CalibrationFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[str, list[str]] = {}
        for line in read_text(path, "calibration file").splitlines():
            key, _, value = line.partition(":")
            self._entries.setdefault(key.strip(), []).append(value.strip())

    def numbers(self, key: str, count: int) -> Array:
        values = set(self._entries.get(key, ()))
        if len(values) != 1:
            raise InputError(f"{self.path}: has {'conflicting entries' if values else 'no entry'} {key!r}")
        return parse_numbers(values.pop(), count, f"{self.path}: {key}")

    def transform(self, rotation_key: str, translation_key: str | None = None) -> Array:
        """The rigid transform [4, 4] with that rotation, made exactly orthonormal, and that translation."""
        stored = self.numbers(rotation_key, 9).reshape(3, 3)
        left, _, right = np.linalg.svd(stored)
        rotation = left @ right
        if np.abs(rotation - stored).max() > _ROTATION_TOLERANCE or np.linalg.det(rotation) < 0:
            raise InputError(f"{self.path}: {rotation_key} is not a rotation matrix")
        matrix = rigid(translation=self.numbers(translation_key, 3) if translation_key else (0, 0, 0))
        matrix[:3, :3] = rotation
        return matrix

    def rectified_camera(self, number: str) -> tuple[Lens, Array]:
        """The lens of camera `number` ("02") after rectification, and its `camera_from_camera0` [4, 4]."""
        projection = self.numbers(f"P_rect_{number}", 12).reshape(3, 4)
        width, height = self.numbers(f"S_rect_{number}", 2)
        (fx, _, cx), (_, fy, cy), _ = projection[:, :3].tolist()
        if min(fx, fy) <= 0 or min(width, height) < 1:
            raise InputError(f"{self.path}: camera {number} needs a positive focal length and image size")
        # The last column is K times the camera's offset. All cameras share camera 0's rectifying rotation.
        offset = np.linalg.solve([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], projection[:, 3])
        lens = Lens(round(width), round(height), fx, fy, cx + 0.5, cy + 0.5)
        return lens, rigid(translation=offset) @ self.transform("R_rect_00")
