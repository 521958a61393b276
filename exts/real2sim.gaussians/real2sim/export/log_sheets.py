"""Pictures that show whether a log's sensors and boxes agree: over its images, and from above."""

from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

from real2sim.compute.threads import parallel_map
from real2sim.logs.model import TIME_SLACK, DriveLog, LogCamera, Track
from real2sim.scene.lenses import Lens
from real2sim.scene.model import BOX_CORNERS
from real2sim.scene.poses import transform_points
from real2sim.scene.road import fit_ground_plane
from real2sim.support.arrays import Array
from real2sim.support.files import atomic_output

_SHEET_WIDTH, _CAPTION = 2400, 22
_NEAR, _FAR = 2.5, 70.0
"""Metres at the red and at the blue end of the returns' colours."""
_DIMMED = 0.8
_NAMED_PIXELS = 26
"""A box that is lower than this has no name."""
_BOX_COLOUR, _PAPER = (255, 60, 255), (32, 32, 36)
_EDGES = np.array(
    [pair for pair in combinations(BOX_CORNERS, 2) if np.count_nonzero(pair[0] - pair[1]) == 1]
    + [((0.5, -0.5, 0), (0.5, 0.5, 1)), ((0.5, 0.5, 0), (0.5, -0.5, 1))]
)
"""[14, 2, 3] of a unit box, with a cross on its front."""
_WIRE = _EDGES[:, :1] + np.linspace(0, 1, 13)[:, None] * (_EDGES[:, 1:] - _EDGES[:, :1])
_OUTLINE = np.array([(0, 0), (1, 0), (1, 1), (-1, 1), (-1, -1), (1, -1), (1, 0)]) / 2
_AROUND, _MARGIN, _UNDER_TREES = 70.0, 8.0, 2.6
_PLAN_PIXELS = 1400
_TAG = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
_MOST_NAMES = 40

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

    def seen(points_at: Callable[[float], Array]) -> tuple[Array, Array]:
        """Image positions [N, 2], NaN where the lens has none, and the distances [N] of moving points."""
        first, middle, last = (
            transform_points(np.linalg.inv(_pose(log, time) @ camera.ego_from_camera), points_at(time))
            for time in capture.time + lens.readout_seconds * np.array([-0.5, 0, 0.5])
        )
        shares = np.nan_to_num(lens.delays(_positions(lens, middle))) / (lens.readout_seconds or np.inf)
        return _positions(lens, middle + shares[:, None] * (last - first)), np.linalg.norm(middle, axis=1)

    in_world = transform_points(_pose(log, log.frame_times[frame]), sweep)
    picture = cv2.convertScaleAbs(picture, alpha=_DIMMED)
    _dot(picture, *seen(lambda _: in_world))
    tile = Image.new("RGB", (lens.width, lens.height + _CAPTION), _PAPER)
    drawn, font = Image.fromarray(picture), ImageFont.load_default(14)
    pen = ImageDraw.Draw(drawn)
    for track in (track for track in log.tracks if frame in log.frames_of(track)):
        wire = (_WIRE * track.size).reshape(-1, 3)
        lines = seen(lambda t: transform_points(track.trajectory.at(t, extrapolate=TIME_SLACK), wire))[0]  # noqa: B023
        shown = lines[((lines > 0) & (lines < drawn.size)).all(axis=1)]
        for line in lines.reshape(len(_WIRE), -1, 2) if len(shown) else ():
            pen.line(line[np.isfinite(line[:, 0])].ravel().tolist(), _BOX_COLOUR)
        if len(shown) and np.ptp(shown[:, 1]) > _NAMED_PIXELS:
            pen.text(
                tuple(shown.min(axis=0)),
                _name(track),
                "white",
                font,
                "ld",
                stroke_width=2,
                stroke_fill=_PAPER,
            )
    tile.paste(drawn, (0, _CAPTION))
    ImageDraw.Draw(tile).text((6, 3), f"{camera.name}, frame {frame}, {capture.time:z.2f} s", font=font)
    return tile


def _positions(lens: Lens, points: Array) -> Array:
    ahead = lens.depths(points) > 0.2
    if lens.bends:
        ahead[ahead] = lens.bounded(points[ahead])[1] <= 1
    positions = np.full((len(points), 2), np.nan)
    positions[ahead] = lens.project(points[ahead])
    return positions


def _dot(picture: Array, positions: Array, distances: Array) -> None:
    """Nearer dots lie on top. They are smaller where they would hide the picture."""
    height, width = picture.shape[:2]
    rows = np.flatnonzero(((positions >= 0) & (positions < (width - 1, height - 1))).all(axis=1))
    rows = rows[np.argsort(-distances[rows])]
    colours = colormaps["turbo_r"](np.log(distances[rows] / _NEAR) / np.log(_FAR / _NEAR), bytes=True)[:, :3]
    x, y = positions[rows].astype(int).T
    for right, down in np.ndindex((1, 1) if 12 * len(rows) > width * height else (2, 2)):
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

    tracks = [track for track in log.tracks if log.frames_of(track)]
    tracks.sort(
        key=lambda track: -track.size[0] - np.ptp(track.trajectory.world_from_body[:, :2, 3], axis=0).sum()
    )
    for rank, track in enumerate(tracks):
        poses, colour = (
            track.trajectory.at(log.frame_times[log.frames_of(track)]),
            f"C{(0, 2, 3, 4, 6, 9)[rank % 6]}",
        )
        axes.plot(*poses[:, :2, 3].T, color=colour, linewidth=0.8)
        axes.plot(
            *(_OUTLINE * track.size[:2] @ poses[0, :2, :2].T + poses[0, :2, 3]).T, color=colour, linewidth=1.1
        )
        if rank < _MOST_NAMES:
            axes.text(
                *(poses[0, :2, 3] + (1.2, 1.2)), _name(track), color=colour, size=8, clip_on=True, bbox=_TAG
            )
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
