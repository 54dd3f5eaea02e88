"""Trials of attention over time, through the public interface. Each frame has noise of σ = 2.

The tests run them on a few images. `PYTHONPATH=test python -m support.attention_trials DATA_DIRECTORY` runs
them on many, and prints the measurements.
"""

import math
import sys
from functools import cache
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from stereosal_ros import Calibration, Config, StereoSaliency
from stereosal_ros.control.gaze_controller import GazeController
from stereosal_ros.control.settings import GazeSettings
from stereosal_ros.io.images import read_image
from support.gaze_scenes import (
    SimulatedHead,
    add_cached_noise,
    create_camera_matrix,
    draw_disc,
    render_rotated_view,
)
from support.stimuli import compute_correlation, compute_pixel_distance

IMAGE_SIZE = 640, 480
WALL = np.full((480, 640, 3), 110, np.uint8)
#: Of the square that moves across real scenes, in pixels.
PATCH_SIDE = 70
#: Photographs that are bundled with scikit-image.
SAMPLE_IMAGE_NAMES = ["astronaut", "coffee", "chelsea", "rocket"]
_YELLOW = (255, 255, 0)


@cache
def load_sample_image(name):
    return resize_to_vga(getattr(skimage.data, name)())


def resize_to_vga(image):
    return cv2.resize(image, IMAGE_SIZE, interpolation=cv2.INTER_AREA)


def process_sequence(render_views, duration, rate=30, seed=0, core=None, start_stamp=0.0, **settings):
    """Return each frame's stamp and result. `render_views` maps a stamp to one view or a tuple of both."""
    core, rng = core or StereoSaliency(Config(**settings)), np.random.default_rng(seed)
    frames = []
    for stamp in start_stamp + np.arange(round(duration * rate)) / rate:
        views = render_views(stamp)
        views = views if isinstance(views, tuple) else (views,)
        frames.append((stamp, core.process(*(add_cached_noise(view, rng) for view in views), stamp=stamp)))
    return frames


def is_target_near(result, pixel, max_distance):
    return result.target is not None and compute_pixel_distance(result.target, pixel) <= max_distance


def draw_patch(image, center, seed):
    """Return a copy of `image` with a square of gray texture, which has low saliency unless it moves."""
    texture = np.random.default_rng(seed).integers(60, 200, (6, 6), np.uint8)
    left, top = (round(coordinate - PATCH_SIDE / 2) for coordinate in center)
    image = image.copy()
    image[top : top + PATCH_SIDE, left : left + PATCH_SIDE] = cv2.resize(texture, (PATCH_SIDE,) * 2)[
        ..., None
    ]
    return image


def create_linear_path(seed, speed):
    """Return a function from stamp to pixel, at `speed` px/s, that is near the image center at 0.4 s."""
    rng = np.random.default_rng(seed)
    midpoint, angle = rng.uniform((220, 190), (420, 290)), rng.uniform(0, math.tau)
    return lambda stamp: midpoint + (stamp - 0.4) * speed * np.array([math.cos(angle), math.sin(angle)])


def create_rotating_view(image, degrees_per_second):
    """Return a function from stamp to the view of a panning and tilting camera, centered at 0.3 s."""
    image_matrix, camera_matrix = (create_camera_matrix(*IMAGE_SIZE, fov) for fov in (100, 65))

    def render_view(stamp):
        pan = (stamp - 0.3) * math.radians(degrees_per_second)
        return render_rotated_view(image, image_matrix, camera_matrix, IMAGE_SIZE, pan, pan / 4)

    return render_view


def measure_target_jitter(views, seed, duration=1.0, **settings):
    """Return the target's maximum displacement in a static scene, in pixels; infinite if its id changes."""
    targets = [
        result.target for _, result in process_sequence(lambda _: views, duration, seed=seed, **settings)
    ]
    if len({target and target.id for target in targets}) > 1:
        return math.inf
    first = targets[0]
    return max(compute_pixel_distance(target, (first.u, first.v)) for target in targets) if first else 0.0


