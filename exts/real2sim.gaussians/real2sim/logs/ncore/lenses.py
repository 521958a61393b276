"""NCore's camera models as a `Lens`, and images resampled for the terms that a `Lens` lacks."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.polynomial import Polynomial
from scipy.ndimage import distance_transform_edt

from real2sim.scene.lenses import MAX_IMAGE_SIDE, Lens, LensModel
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_SHUTTERS = {
    "ROLLING_TOP_TO_BOTTOM": (0, 1),
    "ROLLING_LEFT_TO_RIGHT": (1, 0),
    "ROLLING_BOTTOM_TO_TOP": (0, -1),
    "ROLLING_RIGHT_TO_LEFT": (-1, 0),
    "GLOBAL": (0, 0),
}
_FIT_SAMPLES = 256
_FIT_PIXELS = 0.02
_GRID_STEP = 8
"""Pixels between the rays that the package projects. The shift between two lenses is smooth."""


class Optics:
    """Of one camera's `parameters`, whose shutter takes `readout` seconds."""

    def __init__(self, parameters: Any, readout: float, where: str) -> None:
        self._parameters = parameters
        width, height = map(int, parameters.resolution)
        if not all(1 <= side <= MAX_IMAGE_SIDE for side in (width, height)):
            raise InputError(f"{where} needs sides of 1 to {MAX_IMAGE_SIDE} pixels")
        model, terms, self._exact = _described(parameters, width, height, where)
        self._exact &= parameters.external_distortion_parameters is None
        fx, fy, cx, cy, *distortion = map(float, terms)
        if not (np.isfinite(terms).all() and min(fx, fy) > 0):
            raise InputError(f"{where} needs finite intrinsics, and positive focal lengths")
        across, down = _SHUTTERS[parameters.shutter_type.name]
        seconds = across * readout, down * readout
        self.lens = Lens(width, height, fx, fy, cx, cy, model, tuple(distortion), seconds)

    def as_lens_sees(self, image: Array) -> Array:
        """An `image` [H, W, 3] of this camera as `lens` would have taken it."""
        if self._exact:
            return image
        shifts = cv2.resize(self._shifts, (self.lens.width, self.lens.height))
        shifts[..., 0] += np.arange(self.lens.width)
        shifts[..., 1] += np.arange(self.lens.height)[:, None]
        return cv2.remap(image, shifts, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    @cached_property
    def _shifts(self) -> Array:
        """[h, w, 2] float32 pixels from where `lens` puts a ray to where the camera does, coarsely."""
        from ncore.sensors import camera_model_from_parameters  # It brings in torch.

        coarse = self.lens.downscaled(_GRID_STEP)
        rays = coarse.rays(coarse.pixel_centres()).reshape(-1, 3)
        camera = camera_model_from_parameters(self._parameters, device="cpu")
        theirs = camera.camera_rays_to_image_points(rays.astype(np.float32))
        shifts = (theirs.image_points.numpy() - self.lens.project(rays)).astype(np.float32)
        # What the package does not vouch for, it may put anywhere.
        unknown = ~theirs.valid_flag.numpy().reshape(coarse.height, coarse.width)
        nearest = distance_transform_edt(unknown, return_distances=False, return_indices=True)
        return shifts.reshape(*unknown.shape, 2)[tuple(nearest)]


def _described(camera: Any, width: int, height: int, where: str) -> tuple[LensModel, list[float], bool]:
    """The nearest model; its fx, fy, cx, cy and distortion; and whether those leave nothing out."""
    kind = camera.type()
    if kind == "ftheta":
        # Only this model counts from the first pixel's centre.
        centre, (stretch, *shear) = camera.principal_point + 0.5, camera.linear_cde
        corner = np.hypot(*np.maximum(centre, (width, height) - centre) / (stretch, 1))
        radius, fits = _radius_by_angle(camera, float(corner))
        exact = fits and not any(shear) and not any(camera.tangential_coeffs)
        return LensModel.FTHETA, [radius[0] * stretch, radius[0], *centre, *radius[1:] / radius[0]], exact
    if kind not in ("opencv-fisheye", "opencv-pinhole", "ideal-pinhole"):
        raise InputError(f"{where} has the unknown model {kind!r}")
    terms = [*camera.focal_length, *camera.principal_point]
    if kind == "opencv-fisheye":
        return LensModel.FISHEYE, [*terms, *camera.radial_coeffs], True
    if kind == "ideal-pinhole":
        return LensModel.PINHOLE, terms, True
    terms += [*camera.radial_coeffs[:2], *camera.tangential_coeffs, *camera.radial_coeffs[2:]]
    return LensModel.PINHOLE, terms, not any(camera.thin_prism_coeffs)


def _radius_by_angle(camera: Any, corner: float) -> tuple[Array, bool]:
    """The factors of θ, θ² and so on in pixels, and whether they fit as far as the image's `corner`."""
    if camera.reference_poly.name == "ANGLE_TO_PIXELDIST":
        return camera.angle_to_pixeldist_poly[1:].astype(float), True
    # The stored inverse is only an approximation.
    radii = np.linspace(0, corner, _FIT_SAMPLES)
    angles = Polynomial(camera.pixeldist_to_angle_poly.astype(float))(radii)
    sound = np.logical_and.accumulate((np.diff(angles, prepend=-1) > 0) & (angles <= camera.max_angle))
    radii, angles = radii[sound], angles[sound]
    for degree in range(1, LensModel.FTHETA.terms + 2):
        powers = angles[:, None] ** np.arange(1, degree + 1)
        factors = np.linalg.lstsq(powers, radii)[0]
        if np.abs(powers @ factors - radii).max() < _FIT_PIXELS:
            return factors, True
    return factors, False
