"""The few values that training refines beside the Gaussians: poses, mountings and exposures.

They live on the host. A step touches a dozen of them, where autograd's overhead would cost more than
the chain rule does by hand: a pose's gradient is a force and a torque.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.reconstruct.paths import fill_between, fit_spline, spline_poses
from real2sim.reconstruct.recording import Recording
from real2sim.scene.cameras import Exposure, travel_of
from real2sim.scene.poses import Trajectory, rigid
from real2sim.support.arrays import Array

# Adam's step sizes: metres and radians, or gain and bias.
_ACTOR_RATES = np.array([0.005] * 3 + [0.002] * 3)
_EGO_RATES = np.array([0.001] * 3 + [0.0001] * 3)
_MOUNTING_RATES = np.array([0.0002] * 3 + [0.00003] * 3)
_EXPOSURE_RATES = np.array([0.002] * 3 + [0.0005] * 3)
_BLINK = 0.01
"""Seconds over which a velocity is measured."""


class _Learned:
    """Rows of six values under Adam. Each row keeps its own count of steps."""

    def __init__(self, values: Array, rates: Array) -> None:
        self.state = np.zeros((4, *values.shape))
        self.state[0] = values
        self._rates = rates

    @property
    def values(self) -> Array:
        return self.state[0]

    def descend(self, rows: Array | int, gradient: Array, pace: float) -> None:
        values, mean, square, steps = self.state[:, rows]
        mean, square, steps = 0.8 * mean + 0.2 * gradient, 0.98 * square + 0.02 * gradient**2, steps + 1
        direction = mean / (1 - 0.8**steps) / (np.sqrt(square / (1 - 0.98**steps)) + 1e-12)
        self.state[:, rows] = values - pace * self._rates * direction, mean, square, steps


class Motion:
    def __init__(self, recording: Recording, adjusted_ego: Array) -> None:
        photos = recording.photos
        self._recording = recording
        self._seen = np.unique([photo.frame for photo in photos])
        self.adjusted_ego = fill_between(recording.times, recording.logged_ego, adjusted_ego, self._seen)
        self._splines = [
            fit_spline(recording.times[boxes.frames], self.adjusted_ego[boxes.frames] @ boxes.ego_from_box)
            for boxes in recording.boxes
        ]
        knots = [spline.coefficients for spline in self._splines]
        self._first_knots = np.cumsum([0, *map(len, knots)])
        self._knots = _Learned(np.concatenate([np.zeros((0, 6)), *knots]), _ACTOR_RATES)
        self._ego = _Learned(np.zeros((len(recording.times), 6)), _EGO_RATES)
        self._mountings = _Learned(np.zeros((len(recording.cameras), 6)), _MOUNTING_RATES)
        self._exposures = _Learned(np.tile([1.0, 1.0, 1.0, 0.0, 0.0, 0.0], (len(photos), 1)), _EXPOSURE_RATES)
        self._cameras = np.array([photo.camera for photo in photos])

        # For each photo, the actors that exist then, and the knots and weights of their poses.
        shape = len(photos), len(knots)
        self._present = np.zeros(shape, bool)
        self._rows, self._weights = np.zeros((*shape, 4), int), np.zeros((*shape, 4))
        self._later_rows, self._later_weights = self._rows.copy(), self._weights.copy()
        frames, times = (
            np.array([photo.frame for photo in photos]),
            np.array([photo.time for photo in photos]),
        )
        for actor, boxes in enumerate(recording.boxes):
            present = self._present[:, actor] = np.isin(frames, boxes.frames)
            if present.any():
                self._rows[present, actor], self._weights[present, actor] = self._basis(actor, times[present])
                later = self._basis(actor, times[present] + _BLINK)
                self._later_rows[present, actor], self._later_weights[present, actor] = later

    @property
    def state(self) -> dict[str, Array]:
        """The arrays that a checkpoint saves, and fills when it resumes."""
        learned = {
            "knots": self._knots,
            "ego": self._ego,
            "mountings": self._mountings,
            "exposures": self._exposures,
        }
        return {name: each.state for name, each in learned.items()}

    def is_parked(self, actor: int) -> bool:
        return len(self._splines[actor].coefficients) == 1

    def world_from_camera(self, index: int) -> Array:
        photo = self._recording.photos[index]
        ego, mounting = _nudges(
            np.array([self._ego.values[photo.frame], self._mountings.values[photo.camera]])
        )
        return self.adjusted_ego[photo.frame] @ ego @ photo.ego_from_camera @ mounting

    def actors_in(self, index: int) -> tuple[Array, Array]:
        """The actors [A] that exist at the time of a photo, and their world_from_actor [A, 4, 4]."""
        actors = np.flatnonzero(self._present[index])
        return actors, spline_poses(
            self._knots.values, self._rows[index, actors], self._weights[index, actors]
        )

    def twists_in(self, index: int) -> Array:
        """[A, 4, 4] the `Placed.twist` of each of `actors_in`."""
        actors, now = self.actors_in(index)
        later = spline_poses(
            self._knots.values, self._later_rows[index, actors], self._later_weights[index, actors]
        )
        return (later - now) @ np.linalg.inv(now) / _BLINK

    def exposure(self, index: int) -> Array:
        """Three gains, then three biases."""
        return self._exposures.values[index]

    def refine(
        self, index: int, world_from_actors: Array, camera_wrench: Array, actor_wrenches: Array, pace: float
    ) -> None:
        """Step down the gradients of `wrenches`: the camera's [6], and those [A, 6] of `actors_in`."""
        photo = self._recording.photos[index]
        self._ego.descend(
            photo.frame, carry_wrenches(photo.ego_from_camera[None], camera_wrench[None])[0], pace
        )
        if photo.camera != self._cameras[0]:  # The first camera defines where the ego is.
            self._mountings.descend(photo.camera, camera_wrench, pace)

        moved = actor_wrenches.any(axis=1)
        actors, turns = np.flatnonzero(self._present[index])[moved], world_from_actors[moved, :3, :3]
        force, torque = np.einsum("aij,akj->kai", turns, actor_wrenches[moved].reshape(-1, 2, 3))
        heading = turns[:, :2, 0] / np.linalg.norm(turns[:, :2, 0], axis=1, keepdims=True)
        pitch = heading[:, 0] * torque[:, 1] - heading[:, 1] * torque[:, 0]
        gradient = np.column_stack([force, torque[:, 2], pitch, actor_wrenches[moved, 3]])
        spread = self._weights[index, actors, :, None] * gradient[:, None]
        self._knots.descend(self._rows[index, actors].ravel(), spread.reshape(-1, 6), pace)

    def refine_exposure(self, index: int, gradient: Array, pace: float) -> None:
        exposures = self._exposures.values
        before = exposures[index].copy()
        self._exposures.descend(index, gradient, pace)
        # The first camera's mean stays neutral, so that the splats look right to a renderer without exposure.
        if (first := self._cameras == self._cameras[0])[index]:
            exposures[first] -= (exposures[index] - before) / first.sum()

    def reframe(self, actor: int, old_from_new: Array) -> None:
        """Move an actor's own frame, along its whole path. `old_from_new` [4, 4] turns it only a little."""
        knots = self._knots.values[self._first_knots[actor] : self._first_knots[actor + 1]]
        poses = spline_poses(knots, np.arange(len(knots))[:, None], np.ones((len(knots), 1))) @ old_from_new
        turns = Rotation.from_matrix(poses[:, :3, :3]).as_euler("ZYX") - knots[:, 3:]
        knots[:, :3] = poses[:, :3, 3]
        knots[:, 3:] += (turns + np.pi) % (2 * np.pi) - np.pi

    def ego_trajectory(self) -> Trajectory:
        recording, refined = self._recording, self.adjusted_ego @ _nudges(self._ego.values)
        return Trajectory(
            recording.times, fill_between(recording.times, recording.logged_ego, refined, self._seen)
        )

    def fine_ego_trajectory(self) -> Trajectory:
        """`ego_trajectory`, at the moments of `Recording.fine_ego`."""
        return self._finely(self.adjusted_ego @ _nudges(self._ego.values))

    def _finely(self, at_frames: Array) -> Trajectory:
        fine, frames = (
            self._recording.fine_ego,
            np.searchsorted(self._recording.fine_ego.times, self._recording.times),
        )
        refined = fine.world_from_body.copy()
        refined[frames] = at_frames
        return Trajectory(
            fine.times, fill_between(fine.times, fine.world_from_body, refined, frames[self._seen])
        )

    def travels(self) -> list[Array | None]:
        """Each photo's `View.travel`, along the adjusted path."""
        path, mountings = (
            self._finely(self.adjusted_ego),
            [c.ego_from_camera for c in self._recording.cameras],
        )
        return [
            travel_of(photo.lens, photo.time, lambda time, m=mountings[photo.camera]: path.at(time) @ m)  # type: ignore[misc]
            for photo in self._recording.photos
        ]

    def actor_trajectory(self, actor: int) -> Trajectory:
        times = self._recording.times[self._recording.boxes[actor].frames]
        return Trajectory(times, spline_poses(self._knots.values, *self._basis(actor, times)))

    def ego_from_camera(self, camera: int) -> Array:
        return self._recording.cameras[camera].ego_from_camera @ _nudges(self._mountings.values[camera])

    def exposures(self, camera: int) -> tuple[Exposure, ...]:
        """One for each frame, interpolated where the camera has no photo."""
        times, mine = self._recording.times, np.flatnonzero(self._cameras == camera)
        if not len(mine):
            return (Exposure(),) * len(times)
        known = times[[self._recording.photos[index].frame for index in mine]]
        rows = np.transpose([np.interp(times, known, column) for column in self._exposures.values[mine].T])
        return tuple(Exposure(tuple(row[:3]), tuple(row[3:])) for row in rows.tolist())

    def _basis(self, actor: int, times: Array) -> tuple[Array, Array]:
        rows, weights = self._splines[actor].basis(times)
        return rows + self._first_knots[actor], weights


def wrenches(camera_from_local: Array, eyes: Array, d_camera_from_local: Array, d_eyes: Array) -> Array:
    """[P, 6] gradients for shifting and for turning each part in its own frame, from those of a `Shot`."""
    local = camera_from_local[:, :3, :3].transpose(0, 2, 1) @ d_camera_from_local
    moment = local[..., :3] + eyes[:, :, None] * d_eyes[:, None, :]
    torque = (moment - moment.transpose(0, 2, 1))[:, (2, 0, 1), (1, 2, 0)]
    return np.hstack([local[..., 3] - d_eyes, torque])


def carry_wrenches(b_from_a: Array, wrenches_in_a: Array) -> Array:
    """The same gradients [P, 6], for shifts and turns of frame b."""
    force, torque = np.einsum("pij,pkj->kpi", b_from_a[:, :3, :3], wrenches_in_a.reshape(-1, 2, 3))
    return np.hstack([force, torque + np.cross(b_from_a[:, :3, 3], force)])


def _nudges(values: Array) -> Array:
    """Transforms from shifts and rotation vectors [..., 6]."""
    return rigid(Rotation.from_rotvec(values[..., 3:]), values[..., :3])
