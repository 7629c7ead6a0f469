import pytest

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.ide.text.hovers import hover
from lsp_server.workspace.snapshot import Snapshot
from tests.support.cursors import at_cursor
from tests.support.models import save_model


def hovered(source, opset=18, **settings):
    document, offset = at_cursor(source, opset, **settings)
    found = hover(Snapshot(), document, offset)
    return found and (document.listing.text[found.span], found.markdown)


def body(nodes):
    return f"g (float[N, 3] x) => (float[] y) <float[3] w = {{1, 2, 3}}> {{\n{nodes}\n}}"


def test_an_operand_shows_its_tensor_and_its_role():
    word, text = hovered(body("h = Relu (x)\ny = Add (|h, w)"))
    assert word == "h"
    assert "float32[N, 3]" in text
    assert "`A: T`: First operand" in text


def test_an_operator_is_documented_at_the_models_opset():
    old, new = (hovered(body("y = Sq|ueeze (x)"), opset)[1] for opset in (12, 18))
    assert "since opset 11" in old
    assert "`axes: ints`" in old
    assert "Squeeze (data: T, axes?: tensor(int64))" in new


def test_links_in_documentation_lead_to_onnx():
    assert (
        "(https://github.com/onnx/onnx/blob/main/docs/Broadcasting.md)" in hovered(body("y = |Add (x, w)"))[1]
    )


@pytest.mark.parametrize(
    ("nodes", "word", "expected"),
    [
        ("y = LeakyRelu <al|pha = 0.5> (x)", "alpha", "alpha: float = 0.01"),
        ("y = Cast <t|o = 7> (x)", "to", "Required attribute of Cast. 7 is `int64`"),
        ('["/fc/|Relu"] y = Relu (x)', '"/fc/Relu"', "**Module** `fc`"),
        ("y = If (x) <then_branch = y|es () => (t) {t = Neg (w)}>", "yes", "reads from outside** `w`"),
        ("h = Relu (x)\nbroken = Add (h, \n|y = Neg (h)", "y", "float32[N, 3]"),
    ],
)
def test_other_things_in_a_body(nodes, word, expected):
    found_word, text = hovered(body(nodes))
    assert found_word == word
    assert expected in text


def test_a_dim_shows_its_pinned_size():
    assert "4 by the settings" in hovered("g (float[|N] x) => (float[N] x) {}", dims={"N": 4})[1]


def test_a_local_function_shows_its_own_documentation_as_text():
    function = '<domain: "my", doc_string: "[Doubles](x)"> Twice <by: int = 2> (a) => (b) {b = Add (a, a)}'
    text = hovered(body("y = my.|Twice (x)") + function)[1]
    assert "b = my.Twice (a)" in text
    assert "by: int = 2" in text
    assert r"\[Doubles\]" in text


@pytest.mark.parametrize("nodes", ["y = Relu (x)  # a com|ment", "|"])
def test_nothing_is_shown_between_things(nodes):
    assert hovered(body(nodes)) is None


def test_a_weight_in_the_view_of_a_binary_model(tmp_path):
    document = open_document(save_model(tmp_path / "m.onnx", body("y = Add (x, w)")), Settings())
    found = hover(Snapshot(), document, document.listing.text.content.index("w)"))
    assert "[1., 2., 3.]" in found.markdown
