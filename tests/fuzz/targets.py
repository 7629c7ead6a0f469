"""What is fuzzed. A target may refuse its input with an `OnnxLspError`; any other exception is a find."""

import random
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import Settings
from lsp_server.base.text import Span, Text, decode
from lsp_server.callers.python import analyse_source
from lsp_server.document.model_document import document_of_text, open_document
from lsp_server.draw import DrawOptions
from lsp_server.ide import cards, sources
from lsp_server.ide.facade import ON_MODELS
from lsp_server.ide.preview.details import details_of
from lsp_server.ide.preview.records import ViewRequest
from lsp_server.ide.preview.search import search
from lsp_server.ide.preview.session import Previews
from lsp_server.ide.preview.targets import target_of
from lsp_server.ide.preview.views import graph_view
from lsp_server.ide.repair import code_actions
from lsp_server.ide.text import folds, navigation, renaming, symbols
from lsp_server.ide.text.annotations import semantic_tokens
from lsp_server.ide.text.signatures import signature_help
from lsp_server.ide.viewer.addresses import address_of
from lsp_server.ide.viewer.queries import Viewer
from lsp_server.operations import diff
from lsp_server.operations.conversion import convert
from lsp_server.operations.extraction import extract
from lsp_server.operations.fixing import fix_all
from lsp_server.operations.rewriting import BUILT_IN_PASSES, rewrite
from lsp_server.operations.running.results import NO_RESULTS
from lsp_server.workspace.snapshot import Snapshot, SourceDocument
from tests.callers.projects import MODELS, Project
from tests.fuzz import bundles, project_seeds, seeds
from tests.fuzz.model_mutation import mutate_model
from tests.fuzz.probing import ask_shared_queries, assert_inside, some
from tests.fuzz.project_targets import fuzz_arrays, fuzz_edit, fuzz_environment, fuzz_sources
from tests.fuzz.text_mutation import mutate_bytes, mutate_text


class Target(NamedTuple):
    run: Callable[[bytes, Path], None]
    """Takes the input, and a folder for its files. Whatever it picks at random depends on the input alone."""
    seeds: Callable[[], list[bytes]]
    mutate: Callable[[bytes, random.Random], bytes]
    share_of_byte_flips: float
    """How often libFuzzer's own mutations are used in place of `mutate`."""


