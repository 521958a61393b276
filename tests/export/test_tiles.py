from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import binary_dilation
from scipy.spatial.transform import Rotation

from real2sim.export.birds_eye import birds_eye
from real2sim.export.inks import PAPER, colour_of
from real2sim.export.tiles import tiled_frame
from real2sim.scene.lenses import Lens, LensModel
from real2sim.scene.poses import rigid, transform_points
from real2sim.scene.rigs import Rig, RigCamera
from real2sim.sensors.suite import Sensors
from real2sim.stage.write import write_scene
from tests.scenes import EGO_FROM_CAMERA, LENS, box_actor, small_scene, straight_path


def camera(name, yaw=0.0, lens=LENS):
    return RigCamera(name, lens, rigid(Rotation.from_euler("z", yaw, degrees=True)) @ EGO_FROM_CAMERA)


def pictures_of(moment):
    return {name: moment.picture(name) for name in moment.sensors.cameras}


def inked(moment, pictures, boxes):
    plain, drawn = (tiled_frame(pictures, {}, each, moment.world_from_ego) for each in ((), boxes))
    return (plain != drawn).any(axis=2)


def test_cameras_lie_as_they_face_whatever_their_order(scene_file):
    yaws = (180, -60, 120, 0, -120, 60)
    moment = Sensors(scene_file, rig=Rig(tuple(camera(f"c{yaw}", yaw) for yaw in yaws), ())).at(0.0)
    pictures = pictures_of(moment)
    for picture, yaw in zip(pictures.values(), yaws, strict=True):
        picture.rgb[:] = 128 + yaw // 2
    frame = tiled_frame(pictures, {}, (), moment.world_from_ego).astype(int)
    height, width = frame.shape[0] // 2, frame.shape[1] // 3
    found = 2 * (frame[height // 2 :: height, width // 2 :: width, 0] - 128)
    assert_array_equal(found, [[60, 0, -60], [120, 180, -120]])


@pytest.mark.parametrize("count", [0, 1, 5, 64])
def test_the_size_is_even_bounded_and_the_same_in_every_frame(scene_file, count):
    sensors, sizes, shapes = Sensors(scene_file), [(40, 90), (2400, 30), (64, 36)], set()
    for moment in (sensors.at(0.0), sensors.at(0.9)):
        three = [moment.picture("front", size=size) for size in sizes]
        pictures = {f"a\nlong name, {n} " * 9: three[n % 3] for n in range(count)}
        frame = tiled_frame(pictures, {"roof": moment.sweep("roof")}, moment.boxes, moment.world_from_ego)
        shapes.add(frame.shape)
    ((height, width, _),) = shapes
    assert width <= 1920 and height <= 1920 and not width % 2 and not height % 2


def test_a_wholly_hidden_actor_has_no_box(tmp_path):
    van = box_actor("van", "0", (4.4, 2.4, 2.6), straight_path((8, 0, 0)))
    behind = box_actor("pedestrian", "1", (0.6, 0.6, 1.6), straight_path((13, 0, 0)))
    write_scene(small_scene([van, behind]), tmp_path / "scene.usdz")
    moment = Sensors(tmp_path / "scene.usdz").at(0.0)
    pictures = {"front": moment.picture("front")}
    assert inked(moment, pictures, moment.boxes[:1]).any()
    assert not inked(moment, pictures, moment.boxes[1:]).any()


def test_a_fisheye_bends_the_edges(scene_file):
    lens = Lens(958, 478, 300.0, 300.0, 479.0, 239.0, LensModel.FISHEYE)
    moment = Sensors(scene_file, rig=Rig((camera("round", lens=lens),), ())).at(0.0)
    picture, wide = moment.picture("round"), replace(moment.boxes[0], size=(14.0, 12.0, 3.6))
    ink = inked(moment, {"round": picture}, [wide])
    left, right = transform_points(np.linalg.inv(picture.view.world_from_camera), wide.corners()[[1, 3]])
    on_the_arc, on_the_chord = (
        lens.project((left + right) / 2),
        lens.project(np.array([left, right])).mean(axis=0),
    )
    ink = binary_dilation(ink, iterations=3)
    assert ink[round(on_the_arc[1]), round(on_the_arc[0])]
    assert not ink[round(on_the_chord[1]), round(on_the_chord[0])]


def test_from_above_returns_and_boxes_lie_where_the_actor_is(scene_file):
    moment = Sensors(scene_file).at(0.5)
    car, sweep = moment.boxes[1], moment.sweep("roof")
    on_it = sweep.instances == car.instance
    own = replace(
        sweep,
        **{name: getattr(sweep, name)[on_it] for name in ("points", "intensities", "delays", "instances")},
    )
    empty, boxed, dotted = (
        birds_eye(sweeps, boxes, moment.world_from_ego, (1200, 400))
        for sweeps, boxes in (((), ()), ((), [car]), ([own], ()))
    )
    expected = (200 + 10 * 4, 600 + 10 * (14 - 1.5))
    assert_allclose(np.argwhere((boxed != empty).any(axis=2)).mean(axis=0), expected, atol=1.5)
    assert_allclose(np.argwhere((dotted != empty).any(axis=2)).mean(axis=0), expected, atol=15)
    assert np.abs(boxed.astype(int) - colour_of(car)).max(axis=2).min() < 20
    assert tuple(empty[0, 0]) == PAPER
