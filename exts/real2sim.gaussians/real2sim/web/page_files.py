"""The files that a page may have read: those in the layers' own folder, and its uploads."""

from pathlib import Path, PureWindowsPath

from real2sim.editor.editor import Editor
from real2sim.support.errors import InputError


class PageFiles:
    def __init__(self, editor: Editor, folder: Path) -> None:
        self._editor, self.folder = editor, folder.resolve()

    def named(self, text: str) -> Path:
        name = text.strip().strip('"')
        if name and name.isprintable() and self.holds(self.folder / name):
            return (self.folder / name).resolve()
        raise InputError(f"{name!r}: name a file in {self.folder} or under it, or upload one")

    def holds(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.folder)

    def uploaded(self, name: str, content: bytes) -> Path:
        if not (name := PureWindowsPath(name).name).strip(".") or not name.isprintable():
            raise InputError(f"{name!r}: is not a file's name")
        kept = self._editor.scratch() / "uploads" / name
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(content)
        return kept
