"""Build an ONNX graph by writing arithmetic on its values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin import __version__, extras

_OPSET, _IR_VERSION = 13, 7
LARGEST = 2_000_000_000  # bytes: a protocol buffer holds under 2 GiB


@dataclass(frozen=True)
class Tensor:
    """A value in the graph, with NumPy's spelling for arithmetic."""

    graph: Graph
    name: str

    def then(self, operator: str, *operands: Any, **attributes: Any) -> Tensor:
        return self.graph.node(operator, self, *operands, **attributes)

    def __add__(self, other: Any) -> Tensor:
        return self.then("Add", other)

    def __sub__(self, other: Any) -> Tensor:
        return self.then("Sub", other)

    def __mul__(self, other: Any) -> Tensor:
        return self.then("Mul", other)

    def __truediv__(self, other: Any) -> Tensor:
        return self.then("Div", other)

    def __matmul__(self, other: Any) -> Tensor:
        return self.then("MatMul", other)

    def take(self, indices: Any, axis: int = 1) -> Tensor:
        return self.then("Gather", indices, axis=axis)

    def sum(self, axis: int = 1) -> Tensor:
        """Add up along an axis, and keep it with a length of 1."""
        return self.then("ReduceSum", [axis])

    def cast(self, dtype: Any) -> Tensor:
        return self.then("Cast", to=self.graph.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


Outputs = dict[str, tuple[Tensor, Any, tuple[int, ...]]]  # with its type, and one row's shape


class Graph:
    def __init__(self, prefix: str = "t") -> None:
        self.onnx = extras.require("onnx", "onnx", "Export to ONNX")
        self.helper, self.prefix, self.size = self.onnx.helper, prefix, 0
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def reserve(self, size: int) -> None:
        """Refuse, before they are allocated, constants that would not fit in the file."""
        if self.size + size > LARGEST:
            raise ValueError("The model is too large for ONNX: as dense arrays it is over 2 GB.")

    def constant(self, value: Any) -> Tensor:
        array, name = np.asarray(value), f"{self.prefix}_constant{len(self.constants)}"
        if array.dtype.kind == "i":
            array = array.astype(np.int64)
        self.reserve(array.nbytes)
        self.size += array.nbytes
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return Tensor(self, name)

    def node(self, operator: str, *operands: Any, **attributes: Any) -> Tensor:
        names = [(x if isinstance(x, Tensor) else self.constant(x)).name for x in operands]
        name = f"{self.prefix}{len(self.nodes)}"
        self.nodes.append(self.helper.make_node(operator, names, [name], **attributes))
        return Tensor(self, name)

    def port(self, name: str, dtype: Any, shape: Any = None) -> Any:
        kind = self.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.helper.make_tensor_value_info(name, kind, shape)

    def closed(self, name: str, inputs: list[Any], outputs: list[Any]) -> Any:
        return self.helper.make_graph(self.nodes, name, inputs, outputs, self.constants)

    def serialised(self, source: Any, outputs: Outputs) -> bytes:
        ports = []
        for name, (tensor, dtype, shape) in outputs.items():
            self.nodes.append(self.helper.make_node("Identity", [tensor.name], [name]))
            ports.append(self.port(name, dtype, ["rows", *shape]))
        return self.helper.make_model(
            self.closed("widemargin", [source], ports),
            opset_imports=[self.helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="widemargin",
            producer_version=__version__,
        ).SerializeToString()
