"""Definition, references, highlights and rename."""

import pytest

from lsp_server.base.diagnostics import apply_edits
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.ide.text.navigation import definition, highlights, references
from lsp_server.ide.text.renaming import prepare_rename, rename
from lsp_server.workspace.snapshot import Snapshot
from tests.support.cursors import at_cursor, marked
from tests.support.models import save_model

NET = """<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
g (bool c, float[N] x, float[1] w = {2}) => (float["N + 1"] y)
<float[N] "h.0">
{
  [first] "h.0" = my.Scale <by = 2.0> (x)
  [second] k = If (c) <
    then_branch = a () => (float[N] t) { t = Neg ("h.0") },
    else_branch = b () => (float[N] t) { t = Abs (x) }
  >
  y = Concat <axis = 0> (k, w)
}
<domain: "my", opset_import: ["" : 18]>
Scale <by> (x) => (z) {
  f = Constant <value_float: float = @by> ()
  z = Mul (x, f)
}
"""


def at(place):
    assert place.replace("|", "") in NET
    return at_cursor(NET.replace(place.replace("|", ""), place, 1))


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ('Neg ("|h.0")', '[first] «"h.0"» = my.Scale <by = 2.0> (x)'),
        ("Mul (|x", "Scale <by> («x») => (z) {"),
        ("my.Sc|ale", "«Scale» <by> (x) => (z) {"),
        ("<b|y = 2", "Scale <«by»> (x) => (z) {"),
        ("@b|y", "Scale <«by»> (x) => (z) {"),
        ('1"] |y', "«y» = Concat <axis = 0> (k, w)"),
        ("(k, |w", 'g (bool c, float[N] x, float[1] «w» = {2}) => (float["N + 1"] y)'),
    ],
)
def test_definition(place, expected):
    document, offset = at(place)
    assert marked(document, [found.span for found in definition(Snapshot(), document, offset)]) == [expected]


def test_references_reach_into_subgraphs_but_not_into_functions():
    document, offset = at("float[N] |x")
    assert marked(document, [found.span for found in references(document, offset, False)]) == [
        '[first] "h.0" = my.Scale <by = 2.0> («x»)',
        "else_branch = b () => (float[N] t) { t = Abs («x») }",
    ]
    assert len(references(document, offset, True)) == 3


def test_highlights_keep_sibling_branches_apart_and_mark_the_write():
    document, offset = at("|t = Neg")
    found = highlights(document, offset)
    assert marked(document, [entry.span for entry in found]) == [
        'then_branch = a () => (float[N] «t») { «t» = Neg ("h.0") },'
    ]
    assert [entry.is_write for entry in found] == [False, True]


@pytest.mark.parametrize(
    ("place", "old", "new_name", "changes"),
    [
        ('Neg ("h|.0")', "h.0", "hidden", {'"h.0"': "hidden"}),
        ("(k, |w", "w", "a.b", {" w =": ' "a.b" =', " w)": ' "a.b")'}),
        ("|k =", "k", '"float"', {" k =": ' "float" =', "(k,": '("float",'}),
        ("[fir|st]", "first", "/a/b", {"[first]": '["/a/b"]'}),
        ("my.Sc|ale", "Scale", "Grow", {"Scale": "Grow"}),
        ("@|by", "by", "factor", {"<by": "<factor", "@by": "@factor"}),
        ("float[|N] x", "N", "seq", {"[N]": "[seq]", "N + 1": "seq + 1"}),
    ],
)
def test_rename(place, old, new_name, changes):
    document, offset = at(place)
    assert document.listing.text[prepare_rename(document, offset)] == old
    expected = NET
    for before, after in changes.items():
        expected = expected.replace(before, after)
    assert apply_edits(NET, tuple(rename(document, offset, new_name))) == expected


@pytest.mark.parametrize(
    ("place", "new_name", "cause"),
    [
        ("|k =", "t", "another tensor"),
        ("|t = Neg", "x", "another tensor"),
        ("[fir|st]", "second", "another node"),
        ("|k =", " ", "empty"),
        ("Con|cat", "Join", "can be renamed"),
        ("float[|N] x", "a b", "expressions"),
        ("= |a ()", "a b", "subgraph"),
    ],
)
def test_rename_refuses(place, new_name, cause):
    with pytest.raises(OnnxLspError, match=cause):
        rename(*at(place), new_name)


def test_rename_refuses_text_that_was_read_only_in_part():
    with pytest.raises(OnnxLspError, match="syntax errors"):
        rename(*at_cursor("g (float |x) => (float y) {\n y = Add (w x)\n}"), "z")


def test_the_view_can_be_navigated_but_not_renamed(tmp_path):
    document = open_document(save_model(tmp_path / "m.onnx", NET), Settings())
    offset = document.listing.text.content.index("k, w")
    assert len(references(document, offset, True)) == 2
    assert prepare_rename(document, offset) is None
    with pytest.raises(OnnxLspError, match="read-only"):
        rename(document, offset, "z")
