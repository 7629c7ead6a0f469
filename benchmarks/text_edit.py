"""How long an edit to a text model takes to give diagnostics, and how long the text view takes to print."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lsp_server import syntax
from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.base.work import collector_paused
from lsp_server.document.model_document import document_of_text
from lsp_server.model.reading import read_model
from lsp_server.syntax import parser

RUNS = 15
_BLOCK = """
  ["/block.{i}/norm/LayerNormalization"] n{i} = LayerNormalization <axis = -1> (h{i}, scale)
  ["/block.{i}/fc/MatMul"] p{i} = MatMul (n{i}, w{i})
  ["/block.{i}/Constant"] s{i} = Constant <value = int64[4] {{0, 0, 4, 16}}> ()
  ["/block.{i}/Reshape"] r{i} = Reshape (p{i}, s{i})
  ["/block.{i}/Transpose"] t{i} = Transpose <perm = [0, 2, 1, 3]> (r{i})
  ["/block.{i}/Softmax"] a{i} = Softmax <axis = -1> (t{i})
  ["/block.{i}/Transpose_1"] u{i} = Transpose <perm = [0, 2, 1, 3]> (a{i})
  ["/block.{i}/Shape"] z{i} = Shape (h{i})
  ["/block.{i}/Reshape_1"] m{i} = Reshape (u{i}, z{i})
  ["/block.{i}/Add"] h{next} = Add (h{i}, m{i})"""


def text_model(blocks: int) -> str:
    weights = "".join(f",\n  float[64, 64] w{i}" for i in range(blocks))
    nodes = "".join(_BLOCK.format(i=i, next=i + 1) for i in range(blocks))
    return (
        '<ir_version: 10, opset_import: ["" : 18]>\n'
        f"net (float[batch, seq, 64] h0{weights}) => (float[batch, seq, 64] h{blocks})\n"
        f"<float[64] scale = {{{', '.join(['1.0'] * 64)}}}>\n{{{nodes}\n}}\n"
    )


def run(models: Path) -> str:
    whole = text_model(100)
    edits = {
        "A valid edit": whole.replace("Softmax <axis = -1> (t50)", "Relu (t50)"),
        "An edit that breaks a shape": whole.replace("float[64, 64] w50", "float[32, 64] w50"),
        "A half-typed line": whole.replace("(h50, m50)", "(h50, "),
    }
    lines = [
        "### Text models",
        "",
        f"Medians of {RUNS} runs. An edit parses, infers and checks the whole text again, here "
        "a model of 1,000 nodes; the protocol and the pause while typing are not counted.",
        "",
        "| Edit | Parse, ms | Edit to diagnostics, ms |",
        "|---|--:|--:|",
    ]
    for name, content in edits.items():
        parsing, checking = (_median_ms(partial(work, content)) for work in (_parse, _diagnose))
        lines.append(f"| {name} | {parsing:.0f} | {checking:.0f} |")
    lines += ["", "| Text view | Nodes | Print, ms |", "|---|--:|--:|"]
    for name in ("minilm", "kokoro", "piper"):
        model = read_model(models / f"{name}.onnx")
        printing = _median_ms(partial(syntax.print_model, model.proto))
        lines.append(f"| {name} | {model.node_count:,} | {printing:.0f} |")
    return "\n".join(lines)


def _parse(content: str) -> object:
    with collector_paused():
        return parser.parse(content)


def _diagnose(content: str) -> object:
    return document_of_text(Text(Path("net.onnxtxt").absolute(), content), Settings()).diagnostics


def _median_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


if __name__ == "__main__":
    print(run(Path(sys.argv[1])))
