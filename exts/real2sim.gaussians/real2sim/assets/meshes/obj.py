"""Wavefront OBJ, whose geometry trimesh reads, with the materials of its MTL files."""

import io
import logging
import re
from pathlib import Path, PurePosixPath

import numpy as np
from trimesh.exchange.obj import load_obj

from real2sim.assets.meshes.folder import Folder, as_stencil, read_bytes
from real2sim.assets.meshes.model import PLAIN, Paint, Piece, Tally, Texture, Wrap, linear_from_srgb
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_OPTION = re.compile(r"-(?:(o|s|t|mm|bm|boost|texres)((?: [-+.\de]+(?= )){1,3})|(\w+) (\S+)) ")
"""One of those that may stand before a texture's name: with numbers, or with a word."""
_UNPAINTED = "0"

_log = logging.getLogger(__name__)


def read_obj(path: Path) -> tuple[list[Piece], str]:
    """The format states no up axis. Y is what exporters write unless told otherwise."""
    text, folder = _tidied(read_bytes(path)), Folder(path)
    faces = re.findall(r"^f .*", text, re.MULTILINE)
    Tally(path).add(sum(face.count(" ") - 2 for face in faces))
    if not faces:
        return [], "y"
    materials: dict[str, _Material] = {}
    for names in dict.fromkeys(re.findall(r"^mtllib (.+)", text, re.MULTILINE)):
        for name in re.split(r"(?<=\.mtl) ", names, flags=re.IGNORECASE):
            materials |= _read_library(folder, name.strip('"'))
    if "mtllib " in text and (
        unknown := {*re.findall(r"^usemtl (.+)", text, re.MULTILINE)} - materials.keys()
    ):
        _log.warning("%s: no MTL file has its material %r, so that part is grey", path, min(unknown)[:80])
    try:
        return [_piece(part, materials.get(name)) for name, part in _parts(text)], "y"
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}: is not valid OBJ, or is cut short: {str(error)[:200]}") from None


class _Material:
    """The statements after a `newmtl`, by keyword in lower case."""

    def __init__(self, folder: Folder, library: str) -> None:
        self.statements: dict[str, str] = {}
        self._folder, self._library = folder, library

    def paint(self) -> Paint:
        texture, stencil = self._texture("map_kd"), self._texture("map_d")
        if stencil and stencil.image.getchannel("A").getextrema() == (255, 255):
            stencil = Texture(as_stencil(stencil.image, stencil.image.convert("L")), stencil.wraps)
        # Beside a texture, exporters write a Kd that they do not mean to multiply it: Maya's is black.
        colour = np.ones(3) if texture else linear_from_srgb(np.resize(self._numbers("kd", 0.75), 3))
        # Some write a Tr of 1 for what is opaque.
        opacity = self._numbers("d", 1 - self._numbers("tr", 0)[0] % 1)[0]
        return Paint((*colour.tolist(), opacity), texture, stencil or texture)

    def mapped(self, uvs: Array) -> Array:
        options, _ = self._options("map_kd" if "map_kd" in self.statements else "map_d")
        scale, offset = (
            np.array([*options.get(key, "").split(), usual, usual][:2], float)
            for key, usual in (("s", 1), ("o", 0))
        )
        return (uvs[..., :2] * scale + offset) * (1, -1) + (0, 1)

    def _numbers(self, keyword: str, default: float) -> list[float]:
        text = self.statements.get(keyword, "")
        try:
            return [float(word) for word in text.split()] or [default]
        except ValueError:
            raise InputError(
                f"{self._folder.path}: {self._library}: {keyword} {text[:80]!r} is not numbers"
            ) from None

    def _options(self, keyword: str) -> tuple[dict[str, str], str]:
        """And the file's name, which may have spaces."""
        options, rest = {}, self.statements.get(keyword, "")
        while found := _OPTION.match(rest):
            options[found[1] or found[3]], rest = found[2] or found[4], rest[found.end() :]
        return options, rest.strip('"')

    def _texture(self, keyword: str) -> Texture | None:
        options, name = self._options(keyword)
        if not name:
            return None
        if not re.match(r"\w+:", name):
            name = str(PurePosixPath(self._library.replace("\\", "/")).parent / name)
        image = self._folder.image(name, lambda: self._folder.read(name))
        wrap = Wrap.CLAMP if options.get("clamp") == "on" else Wrap.REPEAT
        return Texture(image, (wrap, wrap)) if image else None


