import onnx
import pytest

from lsp_server.base.diagnostics import apply_edits
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import Settings
from lsp_server.base.text import Span
from lsp_server.document.model_document import open_document
from lsp_server.ide.repair import code_actions, review
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.patterns import pattern_pass
from lsp_server.rewrite.patterns.saved import dump_passes
from lsp_server.workspace.snapshot import Snapshot
from tests.support.models import document_of, save_model, with_header

NET = """net (float[2] x) => (float[2] y) <float first = {1}, float second = {2}> {
  a = Neg (x)
  b = Abs (a)  # the size
  c = Neg (b)
  y = Abs (c)
}"""


@pattern_pass
def drop_sign():
    return (lambda op, x: op.Abs(op.Neg(x))), (lambda op, x: op.Abs(x))


def actions_at(document, word):
    offset = document.listing.text.content.index(word)
    return code_actions.actions(Snapshot(), document, Span(offset, offset))


def edit_ids(document, word):
    return [action.command.arguments[1] for action in actions_at(document, word)]


def initializers(path):
    return [tensor.name for tensor in onnx.load(path).graph.initializer]


@pytest.fixture
def binary(tmp_path):
    return open_document(save_model(tmp_path / "net.onnx", NET), Settings())


@pytest.fixture
def passes(tmp_path):
    (tmp_path / "passes.json").write_text(dump_passes([drop_sign]))
    return (tmp_path / "passes.json",)


def preview_of(document, edit_id):
    return review.plan_change(document, edit_id).edited.document.listing.text.content


def test_a_text_model_gets_edits_for_one_finding_and_for_all():
    document = document_of(NET)
    one, every = actions_at(document, "second")
    assert (one.title, one.is_preferred) == ("Remove the unused initializer 'second'", True)
    assert one.fixes in document.diagnostics
    assert apply_edits(with_header(NET), one.edits) == with_header(NET).replace(", float second = {2}", "")
    assert every.title == "Remove all unused initializers (2)"
    assert "float first" not in apply_edits(with_header(NET), every.edits)
    assert actions_at(document, "Neg") == []


def test_unsafe_fixes_say_so_and_broken_text_gets_none():
    text = "net (float x, float idle) => (float y) { y = Neg (x) }"
    (action,) = actions_at(document_of(text), "idle")
    assert (action.title, action.is_preferred) == ("Remove the unused input 'idle' (unsafe)", False)
    assert actions_at(document_of(text[:-4]), "idle") == []


def test_listing_the_actions_of_a_binary_model_edits_nothing(binary, monkeypatch):
    monkeypatch.delattr(Editor, "finish")
    action, _ = actions_at(binary, "second")
    assert (action.edits, action.command.name) == ((), "onnx.reviewEdit")
    assert code_actions.fixes_for(binary, binary.findings[1])[0] == action


def test_an_edit_is_previewed_and_saved_as_a_copy_or_in_place(binary, tmp_path):
    one, every = edit_ids(binary, "second")
    preview = preview_of(binary, one)
    assert review.plan_change(binary, one).save(tmp_path / "copy.onnx").backup is None
    assert open_document(tmp_path / "copy.onnx", Settings()).listing.text.content == preview
    backup = review.plan_change(binary, every).save(binary.path).backup
    assert [initializers(path) for path in (tmp_path / "copy.onnx", binary.path, backup)] == [
        ["first"],
        [],
        ["first", "second"],
    ]


def test_an_edit_is_refused_for_another_version(binary):
    one, _ = edit_ids(binary, "second")
    save_model(binary.path, NET.replace("second", "precious"))
    for document in (binary, open_document(binary.path, Settings())):
        with pytest.raises(OnnxLspError, match="changed"):
            review.plan_change(document, one).save(binary.path)
    assert initializers(binary.path) == ["first", "precious"]


def test_a_large_text_is_reviewed_and_keeps_its_comments(tmp_path, monkeypatch):
    monkeypatch.setattr(code_actions, "MOST_CHARACTERS_FOR_EDITS", 1)
    (path := tmp_path / "net.onnxtxt").write_text(with_header(NET))
    document = open_document(path, Settings())
    saved = review.plan_change(document, edit_ids(document, "second")[0]).save(path)
    assert saved.backup.read_text() == with_header(NET)
    assert path.read_text() == with_header(NET).replace(", float second = {2}", "")


def test_a_saved_pass_is_offered_where_it_matches(passes):
    document = document_of(NET, passes=passes)
    one, every = actions_at(document, "Neg")
    assert (one.title, one.fixes) == ("Rewrite Abs 'b' with 'drop-sign'", None)
    after_one, after_all = (apply_edits(with_header(NET), action.edits) for action in (one, every))
    assert (after_one.count("Neg"), after_all.count("Neg")) == (1, 0)
    assert "# the size" in after_all
    assert actions_at(document, "net") == []


def test_a_saved_pass_rewrites_a_binary_model_unless_it_changed(binary, passes):
    document = open_document(binary.path, Settings(passes=passes))
    _, every = edit_ids(document, "Neg")
    assert "Neg" not in preview_of(document, every)
    passes[0].write_text(passes[0].read_text() + "\n")
    with pytest.raises(OnnxLspError, match="no longer on offer"):
        preview_of(document, every)


def test_a_python_file_in_the_settings_is_never_run(tmp_path):
    (script := tmp_path / "passes.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert actions_at(document_of(NET, passes=(script,)), "Neg") == []
    assert not (tmp_path / "ran").exists()
