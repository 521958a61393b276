"""NCore sequences, made by the package's own writers."""

import json
import lzma
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pytest.importorskip("ncore")

import cbor2
from ncore import data

from real2sim import InputError, read_log
from real2sim.logs.check import check_log
from real2sim.logs.ncore import stores
from real2sim.scene.poses import rigid
from tests.logs import ncore_files as files
from tests.logs import street_truth as truth
from tests.logs.mutations import mutated, survives
from tests.logs.ncore_files import BACKWARD, FORWARD, NAME, ftheta, parameters, tiny_sequence, write_sequence

SIZE = (240, 136)
BLACK = np.zeros(SIZE[::-1], np.uint8)
PINHOLE = {"principal_point": (121.3, 66.9), "focal_length": (200, 203)}
DISTORTED = PINHOLE | {
    "radial_coeffs": (-0.2, 0.05, 0.01, 0.02, 0.01, 0.003),
    "tangential_coeffs": (2e-3, -1e-3),
}
WIDE = {"size": SIZE, "centre": (119.2, 68.4), "reference": BACKWARD, "factors": (9e-3, 2e-6, 3e-8, -4e-11)}
WINDSHIELD = data.BivariateWindshieldModelParameters(
    data.ReferencePolynomial.FORWARD,
    *np.float32([(0.004, 1.01, 0), (-0.01, 0, 0.99), (-0.004, 0.99, 0), (0.01, 0, 1.01)]),
)
LENSES = {
    "ideal": parameters("IdealPinhole", SIZE, **PINHOLE),
    "opencv": parameters("OpenCVPinhole", SIZE, **DISTORTED),
    "fisheye": parameters(
        "OpenCVFisheye", SIZE, **PINHOLE, radial_coeffs=(0.1, -0.05, 0.02, 0.01), max_angle=2.0
    ),
    "forward": ftheta(SIZE, FORWARD, (115, 2, -6, 0.5), (119.2, 68.4), linear_cde=(1.01, 0, 0)),
    "backward": ftheta(**WIDE),
}
RESAMPLED = {
    "prism": parameters("OpenCVPinhole", SIZE, **DISTORTED, thin_prism_coeffs=(0.03, 0, -0.02, 0.01)),
    "shear": ftheta(**WIDE, linear_cde=(1, 0.03, -0.02)),
    "tangential": ftheta(**WIDE, tangential_coeffs=(0.15, -0.1)),
    "windshield": ftheta(**WIDE, windshield=WINDSHIELD),
}


def makers_pixels(optics, rays):
    from ncore.sensors import camera_model_from_parameters

    camera = camera_model_from_parameters(optics, device="cpu")
    return camera.camera_rays_to_image_points(np.float32(rays.reshape(-1, 3))).image_points.numpy()


def with_lens(optics, folder, image=BLACK):
    sequence = tiny_sequence()
    sequence.cameras["front"].optics = optics
    sequence.cameras["front"].images = [(0, 0.02, truth.encoded(image, "PNG"))]
    return read_log(write_sequence(sequence, folder)).cameras[0]


def edit_metadata(store, change):
    path = store / ".zmetadata.cbor.xz"
    document = cbor2.loads(lzma.decompress(path.read_bytes()))
    change(document["metadata"])
    path.write_bytes(lzma.compress(cbor2.dumps(document), preset=0))


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    sequence, true_log = files.street_sequence(4, (96, 54))
    return write_sequence(sequence, tmp_path_factory.mktemp("ncore")), true_log


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ncore")
    return {
        kind: write_sequence(tiny_sequence(), folder / kind, kind).parent for kind in ("itar", "directory")
    }


@pytest.fixture
def archives(written, tmp_path):
    return shutil.copytree(written["itar"], tmp_path / "clips #1" / NAME)


@pytest.fixture
def folders(written, tmp_path):
    return shutil.copytree(written["directory"], tmp_path / NAME)


