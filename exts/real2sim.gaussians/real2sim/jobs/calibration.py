"""Fit a vehicle preset to a measured pulse or a wanted crush, and save it."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from real2sim.compute.devices import Device, warp_device
from real2sim.jobs.crash_setup import check_crash, measured_pulse, preset_vehicle
from real2sim.physics.barrier.fitting import PHASE, Setup, fit_crush, fit_pulse
from real2sim.physics.barrier.pulse import PulseFigures
from real2sim.physics.run import DEFAULT_CELL
from real2sim.scene.materials import VehicleMaterial, Zone
from real2sim.stage.presets import write_preset
from real2sim.support.errors import InputError
from real2sim.support.files import check_writable
from real2sim.support.progress import Progress, silent

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibration:
    preset: Path
    yield_stress: float
    """Pa, of the front, as are the next two."""
    hardening: float
    youngs_modulus: float
    before: PulseFigures
    after: PulseFigures
    rms_before: float | None
    """m/s from the measured pulse."""
    rms_after: float | None


def calibrate_vehicle(
    output: Path | str,
    *,
    vehicle: Path | str = "sedan",
    mass: float | None = None,
    speed: float | None = None,
    measured: Path | str | Sequence[Path | str] = (),
    crush: float | None = None,
    cell: float = DEFAULT_CELL,
    device: Device | str = "auto",
    progress: Progress = silent,
) -> Calibration:
    """Fit the preset `vehicle`, at `mass` kg and `speed` m/s into a barrier, and write it as `output`.

    Give either the files of a `measured` pulse, or the wanted `crush` in metres.
    """
    output = Path(output)
    if output.suffix.lower() != ".usda":
        raise InputError(f"{output}: a preset's file name must end in .usda")
    check_writable(output)
    wanted, speed = measured_pulse(measured, speed)
    if (wanted is None) == (crush is None):
        raise InputError(f"{output}: give either a measured pulse or a wanted crush to fit")
    body, material = preset_vehicle(vehicle, mass)
    if not isinstance(material, VehicleMaterial):
        raise InputError(f"{vehicle}: has no zones to calibrate; start from sedan, suv, van or truck")
    check_crash(body.size, material, speed, cell)
    if crush is not None and not 0.01 <= crush <= body.length / 3:
        raise InputError(
            f"crush {crush:g}: must be from 0.01 m to a third of the length, {body.length / 3:.2f} m"
        )

    progress(PHASE, 0.0)
    setup = Setup(body, speed, cell, warp_device(device))
    fitted = (
        fit_pulse(setup, material, wanted, progress)
        if wanted
        else fit_crush(setup, material, crush or 0.0, progress)
    )
    before, after = setup.trial(material).pulse, setup.trial(fitted).pulse
    if crush and not math.isclose(after.figures().crush, crush, rel_tol=0.05):
        _log.warning(
            "%s: the front alone gets no nearer to a crush of %g m than %.3f m",
            output,
            crush,
            after.figures().crush,
        )
    write_preset(
        replace(fitted, density=fitted.nominal_mass(body.size) / math.prod(body.size), mass=None), output
    )
    progress(PHASE, 1.0)
    front = fitted.zones[Zone.FRONT]
    rms = (pulse.rms_from(wanted) if wanted else None for pulse in (before, after))
    return Calibration(
        output,
        front.yield_stress,
        front.hardening,
        front.youngs_modulus,
        before.figures(),
        after.figures(),
        *rms,
    )
