"""The bodywork that best explains a vehicle's box, its LiDAR returns and its outlines."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from real2sim.scene.poses import rigid
from real2sim.scene.vehicles.bodywork import MEASURES, USUAL, Bodywork, Style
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
    "luggage": (0.1, 0.3, 2.0),
    "luggage_width": (0.25, 0.4, 1.6),
    "luggage_ahead": (0.4, 0.8, 1.6),
    "luggage_behind": (0.25, 0.3, 4.0),
}
_TRUCK_SPREAD = {"roof": 0.3, "boot": 0.4, "bonnet": 0.25, "nose": 0.15, "belt": 0.12, "back": 0.01}
_TYPICAL_SIZE = np.array([0.12, 0.12, 0.08])
"""The spread of the logarithm of size within one style. Trucks and buses vary three times as much."""
_MAY_CARRY, _LADEN_ODDNESS = (Style.HATCHBACK, Style.SEDAN, Style.SUV, Style.VAN), 6.0
_MOST_SHAPES, _TOO_ODD = 6, 14.0
_UNKNOWNS = len(_POSE_SPREAD) + len(_SIZE_SPREAD) + len(_SPREAD)

_TOLERANCES = (0.3, 0.2, 0.12, 0.08, 0.05, 0.04, 0.04)
"""Metres from the surface at which a point counts half, step by step. Glass lets returns come from within."""
_ENOUGH_RETURNS, _LEAST_FILLED = 30, 0.75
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

    @property
    def filled(self) -> float:
        """The share of its box that the returns reach, along the axis where that is most."""
        if len(self.returns) < _ENOUGH_RETURNS:
            return 1.0
        reach = np.quantile(np.abs(self.returns) * (2, 2, 1) / self.size, 0.98, axis=0)
        return float(np.clip(reach.max(), _LEAST_FILLED, 1))


@dataclass(frozen=True, eq=False)
class Fit:
    usual: Bodywork
    """What it began as."""
    body: Bodywork
    box_from_body: Array
    cost: float
    """The negative logarithm of its likelihood, up to a constant."""


def likely_shapes(styles: tuple[Style, ...], clues: Clues) -> list[Bodywork]:
    """The usual shapes of `styles`, bare and with luggage, that are at all likely to be of such a size."""
    shapes = [USUAL[style] for style in styles]
    shapes += [shape.laden() for shape in shapes if shape.style in _MAY_CARRY]
    oddness = np.array(
        [min(_oddness(shape, np.multiply(clues.size, k)) for k in (1, clues.filled)) for shape in shapes]
    )
    return [shapes[k] for k in np.argsort(oddness)[:_MOST_SHAPES] if oddness[k] < oddness.min() + _TOO_ODD]


def fit_bodywork(clues: Clues, usual: Bodywork, *, rough: bool = False) -> Fit:
    """Gauss-Newton with a Cauchy loss, from the `usual` shape at the size of the box."""
    unknowns = np.zeros(_UNKNOWNS)
    # From within a shape that is too large, returns would be drawn to the wrong faces.
    unknowns[len(_POSE_SPREAD)] = np.log(clues.filled) / _SIZE_SPREAD[0]
    nudged = np.vstack([np.zeros(_UNKNOWNS), _NUDGE * np.eye(_UNKNOWNS)])
    for tolerance in _TOLERANCES[:: 1 + rough]:
        points, shares = _witnesses(clues, usual, unknowns)
        gaps = _gaps(clues, usual, unknowns + nudged, points)
        slopes = (gaps[1:] - gaps[0]) / _NUDGE
        weighted = slopes * shares / (1 + np.square(gaps[0] / tolerance)) / max(_NOISE, tolerance / 2) ** 2
        unknowns -= np.linalg.solve(weighted @ slopes.T + np.eye(_UNKNOWNS), weighted @ gaps[0] + unknowns)

    points, shares = _witnesses(clues, usual, unknowns)
    misfit = shares @ np.log1p(np.square(_gaps(clues, usual, unknowns[None], points)[0] / _NOISE))
    shapes, poses = _shapes(clues, usual, unknowns[None])
    body = Bodywork(usual.style, *(getattr(shapes, name).item() for name in MEASURES))
    return Fit(usual, body, poses[0], float(misfit + unknowns @ unknowns + _oddness(usual, body.size)) / 2)


def _oddness(usual: Bodywork, size: ArrayLike) -> float:
    """Twice the negative logarithm of how often a vehicle of that shape and size is met."""
    spread = _TYPICAL_SIZE * (3 if usual.style in (Style.TRUCK, Style.BUS) else 1)
    off = np.log(np.divide(size, usual.size)) / spread
    return float(off @ off + 2 * np.log(spread).sum() + _LADEN_ODDNESS * bool(usual.luggage))


def _shapes(clues: Clues, usual: Bodywork, unknowns: Array) -> tuple[Bodywork, Array]:
    """For K rows of unknowns: a bodywork whose measures are [K, 1], and `box_from_body` [K, 4, 4]."""
    pose, size, measures = np.split(unknowns, np.cumsum([len(_POSE_SPREAD), len(_SIZE_SPREAD)]), axis=1)
    pose, size = pose * _POSE_SPREAD, size * _SIZE_SPREAD
    sized = usual.resized(*(clues.size * np.exp(size[:, :1] + size[:, 1:])).T)
    values = {name: getattr(sized, name) + np.zeros(len(unknowns)) for name in MEASURES}
    for (name, (spread, least, most)), change in zip(_SPREAD.items(), measures.T, strict=True):
        spread = _TRUCK_SPREAD.get(name, spread) if usual.style is Style.TRUCK else spread
        values[name] = np.clip(values[name] + spread * change, least * values[name], most * values[name])
    values["roof"] += sized.luggage - values["luggage"]
    values["belt"] = np.minimum(values["belt"], 0.8 * values["roof"])
    values["nose"] = np.minimum(values["nose"], values["belt"])
    values["boot"] = np.minimum(values["boot"], 0.8 * values["length"] - values["bonnet"])
    body = Bodywork(usual.style, *(value[:, None].astype(np.float32) for value in values.values()))
    return body, rigid(Rotation.from_rotvec(pose[:, 3:]), pose[:, :3])


def _gaps(clues: Clues, usual: Bodywork, unknowns: Array, points: Array) -> Array:
    """[K, N] metres from each shape's surface out to `points` [N, 3]."""
    body, poses = _shapes(clues, usual, unknowns)
    local = poses[:, :3, :3].mT @ (points.T - poses[:, :3, 3:])
    return Faces(body, *local.swapaxes(0, 1).astype(np.float32)).whole


def _witnesses(clues: Clues, usual: Bodywork, unknowns: Array) -> tuple[Array, Array]:
    """The points [N, 3] that should lie on the surface, and how much each counts [N].

    A ray's is where it comes nearest. Low down, an outline is as likely to be the shadow's.
    """
    origins, directions = clues.rays[:, 0], clues.rays[:, 1]
    grazes = origins
    if len(origins):
        middles, spans = -np.einsum("ij,ij->i", origins, directions), np.abs(directions) @ clues.size
        reaches = middles[:, None] + spans[:, None] * _ALONG_RAY
        along = origins[:, None] + reaches[..., None] * directions[:, None]
        gaps = _gaps(clues, usual, unknowns[None], along.reshape(-1, 3)).reshape(reaches.shape)
        grazes = along[np.arange(len(along)), gaps.argmin(axis=1)]
        grazes = grazes[grazes[:, 2] > 0.3 * clues.size[2]]
    shares = [
        np.full(len(each), min(1.0, most / max(len(each), 1)))
        for each, most in ((clues.returns, _INDEPENDENT_RETURNS), (grazes, _INDEPENDENT_RAYS))
    ]
    return np.concatenate([clues.returns, grazes]), np.concatenate(shares)
