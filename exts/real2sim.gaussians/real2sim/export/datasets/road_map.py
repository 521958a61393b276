"""The road from above, as nuScenes' devkit reads it: a mask whose bottom left is the world's origin."""

from collections.abc import Iterator

import cv2
import numpy as np

from real2sim.export.datasets.folder import encoded
from real2sim.export.datasets.platform import Platform
from real2sim.stage.contents import find_contents
from real2sim.stage.space import world_mesh
from real2sim.support.errors import InputError

_PIXEL = 0.1
_MARGIN = 100.0
"""Metres round the ego's path. The devkit crops 57 m to each side, and fails where the map ends sooner."""
_MOST_PIXELS = 2**31
_LANE = 4.0


class RoadMap:
    def __init__(self, platform: Platform) -> None:
        self._platform, path = platform, platform.poses[:, :3, 3]
        x, y = np.ceil(_MARGIN - path[:, :2].min(axis=0)).tolist()
        self.offset = (x, y, round(-float(path[0, 2]), 3) + 0.0)
        """It makes x and y positive, and starts the ego at a height of 0."""
        width, height = np.ceil(np.add(path[:, :2].max(axis=0), (x, y)) + _MARGIN).tolist()
        self._shape = round(height / _PIXEL), round(width / _PIXEL)
        if width * height > _MOST_PIXELS * _PIXEL**2:
            raise InputError(
                f"{platform.scene.source}: the drive spans {width:,.0f} by {height:,.0f} m, which is too "
                "much for one nuScenes map; export it in parts, with --frames"
            )

    def png(self) -> Iterator[bytes]:
        road, mask = (
            world_mesh(find_contents(self._platform.scene.stage).roads),
            np.zeros(self._shape, np.uint8),
        )
        vertices, path = (
            np.rint(np.nan_to_num((each[:, :2] + self.offset[:2]) / (_PIXEL, -_PIXEL) + (0, len(mask))))
            .clip(-(2**20), 2**20)
            .astype(np.int32)
            for each in (road.vertices, self._platform.poses[:, :3, 3])
        )
        for triangle in vertices[road.triangles]:
            cv2.fillConvexPoly(mask, triangle, 255)
        cv2.polylines(mask, [np.concatenate([path[:1], path])], False, 255, round(_LANE / _PIXEL))
        yield encoded(mask, ".png")
