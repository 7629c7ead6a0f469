"""Seeded networks, the faults to plant in them, and what tools do to a model afterwards."""

import copy

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

WIDTH = 16


class _Builder:
    def __init__(self, random):
        self.random, self.nodes, self.weights = random, [], []

    def add(self, op_type, *inputs, **attributes):
        name = f"{op_type.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def stored(self, array):
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape, spread=0.25, centre=0.0):
        return self.stored(self.random.normal(centre, spread, shape).astype(np.float32))

    def linear(self, x):
        return self.add("Add", self.add("MatMul", x, self.weight(WIDTH, WIDTH)), self.weight(WIDTH))

    def activation(self, x):
        op_type = self.random.choice(["Relu", "LeakyRelu", "Elu", "Tanh"])
        return self.add(op_type, x, **({"alpha": 0.2} if op_type in ("LeakyRelu", "Elu") else {}))

    def convolution(self, x):
        x = self.add("Conv", x, self.weight(WIDTH, WIDTH, 3, 3, spread=0.1), pads=[1, 1, 1, 1])
        norm = [self.weight(WIDTH, spread=0.1, centre=centre) for centre in (1, 0, 0, 1)]
        return self.activation(self.add("BatchNormalization", x, *norm, epsilon=1e-5))

    def attention(self, x):
        queries, keys, values = (self.linear(x) for _ in range(3))
        scores = self.add("MatMul", queries, self.add("Transpose", keys, perm=[0, 2, 1]))
        shares = self.add(
            "Softmax", self.add("Mul", scores, self.stored(np.array(0.25, np.float32))), axis=-1
        )
        x = self.add("Add", x, self.linear(self.add("MatMul", shares, values)))
        x = self.add("LayerNormalization", x, self.weight(WIDTH, centre=1), self.weight(WIDTH), epsilon=1e-5)
        return self.add("Add", x, self.linear(self.activation(self.linear(x))))


def network(seed):
    """A dense, a convolutional or an attending network, and a feed for it."""
    random = np.random.default_rng(seed)
    builder, x, shape = _Builder(random), "x", [[8, WIDTH], [2, WIDTH, 6, 6], [2, WIDTH, WIDTH]][seed % 3]
    for _ in range(2):
        if seed % 3 == 2:
            x = builder.attention(x)
        elif seed % 3 == 1:
            x = builder.add("Add", x, builder.convolution(builder.convolution(x)))
        else:
            x = builder.activation(builder.linear(builder.add("Elu", builder.linear(x), alpha=0.2)))
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("x", x)]
    graph = helper.make_graph(builder.nodes, "net", *ends, builder.weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    return model, {"x": random.standard_normal(shape).astype(np.float32)}


def _pick(random, choices):
    return choices[random.integers(len(choices))]


def _change(tensor, change):
    array = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(change(array), array.dtype), tensor.name))


def _products(model):
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    products = (node for node in model.graph.node if node.op_type in ("MatMul", "Conv", "Gemm"))
    return [(node, weights[node.input[1]]) for node in products if node.input[1] in weights]


def wrong_weight(model, random):
    """Each fault changes the model that it is given, and returns the name of the node at fault."""
    node, weight = _pick(random, _products(model))
    changes = [
        lambda array: array + random.normal(0, array.std() / 2, array.shape),
        lambda array: random.permutation(array.ravel()).reshape(array.shape),
        lambda array: array * 1.5,
        np.negative,
    ]
    _change(weight, _pick(random, changes))
    return node.name


def wrong_attribute(model, random):
    wrong = {"alpha": 0.9, "epsilon": 0.9, "axis": 1, "pads": [2, 2, 0, 0]}
    choices = [
        (node, attribute)
        for node in model.graph.node
        for attribute in node.attribute
        if attribute.name in wrong
        and (attribute.name != "axis" or node.op_type == "Softmax")
        and (attribute.name != "pads" or attribute.ints == [1, 1, 1, 1])
        and (attribute.name != "alpha" or node.op_type != "Gemm")
    ]
    node, attribute = _pick(random, choices)
    attribute.CopyFrom(helper.make_attribute(attribute.name, wrong[attribute.name]))
    return node.name


def wrong_scale(quantized, random):
    """That of a weight, or of a product's result."""
    stored = {tensor.name: tensor for tensor in quantized.graph.initializer}
    makers = {node.output[0]: node for node in quantized.graph.node}
    readers = {node.input[0]: node for node in quantized.graph.node if node.op_type == "QuantizeLinear"}
    choices = []
    for node in quantized.graph.node:
        if node.op_type in ("MatMul", "Conv", "Gemm") and (weight := makers.get(node.input[1])):
            if weight.op_type == "DequantizeLinear" and weight.input[0] in stored:
                choices.append((node, weight.input[1], 2))
            if node.output[0] in readers:
                choices.append((node, readers[node.output[0]].input[1], 0.1))
    node, scale, factor = _pick(random, choices)
    _change(stored[scale], lambda array: array * factor)
    return node.name


def overflowing(model, random):
    """The model stays right in float32: the product is scaled back at once."""
    node, _ = _pick(random, _products(model))
    result, place = node.output[0], list(model.graph.node).index(node)
    node.output[0] = "unscaled"
    model.graph.initializer.append(numpy_helper.from_array(np.array(9000, np.float32), "large"))
    steps = [
        ("Mul", "unscaled", "big"),
        ("Mul", "big", "huge"),
        ("Div", "huge", "back"),
        ("Div", "back", result),
    ]
    for number, (op_type, given, made) in enumerate(steps):
        model.graph.node.insert(
            place + 1 + number, helper.make_node(op_type, [given, "large"], [made], made + "_")
        )
    return "big_", "huge_"


def renamed(model, random):
    """No name is left, not even of an input or an output."""
    model = copy.deepcopy(model)
    graph, names = model.graph, {"": ""}
    numbers = iter(random.permutation(100_000))
    for entry in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
        entry.name = names.setdefault(entry.name, f"t{next(numbers)}")
    for node in graph.node:
        node.name = f"n{next(numbers)}"
        for ends in (node.input, node.output):
            ends[:] = [names.setdefault(name, f"t{next(numbers)}") for name in ends]
    return model


def optimized(model, feed, folder, level="ORT_ENABLE_EXTENDED"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath, options.intra_op_num_threads = str(folder / "tool.onnx"), 1
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return onnx.load(folder / "tool.onnx")


def blocked(model, feed, folder):
    return optimized(model, feed, folder, "ORT_ENABLE_ALL")


def dynamic_int8(model, feed, folder, **options):
    onnx.save(model, folder / "source.onnx")
    weight_type = quantization.QuantType.QUInt8
    quantization.quantize_dynamic(
        folder / "source.onnx", folder / "tool.onnx", weight_type=weight_type, **options
    )
    return onnx.load(folder / "tool.onnx")


def static_int8(model, feed, folder, **options):
    class Reader(quantization.CalibrationDataReader):
        feeds = iter([feed])

        def get_next(self):
            return next(self.feeds, None)

    onnx.save(model, folder / "source.onnx")
    types = dict.fromkeys(("activation_type", "weight_type"), quantization.QuantType.QUInt8)
    quantization.quantize_static(folder / "source.onnx", folder / "tool.onnx", Reader(), **types, **options)
    return onnx.load(folder / "tool.onnx")


def integer_operators(model, feed, folder):
    return static_int8(model, feed, folder, quant_format=quantization.QuantFormat.QOperator)


def float16(model, feed, folder):
    return convert_float_to_float16(copy.deepcopy(model))


def untouched(model, feed, folder):
    return model