def test_the_street_reads_back_to_a_centimetre(street):
    log, true_log = read_log(street[0]), street[1]
    assert max(truth.errors(log, true_log).values()) < truth.CENTIMETRE
    for camera, true in zip(log.cameras, true_log.cameras, strict=True):
        np.testing.assert_allclose(camera.ego_from_camera, true.ego_from_camera, atol=1e-6)
        seen = truth.shot(camera, camera.images[2].time)
        assert np.abs(camera.images[2].load().astype(int) - seen).mean() < 2


def test_the_street_reconstructs(street, tmp_path):
    assert truth.held_out_psnr(street[0], "front", tmp_path) > 25


@pytest.mark.parametrize("kind", ["itar", "directory"])
def test_frames_follow_the_lidar_and_take_the_nearest_image(written, kind):
    log = read_log(written[kind])
    (camera,), (lidar,), (car,) = log.cameras, log.lidars, log.tracks
    assert (log.layout, log.origin, camera.mask) == ("ncore", (1, 0, 0), None)
    np.testing.assert_allclose(log.frame_times, (0, 0.1, 0.2))
    assert [image.load().mean() for image in camera.images.values()] == [10, 40, 70]
    assert (camera.images[1].time, *camera.lens.readout) == pytest.approx((0.10333, 0, 0.02), abs=1e-5)
    np.testing.assert_allclose(
        lidar.sweeps[1].load(), [(5, 0, 0, 0.25, -0.04), (0, 0, 7, 1, 0.03)], atol=1e-7
    )
    assert (car.id, car.label, car.size, *car.trajectory.times) == ("7", "car", (4, 2, 1.5), 0.1)
    np.testing.assert_allclose(car.trajectory.at(0.1)[:3, 3], (10, 1, 0), atol=1e-6)


def test_without_a_lidar_every_image_is_a_frame(tmp_path):
    sequence = tiny_sequence()
    sequence.lidars["roof"].clear()
    log = read_log(write_sequence(sequence, tmp_path))
    assert (len(log.frame_times), len(log.cameras[0].images), log.lidars) == (9, 9, ())


@pytest.mark.parametrize("name", LENSES)
def test_lenses_project_as_the_makers_do(name, tmp_path):
    lens = with_lens(LENSES[name], tmp_path).lens
    positions = lens.pixel_centres()[::5, ::5].reshape(-1, 2)
    assert np.abs(makers_pixels(LENSES[name], lens.rays(positions)) - positions).max() < 0.03


@pytest.mark.parametrize("name", RESAMPLED)
def test_images_are_resampled_for_terms_that_a_lens_lacks(name, tmp_path):
    """Red and green count the stored image's columns and rows."""
    image = np.uint8(np.dstack([*np.meshgrid(*map(np.arange, SIZE)), np.zeros(SIZE[::-1])]))
    camera = with_lens(RESAMPLED[name], tmp_path, image)
    positions = camera.lens.pixel_centres()[8:-8, 8:-8]
    expected = makers_pixels(RESAMPLED[name], camera.lens.rays(positions)).reshape(positions.shape)
    assert np.abs(positions - expected).max() > 1.5
    assert np.abs(camera.images[0].load()[8:-8, 8:-8, :2] + 0.5 - expected).max() < 0.75


@pytest.mark.parametrize(
    ("shutter", "way"),
    [("LEFT_TO_RIGHT", (1, 0)), ("BOTTOM_TO_TOP", (0, -1)), ("RIGHT_TO_LEFT", (-1, 0)), (None, (0, 0))],
)
def test_shutters(shutter, way, tmp_path):
    kind = data.ShutterType[f"ROLLING_{shutter}" if shutter else "GLOBAL"]
    camera = with_lens(parameters("IdealPinhole", SIZE, kind, **PINHOLE), tmp_path)
    assert camera.lens.readout == pytest.approx(np.multiply(way, 0.02))
    assert camera.images[0].time == (0.01 if shutter else 0)


def test_the_ego_mask_is_whatever_is_not_zero(tmp_path):
    sequence, body = tiny_sequence(), np.tri(8, 16, dtype=np.uint8)
    sequence.cameras["front"].masks = {"other": 1 - body, "ego": body}
    mask = read_log(write_sequence(sequence, tmp_path)).cameras[0].mask
    np.testing.assert_array_equal(mask.load()[..., 0], 255 * body)


