"""Whole sets of a rig's readings, from the stage to arrays in memory, beside peers in the same run.

python -m tools.benchmarks.sensor_sets SCENE [--rig suv] [--frames 1000] [--device cuda]

A set is colour, depth and instances from every camera, and a sweep of every LiDAR. The peers are Warp's own
hierarchy for the rays, and for the pictures a plain Warp rasteriser on a CPU, or bare gsplat on CUDA.
"""

import json
import resource
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import typer

from real2sim import Sensors
from real2sim.assets.transforming import mapped
from real2sim.compute.devices import Device, warp_device
from real2sim.compute.threads import thread_count
from real2sim.scene.gaussians import joined
from real2sim.sensors.suite import Moment

_FULL_HD = 1920, 1080
_REPEATS = 5


def milliseconds(work: Callable[[], object], repeats: int = _REPEATS) -> float:
    """The median, after a warm-up."""
    work()
    stamps = [time.perf_counter()]
    for _ in range(repeats):
        work()
        stamps.append(time.perf_counter())
    return round(1e3 * float(np.median(np.diff(stamps))), 2)


def beside_gsplat(moment: Moment, camera: str) -> dict[str, float]:
    """One picture at full HD, in colour, brought to the host by both."""
    import gsplat
    import torch

    cloud = joined([mapped(part.gaussians, part.world_from_local) for part in moment.snapshot.parts])
    view = moment.picture(camera, size=_FULL_HD).view
    lens = view.lens
    intrinsics = [(lens.fx, 0, lens.cx), (0, lens.fy, lens.cy), (0, 0, 1)]
    arrays = cloud.means, cloud.rotations, cloud.scales, cloud.opacities, cloud.harmonics
    poses = np.array([np.linalg.inv(view.world_from_camera)]), np.array([intrinsics])
    tensors = [torch.tensor(array, dtype=torch.float32, device="cuda") for array in (*arrays, *poses)]

    def bare() -> object:
        colours = gsplat.rasterization(*tensors, *_FULL_HD, sh_degree=cloud.degree)[0]
        return (colours.clamp(0, 1) * 255).byte().cpu()

    ours = milliseconds(lambda: moment.picture(camera, size=_FULL_HD, labels=False).rgb)
    return {"full_hd_ms": ours, "bare_gsplat_ms": milliseconds(bare)}


def beside_plain_warp(moment: Moment, camera: str) -> dict[str, float]:
    from tools.benchmarks.plain_warp import PlainRasteriser

    peer, view = PlainRasteriser(thread_count()), moment.picture(camera).view
    return {
        "picture_ms": milliseconds(lambda: moment.picture(camera)),
        "plain_warp_colour_ms": milliseconds(lambda: peer.render(moment.snapshot, view), 2),
    }


def main(scene: Path, rig: str = "suv", frames: int = 1000, device: Device = Device.AUTO) -> None:
    sensors = Sensors(scene, rig=rig, device=device)

    def measure(time_s: float) -> int:
        pictures, sweeps = sensors.at(time_s).measure()
        assert all(p.rgb.size and p.depth.size and p.instance.size for p in pictures.values())
        return sum(len(sweep.points) for sweep in sweeps.values())

    first = time.perf_counter()
    returns = measure(0.0)
    stamps, memory = [time.perf_counter()], {}
    # No time comes twice, so nothing that was made for one frame serves another.
    for frame, time_s in enumerate(np.arange(1, frames + 1) * 0.1003 % sensors.scene.duration, 1):
        measure(time_s)
        stamps.append(time.perf_counter())
        if frame in (frames // 10, frames // 2, frames):
            memory[frame] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    spans, moment = 1e3 * np.diff(stamps), sensors.at(sensors.scene.duration / 2)
    on_cuda = sensors.renderer_name == "cuda"
    figures = {
        "gaussians": sensors.scene.gaussian_count(),
        "renderer": sensors.renderer_name,
        "threads": thread_count(),
        "returns": returns,
        "first_set_s": round(stamps[0] - first, 1),
        "sets_per_second": round(1e3 / spans.mean(), 1),
        "set_ms": {"mean": spans.mean().round(1), "95%": np.quantile(spans, 0.95).round(1)},
        "peak_mb_by_frame": memory,
        **(beside_gsplat if on_cuda else beside_plain_warp)(moment, sensors.cameras[0]),
        "sweep_ms": milliseconds(lambda: moment.sweep(sensors.lidars[0])),
    }
    if warp_device(device) == "cpu":
        from real2sim.sensors.lidar.cuda import WarpCaster

        moment.tools.caster = WarpCaster("cpu")
        figures["warp_hierarchy_sweep_ms_on_one_thread"] = milliseconds(
            lambda: moment.sweep(sensors.lidars[0]), 2
        )
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    typer.run(main)
