"""Text from a model, and the name of its file, stay text wherever they are shown."""

import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.draw import DrawOptions
from lsp_server.ide import cards, sources
from lsp_server.ide.facade import ON_MODELS
from lsp_server.ide.preview.details import details_of
from lsp_server.ide.preview.records import Selectable, ViewRequest
from lsp_server.ide.preview.session import Previews
from lsp_server.ide.preview.views import graph_view
from lsp_server.ide.text.signatures import signature_help
from lsp_server.operations import diff
from lsp_server.workspace.snapshot import Snapshot, SourceDocument
from tests.callers.projects import Project
from tests.faults.poisoned import MARKUP, TERMINAL_CODES, poisoned, rule_examples, showcases
from tests.support.models import save_model
from tests.support.terminal import run

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]")
# A CI runner obeys the first form at the start of a line, and the others anywhere in one.
_CI_COMMAND = re.compile(r"^\s*::error::|##(vso)?\[", re.MULTILINE)
_RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")


def file_name(poison, suffix=".onnx"):
    forbidden = r'[\x00-\x1f<>:"/\\|?*]' if os.name == "nt" else r"[/\\]"
    return re.sub(forbidden, "_", poison) + suffix


def documents(folder, poison):
    for index, original in enumerate(showcases()):
        for with_vocabulary in (False, True):
            path = folder / f"{index}{with_vocabulary}" / file_name(poison)
            yield open_document(save_model(path, poisoned(original, poison, with_vocabulary)), Settings())


def assert_inert(markdown):
    assert not _CONTROL.search(markdown)
    for block in _RENDERER.parse(markdown):
        assert block.type != "html_block" or "evil" not in block.content, markdown
        assert block.type != "inline" or block.content != "evil", markdown
        for before, token in zip([block, *(block.children or ())], block.children or (), strict=False):
            if token.type in ("link_open", "image", "html_inline"):
                assert "evil" not in f"{token.attrs} {token.content}", markdown
            if token.type == "text":
                # VS Code makes a link of a bare address, and an icon of "$(name)".
                assert not re.search(r"http://evil|\$\(evil", token.content), markdown
                assert (before.type, token.content) != ("strong_open", "evil"), markdown


def markdown_at(queries, snapshot, document, content):
    """All that the editor would render, with the cursor at each word and after each bracket."""
    for offset in {match.end() for match in re.finditer(r'evil[^"]*|\w+ [(<]|\w\b|[(<[{]"?', content)}:
        if hover := queries.hover(snapshot, document, offset):
            yield hover.markdown
        yield from (item.documentation for item in queries.complete(snapshot, document, offset))
        if queries is ON_MODELS and (signature := signature_help(document, offset)):
            yield from (signature.documentation, *(about for _, about in signature.parameters))


@pytest.mark.parametrize("poison", MARKUP)
def test_the_check_for_inertness_notices_raw_text(poison):
    with pytest.raises(AssertionError):
        assert_inert(f"Name: {poison}\n\nName: `a{poison}`")


@pytest.mark.parametrize("poison", [*MARKUP, TERMINAL_CODES[0]])
def test_cards_and_diffs(tmp_path, poison):
    plain = open_document(save_model(tmp_path / "plain.onnx", showcases()[0]), Settings())
    for document in documents(tmp_path, poison):
        shown = [
            cards.model_card(document),
            *(cards.node_card(document, node) for node in document.model.nodes()),
            *(cards.tensor_card(Snapshot(), document, value) for value in document.model.values()),
            diff.as_markdown(diff.compare(plain, document)),
            diff.as_markdown(diff.compare(document, plain)),
        ]
        assert all("evil" in markdown for markdown in shown)
        for markdown in shown:
            assert_inert(markdown)


@pytest.mark.parametrize("poison", MARKUP)
def test_queries_on_the_text_view(tmp_path, poison):
    for document in documents(tmp_path, poison):
        for markdown in set(markdown_at(ON_MODELS, Snapshot(), document, document.listing.text.content)):
            assert_inert(markdown)


@pytest.mark.parametrize("poison", MARKUP)
def test_queries_on_python(tmp_path, poison):
    project, name = Project(tmp_path), file_name(poison)
    save_model(tmp_path / name, poisoned(showcases()[0], poison))
    source, analysis = project.analyse(
        f"session = ort.InferenceSession({json.dumps(name)})\n"
        f'results = session.run([{json.dumps(poison + "y")}, ""], {{{json.dumps(poison + "x")}: 1, "": 1}})\n'
        f'results[0], session.get_inputs()[0].name, {json.dumps(poison + "h")}, ort.InferenceSession("")'
    )
    document = SourceDocument(source, tmp_path, Settings(), analysis, analysis.diagnostics)
    snapshot = Snapshot((tmp_path,), tuple(project.model_paths()), project.documents)
    shown = set(markdown_at(sources, snapshot, document, source.content))
    assert sum("evil" in markdown for markdown in shown) > 2
    for markdown in shown:
        assert_inert(markdown)


def views_of(document):
    shown = Previews().of(document)
    for graph in shown.drawer.graph_names.values():
        options = DrawOptions(detail="detailed", graph=graph, open=("*",))
        yield shown, options, graph_view(shown, ViewRequest(options))