def test_any_pose_graph_and_any_sensor_name(tmp_path):
    sequence, bracket = tiny_sequence(), rigid(Rotation.from_euler("y", 0.3), (1, 2, 3))
    poses, times = sequence.moving["rig", "world"]
    sequence.moving = {("world", "rig"): (np.linalg.inv(poses), times)}
    sequence.lidars = {"1st roof-top": sequence.lidars["roof"]}
    sequence.fixed |= {("rig", "arm"): np.linalg.inv(bracket), ("1st roof-top", "arm"): bracket}
    sequence.cuboids = [
        files.cuboid("a", "Heavy Truck", 0, "world", 0.2, rigid(translation=(9, 0, 2)), (8, 3, 4))
    ]
    log = read_log(write_sequence(sequence, tmp_path))
    assert (log.lidars[0].name, log.tracks[0].label) == ("_1st_roof_top", "heavy_truck")
    np.testing.assert_allclose(log.lidars[0].ego_from_lidar, bracket @ bracket, atol=1e-9)
    np.testing.assert_allclose([log.ego.at(0.2)[0, 3], log.tracks[0].trajectory.at(0)[0, 3]], (2, 8))


def test_a_world_on_the_earth_is_levelled(tmp_path):
    sequence, latitude, slope = tiny_sequence(), np.radians(48), Rotation.from_euler("y", -0.1)
    across = 6_378_137 / np.sqrt(1 - 0.00669438 * np.sin(latitude) ** 2)
    place = across * np.array([np.cos(latitude), 0, (1 - 0.00669438) * np.sin(latitude)])
    sequence.fixed["world", "world_global"] = rigid(
        Rotation.from_euler("y", np.pi / 2 - latitude) * slope, place
    )
    ego = read_log(write_sequence(sequence, tmp_path)).ego
    np.testing.assert_allclose(ego.at(0.1), rigid(slope, slope.apply((1, 0, 0))), atol=1e-5)


def test_every_level_can_be_named(archives, save_plain, manifest):
    listing, store = archives / f"{NAME}.json", archives / f"{NAME}.ncore4-roof.zarr.itar"
    for place in (listing, store, archives, archives.parent):
        assert len(read_log(place).cameras[0].images) == 3
    renamed = listing.rename(archives / "log.json")
    assert read_log(renamed).layout == "ncore"
    renamed.unlink()
    assert read_log(store).layout == read_log(archives).layout == "ncore"
    write_sequence(tiny_sequence(), archives, name="second")
    assert read_log(archives, sequence="second").path.name == "second.json"
    plain = save_plain(manifest | {"generator": '"component_stores": from NCore'})
    assert read_log(plain / "log.json").layout == "plain"


def test_what_is_lacking_is_named(archives, caplog):
    (archives / f"{NAME}.ncore4-roof.zarr.itar").unlink()
    assert read_log(archives).lidars == ()
    assert f"missing: '{NAME}.ncore4-roof.zarr.itar'" in caplog.text
    (archives / f"{NAME}.ncore4.zarr.itar").unlink()
    with pytest.raises(InputError, match=r"lacks the components poses, intrinsics$"):
        read_log(archives)
    (archives / f"{NAME}.ncore4-front.zarr.itar").unlink()
    with pytest.raises(InputError, match="none of its stores is beside it"):
        read_log(archives)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda sequence: sequence.moving.clear(), "no poses of the frame 'rig'"),
        (lambda sequence: sequence.fixed.pop(("roof", "rig")), "no static pose of 'roof'"),
        (lambda sequence: setattr(sequence.cameras["front"], "optics", None), "'front' has no intrinsics"),
        (lambda sequence: sequence.moving["rig", "world"][1].__iadd__(5), "outside the span"),
    ],
)
def test_an_incomplete_calibration_is_named(spoil, message, tmp_path):
    spoil(sequence := tiny_sequence())
    with pytest.raises(InputError, match=message):
        read_log(write_sequence(sequence, tmp_path))


