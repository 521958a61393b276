from dataclasses import replace

import numpy as np
import pytest

from real2sim.render.cpu.forward import CpuRenderer
from real2sim.render.interface import Frame
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens, LensModel, pixel_rays
from real2sim.scene.snapshot import Placed, Snapshot
from real2sim.sensors.normals import Normals
from tests.scenes import EGO_FROM_CAMERA, LENS, blobs

LENSES = {
    "pinhole": LENS,
    "distorted": replace(LENS, distortion=(-0.2, 0.05, 0.002, 0.001)),
    "fisheye": Lens(200, 200, 56.0, 56.0, 100.0, 100.0, LensModel.FISHEYE),
}


def degrees(normals, truth):
    return np.degrees(np.arccos((normals @ (truth / np.linalg.norm(truth))).clip(-1, 1)))


def plane_depth(lens, normal, distance):
    toward = -pixel_rays(lens) @ (normal / np.linalg.norm(normal))
    return np.where(toward > 0.1, distance / toward.clip(min=0.1), 0).astype(np.float32)


def normals_of(depth, lens):
    frame = Frame(np.zeros((*depth.shape, 3), np.uint8), depth=depth)
    return Normals().draw(CpuRenderer(), Snapshot(()), View(lens, np.eye(4)), frame)


@pytest.mark.parametrize("lens", LENSES.values(), ids=LENSES)
def test_a_plane_has_its_normal_through_any_lens_and_the_sky_has_none(lens):
    normal = np.array([0.5, -0.8, -0.3])
    depth = plane_depth(lens, normal, 2.0)
    normals = normals_of(depth, lens)
    assert normals.shape == (lens.height, lens.width, 3) and normals.dtype == np.float32
    assert np.quantile(degrees(normals[depth > 0], normal), 0.9) < 1.5
    assert np.allclose(np.linalg.norm(normals[depth > 0], axis=1), 1, atol=1e-5)
    assert (depth == 0).any() and not normals[depth == 0].any()


def test_an_outline_does_not_bend_the_surfaces_on_either_side():
    near, far = np.array([0.3, 0.0, -1.0]), np.array([0.0, -0.4, -1.0])
    depth = plane_depth(LENS, far, 12.0)
    depth[:, :80] = plane_depth(LENS, near, 5.0)[:, :80]
    normals = normals_of(depth, LENS)
    assert degrees(normals[:, :80], near).max() < 1 and degrees(normals[:, 80:], far).max() < 1


def test_a_dent_shows_in_drawn_gaussians():
    y, z = np.mgrid[-2:2:0.04, 0:3:0.04].reshape(2, -1)
    wall = Snapshot((Placed(blobs(np.column_stack([6 - 0.5 * np.abs(y), y, z]), (0.5, 0.5, 0.5), 0.03)),))
    renderer, view = CpuRenderer(), View(LENS, EGO_FROM_CAMERA)
    normals = Normals().draw(renderer, wall, view, renderer.render(wall, view))
    assert np.median(degrees(normals[25:60, 55:75], np.array([0.5, 0, -1]))) < 4
    assert np.median(degrees(normals[25:60, 92:112], np.array([-0.5, 0, -1]))) < 4
