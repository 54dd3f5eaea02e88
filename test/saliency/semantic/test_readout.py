import json
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from skimage import data as sample_images

from stereosal_ros.errors import ReadoutError
from stereosal_ros.evaluation.dataset.reader import read_dataset
from stereosal_ros.io.images import read_image
from stereosal_ros.saliency.semantic.backbones.registry import BACKBONES
from stereosal_ros.saliency.semantic.readout import Readout, compute_perceptual_hash, resolve_readout_path

DEFAULT_READOUT_PATH = resolve_readout_path("mobilenetv3")


def write_with_modified_header(path, **overrides):
    with safetensors.safe_open(DEFAULT_READOUT_PATH, "numpy") as file:
        ((key, header),) = file.metadata().items()
    metadata = {key: json.dumps({**json.loads(header), **overrides})}
    safetensors.numpy.save_file(safetensors.numpy.load_file(DEFAULT_READOUT_PATH), path, metadata)


@pytest.mark.parametrize("name", BACKBONES)
def test_default_readout_credits_osie_and_lists_its_even_half(name, data_directory):
    readout = Readout.load(name)
    assert readout.backbone.name == name
    assert "OSIE" in readout.credit
    assert list(readout.images) == [
        entry.name for entry in read_dataset(data_directory / "osie").half("even")
    ]


def test_load_and_save_round_trip_gives_identical_bytes(tmp_path):
    Readout.load("mobilenetv3").save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == DEFAULT_READOUT_PATH.read_bytes()


def test_training_image_is_recognized_after_resizing_and_compression():
    cat_image = sample_images.chelsea()
    readout = replace(Readout.load("mobilenetv3"), images={"cat": compute_perceptual_hash(cat_image)})
    jpeg_bytes = cv2.imencode(".jpg", cv2.resize(cat_image, (300, 200)), [cv2.IMWRITE_JPEG_QUALITY, 50])[1]
    assert readout.is_training_image(cv2.imdecode(jpeg_bytes, cv2.IMREAD_COLOR))
    assert not readout.is_training_image(sample_images.coffee())


@pytest.mark.parametrize(
    ("write_file", "reason"),
    [
        (lambda path: None, "is neither a file nor one of mobilenetv3, dinov2"),
        (lambda path: path.write_bytes(b""), "is not a readout"),
        (lambda path: path.write_bytes(DEFAULT_READOUT_PATH.read_bytes()[:-9]), "is corrupt"),
        (lambda path: path.write_bytes(pickle.dumps({"bias": 1})), "is not a readout"),
        (lambda path: safetensors.numpy.save_file({"bias": np.ones(1)}, path), "is not a readout"),
        (lambda path: write_with_modified_header(path, format_version=2), "has format version 2"),
        (lambda path: write_with_modified_header(path, backbone="resnet"), "weights of 'resnet'"),
        (lambda path: write_with_modified_header(path, backbone_sha256="0"), "weights of 'mobilenetv3'"),
        (lambda path: write_with_modified_header(path, images={"a": "?"}), "is corrupt"),
        (
            lambda path: replace(Readout.load("mobilenetv3"), bias=np.ones(3)).save(path),
            "3 hidden units require",
        ),
        (
            lambda path: replace(Readout.load("mobilenetv3"), offset=[np.nan]).save(path),
            "'offset' contains NaN",
        ),
    ],
)
def test_invalid_readout_is_rejected_with_reason(tmp_path, write_file, reason):
    write_file(tmp_path / "readout")
    with pytest.raises(ReadoutError, match=reason):
        Readout.load(str(tmp_path / "readout"))


def test_format_1_readout_loads_with_stored_values(data_directory):
    readout = Readout.load(str(data_directory / "format-1" / "readout.safetensors"))
    assert (readout.backbone.name, readout.credit) == ("mobilenetv3", "")
    assert list(readout.images) == ["1002.jpg", "1004.jpg", "1006.jpg", "1008.jpg", "1010.jpg", "1012.jpg"]
    assert readout.images["1002.jpg"] == "f9b985f0057658ef7b077646ecf4c3b8c99be43cb1592e0fd3304a99b5217a18"
    assert readout.projection[0, [0, 5]] == pytest.approx([0.0021750308, -0.0039658747])
    assert readout.bias[[0, 31]] == pytest.approx([0.18132274, -0.014410727])
    assert readout.kernel[0, 1, 2] == pytest.approx(0.0065386775)
    assert readout.offset == pytest.approx([0.11673993])
    tensors = (readout.projection, readout.bias, readout.kernel)
    l1_norms = [np.abs(tensor).sum(dtype=np.float64) for tensor in tensors]
    assert l1_norms == pytest.approx([50.9925995, 6.5559385, 8.6498285])


def test_format_1_readout_recognizes_only_its_training_images(data_directory):
    readout = Readout.load(str(data_directory / "format-1" / "readout.safetensors"))
    assert readout.is_training_image(read_image(data_directory / "osie" / "stimuli" / "1002.jpg"))
    assert not readout.is_training_image(sample_images.coffee())
