"""Every fix is applied to text and to a binary model, checked to settle, and run in onnxruntime."""

import random
import re
from typing import NamedTuple

import numpy as np
import onnx
import pytest

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import Ignore, Settings
from lsp_server.base.text import Span
from lsp_server.document.model_document import document_of_model
from lsp_server.model.index import Model
from lsp_server.operations.fixing import fix_all, recheck
from lsp_server.rewrite.editor import Editor, remove_unused
from lsp_server.rules import fixers
from lsp_server.syntax.lexer import lexemes
from tests.support.models import document_of, proto_of, with_header
from tests.support.random_runs import outputs_of


class Case(NamedTuple):
    rule: str
    safe: bool
    diff: str
    """The text, with each change written as «before|after»."""
    runs_before: bool = True

    @property
    def before(self):
        return with_header(re.sub(r"«(.*?)\|(.*?)»", r"\1", self.diff, flags=re.DOTALL))

    @property
    def after(self):
        return with_header(re.sub(r"«(.*?)\|(.*?)»", r"\2", self.diff, flags=re.DOTALL))


CASES = {
    "an initializer among others": Case("unused-initializer", True, """net (float[n] x) => (float[n] y) <
«  float[1] first = {1},
|»  float[1] w = {2}«,|»  # the weight
  «float[2] last = {1, 2}  |»# was a bias
> { y = Add (x, w) }"""),
    "the only initializer": Case("unused-initializer", True, """net (float[n] x) => (float[n] y)
«<float[1] w = {2}>
|»{ y = Neg (x) }"""),
    "an initializer that is an input": Case("unused-initializer", True, """
        net (float[n] x«, float[1] w = {2}|») => (float[n] y) { y = Neg (x) }"""),
    "a flag that callers may feed": Case("unused-initializer", False, """
        net (float[n] x«, bool[1] flag = {1}|») => (float[n] y) { y = Neg (x) }"""),
    "a dead branch": Case("dead-node", True, """net (float[n] x) => (float[n] y) «<float[1] w = {2}> |»{
  shared = Abs (x)
  # for debugging
«  a = Mul (shared, w)
|»  «b = Relu (a)  |»# never read
«  c = Constant <value_float = 1.0> ()
|»  y = Neg (shared)
}"""),
    "a dead node in a branch": Case("dead-node", True, """net (float[n] x, bool c) => (float[n] y) {
«  h = Relu (x)
|»  y = If (c) <then_branch = a () => (float[n] t) { «d = Abs (h) |»t = Neg (x) },
              else_branch = b () => (float[n] e) { e = Abs (x) }>
}"""),
    "an input with a default": Case("initializer-as-input", False, """
        net (float[n] x«, float[1] w = {2}|») => (float[n] y)«| <float[1] w = {2}>» { y = Add (x, w) }"""),
    "an input with a default, and a list": Case("initializer-as-input", False, """net (
«  float[1] w = {2},
|»  float[n] x
) => (float[n] y) <
  float[1] b = {3}«|,»  # the bias«|
  float[1] w = {2}»
> { y = Sum (x, w, b) }"""),
    "an unused input": Case("unused-input", False, """
        net (float[n] x, «float[n] mask, |»float[n] z) => (float[n] y) { y = Add (x, z) }"""),
    "nodes out of order": Case("unsorted-nodes", True, """net (float[n] x) => (float[n] y) {
«  # The result.
  y = Neg (b)  # last
|»  a = Abs (x)
  b = Relu (a)
«|  # The result.
  y = Neg (b)  # last
»}"""),
    "repeated node names": Case("duplicate-node-name", True, """net (float[n] x) => (float[n] y) {
  [step] a = Abs (x)
  [step_1] b = Relu (a)
  [«step|step_2»] y = Neg (b)  # copied
}""", runs_before=False),
    "a tensor assigned twice": Case("duplicate-tensor-name", False, """net (float[n] x) => (float[n] y) {
  h = Abs (x)
  «h|h_1» = Neg (h)
  y = Add («h|h_1», x)
}""", runs_before=False),
    "two branches of one name": Case("duplicate-tensor-name", False, """net (float[n] x) => (float[n] y) {
  h = Abs (x)
  «h|h_1» = Neg (x)
  y = Sub (h, «h|h_1»)
}""", runs_before=False),
    "an output assigned twice": Case("duplicate-tensor-name", False, """net (float[n] x) => (float[n] y) {
  «y|y_1» = Abs (x)
  y = Neg («y|y_1»)
}""", runs_before=False),
    "an initializer given twice": Case("duplicate-tensor-name", False, """
        net (float[n] x) => (float[n] y) <«float[1] w = {1}, |»float[1] w = {2}> { y = Add (x, w) }"""),
    "a hidden outer tensor": Case("shadowed-tensor", True, """net (float[n] x, bool c) => (float[n] y) {
  y = If (c) <then_branch = a () => (float[n] «x|x_1») { «x|x_1» = Neg (x) },
              else_branch = b () => (float[n] e) { e = Abs (x) }>
}""", runs_before=False),
    "an outer tensor as a result": Case("outer-value-returned", True, """
net (float[n] x, bool c) => (float[n] y) {
  y = If (c) <then_branch = a () => (float[n] «x|x_1») { «|x_1 = Identity (x) »},
              else_branch = b () => (float[n] e) { e = Abs (x) }>
}""", runs_before=False),
    "a missing import": Case("missing-opset-import", True, """
        <ir_version: 8, opset_import: ["" : 17«|, "ai.onnx.ml" : 3»]>
        net (float[n, 2] x) => (float[n, 2] y) { y = ai.onnx.ml.Binarizer <threshold = 0.5> (x) }"""),
    "no import at all": Case("missing-opset-import", False, """<«|opset_import: ["" : 12], »ir_version: 7>
        net (float[n] x) => (float[n, 1] y) { y = Unsqueeze <axes = [1]> (x) }""", runs_before=False),
    "an uncalled function": Case("unused-function", False, """net (float[n] x) => (float[n] y) { y = Neg (x) }
«<domain: "my", opset_import: ["" : 18]>
Idle (p) => (q) { q = Neg (p) }
|»"""),
    "stale shapes": Case("stale-value-info", True, """net (float[n, 4] x) => (float[n, 4] y)
        <float[n, «2|4»] a, float[n«|, 4»] b> { a = Abs (x)  b = Neg (a)  y = Relu (b) }"""),
    "a stale dtype": Case("stale-value-info", False, """net (float[n] x) => (float[n] y)
        <«int64|float»[n] a> { a = Abs (x)  y = Neg (a) }""", runs_before=False),
    "an output of a fixed batch": Case("declared-output-mismatch", True, """
        net (float[n, 4] x) => (float[«1|n», 4] y) { y = Abs (x) }"""),
    "an output of another dtype": Case("declared-output-mismatch", False, """
        net (float[n] x) => («float|int64»[n] y) { y = Cast <to = 7> (x) }""", runs_before=False),
    "a Cast to another dtype than its reader needs": Case("dtype-mismatch", False, """
        net (int64[n] x, float[n] z) => (float[n] y) <float[n] h> {
          h = Cast <to = «10|1»> (x)
          y = Add (h, z)
        }""", runs_before=False),
    "a baked batch": Case("baked-size", True, """net (float[n, 2, 3] x) => (float[n, 6] y)
        <int64[2] shape = {«1|-1», 6}> { y = Reshape (x, shape) }"""),
}  # fmt: skip

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def test_every_fixer_has_a_case():
    assert {case.rule for case in CASES.values()} == set(fixers())


