"""The running extension: an editor for Kit's stage, and the parts that suit this app."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import omni.kit.app
import omni.usd

from real2sim.editor.editor import Editor
from real2sim.kit.clock import Clock
from real2sim.kit.commands import Commands
from real2sim.kit.grounding import Grounding
from real2sim.kit.notifications import post
from real2sim.kit.parts import Part
from real2sim.kit.selection import Selection
from real2sim.kit.settings import DEVICE, EXTENSION
from real2sim.support.errors import InputError

if TYPE_CHECKING:
    from real2sim.kit.depth import MeshDepth
    from real2sim.kit.viewports import Viewports

_DEPTH, _VIEWPORTS = "omni.replicator.core", "omni.kit.viewport.window"
_OPTIONAL_PARTS = {
    # Each lives for as long as Kit's extension of that name is enabled. A headless app has none.
    _DEPTH: "depth.MeshDepth",
    _VIEWPORTS: "viewports.Viewports",
    "omni.kit.menu.utils": "window.Window",
    "omni.kit.window.property": "properties.Properties",
    "omni.kit.tool.asset_importer": "importer.Importer",
    "omni.hydra.pxr.settings": "delegate.Delegate",
}


@dataclass
class Aids:
    """What every viewport shows besides the scene."""

    boxes: bool = False
    rig: bool = False


class Session(Part):
    def __init__(self) -> None:
        super().__init__()
        self.editor: Editor | None = None
        self.device, self.aids = DEVICE.get(), Aids()
        self.clock, self.selection = Clock(self), Selection()
        self._parts: dict[str, Any] = {
            "clock": self.clock,
            "selection": self.selection,
            "commands": Commands(self),
            "grounding": Grounding(self),
        }
        context, events = omni.usd.get_context(), omni.usd.StageEventType
        self.observe(omni.kit.app.GLOBAL_EVENT_UPDATE, lambda _: self._frame())
        self.observe(context.stage_event_name(events.OPENED), lambda _: self._open())
        self.observe(context.stage_event_name(events.CLOSING), lambda _: self.leave_stage())
        self._open()
        self._hooks = [
            omni.kit.app.get_app()
            .get_extension_manager()
            .subscribe_to_extension_enable(
                partial(self._start, name), partial(self._stop, name), ext_name=name, hook_name=EXTENSION
            )
            for name in _OPTIONAL_PARTS
        ]

    @property
    def depth(self) -> "MeshDepth | None":
        return self._parts.get(_DEPTH)

    @property
    def viewports(self) -> "Viewports | None":
        return self._parts.get(_VIEWPORTS)

    def needed_editor(self) -> Editor:
        if self.editor is None:
            raise InputError("no stage is open")
        return self.editor

    def leave_stage(self) -> None:
        editor, self.editor = self.editor, None
        for part in self._parts.values():
            with part.reporting():
                part.leave_stage()
        if editor:
            editor.close()

    def destroy(self) -> None:
        super().destroy()
        self._hooks.clear()
        # Every step is taken, whichever of them fails.
        with ExitStack() as steps:
            steps.callback(self._parts.clear)
            for part in self._parts.values():
                steps.callback(part.destroy)
            self.leave_stage()

    def _open(self) -> None:
        self.leave_stage()
        self.device = DEVICE.get()
        if stage := omni.usd.get_context().get_stage():
            with self.reporting():
                self.editor = Editor(stage, post, device=self.device, history=False)

    def _frame(self) -> None:
        if self.device != DEVICE.get():
            self._open()
        if self.editor:
            self.editor.update()
        for part in list(self._parts.values()):
            with part.reporting():
                part.update(self.editor)

    def _start(self, name: str, _: str) -> None:
        module, kind = _OPTIONAL_PARTS[name].split(".")
        with self.reporting():
            self._parts[name] = getattr(import_module(f"real2sim.kit.{module}"), kind)(self)

    def _stop(self, name: str, _: str) -> None:
        if part := self._parts.pop(name, None):
            part.leave_stage()
            part.destroy()
