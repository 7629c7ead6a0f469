"""The editor's queries on JavaScript. `|` marks the cursor."""

import pytest

from lsp_server.base.diagnostics import apply_edits
from lsp_server.base.text import Span
from lsp_server.ide import sources
from lsp_server.workspace.snapshot import Snapshot
from tests.callers.javascript.sources import check
from tests.callers.projects import Project

TEXT = """const session = await ort.InferenceSession.create("text.onnx");
const ids = new ort.Tensor("int64", new BigInt64Array(10), [2, 5]);
"""
RUN = TEXT + "const results = await session.run({ ids, mask: ids });\n"


@pytest.fixture
def opened(tmp_path):
    def open_file(code, name="main.ts", **others):
        project = Project(tmp_path)
        document = check(project, {**others, name: code.replace("|", "")})[name]
        return (
            Snapshot((tmp_path,), tuple(project.model_paths()), project.documents),
            document,
            code.find("|"),
        )

    return open_file


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ('ort.InferenceSession.create("te|xt.onnx")', ["ids", "hidden", "int64[batch, seq]"]),
        ("const MODELS = [`te|xt.onnx`];", ["hidden"]),
        (TEXT + "console.log(sess|ion);", ["hidden"]),
        (TEXT + "session.run({ ma|sk: ids });", ["mask", "int64[batch, seq]"]),
        (RUN + "results.hid|den", ["hidden", "Cast"]),
        (RUN + "const ou|t = results.hidden", ["hidden", "float32[2, 5]"]),
        (RUN + "console.log(resu|lts)", ["The results of", "| `hidden` | `float32[2, 5]` |"]),
        (RUN.replace(".run", ".r|un"), ["**Checked** against `text.onnx`", "| `int64[2, 5]` |"]),
        ("export const f = (session) => session.r|un({ a: new ort.Tensor(b) });", ["Not checked", "// onnx"]),
    ],
)
def test_hover(opened, code, parts):
    markdown = sources.hover(*opened(code)).markdown
    assert [part for part in parts if part not in markdown] == []


@pytest.mark.parametrize(
    ("code", "texts"),
    [
        (TEXT + "session.run({ ids, | });", ["mask"]),
        (TEXT + "session!.run({ ids: ids, m| });", ["mask"]),
        (TEXT + 'session.run({ "|" });', ["ids", "mask"]),
        (TEXT + 'async function f() {\n  await session.run({ "|\n}', ["ids", "mask"]),
        (TEXT + "session.run(|);", ["{ids: ${1:ids}, mask: ${2:mask}}"]),
        (TEXT + "const given = { ids, | };\nsession.run(given);", ["mask"]),
        (TEXT + "const feeds = {};\nfeeds.|", ["ids", "mask"]),
        (TEXT + "session.run({}, [|]);", ['"hidden"']),
        (TEXT + "const { | } = await session.run({});", ["hidden"]),
        (RUN + "results.|", ["hidden"]),
        (RUN + "console.log(results['|']);", ["hidden"]),
        (TEXT + "ort.InferenceSession.create('|');", ["text.onnx"]),
        (TEXT + "// onnx-lsp: model=|", ["text.onnx"]),
        (TEXT + "session.run({ ids: | });", []),
        (TEXT + "session.run({}, { | });", []),
        (TEXT + "const style = { | };", []),
        (RUN + "// results.|", []),
        ("const modelPath = '|';", []),
    ],
)
def test_completion(opened, code, texts):
    assert [item.edit.new_text for item in sources.complete(*opened(code))] == texts


def test_completion_of_odd_names_and_of_served_paths(opened):
    files = {"public/odd.onnx": 'net (float[1] x) => (float[1] "out.1") { "out.1" = Relu (x) }'}
    start = 'const results = await (await ort.InferenceSession.create("/odd.onnx")).run({});\n'
    for code, done in (
        ("results.o|", 'results["out.1"]'),
        ("const modelUrl = '|'", "const modelUrl = '/odd.onnx'"),
    ):
        snapshot, document, offset = opened(start + code, **files)
        (item,) = sources.complete(snapshot, document, offset)
        assert apply_edits(document.text.content, [item.edit]) == start + done


def test_definition_lenses_and_hints(opened):
    snapshot, document, offset = opened(RUN + "const { hid|den } = results;")
    ((text, span),) = sources.definition(snapshot, document, offset)
    assert text[span] == "hidden"
    assert [document.text[lens.span] for lens in sources.lenses(snapshot, document)] == ['"text.onnx"'] * 2
    hints = sources.inlay_hints(snapshot, document, Span(0, len(document.text.content)))
    assert [hint.label for hint in hints] == [": { hidden: float32[2, 5] }", ": float32[2, 5]"]


@pytest.mark.parametrize(
    ("code", "title", "end"),
    [
        (
            TEXT + "session.run({|});",
            "Ignore missing-input on this line",
            "; // onnx-lsp: ignore[missing-input]",
        ),
        (
            TEXT + "<a b={() => { session.run({|}); }}>c</a>",
            "Ignore missing-input on this line",
            "] */ }}>c</a>",
        ),
        (
            TEXT + "export const f = (sess, feeds) => sess.r|un(feeds);",
            "Check against 'text.onnx'",
            "model=text.onnx",
        ),
    ],
)
def test_comments(opened, code, title, end):
    snapshot, document, offset = opened(code, "main.jsx")
    (action,) = (a for a in sources.actions(snapshot, document, Span(offset, offset)) if a.title == title)
    edited = apply_edits(document.text.content, action.edits)
    _, after, _ = opened(edited, "main.jsx")
    assert edited.endswith(end)
    assert (after.diagnostics, after.analysis.unlinked) == ((), ())
