"""The commands. Each turns words into arguments, calls one public function, and describes the result."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import real2sim
from real2sim.cli import options, reports
from real2sim.cli.app import Report, command
from real2sim.compute.devices import Device
from real2sim.support.errors import InputError
from real2sim.support.progress import Progress


def _given(**values: Any) -> dict[str, Any]:
    """Without the options that were left out, so that each default is stated once, by the function."""
    return {name: value for name, value in values.items() if value is not None}


@command
def demo(
    output: options.Folder,
    log: Annotated[Path | None, Argument(metavar="LOG", help="By default, the built-in street.")] = None,
    sequence: options.Sequence = None,
    minutes: Annotated[float | None, Option(metavar="M", help="How long to spend on reconstruction.")] = None,
    *,
    device: Device,
    seed: int,
    progress: Progress,
) -> Report:
    """Do the whole job: reconstruct, edit, crash and render."""
    chosen = _given(sequence=sequence, minutes=minutes)
    result = real2sim.run_demo(output, log, **chosen, device=device, seed=seed, progress=progress)
    return Report(result, reports.demo(result))


@command
def synthesize(
    output: options.Folder,
    frames: Annotated[int | None, Option(metavar="N", help="How many frames to record.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="The front camera's size, in pixels.")] = None,
    lens: Annotated[str | None, Option(metavar="NAME", help="pinhole, opencv, fisheye or ftheta.")] = None,
    rolling: Annotated[bool, Option("--rolling", help="Rolling shutters, and a LiDAR that turns.")] = False,
    noise: Annotated[bool, Option("--noise", help="Put noise on the logged poses and boxes.")] = False,
    *,
    device: Device,
    seed: int,
    progress: Progress,
) -> Report:
    """Write the built-in street as a drive log."""
    chosen = _given(frames=frames, size=options.image_size(size), lens=lens, rolling=rolling, noise=noise)
    log = real2sim.synthesize_log(output, **chosen, seed=seed, device=device, progress=progress)
    return Report({"log": log}, f"Wrote {log}")


@command
def inspect(
    path: Annotated[Path, Argument(metavar="PATH", help="A drive log, a scene, a layer or a splat file.")],
    sequence: options.Sequence = None,
    turntable: Annotated[
        Path | None, Option(metavar="SHEET.png", help="Also draw a scene's actors from all round.")
    ] = None,
    actors: Annotated[str | None, Option(metavar="A,B", help="Those to draw; by default, all.")] = None,
    *,
    device: Device,
    progress: Progress,
) -> Report:
    """Say what a drive log, a scene or a splat file holds."""
    from real2sim.jobs.inspection import LogSummary, SceneSummary

    if actors is not None and turntable is None:
        raise InputError("--actors chooses what --turntable draws, so give that too")
    summary = real2sim.inspect_path(path, sequence=sequence)
    text = reports.log_summary(summary) if isinstance(summary, LogSummary) else reports.scene_summary(summary)
    if turntable is not None:
        if not isinstance(summary, SceneSummary):
            raise InputError(f"{path}: --turntable draws the actors of a USD scene, which this is not")
        chosen = options.names(actors, "--actors")
        real2sim.draw_turntable(path, turntable, actors=chosen, device=device, progress=progress)
        text += f"\nWrote {turntable}"
    return Report(summary, text)


@command
def reconstruct(
    log: options.Log,
    output: Annotated[Path, Option("--output", "-o", metavar="SCENE.usdz", help="The scene to write.")],
    sequence: options.Sequence = None,
    frames: options.Frames = None,
    cameras: options.Cameras = None,
    minutes: options.Minutes = None,
    steps: Annotated[int | None, Option(metavar="N", help="Train for at most N steps.")] = None,
    downscale: Annotated[int | None, Option(metavar="N", help="Train on images N times smaller.")] = None,
    holdout: options.Holdout = None,
    gaussians: Annotated[int | None, Option(metavar="N", help="The most Gaussians to train.")] = None,
    degree: Annotated[int | None, Option(metavar="N", help="Degree of the harmonics, from 0 to 3.")] = None,
    memory: Annotated[
        float | None, Option(metavar="GB", help="How much of the images to keep loaded.")
    ] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="gpu: the papers' scale, on CUDA.")] = None,
    ignore_tracks: Annotated[bool, Option("--ignore-tracks", help="Treat everything as background.")] = False,
    no_bodywork: Annotated[
        bool, Option("--no-bodywork", help="Leave vehicles as they were seen, incomplete.")
    ] = False,
    resume: Annotated[bool, Option("--resume", help="Go on from the checkpoint of a stopped run.")] = False,
    *,
    device: Device,
    seed: int,
    started: float,
    progress: Progress,
) -> Report:
    """Reconstruct a drive log as a USDZ scene."""
    chosen = _given(
        sequence=sequence,
        frames=options.frame_range(frames),
        cameras=options.names(cameras, "--cameras"),
        minutes=minutes,
        steps=steps,
        downscale=downscale,
        holdout=holdout,
        gaussians=gaussians,
        degree=degree,
        memory=memory,
        preset=preset,
        ignore_tracks=ignore_tracks,
        bodywork=not no_bodywork,
        resume=resume,
    )
    result = real2sim.reconstruct_scene(
        log, output, **chosen, device=device, seed=seed, started=started, progress=progress
    )
    return Report(result, reports.reconstruction(result))


@command
def evaluate(
    scene: options.Scene,
    log: options.Log,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="The folder for side-by-side pictures.")
    ] = None,
    sequence: options.Sequence = None,
    cameras: options.Cameras = None,
    holdout: Annotated[
        int | None, Option(metavar="N", help="Score frames N-1 modulo N, not those that the scene held out.")
    ] = None,
    *,
    device: Device,
    progress: Progress,
) -> Report:
    """Score a scene against its log's held-out frames."""
    chosen = _given(
        output=output, sequence=sequence, cameras=options.names(cameras, "--cameras"), holdout=holdout
    )
    result = real2sim.evaluate_scene(scene, log, **chosen, device=device, progress=progress)
    return Report(result, reports.evaluation(result))


