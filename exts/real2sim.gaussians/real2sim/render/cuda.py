"""The rasteriser's stages on CUDA, by gsplat."""

import os
import sysconfig
from functools import cache

import gsplat
import torch
from torch import Tensor

from real2sim.render import table
from real2sim.render.interface import BLUR, NEAR_PLANE
from real2sim.render.optics import Splats
from real2sim.render.tensors import TensorRenderer
from real2sim.scene.lenses import Lens

_TILE = 16


class GsplatStages:
    def project(self, rows: Tensor, opacities: Tensor, camera_from_local: Tensor, lens: Lens) -> Splats:
        # gsplat takes the view's upper 3 x 3 as a plain matrix, so an actor may be scaled or sheared.
        view = torch.cat([camera_from_local, rows.new_tensor([[0, 0, 0, 1]])])
        intrinsics = rows.new_tensor([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
        radii, centres, depths, conics, _ = gsplat.fully_fused_projection(
            means=rows[:, table.MEAN],
            covars=None,
            quats=rows[:, table.ROTATION],
            scales=rows[:, table.LOG_SCALE].exp(),
            viewmats=view[None],
            Ks=intrinsics[None],
            width=lens.width,
            height=lens.height,
            eps2d=BLUR,
            near_plane=NEAR_PLANE,
            opacities=opacities.detach().contiguous(),
        )
        return Splats(radii[0], centres[0], depths[0], conics[0], opacities)

    def harmonics(self, degree: int, offsets: Tensor, coefficients: Tensor) -> Tensor:
        return gsplat.spherical_harmonics(degree, offsets, coefficients)

    def blend(self, splats: Splats, features: Tensor, lens: Lens) -> tuple[Tensor, Tensor]:
        across, down = -(-lens.width // _TILE), -(-lens.height // _TILE)
        _, keys, order = gsplat.isect_tiles(
            splats.centres[None], splats.radii[None], splats.depths[None], _TILE, across, down
        )
        # One image's lists are also valid packed ones, which lets gsplat leave `absgrad` on our own tensor.
        sums, alpha = gsplat.rasterize_to_pixels(
            means2d=splats.centres,
            conics=splats.conics,
            colors=features,
            opacities=splats.opacities,
            image_width=lens.width,
            image_height=lens.height,
            tile_size=_TILE,
            isect_offsets=gsplat.isect_offset_encode(keys, 1, across, down),
            flatten_ids=order,
            packed=True,
            absgrad=splats.centres.requires_grad,
        )
        return sums[0], alpha[0, ..., 0]


def cuda_renderer() -> TensorRenderer:
    if not torch.cuda.is_available():
        raise RuntimeError(f"torch {torch.__version__} finds no CUDA device")
    _build_gsplat()
    return TensorRenderer("cuda", GsplatStages(), "cuda")


@cache
def _build_gsplat() -> None:
    # torch looks for ninja on the path, which lacks this environment's programs unless it was activated.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    from gsplat.cuda._backend import _C

    if _C is None:
        raise RuntimeError("it compiles with nvcc, which was not found; install the CUDA toolkit")
