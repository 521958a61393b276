"""The vehicle, speed and measured pulse that a crash test and a calibration are asked for."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from real2sim.physics.barrier.measured import read_pulse
from real2sim.physics.barrier.pulse import Pulse
from real2sim.physics.barrier.trial import FASTEST, SLOWEST
from real2sim.physics.limits import check_body
from real2sim.scene.materials import AnyMaterial, Size
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.stage.presets import PRESETS, TEST_VEHICLES, material_preset
from real2sim.support.errors import InputError

USUAL_SPEED = 56 / 3.6
"""m/s: that of the US New Car Assessment Program's frontal test."""
_LIGHTEST = 50.0

_log = logging.getLogger(__name__)


def preset_vehicle(name: Path | str, mass: float | None) -> tuple[Bodywork, AnyMaterial]:
    """A plain material gets the sedan's body."""
    if not Path(name).suffix and str(name).lower() not in PRESETS:
        raise InputError(f"vehicle {name!r}: choose one of {', '.join(TEST_VEHICLES)}, or name its scene too")
    material = material_preset(name)
    return TEST_VEHICLES.get(material.name, TEST_VEHICLES["sedan"]), with_mass(material, mass)


def with_mass(material: AnyMaterial, mass: float | None) -> AnyMaterial:
    return material if mass is None else replace(material, mass=mass)


def measured_pulse(
    files: Path | str | Sequence[Path | str], speed: float | None
) -> tuple[Pulse | None, float]:
    """The pulse, if there are `files`, and the speed to test at."""
    if speed is not None and not SLOWEST <= speed <= FASTEST:
        raise InputError(f"speed {speed:g}: must be from {SLOWEST:g} to {FASTEST:g} m/s")
    paths = [Path(files)] if isinstance(files, Path | str) else [Path(file) for file in files]
    if not paths:
        return None, speed or USUAL_SPEED
    pulse = read_pulse(paths, speed)
    if not SLOWEST <= (first := float(pulse.velocities[0])) <= FASTEST:
        raise InputError(
            f"{paths[0]}: begins at {first:g} m/s, and a test is from {SLOWEST:g} to {FASTEST:g}"
        )
    if pulse.velocities.min() > 0:
        _log.warning("%s: never comes to a standstill from %.4g m/s; is that its speed?", paths[0], first)
    if speed and not math.isclose(speed, first, rel_tol=0.02):
        _log.warning("%s: begins at %.4g m/s, and the test runs at %.4g", paths[0], first, speed)
    return pulse, speed or first


def check_crash(size: Size, material: AnyMaterial, speed: float, cell: float) -> None:
    if not 0.01 <= cell <= 1:
        raise InputError(f"cell {cell:g}: must be from 0.01 to 1 m")
    if (mass := material.nominal_mass(size)) < _LIGHTEST:
        raise InputError(f"mass {mass:g}: a vehicle's is at least {_LIGHTEST:g}, in kg")
    check_body("the vehicle", size, material, speed, cell)
