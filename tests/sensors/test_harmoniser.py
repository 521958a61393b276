import gc
import weakref
from dataclasses import replace
from itertools import count, islice, pairwise

import cv2
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.transform import Rotation

from real2sim.scene.gaussians import harmonics_from_colours
from real2sim.scene.lenses import Lens, LensModel
from real2sim.scene.poses import rigid
from real2sim.scene.rigs import Rig, RigCamera
from real2sim.scene.vehicles.bodywork import Style
from real2sim.sensors.harmoniser import REACH, harmonised, shimmer
from real2sim.sensors.harmoniser.redrawing import moving_cover
from real2sim.sensors.picture import drawn_colour, recoloured
from real2sim.sensors.suite import Sensors
from real2sim.stage.write import write_scene
from real2sim.support.errors import InputError
from tests.scenes import EGO_FROM_CAMERA, FRAME_TIMES, LENS, blobs, box_actor, small_scene, straight_path

FISHEYE = Lens(120, 120, 38.0, 38.0, 60.0, 60.0, LensModel.FISHEYE, readout=(0.0, 0.02))


def yard(mottled):
    """A floor within a round wall. A faint dark patch, which no label holds, goes along beside a van."""
    random = np.random.default_rng(0)
    x, y = np.mgrid[-16:16:0.3, -16:16:0.3].reshape(2, -1)
    bearing, z = np.mgrid[0 : 2 * np.pi : 0.018, 0:7:0.3].reshape(2, -1)
    means = np.vstack(
        [np.column_stack([x, y, 0 * x]), np.column_stack([16 * np.cos(bearing), 16 * np.sin(bearing), z])]
    )
    surface = blobs(means, (0, 0, 0), 0.22)
    surface.scales[: len(x), 2] = 0.01
    waves = 0.15 * np.sin(means @ random.normal(0, 0.5, (3, 3))) + random.normal(0, 0.08, (len(means), 1))
    surface = replace(surface, harmonics=harmonics_from_colours(0.42 + mottled * waves))
    van = box_actor("van", "0", (1.6, 1.0, 1.2), straight_path((9, 3, 0), 6.0, -90), (0.55, 0.42, 0.42))
    patch = blobs([(-2.0, 0, 1.0)], (0, 0, 0), 0.3, opacity=0.1)
    shade = replace(van, track_id="1", gaussians=patch)
    return replace(small_scene([van, shade]), background=surface)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    paths = {name: tmp_path_factory.mktemp("yard") / f"{name}.usdz" for name in ("plain", "mottled")}
    for name, path in paths.items():
        write_scene(yard(name == "mottled"), path)
    return paths


@pytest.fixture(scope="module")
def drive(scenes):
    return film(scenes["mottled"])


def camera(name="front", yaw=0.0, lens=LENS, pitch=0.0, **fields):
    turn = rigid(Rotation.from_euler("ZY", (yaw, -pitch), degrees=True))
    return RigCamera(
        name,
        lens,
        rigid(translation=(0, 0, 1.6)) @ turn @ rigid(translation=(0, 0, -1.6)) @ EGO_FROM_CAMERA,
        **fields,
    )


def film(scene, *cameras, times=FRAME_TIMES, body=None, **options):
    sensors = Sensors(scene, rig=Rig(cameras or (camera(),), (), body), device="cpu", **options)
    return [{name: moment.picture(name) for name in sensors.cameras} for moment in map(sensors.at, times)]


def colours(sets, name="front"):
    return np.array([drawn_colour(each[name]) for each in sets], np.float32)


def repainted(sets, images):
    images = np.rint(images).clip(0, 255).astype(np.uint8)
    return [{"front": recoloured(each["front"], rgb)} for each, rgb in zip(sets, images, strict=True)]


