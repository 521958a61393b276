"""Small meshes in each format."""

import base64
import io
import json
import struct

import numpy as np
import pytest
import trimesh
from PIL import Image

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
SQUARE = np.float32([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
"""It faces +z."""
QUARTERS = ((0.25, 0.75), (0.75, 0.75), (0.25, 0.25), (0.75, 0.25))
"""Of `SQUARE`, in reading order."""


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    monkeypatch.setattr("real2sim.assets.meshes.sampling.SAMPLES", 12_000)


def quartered(last_alpha=255):
    """A PNG whose quarters are red, green, blue and white, in reading order."""
    texels = np.uint8([[(*RED, 255), (*GREEN, 255)], [(*BLUE, 255), (*WHITE, last_alpha)]])
    file = io.BytesIO()
    Image.fromarray(texels.repeat(16, 0).repeat(16, 1)).save(file, "PNG")
    return file.getvalue()


def colours_at(gaussians, places=QUARTERS):
    """From 0 to 255, or None where there is a hole."""
    found = []
    for place in places:
        distances = np.linalg.norm(gaussians.means[:, :2] - place, axis=1)
        colour = tuple(np.rint(255 * gaussians.colours()[distances.argmin()]).astype(int).tolist())
        found.append(colour if distances.min() < 0.08 else None)
    return found


class Gltf:
    """`SQUARE`, with the texture `quartered`. Tests change `json` and add arrays."""

    def __init__(self, texture=None):
        self.data = b""
        self.json = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": []}
        attributes = {
            "POSITION": self.add(SQUARE),
            "TEXCOORD_0": self.add(np.float32([(0, 1), (1, 1), (1, 0), (0, 0)])),
        }
        indices = self.add(np.uint16([[0], [1], [2], [0], [2], [3]]))
        self.primitive = {"attributes": attributes, "indices": indices, "material": 0}
        self.mapping = {"index": 0}
        self.material = {"pbrMetallicRoughness": {"baseColorTexture": self.mapping}}
        self.json |= {
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [self.primitive]}],
            "materials": [self.material],
            "textures": [{"source": 0}],
            "images": [{"bufferView": self._view(texture or quartered())}],
        }

    def add(self, rows, **options):
        accessor = {
            "bufferView": self._view(rows.tobytes()),
            "componentType": {"uint8": 5121, "uint16": 5123, "float32": 5126}[rows.dtype.name],
            "count": len(rows),
            "type": {1: "SCALAR", 16: "MAT4"}.get(rows.shape[1], f"VEC{rows.shape[1]}"),
        }
        self.json["accessors"].append(accessor | options)
        return len(self.json["accessors"]) - 1

    def save(self, path, uri=None):
        buffer = {"byteLength": len(self.data)}
        if path.suffix == ".gltf":
            buffer["uri"] = (
                uri or f"data:application/gltf-buffer;base64,{base64.b64encode(self.data).decode()}"
            )
        content = json.dumps(self.json | {"buffers": [buffer]}).encode()
        if path.suffix == ".glb":
            content += b" " * (-len(content) % 4)
            header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(content + self.data), len(content), b"JSON")
            content = header + content + struct.pack("<I4s", len(self.data), b"BIN") + self.data
        path.write_bytes(content)
        return path

    def _view(self, data):
        self.json["bufferViews"].append({"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data)})
        self.data += data + bytes(-len(data) % 4)
        return len(self.json["bufferViews"]) - 1


def boxes(path, *bounds):
    """Grey boxes from corner to corner, with y up and z forward, as trimesh writes them."""
    trimesh.util.concatenate([trimesh.creation.box(bounds=each) for each in bounds]).export(path)
    return path
