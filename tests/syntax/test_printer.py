import contextlib
import random
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from google.protobuf.message import DecodeError
from onnx import AttributeProto, ModelProto, TensorProto, helper, numpy_helper

from lsp_server.base.text import Text
from lsp_server.model.dtypes import element_bits
from lsp_server.model.index import Model
from lsp_server.model.sites import MAIN, MODEL_SITE, Part, Site
from lsp_server.syntax import print_exactly, print_model, print_node, print_tensor
from lsp_server.syntax.parser import parse
from tests.support.models import proto_of
from tests.support.whole_grammar import WHOLE_GRAMMAR


def model_of(nodes=(), initializers=(), **fields):
    return helper.make_model(helper.make_graph(nodes, "g", [], [], initializers, **fields), ir_version=10)


def sites_of(model):
    for graph in model.graphs.values():
        yield graph.site
        for value in graph.values.values():
            yield from (value.site, *value.returns, *(use.site for use in value.uses))
        for node in graph.nodes:
            yield node.site
            yield from (node.attribute_site(attribute.name) for attribute in node.proto.attribute)


def test_a_partial_text_has_each_wanted_site_on_the_same_line_with_the_same_neighbours():
    def place(site, content, source_map):
        text, span = Text(Path(), content), source_map.span_of(site)
        return [text.position(offset) for offset in span], text[text.line_span(text.line_of(span.start))]

    proto = parse(WHOLE_GRAMMAR).proto
    model, whole = Model(proto), print_model(proto)
    declared = [site for value in model.values() for site, _ in value.declarations]
    for site in (MODEL_SITE, *sites_of(model), *declared):
        assert place(site, *print_model(proto, [site])) == place(site, *whole)
    assert "Split" in whole[0] and "Split" not in print_model(proto, [])[0]


def test_the_layout():
    proto = proto_of("""
        net (float[N, 3] x, bool c) => (float[N, 3] y)
        <float[9] "a.w" = {1,2,3,4,5,6,7,8,9}, float b = {0.1}> {
          ["/fc/Add"] h = Add (x, b)
          y = If <then_branch = t () => (float[] r) { r = LeakyRelu <alpha = 0.2> (h) }> (c)
        }""")
    assert print_model(proto)[0].splitlines() == [
        "<",
        "  ir_version: 10,",
        '  opset_import: ["" : 18]',
        ">",
        "net (",
        "  float[N, 3] x,",
        "  bool c",
        ") => (",
        "  float[N, 3] y",
        ")",
        "<",
        '  float[9] "a.w" = ["location": "(not shown)"],',
        "  float b = {0.1}",
        ">",
        "{",
        '  ["/fc/Add"] h = Add (x, b)',
        "  y = If (c) <",
        "    then_branch = t () => (float[] r) {",
        "      r = LeakyRelu <alpha = 0.2> (h)",
        "    }",
        "  >",
        "}",
    ]


def test_exact_text_parses_back_to_the_same_model():
    proto = onnx.parser.parse_model(WHOLE_GRAMMAR)
    proto.graph.node[2].ClearField("name")
    proto.doc_string += "\r\n\t"
    text = print_exactly(proto, lambda tensor: tensor)
    assert onnx.parser.parse_model(text).SerializeToString() == proto.SerializeToString()
    assert parse(text).proto.SerializeToString() == proto.SerializeToString()


def test_printer_and_parser_give_the_same_source_map():
    model = Model(onnx.parser.parse_model(WHOLE_GRAMMAR))
    text, printed = print_model(model.proto)
    parsed = parse(text).source_map
    for site in [MODEL_SITE, Site((MAIN,), Part.OPSET, 1), Site((0,), Part.OPSET), *sites_of(model)]:
        assert printed.span_of(site) == parsed.span_of(site), site
        assert printed.extent_of(site) == parsed.extent_of(site), site
        assert printed.site_at(printed.span_of(site).start) == site


