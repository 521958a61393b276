"""Every edit as an undoable Kit command. `actor` is a name or a prim path, and values are in SI units."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import omni.kit.commands

from real2sim.editor.editor import Editor
from real2sim.editor.history import Step
from real2sim.editor.notices import failure
from real2sim.kit.notifications import post
from real2sim.kit.parts import Part
from real2sim.scene.weather import WEATHER_VALUES, weather_preset
from real2sim.stage.changes import (
    AddActor,
    AddWall,
    Bend,
    Remove,
    SetMaterial,
    SetVelocity,
    TuneMaterial,
    Vector,
)
from real2sim.stage.presets import material_preset
from real2sim.support.errors import unknown_name

if TYPE_CHECKING:
    from real2sim.kit.session import Session


class _Edit(omni.kit.commands.Command):
    """Once done it holds only its step, so it can be undone and redone after the extension has gone."""

    session: ClassVar["Session"]
    _step: Step | None = None

    def edit(self, editor: Editor) -> Step:
        raise NotImplementedError

    def do(self) -> None:
        if self._step is not None:
            self._step.redo()
            return
        try:
            self._step = self.edit(self.session.needed_editor())
        except Exception as error:
            post(failure(error))
            raise

    def undo(self) -> None:
        """Kit also calls this when `do` has failed."""
        if self._step is not None:
            self._step.undo()


@dataclass(eq=False)
class Real2SimImport(_Edit):
    """Reference a USD file with splats, upright and at its true size."""

    path: str

    def edit(self, editor: Editor) -> Step:
        step, stage = editor.import_scene(self.path), editor.stage
        self.session.clock.reach(stage.GetEndTimeCode() / stage.GetTimeCodesPerSecond())
        return step


@dataclass(eq=False)
class Real2SimDuplicate(_Edit):
    """Add a copy ahead of an actor, and select it."""

    actor: str

    def edit(self, editor: Editor) -> Step:
        step = editor.duplicate(self.actor)
        if copy := editor.selection:
            self.session.selection.select(copy.path)
        return step


@dataclass(eq=False)
class Real2SimAddActor(_Edit):
    """Add what `Editor.prepare` has made of an `Insert`, and select it."""

    actor: AddActor

    def edit(self, editor: Editor) -> Step:
        step = editor.add_actor(self.actor)
        if added := editor.selection:
            self.session.selection.select(added.path)
        return step


@dataclass(eq=False)
class Real2SimRemove(_Edit):
    """Deactivate an actor."""

    actor: str

    def edit(self, editor: Editor) -> Step:
        selected = editor.selection
        step = editor.apply(Remove(self.actor))
        if selected and editor.selection is None:
            self.session.selection.select()
        return step


@dataclass(eq=False)
class Real2SimDrop(_Edit):
    """Stand an actor on the road."""

    actor: str

    def edit(self, editor: Editor) -> Step:
        return editor.drop(self.actor)


@dataclass(eq=False)
class Real2SimAim(_Edit):
    """Turn an actor toward where it will meet `target`, and set it off."""

    actor: str
    target: str
    speed: float

    def edit(self, editor: Editor) -> Step:
        return editor.aim(self.actor, self.target, self.speed)


@dataclass(eq=False)
class Real2SimSetVelocity(_Edit):
    """Set the velocity with which a simulation starts an actor, along its own axes."""

    actor: str
    forward: float = 0.0
    left: float = 0.0
    up: float = 0.0

    def edit(self, editor: Editor) -> Step:
        velocity = Vector(forward=self.forward, left=self.left, up=self.up)
        return editor.apply(SetVelocity(self.actor, velocity, _start_time(editor)))


@dataclass(eq=False)
class Real2SimClearVelocity(_Edit):
    """Give an actor its recorded velocity back."""

    actor: str

    def edit(self, editor: Editor) -> Step:
        return editor.clear_velocity(self.actor)


@dataclass(eq=False)
class Real2SimSetMaterial(_Edit):
    """Give an actor a preset, by its name or its file."""

    actor: str
    preset: str

    def edit(self, editor: Editor) -> Step:
        return editor.apply(SetMaterial(self.actor, material_preset(self.preset)))


@dataclass(eq=False)
class Real2SimTuneMaterial(_Edit):
    """Change some `values` of an actor's material, or of one `zone` of it."""

    actor: str
    values: dict
    zone: str | None = None

    def edit(self, editor: Editor) -> Step:
        return editor.apply(TuneMaterial(self.actor, self.values, self.zone))


@dataclass(eq=False)
class Real2SimBend(_Edit):
    """Move an actor's waypoint of `time` along the scene's own x and y, which are level."""

    actor: str
    time: float
    x: float = 0.0
    y: float = 0.0
    span: float = Bend.span

    def edit(self, editor: Editor) -> Step:
        return editor.apply(Bend(self.actor, Vector(x=self.x, y=self.y), self.time, self.span))


@dataclass(eq=False)
class Real2SimRetime(_Edit):
    """Make an actor follow its path `delay` seconds later, and `pace` times as fast."""

    actor: str
    delay: float = 0.0
    pace: float = 1.0

    def edit(self, editor: Editor) -> Step:
        return editor.retime(self.actor, self.delay, self.pace)


@dataclass(eq=False)
class Real2SimAddWall(_Edit):
    """Put a wall `gap` metres ahead of an actor."""

    actor: str
    gap: float = 3.0

    def edit(self, editor: Editor) -> Step:
        return editor.apply(AddWall(Vector(forward=self.gap), self.actor, _start_time(editor)))


@dataclass(eq=False)
class Real2SimSetWeather(_Edit):
    """Set some `values` of the weather, over a `preset` or else over what it is now."""

    preset: str | None = None
    values: dict | None = None

    def edit(self, editor: Editor) -> Step:
        weather = editor.readings.weather() if self.preset is None else weather_preset(self.preset)
        for name in (self.values or {}).keys() - WEATHER_VALUES:
            raise unknown_name("value", name, WEATHER_VALUES, "weather")
        step = editor.set_weather(replace(weather, **(self.values or {})))
        # After a slider's drag, the step goes back to where that began.
        return editor.end_gesture() or step


@dataclass(eq=False)
class Real2SimSetRig(_Edit):
    """Put other sensors on the ego: a shipped rig, a YAML file's, or the `recorded` ones."""

    rig: str

    def edit(self, editor: Editor) -> Step:
        return editor.set_rig(self.rig)


@dataclass(eq=False)
class Real2SimAttachBake(_Edit):
    """Keep a baked `.usdc` in the stage, in place of any earlier one."""

    path: str

    def edit(self, editor: Editor) -> Step:
        return editor.attach_bake(self.path)


@dataclass(eq=False)
class Real2SimDetachBake(_Edit):
    """Take the bake out of the stage. Its file stays."""

    def edit(self, editor: Editor) -> Step:
        return editor.detach_bake()


def _start_time(editor: Editor) -> float:
    """An edit ends any simulation, so it applies at the time to which that goes back."""
    editor.playback.interrupt()
    return editor.playback.time


def run(command: type[_Edit], **arguments: object) -> None:
    """Through Kit, which puts it on the undo stack. A refusal has become a notification."""
    omni.kit.commands.execute(command.__name__, **arguments)


class Commands(Part):
    def __init__(self, session: "Session") -> None:
        super().__init__()
        _Edit.session = session
        for command in _Edit.__subclasses__():
            omni.kit.commands.register(command)

    def destroy(self) -> None:
        for command in _Edit.__subclasses__():
            omni.kit.commands.unregister(command)
        del _Edit.session
