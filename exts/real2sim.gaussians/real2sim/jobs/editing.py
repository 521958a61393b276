"""Edits as a new layer, those that bring in other files included."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from real2sim.stage.changes import Edit, Insert, SetRig
from real2sim.stage.edit import apply_edit
from real2sim.stage.layers import loose_folder, new_layer
from real2sim.stage.read import SceneStage
from real2sim.support.errors import InputError

MAX_EDITS = 10_000

_log = logging.getLogger(__name__)


def edit_scene(scene: Path | str, edits: Sequence[Edit], output: Path | str) -> Path:
    """Apply `edits` in order, and save them as the layer `output`. If one is refused, nothing is written.

    What is inserted goes in a folder beside the layer: `lane.assets` for `lane.usda`.
    """
    output = Path(output)
    if not 1 <= len(edits) <= MAX_EDITS:
        raise InputError(f"{output}: a layer takes from 1 to {MAX_EDITS:,} edits, not {len(edits)}")
    with loose_folder() as assets, new_layer(SceneStage.open(scene), output) as draft:
        apply_edits(edited := SceneStage(draft.stage), edits, Path(assets))
        stale = edited.stale_bake()
    if stale:
        _log.warning("%s: the simulation baked in %s is now stale; simulate again", output, stale)
    return output


def apply_edits(scene: SceneStage, edits: Sequence[Edit], assets: Path) -> None:
    """In the stage's edit target. What is inserted is packaged in the folder `assets`."""
    with ExitStack() as held:
        if any(isinstance(edit, Insert) for edit in edits):
            from real2sim.assets.inserting.inserter import Inserter

            inserter = held.enter_context(closing(Inserter(assets)))
        for edit in edits:
            if isinstance(edit, SetRig):
                from real2sim.sensors.rig_files import load_rig

                edit = SetRig(load_rig(edit.rig))
            apply_edit(scene, inserter.prepare(scene, edit) if isinstance(edit, Insert) else edit)