@pytest.mark.parametrize("dtype", sorted(set(helper.get_all_tensor_dtypes()) - {TensorProto.STRING}))
def test_raw_values_round_trip_bit_for_bit(dtype):
    raw = np.random.default_rng(dtype).bytes(48 * element_bits(dtype) // 8)
    raw = bytes(byte & 1 for byte in raw) if dtype == TensorProto.BOOL else raw
    if dtype in (TensorProto.FLOAT, TensorProto.COMPLEX64):
        # The syntax holds the sign of a NaN, but not its payload.
        values = np.frombuffer(raw, np.float32).copy()
        values[np.isnan(values)] = np.nan
        values[:3] = -np.nan, 1e-45, 7.038531e-26
        raw = values.tobytes()
    tensor = TensorProto(name="w", data_type=dtype, dims=[48], raw_data=raw)
    [read] = parse(f"g () => () <{print_tensor(tensor)}> {{}}").proto.graph.initializer
    assert numpy_helper.to_array(read).tobytes() == numpy_helper.to_array(tensor).tobytes()


def test_the_caller_supplies_values_or_a_location():
    def supply(tensor):
        if tensor.name == "near":
            return numpy_helper.from_array(np.array([-0.0, np.inf], np.float32))
        return TensorProto(
            data_location=TensorProto.EXTERNAL, external_data=[{"key": "location", "value": "f"}]
        )

    tensors = [TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[2]) for name in ("near", "far")]
    text = print_exactly(model_of([], tensors), supply)
    assert 'float[2] near = {-0.0, inf},\n  float[2] far = ["location": "f"]' in text


def test_odd_names_and_every_kind_of_attribute_keep_one_node_per_line():
    tensor = numpy_helper.from_array(np.ones(1, np.float32), "not a word")
    sparse = helper.make_sparse_tensor(tensor, numpy_helper.from_array(np.zeros(1, np.int64)), [4])
    of_type = helper.make_tensor_type_proto(99, ["a b"])
    attributes = {"a": [tensor], "b": sparse, "c": [sparse], "d": [of_type], "e": b"\xff\n", "f g": tensor}
    node = helper.make_node("A b", ["float", "a\nb\x1b"], ['"'], "n\u2028", domain="x-y", **attributes)
    node.attribute.extend([AttributeProto(name="typeless", i=3), AttributeProto(name="empty")])
    short = TensorProto(name="short", data_type=TensorProto.FLOAT, dims=[2], raw_data=b"12345")
    unknown = TensorProto(name="unknown", data_type=99, dims=[-1])
    text = print_model(model_of([node], [short, unknown], sparse_initializer=[sparse]))[0]
    assert text.splitlines()[-3:] == ["{", f"  {print_node(node, exact=False)}", "}"]
    assert all(line.isprintable() for line in text.split("\n"))
    [read] = onnx.parser.parse_model(text).graph.node
    assert (read.op_type, read.domain, len(read.attribute)) == ("A b", "x-y", 8)


@pytest.mark.parametrize("name", ["", "a b", "float", "nan_branch", "1st", "é"])
def test_any_subgraph_name_is_accepted_by_onnx(name):
    body = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], name, [], [])
    text = print_model(model_of([helper.make_node("If", ["c"], [], then_branch=body, more=[body])]))[0]
    assert onnx.parser.parse_model(text).graph.node[0].attribute[1].g.node[0].op_type == "Relu"


def test_the_view_of_a_mutated_model_always_parses():
    generator, original = random.Random(7), onnx.parser.parse_model(WHOLE_GRAMMAR).SerializeToString()
    printed = 0
    for _ in range(1000):
        data = bytearray(original)
        for _ in range(generator.randrange(1, 4)):
            data[generator.randrange(len(data))] = generator.choice([0, 1, 34, generator.randrange(256)])
        with contextlib.suppress(DecodeError):
            proto = ModelProto.FromString(bytes(data))
            text = print_model(proto)[0]
            assert parse(text).faults == (), text
            assert len(onnx.parser.parse_model(text).graph.node) == len(proto.graph.node)
            printed += 1
    assert printed > 100
