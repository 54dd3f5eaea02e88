"""The kernels that find the nearest surface at each pixel and compute its color."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel

#: One surface as one camera sees it. Below, p = (u, v, 1) is a pixel.
SURFACE_DTYPE = np.dtype(
    [
        ("is_sphere", np.bool_),
        ("label", np.int32),
        # Half-open pixel ranges that contain the surface.
        ("column_range", np.int32, 2),
        ("row_range", np.int32, 2),
        # A face: projection·p = (x, y, 1)/depth, where |x|, |y| <= 1 on the face.
        # A sphere: the ray is origin + depth·projection·p, in the frame of the unit sphere.
        ("projection", np.float64, (3, 3)),
        ("origin", np.float64, 3),
        # A face: texture_map·p = (s, t)/depth in texels. A sphere: (s, t) = texture_map·(x, y, 1).
        ("texture_map", np.float64, (2, 3)),
        # The mipmap's index in the texel array, and its side; 0 without a texture.
        ("tile_start", np.int64),
        ("tile_side", np.int64),
        ("color", np.float64, 3),
        ("color_range", np.float64, 3),
        # Brightness is ambient + max(0, light·normal). For a face, `ambient` includes both terms.
        ("ambient", np.float64),
        ("light", np.float64, 3),
    ],
    align=True,
)
#: A record of `SURFACE_DTYPE`.
Surface = Any
Color = tuple[float, float, float]

#: An edge pixel's samples lie on a lattice with one sample in each of 16 rows and columns.
_SAMPLE_COUNT, _LATTICE_STEP = 16, 7
#: The mipmap is isotropic. This fraction of a slanted footprint's long axis trades blur for aliasing.
_LONG_AXIS_FRACTION = 0.6
_MISS = -1.0


@kernel
def find_nearest_surfaces(
    surfaces: NDArray[Any], surface_indices: NDArray[np.int32], inverse_depth: FloatArray
) -> None:
    """Run the depth test at pixel centers. Both outputs are (H, W) and start at 0, which is the sky."""
    for index in range(1, len(surfaces)):
        surface = surfaces[index]
        for row in range(surface.row_range[0], surface.row_range[1]):
            start, stop = _find_row_span(surface, row)
            for column in range(start, stop):
                value = _intersect_ray(surface, float(column), float(row))
                if value > inverse_depth[row, column]:
                    inverse_depth[row, column] = value
                    surface_indices[row, column] = index


@kernel
def shade_pixels(
    surfaces: NDArray[Any],
    texels: NDArray[np.uint8],
    surface_indices: NDArray[np.int32],
    radiance: FloatArray,
) -> None:
    """Fill the (H, W, 3) `radiance`. `texels` is (N, 3). Pixels next to another surface are supersampled."""
    height, width = surface_indices.shape
    candidates, sample_indices = np.empty(9, np.int32), np.empty(_SAMPLE_COUNT, np.int32)
    for row in range(height):
        above, below = max(row - 1, 0), min(row + 1, height - 1)
        for column in range(width):
            index = surface_indices[row, column]
            if (
                index == surface_indices[above, column]
                and index == surface_indices[below, column]
                and index == surface_indices[row, max(column - 1, 0)]
                and index == surface_indices[row, min(column + 1, width - 1)]
            ):
                color = _shade_point(surfaces[index], texels, float(column), float(row))
            else:
                color = _supersample_pixel(
                    surfaces, texels, surface_indices, column, row, candidates, sample_indices
                )
            radiance[row, column, 0], radiance[row, column, 1], radiance[row, column, 2] = color


@kernel
def _find_row_span(surface: Surface, row: int) -> tuple[int, int]:
    """Return a half-open column range that contains the surface. Each edge of a face is a half-plane."""
    start, stop = float(surface.column_range[0]), float(surface.column_range[1])
    matrix = surface.projection
    for edge in range(0 if surface.is_sphere else 4):
        axis, sign = edge // 2, 2 * (edge % 2) - 1
        slope = matrix[2, 0] + sign * matrix[axis, 0]
        intercept = (matrix[2, 1] + sign * matrix[axis, 1]) * row + matrix[2, 2] + sign * matrix[axis, 2]
        if slope > 0:
            start = max(start, -intercept / slope)
        elif slope < 0:
            stop = min(stop, 2 - intercept / slope)
        elif intercept < 0:
            return 0, 0
    return (int(start), int(stop)) if start < stop else (0, 0)


@kernel
def _project_pixel(surface: Surface, u: float, v: float) -> tuple[float, float, float]:
    matrix = surface.projection
    return (
        matrix[0, 0] * u + matrix[0, 1] * v + matrix[0, 2],
        matrix[1, 0] * u + matrix[1, 1] * v + matrix[1, 2],
        matrix[2, 0] * u + matrix[2, 1] * v + matrix[2, 2],
    )


@kernel
def _intersect_ray(surface: Surface, u: float, v: float) -> float:
    """Return 1/depth of the surface along a pixel's ray, or a negative value for a miss."""
    x, y, z = _project_pixel(surface, u, v)
    if not surface.is_sphere:
        # The tolerance closes the seams between adjacent faces.
        return z if max(abs(x), abs(y)) <= z * (1 + 1e-9) else _MISS
    origin = surface.origin
    half_linear = origin[0] * x + origin[1] * y + origin[2] * z
    constant = origin[0] * origin[0] + origin[1] * origin[1] + origin[2] * origin[2] - 1
    discriminant = half_linear * half_linear - (x * x + y * y + z * z) * constant
    return (math.sqrt(discriminant) - half_linear) / constant if discriminant >= 0 else _MISS


