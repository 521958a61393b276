"""The sky as a dome light.

UsdLux follows OpenEXR: in the dome's frame the top of the map is +y, its middle faces +z, and a quarter of
the way across faces +x. That is our sky's map exactly, with the axes renamed.
"""

import io
import logging
import math
from pathlib import Path

import numpy as np
from PIL import Image
from pxr import Ar, Sdf, Usd, UsdGeom, UsdLux, Vt

from real2sim.scene.snapshot import Sky
from real2sim.stage.schema import SEEN_SKY_API, apply_api, authored
from real2sim.stage.space import is_visible, set_transform, source_name, without_scale, world_from_prim
from real2sim.support.arrays import Array

DOME_TYPES = ("DomeLight", "DomeLight_1")
MAX_TEXTURE_WIDTH = 4096
"""A wider texture is reduced when it is read."""

_SKY_FROM_DOME = np.array([[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])
_POLE_TO_Z = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]])

_log = logging.getLogger(__name__)


def define_sky(stage: Usd.Stage, path: Sdf.Path, sky: Sky, texture: Path) -> None:
    """Author the dome, and write its picture to `texture`, which must lie beside the stage's layer."""
    Image.fromarray(np.rint(np.clip(np.nan_to_num(sky.texture), 0, 1) * 255).astype(np.uint8)).save(texture)
    dome = UsdLux.DomeLight.Define(stage, path)
    dome.CreateTextureFileAttr(f"./{texture.name}").SetColorSpace("srgb_rec709_scene")
    dome.CreateTextureFormatAttr(UsdLux.Tokens.latlong)
    world_from_dome = np.eye(4)
    world_from_dome[:3, :3] = sky.world_from_sky @ _SKY_FROM_DOME
    set_transform(dome.GetPrim(), world_from_dome)
    if sky.seen is not None:
        apply_api(
            dome.GetPrim(), SEEN_SKY_API, {"real2sim:seenSky": Vt.BoolArray.FromNumpy(sky.seen.ravel())}
        )


class SkyReader:
    """Reads a dome's texture and orientation. Its intensity is for lighting meshes, and is not applied."""

    def __init__(self, prim: Usd.Prim) -> None:
        self.prim = prim
        self._source: str | None = None
        self._texture: Array | None = None
        self._sky: Sky | None = None

    def sky(self, time_s: float) -> Sky | None:
        """The same object while nothing changes, or None if the dome is hidden or has no usable texture."""
        return self.placed(world_from_prim(self.prim, time_s)) if is_visible(self.prim, time_s) else None

    def placed(self, world_from_dome: Array) -> Sky | None:
        asset = authored(self.prim, "inputs:texture:file")
        if not asset or not asset.path:
            return None
        if (asset.resolvedPath or asset.path) != self._source:
            self._source, self._texture, self._sky = asset.resolvedPath or asset.path, self._load(asset), None
        if self._texture is None:
            return None
        world_from_sky = without_scale(world_from_dome)[:3, :3] @ self._pole_turn() @ _SKY_FROM_DOME.T
        if self._sky is None or not np.array_equal(world_from_sky, self._sky.world_from_sky):
            self._sky = Sky(self._texture, world_from_sky, self._seen())
        return self._sky

    def _seen(self) -> Array | None:
        seen = np.array(authored(self.prim, "real2sim:seenSky", ()), bool)
        rows = math.isqrt(seen.size // 2)
        return seen.reshape(rows, -1) if 0 < seen.size == 2 * rows**2 else None

    def _pole_turn(self) -> Array:
        pole = authored(self.prim, "poleAxis", "scene") if self.prim.GetTypeName() == "DomeLight_1" else "Y"
        if pole == "scene":
            pole = UsdGeom.GetStageUpAxis(self.prim.GetStage())
        return _POLE_TO_Z if pole == "Z" else np.eye(3)

    def _load(self, asset: Sdf.AssetPath) -> Array | None:
        where = f"{source_name(self.prim.GetStage())}: the texture {asset.path} of {self.prim.GetPath()}"
        opened = asset.resolvedPath and Ar.GetResolver().OpenAsset(Ar.ResolvedPath(asset.resolvedPath))
        if not opened:
            _log.warning("%s is missing, so that sky is not drawn", where)
            return None
        if authored(self.prim, "inputs:texture:format", "automatic") not in ("automatic", "latlong"):
            _log.warning("%s is not a latitude-longitude map, so that sky is not drawn", where)
            return None
        try:
            with Image.open(io.BytesIO(bytes(opened.GetBuffer())), formats=("PNG", "JPEG")) as image:
                image.thumbnail((MAX_TEXTURE_WIDTH, MAX_TEXTURE_WIDTH))
                return np.asarray(image.convert("RGB"), np.float32) / 255
        except (OSError, Image.DecompressionBombError):
            _log.warning("%s is not a readable PNG or JPEG, so that sky is not drawn", where)
            return None
