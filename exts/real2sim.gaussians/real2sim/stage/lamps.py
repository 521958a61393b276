"""UsdLux sphere lights, as lamps."""

import math

import numpy as np
from pxr import Usd, UsdLux

from real2sim.scene.lamps import Beam, Lamp
from real2sim.stage.schema import authored
from real2sim.stage.space import is_visible, source_name, time_code, world_from_prim
from real2sim.support.errors import InputError

_MOST_CANDELA = 1e9


def sphere_lights(stage: Usd.Stage) -> list[Usd.Prim]:
    return [prim for prim in stage.Traverse(Usd.TraverseInstanceProxies()) if prim.IsA(UsdLux.SphereLight)]


def read_lamp(prim: Usd.Prim, time_s: float) -> Lamp | None:
    """In the world, or None if it is hidden. Its intensity is its surface's luminance, in nits."""
    pose = world_from_prim(prim, time_s)
    scale = abs(np.linalg.det(pose)) ** (1 / 3)
    if not (scale and is_visible(prim, time_s)):
        return None
    light, when = UsdLux.SphereLight(prim), time_code(prim.GetStage(), time_s)
    radius = float(light.GetRadiusAttr().Get(when) * scale)
    colour = np.array(light.GetColorAttr().Get(when), float)
    if light.GetEnableColorTemperatureAttr().Get(when):
        colour *= UsdLux.BlackbodyTemperatureAsRgb(light.GetColorTemperatureAttr().Get(when))
    # Normalising divides by the sphere's area, which is four times that of its outline.
    outline = 0.25 if light.GetNormalizeAttr().Get(when) else math.pi * radius**2
    with np.errstate(all="ignore"):
        nits = light.GetIntensityAttr().Get(when) * np.exp2(light.GetExposureAttr().Get(when))
        candela = colour * nits * outline
    angle = authored(prim, "inputs:shaping:cone:angle", 180.0, when)
    if not (((candela >= 0) & (candela <= _MOST_CANDELA)).all() and 0 <= radius < math.inf and angle >= 0):
        raise InputError(
            f"{source_name(prim.GetStage())}: light {prim.GetPath()}: must give from 0 to "
            f"{_MOST_CANDELA:g} cd, with a radius and a cone angle of 0 or more"
        )
    cone = math.cos(math.radians(min(angle, 180.0)))
    return Lamp(Beam.CONE, (0, 0, 0), (0, 0, -1), tuple(candela), (radius, radius), cone).moved(pose)
