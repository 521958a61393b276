"""A vehicle's outline in a photo, cut out by colour from where its bodywork is expected."""

import cv2
import numpy as np

from real2sim.reconstruct.evidence import in_view
from real2sim.reconstruct.vehicles.views import Look
from real2sim.render.interface import NEAR_PLANE
from real2sim.scene.model import Mesh
from real2sim.support.arrays import Array

_BAND = 0.3
"""Metres to each side of the expected outline within which the true one is looked for."""
_CROP_PIXELS = 9000
_MIN_PIXELS_PER_METRE = 12
_RAYS = 120


def outline_rays(look: Look, expected: Mesh, returns: Array) -> Array:
    """[R, 3] unit directions from `look.eye` that graze the vehicle, in the actor's frame.

    `expected` is its likely shape there, and `returns` [N, 3] are LiDAR points that are surely on it.
    Where the image's edge or another object cuts the outline, there are none.
    """
    lens, in_camera = look.photo.lens, look.in_camera(expected.vertices)
    depths = lens.depths(in_camera)
    if depths.min() < NEAR_PLANE:
        return np.zeros((0, 3))
    positions, per_metre = lens.project(in_camera), lens.fx / np.median(depths)
    pad = 2 * _BAND * per_metre
    low = np.maximum(positions.min(axis=0) - pad, 0).astype(int)
    high = np.minimum(positions.max(axis=0) + pad, (lens.width, lens.height)).astype(int)
    if per_metre < _MIN_PIXELS_PER_METRE or (high - low).min() < 16:
        return np.zeros((0, 3))
    size = np.ceil((high - low) * min(1.0, np.sqrt(_CROP_PIXELS / np.prod(high - low)))).astype(int)
    zoom = size / (high - low)
    crop = look.photo.image[low[1] : high[1], low[0] : high[0]]
    crop = cv2.resize(crop, size.tolist(), interpolation=cv2.INTER_AREA)

    shape = np.zeros(crop.shape[:2], np.uint8)
    corners = (16 * ((positions - low) * zoom - 0.5)).astype(np.int32)[expected.triangles]
    for triangle in corners:
        cv2.fillConvexPoly(shape, triangle, 1, shift=4)
    inside, outside = (
        cv2.distanceTransform(m, cv2.DIST_L2, 3) / (per_metre * zoom[0]) for m in (shape, 1 - shape)
    )
    kinds = [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD]
    labels = np.select([inside > _BAND, inside > 0, outside < _BAND], kinds, cv2.GC_BGD).astype(np.uint8)
    hits = look.in_camera(returns)
    columns, rows = ((lens.project(hits[in_view(hits, lens)]) - low) * zoom).astype(int).clip(0, size - 1).T
    labels[rows, columns] = np.where(inside[rows, columns] > 0.1, cv2.GC_FGD, labels[rows, columns])
    if min(np.count_nonzero(labels == kind) for kind in (cv2.GC_FGD, cv2.GC_BGD)) < 20:
        return np.zeros((0, 3))
    cv2.setRNGSeed(0)
    cv2.grabCut(crop, labels, None, None, None, 2, cv2.GC_INIT_WITH_MASK)

    contours = cv2.findContours(labels & 1, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    border = max(contours, key=cv2.contourArea)[:, 0]
    border = border[:: 1 + len(border) // _RAYS]
    # A cut that ran to the end of the band found no edge.
    found = np.maximum(inside, outside)[border[:, 1], border[:, 0]] < 0.85 * _BAND
    border = border[found & ((border > 0) & (border < size - 1)).all(axis=1)]
    # Contours run through the last pixels inside, and the edge is half a pixel further out.
    softened = cv2.blur((labels & 1).astype(np.float32), (3, 3))
    inward = np.stack(np.gradient(softened)[::-1], axis=-1)[border[:, 1], border[:, 0]]
    edge = border + 0.5 - 0.5 * inward / np.linalg.norm(inward, axis=1, keepdims=True).clip(min=1e-6)
    rays = lens.rays(edge / zoom + low)
    rays = rays[look.nearest_return(rays) > depths.min() - 1.0] @ look.camera_from_actor[:3, :3]
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)
