from dataclasses import replace

import numpy as np
import pytest
from pxr import Gf, Sdf, UsdGeom, UsdLux
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from real2sim.render.cpu.forward import CpuRenderer
from real2sim.scene.cameras import Exposure, View, travel_of
from real2sim.scene.ground import Ground, level_ground
from real2sim.scene.lamps import Beam, Lamp, vehicle_lamps
from real2sim.scene.lenses import Lens, LensModel, pixel_rays
from real2sim.scene.model import Mesh
from real2sim.scene.poses import rigid, transform_points
from real2sim.scene.snapshot import Placed, Sky, Snapshot
from real2sim.scene.vehicles.bodywork import USUAL, Style
from real2sim.scene.weather import WEATHER_PRESETS, Weather
from real2sim.sensors.weather.conditions import Carrier, Conditions, Fittings
from real2sim.sensors.weather.driving import Trip
from real2sim.sensors.weather.motion import motion_of
from real2sim.sensors.weather.outdoors import Outdoors
from real2sim.sensors.weather.painter import WeatherPainter
from real2sim.sensors.weather.rain import streaks_in
from real2sim.sensors.weather.street_lamps import HEIGHT, SPACING, street_lamps
from real2sim.stage.read import SceneStage
from real2sim.stage.weather import write_weather
from real2sim.support.errors import InputError
from tests.scenes import EGO_FROM_CAMERA, LENS, blobs, box_shell

NIGHT, WET_NIGHT, RAIN = Weather(daylight=0), Weather(daylight=0, wetness=1), WEATHER_PRESETS["rain"]
GROUND = level_ground()
VIEW = View(Lens(240, 160, 160.0, 160.0, 120.0, 80.0), EGO_FROM_CAMERA)
LENSES = {
    "pinhole": VIEW.lens,
    "distorted": replace(VIEW.lens, distortion=(-0.2, 0.05, 0.002, 0.001)),
    "fisheye": Lens(301, 301, 84.0, 84.0, 150.5, 150.5, LensModel.FISHEYE),
    "rolling": replace(VIEW.lens, readout=(0.0, 0.03)),
}
SKY = Sky(np.full((4, 8, 3), (0.4, 0.6, 0.9), np.float32))
SEDAN = USUAL[Style.SEDAN]


def road(colour_at=lambda x, y: (0.4, 0.4, 0.4), spacing=0.25):
    x, y = np.mgrid[1:40:spacing, -8:8:spacing].reshape(2, -1)
    discs = blobs(np.column_stack([x, y, 0 * x]), (0, 0, 0))
    discs.scales[:] = (0.7 * spacing, 0.7 * spacing, 0.005)
    discs.harmonics[:, 0] = (
        np.array([colour_at(*place) for place in zip(x, y, strict=True)]) - 0.5
    ) / 0.28209
    return Placed(discs)


ROAD = road()


def box(size, place, colour=(0.7, 0.7, 0.7), instance=0, turn=0.0):
    pose = rigid(Rotation.from_euler("z", turn, degrees=True), place)
    return Placed(box_shell(size, colour, 0.1), pose, instance)


def bulb(place, candela=(2000.0, 2000.0, 2000.0)):
    return Lamp(Beam.CONE, place, (0, 0, -1), candela, (0.2, 0.2))


def paint(weather, *parts, view=VIEW, time=0.0, seed=0, **more):
    conditions = Conditions(weather, time, seed, GROUND, **more)
    return WeatherPainter(CpuRenderer()).render(Snapshot(parts, SKY), view, conditions).rgb.astype(float)


def at(picture, point, view=VIEW):
    x, y = view.lens.project(transform_points(np.linalg.inv(view.world_from_camera), np.array(point, float)))
    return picture[int(y), int(x)]


@pytest.fixture
def scene(scene_file):
    opened = SceneStage.open(scene_file)
    opened.stage.SetEditTarget(opened.stage.GetSessionLayer())
    write_weather(opened.root_prim, NIGHT)
    return opened


def standing_lamps(conditions):
    return [lamp for lamp in conditions.lamps if lamp.beam is Beam.CONE]


