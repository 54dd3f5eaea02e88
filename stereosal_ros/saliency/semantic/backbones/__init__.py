"""ONNX graphs of the supported backbones.

The graphs are built here because the pinned repositories publish PyTorch weights, not ONNX models. Building
from their safetensors files needs neither PyTorch nor a third party's export, exposes the intermediate
feature maps that the readout uses, and accepts any input size.
"""