def measure_switch_delay(image, seed, rate=30):
    """Return the seconds until a yellow disc that appears in a low-contrast scene is the lasting target."""
    background, center, radius = _reduce_contrast(image), create_linear_path(seed, 400)(0), 28
    disc_view = draw_disc(background, *center, radius, _YELLOW)
    frames = process_sequence(
        lambda stamp: disc_view if stamp >= 0 else background, 1.0, rate, seed, start_stamp=-0.4
    )
    delays = [
        stamp + 1 / rate
        for stamp, result in frames
        if stamp >= 0 and not is_target_near(result, center, radius)
    ]
    _, last_result = frames[-1]
    return max(delays, default=0.0) if is_target_near(last_result, center, radius) else math.inf


def measure_motion_pop_out(seed, speed=60, rate=30):
    """Return the fraction of frames in which the only moving disc of twelve identical ones is the target."""
    rng = np.random.default_rng(seed)
    centers = [np.add(cell[::-1], rng.uniform(0.4, 0.6, 2)) * 160 for cell in np.ndindex(3, 4)]
    origin, path = centers.pop(rng.integers(12)), create_linear_path(seed, speed)
    gray, display = rng.choice([30, 170, 230]), WALL
    for center in centers:
        display = draw_disc(display, *center, 20, gray)

    def get_position(stamp):
        return origin + path(stamp) - path(0.3)

    frames = process_sequence(
        lambda stamp: draw_disc(display, *get_position(stamp), 20, gray), 0.6, rate, seed
    )
    return np.mean(
        [is_target_near(result, get_position(stamp), 25) for stamp, result in frames if stamp >= 0.15]
    )


