from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from real2sim.scene.cameras import View, travel_of
from real2sim.scene.lenses import Lens, LensModel, pixel_rays
from real2sim.scene.poses import rigid, transform_points
from real2sim.scene.snapshot import Placed, Snapshot
from real2sim.sensors.flow import Sight, flow_between
from real2sim.sensors.suite import Sensors
from tests.scenes import FRAME_TIMES, LENS, VAN_SPEED, blobs

PINHOLE = Lens(100, 60, 80.0, 80.0, 50.0, 30.0)
LENSES = {
    "pinhole": LENS,
    "distorted": replace(LENS, distortion=(-0.2, 0.05, 0.002, 0.001)),
    "fisheye": Lens(120, 120, 36.0, 36.0, 60.0, 60.0, LensModel.FISHEYE, (0.02, -0.003)),
    "f-theta": Lens(120, 90, 50.0, 50.0, 60.0, 45.0, LensModel.FTHETA, (0.01, -0.02)),
}
CARD = np.s_[20:40, 40:60]
"""What a card of 1.25 m covers, 5 m before PINHOLE."""
PIXEL = 2e-3
"""float32, and a fisheye's fast arctangent, stay within this."""


def at(x=0.0, y=0.0, z=0.0, **degrees):
    turns = [Rotation.from_euler(axis[-1], angle, degrees=True) for axis, angle in degrees.items()]
    return rigid(Rotation.concatenate(turns)[0] if turns else None, (x, y, z))


def wall(depth, pose=None, lens=PINHOLE, parts=()):
    """The same depth in every pixel. The world has the axes of a camera at rest."""
    shape = lens.height, lens.width
    view = View(lens, np.eye(4) if pose is None else pose)
    return Sight(Snapshot(tuple(parts)), view, np.full(shape, depth, np.float32), np.zeros(shape, np.uint16))


def card(pose, window=CARD, means=((0, 0, 0),), lens=PINHOLE, instance=7, **placed):
    """An actor at 5 m, before a wall at 20 m."""
    sight = wall(20, lens=lens, parts=[Placed(blobs(means, (1, 0, 0)), pose, instance, **placed)])
    sight.depth[window], sight.instance[window] = 5, instance
    return sight


def test_a_step_aside_shifts_a_wall_by_its_disparity_and_loses_the_edge():
    flow = flow_between(wall(10), wall(10, at(x=0.5)))
    assert (
        flow.vectors.shape == (60, 100, 2) and flow.vectors.dtype == np.float32 and flow.visible.dtype == bool
    )
    assert np.allclose(flow.vectors, (-4, 0), atol=PIXEL)
    assert flow.visible[:, 4:].all() and not flow.visible[:, :4].any()


def test_a_step_forward_spreads_a_wall_from_the_principal_point_even_far_from_the_origin():
    far = at(4e5, -6e5, 100, about_y=40)
    flow = flow_between(wall(10, far), wall(8, far @ at(z=2)))
    assert np.allclose(flow.vectors, (PINHOLE.pixel_centres() - (50, 30)) / 4, atol=PIXEL)
    assert flow.visible[6:54, 10:90].all() and flow.visible.sum() == 48 * 80


def test_what_is_passed_is_not_visible_and_has_a_finite_flow():
    flow = flow_between(wall(2), wall(2, at(z=2.5)))
    assert np.isfinite(flow.vectors).all() and not flow.visible.any()


def test_the_sky_turns_with_the_camera_and_does_not_shift():
    flow = flow_between(wall(0), wall(0, at(30, 0, 50, about_y=5)))
    bearings = np.arctan((np.arange(100) + 0.5 - 50) / 80)
    assert np.allclose(
        flow.vectors[..., 0], 80 * (np.tan(bearings - np.radians(5)) - np.tan(bearings)), atol=PIXEL
    )
    assert flow.visible[5:-5, 12:].all()
    assert (
        not flow_between(wall(0), wall(500)).visible.any()
        and not flow_between(wall(500), wall(0)).visible.any()
    )


@pytest.mark.parametrize("instance", [7, 65535])
def test_a_moving_actor_takes_its_pixels_along_and_hides_others(instance):
    before, after = (
        card(at(z=5), instance=instance),
        card(at(0.5, z=5), np.s_[20:40, 48:68], instance=instance),
    )
    flow, back = flow_between(before, after), flow_between(after, before)
    expected = np.zeros((60, 100, 2))
    expected[CARD] = 8, 0
    assert np.allclose(flow.vectors, expected, atol=PIXEL)
    assert not flow.visible[20:40, 60:68].any() and (~flow.visible).sum() == 20 * 8
    assert not back.visible[20:40, 40:48].any() and (~back.visible).sum() == 20 * 8


def test_a_turning_actor_turns_its_pixels():
    flow = flow_between(card(at(z=5)), card(at(z=5, about_z=90)))
    x, y = np.moveaxis(PINHOLE.pixel_centres()[CARD] - (50, 30), -1, 0)
    assert np.allclose(flow.vectors[CARD], np.stack([-y - x, x - y], axis=-1), atol=PIXEL)
    assert flow.visible.all()


def test_a_deforming_actor_takes_each_pixel_with_the_nearest_gaussian_in_its_own_frame():
    pose, rest = at(z=5, about_z=90), np.array([(0, 0.3, 0), (0, -0.3, 0)])
    bent = rest + np.array([(0.125, 0, 0), (0, 0, 0)])
    flow = flow_between(card(pose, means=rest), card(pose, means=bent))
    assert np.allclose(flow.vectors[20:40, 40:48], (0, 2), atol=PIXEL)
    assert np.allclose(flow.vectors[:, 52:], 0, atol=PIXEL)


