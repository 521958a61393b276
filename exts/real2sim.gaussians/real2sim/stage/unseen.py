"""Surfaces that only a LiDAR meets, as a `Points` prim that is a guide, so that no renderer draws it."""

import numpy as np
from pxr import Sdf, Usd, UsdGeom, Vt

from real2sim.scene.gaussians import Gaussians
from real2sim.scene.unseen import surface_normals, unseen_surfaces
from real2sim.stage.schema import ECHOES_API, apply_api, authored
from real2sim.stage.space import source_name
from real2sim.stage.splats import ECHOES, half_vectors, vectors
from real2sim.support.errors import InputError


def define_unseen(stage: Usd.Stage, path: Sdf.Path, surfaces: Gaussians) -> None:
    assert surfaces.echoes is not None
    points = UsdGeom.Points.Define(stage, path)
    points.CreatePurposeAttr(UsdGeom.Tokens.guide)
    points.CreatePointsAttr(vectors(surfaces.means))
    points.CreateNormalsAttr(vectors(surface_normals(surfaces)))
    points.CreateWidthsAttr(Vt.FloatArray.FromNumpy(2 * surfaces.scales[:, 0]))
    points.CreateExtentAttr(UsdGeom.Boundable.ComputeExtentFromPlugins(points, Usd.TimeCode.Default()))
    apply_api(points.GetPrim(), ECHOES_API, {ECHOES: half_vectors(surfaces.echoes)})


def read_unseen(prim: Usd.Prim) -> Gaussians:
    points, normals, widths, echoes = (
        np.array(authored(prim, name, ()), np.float32) for name in ("points", "normals", "widths", ECHOES)
    )
    count = len(widths)
    if (points.size, normals.size, echoes.size) != (3 * count, 3 * count, 6 * count) or not all(
        np.isfinite(values).all() for values in (points, normals, widths, echoes)
    ):
        raise InputError(
            f"{source_name(prim.GetStage())}: {prim.GetPath()} needs a finite normal, a width and two "
            "echoes for each of its points"
        )
    return unseen_surfaces(
        points.reshape(-1, 3), normals.reshape(-1, 3), widths / 2, echoes.reshape(-1, 2, 3)
    )
