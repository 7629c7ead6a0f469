"""The engine meets broken and hostile models before any rule has judged them."""

import random

import onnx
from onnx import helper

from lsp_server.model.index import Model
from lsp_server.shapes import Expr, costs, infer
from lsp_server.shapes.operators import RULES
from tests.shapes.networks import NETWORKS
from tests.shapes.oracle import build
from tests.support.operator_cases import operator_cases

_NUMBERS = [0, 1, 2, 3, -1, -2, 5, 64, 2**31, 2**63 - 1, -(2**63)]


def damage(proto, generator):
    graph, pick = proto.graph, generator.choice
    node = pick(graph.node)
    names = ["", "missing", *(entry.name for entry in (*graph.input, *graph.initializer, *graph.output))]
    match generator.randrange(9):
        case 0 if node.input:
            node.input[generator.randrange(len(node.input))] = pick(names)
        case 1:
            pick([node.input, node.output]).append(pick(names))
        case 2:
            del pick([node.input, node.output, node.attribute])[-1:]
        case 3 if node.attribute:
            attribute = pick(node.attribute)
            attribute.i = pick(_NUMBERS)
            attribute.ints[-1:] = generator.choices(_NUMBERS, k=generator.randrange(3))
        case 4:
            node.domain, node.op_type = pick(list(RULES))
        case 5 if graph.input:
            dims = pick(graph.input).type.tensor_type.shape.dim
            del dims[generator.randrange(4) :]
            for _ in range(generator.randrange(3)):
                dims.add(**pick([{"dim_value": pick(_NUMBERS)}, {"dim_param": pick("ab")}]))
        case 6 if graph.input:
            name, shape = pick(graph.input).name, pick([[], [0], [1], [2], [4], [2, 2], [1, 0]])
            count = 0 if 0 in shape else 4 if shape == [2, 2] else sum(shape) or 1
            graph.initializer.append(helper.make_tensor(name, 7, shape, generator.choices(_NUMBERS, k=count)))
            graph.input.remove(next(entry for entry in graph.input if entry.name == name))
        case 7 if graph.input:
            pick(graph.input).type.tensor_type.ClearField(pick(["shape", "elem_type"]))
        case _:
            proto.opset_import[0].version = generator.randrange(1, 30)


def survive(sources, seed):
    """Infers a damaged copy of one of the models. A bug is fatal in tests."""
    generator = random.Random(seed)
    proto = onnx.ModelProto.FromString(generator.choice(sources).SerializeToString())
    for _ in range(generator.randint(1, 4)):
        damage(proto, generator)
    model = Model(proto)
    inference = infer(model)
    costs.model_macs(model, inference)
    assert costs.model_parameters(model) >= 0
    assert all(finding.rule != "internal-error" for finding in inference.findings)


def test_damaged_models_never_make_it_fail():
    networks = [proto for proto, _ in NETWORKS.values()]
    operators = [case.model for case in operator_cases() if len(case.model.graph.node) == 1]
    for seed in range(1500):
        survive(operators if seed % 3 else networks, seed)


def _output_of(text):
    model = Model(build(text))
    inference = infer(model)
    return inference.type_of(model.main.outputs[0]), inference


def _functions(count, calls):
    header = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    bodies = [
        f"{header} f{level} (x) => (y) {{ {calls.format(next=f'local.f{level + 1}')} }}"
        for level in range(count)
    ]
    last = f"{header} f{count} (x) => (y) {{ y = Relu (x) }}"
    return "\n".join(["net (float[n] x) => (float[n] y) { y = local.f0 (x) }", *bodies, last])


def test_calls_that_nest_too_deeply_are_cut_short():
    assert str(_output_of(_functions(40, "y = {next} (x)"))[0]) == "float32[n]"
    kind, inference = _output_of(_functions(400, "y = {next} (x)"))
    assert kind.shape is None
    assert [finding.rule for finding in inference.findings] == ["limit-exceeded"]


def test_calls_that_double_at_each_level_are_cut_short():
    _, inference = _output_of(_functions(40, "h = {next} (x)  y = {next} (h)"))
    assert [finding.rule for finding in inference.findings] == ["limit-exceeded"]


def test_a_recursive_function_is_left_to_the_structure_rules():
    kind, inference = _output_of(_functions(1, "y = local.f0 (x)"))
    assert (kind.shape, inference.findings) == (None, [])


def test_an_expression_too_long_to_read_gets_a_name():
    inputs = ", ".join(f"float[length_of_input_{index}] x{index}" for index in range(10))
    names = ", ".join(f"x{index}" for index in range(10))
    kind, inference = _output_of(f"net ({inputs}) => (float[?] y) {{ y = Concat <axis = 0> ({names}) }}")
    assert kind.shape == (Expr("concat_1"),)
    assert inference.dims["concat_1"].startswith("length_of_input_0 + length_of_input_1")


def test_sizes_that_are_squared_again_and_again_stay_bounded():
    steps = "\n".join(
        f"q{index} = Mul (s{index}, s{index})  s{index + 1} = Add (q{index}, m)" for index in range(200)
    )
    kind, _ = _output_of(f"""
        net (float[a] x, float[b] z) => (float[?] y)
        {{ s0 = Shape (x)  m = Shape (z)  {steps}  y = ConstantOfShape (s200) }}""")
    assert str(kind) == "float32[constantofshape_1]"


def test_a_rank_past_the_limit_is_unknown():
    steps = "\n".join(f"x{index + 1} = Unsqueeze (x{index}, front)" for index in range(70))
    kind, inference = _output_of(f"net (float[2] x0) => (float[] x70) <int64[1] front = {{0}}> {{ {steps} }}")
    assert (kind.shape, inference.findings) == (None, [])
