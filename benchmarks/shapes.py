"""The shape engine beside onnx's own inference."""

from pathlib import Path

from onnx import ModelProto, shape_inference

from benchmarks.steps import REPEATS, best_milliseconds
from lsp_server.model.index import Model
from lsp_server.model.reading import read_model
from lsp_server.shapes import TensorType, Type, infer, type_from_proto


def run(models: Path) -> str:
    return "\n".join(
        [
            "### Shape inference",
            "",
            f"CPU time in one process, the best of {REPEATS} runs, with no weights or value_info.",
            "The shares are of the node outputs whose rank is known afterwards.",
            "",
            "| Model | Nodes | onnx-lsp, ms | Ranks known | onnx, ms | Ranks known |",
            "|:--|--:|--:|--:|--:|--:|",
            *(_row(models / f"{name}.onnx") for name in ("minilm", "kokoro", "piper")),
        ]
    )


def _row(path: Path) -> str:
    proto = read_model(path).proto
    del proto.graph.value_info[:]
    model = Model(proto)
    values = [value for node in model.main.nodes for value in node.outputs if value]
    ours = list(map(infer(model).type_of, values))
    declared = Model(_infer_with_onnx(proto)).main.values
    theirs = [type_from_proto(kind) if (kind := declared[v.name].declared) else TensorType() for v in values]
    cells = [
        f"{best_milliseconds(lambda: infer(model)):.0f} | {_ranked(ours):.0%}",
        f"{best_milliseconds(lambda: _infer_with_onnx(proto)):.0f} | {_ranked(theirs):.0%}",
    ]
    return f"| {path.stem} | {model.node_count:,} | {' | '.join(cells)} |"


def _infer_with_onnx(proto: ModelProto) -> ModelProto:
    return shape_inference.infer_shapes(proto, data_prop=True)


def _ranked(types: list[Type]) -> float:
    return sum(isinstance(kind, TensorType) and kind.shape is not None for kind in types) / len(types)
