"""Writes the example's two models, with random weights. It stands in for a training and export script."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

DISEASES = 5


class Network:
    """Collects nodes and weights, and names them as PyTorch's exporter does."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def weight(self, name: str, *shape: int) -> str:
        values = self.random.normal(0, 0.1, shape).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, name))
        return name

    def integers(self, name: str, values: int | list[int]) -> str:
        self.weights.append(numpy_helper.from_array(np.array(values, np.int64), name))
        return name

    def node(self, module: str, op_type: str, *inputs: str, output: str = "", **attributes: object) -> str:
        output = output or f"{module}.{op_type.lower()}"
        name = f"/{module.replace('.', '/')}/{op_type}"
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

    def save(
        self, name: str, inputs: dict[str, list[int | str]], outputs: dict[str, list[int | str]]
    ) -> None:
        declared = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in side.items()]
            for side in (inputs, outputs)
        ]
        graph = helper.make_graph(self.nodes, name, *declared, self.weights)
        opsets = [helper.make_opsetid("", 18)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="leaf-scan")
        onnx.save(model, Path(__file__).parent / "models" / f"{name}.onnx")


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


if __name__ == "__main__":
    build_classifier()
    build_segmenter()