def test_a_missing_image_or_sweep_costs_its_frame(folders, caplog):
    sorted(folders.glob("*/cameras/front/frames/*/image/0"))[4].unlink()
    sorted(folders.glob("*/lidars/roof/frames/*/ray_bundle/direction/0.0"))[2].unlink()
    log = check_log(read_log(folders), range(3), ["front"])
    assert (list(log.cameras[0].images), list(log.lidars[0].sweeps)) == ([0, 2], [0, 1])
    assert "is missing, and frame 1 goes without it" in caplog.text


@pytest.mark.parametrize("suffix", ["json", "ncore4-front.zarr.itar"])
def test_a_truncated_file_is_named(archives, suffix):
    path = archives / f"{NAME}.{suffix}"
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(InputError, match=f"{path.name}: .*is truncated"):
        read_log(archives)


def test_a_listing_from_windows_reads(archives):
    path = archives / f"{NAME}.json"
    path.write_text(
        json.dumps(json.loads(path.read_text()), sort_keys=True, indent=1), "utf-8-sig", newline="\r\n"
    )
    assert read_log(path).layout == "ncore"


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("codec", [{"compressor": {"id": "pickle"}}, {"filters": [{"id": "pickle"}]}])
def test_a_pickled_array_is_never_loaded(folders, codec, tmp_path):
    store = folders / f"{NAME}.ncore4-front.zarr"
    edit_metadata(store, lambda keys: [keys[key].update(codec) for key in keys if key.endswith(".zarray")])
    for chunk in store.glob("cameras/front/frames/*/image/0"):
        chunk.write_bytes(pickle.dumps(Touch(tmp_path / "ran")))
    with pytest.raises(InputError, match="could run code"):
        read_log(folders).cameras[0].images[0].load()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("claim", [{"shape": [10**9, 3]}, {"chunks": [10**9, 3]}, {"shape": [10**6, 3]}])
def test_an_array_that_claims_too_much_is_refused(folders, claim):
    store = folders / f"{NAME}.ncore4-roof.zarr"
    edit_metadata(store, lambda keys: [keys[key].update(claim) for key in keys if "direction/.zarray" in key])
    with pytest.raises(InputError, match="the limit of"):
        read_log(folders)


def test_metadata_that_expands_too_far_is_refused(folders, monkeypatch):
    monkeypatch.setattr(stores, "MAX_METADATA_BYTES", 2**20)
    edit_metadata(folders / f"{NAME}.ncore4.zarr", lambda keys: keys.update(padding=bytes(2**21)))
    with pytest.raises(InputError, match="expands past the limit of 1 MiB"):
        read_log(folders)


def test_the_missing_extra_is_named(archives, monkeypatch):
    monkeypatch.delitem(sys.modules, "real2sim.logs.ncore.sequence", raising=False)
    monkeypatch.setitem(sys.modules, "ncore.data", None)
    with pytest.raises(InputError, match=r"run: pip install 'real2sim-gaussians\[ncore\]'$"):
        read_log(archives)


def test_mutated_files_read_or_are_refused(archives):
    rng, outcomes = np.random.default_rng(0), set()
    for path in sorted(archives.iterdir()):
        content = path.read_bytes()
        for _ in range(12):
            path.write_bytes(mutated(content, rng))
            outcomes.add(survives(archives))
        path.write_bytes(content)
    assert outcomes == {True, False}


def test_mutated_metadata_reads_or_is_refused(folders):
    def replace_a_value(node):
        key = rng.choice(list(node)) if isinstance(node, dict) else rng.integers(len(node))
        if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85:
            return replace_a_value(node[key])
        node[key] = [None, 0, -1, 2**63, 1e300, float("nan"), "a\nb", [], {}][rng.integers(9)]

    rng, outcomes = np.random.default_rng(0), set()
    for path in sorted(folders.glob("*/.zmetadata.cbor.xz")):
        content = path.read_bytes()
        for _ in range(30):
            edit_metadata(path.parent, replace_a_value)
            outcomes.add(survives(folders))
            path.write_bytes(content)
    assert outcomes == {True, False}
