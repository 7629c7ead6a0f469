"""Completion and signature help, on half-typed lines."""

import re
from pathlib import Path

import pytest

from lsp_server.base.diagnostics import apply_edits
from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.document.model_document import document_of_text
from lsp_server.ide.text.completion import complete
from lsp_server.ide.text.signatures import signature_help
from lsp_server.workspace.snapshot import Snapshot
from tests.support.cursors import at_cursor
from tests.support.models import document_of


def body(line):
    return f"""g (float[N] x) => (float[N] y, float[N] out) <float "a.w" = {{1}}> {{
      h = Relu (x)
      {line}
      y = Neg (h)
    }}"""


def labels(source, opset=18):
    return [item.label for item in complete(Snapshot(), *at_cursor(source, opset))]


def accepted(source, label):
    """The cursor's line after choosing an item."""
    document, offset = at_cursor(source)
    [item] = [item for item in complete(Snapshot(), document, offset) if item.label == label]
    text = document.listing.text
    return apply_edits(text.content, (item.edit,)).splitlines()[text.line_of(offset)].strip()


@pytest.mark.parametrize(
    "line", ["k = |", "k = Ge|", "k = G|e (h)", "[name] k, l =|", "j = Add (h,\n k = Ge|"]
)
def test_operators_are_those_of_the_opset(line):
    assert "Gelu" in labels(body(line), 20)
    older = labels(body(line), 18)
    assert "Gemm" in older
    assert not {"Gelu", "Upsample", "ai.onnx.ml.Scaler", "h"} & set(older)


def test_operators_of_other_domains_and_local_functions():
    header = '<ir_version: 10, opset_import: ["ai.onnx.ml" : 3, "com.microsoft" : 1]>'
    source = header + body("k = ai.onnx.|") + '<domain: "my"> Twice (a) => (b) {}'
    assert {"my.Twice", "com.microsoft.Attention"} <= set(labels(source))
    assert accepted(source, "ai.onnx.ml.Scaler") == "k = ai.onnx.ml.Scaler"


@pytest.mark.parametrize(
    "line", ["k = Add (|", "k = Add (|)", "k = Add (x, |", "k = Add (x,\n  |\n)", 'k = Add ("a|']
)
def test_tensors_are_those_made_earlier(line):
    assert labels(body(line)) == ["h", "x", "a.w"]


def test_a_subgraph_sees_the_tensors_around_it():
    assert labels(body("k = If (x) <then_branch = b () => (u) {\n t = Neg (x)\n u = Abs (|\n}>")) == [
        *("t", "h", "x", "a.w")
    ]


@pytest.mark.parametrize(
    ("line", "label", "expected"),
    [
        ("k = Add (x, a|)", "a.w", 'k = Add (x, "a.w")'),
        ('k = Add ("a|", x)', "a.w", 'k = Add ("a.w", x)'),
        ('k = Add ("a|, x)', "a.w", 'k = Add ("a.w", x)'),
        ("k = Softmax <a|> (x)", "axis", "k = Softmax <axis = > (x)"),
        ("k = Softmax <a| = 1> (x)", "axis", "k = Softmax <axis = 1> (x)"),
        ("k = Cast <to = |> (x)", "int64", "k = Cast <to = 7> (x)"),
        ("o|", "out", "out"),
    ],
)
def test_what_an_item_inserts(line, label, expected):
    assert accepted(body(line), label) == expected


@pytest.mark.parametrize("line", ["k = Gemm <alpha = 1.0, |", "k = Gemm (x, x) <\n alpha = 1.0,\n tr|\n>"])
def test_attributes_that_are_not_yet_given(line):
    assert labels(body(line)) == ["beta", "transA", "transB"]


def test_required_attributes_come_first():
    assert labels(body("k = MaxPool <|> (x)"))[0] == "kernel_shape"


def test_types_dims_and_header_keys():
    assert {"float", "seq"} <= set(labels("g (float[N] x, fl|) => (y) {}"))
    assert labels("g (float[N, M] x) => (float[|] y) {}") == ["N", "M"]
    assert labels("g (float x) => (float |) {y = Neg (x)}") == ["y"]
    assert "opset_import" in labels("<ir_version: 10, op|> g () => () {}")
    assert labels("g () => () {} F <by> (a) => (b) { b = Elu <alpha = @|> (a) }") == ["by"]


@pytest.mark.parametrize("line", ["k = Add (x, # |", "k = Add (x, x)|", "k = Squeeze <axes = [|]> (x)"])
def test_nothing_is_offered_elsewhere(line):
    assert labels(body(line)) == []


@pytest.mark.parametrize(
    ("line", "active"),
    [
        ("k = Conv (|", "X: T"),
        ("k = Conv <pads = [1, 1], group = 1> (x, x, |)", "B?: T"),
        ("k = Sum (x, x, h|", "data_0...: T"),
        ("k = Conv <pads = [1, |", "pads: ints"),
        ("k = Relu (x, |", None),
    ],
)
def test_signature_help_marks_the_parameter(line, active):
    found = signature_help(*at_cursor(body(line)))
    assert found.label.startswith(line.split()[2])
    assert (
        None if found.active is None else found.label[slice(*found.parameters[found.active][0])]
    ) == active


@pytest.mark.parametrize("line", ["k = Conv| (x)", "k = Conv (x)|", "k = Unknown (|"])
def test_no_signature_outside_a_known_call(line):
    assert signature_help(*at_cursor(body(line))) is None


def test_an_empty_file_offers_a_whole_model_without_faults():
    [item] = complete(Snapshot(), document_of_text(Text(Path("new.onnxtxt"), "mo\n"), Settings()), 2)
    assert item.edit.span == (0, 2)
    assert document_of(re.sub(r"\$\{\d:([^}]*)\}", r"\1", item.edit.new_text)).diagnostics == ()
