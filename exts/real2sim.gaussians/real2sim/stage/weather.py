"""Weather as attributes of a scene's root prim. They may have time samples."""

from collections.abc import Sequence

from pxr import Usd

from real2sim.scene.weather import CLEAR, WEATHER_VALUES, Weather
from real2sim.stage.schema import WEATHER_API, apply_api, authored, own_attribute
from real2sim.stage.space import source_name, time_code
from real2sim.support.errors import InputError


def read_weather(prims: Sequence[Usd.Prim], time_s: float) -> Weather:
    """Of the first of `prims` that states any."""
    for prim in prims:
        when = time_code(prim.GetStage(), time_s)
        values = {name: authored(prim, f"real2sim:{name}", None, when) for name in WEATHER_VALUES}
        if stated := {name: value for name, value in values.items() if value is not None}:
            try:
                return Weather(**stated)
            except (InputError, TypeError) as error:
                raise InputError(
                    f"{source_name(prim.GetStage())}: weather of {prim.GetPath()}: {error}"
                ) from None
    return CLEAR


def write_weather(prim: Usd.Prim, weather: Weather) -> None:
    values = {f"real2sim:{name}": float(getattr(weather, name)) for name in WEATHER_VALUES}
    for name in values:
        own_attribute(prim, name).Clear()
    apply_api(prim, WEATHER_API, values)
