"""A `.nurec` file: gzipped MessagePack with a model's tensors as raw bytes. It holds no code."""

import math
from typing import Any

import msgpack
import numpy as np
from pydantic import AliasChoices, Field
from scipy.special import expit

from real2sim.assets.bundle import Bundle
from real2sim.assets.nurec.drive import Name
from real2sim.assets.reading import gunzip
from real2sim.scene.gaussians import Gaussians
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.parsing import Record, checked

_LAYERS = ".gaussians_nodes."
_ACTIVATIONS = {"density_activation": "sigmoid", "scale_activation": "exp"}
_SKY = ".background.textures"
_SKY_ROWS = 512
_OPENGL_FROM_VOLUME = np.array([(0, -1, 0), (0, 0, 1), (-1, 0, 0)])
_CUBE_FACES = np.array(
    # In OpenGL's order: the directions of each face's columns, rows and middle.
    [
        ((0, 0, -1), (0, -1, 0), (1, 0, 0)),
        ((0, 0, 1), (0, -1, 0), (-1, 0, 0)),
        ((1, 0, 0), (0, 0, 1), (0, 1, 0)),
        ((1, 0, 0), (0, 0, -1), (0, -1, 0)),
        ((1, 0, 0), (0, -1, 0), (0, 0, 1)),
        ((-1, 0, 0), (0, -1, 0), (0, 0, -1)),
    ]
)


class _Config(Record):
    layers: dict[str, dict[str, Any]] = Field(default_factory=dict)


class _Model(Record):
    config: _Config = Field(default_factory=_Config)
    state_dict: dict[str, Any]


class _Payload(Record):
    model: _Model = Field(validation_alias=AliasChoices("nre_data", "nurec_data"))


class _ExtraState(Record):
    obj_track_ids: dict[str, list[Name]] = Field(default_factory=dict)


class Volume:
    def __init__(self, bundle: Bundle, name: str) -> None:
        self.where = f"{bundle.path}: {name}"
        with bundle.open(name) as file:
            data = gunzip(file, bundle.size(name), self.where)
        try:
            document = msgpack.unpackb(data, strict_map_key=False)
        except (ValueError, TypeError, msgpack.UnpackException) as error:
            raise InputError(f"{self.where}: is not whole MessagePack ({error!r:.200})") from None
        model = checked(document, _Payload, self.where).model
        self._state, self._settings = model.state_dict, model.config.layers
        self.track_ids = checked(self._state.get("._extra_state", {}), _ExtraState, self.where).obj_track_ids
        """For each layer, the tracks that its `owners` index."""
        keys = (key.removeprefix(_LAYERS) for key, v in self._state.items() if key.startswith(_LAYERS) and v)
        self.layers = [
            layer for layer, _, name in (key.partition(".") for key in keys) if name == "positions"
        ]
        """Those that are not empty."""
        if not self.layers:
            found = ", ".join(sorted({key.strip(".").split(".")[0] for key in self._state}))
            raise InputError(f"{self.where}: holds no Gaussians (found: {found or 'nothing'!r:.200})")

    def gaussians(self, layer: str) -> Gaussians:
        """With the rows that are not finite."""
        for key, usual in _ACTIVATIONS.items():
            if (used := self._settings.get(layer, {}).get(key, usual)) != usual:
                raise InputError(f"{self.where}: its {key} is {used!r:.40}, and only {usual} is read")
        means = self._floats(f"{_LAYERS}{layer}.positions")
        count = means.size // 3

        def rows(name: str, *widths: int) -> Array:
            values = means if name == "positions" else self._floats(f"{_LAYERS}{layer}.{name}")
            if not count or values.size not in [count * width for width in widths]:
                raise InputError(f"{self.where}: the {name} of layer {layer!r} do not fit its {count:,} rows")
            return values.reshape(count, values.size // count)

        # An albedo may have several Fourier terms in time, of which the first is the steady one.
        first = rows("features_albedo", *range(3, 300, 3))[:, :3]
        harmonics = np.hstack([first, rows("features_specular", 0, 9, 24, 45, 72)], dtype=np.float32)
        return Gaussians(
            rows("positions", 3).astype(np.float32),
            np.exp(rows("scales", 3), dtype=np.float32),
            rows("rotations", 4).astype(np.float32),
            expit(rows("densities", 1)[:, 0].astype(np.float32)),
            harmonics.reshape(count, -1, 3),
        )

    def owners(self, layer: str, count: int) -> Array | None:
        """[N] which of the layer's tracks each Gaussian belongs to, or None in a layer that stands still."""
        if not (data := self._state.get(f"{_LAYERS}{layer}.gaussian_cuboid_ids")):
            return None
        if not isinstance(data, bytes) or len(data) not in (4 * count, 8 * count):
            raise InputError(f"{self.where}: the cuboid ids of layer {layer!r} do not fit its {count:,} rows")
        return np.frombuffer(data, f"<i{len(data) // count}")

    def lifetimes(self, layer: str) -> list[list[int]]:
        """The first and last microsecond of each of the layer's tracks, if it states them."""
        data = self._state.get(f"{_LAYERS}{layer}.time_embed.timestamps_us_ranges")
        whole = isinstance(data, bytes) and len(data) % 16 == 0
        return np.frombuffer(data if whole else b"", "<i8").reshape(-1, 2).tolist()

    def sky(self) -> Array | None:
        """Its cube map, as a `Sky.texture` in the volume's frame."""
        cube = self._floats(_SKY) if _SKY in self._state else np.zeros(0)
        if cube.shape[-4:] != (6, *cube.shape[-2:-1] * 2, 3) or not cube.size:
            return None
        side = cube.shape[-2]
        steps = (np.arange(2 * _SKY_ROWS) + 0.5) * np.pi / _SKY_ROWS
        around, down = np.meshgrid(np.pi - steps, steps[:_SKY_ROWS])
        rays = np.stack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)], axis=-1)
        rays = rays @ _OPENGL_FROM_VOLUME.T
        faces = (rays @ _CUBE_FACES[:, 2].T).argmax(axis=-1)
        across, along, out = np.einsum("hwij,hwj->ihw", _CUBE_FACES[faces], rays)
        columns, rows = ((np.array([across, along]) / out + 1) * side / 2).astype(int).clip(0, side - 1)
        return cube.reshape(-1, side, side, 3)[faces, rows, columns].astype(np.float32)

    def _floats(self, key: str) -> Array:
        """Half precision, unless its shape shows otherwise."""
        if not isinstance(data := self._state.get(key), bytes):
            raise InputError(f"{self.where}: lacks the tensor {key!r}")
        shape = self._state.get(f"{key}.shape", [len(data) // 2])
        is_shape = (
            isinstance(shape, list) and len(shape) < 8 and all(type(n) is int and n >= 0 for n in shape)
        )
        if not is_shape or len(data) not in (2 * math.prod(shape), 4 * math.prod(shape)):
            raise InputError(f"{self.where}: the {len(data):,} bytes of {key!r} do not fit its shape")
        return (
            np.frombuffer(data, f"<f{len(data) // math.prod(shape)}").reshape(shape) if data else np.zeros(0)
        )
