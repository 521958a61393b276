"""Physics: simulating scenes, and testing and fitting vehicles."""

from pathlib import Path
from typing import Annotated

from typer import Option

import real2sim
from real2sim.cli import options, reports
from real2sim.cli.app import Report, command
from real2sim.cli.options import given
from real2sim.compute.devices import Device
from real2sim.support.progress import Progress


@command
def simulate(
    scene: options.Scene,
    output: options.Layer,
    start: Annotated[
        float | None, Option(metavar="S", help="When physics takes over; by default 0 s.")
    ] = None,
    duration: Annotated[float | None, Option(metavar="S", help="How many seconds to simulate.")] = None,
    gravity: Annotated[float | None, Option(metavar="M/S2", help="Downward; 0 turns it off.")] = None,
    actors: Annotated[
        str | None, Option(metavar="A,B", help="Actors to simulate from the start, besides any that are hit.")
    ] = None,
    cell: options.Cell = None,
    *,
    device: Device,
    progress: Progress,
) -> Report:
    """Drive and crash actors, and bake that as a layer."""
    names = options.names(actors, "--actors")
    chosen = given(start=start, duration=duration, gravity=gravity, actors=names, cell=cell)
    result = real2sim.simulate_scene(scene, output, **chosen, device=device, progress=progress)
    return Report(result, reports.simulation(result))


@command
def crash_test(
    output: options.Folder,
    vehicle: Annotated[
        str | None,
        Option(metavar="NAME", help="sedan, suv, van, truck, a preset's file, or an actor of --scene."),
    ] = None,
    scene: Annotated[
        Path | None, Option("--scene", metavar="SCENE", help="The scene that has the vehicle.")
    ] = None,
    mass: options.Mass = None,
    speed: options.Speed = None,
    measured: options.Measured = None,
    cell: options.Cell = None,
    *,
    device: Device,
    progress: Progress,
) -> Report:
    """Run a vehicle into a barrier, and plot its pulse."""
    chosen = given(vehicle=vehicle, scene=scene, mass=mass, speed=speed, measured=measured, cell=cell)
    result = real2sim.crash_test(output, **chosen, device=device, progress=progress)
    return Report(result, reports.crash_test(result))


@command
def calibrate(
    output: Annotated[Path, Option("--output", "-o", metavar="PRESET.usda", help="The preset to write.")],
    vehicle: Annotated[
        str | None,
        Option(metavar="NAME", help="The preset to start from: sedan, suv, van, truck, or a file."),
    ] = None,
    mass: options.Mass = None,
    speed: options.Speed = None,
    measured: options.Measured = None,
    crush: Annotated[
        float | None, Option(metavar="M", help="The crush to aim for, in place of a pulse.")
    ] = None,
    cell: options.Cell = None,
    *,
    device: Device,
    progress: Progress,
) -> Report:
    """Fit a vehicle preset to a measured pulse or a wanted crush."""
    chosen = given(vehicle=vehicle, mass=mass, speed=speed, measured=measured, crush=crush, cell=cell)
    result = real2sim.calibrate_vehicle(output, **chosen, device=device, progress=progress)
    return Report(result, reports.calibration(result))
