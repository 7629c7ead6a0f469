"""The panel on a comparison, and backups."""

import json
import subprocess
from contextlib import closing

import pytest

from tests.support.editor import Editor, Refused
from tests.support.models import save_model, with_header

OLD = """net (bool c, float[2] x, float[2] gone) => (float[2] y, float[2] extra)
<float[2] w = {1, 2}, float[2] k = {5, 6}>
{
  ["/stem/Abs"] a = Abs (x)
  ["/stem/Neg"] b = Neg (a)
  ["/body/Mul"] m = Mul (b, w)
  ["/body/Pow"] p = Pow (m, k)
  ["/If"] y = If (c) <then_branch = yes () => (float[2] t) { t = Cosh (p) },
                      else_branch = no () => (float[2] e) { e = Sinh (p) }>
  ["/Sub"] extra = Sub (b, gone)
}"""
NEW = (
    OLD.replace("{1, 2}, float[2] k = {5, 6}", "{1, 3}")
    .replace('Pow"] p = Pow (m, k)', 'Elu"] p = Elu (m)')
    .replace("Cosh", "Tanh")
    .replace(", float[2] gone", "")
    .replace(", float[2] extra", "")
    .replace('["/Sub"] extra = Sub (b, gone)', "")
)


@pytest.fixture
def sides(editor, folder):
    paths = [save_model(folder / f"{name}.onnx", text) for name, text in (("old", OLD), ("new", NEW))]
    editor.start(folder)
    return {path.stem: path.as_uri() for path in paths}


def steps(view):
    return [(link["label"], link["detail"]) for link in view["legend"]["ranking"]]


def target(kind, name, graph=""):
    return json.dumps([graph, kind, name])


def test_each_change_has_its_place_and_only_changed_modules_are_open(editor, sides):
    view = editor.command("onnx-lsp.graph.view", sides, {})
    added, removed, changed = "added", "removed", "changed"
    assert sorted(steps(view)) == sorted(
        [
            *(("/body/Elu", added), ("t", added), ("/body/Mul", changed)),
            *((name, removed) for name in ("gone", "/body/Pow", "/Sub", "extra", "t (old)")),
        ]
    )
    groups = {part["label"]: part["kind"] for part in view["parts"] if part["kind"] in ("open", "closed")}
    assert groups == {"stem": "closed", "body": "open"}
    labels = {part["id"]: part["label"] for part in view["parts"]}
    edges = {tuple(map(labels.get, part["ends"])) for part in view["parts"]}
    assert edges >= {("Mul '/body/Mul'", "Pow '/body/Pow'"), ("Pow '/body/Pow'", "If '/If'")}
    assert edges >= {("gone", "Sub '/Sub'"), ("Sub '/Sub'", "extra")}
    assert "2 changes inside" in view["dot"]

    opened = editor.command("onnx-lsp.graph.view", sides, {"open": target("group", "stem")})
    assert "Neg '/stem/Neg'" in [part["label"] for part in opened["parts"]]
    closed = editor.command("onnx-lsp.graph.view", sides, {"close": target("group", "body")})
    assert "1 added" in closed["dot"]
    for link in view["legend"]["ranking"]:
        request = {"selected": link["target"], "reveal": link["target"]}
        assert editor.command("onnx-lsp.graph.view", sides, request)["marked"]


def test_the_sidebar_has_the_selection_s_changes_and_no_edits(editor, sides):
    def card(selected=None):
        details = editor.command("onnx-lsp.graph.details", sides, {"selected": selected})
        assert details["edits"] == []
        return details["markdown"]

    assert "Breaks callers that feed it" in card()
    assert card(target("node", "m")).startswith("**Changed** initializer `w`")
    assert card(target("tensor", "w")).startswith("**Changed** initializer `w`")
    assert card(target("node", "p (old)")).startswith("**Removed** Pow")
    assert "5., 6." in card(target("tensor", "k"))
    assert card(target("node", "a")).startswith("*Unchanged*")
    assert "**Added** Elu" in card(target("group", "body"))


def test_only_the_new_model_s_weights_open_in_the_viewer(editor, sides):
    def viewable(node):
        lists = editor.command("onnx-lsp.graph.details", sides, {"selected": target("node", node)})["lists"]
        return [link["target"] for each in lists for link in each["links"] if link.get("values")]

    assert viewable("m") == [target("tensor", "w")]
    assert viewable("p (old)") == []


def test_only_the_new_model_s_long_attributes_open_in_the_viewer(editor, sides, folder):
    new = "k = Constant <value = float[2] {1, 2}> () y = Add (x, k)"
    old = new + " s = Shape (x) z = ConstantOfShape <value = float[1] {7}> (s)"
    save_model(folder / "old.onnx", f"net (float[2] x) => (float[2] y, float[2] z) {{ {old} }}")
    save_model(folder / "new.onnx", f"net (float[2] x) => (float[2] y) {{ {new} }}")

    def addresses(node):
        lists = editor.command("onnx-lsp.graph.details", sides, {"selected": target("node", node)})["lists"]
        return [link["values"] for each in lists if each["title"] == "Attributes" for link in each["links"]]

    assert addresses("k") == [json.dumps(["", "k", "value"])]
    assert addresses("z") == [None]


