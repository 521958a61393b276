"""Checking the installation."""

import real2sim
from real2sim.cli import reports
from real2sim.cli.app import Report, command
from real2sim.compute.devices import Device
from real2sim.support.progress import Progress


@command
def doctor(*, device: Device, progress: Progress) -> Report:
    """Check what is installed, and which devices will be used."""
    result = real2sim.diagnose(device=device, progress=progress)
    return Report(result, reports.diagnosis(result), exit_code=0 if result.healthy else 1)
