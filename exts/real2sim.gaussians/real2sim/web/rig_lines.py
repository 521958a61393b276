"""The rig's guides on the page. They ride on the ego."""

from typing import Any

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from real2sim.editor.editor import Editor
from real2sim.editor.rig_outline import Figure
from real2sim.web.camera import Camera


class RigLines:
    def __init__(self, scene: viser.SceneApi, editor: Editor, camera: Camera) -> None:
        self.wanted = False
        self._scene, self._editor, self._camera = scene, editor, camera
        self._root = scene.add_frame("/rig", show_axes=False, visible=False)
        self._shown: tuple[Figure, ...] = ()
        self._nodes: list[Any] = []

    def frame(self) -> None:
        """Show them, from where all of them are in view."""
        self.wanted = True
        self._camera.focus_on_rig()

    def update(self) -> None:
        scene = self._editor.scene
        # From one of its own cameras, they would only be in the way.
        self._root.visible = bool(self.wanted and scene and not self._camera.rig)
        if not (scene and self._root.visible):
            return
        pose = scene.world_from_ego(self._editor.playback.time)
        self._root.position = pose[:3, 3]
        self._root.wxyz = Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)
        if (figures := self._editor.readings.rig_outline()) is self._shown:
            return
        self._shown = figures
        while self._nodes:
            self._nodes.pop().remove()
        for index, figure in enumerate(figures):
            self._nodes.append(
                self._scene.add_line_segments(
                    f"/rig/{index}",
                    figure.segments.astype(np.float32),
                    figure.colour,
                    thickness=2.0 if figure.name else 1.2,
                    thickness_units="screen",
                )
            )
            if figure.name:
                self._nodes.append(
                    self._scene.add_label(
                        f"/rig/name_{index}",
                        figure.name,
                        position=figure.name_at,
                        anchor="bottom-center",
                        font_screen_scale=0.8,
                    )
                )
