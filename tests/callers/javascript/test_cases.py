"""Runs `pairs.md` and `working.md`. A script must throw under Node if, and only if, it gets an error."""

import re
from pathlib import Path

import pytest

from lsp_server.base.diagnostics import apply_edits
from lsp_server.callers.coverage import Depth
from lsp_server.callers.rules import rule_pages
from tests.callers.javascript.sources import OPEN, X, check
from tests.callers.projects import read_cases
from tests.support.cases import assert_diagnostics


def cases_of(name):
    """A block without a name is `main.mjs`, which starts with a session of rows.onnx and a tensor for it."""
    return {
        title: {
            ("main.mjs" if name == "main.py" else name): (OPEN + X) * (name == "main.py") + code
            for name, code in files.items()
        }
        for title, files in read_cases(Path(__file__).with_name(name))
    }


PAIRS, WORKING = cases_of("pairs.md"), cases_of("working.md")
PAGES = [page for page in rule_pages() if "```js\n" in page.text]


def half(title, is_wrong):
    return {
        name: re.sub("⟦(.*?)¦(.*?)⟧", r"\2" if is_wrong else r"\1", code)
        for name, code in PAIRS[title].items()
    }


def found_in(documents):
    return [(name, d) for name, document in documents.items() for d in document.diagnostics]


@pytest.mark.parametrize("is_wrong", [False, True], ids=["right", "wrong"])
@pytest.mark.parametrize("title", PAIRS)
def test_pair(project, node, title, is_wrong):
    files = half(title, is_wrong)
    documents = check(project, files)
    expected = [(title.rpartition(": ")[2], "warning" if "(warning)" in title else "error")] * is_wrong
    assert [(d.rule, d.severity) for _, d in found_in(documents)] == expected
    if "(not run)" not in title:
        assert (node(project.root / list(files)[-1]) is not None) == is_wrong


@pytest.mark.parametrize("title", [title for title in PAIRS if "(fixed)" in title])
def test_the_first_fix_mends_the_code(project, node, title):
    files = half(title, is_wrong=True)
    ((name, diagnostic),) = found_in(check(project, files))
    files[name] = apply_edits(files[name], diagnostic.fixes[0].edits)
    assert found_in(check(project, files)) == []
    assert node(project.root / list(files)[-1]) is None


@pytest.mark.parametrize("title", WORKING)
def test_working_code(project, node, title):
    assert found_in(check(project, WORKING[title])) == []
    if "(not run)" not in title:
        assert node(project.root / list(WORKING[title])[-1]) is None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_example_of_a_rule_fails_as_its_page_says(project, node, page):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page.text, re.DOTALL))
    document = check(project, {"net.onnx": blocks["onnx"], "main.mjs": blocks["js"]})["main.mjs"]
    assert [d.rule for d in document.diagnostics] == [page.name]
    assert_diagnostics(document.text, document.diagnostics)
    assert node(document.text.path) is not None


@pytest.mark.parametrize(
    "data",
    [
        "[1, 0]",
        *(
            f"new {kind}Array(2)"
            for kind in ("Float32", "Float64", "Uint8", "Uint8Clamped", "Uint16", "Int32", "BigInt64")
        ),
    ],
)
@pytest.mark.parametrize(
    "dtype", ["float32", "float64", "uint8", "int8", "bool", "int32", "int64", "uint64", "string", "double"]
)
def test_the_data_that_each_type_takes(project, node, dtype, data):
    document = check(project, {"main.mjs": f'new ort.Tensor("{dtype}", {data}, [2]);'})["main.mjs"]
    assert bool(document.diagnostics) == (node(document.text.path) is not None)


@pytest.mark.parametrize(
    ("code", "depths"),
    [
        (OPEN + X + "await session.run({ x });", [Depth.CHECKED]),
        (OPEN + "export const f = (x) => session.run({ x });", [Depth.PARTIAL]),
        (
            'import "onnxruntime-web"; export const f = (session, feeds) => session.run(feeds);',
            [Depth.UNCHECKED],
        ),
        (
            X + 'const s = await ort.InferenceSession.create(a ? "text.onnx" : "rows.onnx"); s.run({ x });',
            [Depth.PARTIAL],
        ),
        (OPEN + "if (false) session.run({});", [Depth.UNCHECKED]),
        ('vi.mock("onnxruntime-web");' + OPEN + "session.run({});", [Depth.UNCHECKED]),
        (OPEN + 'db.prepare("...").run({ id: 1 }); queue.run(() => 1);', []),
    ],
)
def test_calls_are_counted(project, code, depths):
    analysis = check(project, {"main.js": code})["main.js"].analysis
    assert ([call.depth for call in analysis.calls], analysis.diagnostics) == (depths, ())
