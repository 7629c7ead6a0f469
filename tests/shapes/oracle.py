"""onnxruntime as the judge of what the engine infers."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from lsp_server.model.dtypes import dtype_name
from lsp_server.model.index import Model
from lsp_server.shapes import TensorType, evaluate, infer


def build(text, opset=18):
    """Parses a model, and stores as a weight each input whose name starts with `w_`."""
    imports = f'"" : {opset}, "com.microsoft" : 1, "ai.onnx.ml" : 3, "local" : 1'
    proto = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")
    for entry in [entry for entry in proto.graph.input if entry.name.startswith("w_")]:
        proto.graph.initializer.append(numpy_helper.from_array(ones_for(entry, {}), entry.name))
        proto.graph.input.remove(entry)
    return proto


def ones_for(entry, sizes):
    tensor = entry.type.tensor_type
    shape = [sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in tensor.shape.dim]
    return np.ones(shape, helper.tensor_dtype_to_np_dtype(tensor.elem_type))


def run(proto, sizes):
    """Every node's outputs by name, or the error when onnxruntime refuses the model or the sizes."""
    exposed = onnx.ModelProto.FromString(proto.SerializeToString())
    names = [name for node in proto.graph.node for name in node.output if name]
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    feed = {entry.name: ones_for(entry, sizes) for entry in proto.graph.input}
    try:
        session = onnxruntime.InferenceSession(exposed.SerializeToString(), options)
        return dict(zip(names, session.run(None, feed), strict=True))
    except Exception as error:  # noqa: BLE001
        return error


def errors_of(inference):
    return [finding.message for finding in inference.findings if finding.severity == "error"]


def unresolved_tensors(proto, sizes, tensors):
    """Fails on anything inferred that contradicts a run, and returns the tensors known only in part."""
    model = Model(proto)
    inference = infer(model)
    assert not errors_of(inference)
    unresolved = []
    for name, array in tensors.items():
        kind = inference.type_of(model.main.values[name])
        if not isinstance(array, np.ndarray):
            continue
        assert isinstance(kind, TensorType)
        assert dtype_name(kind.dtype) in (None, array.dtype.name), name
        shape = (
            [evaluate(dim, sizes) for dim in kind.shape] if kind.shape is not None else [None] * array.ndim
        )
        expected = [
            size if inferred is not None else None for size, inferred in zip(array.shape, shape, strict=True)
        ]
        assert shape == expected, f"{name} is inferred as {kind}, but ran as {array.shape} at {sizes}"
        if kind.values is not None and array.dtype.kind in "ib":
            for inferred, value in zip(kind.values, array.ravel().tolist(), strict=True):
                assert evaluate(inferred, sizes) in (None, value), f"{name} holds {kind.values}, not {array}"
        if kind.shape is None or None in shape or not kind.dtype:
            unresolved.append(name)
    return unresolved
