"""Small files that declare, or work their way up to, enormous sizes. Each stores `w` and makes `y`."""

from onnx import TensorProto, helper

from lsp_server.model.wire import field_header
from tests.support.models import proto_of

HUGE = 2**62
_HEADER = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
_FUNCTION_HEADER = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def field(number, content):
    return field_header(number, len(content)) + content


def text(body, stored="", inputs="float[n] x", functions=""):
    stored = f"int64[1] w = {{2}}{stored and ', '}{stored}"
    return f"{_HEADER} net ({inputs}) => (float[?] y) <{stored}> {{ {body} }} {functions}"


def binary(*parts, **named):
    return proto_of(text(*parts, **named)).SerializeToString()


def with_in_graph(records):
    """A sound model with more records in its graph. Protobuf merges the two graph fields."""
    return binary("y = Relu (x)") + field(7, records)


def with_weight(**fields):
    proto = proto_of(text("y = Add (x, w)"))
    proto.graph.initializer[0].CopyFrom(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields))
    return proto.SerializeToString()


def repeated(step, first="Identity (w)", last="ConstantOfShape", count=200, **named):
    steps = " ".join(step.format(old=f"t{at}", new=f"t{at + 1}") for at in range(count))
    return binary(f"t0 = {first} {steps} y = {last} (t{count})", **named)


def calls(body, depth, last="y = Relu (x)"):
    bodies = [body.format(next=f"local.f{at + 1}") for at in range(depth)] + [last]
    functions = " ".join(
        f"{_FUNCTION_HEADER} f{at} (x) => (y) {{ {each} }}" for at, each in enumerate(bodies)
    )
    return binary("y = local.f0 (x)", functions=functions)


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return with_in_graph(graph)


def nested_loops(depth):
    body = "y0 = Concat <axis = 0> (x0, x0)"
    for at in range(depth):
        ends = f"(int64 i{at}, bool c{at}, float[?] x{at}) => (bool c{at}, float[?] y{at})"
        outer = "" if at == depth - 1 else at + 1
        body = f"y{outer} = Loop (w, , x{outer}) <body = g{at} {ends} {{ {body} }}>"
    return binary(body)


def sparse_weight():
    proto = proto_of(text("y = Add (x, w)"))
    values = helper.make_tensor("w", TensorProto.FLOAT, [1], [1])
    indices = helper.make_tensor("", TensorProto.INT64, [1], [0])
    del proto.graph.initializer[:]
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [HUGE]))
    return proto.SerializeToString()


_BIG = f"int64[1] big = {{{2**40}}}, int64 zero = {{0}}, int64 one = {{1}}, int64 end = {{{2**40}}}"

# These would take gigabytes, or hours, if they were read to the end.
FLOODS = {
    "empty nodes": lambda: with_in_graph(field(1, b"") * 10_000_000),
    "empty attributes": lambda: with_in_graph(field(1, field(5, b"") * 10_000_000)),
    "attributes spread over nodes": lambda: with_in_graph(field(1, field(5, b"") * 500) * 20_000),
    "attributes of one node": lambda: with_in_graph(field(1, field(5, b"") * 500_000)),
    "empty node inputs": lambda: with_in_graph(field(1, field(1, b"") * 4_000_001)),
    "empty initializers": lambda: with_in_graph(field(5, b"") * 10_000_000),
    "empty functions": lambda: binary("y = Relu (x)") + field(25, b"") * 500_000,
    "domains": lambda: (
        binary("y = Relu (x)") + b"".join(field(8, field(1, b"d%d" % at)) for at in range(2000))
    ),
    "empty subgraphs": lambda: with_in_graph(field(1, field(5, field(11, b"") * 10_000_000))),
    "dims of an input": lambda: with_in_graph(
        field(11, field(2, field(1, field(2, field(1, b"") * 10_000_000))))
    ),
    "deep subgraphs": lambda: nested_graphs(2000),
}

MODELS = {
    "declared length": lambda: binary("y = Relu (x)") + field_header(7, HUGE),
    "huge weight": lambda: with_weight(dims=[HUGE, HUGE], raw_data=bytes(4)),
    "huge empty weight": lambda: with_weight(dims=[HUGE, 0, HUGE]),
    "huge sparse weight": sparse_weight,
    "huge external weight": lambda: with_weight(
        dims=[HUGE // 4],
        data_location=TensorProto.EXTERNAL,
        external_data=[{"key": "location", "value": "model.onnx"}, {"key": "length", "value": str(HUGE)}],
    ),
    "rank of a weight": lambda: with_weight(dims=[HUGE] * 20_000, raw_data=bytes(4)),
    "rank of ones": lambda: with_weight(dims=[1] * 20_000, raw_data=bytes(4)),
    "rank of an input": lambda: binary("y = Relu (x)", inputs=f"float[{', '.join([str(HUGE)] * 5_000)}] x"),
    "huge input": lambda: binary("h = MatMul (x, x) y = Flatten (h)", inputs=f"float[{HUGE}, {HUGE}] x"),
    "doubling rank": lambda: repeated("{new} = Gather ({old}, {old})"),
    "doubling Concat": lambda: repeated("{new} = Concat <axis = 0> ({old}, {old})"),
    "doubling Tile": lambda: repeated("{new} = Tile ({old}, w)"),
    "squaring values": lambda: repeated("{new} = Mul ({old}, {old})"),
    "powers": lambda: repeated("{new} = Pow ({old}, {old})"),
    "doubling expression": lambda: repeated(
        "a{new} = Add ({old}, w) b{new} = Div ({old}, w) {new} = Mul (a{new}, b{new})", first="Shape (x)"
    ),
    "huge Range": lambda: binary("r = Range (zero, end, one) y = ConstantOfShape (r)", _BIG),
    "huge ConstantOfShape": lambda: binary(
        "c = ConstantOfShape <value = int64[1] {1}> (big) s = Expand (c, big) y = Reshape (x, s)",
        _BIG,
    ),
    "huge Split": lambda: binary(
        f"y, z = Split <num_outputs = {HUGE}> (x) s = SplitToSequence (x, end)", _BIG
    ),
    "huge window": lambda: binary(f"y = LRN <size = {HUGE}> (x)", inputs="float[1, n, 2, 2] x"),
}

MULTIPLYING = {
    "deep loops": lambda: nested_loops(25),
    "call tree": lambda: calls("h = {next} (x) y = {next} (h)", 40),
    "call chain": lambda: calls("y = {next} (x)", 300),
    "recursion": lambda: calls("y = {next} (x)", 2, last="y = local.f0 (x)"),
}