@kernel
def _supersample_pixel(
    surfaces: NDArray[Any],
    texels: NDArray[np.uint8],
    surface_indices: NDArray[np.int32],
    column: int,
    row: int,
    candidates: NDArray[np.int32],
    sample_indices: NDArray[np.int32],
) -> Color:
    """Mix the surfaces of the 3×3 neighborhood by coverage. Each is shaded at the centroid of its samples."""
    height, width = surface_indices.shape
    candidate_count = 0
    for neighbor_row in range(max(row - 1, 0), min(row + 2, height)):
        for neighbor_column in range(max(column - 1, 0), min(column + 2, width)):
            candidates[candidate_count] = surface_indices[neighbor_row, neighbor_column]
            first_index = 0
            while candidates[first_index] != candidates[candidate_count]:
                first_index += 1
            candidate_count += first_index == candidate_count
    for sample in range(_SAMPLE_COUNT):
        dx, dy = _get_sample_offset(sample)
        max_inverse_depth, sample_indices[sample] = 0.0, -1
        for candidate in range(candidate_count):
            value = _intersect_ray(surfaces[candidates[candidate]], column + dx, row + dy)
            if value >= max_inverse_depth:
                max_inverse_depth, sample_indices[sample] = value, candidates[candidate]
    red = green = blue = hit_count = 0.0
    for candidate in range(candidate_count):
        u = v = count = 0.0
        for sample in range(_SAMPLE_COUNT):
            if sample_indices[sample] == candidates[candidate]:
                dx, dy = _get_sample_offset(sample)
                u, v, count = u + column + dx, v + row + dy, count + 1
        if count:
            color = _shade_point(surfaces[candidates[candidate]], texels, u / count, v / count)
            red, green, blue = red + count * color[0], green + count * color[1], blue + count * color[2]
            hit_count += count
    if not hit_count:
        return _shade_point(surfaces[surface_indices[row, column]], texels, float(column), float(row))
    return red / hit_count, green / hit_count, blue / hit_count


@kernel
def _get_sample_offset(sample: int) -> tuple[float, float]:
    lattice_row = sample * _LATTICE_STEP % _SAMPLE_COUNT
    return (sample + 0.5) / _SAMPLE_COUNT - 0.5, (lattice_row + 0.5) / _SAMPLE_COUNT - 0.5