def test_an_actor_does_not_move_with_its_shadow():
    before, after = card(at(z=5)), card(at(z=5))
    shadow = Placed(blobs(np.zeros((9, 3)), (0, 0, 0)), at(3, z=5), 7, shadow=True)
    after = replace(after, snapshot=Snapshot((*after.snapshot.parts, shadow)))
    assert np.allclose(flow_between(before, after).vectors, 0, atol=PIXEL)


def test_an_actor_that_ends_is_not_visible_and_nor_is_what_a_new_one_hides():
    for flow in flow_between(card(at(z=5)), wall(20)), flow_between(wall(20), card(at(z=5))):
        assert not flow.visible[CARD].any() and (~flow.visible).sum() == 400
        assert np.allclose(flow.vectors, 0, atol=PIXEL)


def test_a_post_hides_the_wall_that_moves_behind_it():
    before, after = wall(20), wall(20, at(x=1))
    before.depth[:, 60:70], after.depth[:, 44:54] = 5, 5
    hidden = np.flatnonzero(~flow_between(before, after).visible[30])
    assert set(range(49, 57)) <= set(hidden) <= {*range(4), *range(48, 58)}


def test_the_vehicles_own_body_hides_what_lands_on_it():
    after = wall(10)
    after.depth[50:] = 1e-3
    visible = flow_between(wall(10), after).visible
    assert visible[:50].all() and not visible[50:].any()


def test_a_road_stays_visible_to_the_horizon():
    down = pixel_rays(PINHOLE)[..., 1]
    depth = np.where(down > 0, 1.5 / down, 0).astype(np.float32)
    flow = flow_between(replace(wall(0, at(z=1)), depth=depth), replace(wall(0), depth=depth))
    assert flow.visible.all()


@pytest.mark.parametrize("target", LENSES)
@pytest.mark.parametrize("source", LENSES)
def test_between_any_two_lenses_a_pixel_lands_on_the_ray_to_its_surface(source, target):
    source, target, pose = LENSES[source], LENSES[target], at(0.4, -0.1, 0.3, about_y=25)
    flow = flow_between(wall(6, lens=source), wall(6, pose, target))
    points = transform_points(np.linalg.inv(pose), 6.0 * pixel_rays(source))
    expected = target.project(points)
    inside = ((expected > 0) & (expected < (target.width, target.height))).all(axis=-1) & (
        target.depths(points) > 1
    )
    assert inside.mean() > 0.05 and flow.visible.any() and not flow.visible[~inside].any()
    assert np.allclose((flow.vectors + source.pixel_centres())[inside], expected[inside], atol=PIXEL)


def rolled(sight, time, velocity):
    def pose_at(when):
        return rigid(translation=np.multiply(velocity, when))

    lens = sight.view.lens
    return replace(sight, view=View(lens, pose_at(time), travel=travel_of(lens, time, pose_at)))


ROLLING = replace(PINHOLE, readout=(0.0, 0.06))
"""A row each millisecond."""


def test_a_rolling_shutter_meets_a_point_later_as_it_moves_down_the_picture():
    before, after = (rolled(wall(10, lens=ROLLING), time, (0, -10, 0)) for time in (0, 0.1))
    # At 80 px/s, for 0.1 s and for the millisecond that each row of the flow adds.
    flow = flow_between(before, after)
    assert np.allclose(flow.vectors[:48], (0, 8 / (1 - 0.08)), atol=0.01) and flow.visible[:48].all()


def test_a_rolling_shutter_shears_a_moving_actor_against_a_global_one():
    twist = np.zeros((4, 4))
    twist[0, 3] = 10.0
    flow = flow_between(card(at(z=5), lens=ROLLING, twist=twist), card(at(z=5), twist=twist))
    delays = (np.arange(20, 40) + 0.5 - 30) / 1000
    assert np.allclose(flow.vectors[CARD][..., 0], -160 * delays[:, None], atol=0.01)
    assert np.allclose(flow.vectors[:20], 0, atol=PIXEL)
    back = flow_between(card(at(z=5), twist=twist), card(at(z=5), lens=ROLLING, twist=twist))
    assert np.allclose(back.vectors[CARD], -flow.vectors[CARD], atol=0.01)


def test_labels_of_another_size_than_the_lens_are_refused():
    with pytest.raises(ValueError, match="must be"):
        flow_between(wall(10), replace(wall(10), depth=np.ones((6, 10), np.float32)))


def test_drawn_pictures_have_the_flow_of_their_cameras_and_actors(scene_file):
    sensors = Sensors(scene_file, device="cpu")
    now, step = sensors.at(0.0), FRAME_TIMES[1]
    front = now.picture("front")
    van = front.instance == next(box.instance for box in now.boxes if box.label == "van")
    stereo = front.flow_to(now.picture("right"))
    assert np.allclose(stereo.vectors[van, 0], -0.5 * LENS.fx / front.depth[van], atol=0.01)
    onward, depth = front.flow_to(sensors.at(step).picture("front")), front.depth[van, None]
    outward = LENS.pixel_centres()[van] - (LENS.cx, LENS.cy)
    assert np.allclose(
        onward.vectors[van], outward * (depth / (depth + (VAN_SPEED - 3) * step) - 1), atol=0.01
    )
    assert onward.visible[van].mean() > 0.9 and stereo.visible[van].mean() > 0.9
