"""The 2D saliency model of each preset. It uses only the reference view."""

from dataclasses import dataclass

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.features.color import compute_intensity
from stereosal_ros.features.views import Views
from stereosal_ros.geometry.coordinates import scale_shape_to_area
from stereosal_ros.kernels.resample import CUBIC, resize
from stereosal_ros.saliency.wang import aim, itti, spectral_residual
from stereosal_ros.saliency.wang.basis import load_basis
from stereosal_ros.saliency.wang.image_ops import apply_gaussian_blur, get_image_shape, normalize_map
from stereosal_ros.saliency.wang.settings import WangSettings

#: 640×480 downsampled by 4: Itti's level 2, and the paper's downsampling factor for AIM.
GRID_AREA = 160 * 120


@dataclass(frozen=True)
class Saliency2D:
    """The output of a 2D model."""

    #: The conspicuity maps by name, each at its model's resolution.
    groups: dict[str, FloatArray]
    #: Of shape `get_grid_shape(views.shape)`, scaled to [0, 1].
    saliency: FloatArray
    #: True if the view contains only noise, which `saliency` then amplifies.
    is_noise: bool


def get_grid_shape(image_shape: Shape) -> Shape:
    """Return the (height, width) of the saliency map for an input of `image_shape`."""
    return scale_shape_to_area(image_shape, GRID_AREA)


class Model2D:
    """Itti's model, AIM or the spectral residual, as `preset` selects.

    Raises:
        SettingsError: The preset is `wang-aim` and `wang_basis` is not a valid basis file.
    """

    def __init__(self, preset: str, settings: WangSettings) -> None:
        self._settings = settings
        self._compute_conspicuity_maps = {
            "wang-itti": self._compute_itti_maps,
            "wang-aim": self._compute_aim_maps,
            "wang-hou": self._compute_residual_maps,
        }[preset]
        if preset == "wang-aim":
            self._basis = load_basis(settings.wang_basis)

    def compute_saliency(self, views: Views) -> Saliency2D:
        """Compute the saliency of the reference view."""
        grid_shape = get_grid_shape(views.shape)
        planes = views.to_planar_float(grid_shape)
        groups = self._compute_conspicuity_maps(planes)
        saliency = normalize_map(resize(np.sum(list(groups.values()), axis=0), grid_shape, CUBIC))
        # Upsampling correlates the noise, which would then pass the test for structure.
        noise_test_planes = planes if grid_shape <= views.shape else views.to_planar_float(views.shape)
        return Saliency2D(groups, saliency, not any(map(_exceeds_noise, noise_test_planes)))

    def _compute_itti_maps(self, planes: FloatArray) -> dict[str, FloatArray]:
        return {
            name: conspicuity_map * self._settings.get_group_weight(name) / 3
            for name, conspicuity_map in itti.compute_conspicuity_maps(planes).items()
        }

    def _compute_aim_maps(self, planes: FloatArray) -> dict[str, FloatArray]:
        return {"information": aim.compute_aim_saliency(planes, self._basis, self._settings.threads)}

    def _compute_residual_maps(self, planes: FloatArray) -> dict[str, FloatArray]:
        shape = scale_shape_to_area(get_image_shape(planes), spectral_residual.INPUT_AREA)
        gray = resize(compute_intensity(planes), shape)
        return {"residual": spectral_residual.compute_spectral_residual(gray)}


def _exceeds_noise(plane: FloatArray) -> bool:
    """Return whether the low-pass signal is stronger than white noise explains, globally or at one pixel."""
    low_pass = apply_gaussian_blur(plane, 1.5)
    max_deviation, noise_level = np.abs(low_pass - low_pass.mean()).max(), (plane - low_pass).std()
    return bool(
        max_deviation > 1 / 255 and (low_pass.std() > 0.45 * noise_level or max_deviation > 2.5 * noise_level)
    )
