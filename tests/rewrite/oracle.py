"""Rewrites small models, and has onnx's checker and onnxruntime judge the result."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import document_of_model
from lsp_server.model.index import Model
from lsp_server.model.saving import inlined
from lsp_server.operations.rewriting import rewrite
from tests.support.models import proto_of

TOLERANCES = {"float64": 1e-9, "float32": 2e-5, "float16": 8e-3}


def model_of(source, opset=18, **weights):
    """`weights` become initializers. A tuple is the shape of random ones, of the first input's dtype."""
    proto, random = proto_of(source, opset), np.random.default_rng(1)
    dtype = helper.tensor_dtype_to_np_dtype(proto.graph.input[0].type.tensor_type.elem_type)
    for name, weight in weights.items():
        array = (
            random.uniform(1, 3, weight).astype(dtype) if isinstance(weight, tuple) else np.asarray(weight)
        )
        proto.graph.initializer.append(numpy_helper.from_array(array, name))
    return proto


def document_for(model, opset=18):
    return document_of_model(Model(model_of(model, opset) if isinstance(model, str) else model), Settings())


def outputs_of(proto, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feed)


def feed_for(proto, size):
    random, stored = np.random.default_rng(size), {tensor.name for tensor in proto.graph.initializer}
    feed = {}
    for entry in proto.graph.input:
        tensor = entry.type.tensor_type
        numbers = 3 * random.standard_normal([dim.dim_value or size for dim in tensor.shape.dim])
        numbers = np.full_like(numbers, size % 2) if tensor.elem_type == onnx.TensorProto.BOOL else numbers
        if entry.name not in stored:
            feed[entry.name] = np.asarray(numbers).astype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return feed


def assert_close(actual, expected, tolerance=None):
    for new, old in zip(actual, expected, strict=True):
        if isinstance(old, list):
            assert_close(new, old, tolerance)
            continue
        assert (new.dtype, new.shape) == (old.dtype, old.shape)
        if old.dtype.name in TOLERANCES:
            allowed = tolerance or TOLERANCES[old.dtype.name]
            scale = float(np.abs(old[np.isfinite(old)]).max(initial=0))
            np.testing.assert_allclose(new, old, rtol=allowed, atol=allowed * scale / 10)
        else:
            np.testing.assert_array_equal(new, old)


class Outcome:
    def __init__(self, result):
        self.result = result
        self.model = result.after.model
        self.proto = inlined(self.model)
        self.operators = [node.op_type for node in self.model.nodes() if node.op_type != "Constant"]
        self.counts = Counter(self.operators)
        self.reasons = "\n".join(skip.reason for report in result.reports for skip in report.skipped)

    def node(self, op_type):
        (node,) = [node for node in self.model.nodes() if node.op_type == op_type]
        return node


def rewritten(model, *passes, at=18, oracle=outputs_of, tolerance=None, **options):
    """The outcome of the passes on a proto, or on a text of opset `at`. `oracle` runs the old model."""
    before = model_of(model, at) if isinstance(model, str) else model
    outcome = Outcome(rewrite(document_for(before), passes, **options))
    onnx.checker.check_model(outcome.proto, full_check=True)
    for size in (1, 2, 5) if oracle else ():
        feed = feed_for(before, size)
        assert_close(outputs_of(outcome.proto, feed), oracle(before, feed), tolerance)
    return outcome


def reference_outputs(proto, feed):
    """For what onnxruntime has no kernel for."""
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(proto).run(None, feed)
