"""Builds an ONNX graph node by node, and creates an ONNX Runtime session for it."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import require_extra

# ONNX Runtime sends telemetry unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

with require_extra("semantic"):
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

# Supported by the last ONNX Runtime release that has wheels for Python 3.10.
_OPSET_VERSION, _IR_VERSION = 17, 8

#: The name of a value in the graph.
Tensor = str
InferenceFunction = Callable[[FloatArray], list[FloatArray]]


class GraphBuilder:
    """Builds a network whose input is one 1×3×H×W image of any size."""

    input_image: Tensor = "image"

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add_node(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        """Append an ONNX operator, and return its output.

        Args:
            operator: The operator's name.
            *inputs: Tensors, or constants as arrays, lists or numbers. "" omits an optional input.
            **attributes: The operator's attributes.
        """
        input_names = [
            value if isinstance(value, str) else self._add_constant(np.asarray(value)) for value in inputs
        ]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, input_names, [output], **attributes))
        return output

    def create_session(self, outputs: Sequence[Tensor]) -> InferenceFunction:
        """Return a function from a 3×H×W image to `outputs` without their batch axis.

        Inference uses only the calling thread.
        """
        graph = helper.make_graph(
            self._nodes,
            "stereosal",
            [helper.make_tensor_value_info(self.input_image, TensorProto.FLOAT, [1, 3, "height", "width"])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", _OPSET_VERSION)], ir_version=_IR_VERSION
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        # Capturing `self` would keep a second copy of the weights in memory.
        input_name = self.input_image
        return lambda image: [output[0] for output in session.run(None, {input_name: image[None]})]

    def _add_constant(self, value: NDArray[Any]) -> Tensor:
        name = f"constant_{len(self._constants)}"
        dtype = np.float32 if value.dtype.kind == "f" else np.int64
        self._constants.append(numpy_helper.from_array(value.astype(dtype), name))
        return name
