"""A model with weights in every place, and checks of its saved copies."""

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from lsp_server.model.reading import read_model
from lsp_server.rewrite.editor import remove_unused
from tests.support.models import proto_of
from tests.support.random_runs import outputs_of

UNKNOWN_FIELD = b"\xf8\x7f\x2a"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes or fork")


def weight(name, seed, dtype=np.float32):
    return numpy_helper.from_array(np.random.default_rng(seed).normal(size=(32, 32)).astype(dtype), name)


def sample():
    """Weights in every place and encoding that the reader leaves on disk."""
    proto = proto_of("""net (float[n, 32] x) => (float[n, 32] y) <bool yes = {1}> {
      held = Constant <value_float = 0.0> ()
      wide = Cast <to = 1> (half)
      sum = Sum (raw, typed, held, wide)
      w = If (yes) <then_branch = a () => (float[32, 32] t) { t = Add (sum, inner) },
                    else_branch = b () => (float[32, 32] e) { e = Neg (sum) }>
      y = MatMul (x, w)
    }""")
    values = numpy_helper.to_array(weight("", 1))
    typed = helper.make_tensor("typed", TensorProto.FLOAT, [32, 32], values)
    half = helper.make_tensor("half", TensorProto.FLOAT16, [32, 32], values)
    graph = proto.graph
    graph.initializer.extend([weight("unused", 2), weight("raw", 3), typed, half])
    graph.node[0].attribute[0].CopyFrom(helper.make_attribute("value", weight("", 4)))
    graph.node[3].attribute[0].g.initializer.append(weight("inner", 5))
    graph.initializer[2].doc_string = "after the payload"
    for message in (proto, graph, graph.initializer[2], graph.node[0]):
        message.MergeFromString(UNKNOWN_FIELD)
    return proto


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def cleaned(path):
    return remove_unused(read_model(path))[0]


def assert_works(path):
    onnx.load(path)
    assert np.array_equal(outputs_of(path)[0], outputs_of(sample())[0])
