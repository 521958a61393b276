"""Pictures that show whether a log's sensors and boxes agree: over its images, and from above."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

from real2sim.compute.threads import parallel_map
from real2sim.export.wires import EDGES, OUTLINE, seen, unit_wire
from real2sim.logs.model import TIME_SLACK, DriveLog, LogCamera, Track
from real2sim.scene.poses import transform_points
from real2sim.scene.road import fit_ground_plane
from real2sim.support.arrays import Array
from real2sim.support.files import atomic_output

_SHEET_WIDTH, _CAPTION, _LETTERS = 2400, 22, 14
_DOT_SPACING = 4
_NEAR, _FAR = 2.5, 70.0
"""Metres at the red and at the blue end of the returns' colours. Boxes past the second are left out."""
_DIMMED = 0.8
_NAMED_PIXELS = 26
"""A box that is lower than this has no name."""
_BOX_COLOUR, _PAPER = (255, 60, 255), (32, 32, 36)
_WIRE = unit_wire(12)
_AROUND, _MARGIN, _UNDER_TREES = 70.0, 8.0, 2.6
_PLAN_PIXELS = 1400
_TAG = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
_TRACK_COLOURS = "C0", "C2", "C3", "C4", "C6", "C9"
_MOST_NAMES = 25

SweepOf = Callable[[int], Array]
"""Gives a frame's `steady_sweep`."""


