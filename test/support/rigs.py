"""Messages, scenes and rigs for the camera and pipeline tests."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel, flatten_to_tuple
from stereosal_ros.camera.calibration.files import load_cameras
from stereosal_ros.camera.frames import Frame
from stereosal_ros.camera.stream import StereoStream
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.io.images import read_image
from stereosal_ros.pipeline.pipeline import Pipeline, split_settings
from stereosal_ros.pipeline.topics import MessageFactory

STORE = get_typestore(Stores.ROS2_JAZZY)
MESSAGES = MessageFactory(STORE.types.__getitem__, numpy_arrays=True)
HEADER = MESSAGES.create_header(1_000_000_000, "camera")
PERIOD_NS = 33_333_333

#: scikit-image's motorcycle pair, cropped to an even width.
WIDTH, HEIGHT = 740, 500
CALIBRATION = Calibration(994.978, 994.978, 311.193, 254.877, 0.193001, 342.279)
CAMERAS = StereoCameraModel.from_calibration(CALIBRATION, WIDTH, HEIGHT)


@cache
def load_motorcycle():
    """Return the left view, the right view and the left view's true disparity."""
    arrays = pytest.importorskip("skimage.data").stereo_motorcycle()
    return tuple(np.ascontiguousarray(array[:, :WIDTH]) for array in arrays)


def get_true_range_bounds(u, v, radius=12):
    """Return the minimum and maximum true range around a pixel of the motorcycle's left view."""
    u, v = round(u), round(v)
    window = load_motorcycle()[2][max(0, v - radius) : v + radius, max(0, u - radius) : u + radius]
    ranges = CALIBRATION.compute_range(window[np.isfinite(window)])
    return ranges.min(), ranges.max()


def load_euroc_pair(data_directory, index=0):
    """Return a raw pair and its cameras."""
    directories = [data_directory / "euroc" / "mav0" / name for name in ("cam0", "cam1")]
    left, right = (read_image(sorted((directory / "data").iterdir())[index]) for directory in directories)
    return left, right, load_cameras(*(directory / "sensor.yaml" for directory in directories))


def load_kitti_pair(data_directory, index=0):
    return tuple(
        read_image(data_directory / "kitti" / f"image_0{n}" / "data" / f"{index:010}.png") for n in (2, 3)
    )


def create_image_message(pixels, encoding, padding=0, big_endian=False):
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = np.pad(rows.reshape(len(rows), -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=255)
    message = MESSAGES.create_image(HEADER, rows, encoding)
    return replace(message, width=pixels.shape[1], is_bigendian=int(big_endian))


def create_compressed_message(data, format_name):
    data = np.frombuffer(bytes(data), np.uint8)
    return MESSAGES.create("sensor_msgs/CompressedImage", header=HEADER, format=format_name, data=data)


def create_disparity_message(values, f, t, min_disparity, max_disparity):
    return MESSAGES.create(
        "stereo_msgs/DisparityImage",
        header=HEADER,
        image=create_image_message(values.astype(np.float32), "32FC1"),
        f=f,
        t=t,
        valid_window=MESSAGES.create_roi(0, 0),
        min_disparity=min_disparity,
        max_disparity=max_disparity,
        delta_d=1 / 16,
    )


def encode_image(pixels, suffix):
    return cv2.imencode(suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


def create_lossless_messages(rgb):
    """Return messages of the same image in different lossless encodings, by name."""
    rgb16, messages = rgb.astype(np.uint16) * 257, {}
    for bits, pixels in ((8, rgb), (16, rgb16)):
        for order, colors in (("rgb", pixels), ("bgr", pixels[..., ::-1])):
            messages[f"{order}{bits}"] = create_image_message(colors, f"{order}{bits}")
            messages[f"{order}a{bits}"] = create_image_message(
                np.dstack([colors, pixels[..., 0]]), f"{order}a{bits}"
            )
        messages[f"png{bits}"] = create_compressed_message(encode_image(pixels, ".png"), "png")
    messages["padded"] = create_image_message(rgb, "rgb8", padding=13)
    messages["big-endian"] = create_image_message(rgb16 & 0xFF00, "rgb16", padding=3, big_endian=True)
    messages["12 bits"] = create_image_message(rgb16 >> 4, "rgb16")
    return messages


def replace_tx(cameras, left_tx, right_tx):
    return StereoCameraModel(
        *(
            replace(camera, p=(*camera.p[:3], tx, *camera.p[4:]))
            for camera, tx in zip(cameras, (left_tx, right_tx), strict=True)
        )
    )


def shift_view(view, dx=0.0, dy=0.0):
    translation = np.array([[1, 0, dx], [0, 1, dy]], np.float64)
    return cv2.warpAffine(view, translation, view.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def simulate_raw_view(view, camera, model, d, rotation_vector=(0.0, 0.0, 0.0)):
    """Return the raw image of a rectified view under this distortion and rotation, and the camera model."""
    camera = replace(
        camera,
        d=d,
        distortion_model=model,
        r=flatten_to_tuple(cv2.Rodrigues(np.array(rotation_vector, float))[0]),
    )
    pixels = np.indices(view.shape[:2], np.float64)[::-1].reshape(2, -1).T.reshape(-1, 1, 2).copy()
    undistort = cv2.fisheye.undistortPoints if model == "equidistant" else cv2.undistortPoints
    raw_model = camera.intrinsics, np.array(d, float)
    source_pixels = undistort(pixels, *raw_model, R=camera.rotation, P=camera.projection[:, :3].copy())
    source_pixels = source_pixels.reshape(*view.shape[:2], 2).astype(np.float32)
    return cv2.remap(view, source_pixels, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), camera


class PipelineHarness:
    """A stream and a pipeline that receive images at 30 Hz."""

    def __init__(self, cameras=CAMERAS, topic="/left/image_rect", **values):
        config, settings = split_settings(values)
        self.stream, self.pipeline, self.stamp_ns = StereoStream(settings, topic), Pipeline(config), 10**9
        self.set_camera_info(cameras)

    def set_camera_info(self, cameras):
        for side, camera in cameras._asdict().items():
            if camera is not None:
                self.stream.set_camera_info(side, MESSAGES.create_camera_info(HEADER, camera))

    def process_images(self, *images):
        """Return the output for the next left and right image, each an array or a message."""
        self.stamp_ns += PERIOD_NS
        for side, image in zip(("left", "right"), images, strict=False):
            message = MESSAGES.create_image(HEADER, image) if isinstance(image, np.ndarray) else image
            message = replace(message, header=MESSAGES.create_header(self.stamp_ns, f"{side}_optical"))
            frame = self.stream.add_frame(side, Frame.from_message(message))
        return self.pipeline.process(frame)