def test_it_follows_either_file(editor, sides, folder):
    assert steps(editor.command("onnx-lsp.graph.view", sides, {}))
    save_model(folder / "old.onnx", NEW)
    assert steps(editor.command("onnx-lsp.graph.view", sides, {})) == []


def commit(folder):
    for arguments in ("init", "add .", "-c user.name=a -c user.email=a@b commit -m c"):
        subprocess.run(["git", *arguments.split()], cwd=folder, check=True, capture_output=True)


def test_a_rounded_number_says_only_how_it_is_stored(editor, sides, folder):
    head = "net (float[2] x) => (float[2] y) <float k = {0.3}"
    save_model(folder / "old.onnx", head + "> { y = Mul (x, k) }")
    rounding = "q = QuantizeLinear (k, s, z) d = DequantizeLinear (q, s, z) y = Mul (x, d)"
    save_model(folder / "new.onnx", f"{head}, float s = {{0.25}}, int8 z = {{0}}> {{ {rounding} }}")
    dot = editor.command("onnx-lsp.graph.view", sides, {})["dot"]
    assert "float32 → int8" in dot and "dequantized" not in dot


def test_a_long_list_of_changes_has_a_way_on(editor, sides, folder):
    nodes = " ".join(f"t{n} = Neg (x)" for n in range(1100))
    save_model(folder / "new.onnx", OLD.replace("{\n", "{" + nodes, 1))
    legends = [editor.command("onnx-lsp.graph.view", sides, {"ranked": n})["legend"] for n in (0, 1050)]
    assert [(len(each["ranking"]), each["total"]) for each in legends] == [(1000, 1100), (1050, 1100)]


def test_a_copy_out_of_git_lasts_only_while_its_comparison_is_drawn(folder, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path_factory.mktemp("temporary")))
    sides = {"old": "HEAD", "new": save_model(folder / "net.onnx", OLD).as_uri()}
    commit(folder)

    def copies_after(command, *arguments):
        editor.command(f"onnx-lsp.{command}", *arguments)
        return len(list(temporary.glob("*/net.onnx")))

    with closing(Editor()) as editor:
        editor.start(folder)
        assert copies_after("compare", *sides.values()) == 0
        assert copies_after("graph.view", sides, {}) == 1
        save_model(folder / "net.onnx", NEW)
        assert copies_after("graph.view", sides, {}) == 1
        assert copies_after("compare.close", *sides.values()) == 0
        assert copies_after("graph.view", sides, {}) == 1
        editor.request("shutdown")
        editor.notify("exit")
        editor.process.wait()
        assert list(temporary.glob("*/net.onnx")) == []


def test_the_copy_of_a_killed_server_is_removed_but_not_that_of_a_living_one(
    folder, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path_factory.mktemp("temporary")))
    sides = {"old": "HEAD", "new": save_model(folder / "net.onnx", OLD).as_uri()}
    commit(folder)
    with closing(Editor()) as killed, closing(Editor()) as living:
        for editor in (killed, living):
            editor.start(folder)
            editor.command("onnx-lsp.graph.view", sides, {})
        assert len(list(temporary.glob("*/net.onnx"))) == 2
        killed.process.kill()
        killed.process.wait()
        living.command("onnx-lsp.compare.close", *sides.values())
        living.command("onnx-lsp.graph.view", sides, {})
        assert len(list(temporary.glob("*/net.onnx"))) == 1


def test_git_s_version_may_be_either_side(editor, sides, folder):
    def report(*uris):
        return editor.command("onnx-lsp.compare", *uris)["markdown"]

    commit(folder)
    save_model(folder / "old.onnx", NEW)
    assert "removed | Pow" in report("HEAD", sides["old"])
    assert "added | Pow" in report(sides["old"], "HEAD")
    commit(folder)
    assert "No changes" in report("HEAD", sides["old"])
    with pytest.raises(Refused, match="two models"):
        report("HEAD", "HEAD")


@pytest.mark.parametrize("name", ["net.onnx.bak", "net.onnxtxt.2.bak"])
def test_a_backup_is_read_and_never_written(editor, sides, folder, name):
    backup = folder / name
    backup.write_bytes(with_header(OLD).encode() if "txt" in name else (folder / "old.onnx").read_bytes())
    before, uri = backup.read_bytes(), backup.as_uri()
    assert "No changes" in editor.command("onnx-lsp.compare", uri, sides["old"])["markdown"]
    details = editor.command("onnx-lsp.graph.details", uri, {"selected": target("tensor", "a")})
    [edit] = (each["arguments"][1] for each in details["edits"] if "output" in each["title"])
    with pytest.raises(Refused, match="is a backup"):
        editor.command("onnx-lsp.saveEdit", uri, edit, uri)
    with pytest.raises(Refused, match="not a text model"):
        editor.command("onnx-lsp.editText", uri, edit)
    assert backup.read_bytes() == before
