"""Outline, workspace symbols, folding, inlay hints, semantic tokens and lenses."""

import contextlib
import random
from itertools import pairwise

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.text import Span
from lsp_server.ide.text import annotations, completion, folds, hovers, navigation, renaming, symbols
from lsp_server.ide.text.annotations import semantic_tokens
from lsp_server.ide.text.origins import source_of_node
from lsp_server.ide.text.signatures import signature_help
from lsp_server.ide.text.symbols import workspace_symbols
from lsp_server.workspace.snapshot import Snapshot
from tests.support.models import document_of
from tests.support.whole_grammar import WHOLE_GRAMMAR

NET = """net (
  float[N, 2] x
) => (float[N, 2] y) <float w = {2}> {
  ["/enc/fc/Mul"] a = Mul (x, w)
  one = Constant <value = float {1}> ()
  ["/enc/fc/Add"] b = Add (a, one)
  ["/enc/Shape"] s = Shape (b)
  ["/Reshape"] y = Reshape (b, s)
}"""


def everything(document):
    return Span(0, len(document.listing.text.content))


def tree(symbols):
    return [{symbol.name: tree(symbol.children)} if symbol.children else symbol.name for symbol in symbols]


def hints(document, span):
    content = document.listing.text.content
    return [
        content[offset - 1] + label for offset, label in annotations.inlay_hints(Snapshot(), document, span)
    ]


def test_the_outline_nests_nodes_by_module():
    signature = [{"inputs": ["x"]}, {"outputs": ["y"]}, {"initializers": ["w"]}]
    nodes = [{"enc": [{"fc": ["Mul", "Add"]}, "Shape"]}, "one", "Reshape"]
    assert tree(symbols.outline(document_of(NET))) == [{"net": signature + nodes}]


def test_workspace_symbols_match_every_word_in_any_case():
    document = document_of(NET)
    snapshot = Snapshot(models={document.path: document})
    [found] = workspace_symbols(snapshot, "FC add")
    assert (found.name, found.location.text[found.location.span]) == ("/enc/fc/Add", "Add")
    assert [symbol.name for symbol in workspace_symbols(snapshot, "")] == ["x", "y"]


def test_lists_and_modules_fold():
    document = document_of(NET)
    line_of = document.listing.text.line_of
    assert [(line_of(start), line_of(end)) for start, end in folds.folding(document)] == [
        (0, 1),
        (2, 7),
        (3, 6),
    ]


def test_hints_show_types_and_computed_shapes_in_the_range_asked():
    document = document_of(NET)
    assert hints(document, everything(document)) == [
        *("a: float32[N, 2]", "b: float32[N, 2]", "s: int64[2] = [N, 2]", "y: float32[N, 2]")
    ]
    assert hints(document, document.listing.text.line_span(3)) == ["a: float32[N, 2]"]


def test_hints_go_on_around_a_syntax_error():
    document = document_of(NET.replace("  one =", "  half = Add (a,\n  one ="))
    assert [fault.rule for fault in document.diagnostics] == ["syntax-error"]
    assert "y: float32[N, 2]" in hints(document, everything(document))


def test_semantic_tokens_tell_inputs_and_weights_from_other_tensors():
    document = document_of(NET)
    text = document.listing.text
    found = semantic_tokens(document, text.line_span(3))
    assert [(text[token.span], token.type, *token.modifiers) for token in found] == [
        ("a", "variable", "declaration"),
        ("Mul", "function", "defaultLibrary"),
        ("x", "parameter"),
        ("w", "variable", "readonly"),
    ]


def test_a_lens_on_the_graph_opens_the_preview():
    document = document_of(NET)
    [lens] = annotations.lenses(Snapshot(), document)
    assert (document.listing.text[lens.span], lens.command.name) == ("net", "onnx.previewGraph")


def assert_nested(symbol):
    assert symbol.name.strip()
    for inner in (symbol.span, *(child.extent for child in symbol.children)):
        assert symbol.extent.start <= inner.start <= inner.end <= symbol.extent.end
    for child in symbol.children:
        assert_nested(child)


def test_every_query_gives_well_formed_answers_on_damaged_text():
    generator, snapshot = random.Random(3), Snapshot()
    for _ in range(60):
        cut = generator.randrange(2, len(WHOLE_GRAMMAR))
        document = document_of(
            WHOLE_GRAMMAR[:cut] + WHOLE_GRAMMAR[cut + generator.choice([1, 5, 40, 5000]) :]
        )
        for symbol in symbols.outline(document):
            assert_nested(symbol)
        assert all(one.span.end <= two.span.start for one, two in pairwise(semantic_tokens(document)))
        assert all(start < end for start, end in folds.folding(document))
        annotations.inlay_hints(snapshot, document, everything(document))
        for offset in [cut, *generator.choices(range(everything(document).end), k=20)]:
            found = hovers.hover(snapshot, document, offset)
            assert found is None or found.span.touches(offset)
            assert all(
                item.edit.span.touches(offset) for item in completion.complete(snapshot, document, offset)
            )
            signature_help(document, offset)
            navigation.definition(snapshot, document, offset)
            source_of_node(snapshot, document, offset)
            with contextlib.suppress(OnnxLspError):
                edits = renaming.rename(document, offset, "fresh")
                assert all(one.span.end <= two.span.start for one, two in pairwise(edits))
