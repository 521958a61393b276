"""A scene with another rig or weather, for as long as it is looked at."""

from pxr import Usd

from real2sim.scene.rigs import Rig
from real2sim.scene.weather import Weather
from real2sim.stage.layers import blank_layer, editable_prim
from real2sim.stage.read import SceneStage
from real2sim.stage.rigs import put_rig
from real2sim.stage.weather import write_weather


def outfitted(scene: SceneStage, rig: Rig | None, weather: Weather | None) -> SceneStage:
    """A second stage on the same layers, with the changes in a session layer of its own."""
    if rig is None and weather is None:
        return scene
    session, own = blank_layer(scene.stage, "outfit.usda"), scene.stage.GetSessionLayer()
    session.ClearStartTimeCode()
    session.ClearEndTimeCode()
    session.subLayerPaths = [own.identifier] if own else []
    stage = Usd.Stage.Open(scene.stage.GetRootLayer(), session)
    stage.MuteAndUnmuteLayers(scene.stage.GetMutedLayers(), [])
    stage.SetEditTarget(session)
    changed = SceneStage(stage)
    if rig is not None:
        put_rig(changed, rig)
    if weather is not None:
        write_weather(editable_prim(stage, changed.root_prim.GetPath()), weather)
    return changed
