"""Where an actor was recorded, and from where. What was learned of that light holds only near there."""

import numpy as np
from pxr import Usd, Vt

from real2sim.scene.poses import Trajectory
from real2sim.stage.schema import RECORDED_API, SCENE_API, apply_api, authored, has_api
from real2sim.stage.space import Placings, lineage
from real2sim.support.arrays import Array

_NEAR, _FAR = 0.3, 3.0
"""Metres from its recorded pose between which that light fades."""
_PROBES = np.array([(15.0, 0, 0, 1), (-15.0, 0, 0, 1), (0, 0, 15.0, 1)]).T
"""The points whose distance that is. They stand well out, so that a turn of 12 degrees is as far."""


def define_recorded(splats: Usd.Prim, path: Trajectory, frame_times: Array, eyes: Array, span: float) -> None:
    """`eyes` [F, 3] is where the cameras were in the scene at each frame, to within `span` metres."""
    poses = path.at(frame_times)
    local = np.linalg.solve(poses, np.pad(eyes, ((0, 0), (0, 1)), constant_values=1)[..., None])[:, :3, 0]
    values = {
        "real2sim:recordedPoses": Vt.Matrix4dArray.FromNumpy(np.ascontiguousarray(poses.mT)),
        "real2sim:recordedEyes": Vt.Vec3fArray.FromNumpy(np.ascontiguousarray(local, np.float32)),
        "real2sim:rigSpan": span,
    }
    apply_api(splats, RECORDED_API, values)


class Recorded:
    """Of one splat prim. Frames are those of the scene above it, so re-timing the actor alone moves it."""

    def __init__(self, prim: Usd.Prim) -> None:
        self._scene = _scene_above(prim)
        codes = authored(self._scene, "real2sim:frameTimes", ()) if self._scene else ()
        self._times = np.array([float(code) for code in codes]) / prim.GetStage().GetTimeCodesPerSecond()
        poses = np.array(authored(prim, "real2sim:recordedPoses", ()), float).reshape(-1, 4, 4)
        eyes = np.array(authored(prim, "real2sim:recordedEyes", ()), float).reshape(-1, 3)
        self.span = authored(prim, "real2sim:rigSpan", 0.0)
        self._rows = None
        if 0 < len(self._times) == len(poses) == len(eyes):
            self._rows = np.hstack([(poses.mT @ _PROBES).reshape(len(poses), -1), eyes])

    def at(self, world_from_splats: Array, placings: Placings) -> tuple[float, Array | None]:
        """See `Placed.as_recorded` and `Placed.recorded_eye`. In another scene, it is never as recorded."""
        if self._rows is None:
            return 0.0, None
        frame, share = divmod(float(np.interp(placings.time, self._times, np.arange(len(self._times)))), 1)
        before, after = self._rows[int(frame)], self._rows[min(int(frame) + 1, len(self._rows) - 1)]
        row, world_from_scene = before + share * (after - before), placings.world_from(self._scene)
        probes, eye = row[: _PROBES.size], row[_PROBES.size :]
        apart = world_from_scene @ probes.reshape(_PROBES.shape) - world_from_splats @ _PROBES
        metres = np.linalg.norm(apart, axis=0).max() / max(np.linalg.norm(world_from_scene[:3, 0]), 1e-12)
        return (
            (float(np.interp(metres, (_NEAR, _FAR), (1, 0))), eye)
            if np.isfinite(metres + eye.sum())
            else (0.0, None)
        )


def _scene_above(prim: Usd.Prim) -> Usd.Prim | None:
    """Hydra names an instance's prims by its prototype's, so the search goes on from its first instance."""
    for above in lineage(prim):
        if has_api(above, SCENE_API):
            return above
        if above.IsPrototype():
            return next(map(_scene_above, above.GetInstances()), None)
    return None
