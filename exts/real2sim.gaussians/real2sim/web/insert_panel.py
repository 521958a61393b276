"""The panel's section that adds an actor from a file."""

from pathlib import Path

from viser import Icon

from real2sim.editor.editor import Editor
from real2sim.editor.inserting import USUAL_GAP, ahead
from real2sim.web.page_files import PageFiles
from real2sim.web.widgets import Widgets


class InsertPanel:
    def __init__(self, widgets: Widgets, editor: Editor, files: PageFiles) -> None:
        self._editor = editor
        gui = widgets.gui
        with gui.add_folder("Insert", expand_by_default=False):
            hint = f"A mesh, a splat file, an actor's asset or a scene, in {files.folder} or under it."
            self._file = gui.add_text("File", "", hint=hint)
            self._actor = gui.add_text("Its actor", "", hint="Which to take, from a scene.")
            self._size = gui.add_number(
                "Size (m)", 0.0, step=0.01, hint="Its longest side. 0 keeps the file's."
            )
            hint = "Of the selected actor, or else of the ego."
            self._gap = gui.add_number("Ahead (m)", USUAL_GAP, step=0.1, hint=hint)
            with widgets.row():
                self._buttons = (
                    widgets.button(
                        "Insert file", Icon.PLUS, lambda: self._insert(files.named(self._file.value))
                    ),
                    widgets.upload("Upload…", lambda *upload: self._insert(files.uploaded(*upload))),
                )

    def refresh(self) -> None:
        for button in self._buttons:
            button.disabled = bool(self._editor.jobs or not self._editor.scene)

    def _insert(self, file: Path) -> None:
        edit = ahead(self._editor, file, self._gap.value, self._size.value, self._actor.value)
        self._editor.prepare(edit, self._editor.add_actor)
