"""A small builder for ONNX graphs, in which a value is known by its name."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import EncodeError
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from tabverdict.arrays import Array
from tabverdict.errors import InputError

OPSET = 20
ML_OPSET = 5
IR_VERSION = 10
OPSET_VERSIONS = {"": OPSET, "ai.onnx.ml": ML_OPSET, "com.microsoft": 1}
MOST_BYTES = 2**31 - 2**10
"""Protobuf reads no message of 2 GiB, and a model file's checksum takes a little of that."""

Operand = str | Array | np.generic
"""A value's name, or a constant."""
Signature = tuple[DTypeLike, int | None]
"""A value's element type and its columns. None stands for shape [rows]."""


def element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def require_room(size: float, name: str) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{name}: the model file would pass 2 GiB, which is the most that ONNX can hold. In "
            "params.yaml, ask for fewer or smaller trees, a smaller network or fewer features."
        )


def serialised(model: onnx.ModelProto, name: str) -> bytes:
    try:
        content = model.SerializeToString()
    except EncodeError:  # Some versions of protobuf refuse to write what they could not read.
        require_room(np.inf, name)
    require_room(len(content), name)
    return content


def _declare(name: str, signature: Signature) -> onnx.ValueInfoProto:
    dtype, columns = signature
    shape: list[str | int] = ["rows"] if columns is None else ["rows", columns]
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._names = 0

    def _fresh_name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def input(self, name: str, dtype: DTypeLike, columns: int) -> str:
        self._inputs.append(_declare(name, (dtype, columns)))
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, columns: int | None) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_declare(name, (dtype, columns)))

    def constant(self, value: Array | np.generic) -> str:
        name = self._fresh_name()
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, kind: str, *operands: Operand, domain: str = "", **attributes: Any) -> str:
        """Add a node with one result. An array given as an attribute becomes a tensor."""
        names = [x if isinstance(x, str) else self.constant(x) for x in operands]
        attributes = {
            key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for key, value in attributes.items()
        }
        result = self._fresh_name()
        self._nodes.append(helper.make_node(kind, names, [result], domain=domain, **attributes))
        return result

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.op("Cast", value, to=element_type(dtype))

    def lookup(self, value: str, keys: Array, results: Array, default: float) -> str:
        """Replace each element by its result, or by `default` if it is not among the keys."""
        return self.op(
            "LabelEncoder",
            value,
            domain="ai.onnx.ml",
            keys_tensor=keys,
            values_tensor=results,
            default_tensor=np.array([default], results.dtype),
        )

    def include(self, model: onnx.ModelProto, wiring: Mapping[str, str]) -> dict[str, str]:
        """Copy another model in, and return the values of its outputs by their old names.

        `wiring` feeds its inputs from our values. Inputs that it leaves out become our inputs.
        """
        prefix = self._fresh_name()
        renamed = {"": "", **{x.name: wiring.get(x.name, x.name) for x in model.graph.input}}
        self._inputs += [x for x in model.graph.input if x.name not in wiring]

        def rename(name: str) -> str:
            return renamed.get(name, f"{prefix}/{name}")

        for constant in model.graph.initializer:
            self._constants.append(onnx.TensorProto())
            self._constants[-1].CopyFrom(constant)
            self._constants[-1].name = rename(constant.name)
        for node in model.graph.node:
            inputs, results = [*map(rename, node.input)], [*map(rename, node.output)]
            self._nodes.append(helper.make_node(node.op_type, inputs, results, domain=node.domain))
            self._nodes[-1].attribute.extend(node.attribute)
        return {x.name: rename(x.name) for x in model.graph.output}

    def build(self) -> onnx.ModelProto:
        """The model, less the nodes and constants that no output needs."""
        needed = {output.name for output in self._outputs}
        nodes = []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [constant for constant in self._constants if constant.name in needed]
        graph = helper.make_graph(nodes[::-1], "tabverdict", self._inputs, self._outputs, constants)
        domains = sorted({""} | {node.domain for node in nodes})
        opsets = [helper.make_opsetid(domain, OPSET_VERSIONS[domain]) for domain in domains]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="tabverdict"
        )
