"""A sheet that shows actors alone, from all round and from above."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial.transform import Rotation

from real2sim.compute.devices import Device
from real2sim.render.interface import Renderer
from real2sim.render.select import open_renderer
from real2sim.scene.cameras import View
from real2sim.scene.gaussians import Provenance
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import looking_at
from real2sim.scene.provenance import LEGEND, Recolouring
from real2sim.scene.snapshot import Placed, Sky, Snapshot
from real2sim.stage.actors import StageActor
from real2sim.stage.read import SceneStage, opened
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.files import atomic_output, check_writable
from real2sim.support.names import name_list
from real2sim.support.progress import Progress, silent, tracked

MAX_ACTORS = 80
"""On one sheet. A JPEG file is at most 65,500 pixels high."""
HEADINGS = range(0, 360, 30)
"""Degrees from behind the actor, round its left side."""

_TILE, _COLUMNS, _CAPTION = (384, 240), 5, 30
_ELEVATION = 10
_BACKDROP = Sky(np.full((1, 2, 3), (0.6, 0.62, 0.59), np.float32))
_SUFFIXES = (".png", ".jpg", ".jpeg")


def draw_turntable(
    scene: Path | str | SceneStage,
    output: Path | str,
    *,
    actors: Sequence[str] | None = None,
    device: Device | str = Device.AUTO,
    progress: Progress = silent,
) -> Path:
    """Write the PNG or JPEG `output`: `actors`, or all of them, in their shape at the scene's end.

    Each is seen from twelve sides and from above, and twice tinted by provenance.
    """
    output, stage = Path(output), opened(scene)
    if output.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{output}: a turntable's file name must end in {', '.join(_SUFFIXES)}")
    chosen = stage.actors if actors is None else [stage.actor(name) for name in name_list(actors)]
    if not 1 <= len(chosen) <= MAX_ACTORS:
        raise InputError(
            f"{stage.source}: a turntable shows from 1 to {MAX_ACTORS} actors, not {len(chosen)}"
            + ("; choose some with --actors" if chosen else "")
        )
    check_writable(output)
    renderer = open_renderer(device)
    panels = [_panel(actor, stage.duration, renderer) for actor in tracked(chosen, "Drawing", progress)]
    with atomic_output(output) as partial:
        Image.fromarray(np.vstack(panels)).save(partial, quality=92)
    return output


def orbit_view(size: Array, heading: float, elevation: float, pixels: tuple[int, int] = _TILE) -> View:
    """A view, in an actor's frame, that holds its box of `size` [3] from any such angles, in degrees."""
    (width, height), distance = pixels, max(2.5 * float(np.linalg.norm(size)), 1.0)
    across, rise = np.hypot(*size[:2]), np.radians(elevation)
    upright = size[2] * np.cos(rise) + (size[1] if elevation == 90 else across) * np.sin(rise)
    focal = distance * min(0.86 * width / max(across, 1e-3), 0.72 * height / max(upright, 1e-3))
    turn = Rotation.from_euler("ZY", (-heading, elevation), degrees=True)
    pose = looking_at((0, 0, size[2] / 2), turn, distance)
    return View(Lens(width, height, focal, focal, width / 2, height / 2), pose)


def _panel(actor: StageActor, time_s: float, renderer: Renderer) -> Array:
    body_from_world = np.linalg.pinv(actor.world_from_body(time_s))
    placed = [reader.placed(time_s) for reader in actor.splats]
    parts = [
        Placed(part.gaussians, body_from_world @ part.world_from_local, 1, as_recorded=0) for part in placed
    ]
    plain = Snapshot(
        tuple(p for p in parts if len(p.gaussians) and np.linalg.det(p.world_from_local)), _BACKDROP
    )
    tinted = Recolouring().tinted(plain)
    shots = [(plain, heading, _ELEVATION) for heading in HEADINGS]
    shots += [(plain, 90, 90), (tinted, 45, 25), (tinted, 225, 25)]
    tiles = [
        renderer.render(what, orbit_view(np.array(actor.size), turn, rise)).rgb for what, turn, rise in shots
    ]

    sources = np.concatenate([np.zeros(0, np.uint8), *(part.gaussians.sources() for part in plain.parts)])
    counts = ", ".join(f"{np.count_nonzero(sources == kind):,} {kind.name.lower()}" for kind in Provenance)
    caption = Image.new("RGB", (_COLUMNS * _TILE[0], _CAPTION), (32, 32, 36))
    ImageDraw.Draw(caption).text((8, 5), f"{actor.name}: {counts}. {LEGEND}", font=ImageFont.load_default(17))
    rows = [np.hstack(tiles[start : start + _COLUMNS]) for start in range(0, len(tiles), _COLUMNS)]
    return np.vstack([np.asarray(caption), *rows])
