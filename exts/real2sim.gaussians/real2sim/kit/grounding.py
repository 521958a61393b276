"""Keeps an actor on the road when Kit's gizmo slides or turns it."""

from typing import TYPE_CHECKING, Any

import numpy as np
import omni.kit.commands

from real2sim.editor.placing import slid_off_road
from real2sim.kit.commands import Real2SimDrop, run
from real2sim.kit.parts import Part
from real2sim.stage.space import world_from_prim

if TYPE_CHECKING:
    from real2sim.kit.session import Session

_GIZMO = "TransformMultiPrimsSRTCpp"
"""The command with which a drag ends. One that runs inside its callback is undone along with it."""


class Grounding(Part):
    def __init__(self, session: "Session") -> None:
        super().__init__()
        self._session = session
        self._callback = omni.kit.commands.register_callback(
            _GIZMO, omni.kit.commands.POST_DO_CALLBACK, self._after_drag
        )

    def destroy(self) -> None:
        omni.kit.commands.unregister_callback(self._callback)

    def _after_drag(self, arguments: dict[str, Any]) -> None:
        editor = self._session.editor
        if not (editor and editor.scene and arguments.get("old_translations")):
            return
        with self.reporting():
            shifts = np.subtract(arguments["new_translations"], arguments["old_translations"]).reshape(-1, 3)
            # In a turn, the handle swings about an actor that stays where it is.
            shifts *= arguments.get("new_rotation_eulers") == arguments.get("old_rotation_eulers")
            moved, now = dict(zip(map(str, arguments["paths"]), shifts, strict=True)), editor.playback.time
            for actor in editor.actors:
                if actor.path in moved:
                    shift = world_from_prim(actor.prim.GetParent(), now)[:3, :3] @ moved[actor.path]
                    if slid_off_road(editor.scene, actor.path, shift, now):
                        run(Real2SimDrop, actor=actor.path)
