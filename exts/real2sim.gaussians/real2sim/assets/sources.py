"""Any file that holds splats or can become them, told apart by its content."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import is_zipfile

from pxr import Sdf, Usd

from real2sim.assets.bundle import Bundle
from real2sim.assets.gltf import Gltf
from real2sim.assets.meshes import MESH_SUFFIXES, load_mesh_file
from real2sim.assets.nurec import reader as nurec
from real2sim.assets.splats import (
    SOG_INDEX,
    SPLAT_SUFFIXES,
    SplatFile,
    existing_file,
    format_of,
    load_splat_file,
)
from real2sim.assets.splats.decoding import check_holds_splats
from real2sim.assets.splats.gltf import holds_splats
from real2sim.assets.splats.ply import PlyFile
from real2sim.assets.splats.street_gaussians import is_street_gaussians, read_street_gaussians
from real2sim.assets.splats.unpacking import is_compressed
from real2sim.scene.model import Scene
from real2sim.stage.contents import NUREC_FIELD_TYPE, find_contents
from real2sim.stage.opening import USD_SUFFIXES, open_stage
from real2sim.stage.read import SceneStage
from real2sim.stage.schema import SPLAT_TYPE
from real2sim.stage.write import write_scene
from real2sim.support.errors import InputError

SOURCE_SUFFIXES = tuple(dict.fromkeys((*USD_SUFFIXES, *SPLAT_SUFFIXES, *MESH_SUFFIXES)))


class Kind(Enum):
    SPLATS = auto()
    MESH = auto()
    STAGE = auto()
    """USD that every command opens as it is."""
    NUREC = auto()
    STREET_GAUSSIANS = auto()


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    kind: Kind
    stage: Usd.Stage | None = None
    """Of a USD file. While it is held, opening the file again parses nothing."""

    def load(self, *, size: float | None = None, up: str | None = None) -> SplatFile | Scene | SceneStage:
        """A mesh is sampled for `size`, its longest side in metres, and shaded for its `up` axis."""
        match self.kind:
            case Kind.SPLATS:
                return load_splat_file(self.path)
            case Kind.MESH:
                return load_mesh_file(self.path, size=size, up=up)
            case Kind.STAGE:
                return SceneStage.open(self.path)
            case Kind.NUREC:
                return nurec.read_nurec(self.path, self.stage)
            case Kind.STREET_GAUSSIANS:
                return read_street_gaussians(self.path)

    @contextmanager
    def opened(self, *, size: float | None = None, up: str | None = None) -> Iterator[SplatFile | SceneStage]:
        """Like `load`, but another tool's drive is put on a stage, which lasts as long as the block."""
        if not isinstance(content := self.load(size=size, up=up), Scene):
            yield content
            return
        with TemporaryDirectory(prefix="real2sim-", ignore_cleanup_errors=True) as folder:
            write_scene(content, package := Path(folder, "scene.usdz"))
            content = SceneStage.open(package)
            content.source = str(self.path)
            yield content


def is_source(path: Path) -> bool:
    """By its name alone."""
    return (path / SOG_INDEX).is_file() if path.is_dir() else format_of(path) in SOURCE_SUFFIXES


def identify(path: Path | str) -> Source:
    """It reads no Gaussians."""
    path = existing_file(Path(path))
    if (suffix := format_of(path)) not in SOURCE_SUFFIXES:
        raise InputError(f"{path}: is no scene, splat file or mesh ({', '.join(SOURCE_SUFFIXES)})")
    if suffix in USD_SUFFIXES:
        return _identify_usd(path)
    if suffix in (".glb", ".gltf"):
        return Source(path, Kind.SPLATS if holds_splats(Gltf(Bundle(path))) else Kind.MESH)
    if suffix == ".ply":
        with path.open("rb") as file:
            if is_street_gaussians(ply := PlyFile(file, path)):
                return Source(path, Kind.STREET_GAUSSIANS)
        if not is_compressed(ply):
            check_holds_splats(ply, "vertex", path)
    return Source(path, Kind.SPLATS if suffix in SPLAT_SUFFIXES else Kind.MESH)


def glance(path: Path) -> Kind | None:
    """For a host that asks about every file: USD is not composed, and counts only if it shows splats."""
    if path.suffix.lower() not in USD_SUFFIXES:
        return identify(path).kind
    if _is_nurec_package(path):
        return Kind.NUREC
    if not (layer := Sdf.Layer.FindOrOpen(str(path))):
        return None
    types, specs = set(layer.pseudoRoot.GetInfo("fallbackPrimTypes")), list(layer.rootPrims)
    while specs and SPLAT_TYPE not in types:
        types.add((spec := specs.pop()).typeName)
        specs += spec.nameChildren
    return Kind.STAGE if SPLAT_TYPE in types else None


def _is_nurec_package(path: Path) -> bool:
    zipped = path.suffix.lower() == ".usdz" and is_zipfile(path)
    return any(name.endswith(nurec.SUFFIX) for name in Bundle(path, zipped=zipped).members)


def _identify_usd(path: Path) -> Source:
    if _is_nurec_package(path):
        with suppress(InputError):
            return Source(path, Kind.NUREC, open_stage(path, whole=False))
        return Source(path, Kind.NUREC)
    stage = open_stage(path, whole=False)
    found = find_contents(stage)
    if not found.splats and NUREC_FIELD_TYPE in found.types:
        return Source(path, Kind.NUREC, stage)
    is_mesh = "Mesh" in found.types and not (found.splats or found.scenes)
    return Source(path, Kind.MESH if is_mesh else Kind.STAGE, stage)