@each_case
def test_text_gets_exactly_these_edits(case):
    fixed = fix_all(document_of(case.before), unsafe=True)
    assert (fixed.document.listing.text.content, fixed.refusals) == (case.after, {})
    assert case.rule in fixed.applied


@each_case
def test_only_safe_fixes_are_made_unasked(case):
    fixed = fix_all(document_of(case.before), unsafe=False)
    assert (case.rule in fixed.applied, fixed.unsafe_left > 0) == (case.safe, not case.safe)


@each_case
def test_a_binary_model_settles_and_computes_the_same(case):
    before = proto_of(case.before)
    after = fix_all(document_of_model(Model(before), Settings()), unsafe=True).document
    assert [finding.message for finding in after.findings if finding.severity in ("error", "warning")] == []
    onnx.checker.check_model(after.model.proto, full_check=True)
    for size in (1, 3):
        reference = before if case.runs_before and (size == 1 or case.rule != "baked-size") else None
        expected = outputs_of(reference or proto_of(case.after), size)
        assert np.array_equal(outputs_of(after.model.proto, size), expected)


@each_case
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_comments_survive_wherever_they_are(case, newline):
    tokens = [lexeme.text for lexeme in lexemes(case.before, Span(0, len(case.before)))]
    expected = document_of(case.after).model.proto
    for seed in range(5):
        chance = random.Random(seed)
        gaps = [
            chance.choice([" "] * 6 + [newline, f" # note {i}, (x){newline}  "]) for i in range(len(tokens))
        ]
        text = "".join(map(str.__add__, tokens, gaps))
        after = fix_all(document_of(text), unsafe=True).document
        content = after.listing.text.content
        assert after.model.proto == expected, content
        assert sorted(re.findall(r"#[^\r\n]*", content)) == sorted(re.findall(r"#[^\r\n]*", text))
        assert "\n" not in content.replace(newline, "")


