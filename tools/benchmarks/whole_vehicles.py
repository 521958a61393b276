"""Reconstructed cars against the built-in street's truth, from sides that its drive never showed.

    python -m tools.benchmarks.whole_vehicles FOLDER [--seed N] [--steps N] [--hard]

Most of this street's cars have unusual shapes. With `--hard` they are the usual ones, but the log is spoiled
as `spoiled` says. The peer is the same reconstruction without bodywork. The log and the scenes stay in FOLDER
and are used again, beside pictures of the truth, ours and the peer's.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from real2sim import SceneStage, reconstruct_scene
from real2sim.logs.model import DriveLog
from real2sim.logs.plain.writer import write_log
from real2sim.render.select import open_renderer
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import FORWARD_FROM_CAMERA, rigid, transform_points
from real2sim.scene.snapshot import Snapshot
from real2sim.support.arrays import Array
from real2sim.synthetic.actors import StreetActor
from real2sim.synthetic.materials import Label
from real2sim.synthetic.record import FRAME_RATE, street_log
from real2sim.synthetic.street import Street

FRAMES, SIZE = 40, (640, 360)
TIME = 2.0
NEAREST = 25.0
"""Metres. Cars that the drive never came this near are not scored."""
ORBIT = 6.5, 4.2, 2.2
"""Metres ahead of, beside and above the car's origin. The houses leave no more room."""
LENS = Lens(360, 220, 220, 220, 180, 100)
HEADINGS = range(0, 360, 30)
UNSEEN = 75
"""Degrees between a view and every recorded one, from which it counts as from an unseen side."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--hard", action="store_true")
    options = parser.parse_args()
    build = partial(Street, options.seed, odd=not options.hard)
    street, log = build(), options.folder / "log"
    if not log.exists():
        drive = street_log(street, FRAMES, SIZE, log)
        write_log(spoiled(drive) if options.hard else drive, log, generator="whole_vehicles")
    scenes = []
    for name, bodywork in (("whole", True), ("free", False)):
        if not (path := options.folder / f"{name}.usdz").exists():
            seconds = reconstruct_scene(log, path, steps=options.steps, bodywork=bodywork).seconds
            print(f"{name}: reconstructed in {seconds:.0f} s")
        scenes.append(SceneStage.open(path))

    print("Each figure is ours, then the peer's.")
    print(f"{'car':8} {'size':15} {'least IoU':>11} {'mean IoU':>11} {'unseen dB':>11} {'road dB':>11}")
    rows = []
    for car in street.actors:
        bearings = recorded_bearings(street, car, scenes[0])
        kept = all(name_of(car) in [actor.name for actor in scene.actors] for scene in scenes)
        if car.label != "pedestrian" and len(bearings) and kept:
            alone = build(without={other.id for other in street.actors} - {car.id})
            scores, pictures = zip(*(score_car(alone, car, bearings, scene) for scene in scenes), strict=True)
            roads, bare = score_road(build(without={car.id}), car, scenes)
            rows.append(np.column_stack([scores, roads]))
            print(f"{name_of(car):8} {'{:.1f} x {:.1f} x {:.1f}'.format(*car.size):15} {columns(rows[-1])}")
            Image.fromarray(np.vstack([*pictures[0], pictures[1][1]])).save(options.folder / f"{car.id}.jpg")
            if bare is not None:
                Image.fromarray(bare).save(options.folder / f"{car.id}-removed.jpg")
    print(f"{'mean':24} {columns(np.nanmean(rows, axis=0))}")


def spoiled(log: DriveLog) -> DriveLog:
    """With the front camera alone, whose edge cuts the nearest cars, and three more faults.

    The box of car 0 is a fifth too large. Car 1 returns a dozen LiDAR points in all, and car 5, which is
    black in the street of seed 0, returns none.
    """
    lidar, tracks = log.lidars[0], {track.id: track for track in log.tracks}

    def thinned(frame: int) -> Array:
        sweep, time_s = lidar.sweeps[frame].load(), log.frame_times[frame]
        for track, spared in ((tracks["1"], 12 * (frame == 0)), (tracks["5"], 0)):
            box_from_lidar = (
                np.linalg.inv(track.trajectory.at(time_s)) @ log.ego.at(time_s) @ lidar.ego_from_lidar
            )
            local = transform_points(box_from_lidar, sweep[:, :3])
            on_it = (np.abs(local) < np.multiply(track.size, (0.6, 0.6, 1.1))).all(axis=1) & (
                local[:, 2] > 0.05
            )
            sweep = np.delete(
                sweep, np.random.default_rng(0).permutation(np.flatnonzero(on_it))[spared:], axis=0
            )
        return sweep

    sweeps = {
        frame: replace(capture, load=partial(thinned, frame)) for frame, capture in lidar.sweeps.items()
    }
    length, width, height = tracks["0"].size
    large = tracks | {"0": replace(tracks["0"], size=(1.2 * length, 1.2 * width, 1.2 * height))}
    return replace(
        log, cameras=log.cameras[:1], lidars=(replace(lidar, sweeps=sweeps),), tracks=tuple(large.values())
    )


def name_of(car: StreetActor) -> str:
    return f"{car.label}_{car.id}"


def columns(scores: Array) -> str:
    digits = (3, 3, 1, 1)
    return " ".join(f"{a:5.{n}f} {b:5.{n}f}" for (a, b), n in zip(scores.T, digits, strict=True))


def recorded_bearings(street: Street, car: StreetActor, scene: SceneStage) -> Array:
    """Degrees, in its frame, toward the ego whenever a camera had it in view. Empty if it stayed far."""
    eyes = []
    for time_s in np.arange(FRAMES) / FRAME_RATE:
        pose = car.world_from_body(time_s)
        for view in (scene.view(camera, time_s) for camera in scene.camera_names):
            x, _, z = transform_points(np.linalg.inv(view.world_from_camera), pose[:3, 3])
            if (abs(x) - car.size[1]) * view.lens.fx < z * view.lens.cx:
                eyes.append(transform_points(np.linalg.inv(pose), street.ego_motion(time_s)[:3, 3]))
    x, y, _ = np.reshape(eyes, (-1, 3)).T
    return np.degrees(np.arctan2(y, x)) if (np.hypot(x, y) < NEAREST).any() else np.zeros(0)


def view_of(car: StreetActor, heading: float, time_s: float = TIME) -> View:
    """From `heading` degrees round from its nose."""
    eye = np.multiply(ORBIT, (np.cos(np.radians(heading)), np.sin(np.radians(heading)), 1))
    angles = np.arctan2(-eye[1], -eye[0]), np.arctan2(eye[2] - car.size[2] / 2, np.hypot(*eye[:2]))
    return View(
        LENS,
        car.world_from_body(time_s) @ rigid(Rotation.from_euler("ZY", angles) * FORWARD_FROM_CAMERA, eye),
    )


def score_car(
    alone: Street, car: StreetActor, bearings: Array, scene: SceneStage, time_s: float = TIME
) -> tuple[list[float], list[Array]]:
    """The least and mean IoU, and the PSNR of the car's true pixels from unseen sides; and both pictures."""
    snapshot, instance = scene.snapshot(time_s), scene.actor(name_of(car)).instance
    ours = Snapshot(tuple(part for part in snapshot.parts if part.instance == instance), snapshot.sky)
    renderer, overlaps, decibels, pictures = open_renderer("auto"), [], [], []
    for heading in HEADINGS:
        view = view_of(car, heading, time_s)
        truth, drawn = alone.look(view, time_s), renderer.render(ours, view, labels=True)
        assert drawn.instance is not None and drawn.depth is not None
        # Where a tree or a post stands before the car, the truth does not say what its outline is.
        real = truth.instances > 0
        made = (drawn.instance > 0) & (real | (truth.depth > drawn.depth - 0.3))
        overlaps.append((real & made).sum() / (real | made).sum())
        if np.abs((bearings - heading + 180) % 360 - 180).min() >= UNSEEN:
            decibels.append(psnr(truth.picture[real], drawn.rgb[real]))
        pictures.append((truth.picture, drawn.rgb))
    strips = [np.hstack(each[1::2]) for each in zip(*pictures, strict=True)]
    return [min(overlaps), float(np.mean(overlaps)), float(np.mean(decibels))], strips


