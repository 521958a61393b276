"""The layer that shows a running simulation. It lies under the session layer, so no file ever holds it."""

from pxr import Gf, Sdf, Usd, UsdGeom

from real2sim.editor.frozen import LIVE_KEY
from real2sim.editor.take import LiveBody
from real2sim.stage.read import SceneStage
from real2sim.stage.shapes import Shape, shape_values
from real2sim.stage.space import lineage

_TYPES = Sdf.ValueTypeNames
_OPERATION = "xformOp:transform:simulated"


class LiveLayer:
    """It holds plain values, which hide the time samples under them."""

    def __init__(self, stage: Usd.Stage) -> None:
        self._session = stage.GetSessionLayer()
        self._layer: Sdf.Layer | None = None
        self._shapes: dict[str, Shape | None] = {}
        """What is shown, by actor."""

    def show(self, scene: SceneStage, bodies: tuple[LiveBody, ...]) -> None:
        if not bodies and self._layer is None:
            return
        if self._layer is None:
            self._layer = Sdf.Layer.CreateAnonymous("real2sim-live.usda")
            self._layer.customLayerData = {LIVE_KEY: True}
            self._session.subLayerPaths.insert(0, self._layer.identifier)
        shapes = {body.path: body.shape for body in bodies}
        # Scrubbing back hands actors back to their paths, and undoes dents.
        if any(path not in shapes or (shape and not shapes[path]) for path, shape in self._shapes.items()):
            self._layer.rootPrims.clear()
            self._shapes = {}
        values = [value for body in bodies for value in self._values(scene, body)]
        instances = [
            path for body in bodies if body.path not in self._shapes for path in _instances(scene, body)
        ]
        with Sdf.ChangeBlock():
            for path in instances:
                Sdf.CreatePrimInLayer(self._layer, path).instanceable = False
            for path, name, kind, value in values:
                spec = self._layer.GetAttributeAtPath(path.AppendProperty(name))
                spec = spec or Sdf.AttributeSpec(Sdf.CreatePrimInLayer(self._layer, path), name, kind)
                spec.default = value
        self._shapes = shapes

    def remove(self) -> None:
        if self._layer is not None and self._layer.identifier in self._session.subLayerPaths:
            self._session.subLayerPaths.remove(self._layer.identifier)
        self._layer, self._shapes = None, {}

    def _values(
        self, scene: SceneStage, body: LiveBody
    ) -> list[tuple[Sdf.Path, str, Sdf.ValueTypeName, object]]:
        actor, shape = scene.actor(body.path), body.shape
        mover, splats = actor.body.GetPath(), actor.splats[0].prim
        values = [(mover, _OPERATION, _TYPES.Matrix4d, Gf.Matrix4d(body.parent_from_body.T.tolist()))]
        if body.path not in self._shapes:
            values.append((mover, "xformOpOrder", _TYPES.TokenArray, [_OPERATION]))
            # A simulated actor outlasts its track.
            for path in (mover, splats.GetPath()):
                values.append((path, "visibility", _TYPES.Token, UsdGeom.Tokens.inherited))
        if shape is not None and shape is not self._shapes.get(body.path):
            values += [(v.prim.GetPath(), v.name, v.kind, v.value) for v in shape_values(actor, shape)]
        return values


def _instances(scene: SceneStage, body: LiveBody) -> list[Sdf.Path]:
    """The prims whose instancing would hide its values."""
    return [prim.GetPath() for prim in lineage(scene.actor(body.path).splats[0].prim) if prim.IsInstance()]
