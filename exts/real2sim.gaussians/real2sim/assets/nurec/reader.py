"""A NuRec package as a scene, or as plain splats if it holds no drive. Its checkpoint is never opened."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
from pxr import Sdf, Usd

from real2sim.assets.bundle import Bundle
from real2sim.assets.nurec.drive import RIG, TRACKS, Rig, Stamped, Track, read_rig, read_tracks
from real2sim.assets.nurec.volume import Volume
from real2sim.assets.splats import SplatFile, sound_file
from real2sim.assets.transforming import mapped
from real2sim.scene.gaussians import Gaussians, joined
from real2sim.scene.model import Actor, Mesh, Scene
from real2sim.scene.poses import Trajectory, rigid
from real2sim.scene.snapshot import Sky
from real2sim.stage.contents import NUREC_FIELD_TYPE
from real2sim.stage.schema import authored
from real2sim.stage.space import without_scale, world_from_prim
from real2sim.stage.splats import sound_rows
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.names import shortlist

SUFFIX = ".nurec"

_LABELS = {"automobile": "car", "": "misc"}
_SAME_TIME_US = 100_000
"""How far a track's ends may together lie from those that the volume states for it."""

_log = logging.getLogger(__name__)


def read_nurec(path: Path, stage: Usd.Stage | None) -> Scene | SplatFile:
    """`stage` is that of `path`, if USD can open it."""
    bundle = Bundle(path, zipped=path.suffix.lower() == ".usdz")
    rig = read_rig(bundle) if RIG in bundle else None
    tracks = read_tracks(bundle) if TRACKS in bundle else {}
    scenery, owned = [], defaultdict(list)
    sky, dropped = Sky(np.zeros((1, 2, 3), np.float32)), 0
    with np.errstate(all="ignore"):
        for name, placement in _placements(bundle, stage).items():
            volume = Volume(bundle, name)
            unplaced = np.allclose(placement, np.eye(4))
            world_from_volume = rig.world_from_volume if rig and unplaced else placement
            metres = np.diag([*[abs(np.cbrt(np.linalg.det(world_from_volume)))] * 3, 1])
            for layer in volume.layers:
                for track, raw in _by_track(volume, layer, tracks):
                    cloud, more = sound_rows(raw)
                    dropped += more
                    if track is None:
                        scenery.append(mapped(cloud, world_from_volume))
                    else:
                        owned[track].append(mapped(cloud, metres))
            if (texture := volume.sky()) is not None:
                sky = Sky(texture, without_scale(world_from_volume)[:3, :3])
        if not scenery:
            raise InputError(f"{path}: its background holds no Gaussians")
        background = sound_file(joined(scenery), "z", path, dropped=dropped)
    if not (rig or owned):
        return background
    rig = rig or _standing_rig([tracks[name] for name in owned])
    start = int(rig.frames[0])
    times, ego = (rig.frames - start) / 1e6, rig.path.since(start)
    return Scene(
        background=background.gaussians,
        sky=sky,
        road=Mesh(np.zeros((0, 3)), np.zeros((0, 3), int)),
        actors=tuple(_actor(name, tracks[name], joined(clouds), start) for name, clouds in owned.items()),
        ego=Trajectory(times, ego.at(times)),
        cameras=rig.cameras,
        lidars=rig.lidars,
        frame_numbers=tuple(range(len(times))),
        fine_ego=ego,
    )


def _placements(bundle: Bundle, stage: Usd.Stage | None) -> dict[str, Array]:
    """The file of each volume, with the transform [4, 4] of its prim."""
    found = {}
    for prim in stage.Traverse() if stage else ():
        if prim.GetTypeName() == NUREC_FIELD_TYPE and isinstance(
            file := authored(prim, "filePath"), Sdf.AssetPath
        ):
            found[file.path] = world_from_prim(prim.GetParent(), 0.0)
    if found:
        return {name: placement for name, placement in found.items() if np.linalg.det(placement)}
    # USD cannot find the layers that Python's zipfile put past 2 GiB, and the makers write with that.
    return {name: np.eye(4) for name in bundle.members if name.endswith(SUFFIX)}


def _by_track(volume: Volume, layer: str, tracks: dict[str, Track]) -> list[tuple[str | None, Gaussians]]:
    """A layer's Gaussians, by the id of their track, in the frame of its box. Scenery has none."""
    raw = volume.gaussians(layer)
    if (owners := volume.owners(layer, len(raw))) is None:
        return [(None, raw)]
    stated = volume.track_ids.get(layer)
    names = dict(enumerate(stated or [_lasting(tracks, *span) for span in volume.lifetimes(layer)]))
    present = np.unique(owners).tolist()
    if lost := [
        str(names.get(index) or f"number {index}") for index in present if names.get(index) not in tracks
    ]:
        _log.warning(
            "%s: left out %d actors of layer %s, whose tracks are not found in %s: %s",
            *(volume.where, len(lost), layer, TRACKS, shortlist(lost)),
        )
    return [(names[index], raw.select(owners == index)) for index in present if names.get(index) in tracks]


def _lasting(tracks: dict[str, Track], first: int, last: int) -> str | None:
    """The one track that fits these times best, for a volume that does not name its tracks."""
    ends = {name: track.centre.microseconds[[0, -1]].tolist() for name, track in tracks.items()}
    misses = {name: abs(start - first) + abs(end - last) for name, (start, end) in ends.items()}
    least = min([_SAME_TIME_US, *misses.values()])
    best = [name for name, miss in misses.items() if miss == least]
    return best[0] if len(best) == 1 else None


def _actor(name: str, track: Track, gaussians: Gaussians, start: int) -> Actor:
    body_from_centre = rigid(translation=(0, 0, track.size[2] / 2))
    centre = track.centre.since(start)
    path = Trajectory(centre.times, centre.world_from_body @ np.linalg.inv(body_from_centre))
    label = _LABELS.get(track.label.lower(), track.label.lower())
    return Actor(label, name, track.size, path, mapped(gaussians, body_from_centre))


def _standing_rig(tracks: list[Track]) -> Rig:
    """For a package without one: it has a frame wherever a track has a pose."""
    frames = np.unique(np.concatenate([track.centre.microseconds for track in tracks]))
    return Rig(np.eye(4), Stamped(frames[:1], rigid()[None]), frames, (), ())
