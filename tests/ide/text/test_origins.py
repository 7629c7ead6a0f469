"""Go to Source, and the hover on the line that it leads to."""

import pytest
from onnx import helper

from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.document.model_document import open_document
from lsp_server.ide.text.exported_lines import exported_line_hover
from lsp_server.ide.text.navigation import definition
from lsp_server.ide.text.origins import source_of_node
from lsp_server.workspace.snapshot import Snapshot
from tests.support.models import proto_of, save_model

PYTHON = "class Net:\n    def forward(self, x):\n        return self.act(x)\n"


def dynamo(path):
    return {
        "metadata_props": f'File "{path}", line 3, in forward\n    return self.act(x)\n'
        '  File "/venv/site-packages/torch/nn/modules/linear.py", line 1, in forward\n    class Net:'
    }


def torchscript(path):
    return {
        "doc_string": f"torch/nn/modules/linear.py(1): forward\n{path}(3): forward\nexport.py(1): <module>\n"
    }


def workspace(root, trace, files):
    proto = proto_of("g (float[N, 4] x) => (float[N, 4] y) {y = Relu (x)}")
    proto.graph.node[0].doc_string = trace.get("doc_string", "")
    if "metadata_props" in trace:
        helper.set_metadata_props(
            proto.graph.node[0], {"pkg.torch.onnx.stack_trace": trace["metadata_props"]}
        )
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    document = open_document(save_model(root / "out" / "m.onnx", proto), Settings())
    return Snapshot(roots=(root,), models={document.path: document}), document


def source(snapshot, document):
    return source_of_node(snapshot, document, document.listing.text.content.index("  y = Relu"))


def hover_on(snapshot, path, word):
    text = Text(path, path.read_text())
    return exported_line_hover(snapshot, text, text.content.index(word))


@pytest.mark.parametrize("exporter", [dynamo, torchscript])
@pytest.mark.parametrize("recorded", ["/old/root/nets/model.py", r"C:\old\nets\model.py", "nets/model.py"])
def test_both_directions_under_another_root(tmp_path, exporter, recorded):
    files = dict.fromkeys(["nets/model.py", "other/model.py", "linear.py", "export.py"], PYTHON)
    snapshot, document = workspace(tmp_path, exporter(recorded), files)
    assert source(snapshot, document) == (tmp_path / "nets/model.py", 2)
    assert (
        "| Relu | `y` | `float32[N, 4]` |" in hover_on(snapshot, tmp_path / "nets/model.py", "act").markdown
    )
    assert hover_on(snapshot, tmp_path / "nets/model.py", "forward") is None
    assert hover_on(snapshot, tmp_path / "other/model.py", "act") is None
    assert hover_on(snapshot, tmp_path / "linear.py", "Net") is None


def test_the_hover_says_how_many_models_it_leaves_out(tmp_path):
    _, document = workspace(tmp_path, dynamo("model.py"), {"model.py": PYTHON})
    snapshot = Snapshot(roots=(tmp_path,), models={tmp_path / f"{n}.onnx": document for n in range(4)})
    assert hover_on(snapshot, tmp_path / "model.py", "act").markdown.endswith("*and 1 more model*")


def test_a_bare_file_name_is_searched_for_and_a_moved_line_is_followed(tmp_path):
    snapshot, document = workspace(
        tmp_path, dynamo("model.py"), {"src/deep/model.py": "import os\n\n" + PYTHON}
    )
    assert source(snapshot, document) == (tmp_path / "src/deep/model.py", 4)
    assert hover_on(snapshot, tmp_path / "src/deep/model.py", "act")


def test_a_copy_of_the_project_is_preferred_to_the_original(tmp_path):
    (original := tmp_path / "model.py").write_text(PYTHON)
    snapshot, document = workspace(tmp_path / "copy", torchscript(original), {"model.py": PYTHON})
    assert source(snapshot, document) == (tmp_path / "copy/model.py", 2)
    assert hover_on(snapshot, tmp_path / "copy/model.py", "act")


def test_the_definition_of_a_node_is_its_line_of_python(tmp_path):
    snapshot, document = workspace(tmp_path, dynamo("model.py"), {"model.py": PYTHON})
    [found] = definition(snapshot, document, document.listing.text.content.index("Relu"))
    assert found.text[found.span] == "return self.act(x)"


@pytest.mark.parametrize("trace", [{}, dynamo("gone.py"), {"doc_string": "model.py(999): forward"}])
def test_nothing_without_a_trace_or_its_file(tmp_path, trace):
    assert source(*workspace(tmp_path, trace, {"model.py": PYTHON})) is None
