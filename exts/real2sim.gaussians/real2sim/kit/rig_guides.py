"""The rig's guides in the viewport. They ride on the ego."""

import numpy as np
import omni.ui as ui
from omni.ui import scene as sc

from real2sim.editor.editor import Editor
from real2sim.editor.rig_outline import Figure
from real2sim.kit.guides import label_at
from real2sim.stage.space import world_from_stage


class RigGuides:
    """Made inside a scene."""

    def __init__(self) -> None:
        self._root = sc.Transform()
        self._shown: tuple[Figure, ...] = ()

    def update(self, editor: Editor, wanted: bool) -> None:
        figures = editor.readings.rig_outline() if wanted else ()
        if figures and editor.scene:
            pose = np.linalg.solve(
                world_from_stage(editor.stage), editor.scene.world_from_ego(editor.playback.time)
            )
            self._root.transform = pose.T.ravel().tolist()
        if figures == self._shown:
            return
        self.clear()
        self._shown = figures
        with self._root:
            for figure in figures:
                colour = ui.color(*figure.colour)
                for start, end in figure.segments.tolist():
                    sc.Line(start, end, color=colour, thickness=2 if figure.name else 1)
                if figure.name:
                    label_at(figure.name_at.tolist(), figure.name, colour, 16)

    def clear(self) -> None:
        self._root.clear()
        self._shown = ()