def draw_contact_sheet(log: DriveLog, frames: Sequence[int], sweep_of: SweepOf, path: Path) -> None:
    """Each camera's image in each of `frames`, of which there is at least one."""
    shots = [(camera, frame) for frame in frames for camera in log.cameras if frame in camera.images]
    cameras = len({camera.name for camera, _ in shots})
    columns = min(len(shots), 2 if cameras in (1, 2, 4) else 3)
    tiles = parallel_map(
        lambda shot: _tile(log, *shot, sweep_of(shot[1]), _SHEET_WIDTH // max(columns, 2)), shots
    )
    rows = [tiles[start : start + columns] for start in range(0, len(tiles), columns)]
    tops = np.cumsum([0, *(max(tile.height for tile in row) for row in rows)]).tolist()
    sheet = Image.new("RGB", (columns * tiles[0].width, tops[-1]), _PAPER)
    for row, top in zip(rows, tops, strict=False):
        for column, tile in enumerate(row):
            sheet.paste(tile, (column * tile.width, top))
    with atomic_output(path) as partial:
        sheet.save(partial, compress_level=3)


def _tile(log: DriveLog, camera: LogCamera, frame: int, sweep: Array, width: int) -> Image.Image:
    lens, capture = camera.lens.downscaled(camera.lens.width / width), camera.images[frame]
    picture = cv2.resize(capture.load(), (lens.width, lens.height), interpolation=cv2.INTER_AREA)

    picture = cv2.convertScaleAbs(picture, alpha=_DIMMED)
    moments = capture.time + lens.readout_seconds * np.array([-0.5, 0, 0.5])
    camera_from_world = np.linalg.inv(_pose(log, moments) @ camera.ego_from_camera)
    _dot(picture, *seen(lens, camera_from_world @ _pose(log, log.frame_times[frame]), sweep))
    wires = [
        (
            track,
            *seen(
                lens,
                camera_from_world @ track.trajectory.at(moments, extrapolate=TIME_SLACK),
                _WIRE * track.size,
            ),
        )
        for track in log.tracks
        if frame in log.frames_of(track)
    ]
    drawn = Image.fromarray(picture)
    _draw_boxes(
        drawn,
        [(track, wire) for track, wire, far in sorted(wires, key=lambda w: w[2].min()) if far.min() < _FAR],
    )
    tile = Image.new("RGB", (lens.width, lens.height + _CAPTION), _PAPER)
    tile.paste(drawn, (0, _CAPTION))
    ImageDraw.Draw(tile).text(
        (6, 3), f"{camera.name}, frame {frame}, {capture.time:z.2f} s", font_size=_LETTERS
    )
    return tile


def _draw_boxes(picture: Image.Image, wires: Sequence[tuple[Track, Array]]) -> None:
    """Names go to the earlier ones first, and never overlap."""
    pen, font, taken = ImageDraw.Draw(picture), ImageFont.load_default(_LETTERS), np.zeros((0, 4))
    names = []
    for track, wire in wires:
        if len(shown := wire[((wire > 0) & (wire < picture.size)).all(axis=1)]):
            for line in wire.reshape(len(EDGES), -1, 2):
                pen.line(line[np.isfinite(line[:, 0])].ravel().tolist(), _BOX_COLOUR)
            corner = tuple(shown.min(axis=0).clip(min=(0, _LETTERS + 4)))
            room = pen.textbbox(corner, _name(track), font, "ld")
            covers = ((taken[:, :2] < room[2:]) & (taken[:, 2:] > room[:2])).all(axis=1).any()
            if np.ptp(shown[:, 1]) > _NAMED_PIXELS and not covers:
                taken = np.vstack([taken, room])
                names.append((corner, _name(track)))
    for corner, name in names:
        pen.text(corner, name, "white", font, "ld", stroke_width=2, stroke_fill=_PAPER)


def _dot(picture: Array, positions: Array, distances: Array) -> None:
    """Only the nearest in each little square is drawn, so that the picture shows between them."""
    height, width = picture.shape[:2]
    rows = np.flatnonzero(((positions >= 0) & (positions < (width - 1, height - 1))).all(axis=1))
    rows = rows[np.argsort(distances[rows])]
    rows = rows[np.unique(positions[rows] // _DOT_SPACING @ (1, width), return_index=True)[1]]
    colours = colormaps["turbo_r"](np.log(distances[rows] / _NEAR) / np.log(_FAR / _NEAR), bytes=True)[:, :3]
    x, y = positions[rows].astype(int).T
    for right, down in np.ndindex(2, 2):
        picture[y + down, x + right] = colours


def draw_plan(log: DriveLog, frames: Sequence[int], sweep_of: SweepOf, path: Path) -> None:
    """The sweeps of `frames` from above, with the paths of the ego and of the tracks, and each first box."""
    route = _pose(log, log.frame_times)
    points = np.concatenate(
        [np.zeros((0, 3)), *(_low_points(sweep_of(frame), route[frame]) for frame in frames)]
    )
    places = np.concatenate(
        [route[:, :2, 3], np.quantile(points[:, :2], (0.002, 0.998), axis=0) if frames else route[:, :2, 3]]
    )
    low, high = places.min(axis=0) - _MARGIN, places.max(axis=0) + _MARGIN
    figure = Figure(
        figsize=(13, np.clip(13 * (high - low)[1] / (high - low)[0], 4, 16)), layout="constrained"
    )
    axes = figure.subplots()
    cell = (high - low).max() / _PLAN_PIXELS
    heights = np.full(np.ceil((high - low) / cell).astype(int), np.nan)
    cells = ((points[:, :2] - low) // cell).astype(int)
    inside = ((cells >= 0) & (cells < heights.shape)).all(axis=1)
    np.fmax.at(heights, tuple(cells[inside].T), points[inside, 2])
    extent = (low[0], high[0], low[1], high[1])
    axes.imshow(heights.T, "Greys", origin="lower", extent=extent, vmin=-0.7, vmax=1.5, interpolation="none")
    axes.plot(*route[:, :2, 3].T, ".-", color="#d9590b", markersize=4, label="the ego, frame by frame")
    for camera in log.cameras:
        pose = route[0] @ camera.ego_from_camera
        axes.arrow(*pose[:2, 3], *(3 * pose[:2, 2]), color="#d9590b", head_width=0.4, linewidth=0.6)

    paths = {t: t.trajectory.at(log.frame_times[log.frames_of(t)]) for t in log.tracks if log.frames_of(t)}
    nearest = {
        t: np.linalg.norm((poses - route[log.frames_of(t)])[:, :2, 3], axis=1).min()
        for t, poses in paths.items()
    }
    for rank, track in enumerate(sorted(paths, key=nearest.__getitem__)):
        poses, colour = paths[track], _TRACK_COLOURS[rank % len(_TRACK_COLOURS)]
        outline = OUTLINE * track.size[:2] @ poses[0, :2, :2].T + poses[0, :2, 3]
        axes.plot(*poses[:, :2, 3].T, color=colour, linewidth=0.8)
        axes.plot(*outline.T, color=colour, linewidth=1.1)
        if rank < _MOST_NAMES:
            x, y = outline[outline[:, 1].argmax()]
            axes.text(x, y + 0.3, _name(track), color=colour, size=8, clip_on=True, bbox=_TAG)
    axes.set(xlabel="x (m)", ylabel="y (m)", xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect=1)
    axes.grid(alpha=0.25)
    axes.legend(loc="upper right")
    with atomic_output(path) as partial:
        figure.savefig(partial, dpi=125)


def _low_points(sweep: Array, world_from_ego: Array) -> Array:
    """[N, 3] x and y in the world and the height over the road, of those near by and under the trees."""
    sweep = sweep[np.linalg.norm(sweep, axis=1) < _AROUND]
    road = fit_ground_plane(sweep, (0, 0), radius=_AROUND / 3)
    heights = sweep[:, 2] - (road.height(sweep[:, :2]) if road else 0)
    return np.column_stack([transform_points(world_from_ego, sweep)[:, :2], heights])[heights < _UNDER_TREES]


def _pose(log: DriveLog, time: float | Array) -> Array:
    return log.ego.at(time, extrapolate=TIME_SLACK)


def _name(track: Track) -> str:
    return f"{track.label} {track.id[:8]}"