@pytest.mark.parametrize("preset", [name for name in WEATHER_PRESETS if name != "clear"])
def test_a_preset_changes_the_picture_and_no_label_and_repeats(scene, preset, monkeypatch):
    write_weather(scene.root_prim, WEATHER_PRESETS[preset])
    renderer, snapshot, view = CpuRenderer(), scene.snapshot(0.3), scene.view("front", 0.3)
    clear, painter, outdoors = (
        renderer.render(snapshot, view, labels=True),
        WeatherPainter(renderer),
        Outdoors(scene),
    )
    painter.render(scene.snapshot(0.9), scene.view("right", 0.9, (200, 150)), outdoors.conditions(0.9))
    frame = painter.render(snapshot, view, outdoors.conditions(0.3), labels=True)
    for name in ("alpha", "depth", "instance"):
        assert np.array_equal(getattr(frame, name), getattr(clear, name))
    assert np.abs(frame.rgb - clear.rgb.astype(float)).mean() > 15
    monkeypatch.setenv("REAL2SIM_THREADS", "3")
    again = WeatherPainter(CpuRenderer()).render(snapshot, view, Outdoors(scene).conditions(0.3))
    assert np.array_equal(again.rgb, frame.rgb) and again.depth is None


def test_the_least_change_of_weather_leaves_the_recorded_picture_and_its_exposure():
    parts, view = (
        (ROAD, box((2, 2, 2), (9, 0, 0), (0.8, 0.3, 0.1))),
        replace(VIEW, exposure=Exposure((0.8,) * 3)),
    )
    clear = CpuRenderer().render(Snapshot(parts, SKY), view).rgb
    assert np.quantile(np.abs(paint(Weather(daylight=0.999), *parts, view=view) - clear), 0.98) <= 1


@pytest.mark.parametrize("lens", LENSES.values(), ids=LENSES)
def test_fog_goes_by_the_distance_along_the_ray_and_swallows_the_sky(lens):
    view, fog = View(lens, EGO_FROM_CAMERA), Weather(visibility=40)

    def seen(distance, degrees, colour=(0, 0, 0)):
        x, y = (distance + 0.5) * np.cos(np.radians(degrees)), (distance + 0.5) * np.sin(np.radians(degrees))
        return at(paint(fog, box((1, 4, 4), (x, y, 0), colour, turn=degrees), view=view), (x, y, 1.6), view)

    assert np.abs(seen(10, 0) - seen(10, 30)).max() <= 3
    assert seen(4, 0)[1] + 20 < seen(10, 0)[1] < seen(25, 0)[1] - 20
    assert np.abs(seen(80, 0) - seen(80, 0, (1, 1, 1))).max() <= 1
    assert np.abs(seen(80, 0) - at(paint(fog, view=view), (80, 0, 1.6), view)).max() <= 1


def test_dusk_is_warm_low_in_the_sky_and_night_is_dark():
    dusk = paint(WEATHER_PRESETS["dusk"], ROAD)
    (red, _, blue), (high_red, _, high_blue) = dusk[72, 120], dusk[0, 120]
    assert red > 1.4 * blue and high_blue > high_red
    assert paint(NIGHT, ROAD).max() < 45


def test_cloud_takes_a_shadow_off_the_road_and_leaves_its_paint():
    def colour_at(x, y):
        sunlit = np.full(3, 0.9 if abs(y + 1.5) < 0.15 else 0.5)
        return sunlit * (0.5, 0.55, 0.65) if y > 0 else sunlit

    picture = paint(Weather(visibility=400), road(colour_at, 0.125))
    shade, sun, line = (at(picture, (6, y, 0)).mean() for y in (2.0, -3.0, -1.5))
    assert shade > 0.85 * sun and line > 1.4 * sun


def test_a_lamp_lights_a_pool_and_the_side_of_a_thing_that_faces_it():
    picture = paint(NIGHT, ROAD, lamps=(bulb((8, 3, 4), (600.0,) * 3),))
    assert at(picture, (8, 3, 0)).mean() > 1.5 * at(picture, (8, -5, 0)).mean() > 30
    wall = box((0.4, 4, 3), (10, 0, 0))
    before, behind = (at(paint(NIGHT, wall, lamps=(bulb((x, 0, 5)),)), (9.8, 0, 1.5)).mean() for x in (4, 16))
    assert before > 2.5 * behind


