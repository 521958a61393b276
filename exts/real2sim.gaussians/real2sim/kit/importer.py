"""Scenes, splat files and meshes in File > Import."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from omni.kit.tool.asset_importer import AbstractImporterDelegate, register_importer, remove_importer
from pxr import Tf

from real2sim.assets.meshes import MESH_SUFFIXES
from real2sim.assets.sources import Kind, glance
from real2sim.assets.splats import SPLAT_SUFFIXES
from real2sim.kit import outputs
from real2sim.kit.commands import Real2SimImport, run
from real2sim.kit.parts import Part
from real2sim.kit.widgets import Choice, row
from real2sim.stage.opening import USD_SUFFIXES
from real2sim.support.errors import InputError

if TYPE_CHECKING:
    from real2sim.kit.session import Session

_AS_STATED = "As the file says, or -y"
_UP_AXES = (_AS_STATED, "y", "-y", "z", "-z", "x", "-x")


class Importer(Part):
    def __init__(self, session: "Session") -> None:
        super().__init__()
        self._delegates = _Delegate(session), _MeshDelegate(session)
        for delegate in self._delegates:
            register_importer(delegate)

    def destroy(self) -> None:
        for delegate in self._delegates:
            remove_importer(delegate)


class _Delegate(AbstractImporterDelegate):
    name = "Real2Sim"
    priority = 10
    _kinds = frozenset(Kind) - {Kind.MESH}
    _filters: ClassVar = {"Splat scenes": USD_SUFFIXES, "Gaussian splats": (*SPLAT_SUFFIXES, ".json")}

    def __init__(self, session: "Session") -> None:
        super().__init__()
        self._session, self._up = session, _AS_STATED

    @property
    def filter_regexes(self) -> list[str]:
        return [rf".*\.({'|'.join(s[1:] for s in suffixes)})$" for suffixes in self._filters.values()]

    @property
    def filter_descriptions(self) -> list[str]:
        return [
            f"{kind} ({', '.join('*' + s for s in suffixes)})" for kind, suffixes in self._filters.items()
        ]

    def is_supported_format(self, path: str) -> bool:
        """Kit asks this of every file that is dragged or opened too."""
        return _kind(path) in self._kinds

    def show_destination_frame(self) -> bool:
        return False

    def build_options(self, paths: list[str]) -> None:
        self._up = _AS_STATED
        if any(_kind(path) in (Kind.SPLATS, Kind.MESH) for path in paths):
            with row("Up axis"):
                Choice("up", lambda axis: setattr(self, "_up", axis), _UP_AXES)

    async def convert_assets(self, paths: list[str], **kargs: Any) -> dict[str, str | None]:
        """It returns no files, since Kit would reference them without their time range and fallback types."""
        add, up = bool(kargs.get("add_reference")), None if self._up == _AS_STATED else self._up
        for path in map(Path, paths):
            if _kind(str(path)) is Kind.STAGE:
                if add:
                    run(Real2SimImport, path=str(path))
                continue
            with self._session.reporting():
                outputs.package(self._session.needed_editor(), path, path.parent, up=up, add_to_stage=add)
        return {}


class _MeshDelegate(_Delegate):
    """Kit lists the converters of a file by priority and takes the first unasked, so a mesh stays a mesh."""

    name = "Real2Sim splat actor"
    priority = -10
    _kinds = frozenset({Kind.MESH})
    _filters: ClassVar = {"Meshes as splats": tuple(s for s in MESH_SUFFIXES if s not in USD_SUFFIXES)}


def _kind(path: str) -> Kind | None:
    try:
        return glance(Path(path))
    except (InputError, OSError, Tf.ErrorException):
        return None
