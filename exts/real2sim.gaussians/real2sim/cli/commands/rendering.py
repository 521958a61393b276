"""From a scene to pictures."""

from typing import Annotated

from typer import Option

import real2sim
from real2sim.cli import options, reports
from real2sim.cli.app import Report, command
from real2sim.cli.options import given
from real2sim.compute.devices import Device
from real2sim.support.progress import Progress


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
    chosen = given(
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
