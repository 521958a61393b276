"""The Insert control's few fields, as an edit."""

from pathlib import Path

from real2sim.editor.editor import Editor
from real2sim.stage.changes import Insert, Vector

USUAL_GAP = 8.0
"""Metres."""


def ahead(editor: Editor, file: Path, metres: float, size: float, actor: str) -> Insert:
    """Of the selected actor, or else the ego, at the playback's time. 0 and "" leave a field unsaid."""
    editor.playback.interrupt()
    near, now = editor.selection.path if editor.selection else None, editor.playback.time
    return Insert(file, Vector(forward=metres), near, now, size=size or None, actor=actor.strip() or None)