@pytest.mark.parametrize("lens", LENSES.values(), ids=LENSES)
def test_a_lamp_glows_where_it_is_unless_something_is_before_it(lens):
    view, place = View(lens, EGO_FROM_CAMERA), (14.0, 4.0, 3.0)
    shown = paint(NIGHT, view=view, lamps=(bulb(place),))
    hidden = paint(NIGHT, box((0.4, 4, 5), (7, 2, 0), (0, 0, 0)), view=view, lamps=(bulb(place),))
    assert at(shown, place, view).min() > 240 and hidden[: lens.height // 2 - 3].max() < 60
    assert at(shown, (14, 4.9, 3), view).mean() > at(shown, (14, -4, 3), view).mean() + 20


def test_a_fisheye_sees_a_lamp_behind_it():
    view, place = View(LENSES["fisheye"], EGO_FROM_CAMERA), (-1.5, 10.0, 2.0)
    assert at(paint(NIGHT, view=view, lamps=(bulb(place),)), place, view).min() > 240


def test_a_rolling_shutter_meets_a_lamp_where_it_meets_the_splats():
    lens = replace(VIEW.lens, readout=(0.0, 0.1))
    travel = travel_of(lens, 0.0, lambda when: rigid(translation=(0, 30 * when, 0)) @ EGO_FROM_CAMERA)
    view, place = View(lens, EGO_FROM_CAMERA, travel=travel), (10.0, 0.0, 5.0)
    marker = CpuRenderer().render(Snapshot((Placed(blobs(place, (1, 1, 1))),)), view).rgb[..., 0]
    lamp = paint(NIGHT, view=view, lamps=(bulb(place),))[..., 0]
    marked, lit = (np.argwhere(each > 0.9 * each.max()).mean(axis=0) for each in (marker, lamp))
    assert abs(marked[1] - 120) > 10 and np.abs(marked - lit).max() < 1.5


def test_fog_glows_around_a_lamp():
    lamps, beside = (bulb((15, 0, 5)),), (15, 3, 5)
    foggy = replace(NIGHT, visibility=60)
    glow = at(paint(foggy, lamps=lamps) - paint(foggy), beside).mean()
    assert glow > 2 * at(paint(NIGHT, lamps=lamps) - paint(NIGHT), beside).mean()


def test_a_low_beam_lights_the_road_ahead_and_the_foot_of_a_wall():
    lamps, wall = vehicle_lamps(SEDAN)[:2], box((0.4, 3, 4), (22, 0, 0), (0.3, 0.3, 0.3))
    picture = paint(NIGHT, ROAD, wall, lamps=tuple(replace(lamp, size=(0, 0)) for lamp in lamps))
    assert at(picture, (9, 0, 0)).mean() > 2 * at(picture, (7, 5, 0)).mean()
    assert at(picture, (21.8, 0, 0.5)).mean() > 1.5 * at(picture, (21.8, 0, 3.5)).mean()


@pytest.mark.parametrize("y", [-2.0, 2.5])
def test_lamps_go_where_the_snapshot_has_their_vehicle(y):
    lamps = vehicle_lamps(SEDAN)
    more = {"fittings": {7: Fittings(np.eye(4), SEDAN.size, lamps)}}
    leaving, coming = (box(SEDAN.size, (10, y, 0), (0.1, 0.1, 0.1), 7, turn) for turn in (0, 180))
    red, green, _ = at(paint(NIGHT, leaving, **more), lamps[2].moved(leaving.world_from_local).position)
    assert red > 220 and green < 0.8 * red
    assert at(paint(NIGHT, coming, **more), lamps[0].moved(coming.world_from_local).position).min() > 240
    assert paint(NIGHT, replace(coming, instance=8), **more).max() < 45


@pytest.mark.parametrize("lens", LENSES.values(), ids=LENSES)
def test_a_wet_road_mirrors_a_wall_where_a_mirror_would(lens):
    view, wall = View(lens, EGO_FROM_CAMERA), box((0.4, 3, 3), (16, 2, 0), (0.9, 0.05, 0.05))
    wet, dry = (paint(Weather(daylight=0.99, wetness=w), ROAD, wall, view=view) for w in (1, 0))

    def redness(picture, point):
        red, green, _ = at(picture, point, view)
        return red - green

    assert redness(wet, (15.8, 2, -1.2)) > 25 > 5 > abs(redness(dry, (15.8, 2, -1.2)))
    assert redness(wet, (15.8, -2, -1.2)) < 5 and redness(wet, (15.8, 2, -5)) < 5
    assert at(wet, (4, 0, 0), view)[0] < 0.9 * at(dry, (4, 0, 0), view)[0]


def test_a_wet_road_draws_a_lamp_out_into_a_tall_streak():
    lamps = (bulb((30, 0, 3)),)
    rows, columns = np.nonzero(paint(WET_NIGHT, ROAD, lamps=lamps)[92:, :, 0] > 150)
    assert np.ptp(rows) > 2 * np.ptp(columns) and abs(columns.mean() - 120) < 2
    assert paint(NIGHT, ROAD, lamps=lamps)[92:].max() < 100


def test_puddles_stay_where_they_are_in_the_world():
    down = Rotation.from_euler("x", 180, degrees=True)

    def from_above(x, seed=0):
        view = View(replace(VIEW.lens, fx=320.0, fy=320.0), rigid(down, (x, 0, 20)))
        return paint(Weather(wetness=1), ROAD, view=view, seed=seed)[..., 0]

    def likeness(a, b):
        return np.corrcoef(a.ravel(), b.ravel())[0, 1]

    here, further = from_above(20), from_above(23)
    assert likeness(here[:, 48:], further[:, :-48]) > 0.8
    assert likeness(here, further) < 0.4 and likeness(here, from_above(20, seed=1)) < 0.4


def streaks(view, time=1.0, carrier=None, weather=RAIN):
    return streaks_in(view, motion_of(view, carrier), Conditions(weather, time, 0, GROUND))


def test_two_cameras_see_the_same_drops():
    other = View(LENSES["fisheye"], rigid(Rotation.from_euler("z", 0.4), (0.3, 0.5, 0)) @ EGO_FROM_CAMERA)
    mine, theirs = streaks(VIEW), streaks(other)
    near = mine.positions[np.abs(np.linalg.norm(mine.positions - (0, 0, 1.6), axis=1) - 5) < 3.5]
    assert len(near) > 500 and KDTree(theirs.positions).query(near)[0].max() < 1e-6
    assert len(streaks(VIEW, weather=Weather(rain=2)).widths) < len(mine.widths) / 2


def test_a_drop_falls_on_from_one_frame_to_the_next():
    now, next_one = streaks(VIEW), streaks(VIEW, 1 + 1 / 60)
    inside = (now.strengths == 1) & (np.abs(now.ends[:, 1] - (120, 80)) < (110, 70)).all(axis=1)
    assert inside.sum() > 100 and (now.ends[:, 1, 1] > now.ends[:, 0, 1]).all()
    assert KDTree(next_one.ends[:, 0]).query(now.ends[inside, 1])[0].max() < 1e-3


def test_streaks_fan_out_from_a_camera_that_the_ego_carries():
    def spreading(position):
        start, end = streaks(VIEW, carrier=Carrier(position, 2.0, (15, 0, 0), (0, 0, 0))).ends[..., 0].T
        return np.mean(np.abs(end - 120) > np.abs(start - 120))

    assert spreading((0, 0, 0)) > 0.85 and spreading((9, 0, 0)) < 0.65


def test_a_wall_hides_the_rain_behind_it():
    def streaked(distance):
        wall = box((0.1, 2 * distance, 2 * distance), (distance, 0, 1.6 - distance), (0, 0, 0))
        first, second = (paint(Weather(rain=20), wall, time=time) for time in (0, 1))
        return (np.abs(first - second).max(axis=2) > 4).mean()

    assert streaked(6.0) > 0.05 and streaked(1.0) < streaked(6.0) / 4


@pytest.mark.parametrize("size", [(1, 1), (17, 3), (33, 50)])
def test_it_paints_any_size_with_no_ground_and_no_sky(size):
    nowhere = Ground(Mesh(np.zeros((0, 3)), np.zeros((0, 3), int)))
    conditions = Conditions(Weather(visibility=20, rain=5, wetness=1), 0.0, 0, nowhere)
    view = View(LENS.resized(*size), EGO_FROM_CAMERA)
    rgb = WeatherPainter(CpuRenderer()).render(Snapshot((box((1, 1, 1), (60, 0, 0)),)), view, conditions).rgb
    assert rgb.shape == pixel_rays(view.lens).shape and rgb.min() > 170 and rgb.max() < 230


def test_conditions_follow_the_stage(scene):
    outdoors = Outdoors(scene)
    night = outdoors.conditions(0.2)
    assert night.same_as(outdoors.conditions(0.2)) and not night.same_as(None)
    assert not night.same_as(outdoors.conditions(0.5)) and not night.same_as(
        Outdoors(scene, 1).conditions(0.2)
    )
    lit = {actor.name for actor in scene.actors if night.fittings[actor.instance].lamps}
    assert lit == {"van_0"} and sum(lamp.beam is Beam.LOW for lamp in night.lamps) == 2

    parked = scene.actor("car_1")
    parked.prim.CreateAttribute("physics:velocity", Sdf.ValueTypeNames.Vector3f).Set((8, 0, 0))
    assert outdoors.conditions(0.2).fittings[parked.instance].lamps
    assert not night.same_as(outdoors.conditions(0.2))
    write_weather(scene.root_prim, Weather())
    assert outdoors.conditions(0.2) is None


def test_a_vehicle_keeps_its_lamps_while_a_plain_pose_hides_its_path(scene):
    van = scene.actor("van_0")
    UsdGeom.Xformable(van.body).MakeMatrixXform().Set(Gf.Matrix4d(1))
    assert not len(van.motion_times()) and Outdoors(scene).conditions(0.2).fittings[van.instance].lamps


def test_sphere_lights_replace_the_street_lamps(scene):
    outdoors = Outdoors(scene)
    assert len(standing_lamps(outdoors.conditions(0))) > 4
    light = UsdLux.SphereLight.Define(scene.stage, "/World/Lantern")
    light.AddTranslateOp().Set((6, 2, 3))
    light.CreateRadiusAttr(0.1)
    light.CreateIntensityAttr(5000)
    light.CreateExposureAttr(1)
    light.CreateColorAttr((0, 1, 0))
    (lamp,) = standing_lamps(outdoors.conditions(0))
    assert lamp.position == pytest.approx((6, 2, 3)) and lamp.candela == pytest.approx((0, 100 * np.pi, 0))
    light.MakeInvisible()
    assert not standing_lamps(outdoors.conditions(0))
    light.MakeVisible()
    light.GetIntensityAttr().Set(float("nan"))
    with pytest.raises(InputError, match=r"scene\.usdz: light /World/Lantern"):
        outdoors.conditions(0)


def test_a_stage_with_no_ego_road_or_sky_has_street_lamps(scene):
    for name in ("Ego", "Road", "Sky"):
        scene.stage.GetPrimAtPath(f"/World/{name}").SetActive(False)
    conditions = Outdoors(scene).conditions(0)
    assert conditions.carrier is None and len(conditions.lamps) == len(standing_lamps(conditions))
    picture = WeatherPainter(CpuRenderer()).render(scene.snapshot(0), VIEW, conditions).rgb
    assert picture[100:].max() > 60 and np.median(picture[:20]) < 45


def test_lamps_are_alike_on_a_stage_in_other_units(scene, composer_file):
    other = SceneStage.open(composer_file)
    other.stage.SetEditTarget(other.stage.GetSessionLayer())
    write_weather(other.root_prim, NIGHT)
    ours, theirs = Outdoors(scene).conditions(0), Outdoors(other).conditions(0)
    assert np.allclose(*([lamp.position for lamp in each.lamps] for each in (ours, theirs)), atol=1e-3)
    assert [bool(f.lamps) for f in ours.fittings.values()] == [
        bool(f.lamps) for f in theirs.fittings.values()
    ]


def test_street_lamps_follow_a_bend_and_a_slope_and_are_not_doubled_on_the_way_back():
    out = np.array([(0, 0, 0), (60, 0, 0), (60, 60, 0)], float)
    places = np.array(
        [
            lamp.position
            for lamp in street_lamps(np.vstack([out, out[1::-1]]), (1, 0), level_ground((0.05, 0)))
        ]
    )
    assert np.allclose(places[:, 2], HEIGHT + 0.05 * places[:, 0], atol=0.01)
    assert np.minimum(np.abs(places[:, 1]), np.abs(places[:, 0] - 60)).max() < 4 and places[:, 1].max() > 35
    assert KDTree(places).query(places, 2)[0][:, 1].min() > SPACING / 2


def trip(distance_at):
    return Trip.of(lambda when: np.array([distance_at(when), 0, 0]), np.array([0.0, 6.0]))


def test_only_a_vehicle_that_drives_is_lit_and_it_brakes_as_it_slows():
    assert not trip(lambda t: 0.05 * np.sin(9 * t)).driven
    assert not trip(lambda t: 6 * np.clip(t - 2, 0, 1)).driven
    assert trip(lambda t: max(t - 2, 0) ** 2).driven
    stopping = trip(lambda t: 9 * min(t, 5) - 1.5 * np.clip(t - 2, 0, 3) ** 2)
    assert stopping.driven and [stopping.braking(t) for t in (1, 3.5, 5.8)] == [0, 1, 1]
    assert vehicle_lamps(SEDAN, 1)[2].candela[0] > 2 * vehicle_lamps(SEDAN)[2].candela[0]


@pytest.mark.parametrize("body", USUAL.values(), ids=list(USUAL))
def test_every_style_has_lamps_at_its_corners(body):
    places = np.array([lamp.position for lamp in vehicle_lamps(body)]) / (body.length / 2, body.width / 2, 1)
    assert np.allclose(places[:, :2], [(1, 0.75), (1, -0.75), (-1, 0.75), (-1, -0.75)], atol=0.15)
    assert ((places[:, 2] > 0.5) & (places[:, 2] < 1.2)).all()