def test_a_declaration_is_not_adapted_to_what_another_fix_changed():
    text = """net (float[n] x) => (float[2] y) <float[2] w = {1, 2}>
        { h = Neg (w)  h = Concat <axis = 0> (w, w)  y = Abs (h)  }"""
    fixed = fix_all(document_of(text), unsafe=True)
    assert "duplicate-tensor-name" in fixed.applied
    assert [finding.rule for finding in fixed.document.findings] == ["declared-output-mismatch"]


@pytest.mark.parametrize("target", ["1, -1", "6, -1"])
def test_a_declaration_that_shows_the_samples_to_be_mixed_is_kept(target):
    text = f"net (float[n, 2, 3] x) => (float[n, 6] y) <int64[2] s = {{{target}}}> {{ y = Reshape (x, s) }}"
    fixed = fix_all(document_of(text), unsafe=True)
    assert not fixed.applied
    assert [finding.rule for finding in fixed.document.findings] == ["declared-output-mismatch"]


@pytest.mark.parametrize(
    "rest",
    [
        "(float[n, 3] y) <int64[1] a = {0}> { y = ReduceSum (x, a) }",
        "(float[4, 4] y) <int64[2] s = {4, -1}> { y = Reshape (x, s) }",
    ],
)
def test_declaring_that_a_batch_is_gone_or_moved_is_unsafe(rest):
    text = f"net (float[n, 4] x) => {rest}"
    fixed = fix_all(document_of(text), unsafe=False)
    assert (fixed.applied, fixed.unsafe_left) == ({}, 1)


def test_a_batch_that_is_merged_into_a_later_axis_is_never_declared():
    text = "net (float[n, 4] x) => (float[1, 4] y) <int64[2] s = {1, -1}> { y = Reshape (x, s) }"
    assert not fix_all(document_of(text), unsafe=True).applied


def test_freeing_is_unsafe_when_it_merges_the_batch_into_a_later_axis_of_an_output():
    text = """net (float[n, 6] x) => (float[?, ?] y) <int64[3] s = {1, 3, 2}, int64[2] t = {3, 2}> {
        parts = Reshape (x, s)  turned = Transpose <perm = [1, 2, 0]> (parts)  y = Reshape (turned, t) }"""
    assert not fix_all(document_of(text), unsafe=False).applied


def test_a_flattening_that_bakes_the_batch_into_the_next_node_is_freed():
    text = """net (float[n, 1, 2] x) => (float[n, 1] y) <int64[2] shape = {1, -1}, float[2, 1] w = {1, 2}>
        { flat = Reshape (x, shape)  y = MatMul (flat, w) }"""
    after = fix_all(document_of(text), unsafe=True).document
    assert after.listing.text.content == with_header(text).replace("{1, -1}", "{0, -1}")
    assert outputs_of(after.model.proto, 3)[0].shape == (3, 1)


def test_nothing_is_removed_from_a_graph_with_an_undefined_name():
    document = document_of("net (float[2] x) => (float[2] y) <float[2] kernel = {1, 2}> { y = Add (x, w) }")
    assert not fix_all(document, unsafe=False).applied
    with pytest.raises(OnnxLspError, match="Nothing defines 'w'"):
        remove_unused(document.model)


def test_silenced_findings_are_left_alone():
    text = "net (float x) => (float y) <float kept = {1}, float idle = {1}> { y = Neg (x) }"
    fixed = fix_all(document_of(text, ignore=(Ignore(subjects=("kept",)),)), unsafe=True)
    assert [value.name for value in fixed.document.model.main.initializers] == ["kept"]


def test_pinned_dims_are_not_written_into_the_model():
    document = document_of(CASES["stale shapes"].before, dims={"n": 7})
    assert fix_all(document, unsafe=False).document.listing.text.content == CASES["stale shapes"].after


@pytest.mark.parametrize("rules", [{}, {"undefined-input": None}])
def test_the_guard_refuses_a_new_error_even_of_a_rule_that_is_off(rules):
    document = document_of("net (float x) => (float y) { h = Abs (x)  y = Neg (h) }", rules=rules)
    editor = Editor(document.model)
    editor.remove_node(document.model.main.nodes[0])
    with pytest.raises(OnnxLspError, match=r"1 new error\n  undefined-input"):
        recheck(document, editor.finish())


def test_the_guard_lets_an_old_error_pass_under_a_new_name():
    document = document_of("net (float x) => (float y) { [a] y = Add (x, lost) }")
    editor = Editor(document.model)
    editor.rename_node(document.model.main.nodes[0], "b")
    assert [finding.rule for finding in recheck(document, editor.finish()).findings] == ["undefined-input"]
