"""Edits as a new layer, those that bring in other files included."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from real2sim.stage import edit as authoring
from real2sim.stage.changes import Edit, Insert
from real2sim.stage.layers import loose_folder
from real2sim.stage.read import SceneStage


def edit_scene(scene: Path | str, edits: Sequence[Edit], output: Path | str) -> Path:
    """Apply `edits` in order, and save them as the layer `output`. If one is refused, nothing is written.

    What is inserted goes in a folder beside the layer: `lane.assets` for `lane.usda`.
    """
    if not any(isinstance(edit, Insert) for edit in edits):
        return authoring.edit_scene(scene, edits, output)
    from real2sim.assets.inserting import Inserter

    with loose_folder() as folder, closing(Inserter(Path(folder))) as inserter:

        def apply(edited: SceneStage, edit: Edit) -> None:
            authoring.apply_edit(edited, inserter.prepare(edited, edit) if isinstance(edit, Insert) else edit)

        return authoring.edit_scene(scene, edits, output, apply=apply)
