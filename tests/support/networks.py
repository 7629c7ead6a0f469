"""Small networks without names, spelled out in primitives as exporters do."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import document_of_model
from lsp_server.model.index import Model


class Network:
    """`net.Relu(x)` adds a node and gives its output. With `quantizes`, every product's result is rounded."""

    def __init__(self, shape=(1, 4, 8), quantizes=False):
        self.shape, self.quantizes = shape, quantizes
        self.nodes, self.stored = [], []
        self.scope = self.owner = ""

    def __getattr__(self, op_type):
        def add(*inputs, **attributes):
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            made = f"t{len(self.nodes)}"
            name = self.scope and f"{self.scope}/{op_type}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(op_type, names, [made], name, **attributes))
            if self.quantizes and op_type in ("MatMul", "Conv", "Add", "Softmax"):
                return self.DequantizeLinear(self.QuantizeLinear(made, 0.1), 0.1)
            return made

        return add

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.stored.append(numpy_helper.from_array(array, f"{self.owner}c{len(self.stored)}"))
        return self.stored[-1].name

    def linear(self, x, width=8, new_width=8):
        return self.Add(self.MatMul(x, np.ones((width, new_width))), np.ones(new_width))

    def rms_norm(self, x, axis=-1):
        root = self.Sqrt(self.Add(self.ReduceMean(self.Pow(x, 2.0), [axis]), 1e-6))
        return self.Mul(self.Mul(x, self.Reciprocal(root)), np.ones(8))

    def layer_norm(self, x):
        centred = self.Sub(x, self.ReduceMean(x, [-1]))
        root = self.Sqrt(self.Add(self.ReduceMean(self.Pow(centred, 2.0), [-1]), 1e-6))
        return self.Add(self.Mul(self.Div(centred, root), np.ones(8)), np.ones(8))

    def gelu(self, x, divisor=2**0.5):
        return self.Mul(self.Mul(x, self.Add(self.Erf(self.Div(x, divisor)), 1.0)), 0.5)

    def rotated(self, x, cosines, sines):
        back, front = self.Slice(x, [2], [4], [3]), self.Slice(x, [0], [2], [3])
        return self.Add(self.Mul(x, cosines), self.Mul(self.Concat(self.Neg(back), front, axis=3), sines))

    def attention(self, x, mask=None, angles=None):
        q, k, v = (
            self.Transpose(self.Reshape(self.linear(x), [1, 4, 2, 4]), perm=[0, 2, 1, 3]) for _ in range(3)
        )
        if angles:
            q, k = self.rotated(q, *angles), self.rotated(k, *angles)
        scores = self.Div(self.MatMul(q, self.Transpose(k, perm=[0, 1, 3, 2])), 2.0)
        mixed = self.MatMul(self.Softmax(self.Add(scores, mask) if mask else scores), v)
        return self.linear(self.Reshape(self.Transpose(mixed, perm=[0, 2, 1, 3]), [1, 4, 8]))

    def gated(self, x):
        gate = self.linear(x, 8, 16)
        return self.linear(self.Mul(self.Mul(gate, self.Sigmoid(gate)), self.linear(x, 8, 16)), 16, 8)

    def convolution(self, x):
        y = self.Conv(x, np.ones((4, 4, 3)), pads=[1, 1])
        return self.BatchNormalization(y, *[np.ones(4)] * 4)

    def document(self, output, **other_inputs):
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in {"x": self.shape, **other_inputs}.items()
        ]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, [None] * len(self.shape))]
        graph = helper.make_graph(self.nodes, "net", inputs, outputs, self.stored)
        proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
        return document_of_model(Model(proto), Settings())


def decoder(layers=3, owner="", **options):
    """Normalizes before each block, and has rotary embeddings and a mask."""
    net, x = Network(**options), "x"
    turns = net.Mul("positions", np.ones(4))
    angles = net.Cos(turns), net.Sin(turns)
    mask = net.Mul(net.Sub(1.0, "mask"), -1e9)
    for layer in range(layers):
        net.owner = owner.format(layer)
        x = net.Add(x, net.attention(net.rms_norm(x), mask, angles))
        x = net.Add(x, net.gated(net.rms_norm(x)))
    net.owner = ""
    return net.document(net.MatMul(net.rms_norm(x), np.ones((8, 32))), positions=[4, 1], mask=[4, 4])


def encoder(layers=3, scope="", **options):
    """Normalizes first of all, and after each block."""
    net = Network(**options)
    x = net.layer_norm("x")
    for layer in range(layers):
        net.scope = scope and scope.format(layer) + "/first"
        x = net.layer_norm(net.Add(x, net.attention(x)))
        net.scope = scope and scope.format(layer) + "/second"
        x = net.layer_norm(net.Add(x, net.linear(net.gelu(net.linear(x, 8, 16)), 16, 8)))
    return net.document(x)