def warped_error(sets):
    errors = []
    for first, second in pairwise(each["front"] for each in sets):
        flow = first.flow_to(second)
        positions = (flow.vectors + LENS.pixel_centres() - 0.5).astype(np.float32)
        carried = cv2.remap(
            second.rgb.astype(np.float32), positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        errors.append(np.abs(carried - first.rgb)[flow.visible].mean())
    return np.mean(errors)


def test_shimmer_gives_way_to_the_clean_picture(drive):
    clean = colours(drive)
    shimmering = repainted(drive, clean + np.random.default_rng(1).normal(0, 4, (*clean.shape[:3], 1)))
    results = list(harmonised(shimmering))
    assert warped_error(results) < 0.5 * warped_error(shimmering)
    assert (colours(results) - clean).std() < 0.7 * (colours(shimmering) - clean).std()


def test_detail_is_kept(drive):
    before, after = (np.abs(np.diff(colours(sets), axis=2)).mean() for sets in (drive, harmonised(drive)))
    assert 0.95 < after / before < 1.02


def test_a_flickering_exposure_is_evened_about_its_mean(drive):
    clean, sign = colours(drive), (-1) ** np.arange(len(drive)).reshape(-1, 1, 1, 1)
    flickering = repainted(drive, clean * (1 + sign * np.array([0.12, 0.08, 0.0])) + 6 * sign)
    before, after = (
        np.abs(colours(sets) - clean)[2:-2].mean() for sets in (flickering, harmonised(flickering))
    )
    assert before > 12 and after < 1.5


def test_less_strength_changes_less(drive):
    changes = [np.abs(colours(harmonised(drive, strength=s)) - colours(drive)).mean() for s in (0, 0.2, 1)]
    assert changes[0] < changes[1] < changes[2]


@pytest.mark.parametrize("strength", [-0.1, 1.5, float("nan")])
def test_a_strength_out_of_range_is_refused_at_once(strength):
    with pytest.raises(InputError, match="strength"):
        harmonised([], strength=strength)


def test_nothing_trails_an_actor_or_its_shade(scenes):
    sets = film(scenes["plain"])
    covers = np.array([moving_cover(each["front"]) for each in sets])
    change = np.abs(colours(harmonised(sets)) - colours(sets)).max(axis=-1)[1:-1]
    passed = (np.maximum(covers[:-2], covers[2:]) > 12) & (covers[1:-1] == 0)
    shaded = (covers[1:-1] > 15) & (covers[1:-1] < 30)
    assert passed.sum() > 500 and shaded.sum() > 200
    assert change[passed].mean() < 0.3 and change[shaded].mean() < 1


def test_a_lamp_that_moves_against_the_flow_keeps_its_light_and_leaves_no_trail(drive):
    lamps = np.zeros((len(drive), LENS.height, LENS.width, 1), np.float32)
    for frame, lamp in enumerate(lamps):
        lamp[20:23, 20 + 9 * frame : 23 + 9 * frame] = 1
    night = 0.25 * colours(drive)
    lit, unlit = (colours(harmonised(repainted(drive, images))) for images in (night + 200 * lamps, night))
    assert (lit - unlit)[lamps[..., 0] > 0].min() > 190
    assert np.abs(lit - unlit)[lamps[..., 0] == 0].max() <= shimmer.CONSTANTS["MARGIN"] + 1


def test_rain_keeps_its_streaks(scenes):
    wet, other = (
        film(scenes["mottled"], weather="rain", seed=seed, times=FRAME_TIMES[:4]) for seed in (0, 1)
    )
    streaks = colours(wet) - colours(other)
    kept = colours(harmonised(wet)) - colours(harmonised(other))
    assert np.abs(streaks).max() > 8
    assert (kept * streaks).sum() / (streaks * streaks).sum() > 0.98


@pytest.mark.parametrize("weather", ["night", "fog"])
def test_weather_takes_the_change_of_the_clear_picture_dimmed_and_no_other(scenes, drive, weather):
    sets = film(scenes["mottled"], weather=weather, times=FRAME_TIMES[:4])
    clear, change = (colours(shimmer.steadied(each, 1.0)) - colours(each) for each in (drive[:4], sets))
    assert not change[clear == 0].any() and (change * clear >= 0).all()
    assert 0.05 < np.abs(change).sum() / np.abs(clear).sum() < 0.9


@pytest.mark.parametrize("lens", [LENS, FISHEYE], ids=["pinhole", "fisheye"])
def test_cameras_meet_at_their_mean_exposure_even_round_a_corner(scenes, lens):
    def rig(stops):
        yaws = {"front": 0, "left": 45, "behind left": 95}
        return [
            camera(name, yaw, lens if name == "left" else LENS, stops=s)
            for (name, yaw), s in zip(yaws.items(), stops, strict=True)
        ]

    uneven, even = (
        film(scenes["mottled"], *rig(stops), times=FRAME_TIMES[:4]) for stops in [(0.3, -1, -0.2), [-0.3] * 3]
    )
    results = list(harmonised(uneven))
    for name in even[0]:
        ratios = colours(results, name).mean(axis=(1, 2)) / colours(even, name).mean(axis=(1, 2))
        assert np.allclose(ratios, 1, atol=0.015), name


def test_a_cast_and_a_bias_are_evened_in_one_instant(scenes):
    (pictures,) = film(scenes["mottled"], camera(), camera("left", 25), times=[0.0])
    tinted = np.rint(drawn_colour(pictures["left"]) * (1.15, 1.0, 0.9) + 8).clip(0, 255).astype(np.uint8)
    (result,) = harmonised([{**pictures, "left": recoloured(pictures["left"], tinted)}])
    shifts = [
        (result[name].rgb[30:] - pictures[name].rgb[30:].astype(float)).mean(axis=(0, 1)) for name in pictures
    ]
    assert np.allclose(*shifts, atol=1) and shifts[0][0] > 10


@pytest.mark.parametrize("weather", ["clear", "fog"])
def test_what_a_brighter_camera_clipped_comes_back(scenes, weather):
    uneven, even = (
        film(
            scenes["mottled"],
            camera(stops=stops),
            camera("left", 25, stops=-stops),
            times=[0.0],
            weather=weather,
        )
        for stops in (2.4, 0.0)
    )
    clipped = colours(uneven) == 255
    assert clipped.mean() > 0.03
    assert np.abs(colours(harmonised(uneven)) - colours(even))[clipped].mean() < 3


def test_white_stays_white_under_a_slight_correction(scenes):
    sets = film(scenes["mottled"], camera(stops=1.3), camera("left", 25, stops=1.2), times=[0.0])
    before, after = colours(sets), colours(harmonised(sets))
    assert (before == 255).any() and (after[before == 255] == 255).all()
    assert (before - after)[before < 245].mean() > 1


def test_cameras_that_share_nothing_keep_their_colours_in_one_frame_alone(scenes):
    (pictures,) = film(scenes["mottled"], camera(), camera("back", 180, stops=1.0), times=[0.0])
    (result,) = harmonised([pictures])
    assert all(np.array_equal(result[name].rgb, pictures[name].rgb) for name in pictures)


def test_labels_and_the_body_are_unchanged_and_noise_stays(scenes):
    mounted = replace(camera(noise=0.03), ego_from_camera=rigid(translation=(0.7, 0, -0.4)) @ EGO_FROM_CAMERA)
    sets = film(scenes["mottled"], mounted, times=FRAME_TIMES[:3], body=Style.SEDAN)
    before, after = sets[1]["front"], list(harmonised(sets))[1]["front"]
    for label in ("depth", "instance", "alpha", "mask"):
        assert np.array_equal(getattr(before, label), getattr(after, label))
    assert after.time == before.time and after.view is before.view
    assert before.mask.any() and np.array_equal(after.rgb[before.mask], before.rgb[before.mask])
    grains = [(p.rgb - drawn_colour(p).astype(float))[~p.mask] for p in (before, after)]
    assert grains[0].std() > 5 and np.corrcoef(*(grain.ravel() for grain in grains))[0, 1] > 0.99


def test_a_result_is_the_same_from_its_reach_alone_on_any_threads_and_in_any_order(scenes, monkeypatch):
    times = np.linspace(0, 1, 2 * REACH + 5)
    sets = film(scenes["mottled"], camera(), camera("left", 30, stops=0.5), camera("right", -30), times=times)
    whole = list(harmonised(sets))[REACH + 2]
    monkeypatch.setenv("REAL2SIM_THREADS", "5")
    resumed = list(harmonised(dict(reversed(each.items())) for each in sets[2:-2]))[REACH]
    assert list(resumed) == list(reversed(whole))
    assert all(np.array_equal(whole[name].rgb, resumed[name].rgb) for name in whole)


def test_it_streams_in_bounded_memory(drive):
    given = []

    def endless():
        for number in count():
            picture = drive[number % len(drive)]["front"]
            depth = picture.depth.copy()
            given.append(weakref.ref(depth))
            yield {"front": replace(picture, _frame=replace(picture._frame, depth=depth))}

    results = harmonised(endless())
    next(results)
    assert len(given) == REACH + 1
    assert sum(1 for _ in islice(results, 40)) == 40
    gc.collect()
    assert len(given) == REACH + 41 and sum(depth() is not None for depth in given) <= 2 * REACH + 1


@pytest.mark.parametrize("weather", ["clear", "dusk"])
def test_sky_alone_ground_alone_and_tiny_pictures_at_any_rate(scenes, weather):
    narrow = Lens(33, 17, 90.0, 90.0, 16.5, 8.5)
    cameras = (
        camera("up", 0, narrow, 80),
        camera("down", 0, narrow, -60),
        camera("dot", 0, LENS.resized(1, 1)),
    )
    sets = film(scenes["mottled"], *cameras, times=[0.0, 0.0, 1e-4, 0.2, 1.0, 30.0], weather=weather)
    assert not sets[0]["up"].depth.any() and sets[0]["down"].depth.all()
    results = list(harmonised(sets))
    assert all(np.abs(colours(results, name) - colours(sets, name)).mean() < 3 for name in sets[0])


def test_cameras_may_come_and_go_and_change_size(scenes):
    sensors = Sensors(scenes["mottled"], device="cpu")
    plan = [{"front": None}, {"front": (80, 45), "right": None}, {}, {"right": None}, {"right": (200, 50)}]
    sets = [
        {name: sensors.at(time).picture(name, size=size, labels=False) for name, size in sizes.items()}
        for time, sizes in zip(FRAME_TIMES, plan, strict=False)
    ]
    for before, after in zip(sets, harmonised(sets), strict=True):
        assert list(before) == list(after)
        assert all(np.abs(after[name].rgb - before[name].rgb.astype(float)).mean() < 3 for name in before)
    assert not list(harmonised([]))


def warp_matrix(flow):
    """Keys' cubic, as a matrix from a picture with two more pixels all round."""
    a, (height, width) = shimmer.CONSTANTS["CUBIC"], flow.visible.shape
    x, y = (flow.vectors + LENS.pixel_centres() - 0.5).clip(0, (width - 1, height - 1)).reshape(-1, 2).T
    columns, rows = (np.floor(each)[:, None] + np.arange(-1, 3) for each in (x, y))
    across, down = (
        np.where(t <= 1, (a + 2) * t**3 - (a + 3) * t**2 + 1, a * (t - 1) * (t - 2) ** 2)
        for t in (np.abs(columns - x[:, None]), np.abs(rows - y[:, None]))
    )
    taps = ((rows[:, :, None] + 2) * (width + 4) + columns[:, None] + 2).astype(int)
    weights = down[:, :, None] * across[:, None]
    return sparse.csr_array(
        (weights.ravel(), taps.ravel(), 16 * np.arange(len(x) + 1)), (len(x), (height + 4) * (width + 4))
    )


def plain_round(pictures, step):
    """The kernels' twin, in float64."""
    k, strongest, square = shimmer.CONSTANTS, shimmer.STRONGEST, np.ones((3, 3), np.uint8)
    images = [np.dstack([drawn_colour(p), moving_cover(p)]).astype(float) for p in pictures]
    lows, highs = ([spread(image[..., :3], square) for image in images] for spread in (cv2.erode, cv2.dilate))
    pulls = np.zeros((len(images), *lows[0].shape))
    for n, m in [pair for ends in pairwise(range(len(images))) for pair in (ends, ends[::-1])]:
        flow = pictures[n].flow_to(pictures[m])
        warp, padded = warp_matrix(flow), np.pad(images[m], ((2, 2), (2, 2), (0, 0)), "edge")
        there = (warp @ padded.reshape(-1, 4)).reshape(images[n].shape)
        difference, cover = there[..., :3].clip(0, 255) - images[n][..., :3], images[n][..., 3]
        size = np.sqrt((difference**2).mean(axis=-1))
        allowed = k["TOLERANCE_PER_LEVEL"] * lows[n] + k["TOLERANCE_PER_CONTRAST"] * (highs[n] - lows[n])
        tolerance = (k["LEAST_TOLERANCE"] + allowed.mean(axis=-1)).clip(max=k["MOST_TOLERANCE"])
        passing = (there[..., 3] - cover) / (k["COVER_TOLERANCE"] + k["TOLERANCE_PER_COVER"] * cover)
        weight = (1 - (size / tolerance) ** 2 - passing**2).clip(min=0) ** 2 / (size / strongest).clip(min=1)
        pull = difference * (weight * flow.visible)[..., None]
        back = (warp.T @ np.dstack([pull, flow.visible]).reshape(-1, 4)).reshape(padded.shape)[2:-2, 2:-2]
        pulls[n] += pull
        pulls[m] -= (back[..., :3] / back[..., 3:].clip(min=1)).clip(
            -(3**0.5) * strongest, 3**0.5 * strongest
        )
    moved = np.array(images)[..., :3] + step / 2 * pulls
    return moved.clip(np.array(lows) - k["MARGIN"], np.array(highs) + k["MARGIN"]).clip(0, 255)


def test_the_kernels_match_their_plain_twin(drive, monkeypatch):
    monkeypatch.setattr(shimmer, "STEPS", (1.0,))
    sets = repainted(
        drive[:3], colours(drive[:3]) + np.random.default_rng(2).normal(0, 5, colours(drive[:3]).shape)
    )
    expected = plain_round([each["front"] for each in sets], 1.0)
    assert np.abs(expected - colours(sets)).mean() > 2
    # Half a level is rounding, and the rest that of four pulls to bytes.
    assert np.abs(colours(shimmer.steadied(sets, 1.0)) - expected).max() < 0.65