def score_road(
    without: Street, car: StreetActor, scenes: list[SceneStage]
) -> tuple[list[float], Array | None]:
    """With a parked car removed: the PSNR of the road within half a metre of its box, from the drive."""
    pose = car.world_from_body(TIME)
    if not np.allclose(pose, car.world_from_body(0.0)):
        return [np.nan] * len(scenes), None
    renderer, decibels = open_renderer("auto"), []
    best: tuple[int, Array | None] = 0, None
    for time_s in np.arange(0, FRAMES, 4) / FRAME_RATE:
        for view in (scenes[0].view(camera, time_s) for camera in scenes[0].camera_names):
            if transform_points(np.linalg.inv(view.world_from_camera), pose[:3, 3])[2] < 0:
                continue
            truth = without.look(view, time_s)
            points = view.lens.rays(view.lens.pixel_centres()) * truth.depth.clip(max=1e3)[..., None]
            local = transform_points(np.linalg.inv(pose) @ view.world_from_camera, points)
            stood = (np.abs(local[..., :2]) < np.divide(car.size[:2], 2) + 0.5).all(axis=-1)
            stood &= truth.classes == Label.ROAD
            if stood.sum() >= 200:
                drawn = [renderer.render(removed(scene, car, time_s), view).rgb for scene in scenes]
                decibels.append([psnr(truth.picture[stood], each[stood]) for each in drawn])
                best = max(best, (stood.sum(), np.hstack([truth.picture, *drawn])), key=lambda pair: pair[0])
    return np.mean(decibels, axis=0).tolist() if decibels else [np.nan] * len(scenes), best[1]


def removed(scene: SceneStage, car: StreetActor, time_s: float) -> Snapshot:
    prim = scene.actor(name_of(car)).prim
    prim.SetActive(False)
    snapshot = scene.snapshot(time_s)
    prim.SetActive(True)
    return snapshot


def psnr(a: Array, b: Array) -> float:
    return float(-10 * np.log10(np.square(a / 255 - b / 255).mean()))


if __name__ == "__main__":
    main()