def _tidied(data: bytes) -> str:
    """Lines that end in a line feed, with one space between words and no comments."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "surrogateescape").read().replace("\\\n", " ")
    return "\n".join(" ".join(f" {line}".partition(" #")[0].split()) for line in text.split("\n"))


def _read_library(folder: Folder, library: str) -> dict[str, _Material]:
    try:
        text = _tidied(folder.read(library))
    except InputError as error:
        _log.warning("%s, so the mesh is drawn without those materials", error)
        return {}
    materials, current = {}, _Material(folder, library)
    for keyword, _, rest in (line.partition(" ") for line in text.split("\n")):
        if keyword.lower() == "newmtl":
            current = materials[rest] = _Material(folder, library)
        current.statements[keyword.lower()] = rest
    return materials


def _parts(text: str) -> list[tuple[str, dict]]:
    """Each material's name and geometry. trimesh is handed numbered blanks, and so opens no file."""
    numbers = {"": _UNPAINTED}
    lines = ["mtllib blanks", f"usemtl {_UNPAINTED}"]
    seen = {"v": 0, "vt": 0, "vn": 0}
    for line in text.split("\n"):
        keyword, _, rest = line.partition(" ")
        if keyword in seen:
            seen[keyword] += 1
            lines.append(line)
        elif keyword == "f":
            lines.append(_counted_from_the_start(rest, [*seen.values()]) if "-" in rest else line)
        elif keyword == "usemtl":
            lines.append(f"usemtl {numbers.setdefault(rest, str(len(numbers)))}")
    blanks = {"blanks": "".join(f"newmtl {number}\n" for number in numbers.values())}
    parts = load_obj(io.StringIO("\n".join(lines)), resolver=blanks)["geometry"].values()
    names = list(numbers)
    return [(names[int(part["visual"].material.name)], part) for part in parts]


def _counted_from_the_start(corners: str, seen: list[int]) -> str:
    """A negative index counts back from its own line, where trimesh would count from the file's end."""

    def corner(text: str) -> str:
        pairs = zip(text.split("/"), seen, strict=False)
        return "/".join(
            str(max(count + 1 + int(index), 0)) if "-" in index else index for index, count in pairs
        )

    return " ".join(["f", *map(corner, corners.split())])


def _piece(part: dict, material: _Material | None) -> Piece:
    faces = np.asarray(part["faces"])
    faces = np.concatenate([faces[:, [0, k, k + 1]] for k in range(1, faces.shape[1] - 1)])
    normals, uvs, colours = part.get("vertex_normals"), part["visual"].uv, part.get("vertex_colors")
    paint, tints = material.paint() if material else PLAIN, None
    if colours is not None and not paint.texture:
        # They take the place of Kd, and some scanners write them as bytes.
        colours = linear_from_srgb(colours[:, :3] / (255 if colours.max() > 1.5 else 1))
        tints = np.pad(colours, ((0, 0), (0, 1)), constant_values=1)[faces]
        paint = Paint((1.0, 1.0, 1.0, paint.colour[3]), stencil=paint.stencil)
    return Piece(
        part["vertices"][faces].reshape(len(faces), 3, 3),
        paint,
        None if normals is None else normals[faces].reshape(len(faces), 3, 3),
        material.mapped(uvs[faces]) if material and uvs is not None else None,
        tints,
    )
