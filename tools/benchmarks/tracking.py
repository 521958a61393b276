"""Tracks found from the LiDAR against a log's labels, and a scene made with each.

python -m tools.benchmarks.tracking LOG... [--steps N -o DIR]
"""

import argparse
import time
from pathlib import Path

import numpy as np

from real2sim import evaluate_scene, read_log, reconstruct_scene
from real2sim.logs.model import DriveLog, Track
from real2sim.reconstruct.recording import held_out_frames
from real2sim.scene.vehicles.bodywork import is_vehicle
from real2sim.tracking.finding import find_tracks
from tools.benchmarks.track_scores import CLOSE, false_tracks, matches, moves

HOLDOUT = 4
NEAR = 40.0


def score_tracks(log: DriveLog) -> None:
    frames, began = range(len(log.frame_times)), time.perf_counter()
    found = find_tracks(log, frames, held_out_frames(frames, HOLDOUT))
    print(f"{log.path}: {len(found)} tracks in {len(frames)} frames, in {time.perf_counter() - began:.1f} s")
    scores = matches(log, found)
    for match in (match for match in scores if match.found and any(map(moves, match.found))):
        names = " and ".join(track.label for track in match.found)
        print(
            f"  {match.label.label} {match.label.id}, as {names}: within {CLOSE} m "
            f"in {match.share:.0%} of its frames, {np.median(match.misses):.2f} m at the median"
        )
    near = [m for m in scores if is_vehicle(m.label.label) and _nearest(log, m.label) < NEAR]
    misses = [np.median(match.misses) for match in near if match.found]
    false = [moves(track) for track in false_tracks(log, found)]
    print(
        f"  vehicles within {NEAR:.0f} m: {len(misses)} of {len(near)}, "
        f"{np.median(misses or np.nan):.2f} m off at the median\n"
        f"  on no label: {sum(false)} moving, {len(false) - sum(false)} standing"
    )


def _nearest(log: DriveLog, track: Track) -> float:
    times = log.frame_times[log.frames_of(track)]
    return float(np.linalg.norm((track.trajectory.at(times) - log.ego.at(times))[:, :3, 3], axis=1).min())


def score_scenes(log: Path, steps: int, folder: Path) -> None:
    for name, ignore in (("labels", False), ("found", True)):
        scene = folder / f"{log.name}-{name}.usdz"
        reconstruct_scene(log, scene, steps=steps, holdout=HOLDOUT, ignore_tracks=ignore)
        print(f"  held-out PSNR with the {name}: {evaluate_scene(scene, log).psnr:.2f} dB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+")
    parser.add_argument("--steps", type=int, help="Also reconstruct each log twice, for this many steps.")
    parser.add_argument("-o", "--output", type=Path, default=Path("out/tracking"))
    arguments = parser.parse_args()
    for log in arguments.logs:
        score_tracks(read_log(log))
        if arguments.steps:
            score_scenes(log, arguments.steps, arguments.output)


if __name__ == "__main__":
    main()
