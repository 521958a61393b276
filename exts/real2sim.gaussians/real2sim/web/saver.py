"""Where layers are saved. A page chooses only a name, in the folder that the command line chose."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from real2sim.editor.editor import Editor
from real2sim.editor.notices import Notice, Notify
from real2sim.support.errors import InputError
from real2sim.support.files import free_name

_SUFFIX = ".usda"


class Saver:
    def __init__(self, editor: Editor, scene: Path, output: Path | None, notify: Notify) -> None:
        self.scene = scene
        self.saved: list[Path] = []
        self._editor, self._notify, self._given = editor, notify, output
        self.path = output or self._free(Path(f"{scene.stem}_edit{_SUFFIX}"))
        """Where the next save goes, unless it is given another name."""
        if editor.scene:  # Now, and not once there is work to lose.
            editor.check_output(self.path)

    def named(self, name: str) -> Path:
        """Refuses what could not be saved."""
        name = name.strip()
        # Windows knows both kinds of separator, and drives.
        if not name.strip(".") or not name.isprintable() or PureWindowsPath(name).name != name:
            folder = self.path.absolute().parent
            raise InputError(f"{name!r}: give a file name without a folder; layers are saved in {folder}")
        path = self.path.with_name(name if name.lower().endswith(_SUFFIX) else name + _SUFFIX)
        self._editor.check_output(path)
        return path

    def in_the_way(self, path: Path) -> list[Path]:
        """The files that a save could replace, unless it is one that the user has already chosen."""
        return [] if path == self._given or path in self.saved else list(self._existing(path))

    def save(self, path: Path) -> None:
        if self._editor.jobs:
            raise InputError(f"{path}: another save, or an insertion, is under way")
        self._editor.save(path, self._note)

    def keep_unsaved(self) -> Path | None:
        """Write any unsaved edits, under a name that replaces nothing."""
        if not self._editor.unsaved:
            return None
        self._editor.playback.reset()
        job = self._editor.save(self._free(self.path))
        job.wait()
        job.conclude()
        return job.result

    def _note(self, path: Path) -> None:
        self.path = path
        self.saved = [*dict.fromkeys([*self.saved, path])]
        self._notify(Notice("info", f"Saved {path.absolute()}"))

    def _existing(self, path: Path) -> Iterator[Path]:
        return filter(Path.exists, self._editor.files_of(path))

    def _free(self, path: Path) -> Path:
        return free_name(path, lambda name: any(self._existing(name)))