@kernel
def _shade_point(surface: Surface, texels: NDArray[np.uint8], u: float, v: float) -> Color:
    """Return the Lambert-shaded color at an image position on the surface."""
    s = t = footprint = red = green = blue = 0.0
    brightness = surface.ambient
    if surface.is_sphere:
        s, t, footprint, diffuse = _map_sphere_point(surface, u, v)
        brightness += diffuse
    elif surface.tile_side:
        s, t, footprint = _map_face_point(surface, u, v)
    if surface.tile_side:
        # Trilinear filtering: blend the two mipmap levels whose texel sizes enclose the footprint.
        start, side = surface.tile_start, surface.tile_side
        while footprint >= 2 and side > 2:
            start, side, s, t, footprint = start + side * side, side // 2, s / 2, t / 2, footprint / 2
        weight = min(max(footprint - 1, 0.0), 1.0)
        red, green, blue = _sample_bilinear(texels, start, side, s, t, 1 - weight)
        if weight:
            coarse = _sample_bilinear(texels, start + side * side, side // 2, s / 2, t / 2, weight)
            red, green, blue = red + coarse[0], green + coarse[1], blue + coarse[2]
    return (
        brightness * (surface.color[0] + red * surface.color_range[0]),
        brightness * (surface.color[1] + green * surface.color_range[1]),
        brightness * (surface.color[2] + blue * surface.color_range[2]),
    )


@kernel
def _map_face_point(surface: Surface, u: float, v: float) -> tuple[float, float, float]:
    """Return the texture coordinates and the pixel's footprint, in texels."""
    matrix, texture_map = surface.projection, surface.texture_map
    depth = 1 / _project_pixel(surface, u, v)[2]
    s = depth * (texture_map[0, 0] * u + texture_map[0, 1] * v + texture_map[0, 2])
    t = depth * (texture_map[1, 0] * u + texture_map[1, 1] * v + texture_map[1, 2])
    ds_du, dt_du = texture_map[0, 0] - s * matrix[2, 0], texture_map[1, 0] - t * matrix[2, 0]
    ds_dv, dt_dv = texture_map[0, 1] - s * matrix[2, 1], texture_map[1, 1] - t * matrix[2, 1]
    u_squared, v_squared = ds_du * ds_du + dt_du * dt_du, ds_dv * ds_dv + dt_dv * dt_dv
    squared = max(min(u_squared, v_squared), _LONG_AXIS_FRACTION**2 * max(u_squared, v_squared))
    return s, t, depth * math.sqrt(squared)


@kernel
def _map_sphere_point(surface: Surface, u: float, v: float) -> tuple[float, float, float, float]:
    """Return the cube-mapped texture coordinates and the footprint, in texels, and the diffuse brightness."""
    depth = 1 / _intersect_ray(surface, u, v)
    dx, dy, dz = _project_pixel(surface, u, v)
    origin, light, matrix, texture_map = (
        surface.origin,
        surface.light,
        surface.projection,
        surface.texture_map,
    )
    x, y, z = origin[0] + depth * dx, origin[1] + depth * dy, origin[2] + depth * dz
    diffuse = max(light[0] * x + light[1] * y + light[2] * z, 0.0)
    cosine = abs(x * dx + y * dy + z * dz) / math.sqrt(dx * dx + dy * dy + dz * dz)
    step_squared = matrix[0, 0] * matrix[0, 0] + matrix[1, 0] * matrix[1, 0] + matrix[2, 0] * matrix[2, 0]
    scale_squared = texture_map[0, 0] * texture_map[0, 0] + texture_map[1, 0] * texture_map[1, 0]
    footprint = depth * math.sqrt(step_squared * scale_squared) * max(1.0, _LONG_AXIS_FRACTION / cosine)
    if abs(x) >= max(abs(y), abs(z)):
        x, y = y, z
    elif abs(y) >= abs(z):
        y = z
    s = texture_map[0, 0] * x + texture_map[0, 1] * y + texture_map[0, 2]
    t = texture_map[1, 0] * x + texture_map[1, 1] * y + texture_map[1, 2]
    return s, t, footprint, diffuse


@kernel
def _sample_bilinear(
    texels: NDArray[np.uint8], start: int, side: int, s: float, t: float, weight: float
) -> Color:
    """Return `weight` times the color, from 0 to 1, of one repeating mipmap level."""
    column, row, mask = math.floor(s - 0.5), math.floor(t - 0.5), side - 1
    right_weight, lower_weight = s - 0.5 - column, t - 0.5 - row
    red = green = blue = 0.0
    for corner in range(4):
        dx, dy = corner & 1, corner >> 1
        # An unsigned index avoids the check for negative ones.
        index = np.uint64(start + ((row + dy) & mask) * side + ((column + dx) & mask))
        corner_weight = (right_weight if dx else 1 - right_weight) * (
            lower_weight if dy else 1 - lower_weight
        )
        red += corner_weight * texels[index, 0]
        green += corner_weight * texels[index, 1]
        blue += corner_weight * texels[index, 2]
    weight *= 1 / 255
    return weight * red, weight * green, weight * blue
