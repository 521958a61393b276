"""A file opened for editing: it stays as it is, under a layer in memory that takes the edits."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from pxr import Sdf, Usd, UsdUtils

from real2sim.assets.package import package_splats
from real2sim.assets.sources import Kind, identify
from real2sim.editor.history import copy_of
from real2sim.stage.bake import write_bake
from real2sim.stage.layers import blank_layer, check_layer_output, new_layer
from real2sim.stage.opening import open_stage, quiet_usd
from real2sim.stage.read import SceneStage
from real2sim.stage.schema import SOURCE_KEY
from real2sim.support.files import atomic_output

_EDITS, _SPLATS = ".edits.usda", ".splats.usdz"


class Document:
    def __init__(self, path: Path) -> None:
        self._scratch: TemporaryDirectory[str] | None = None
        self._file = path.absolute()
        """The USD file under the edits. Any other kind of file is packaged first."""
        source = identify(path)
        if source.kind is not Kind.STAGE:
            self._scratch = TemporaryDirectory(prefix="real2sim-")
            self._file = package_splats(path, Path(self._scratch.name, "splats.usdz"), scale=None)
        self._base = open_stage(self._file if self._scratch else path, whole=False)
        edits = blank_layer(self._base, "edits.usda")
        edits.subLayerPaths = [self._base.GetRootLayer().identifier]
        edits.customLayerData = {SOURCE_KEY: str(path)}
        with quiet_usd():
            self.stage = Usd.Stage.Open(edits)

    def files_of(self, output: Path) -> list[Path]:
        """All that saving as `output` may write."""
        suffixes = (".usdc", _EDITS, *([_SPLATS] if self._scratch else []))
        return [output, *map(output.with_suffix, suffixes)]

    def check_output(self, output: Path) -> None:
        base = SceneStage(self._base)
        check_layer_output(base, output, arrays=True)
        check_layer_output(base, output.with_suffix(_EDITS))

    def saver(self, output: Path) -> Callable[[Sdf.Layer | None], Path]:
        """What saves the edits as they are now, under a bake if it is given one. Any thread may call it."""
        self.check_output(output)
        under = output.with_suffix(_EDITS)
        edits, base = copy_of(self.stage.GetRootLayer()), self._base.GetRootLayer()
        edits.ClearCustomLayerData()

        def save(samples: Sdf.Layer | None) -> Path:
            if self._scratch:
                kept = output.absolute().with_suffix(_SPLATS)
                with atomic_output(kept) as partial:
                    shutil.copyfile(self._file, partial)
                UsdUtils.ModifyAssetPaths(
                    edits, lambda asset: str(kept) if asset == base.identifier else asset
                )
            scene = SceneStage(Usd.Stage.Open(base))
            with new_layer(scene, output if samples is None else under) as draft:
                draft.layer.TransferContent(edits)
            if samples is not None:
                write_bake(SceneStage(open_stage(under, whole=False)), output, samples)
            return output

        return save

    def close(self) -> None:
        del self._base, self.stage
        if self._scratch:
            self._scratch.cleanup()
