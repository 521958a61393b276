"""PlayCanvas's SOG, versions 1 and 2: an index, and WebP images that hold a Gaussian in each pixel."""

import io
import math
import warnings
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from PIL import Image
from pydantic import Field, NonNegativeInt
from scipy.special import expit

from real2sim.assets.bundle import Bundle
from real2sim.assets.reading import check_count, check_expansion
from real2sim.assets.splats import SOG_INDEX, SplatFile, sound_file
from real2sim.assets.splats.spz import with_largest
from real2sim.scene.gaussians import Gaussians
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.parsing import Record, parsed

_PALETTE_COLUMNS = 64
_HIGHER_TERMS = (3, 8, 15)
_FIRST_TAG = 252
"""A quaternion's alpha is this, plus the index of its largest component."""
_LEAST_BYTES = 20
"""That each Gaussian takes in the decoded images."""


class _Attribute(Record):
    files: Annotated[list[str], Field(min_length=1, max_length=2)]
    shape: list[NonNegativeInt] = Field(default_factory=list)
    mins: list[float] | float | None = None
    maxs: list[float] | float | None = None
    codebook: Annotated[list[float | None], Field(max_length=256)] | None = None
    """Version 2 has these in place of most ranges. JavaScript writes null for what is not finite."""


class _Index(Record):
    version: Literal[1, 2] = 1
    count: NonNegativeInt | None = None
    means: _Attribute
    scales: _Attribute
    quats: _Attribute
    sh0: _Attribute
    higher: _Attribute | None = Field(None, alias="shN")


def read_sog(path: Path) -> SplatFile:
    zipped = path.suffix.lower() == ".sog"
    bundle = Bundle(path, zipped=zipped)
    text = bundle.read(SOG_INDEX) if zipped else path.read_bytes()
    index = parsed(text, _Index, f"{path}: is no valid SOG")
    images = _Images(bundle, index)
    low, high = (images.rows(index.means, which)[:, :3] for which in (0, 1))
    logarithms = _ranged((low + 256.0 * high) / 65535, index.means, path)
    quaternions, colours = images.rows(index.quats), images.rows(index.sh0)
    tags = quaternions[:, 3].astype(int) - _FIRST_TAG
    three = (quaternions[:, :3] / np.float32(255) - 0.5) * math.sqrt(2) * (tags >= 0)[:, None]
    first = _values(colours, index.sh0, path)
    harmonics = first[:, None, :3]
    if index.higher:
        harmonics = np.concatenate([harmonics, _higher_terms(images, index.higher, path)], axis=1)
    raw = Gaussians(
        (np.sign(logarithms) * np.expm1(np.abs(logarithms))).astype(np.float32),
        np.exp(_values(images.rows(index.scales)[:, :3], index.scales, path)),
        with_largest(three, tags.clip(min=0)),
        expit(first[:, 3]) if index.version == 1 else colours[:, 3] / np.float32(255),
        harmonics,
    )
    return sound_file(raw, None, path)


class _Images:
    def __init__(self, bundle: Bundle, index: _Index) -> None:
        self._bundle = bundle
        self._count = next(iter(index.means.shape), 0) if index.count is None else index.count
        attributes = filter(None, (index.means, index.scales, index.quats, index.sh0, index.higher))
        self._packed_bytes = sum(map(bundle.size, {name for each in attributes for name in each.files}))
        check_count(self._count, bundle.path)
        check_expansion(self._count * _LEAST_BYTES, self._packed_bytes, bundle.path)

    def pixels(self, attribute: _Attribute, which: int) -> Array:
        """[H, W, 4] bytes."""
        if which >= len(attribute.files):
            raise InputError(f"{self._bundle.path}: lists {attribute.files[0]!r} without its second image")
        where = f"{self._bundle.path}: {attribute.files[which]!r}"
        data = io.BytesIO(self._bundle.read(attribute.files[which]))
        try:
            with (
                warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
                Image.open(data, formats=("WEBP", "PNG")) as image,
            ):
                check_expansion(4 * image.width * image.height, self._packed_bytes, where)
                return np.asarray(image.convert("RGBA"))
        except (OSError, EOFError, SyntaxError, Image.DecompressionBombError):
            raise InputError(f"{where} is not a whole WebP image of a size that can be read") from None

    def rows(self, attribute: _Attribute, which: int = 0) -> Array:
        """[N, 4] bytes."""
        if len(rows := self.pixels(attribute, which).reshape(-1, 4)) < self._count:
            raise InputError(
                f"{self._bundle.path}: {attribute.files[which]!r} has {len(rows):,} pixels "
                f"for {self._count:,} Gaussians"
            )
        return rows[: self._count]


def _higher_terms(images: _Images, attribute: _Attribute, path: Path) -> Array:
    """[N, K - 1, 3]. Each Gaussian names an entry of a palette."""
    palette, labels = images.pixels(attribute, 0), images.rows(attribute, 1).astype(np.int32)
    terms, spare = divmod(palette.shape[1], _PALETTE_COLUMNS)
    if spare or terms not in _HIGHER_TERMS:
        raise InputError(f"{path}: its palette of harmonics is {palette.shape[1]} wide, which fits no degree")
    entries, chosen = palette[..., :3].reshape(-1, terms, 3), labels[:, 0] + 256 * labels[:, 1]
    if chosen.max() >= len(entries):
        raise InputError(f"{path}: a Gaussian names entry {chosen.max()} of a palette of {len(entries)}")
    return _values(entries[: chosen.max() + 1], attribute, path)[chosen]


def _values(data: Array, attribute: _Attribute, path: Path) -> Array:
    if attribute.codebook is None:
        return _ranged(data / 255, attribute, path).astype(np.float32)
    return np.array([*attribute.codebook, *[None] * 256], np.float32)[data]


def _ranged(shares: Array, attribute: _Attribute, path: Path) -> Array:
    low, high = attribute.mins, attribute.maxs
    if low is None or high is None or not {np.size(low), np.size(high)} <= {1, shares.shape[-1]}:
        raise InputError(f"{path}: has neither a codebook nor mins and maxs that fit {attribute.files[0]!r}")
    return low + shares * np.subtract(high, low)