@pytest.mark.parametrize("poison", [*MARKUP, TERMINAL_CODES[0]])
def test_the_sidebar(tmp_path, poison):
    for document in documents(tmp_path, poison):
        for shown, options, view in views_of(document):
            assert not _CONTROL.search(view.dot)
            for target in [None, *{Selectable.parse(part.target) for part in view.parts}]:
                assert_inert(details_of(Snapshot(), shown, options, target).markdown)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("poison", [*MARKUP, '" href="evil', '</td><td href="evil">', "]]>\\N\ufffe&#1;"])
def test_the_picture(tmp_path, poison):
    dots = "\n".join(
        view.dot for document in documents(tmp_path, poison) for _, _, view in views_of(document)
    )
    pictures = subprocess.run(["dot", "-Tsvg"], input=dots.encode(), capture_output=True, check=True).stdout
    elements = [
        element for svg in pictures.split(b"<?xml")[1:] for element in ElementTree.XML(b"<?xml" + svg).iter()
    ]
    tags = {element.tag.rpartition("}")[2] for element in elements}
    assert "text" in tags
    assert not tags & {"evil", "script", "image", "foreignObject"}
    assert not [name for element in elements for name in element.attrib if re.search("href|^on", name)]


def assert_plain(result):
    for output in (result.stdout, result.stderr):
        for line in output.split("\n"):
            assert not _CONTROL.search(line) and not _CI_COMMAND.search(line), line
            assert line.strip() != "evil", output


COMMANDS = [
    "check MODEL",
    "check MODEL --format json",
    "check MODEL --fix --unsafe-fixes",
    "shapes MODEL",
    "shapes MODEL --format json",
    "tensor MODEL *",
    "tensor MODEL * --format json",
    "tensor MODEL wor",
    "show MODEL",
    "graph MODEL",
    "graph MODEL --list",
    "graph MODEL --around bias",
    "graph MODEL --graph yes",
    "diff plain.onnx MODEL",
    "diff MODEL plain.onnx --format markdown",
    "diff MODEL plain.onnx --format json",
    "diff MODEL --git HEAD",
    "rewrite MODEL -o OUT --pass lower --pass fuse --pass remove-unused --explain",
    "rewrite MODEL -o OUT --opset 23 --explain",
    "rewrite MODEL -o OUT --pass lower --first-node Add",
    "extract MODEL -o OUT --to TENSOR --list",
    "extract MODEL -o OUT --to bias",
    "convert MODEL -o OUT",
    "convert MODEL -o out.onnxtxt",
]


@pytest.mark.parametrize("poison", TERMINAL_CODES, ids=["terminal", "ci"])
@pytest.mark.parametrize("command", COMMANDS)
def test_commands(tmp_path, monkeypatch, poison, command):
    monkeypatch.chdir(tmp_path)
    save_model(tmp_path / "plain.onnx", showcases()[0])
    words = {"MODEL": file_name(poison), "OUT": file_name(poison, ".out.onnx"), "TENSOR": f"{poison}y"}
    stored = showcases()[0]
    del stored.graph.initializer[2], stored.graph.output[2]
    models = [poisoned(each, poison, whole) for each in (stored, *showcases()) for whole in (False, True)]
    for content in [*(model.SerializeToString() for model in models), poison.encode()]:
        (tmp_path / words["MODEL"]).write_bytes(content)
        names = [poison + name for name in ("words", "bias", "h")]
        arguments = [
            each for word in command.split() for each in (names if word == "*" else [words.get(word, word)])
        ]
        result = run(*arguments)
        assert result.stdout or result.stderr
        assert_plain(result)


@pytest.fixture
def faulty_project(tmp_path, monkeypatch, poison):
    monkeypatch.chdir(tmp_path)
    for index, example in enumerate(rule_examples()):
        for whole in (False, True):
            save_model(tmp_path / file_name(poison, f"{index}{whole}.onnx"), poisoned(example, poison, whole))
    model, quoted = json.dumps(file_name(poison, "0False.onnx")), json.dumps(poison)
    call = f"onnxruntime.InferenceSession({model}).run([{quoted}], {{{quoted}: 1}})"
    code = f"import onnxruntime\n{call}  # {poison}"
    (tmp_path / file_name(poison, ".py")).write_bytes(code.encode())
    (tmp_path / file_name(poison, ".onnxtxt")).write_bytes(f'net () => ("{poison}") {{ {poison}'.encode())
    (tmp_path / "onnx-lsp.toml").write_text(f"{quoted} = 1\ntarget = {quoted}\n[rules]\n{quoted} = {quoted}")


@pytest.mark.parametrize("poison", TERMINAL_CODES, ids=["terminal", "ci"])
def test_the_messages_of_every_rule(faulty_project):
    result = run("check")
    assert len(set(re.findall(r"(?:error|warning)\[([a-z0-9-]+)\]", result.stdout))) > 35
    assert_plain(result)


@pytest.mark.parametrize(
    "poison", [*TERMINAL_CODES, "%0A::error::evil,line=1::"], ids=["terminal", "ci", "escapes"]
)
def test_each_diagnostic_is_one_annotation(faulty_project):
    lines = run("check", "--format", "github").stdout.splitlines()
    assert len(lines) == len(run("check", "--format", "json").json["diagnostics"])
    for line in lines:
        assert re.match(r"::(error|warning|notice) title=[^,:]+,file=[^,:]+(,\w+=\d+)*::", line), line
        assert not _CONTROL.search(line) and "##[" not in line and "%0A::error::evil," not in line, line