def fuzz_reader(data, folder):
    document = _checked_file(data, folder)
    for value in some(document.model.values() if document.model else (), random.Random(data)):
        cards.tensor_card(Snapshot(), document, value)
        with suppress(OnnxLspError):
            viewer = Viewer(document, NO_RESULTS, str(address_of(document.model, value)))
            for offer in (described := viewer.describe()).offers:
                corner = [size // 2 for size in offer.shape or ()]
                viewer.cells(
                    described.version, offer.title, corner, (0 if corner else None, None), (9, 1), True
                )


def fuzz_parser(data, folder):
    chooser = random.Random(data)
    with suppress(OnnxLspError):
        document = document_of_text(Text(folder / "model.onnxtxt", decode(data)), Settings())
        assert_inside(document.diagnostics)
        _ask_about_text(document, chooser)
        if chooser.random() < 0.3:
            fix_all(document, unsafe=True)
        elif document.model and chooser.random() < 0.2:
            _preview(document, chooser)


def fuzz_python(data, folder):
    project, chooser = _project_in(folder), random.Random(data)
    try:
        text = Text(folder / "main.py", decode(data))
    except OnnxLspError:
        return
    analysis = analyse_source(text, project)
    assert_inside(analysis.diagnostics)
    document = SourceDocument(text, folder, Settings(), analysis, analysis.diagnostics)
    snapshot = Snapshot((folder,), tuple(project.documents), project.documents)
    ask_shared_queries(sources, snapshot, document, text, chooser)
    sources.actions(snapshot, document, Span(0, len(text.content)))


def fuzz_check(data, folder):
    chooser = random.Random(data)
    document = _checked_file(data, folder)
    if document.model is not None:
        # A few features at a time make for more runs than all of them would.
        for feature in chooser.sample(_FEATURES, 3):
            with suppress(OnnxLspError):
                feature(document, chooser)


def _checked_file(data, folder):
    (folder / "model.onnx").write_bytes(data)
    document = open_document(folder / "model.onnx", Settings()).with_weights_scanned()
    assert_inside(document.diagnostics)
    return document


@cache
def _project_in(folder):
    project = Project(folder)
    for name, model in {**MODELS, "net.onnx": MODELS["rows.onnx"]}.items():
        project.model(project.write(name, model))
    return project


def _ask_about_text(document, chooser):
    text = document.listing.text
    ask_shared_queries(ON_MODELS, Snapshot(), document, text, chooser)
    for query in (symbols.outline, folds.folding, semantic_tokens):
        query(document)
    offset = chooser.randint(0, len(text.content))
    for query in (navigation.highlights, signature_help):
        query(document, offset)
    navigation.references(document, offset, True)
    with suppress(OnnxLspError):
        renaming.rename(document, offset, "new name")


def _show_cards(document, chooser):
    cards.model_card(document)
    for node in some(document.model.nodes(), chooser):
        cards.node_card(document, node)
    for value in document.model.values():
        cards.tensor_card(Snapshot(), document, value)


def _preview(document, chooser):
    shown = Previews().of(document)
    graph = chooser.choice(list(shown.drawer.graph_names.values()))
    options = DrawOptions(detail=chooser.choice(["compact", "detailed"]), graph=graph)
    graph_view(shown, ViewRequest(options))
    details_of(Snapshot(), shown, options, None)
    search(shown.drawer, options, "a")
    for subject in some([*document.model.nodes(), *document.model.values()], chooser)[:1]:
        target = target_of(shown.drawer, subject)
        view = graph_view(shown, ViewRequest(options, target, reveal=target, unhide=True))
        for choice in details_of(Snapshot(), shown, view.options, target).choices[:1]:
            graph_view(shown, ViewRequest(choice.options))


def _fix(document, _chooser):
    code_actions.actions(Snapshot(), document, Span(0, len(document.listing.text.content)))
    fix_all(document, unsafe=True)


def _apply_a_pass(document, chooser):
    rewrite(document, [chooser.choice(list(BUILT_IN_PASSES))], opset=chooser.choice([None, None, None, 23]))


def _extract(document, chooser):
    names = some(document.model.main.values, chooser)
    extract(document, names[1:], names[:1])


def _convert(document, chooser):
    convert(document, document.path.with_name("converted" + chooser.choice([".onnx", ".onnxtxt", ".json"])))


def _compare(document, chooser):
    path = document.path.with_name("other.onnx")
    path.write_bytes(_mutate_any_model(document.path.read_bytes(), chooser))
    comparison = diff.compare(document, open_document(path, Settings()))
    for render in (diff.as_text, diff.as_markdown, diff.as_json):
        render(comparison)


def _mutate_any_model(data, chooser):
    return mutate_model(data, chooser, seeds.binary_models())


def _on_bundles(run, starts, names, share_of_byte_flips=0.05):
    return Target(run, starts, bundles.mutator(starts, names), share_of_byte_flips)


_FEATURES = [
    _ask_about_text,
    _show_cards,
    _preview,
    _fix,
    _apply_a_pass,
    _apply_a_pass,
    _extract,
    _convert,
    _compare,
]

TARGETS = {
    "reader": Target(fuzz_reader, seeds.binary_models, mutate_bytes, 0.9),
    "parser": Target(
        fuzz_parser,
        seeds.model_texts,
        lambda data, chooser: mutate_text(data, chooser, seeds.model_texts()),
        0.4,
    ),
    "python": Target(
        fuzz_python, seeds.scripts, lambda data, chooser: mutate_text(data, chooser, seeds.scripts()), 0.15
    ),
    "check": Target(fuzz_check, seeds.models_of_every_operator, _mutate_any_model, 0),
    "javascript": _on_bundles(fuzz_sources, project_seeds.javascript_projects, r"(?<!\.onnx)$"),
    "triton": _on_bundles(fuzz_sources, project_seeds.triton_repositories, r"\.pbtxt$"),
    "unparsed": _on_bundles(fuzz_sources, project_seeds.unparsed_sources, r"\.(cpp|rs)$"),
    "data": _on_bundles(fuzz_sources, project_seeds.projects_with_data, project_seeds.DATA_FILE),
    "environment": _on_bundles(fuzz_environment, project_seeds.requirements, "", 0.3),
    "arrays": _on_bundles(fuzz_arrays, project_seeds.array_files, "", 0.6),
    "edit": _on_bundles(fuzz_edit, project_seeds.edit_commands, "flags"),
}
