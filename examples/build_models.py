"""Writes the example's models, with random weights. It stands in for a training and export script."""

import logging
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

MODELS = Path(__file__).parent / "models"
DISEASES = 5
VOCABULARY, POSITIONS, WIDTH, HEADS, LAYERS = 1000, 64, 64, 4, 4

Shapes = dict[str, list[int | str]]


class Network:
    """Collects nodes and weights, and names them as PyTorch's exporter does."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.uses: Counter[tuple[str, str]] = Counter()
        self.random = np.random.default_rng(0)

    def floats(self, name: str, values: float | np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(np.array(values, np.float32), name))
        return name

    def weight(self, name: str, *shape: int) -> str:
        return self.floats(name, self.random.normal(0, 0.1, shape))

    def integers(self, name: str, values: int | list[int]) -> str:
        self.weights.append(numpy_helper.from_array(np.array(values, np.int64), name))
        return name

    def node(self, module: str, op_type: str, *inputs: str, output: str = "", **attributes: object) -> str:
        earlier = self.uses[module, op_type]
        self.uses[module, op_type] += 1
        label = f"{op_type}_{earlier}" if earlier else op_type
        output = output or f"{module}.{label.lower()}"
        name = "/".join(["", *re.split(r"\.(?!\d)", module), label])
        self.nodes.append(helper.make_node(op_type, inputs, [output], name, **attributes))
        return output

    def conv(self, module: str, x: str, channels: tuple[int, int], stride: int = 1) -> str:
        weight = self.weight(f"{module}.weight", channels[1], channels[0], 3, 3)
        bias = self.weight(f"{module}.bias", channels[1])
        return self.node(module, "Conv", x, weight, bias, pads=[1] * 4, strides=[stride] * 2)

    def residual_block(self, module: str, x: str, channels: int) -> str:
        hidden = self.node(f"{module}.conv1", "Relu", self.conv(f"{module}.conv1", x, (channels, channels)))
        summed = self.node(module, "Add", x, self.conv(f"{module}.conv2", hidden, (channels, channels)))
        return self.node(module, "Relu", summed)

    def linear(self, module: str, x: str, features: tuple[int, int], outlier: float = 0) -> str:
        values = self.random.normal(0, 0.1, features)
        values[3, 5] += outlier
        product = self.node(module, "MatMul", x, self.floats(f"{module}.weight", values))
        return self.node(module, "Add", product, self.weight(f"{module}.bias", features[1]))

    def norm(self, module: str, x: str) -> str:
        scale = self.floats(f"{module}.weight", self.random.normal(1, 0.1, WIDTH))
        return self.node(module, "LayerNormalization", x, scale, self.weight(f"{module}.bias", WIDTH))

    def attention(self, module: str, x: str, mask: str) -> str:
        split = self.integers(f"{module}.split", [0, 0, HEADS, WIDTH // HEADS])

        def heads(name: str, order: list[int]) -> str:
            projected = self.linear(f"{module}.{name}", x, (WIDTH, WIDTH))
            return self.node(module, "Transpose", self.node(module, "Reshape", projected, split), perm=order)

        scores = self.node(module, "MatMul", heads("query", [0, 2, 1, 3]), heads("key", [0, 2, 3, 1]))
        scores = self.node(module, "Mul", scores, self.floats(f"{module}.scale", (WIDTH // HEADS) ** -0.5))
        shares = self.node(module, "Softmax", self.node(module, "Add", scores, mask))
        mixed = self.node(module, "MatMul", shares, heads("value", [0, 2, 1, 3]))
        mixed = self.node(module, "Transpose", mixed, perm=[0, 2, 1, 3])
        merged = self.node(module, "Reshape", mixed, self.integers(f"{module}.merge", [0, 0, WIDTH]))
        return self.linear(f"{module}.out", merged, (WIDTH, WIDTH))

    def transformer_layer(self, module: str, x: str, mask: str, outlier: float) -> str:
        attended = self.attention(f"{module}.attention", x, mask)
        x = self.norm(f"{module}.norm1", self.node(module, "Add", x, attended))
        hidden = self.linear(f"{module}.mlp.up", x, (WIDTH, 4 * WIDTH))
        hidden = self.node(f"{module}.mlp", "Mul", hidden, self.node(f"{module}.mlp", "Sigmoid", hidden))
        hidden = self.linear(f"{module}.mlp.down", hidden, (4 * WIDTH, WIDTH), outlier)
        return self.norm(f"{module}.norm2", self.node(module, "Add", x, hidden))

    def save(self, name: str, inputs: Shapes, outputs: Shapes, takes: int = TensorProto.FLOAT) -> None:
        declared = [
            [helper.make_tensor_value_info(name, dtype, shape) for name, shape in side.items()]
            for side, dtype in ((inputs, takes), (outputs, TensorProto.FLOAT))
        ]
        graph = helper.make_graph(self.nodes, name, *declared, self.weights)
        opsets = [helper.make_opsetid("", 18)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="leaf-scan")
        onnx.save(model, MODELS / f"{name}.onnx")


def build_classifier() -> None:
    net = Network()
    x = net.node("stem", "Relu", net.conv("stem", "pixel_values", (3, 16), stride=2))
    x = net.residual_block("block1", x, 16)
    x = net.node("down", "Relu", net.conv("down", x, (16, 32), stride=2))
    x = net.residual_block("block2", x, 32)
    # Planted: a counter left over from training.
    net.integers("stem.num_batches_tracked", 12_000)
    x = net.node("head", "GlobalAveragePool", x)
    # Planted: the batch size of the trace is baked in.
    x = net.node("head", "Reshape", x, net.integers("head.target", [1, 32]), output="embedding")
    x = net.node(
        "head",
        "Gemm",
        x,
        net.weight("head.weight", DISEASES, 32),
        net.weight("head.bias", DISEASES),
        transB=1,
    )
    net.node("head", "Softmax", x, output="probabilities")
    net.save("classifier", {"pixel_values": ["batch", 3, 224, 224]}, {"probabilities": ["batch", DISEASES]})


def build_segmenter() -> None:
    net = Network()
    skip = net.node("encoder", "Relu", net.conv("encoder", "image", (3, 8)))
    x = net.residual_block("middle", skip, 8)
    x = net.node("decoder", "Concat", x, skip, axis=1)
    # Planted: this layer was not widened when the skip connection was added.
    x = net.conv("decoder", x, (8, 1))
    net.node("decoder", "Sigmoid", x, output="lesions")
    net.save(
        "segmenter", {"image": ["batch", 3, "height", "width"]}, {"lesions": ["batch", 1, "height", "width"]}
    )


def build_symptoms() -> None:
    net = Network()
    words = net.node("embed", "Gather", net.weight("embed.words", VOCABULARY, WIDTH), "input_ids")
    length = net.node("embed", "Shape", "input_ids", start=1)
    table = net.weight("embed.positions", POSITIONS, WIDTH)
    positions = net.node("embed", "Slice", table, net.integers("embed.start", [0]), length)
    x = net.norm("embed.norm", net.node("embed", "Add", words, positions))
    mask = net.node("mask", "Unsqueeze", "attention_mask", net.integers("mask.axes", [1, 2]))
    mask = net.node("mask", "Cast", mask, to=TensorProto.FLOAT)
    mask = net.node("mask", "Sub", net.floats("mask.one", 1), mask)
    mask = net.node("mask", "Mul", mask, net.floats("mask.penalty", -1e9))
    for index in range(LAYERS):
        # Planted: one huge weight, which leaves the rest of its matrix few of int8's steps.
        x = net.transformer_layer(f"layers.{index}", x, mask, outlier=20 if index == 2 else 0)
    x = net.node("head", "ReduceMean", x, net.integers("head.axes", [1]), keepdims=0)
    weight, bias = net.weight("head.weight", WIDTH, DISEASES), net.weight("head.bias", DISEASES)
    net.node("head", "Gemm", x, weight, bias, output="logits")
    tokens: Shapes = {"input_ids": ["batch", "tokens"], "attention_mask": ["batch", "tokens"]}
    net.save("symptoms", tokens, {"logits": ["batch", DISEASES]}, takes=TensorProto.INT64)


def deploy_symptoms() -> None:
    """Quantizes the model for the browser, copies it for Triton, and saves a feed to try both on."""
    logging.disable(logging.WARNING)
    quantize_dynamic(MODELS / "symptoms.onnx", MODELS / "symptoms.int8.onnx", op_types_to_quantize=["MatMul"])
    version = MODELS.parent / "triton" / "symptoms" / "1"
    version.mkdir(exist_ok=True)
    shutil.copy(MODELS / "symptoms.onnx", version / "model.onnx")
    ids = np.random.default_rng(0).integers(VOCABULARY, size=(8, 32))
    np.savez(MODELS / "notes.npz", input_ids=ids, attention_mask=np.ones_like(ids))


if __name__ == "__main__":
    build_classifier()
    build_segmenter()
    build_symptoms()
    deploy_symptoms()
