"""The bodywork that best explains a vehicle's box, its LiDAR returns and its outlines."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.poses import rigid
from real2sim.scene.vehicles.bodywork import USUAL, Bodywork, Style
from real2sim.scene.vehicles.surface import Faces
from real2sim.support.arrays import Array

# The unknowns are counted in standard deviations, so that the prior on each is its square.
_POSE_SPREAD = np.array([0.09, 0.06, 0.03, 0.01, 0.01, 0.03])
"""Metres along, and radians about, x, y and z."""
_SIZE_SPREAD = np.array([0.07, 0.025, 0.03, 0.035])
"""Of the logarithm of the box's scale as a whole, and of its length, width and height."""
_SPREAD = {
    # Metres, and the least and most as multiples of the usual value.
    "belt": (0.05, 0.8, 1.15),
    "nose": (0.06, 0.6, 1.25),
    "deck": (0.06, 0.85, 1.15),
    "clearance": (0.03, 0.6, 1.6),
    "bonnet": (0.15, 0.1, 1.7),
    "screen": (0.1, 0.3, 1.6),
    "boot": (0.12, 0.0, 3.0),
    "back": (0.14, 0.1, 2.4),
    "lean": (0.04, 0.0, 2.0),
    "crown": (0.03, 0.0, 5.0),
    "sweep": (0.06, 0.2, 1.8),
    "rounding": (0.04, 0.5, 1.8),
    "roof": (0.001, 0.7, 1.17),
}
_TRUCK_SPREAD = {"roof": 0.3, "boot": 0.4, "bonnet": 0.25, "nose": 0.15, "belt": 0.12, "back": 0.01}
_TYPICAL_SIZE = np.array([0.12, 0.12, 0.08])
"""The spread of the logarithm of size within one style. Trucks and buses vary three times as much."""
_UNKNOWNS = len(_POSE_SPREAD) + len(_SIZE_SPREAD) + len(_SPREAD)

_TOLERANCES = (0.3, 0.2, 0.12, 0.08, 0.05, 0.04, 0.04, 0.04)
"""Metres from the surface at which a point counts half, step by step. Glass lets returns come from within."""
_NOISE = 0.04
_INDEPENDENT_RETURNS, _INDEPENDENT_RAYS = 150, 40
"""Their errors are shared, so any number of them count as no more than these."""
_ALONG_RAY = np.linspace(-0.55, 0.55, 21)
_NUDGE = 0.02


@dataclass(frozen=True, eq=False)
class Clues:
    """In the frame of the vehicle's box, stood on the road."""

    size: tuple[float, float, float]
    returns: Array
    """[N, 3]."""
    rays: Array
    """[R, 2, 3] the origin and unit direction of lines of sight that graze it."""


@dataclass(frozen=True, eq=False)
class Fit:
    body: Bodywork
    box_from_body: Array
    cost: float
    """The negative logarithm of its likelihood, up to a constant."""


def fit_bodywork(clues: Clues, style: Style) -> Fit:
    """Gauss-Newton with a Cauchy loss, from the style's usual shape at the size of the box."""
    unknowns = np.zeros(_UNKNOWNS)
    nudged = np.vstack([np.zeros(_UNKNOWNS), _NUDGE * np.eye(_UNKNOWNS)])
    for tolerance in _TOLERANCES:
        points, shares = _witnesses(clues, style, unknowns)
        gaps = _gaps(clues, style, unknowns + nudged, points)
        slopes = (gaps[1:] - gaps[0]) / _NUDGE
        weighted = slopes * shares / (1 + np.square(gaps[0] / tolerance)) / max(_NOISE, tolerance / 2) ** 2
        unknowns -= np.linalg.solve(weighted @ slopes.T + np.eye(_UNKNOWNS), weighted @ gaps[0] + unknowns)

    points, shares = _witnesses(clues, style, unknowns)
    misfit = shares @ np.log1p(np.square(_gaps(clues, style, unknowns[None], points)[0] / _NOISE))
    body, poses = _shapes(clues, style, unknowns[None])
    body = replace(body, **{k: float(np.ravel(v)[0]) for k, v in vars(body).items() if k != "style"})  # type: ignore[arg-type]
    spread = _TYPICAL_SIZE * (3 if style in (Style.TRUCK, Style.BUS) else 1)
    oddness = (
        np.square(np.log(np.divide(body.size, USUAL[style].size)) / spread).sum() + 2 * np.log(spread).sum()
    )
    return Fit(body, poses[0], float(misfit + unknowns @ unknowns + oddness) / 2)


def _shapes(clues: Clues, style: Style, unknowns: Array) -> tuple[Bodywork, Array]:
    """For K rows of unknowns: a bodywork whose measures are [K, 1], and `box_from_body` [K, 4, 4]."""
    pose, size, measures = np.split(unknowns, np.cumsum([len(_POSE_SPREAD), len(_SIZE_SPREAD)]), axis=1)
    pose, size = pose * _POSE_SPREAD, size * _SIZE_SPREAD
    bodies = [USUAL[style].resized(*row) for row in clues.size * np.exp(size[:, :1] + size[:, 1:])]
    values = {
        name: np.array([getattr(b, name) for b in bodies]) for name in vars(bodies[0]) if name != "style"
    }
    for (name, (spread, least, most)), change in zip(_SPREAD.items(), measures.T, strict=True):
        spread = _TRUCK_SPREAD.get(name, spread) if style is Style.TRUCK else spread
        values[name] = np.clip(values[name] + spread * change, least * values[name], most * values[name])
    values["belt"] = np.minimum(values["belt"], 0.8 * values["roof"])
    values["nose"] = np.minimum(values["nose"], values["belt"])
    values["boot"] = np.minimum(values["boot"], 0.8 * values["length"] - values["bonnet"])
    columns = {name: value[:, None].astype(np.float32) for name, value in values.items()}
    return Bodywork(style, **columns), rigid(Rotation.from_rotvec(pose[:, 3:]), pose[:, :3])  # type: ignore[arg-type]


def _gaps(clues: Clues, style: Style, unknowns: Array, points: Array) -> Array:
    """[K, N] metres from each shape's surface out to `points` [N, 3]."""
    body, poses = _shapes(clues, style, unknowns)
    local = poses[:, :3, :3].mT @ (points.T - poses[:, :3, 3:])
    return Faces(body, *local.swapaxes(0, 1).astype(np.float32)).whole


def _witnesses(clues: Clues, style: Style, unknowns: Array) -> tuple[Array, Array]:
    """The points [N, 3] that should lie on the surface, and how much each counts [N].

    A ray's is where it comes nearest. Low down, an outline is as likely to be the shadow's.
    """
    origins, directions = clues.rays[:, 0], clues.rays[:, 1]
    middles = -np.einsum("ij,ij->i", origins, directions)
    spans = np.abs(directions) @ clues.size
    along = (
        origins[:, None] + (middles[:, None] + spans[:, None] * _ALONG_RAY)[..., None] * directions[:, None]
    )
    gaps = _gaps(clues, style, unknowns[None], along.reshape(-1, 3)).reshape(along.shape[:2])
    grazes = along[np.arange(len(along)), gaps.argmin(axis=1)]
    grazes = grazes[grazes[:, 2] > 0.3 * clues.size[2]]
    shares = [
        np.full(len(each), min(1.0, most / max(len(each), 1)))
        for each, most in ((clues.returns, _INDEPENDENT_RETURNS), (grazes, _INDEPENDENT_RAYS))
    ]
    return np.concatenate([clues.returns, grazes]), np.concatenate(shares)
