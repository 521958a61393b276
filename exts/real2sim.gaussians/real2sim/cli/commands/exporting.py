"""From a scene to a labelled data set."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import real2sim
from real2sim.cli import options, reports
from real2sim.cli.app import Report, command
from real2sim.compute.devices import Device
from real2sim.support.progress import Progress


@command
def export(
    scene: Annotated[
        Path,
        Argument(metavar="SCENE", help="A scene, a layer over one, or an earlier export's manifest.json."),
    ],
    output: options.Folder,
    format: Annotated[str | None, Option(metavar="NAME", help="nuscenes, kitti or coco.")] = None,
    rig: options.Rig = None,
    weather: options.Weather = None,
    cameras: Annotated[
        str | None, Option(metavar="A,B", help="By default all of the rig's, or for kitti those in front.")
    ] = None,
    frames: options.Frames = None,
    fps: Annotated[
        float | None, Option(metavar="N", help="Frames a second. By default, the log's frames.")
    ] = None,
    start: Annotated[float | None, Option(metavar="S", help="The first instant, in seconds.")] = None,
    duration: Annotated[
        float | None, Option(metavar="S", help="Seconds of the scene, past its end too.")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="WxH", help="In pixels. By default, each camera's own.")
    ] = None,
    harmonise: Annotated[
        bool, Option("--harmonise", help="Pass the pictures through the harmoniser.")
    ] = False,
    scene_file: Annotated[
        Path | None, Option(metavar="SCENE", help="With a manifest: where its scene is now, or another one.")
    ] = None,
    *,
    seed: int,
    device: Device,
    progress: Progress,
) -> Report:
    """Export a scene as a labelled data set: nuScenes, KITTI or COCO.

    Run it again to resume. Give it DIR/manifest.json in place of the scene to make the same data again.
    """
    result = real2sim.export_dataset(
        scene,
        output,
        format=format,
        rig=rig,
        weather=weather,
        cameras=options.names(cameras, "--cameras"),
        frames=options.frame_range(frames),
        fps=fps,
        start=start,
        duration=duration,
        size=options.image_size(size),
        harmonise=harmonise,
        seed=seed,
        scene_file=scene_file,
        device=device,
        progress=progress,
    )
    frames_written = f"{result.frames} frame{'s' * (result.frames != 1)} of {result.format}"
    resumed = f" ({result.resumed} from an earlier run)" * bool(result.resumed)
    lines = [
        f"Wrote {result.folder}: {frames_written}{resumed}, in {result.seconds:.1f} s",
        reports.table(result.channels.items()),
        *["It is the manifest's data, byte for byte."] * bool(result.reproduced),
    ]
    return Report(result, "\n".join(lines))