def measure_tracking_rate(render_background, seed, speed=120, rate=30):
    """Return the fraction of frames in which a moving patch is the target, and its id switches plus 1."""
    path = create_linear_path(seed, speed)
    frames = process_sequence(
        lambda stamp: draw_patch(render_background(stamp), path(stamp), seed), 0.8, rate, seed
    )
    frames = frames[rate // 5 :]
    ids = [
        result.target.id for stamp, result in frames if is_target_near(result, path(stamp), 0.75 * PATCH_SIDE)
    ]
    return len(ids) / len(frames), len(list(groupby(ids)))


def measure_false_motion_rate(render_views, seed, rate=30):
    """Return the fraction of frames in which the motion map exceeds a quarter of the other maps' peak."""
    has_motion = []
    for _, result in process_sequence(render_views, 0.6, rate, seed)[1:]:
        static_sum = sum(values for name, values in result.groups.items() if name != "motion")
        has_motion.append(result.groups["motion"].max() > static_sum.max() / 4)
    return np.mean(has_motion)


def measure_incremental_correlation(image, seed):
    """Return the minimum correlation of incremental and full saliency while a patch starts and stops."""
    path = create_linear_path(seed, 120)

    def render_view(stamp):
        return draw_patch(image, path(np.clip(stamp, 0.1, 0.5)), seed)

    incremental_frames, full_frames = (
        process_sequence(render_view, 0.9, seed=seed, incremental=incremental)
        for incremental in (True, False)
    )
    return min(
        compute_correlation(actual.saliency[::8, ::8], expected.saliency[::8, ::8])
        for (_, actual), (_, expected) in zip(incremental_frames, full_frames, strict=True)
    )


def measure_settling_error(image, seed, has_marker=False, duration=4):
    """Run a head in a closed loop at 20 Hz with 100 ms of latency, on `image` or on a marker added to it.

    Returns:
        In degrees: the final error to the marker's center, or else the maximum error to the head's own target
        in the last second; and the head's travel in the last second.
    """
    image_matrix, camera_matrix = create_camera_matrix(*IMAGE_SIZE, 100), create_camera_matrix(320, 240, 60)
    (fx, _, cx), (_, fy, cy), _ = camera_matrix
    core = StereoSaliency(calibration=Calibration(fx, fy, cx, cy))
    controller = GazeController(GazeSettings(min_pan=-2, max_pan=2, min_tilt=-1.5, max_tilt=1.5))
    head, rng, rays = SimulatedHead(), np.random.default_rng(seed), []
    marker_center = rng.uniform((230, 180), (410, 300))
    if has_marker:
        image = draw_disc(_reduce_contrast(image), *marker_center, rng.uniform(6, 14), _YELLOW)
    for step in range(100 * duration):
        commands = [controller.add_joint_state(step / 100, {"pan": head.pose[0], "tilt": head.pose[1]})]
        if (exposure_step := step - 10) >= 0 and exposure_step % 5 == 0:
            view = render_rotated_view(
                image,
                image_matrix,
                camera_matrix,
                (320, 240),
                *head.poses[exposure_step],
                cv2.BORDER_REPLICATE,
            )
            if target := core.process(add_cached_noise(view, rng), stamp=exposure_step / 100).target:
                rays.append(target.direction)
                commands.append(controller.add_target(exposure_step / 100, tuple(target.direction)))
        for command in filter(None, commands):
            head.set_goal(*command)
        head.advance(0.01)
    travel = math.degrees(np.linalg.norm(np.diff(head.poses[-100:], axis=0), axis=1).sum())
    if has_marker:
        return head.compute_angular_error(np.linalg.solve(image_matrix, [*marker_center, 1])), travel
    return math.degrees(math.acos(min(z for _, _, z in rays[-20:]))), travel


def _reduce_contrast(image):
    return image // 3 + 60


def print_report(data_directory):
    left_paths = sorted((data_directory / "middlebury").glob("*/view1.png"))
    pairs = [
        tuple(resize_to_vga(read_image(path.with_name(f"view{index}.png"))) for index in (1, 5))
        for path in left_paths
    ]
    photos = [
        resize_to_vga(read_image(path)) for path in sorted((data_directory / "scenes").glob("*/*.jpg"))[::6]
    ]
    seeded_images = list(enumerate([left for left, _ in pairs] + photos))
    print(f"{len(pairs)} pairs and {len(photos)} photographs")
    for incremental in (True, False):
        jitters = [
            measure_target_jitter(views, seed, incremental=incremental)
            for seed, views in enumerate(pairs + photos)
        ]
        print(
            f"static, {incremental=}: jitter ≤ {max(jitters):.1f} px; nonzero in {np.count_nonzero(jitters)}"
        )
    delays = [measure_switch_delay(image, seed) for seed, image in seeded_images]
    print(f"new object: switch delay at most {max(delays):.3f} s; nonzero in {np.count_nonzero(delays)}")
    for speed, rate in ((30, 30), (120, 30), (60, 5), (60, 60)):
        fractions = [measure_motion_pop_out(seed, speed, rate) for seed in range(20)]
        print(f"pop-out, {speed} px/s, {rate} Hz: {np.mean(fractions):.1%}")
    for pan_speed, speed, rate in ((0, 120, 30), (0, 300, 30), (0, 120, 5), (20, 120, 30)):
        fractions, id_counts = np.transpose(
            [
                measure_tracking_rate(create_rotating_view(image, pan_speed), seed, speed, rate)
                for seed, image in seeded_images
            ]
        )
        condition = f"{speed} px/s, {rate} Hz, {pan_speed}°/s"
        print(f"tracking, {condition}: {fractions.mean():.1%}; one id in {sum(id_counts == 1)}")
    for pan_speed, rate in ((5, 30), (30, 30), (90, 30), (30, 5)):
        fractions = [
            measure_false_motion_rate(create_rotating_view(image, pan_speed), seed, rate)
            for seed, image in seeded_images
        ]
        print(f"false motion, {pan_speed}°/s, {rate} Hz: {np.mean(fractions):.1%} of frames")
    correlations = [measure_incremental_correlation(image, seed) for seed, image in seeded_images]
    print(f"incremental against full: r ≥ {min(correlations):.3f}")
    for has_marker in (True, False):
        errors, travels = np.transpose(
            [measure_settling_error(image, seed, has_marker) for seed, image in seeded_images]
        )
        settled_errors = errors[(errors < 1) & (travels < 0.1)]
        print(f"head, {has_marker=}: settled in {len(settled_errors)}, within {settled_errors.max():.2f}°")


if __name__ == "__main__":
    print_report(Path(sys.argv[1]))
