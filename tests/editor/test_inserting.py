import numpy as np

from real2sim import SceneStage
from real2sim.editor.inserting import ahead
from tests.assets.models import boxes, few_samples  # noqa: F401
from tests.editor.driving import settle, text_of


def test_an_insertion_is_one_step_and_is_saved_with_its_asset(editor, tmp_path, notices):
    crate, before = boxes(tmp_path / "crate.glb", [(0, 0, 0), (1, 1, 1)]), text_of(editor.stage)
    editor.select("van_0")
    editor.prepare(ahead(editor, crate, 5, 0.5, ""), editor.add_actor)
    settle(editor)
    assert editor.selection.name == "crate" and not notices
    editor.undo()
    assert text_of(editor.stage) == before
    editor.redo()
    editor.save(tmp_path / "out.usda")
    settle(editor)
    scratch = editor.scratch()
    editor.close()
    saved = SceneStage.open(tmp_path / "out.usda").actor("crate")
    np.testing.assert_allclose(
        [saved.world_from_body(0)[:3, 3], saved.size], [(15, 0, 0), [0.5] * 3], atol=1e-3
    )
    assert not scratch.exists()


def test_a_file_that_cannot_be_inserted_is_a_notice(editor, tmp_path, notices):
    editor.prepare(ahead(editor, tmp_path / "absent.glb", 5, 0, ""), editor.add_actor)
    settle(editor)
    assert "absent.glb: no such file" in notices[0].text and not editor.can_undo
