"""Follows a stage's change notices: whether it has a scene, what is wrong with it, and what has changed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pxr import Sdf, Tf, Usd

from real2sim.editor.notices import Notice
from real2sim.scene.weather import WEATHER_VALUES
from real2sim.stage.opening import composition_problems
from real2sim.stage.read import SceneStage
from real2sim.stage.rigs import is_in_a_rig
from real2sim.stage.space import source_name
from real2sim.support.errors import InputError

_MATERIAL_PROPERTIES = ("physics:", "real2sim:", "material:")
_WEATHER_PROPERTIES = {f"real2sim:{name}" for name in WEATHER_VALUES}
_INHERITED_PROPERTIES = ("xformOp", "visibility", "material:")


class Watcher:
    """A notice only marks things as changed. They are read again when they are next asked for."""

    def __init__(self, stage: Usd.Stage) -> None:
        self.changes = 0
        """How many notices there have been."""
        self.weather_changes = 0
        """How many of them were of the weather alone."""
        self._stage = stage
        self._scene: SceneStage | None = None
        self._refusal = ""
        """Why there is no scene."""
        self._restructured = self._unchecked = True
        self._ignoring = False
        self.problems: tuple[Notice, ...] = ()
        """What was wrong at the last call of `new_problems`."""
        self._physical: list[Sdf.Path] = []
        self._edited: set[Sdf.Path] = set()
        self._rig: frozenset[Sdf.Path] = frozenset()
        self._rig_changes = 0
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._on_change, stage)

    @property
    def scene(self) -> SceneStage | None:
        if self._restructured:
            self._restructured = False
            try:
                self._scene = self._scene or SceneStage(self._stage)
                self._scene.check()
            except InputError as error:
                self._scene, self._refusal = None, str(error)
        return self._scene

    def needed_scene(self) -> SceneStage:
        if (scene := self.scene) is None:
            raise InputError(self._refusal)
        return scene

    def new_problems(self) -> list[Notice]:
        """Each is given once, and again only if it was mended in between."""
        if not self._unchecked:
            return []
        self._unchecked = False
        known, self.problems = self.problems, tuple(dict.fromkeys(self._find_problems()))
        # The refusal lists the stage's prims, so its text changes with every one that is added.
        refused = any(problem.level == "warning" for problem in known)
        return [p for p in self.problems if p not in known and not (refused and p.level == "warning")]

    def watch_physics(self) -> None:
        self._physical = self.needed_scene().physical_paths()
        self._edited.clear()

    def physics_changed(self) -> bool:
        """Whether anything that a simulation depends on has been edited since `watch_physics`."""
        edited, self._edited = self._edited, set()
        if not edited:
            return False
        if self.scene is None:
            return True
        added = any(not path.IsPropertyPath() for path in edited)
        watched = {*self._physical, *(self.scene.physical_paths() if added else ())}
        return any(_reaches(path, prim) for path in edited for prim in watched)

    def watch_rig(self, scene: SceneStage) -> object:
        """What differs once a sensor has been added, removed or edited."""
        prims = (prim.GetParent() if is_in_a_rig(prim) else prim for prim in scene.sensor_prims)
        self._rig = frozenset(prim.GetPath() for prim in prims)
        return self._rig, self._rig_changes

    @contextmanager
    def ignoring(self) -> Iterator[None]:
        """For a simulation's own writes, and for others that cannot change it."""
        outer, self._ignoring = self._ignoring, True
        try:
            yield
        finally:
            self._ignoring = outer

    def close(self) -> None:
        self._listener.Revoke()
        self._scene, self._restructured = None, False

    def _find_problems(self) -> Iterator[Notice]:
        for problem in composition_problems(self._stage, source_name(self._stage)):
            yield Notice("error", problem)
        if self.scene is not None:
            reads: list[Callable[[], object]] = [actor.material for actor in self.scene.actors]
            for read in (self.scene.weather, *reads):
                try:
                    read()
                except InputError as error:
                    yield Notice("error", str(error))
        elif not all(layer.anonymous for layer in self._stage.GetUsedLayers()):
            # A host starts with a new stage, in no file, and that is no fault.
            yield Notice("warning", self._refusal)

    def _on_change(self, notice: Usd.Notice.ObjectsChanged, _: Usd.Stage) -> None:
        self.changes += 1
        resynced = notice.GetResyncedPaths()
        paths = {*resynced, *(path for path in notice.GetChangedInfoOnlyPaths() if path.IsPropertyPath())}
        self.weather_changes += all(path.name in _WEATHER_PROPERTIES for path in paths)
        if self._ignoring:
            return
        self._edited |= paths
        self._rig_changes += any(_reaches(path, prim) for path in paths for prim in self._rig)
        if any(not path.IsPropertyPath() or path.name.startswith("positions") for path in paths):
            self._restructured = self._unchecked = True
        self._unchecked |= any(path.name.startswith(_MATERIAL_PROPERTIES) for path in paths)


def _reaches(edited: Sdf.Path, prim: Sdf.Path) -> bool:
    if edited.IsPropertyPath() and edited.name.startswith("primvars:"):
        return False
    # An edit inside an instance is reported on its prototype.
    if edited.HasPrefix(prim) or edited.pathString.startswith("/__Prototype"):
        return True
    handed_down = not edited.IsPropertyPath() or edited.name.startswith(_INHERITED_PROPERTIES)
    return handed_down and prim.HasPrefix(edited.GetPrimPath() or edited)
