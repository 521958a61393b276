"""What each weather costs beside a clear frame, and how true the normals of the built-in street are.

python -m tools.benchmarks.weather SCENE [--street-seed N]
"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import typer

from real2sim.render.cpu.forward import CpuRenderer
from real2sim.scene.lenses import pixel_rays
from real2sim.scene.weather import CLEAR, WEATHER_PRESETS
from real2sim.sensors.normals import Normals
from real2sim.sensors.weather.outdoors import Outdoors
from real2sim.sensors.weather.painter import WeatherPainter
from real2sim.stage.read import SceneStage
from real2sim.stage.weather import write_weather
from real2sim.support.arrays import Array
from real2sim.synthetic.materials import Label
from real2sim.synthetic.street import Street

TIMES = 5
FLAT = np.cos(np.radians(2.0))
"""A pixel has a true normal if the planes through its neighbours to either side agree this well."""


def cpu_milliseconds(work: Callable[[], object]) -> float:
    """The median of three, after one that warms up."""
    work()
    spent = []
    for _ in range(3):
        began = time.process_time()
        work()
        spent.append(1e3 * (time.process_time() - began))
    return float(np.median(spent))


def costs(scene: SceneStage, times: Array) -> dict[str, float]:
    """Milliseconds of CPU time, over all threads, for a labelled frame of the first camera."""
    painter, outdoors, found = WeatherPainter(CpuRenderer()), Outdoors(scene), {}
    for name, weather in WEATHER_PRESETS.items():
        write_weather(scene.root_prim, weather)
        shots = [
            (scene.snapshot(t), scene.view(scene.camera_names[0], t), outdoors.conditions(t)) for t in times
        ]
        spent = [cpu_milliseconds(partial(painter.render, *shot, labels=True)) for shot in shots]
        found[name] = round(float(np.mean(spent)), 1)
    write_weather(scene.root_prim, CLEAR)
    return found


def normal_errors(scene: SceneStage, street: Street, times: Array) -> dict[str, float]:
    """Median degrees from the planes of the true depth, in all and by class, over every camera."""
    renderer, normals, errors, classes = CpuRenderer(), Normals(), [], []
    for when in times:
        for camera in scene.camera_names:
            snapshot, view = scene.snapshot(when), scene.view(camera, when)
            truth, frame = street.look(view, when), renderer.render(snapshot, view, labels=True)
            points = (
                pixel_rays(view.lens) * np.where(np.isfinite(truth.depth), truth.depth, np.nan)[..., None]
            )
            one, other = (
                _unit(np.cross(np.roll(points, step, 0) - points, np.roll(points, step, 1) - points))
                for step in (1, -1)
            )
            fitted = normals.draw(renderer, snapshot, view, frame)
            flat = ((one * other).sum(axis=-1) > FLAT) & fitted.any(axis=-1)
            errors.append(np.degrees(np.arccos((fitted * _unit(one + other)).sum(axis=-1)[flat].clip(-1, 1))))
            classes.append(truth.classes[flat])
    error, label = np.concatenate(errors), np.concatenate(classes)
    groups = {"all": error} | {Label(value).name.lower(): error[label == value] for value in np.unique(label)}
    return {name: round(float(np.median(group)), 1) for name, group in groups.items()}


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-30)


def main(path: Path, street_seed: int | None = None) -> None:
    scene = SceneStage.open(path)
    scene.stage.SetEditTarget(scene.stage.GetSessionLayer())
    times = scene.frame_times[np.linspace(0, len(scene.frame_times) - 1, TIMES).astype(int)]
    figures = {"cpu_ms": costs(scene, times)}
    if street_seed is not None:
        figures["normal_degrees"] = normal_errors(scene, Street(street_seed), times[1::2])
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    typer.run(main)