@command
def edit(
    scene: options.Scene,
    words: Annotated[list[str], Argument(metavar="EDIT", help="Edits, applied in order.")],
    output: options.Layer,
) -> Report:
    """Move, turn, re-route, copy or remove actors, as a new layer.

    \b
      move      ACTOR VECTOR [time=S]
      rotate    ACTOR degrees=D [time=S]
      bend      ACTOR VECTOR time=S [span=S]
      retime    ACTOR [delay=S] [pace=N] [time=S]
      duplicate ACTOR [VECTOR] [name=NAME] [standing=yes] [time=S]
      remove    ACTOR
      velocity  ACTOR VECTOR [time=S]
      material  ACTOR [type=sedan|suv|van|truck|FILE] [mass=] [friction=] [grip=]
                [ride_frequency=] [ride_damping=]
      material  ACTOR zone=front|rear|cabin|doors|roof [yield_stress=] [hardening=]
                [youngs_modulus=] [poissons_ratio=] [density=]
      material  ACTOR type=rigid|jelly|metal|foam|sand [mass=] [friction=] [density=]
                [youngs_modulus=] [poissons_ratio=] [yield_stress=] [hardening=] [friction_angle=]
      wall      [ACTOR] VECTOR [degrees=] [width=] [height=] [thickness=] [name=] [time=S]

    A VECTOR is the sum of any of forward=, left=, up= and lengths= in the actor's own axes, and x=, y=, z= in
    the world's, in metres or m/s. The actor's position and heading are those at time= seconds, by default 0.
    A wall is placed from the actor's nose. Without type=, a material keeps the values that are not given.

    \b
      real2sim edit scene.usdz move van_0 left=3.5 rotate van_0 degrees=-15 -o lane.usda
      real2sim edit scene.usdz duplicate van_0 lengths=2 name=lead standing=yes -o queue.usda
      real2sim edit scene.usdz wall van_0 forward=1 velocity van_0 forward=2.5 -o wall.usda
    """
    from real2sim.cli.edit_words import parse_edits

    edits = parse_edits(words)
    layer = real2sim.edit_scene(scene, edits, output)
    actors = [actor.name for actor in real2sim.SceneStage.open(layer).actors]
    return Report({"layer": layer, "edits": len(edits), "actors": actors}, f"Wrote {layer}")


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
    chosen = _given(start=start, duration=duration, gravity=gravity, actors=names, cell=cell)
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
    chosen = _given(vehicle=vehicle, scene=scene, mass=mass, speed=speed, measured=measured, cell=cell)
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
    chosen = _given(vehicle=vehicle, mass=mass, speed=speed, measured=measured, crush=crush, cell=cell)
    result = real2sim.calibrate_vehicle(output, **chosen, device=device, progress=progress)
    return Report(result, reports.calibration(result))


