"""The jobs that write files: packaging splats, baking and rendering. None replaces a file that is there."""

from pathlib import Path
from typing import Any

from pxr import Usd

from real2sim.assets.package import package_splats
from real2sim.editor.editor import Editor
from real2sim.editor.notices import Notice
from real2sim.kit.commands import Real2SimAttachBake, Real2SimImport, run
from real2sim.kit.notifications import post
from real2sim.stage.layers import assets_folder
from real2sim.support.files import free_name

VIDEO_FPS = 30.0


def default_folder(stage: Usd.Stage) -> Path:
    """Beside the stage's file, or under the user's home for a stage that has none on disk."""
    file = Path(stage.GetRootLayer().realPath)
    return file.parent if file.is_file() else Path.home() / "Real2Sim"


def kept_assets(stage: Usd.Stage) -> Path:
    """The folder for what is inserted into the stage."""
    return assets_folder(default_folder(stage) / (Path(stage.GetRootLayer().realPath).name or "untitled"))


def package(editor: Editor, source: Path, folder: Path, *, up: str | None, add_to_stage: bool) -> None:
    output = free_name(folder / f"{source.stem}.usdz")

    def then(_: Path) -> None:
        post(Notice("info", f"{source.name} was packaged as {output}"))
        if add_to_stage:
            run(Real2SimImport, path=str(output))

    editor.start("Importing", lambda _: package_splats(source, output, up=up, scale=None), then)


def bake(editor: Editor, folder: Path) -> None:
    def then(file: Path) -> None:
        post(Notice("info", f"the crash was baked to {file}"))
        run(Real2SimAttachBake, path=str(file))

    editor.bake(free_name(folder / "crash.usdc"), then)


def render(editor: Editor, folder: Path, **options: Any) -> None:
    """With `options` of `render_scene`, in the stage's weather and through its rig."""
    output = free_name(folder / "render")
    editor.render(
        output,
        lambda _: post(Notice("info", f"the frames and the video are in {output}")),
        fps=VIDEO_FPS,
        video=True,
        **options,
    )
