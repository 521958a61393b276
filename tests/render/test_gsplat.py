"""Our stages against gsplat's.

Without a GPU, the CUDA back end runs with gsplat's own torch implementation in place of its kernels, and
every call is held to the real function's signature. gsplat cannot blend on a CPU, so that stage is stood
in for by the reference, over the tile lists that gsplat made.
"""

import gc
import inspect
import weakref

import numpy as np
import pytest

pytest.importorskip("torch", reason="gsplat and the reference rasteriser need torch")

import torch

from real2sim.render.cpu.backward import gradients
from real2sim.render.cpu.forward import Pipeline
from real2sim.render.optics import Splats
from real2sim.render.reference import ReferenceStages
from real2sim.render.tensors import draw, rows_of
from real2sim.scene.lenses import Lens
from tests.render.cases import LENS, array_shot, needs_cuda, relative_error, street, tensor_shot

gsplat = pytest.importorskip("gsplat")
twins = pytest.importorskip("gsplat.cuda._torch_impl")
GsplatStages = pytest.importorskip("real2sim.render.cuda").GsplatStages


def _project(means, quats, scales, viewmats, Ks, width, height, eps2d, near_plane, **_):
    covariances, _ = twins._quat_scale_to_covar_preci(quats, scales, compute_preci=False)
    return twins._fully_fused_projection(means, covariances, viewmats, Ks, width, height, eps2d, near_plane)


def _blend(means2d, conics, colors, opacities, image_width, image_height, flatten_ids, packed, **_):
    assert packed
    listed = torch.zeros_like(means2d, dtype=torch.int32).index_fill(0, flatten_ids.long(), 1)
    splats = Splats(listed, means2d, _blend.depths[0], conics, opacities)
    sums, alpha = ReferenceStages().blend(splats, colors, Lens(image_width, image_height, 1, 1, 0, 0))
    return sums[None], alpha[None, ..., None]


def _list_tiles(means2d, radii, depths, tile_size, tile_width, tile_height):
    _blend.depths = depths
    return twins._isect_tiles(means2d, radii, depths, tile_size, tile_width, tile_height)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request, monkeypatch):
    stand_ins = {
        "fully_fused_projection": _project,
        "spherical_harmonics": twins._spherical_harmonics,
        "isect_tiles": _list_tiles,
        "isect_offset_encode": lambda **named: twins._isect_offset_encode(*named.values()),
        "rasterize_to_pixels": _blend,
    }

    def held_to(signature, stand_in):
        return lambda *arguments, **named: stand_in(**signature.bind(*arguments, **named).arguments)

    for name, stand_in in stand_ins.items() if request.param == "cpu" else ():
        monkeypatch.setattr(gsplat, name, held_to(inspect.signature(getattr(gsplat, name)), stand_in))
    return request.param


def test_projection_matches(device):
    shot = tensor_shot(array_shot(*street()), torch.float32, device)
    for packed, camera_from_local in zip(shot.tables, shot.camera_from_local, strict=True):
        rows = rows_of(packed)
        ours, theirs = (
            stages.project(rows, torch.ones_like(rows[:, 0]), camera_from_local, LENS)
            for stages in (ReferenceStages(), GsplatStages())
        )
        shown = ours.radii[:, 0] > 0
        assert shown.sum() > 30
        assert (theirs.radii[shown] > 0).all()
        for name in ("centres", "depths", "conics"):
            assert relative_error(getattr(ours, name)[shown], getattr(theirs, name)[shown]) < 1e-5, name


@pytest.mark.parametrize("degree", [0, 1, 2, 3])
def test_harmonics_match(device, degree):
    generator = torch.Generator().manual_seed(degree)
    offsets, coefficients = (
        torch.randn(shape, generator=generator).to(device)
        for shape in ((200, 3), (200, (degree + 1) ** 2, 3))
    )
    ours, theirs = (
        each.harmonics(degree, offsets, coefficients) for each in (ReferenceStages(), GsplatStages())
    )
    assert relative_error(ours, theirs) < 1e-6


def test_the_cpu_kernels_match_the_cuda_back_end_in_values_and_gradients(device):
    # gsplat's kernels stop blending at a transmittance of 1e-4, and ours at 1e-3.
    tolerance = 1e-3 if device == "cpu" else 1e-2
    shot = array_shot(*street(count=200))
    leaves = tensor_shot(shot, torch.float32, device)
    drawing = draw(GsplatStages(), leaves)
    drawing.planes.sum().backward()

    pipeline = Pipeline()
    planes = pipeline.draw_planes(shot)
    ones = np.zeros_like(planes)
    ones[:, : LENS.height, : LENS.width] = 1
    ours = gradients(pipeline, shot, ones)
    assert relative_error(planes[:, : LENS.height, : LENS.width], drawing.planes) < tolerance / 5
    for table, leaf in zip(ours.tables, leaves.tables, strict=True):
        assert relative_error(table, leaf.grad) < tolerance
    assert relative_error(ours.camera_from_local, leaves.camera_from_local.grad) < tolerance
    assert drawing.splats.centres.absgrad.shape == drawing.splats.centres.shape
    assert drawing.splats.centres.absgrad.any()


def test_a_differentiated_drawing_is_freed(device):
    drawing = draw(GsplatStages(), tensor_shot(array_shot(*street(count=50)), torch.float32, device))
    drawing.planes.sum().backward()
    conics = weakref.ref(drawing.splats.conics)
    del drawing
    gc.collect()
    assert conics() is None
