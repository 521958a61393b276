"""Dragging an actor and orbiting at 1280x720, from the edit to the new picture, beside drawing it all afresh.

python -m tools.benchmarks.dragging SCENE
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.editor.editor import Editor
from real2sim.editor.pictures import Picture
from real2sim.editor.viewport import Viewport
from real2sim.render.select import open_renderer
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import rigid

LENS = Lens(1280, 720, 914.0, 914.0, 640.0, 360.0)
"""70 degrees across."""
STEPS = 60
GESTURES = 5
NEAR = 6.0
"""Metres from the camera to the actor's centre, in the close drag."""

Motion = Callable[[float], View]
"""Makes the change for a phase from -1 to 1, and returns the view to draw."""


def motions(editor: Editor) -> dict[str, Motion]:
    """Of the actor that is largest in the first camera's first frame."""
    scene = editor.scene
    assert scene is not None
    view = replace(scene.view(scene.camera_names[0], 0.0), lens=LENS)
    instances = open_renderer().render(scene.snapshot(0.0), view, labels=True).instance
    assert instances is not None
    areas = np.bincount(instances.ravel())
    editor.select(1 + int(areas[1:].argmax()))
    actor = editor.selection
    assert actor is not None
    home, eye = actor.world_from_body(0.0), view.world_from_camera
    close = home.copy()
    close[:2, 3] = eye[:2, 3] + NEAR * eye[:2, 2]
    print(f"{actor.name}, among {scene.gaussian_count():,} Gaussians", file=sys.stderr)

    def drag(around: np.ndarray, phase: float) -> View:
        editor.place(actor.name, around @ rigid(translation=(0, 2 * phase, 0)))
        return view

    def orbit(phase: float) -> View:
        turn = home @ rigid(Rotation.from_euler("z", 0.15 * phase)) @ np.linalg.inv(home)
        return replace(view, world_from_camera=turn @ eye)

    return {
        "Orbiting": orbit,
        "Dragging": lambda phase: drag(home, phase),
        f"Dragging, {NEAR:g} m away": lambda phase: drag(close, phase),
    }


def next_picture(editor: Editor, viewport: Viewport, view: View) -> Picture:
    editor.update()
    viewport.show(editor.snapshot(), view)
    # An earlier picture may still arrive, refined.
    while not (
        (picture := viewport.poll()) and picture.view is view and picture.snapshot is editor.snapshot()
    ):
        time.sleep(0.0005)
    return picture


def measure(editor: Editor, viewport: Viewport, motion: Motion) -> str:
    renderer = open_renderer()
    ours, afresh, widths, releases = [], [], [], []
    phases = np.sin(np.arange(1, STEPS + 1) * 2 * np.pi / (STEPS + 1))
    for _ in range(GESTURES):
        editor.begin_gesture("Drag")
        for phase in phases:
            started = time.perf_counter()
            picture = next_picture(editor, viewport, view := motion(phase))
            ours.append(time.perf_counter() - started)
            widths.append(picture.size[0])
        editor.end_gesture()
        while not picture.final:
            picture = next_picture(editor, viewport, view)
        releases.append(time.perf_counter() - started)

        for phase in phases[::6]:
            started = time.perf_counter()
            view, snapshot = motion(phase), editor.snapshot()
            assert snapshot is not None
            renderer.render(snapshot, view)
            afresh.append(time.perf_counter() - started)
        editor.undo()
    return (
        f"{1 / np.mean(ours):.0f} | {1e3 * np.median(ours):.1f} | {1e3 * np.percentile(ours, 95):.1f} | "
        f"{np.median(widths):.0f}, {min(widths)} | {1e3 * max(releases):.0f} | {1e3 * np.median(afresh):.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path)
    editor = Editor.open(parser.parse_args().scene, print)
    viewport = Viewport(print)
    print(
        "| | Frames a second | Median (ms) | 95th percentile (ms) | Width: median, least "
        "| Full size after release, worst (ms) | All afresh (ms) |\n|---|---|---|---|---|---|---|"
    )
    for name, motion in motions(editor).items():
        next_picture(editor, viewport, motion(0.0))
        print(f"| {name} | {measure(editor, viewport, motion)} |", flush=True)
    print(viewport.status.text, file=sys.stderr)
    viewport.close()
    editor.close()


if __name__ == "__main__":
    main()
