"""Vehicles that stand still: the groups of returns that a bodywork explains, and no ray passes through."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from real2sim.compute.threads import parallel_map
from real2sim.logs.model import Track
from real2sim.scene.poses import Trajectory, transform_points
from real2sim.scene.vehicles.bodywork import Bodywork, styles_of
from real2sim.scene.vehicles.fitting import Clues, fit_bodywork, likely_shapes
from real2sim.scene.vehicles.surface import Faces
from real2sim.support.arrays import Array
from real2sim.tracking.boxing import extents, level_poses, squaring_turn, turned, vehicle_box
from real2sim.tracking.grouping import groups_of, rows_by_group, thinned
from real2sim.tracking.scans import Scan

_VOXEL = 0.1
_GAPS = 1.0, 0.6, 0.35, 0.22
"""Metres. A group that is no vehicle is divided at the next, which parts a car from a hedge or a post."""
_LEAST_POINTS = 30
_HEIGHTS, _HIGHEST_FOOT = (1.15, 3.9), 0.8
_LONGEST, _WIDEST, _NARROWEST_END = 13.5, 2.9, 1.3
_QUARTER_TURN = np.radians(np.arange(0, 90, 1.5))
_FITTED = 300
_WITNESSES = 12
DEBUG = []


@dataclass(frozen=True, eq=False)
class _Candidate:
    label: str
    body: Bodywork
    place: Array
    heading: float
    cost: float
    gaps: Array
    """[N] metres from the bodywork out to its returns."""
    local: Array


def find_parked(scans: Sequence[Scan]) -> list[Track]:
    """Without ids, among the returns that no mover has claimed. Each has one pose."""
    points, seen_in = _still_points(scans)
    eyes = np.array([scan.horizon.eye[:2] for scan in scans])
    tree = KDTree(points[:, :2], balanced_tree=False)

    def search(rows: Array, gaps: Sequence[float]) -> Iterator[Track]:
        witnesses = np.unique(seen_in[rows])
        if track := _vehicle(
            points[rows], eyes[witnesses], [scans[index] for index in witnesses], points, tree
        ):
            yield track
        elif gaps:
            parts = divided(rows, gaps[0])
            while len(parts) == 1 and len(parts[0]) > 0.95 * len(rows) and len(gaps := gaps[1:]):
                parts = divided(rows, gaps[0])
            for part in parts if gaps else ():
                yield from search(part, gaps[1:])

    def divided(rows: Array, gap: float) -> list[Array]:
        parts = rows_by_group(groups_of(points[rows], np.full(len(rows), gap)))
        return [rows[part] for part in parts if len(part) >= _LEAST_POINTS]

    found = parallel_map(
        lambda rows: list(search(rows, _GAPS[1:])), divided(np.arange(len(points)), _GAPS[0])
    )
    return [track for tracks in found for track in tracks]


def _still_points(scans: Sequence[Scan]) -> tuple[Array, Array]:
    """[N, 3] one for each voxel, and the scan [N] that each is from."""
    clouds = [scan.points[scan.free & ~scan.fleeting] for scan in scans]
    points, seen_in = np.concatenate(clouds), np.repeat(np.arange(len(scans)), [len(each) for each in clouds])
    rows = thinned(points, _VOXEL)
    return points[rows], seen_in[rows]


def _vehicle(points: Array, eyes: Array, scans: Sequence[Scan], others, tree) -> Track | None:
    low, high = extents(points)
    if not (_HEIGHTS[0] < high[2] < _HEIGHTS[1] and low[2] < _HIGHEST_FOOT and max(high - low) < _LONGEST):
        return None
    middle = np.append((low + high)[:2] / 2, 0)
    turn = squaring_turn(points[:, :2] - middle[:2], _QUARTER_TURN)
    candidates = [
        candidate
        for heading in (turn, turn + np.pi / 2)
        for candidate in _fitted(points - middle, eyes - middle[:2], heading)
    ]
    if not candidates:
        return None
    best = min(candidates, key=lambda candidate: candidate.cost)
    place = best.place + middle[:2]
    nearest = scans[int(np.linalg.norm(eyes - place, axis=1).argmin())]
    pose = level_poses(place[None], np.array([best.heading]))[0]
    track = Track("", best.label, best.body.size, Trajectory(np.array([nearest.time]), pose[None]))
    body = best.body
    core = np.stack(
        np.meshgrid(
            np.linspace(-0.4, 0.4, 9) * body.length, np.linspace(-0.3, 0.3, 4) * body.width, [0.55, 0.75]
        ),
        -1,
    ).reshape(-1, 3)
    halo = np.stack(
        np.meshgrid(
            np.linspace(-0.4, 0.4, 9) * body.length, np.linspace(-0.3, 0.3, 4) * body.width, [0.55, 0.75]
        ),
        -1,
    ).reshape(-1, 3)
    through = np.mean(
        [
            s.horizon.sees_through(transform_points(pose, core) + (0, 0, s.road.height(place)[0]))
            for s in scans[:: 1 + len(scans) // _WITNESSES]
        ],
        axis=0,
    )
    near = others[tree.query_ball_point(place, body.length / 2 + 1.5)]
    near = turned(near - np.append(place, 0), -best.heading)
    g = Faces(body, *near.T.astype(np.float32)).whole
    ext = np.subtract(*extents(best.local)[::-1])
    f = dict(
        n=len(points),
        on=(np.abs(best.gaps) < 0.1).mean(),
        med=np.median(np.abs(best.gaps)),
        out=(best.gaps > 0.15).mean(),
        deep=(best.gaps < -0.25).mean(),
        through=(through > 0.3).mean(),
        shell=((g > 0.15) & (g < 0.6)).sum() / len(points),
        cost=best.cost,
        ex=ext[0],
        ey=ext[1],
        dist=np.linalg.norm(eyes - place, axis=1).min(),
    )
    ok = f["on"] > 0.6 and f["out"] < 0.08 and f["through"] < 0.1 and min(ext[:2]) > 0.45 and f["shell"] < 0.2
    DEBUG.append((track, f, ok, best.local))
    return track if ok else None


def _fitted(points: Array, eyes: Array, heading: float) -> Iterator[_Candidate]:
    """The likely bodyworks along `heading`, facing either way."""
    local = turned(points, -heading)
    length, width, _ = np.subtract(*extents(local)[::-1])
    if width > _WIDEST or (width < _NARROWEST_END and length < 2 * _NARROWEST_END):
        return
    box = vehicle_box(local, turned(eyes, -heading))
    local = local[:: 1 + len(local) // _FITTED] - (*box.centre, 0)
    for facing in (0.0, np.pi):
        clues = Clues(box.size, turned(local, facing), np.zeros((0, 2, 3)))
        for usual in likely_shapes(styles_of(box.label), clues)[:2]:
            fit = fit_bodywork(clues, usual, rough=True)
            on_body = transform_points(np.linalg.inv(fit.box_from_body), clues.returns)
            gaps = Faces(fit.body, *on_body.T.astype(np.float32)).whole
            place = turned(box.centre + turned(fit.box_from_body[:2, 3], facing), heading)
            turn = heading + facing + np.arctan2(fit.box_from_body[1, 0], fit.box_from_body[0, 0])
            yield _Candidate(box.label, fit.body, place, float(turn), fit.cost, gaps, on_body)
