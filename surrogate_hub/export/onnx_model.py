"""A description as an ONNX model, in float64 and with standard operators alone."""

import json
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.export.description import Description
from surrogate_hub.export.graph import Step, require_size, schedule

_OPSET, _IR_VERSION = 17, 8  # Old enough for any runtime in use.
_MOST_NUMBERS = 250_000_000  # Protocol buffers end at 2 GiB.
_SAME = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "minimum": "Min",
    "maximum": "Max",
    "absolute": "Abs",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "sin": "Sin",
    "tanh": "Tanh",
    "rint": "Round",
}


class _Printer:
    """Every value is an (m, width) matrix, but a constant is a vector."""

    def __init__(self, onnx: Any) -> None:
        self.onnx, self.nodes, self.constants = onnx, list[Any](), list[Any]()
        self.names: dict[Step, str] = {}

    def node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"v{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, values: Any, dtype: type = np.float64) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def _expanded(self, vector: str, width: int) -> str:
        shape = self.node("Shape", "x", end=1), self.constant([width], np.int64)
        return self.node("Expand", vector, self.node("Concat", *shape, axis=0))

    def by_row(self, step: Step) -> str:
        name = self.names[step]
        return self._expanded(name, step.width) if step.operation == "constant" else name

    def add(self, step: Step) -> None:
        self.names[step] = self._printed(step, [self.names[each] for each in step.arguments])

    def _printed(self, step: Step, given: list[str]) -> str:
        kinds = self.onnx.TensorProto
        match step.operation:
            case "input":
                return "x"
            case "constant":
                # onnxruntime drops a term or factor that is 0 or 1 in float32, if it can see it.
                first, name = step.data[0], self.constant(step.data)
                is_lost = step.width == 1 and (0 < abs(first) < 1e-37 or 0 < abs(first - 1) < 2e-7)
                return self._expanded(name, 1) if is_lost else name
            case "square":
                return self.node("Mul", *given, *given)
            case "less" | "equal":
                return self.node("Cast", self.node(step.operation.title(), *given), to=kinds.DOUBLE)
            case "where":
                return self.node("Where", self.node("Cast", given[0], to=kinds.BOOL), *given[1:])
            case "matmul":
                # Runtimes fuse a MatMul with a factor beside it, which they keep in float32.
                return self.node("Gemm", *given, self.constant(step.data))
            case "take":
                return self.node("Gather", *given, self.constant(step.data, np.int64), axis=1)
            case "sum":
                return self.node("ReduceSum", *given, self.constant([1], np.int64))
            case "concatenate":
                return self.node("Concat", *map(self.by_row, step.arguments), axis=1)
            case "gather":
                table, index = step.arguments
                ends = (self.constant(end, np.int64) for end in (0, table.width - 1))
                places = self.node("Cast", self.by_row(index), to=kinds.INT64)
                places = self.node("Clip", places, *ends)
                if table.operation == "constant":
                    return self.node("Gather", given[0], places)
                return self.node("GatherElements", given[0], places, axis=1)
        return self.node(_SAME[step.operation], *given)


def onnx_model(description: Description, name: str, uncertainty: bool) -> bytes:
    try:
        import onnx
    except ImportError:
        raise SurrogateError(
            'Writing ONNX needs the package onnx: pip install "surrogate-hub[onnx]".'
        ) from None
    results, printer, helper = description.offered(uncertainty), _Printer(onnx), onnx.helper
    require_size(steps := schedule(results.values()), _MOST_NUMBERS, "ONNX")
    for step in steps:
        printer.add(step)
    for result, step in results.items():
        printer.node("Identity", printer.by_row(step), name=result)

    def matrix(label: str, width: int) -> Any:
        return helper.make_tensor_value_info(label, onnx.TensorProto.DOUBLE, ["rows", width])

    inputs, outputs = description.inputs, description.outputs
    ends = [matrix("x", len(inputs))], [matrix(result, len(outputs)) for result in results]
    model = helper.make_model(
        helper.make_graph(printer.nodes, name, *ends, printer.constants),
        producer_name="surrogate-hub",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    metadata = {
        "inputs": [each.name for each in inputs],
        "outputs": list(outputs),
        "levels": {each.name: each.levels for each in inputs if each.levels},
        "ranges": {each.name: [each.low, each.high] for each in inputs},
        "fields": {
            field: {"columns": columns.tolist(), "shape": shape}
            for field, columns, shape in description.fields
        },
    }
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in metadata.items()}
    helper.set_model_props(model, texts)
    return model.SerializeToString()
