"""Undo and redo. A step holds only the fields that an edit changed, so what others wrote since is kept."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pxr import Sdf, Tf, Usd

MAX_STEPS = 1000

_Fields = dict[str, Any]
_SUBLAYERS = "subLayers"


@dataclass(frozen=True, eq=False)
class _Side:
    """Some specs of a layer, before an edit or after it. None stands for a spec that is not there."""

    prims: dict[Sdf.Path, _Fields | None]
    """In the layer's order, with the fields that differ. None stands for one that is not set."""
    properties: list[Sdf.Path]
    held: Sdf.Layer
    """Holds those of `properties` that exist."""

    def restore(self, layer: Sdf.Layer) -> None:
        for path, fields in self.prims.items():
            if fields is not None:
                _set_fields(layer.GetPrimAtPath(path) or Sdf.CreatePrimInLayer(layer, path), fields)
        for path in self.properties:
            if self.held.GetPropertyAtPath(path):
                Sdf.CreatePrimInLayer(layer, path.GetParentPath())
                Sdf.CopySpec(self.held, path, layer, path)
            elif spec := layer.GetPropertyAtPath(path):
                spec.owner.RemoveProperty(spec)
        for path, fields in sorted(self.prims.items(), reverse=True):
            if fields is None and (prim := layer.GetPrimAtPath(path)):
                _remove(prim)


@dataclass(frozen=True, eq=False)
class Step:
    """One edit, already made. It is false if it changed nothing."""

    name: str
    _changes: list[tuple[Sdf.Layer, _Side, _Side]]

    def __bool__(self) -> bool:
        return bool(self._changes)

    def undo(self) -> None:
        with Sdf.ChangeBlock():
            for layer, before, _ in self._changes:
                before.restore(layer)

    def redo(self) -> None:
        with Sdf.ChangeBlock():
            for layer, _, after in self._changes:
                after.restore(layer)


class Recorder:
    """Watches a stage's edit target, root layer and `others` from now until `finish`."""

    def __init__(self, stage: Usd.Stage, name: str, others: Iterable[Sdf.Layer] = ()) -> None:
        self._name, self._target = name, stage.GetEditTarget()
        layers = {self._target.GetLayer(), stage.GetRootLayer(), *others}
        self._before = {layer: copy_of(layer) for layer in layers}
        self._paths: set[Sdf.Path] = set()
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._on_change, stage)

    def abandon(self) -> None:
        self._listener.Revoke()

    def finish(self) -> Step:
        self.abandon()
        changes = []
        for layer, before in self._before.items():
            paths = sorted(self._touched(before) | self._touched(layer))
            if differing := [path for path in paths if _fields(before, path) != _fields(layer, path)]:
                changes.append((layer, _side(before, layer, differing), _side(layer, before, differing)))
        return Step(self._name, changes)

    def _on_change(self, notice: Usd.Notice.ObjectsChanged, _: Usd.Stage) -> None:
        # Comparing only these keeps an edit quick in a layer of any size.
        self._paths.update(notice.GetResyncedPaths(), notice.GetChangedInfoOnlyPaths())

    def _touched(self, layer: Sdf.Layer) -> set[Sdf.Path]:
        found = {Sdf.Path.absoluteRootPath}
        for path in map(self._target.MapToSpecPath, self._paths):
            found.update(path.GetPrefixes())
            if layer.GetObjectAtPath(path):
                layer.Traverse(path, found.add)
        return {path for path in found if path.IsAbsoluteRootOrPrimPath() or path.IsPrimPropertyPath()}


class History:
    def __init__(self) -> None:
        self.done: deque[Step] = deque(maxlen=MAX_STEPS)
        self.undone: list[Step] = []

    def add(self, step: Step) -> None:
        if step:
            self.done.append(step)
            self.undone.clear()

    def undo(self) -> None:
        self.undone.append(step := self.done.pop())
        step.undo()

    def redo(self) -> None:
        self.done.append(step := self.undone.pop())
        step.redo()


def copy_of(layer: Sdf.Layer) -> Sdf.Layer:
    """In memory. Arrays are shared until one side changes them, so their size costs nothing."""
    copy = Sdf.Layer.CreateAnonymous()
    copy.TransferContent(layer)
    return copy


def _fields(layer: Sdf.Layer, path: Sdf.Path) -> _Fields | None:
    spec = layer.GetObjectAtPath(path)
    if not spec:
        return None
    fields = {key: spec.GetInfo(key) for key in spec.ListInfoKeys() if not key.startswith("subLayer")}
    if path == Sdf.Path.absoluteRootPath:
        fields[_SUBLAYERS] = list(zip(layer.subLayerPaths, layer.subLayerOffsets, strict=True))
    return fields


def _side(layer: Sdf.Layer, other: Sdf.Layer, paths: list[Sdf.Path]) -> _Side:
    side = _Side({}, [path for path in paths if path.IsPropertyPath()], Sdf.Layer.CreateAnonymous())
    for path in sorted(paths, key=lambda path: _rank(layer, path)):
        if not path.IsPropertyPath():
            ours, theirs = _fields(layer, path), _fields(other, path) or {}
            keys = [key for key in theirs | (ours or {}) if (ours or {}).get(key) != theirs.get(key)]
            side.prims[path] = None if ours is None else {key: ours.get(key) for key in keys}
        elif layer.GetPropertyAtPath(path):
            Sdf.CreatePrimInLayer(side.held, path.GetParentPath())
            Sdf.CopySpec(layer, path, side.held, path)
    return side


def _rank(layer: Sdf.Layer, path: Sdf.Path) -> tuple[int, int]:
    """Parents come before their children, and siblings as they stand."""
    prim = layer.GetPrimAtPath(path) if path.IsPrimPath() else None
    return path.pathElementCount, prim.realNameParent.nameChildren.index(prim) if prim else 0


def _set_fields(prim: Sdf.PrimSpec, fields: _Fields) -> None:
    for key, value in fields.items():
        if key == _SUBLAYERS:
            prim.layer.subLayerPaths = [path for path, _ in value]
            for index, (_, offset) in enumerate(value):
                prim.layer.subLayerOffsets[index] = offset
        elif value is None:
            prim.ClearInfo(key)
        else:
            prim.SetInfo(key, value)


def _remove(prim: Sdf.PrimSpec) -> None:
    """A prim that the edit defined goes whole. An override stays for whatever others have put in it."""
    if prim.specifier == Sdf.SpecifierOver and (prim.properties or prim.nameChildren):
        _set_fields(prim, {key: None for key in prim.ListInfoKeys() if key != "specifier"})
    else:
        del prim.realNameParent.nameChildren[prim.name]