@command
def render(
    scene: options.Scene,
    output: options.Folder,
    frames: options.Frames = None,
    cameras: Annotated[
        str | None, Option(metavar="A,B", help="Any USD cameras, by name or prim path. By default, the rig.")
    ] = None,
    outputs: Annotated[
        str, Option(metavar="A,B", help="Of rgb, depth, instance, alpha, provenance and trust; or none.")
    ] = "rgb",
    size: Annotated[
        str | None, Option(metavar="WxH", help="In pixels. By default, the camera's own.")
    ] = None,
    fps: Annotated[float | None, Option(metavar="N", help="Frames a second; 30 unless given.")] = None,
    slow_motion: Annotated[float | None, Option(metavar="N", help="Play N times slower.")] = None,
    start: Annotated[float | None, Option(metavar="S", help="The first instant, in seconds.")] = None,
    duration: Annotated[
        float | None, Option(metavar="S", help="Seconds of the scene, past its end too.")
    ] = None,
    video: Annotated[bool, Option("--video", help="Also write DIR/<camera>.mp4.")] = False,
    *,
    device: Device,
    progress: Progress,
) -> Report:
    """Render a scene to images and video.

    By default it replays the recorded frames under the log's numbers. With --fps, --slow-motion, --start or
    --duration, frames are evenly spaced and numbered from 0.
    """
    chosen = _given(
        frames=options.frame_range(frames),
        cameras=options.names(cameras, "--cameras"),
        outputs=() if outputs == "none" else options.names(outputs, "--outputs"),
        size=options.image_size(size),
        fps=fps,
        slow_motion=slow_motion,
        start=start,
        duration=duration,
    )
    result = real2sim.render_scene(scene, output, **chosen, video=video, device=device, progress=progress)
    return Report(result, reports.rendering(result))


@command
def view(
    scene: Annotated[Path, Argument(metavar="SCENE", help="A scene, a layer over one, or a splat file.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT.usda", help="The layer that Save writes.")
    ] = None,
    port: Annotated[int | None, Option(metavar="N", help="8080 unless given; 0 takes any free one.")] = None,
    host: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="By default, this machine only. It asks for no password."),
    ] = None,
    *,
    device: Device,
    progress: Progress,
) -> Report:
    """Edit a scene in a browser: drag, aim, play and save.

    Ctrl-C ends it, and writes any unsaved edits as a new layer.
    """
    chosen = _given(output=output, port=port, host=host)
    result = real2sim.view_scene(scene, **chosen, device=device, progress=progress)
    return Report(result, reports.viewing(result))


@command
def doctor(*, device: Device, progress: Progress) -> Report:
    """Check what is installed, and which devices will be used."""
    result = real2sim.diagnose(device=device, progress=progress)
    return Report(result, reports.diagnosis(result), exit_code=0 if result.healthy else 1)
