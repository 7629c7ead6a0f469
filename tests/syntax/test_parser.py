import random
import re

import numpy as np
import onnx.parser
import onnx.printer
import pytest

from lsp_server.base.text import Text
from lsp_server.model.index import Model
from lsp_server.model.limits import LimitError
from lsp_server.syntax import print_exactly
from lsp_server.syntax.cursor import MOST_FAULTS, NESTING
from lsp_server.syntax.parser import parse
from tests.support.operator_cases import operator_cases
from tests.support.whole_grammar import WHOLE_GRAMMAR


def parsed_by_onnx(text):
    try:
        return onnx.parser.parse_model(text).SerializeToString()
    except (onnx.parser.ParseError, UnicodeDecodeError):
        return None


def parsed_by_us(text):
    parsed = parse(text)
    return None if parsed.faults else parsed.proto.SerializeToString()


def test_agrees_with_onnx_on_every_construct():
    assert parse(WHOLE_GRAMMAR).faults == ()
    assert parsed_by_us(WHOLE_GRAMMAR) == parsed_by_onnx(WHOLE_GRAMMAR)


def test_agrees_with_onnx_on_all_operator_tests():
    cases = operator_cases()
    assert len(cases) > 2000
    for case in cases:
        theirs = onnx.printer.to_text(case.model)
        assert parsed_by_us(theirs) == parsed_by_onnx(theirs), case.name
        ours = print_exactly(case.model, lambda tensor: tensor)
        expected = parsed_by_onnx(ours)
        assert expected is not None, case.name
        assert parsed_by_us(ours) == expected, case.name


def test_mutated_text_never_crashes_and_what_onnx_accepts_we_read_alike():
    generator = random.Random(5)
    words = re.findall(r'\w+|"[^"\n]*"|\s+|.', WHOLE_GRAMMAR)
    for _ in range(600):
        mutant = list(words)
        for _ in range(generator.choice([1, 1, 2, 10])):
            at = generator.randrange(len(mutant))
            mutant[at : at + generator.choice([0, 1, 1, 5])] = generator.choices(
                words, k=generator.randrange(2)
            )
        text = "".join(mutant)
        parsed = parse(text)
        assert all(0 <= fault.span.start <= fault.span.end <= len(text) for fault in parsed.faults)
        for node in Model(parsed.proto).nodes():
            span, extent = parsed.source_map.span_of(node.site), parsed.source_map.extent_of(node.site)
            assert extent.start <= span.start <= span.end <= extent.end
        expected = parsed_by_onnx(text)
        # onnx reads a missing operator as one without a name. To us that is a line still being typed.
        if expected and not any("Expected an operator" in fault.message for fault in parsed.faults):
            assert (parsed.faults, parsed.proto.SerializeToString()) == ((), expected), text


@pytest.mark.parametrize(
    ("line", "culprit", "message"),
    [
        ("b = Add (a, ", ",", "Expected the name of a tensor or ')'"),
        ("b = Add (a x)", "x", "Expected ',' or ')', but found 'x'"),
        ("b = ", "=", "Expected an operator"),
        ("b = Rel", "l", "Expected '('"),
        ("b", "b", "Expected '=' and an operator"),
        ('b = Relu ("a)', '"a)', "no closing quote"),
        ("b = Relu (layer.0)", ".", "must stand in double quotes"),
        ("b = Softmax <axis = 1 (a)", "(", "Expected ',' or '>'"),
        ("b = Softmax <axis = ", "=", "Expected a value"),
        ("b = Softmax <axis = 1,", ",", "Expected '>'"),
        ("b = Pad <mode = edge> (a)", "edge", "a string in double quotes"),
        ("b = Squeeze <axes = []> (a)", "[]", "An empty list needs"),
        ("b = Squeeze <axes = [1, 2.5]> (a)", "2.5", "type int, but this one has type float"),
        ("b = Constant <value = float32[1] {1}> ()", "float32", "Did you mean 'float'?"),
        ("b = Constant <value = float[N] {1}> ()", "float[N]", "dims are all numbers"),
        ("b = Constant <value = float16[1] {0.5}> ()", "0.5", "the bits of a float16"),
        ("b = Constant <value = float[1] {1e39}> ()", "1e39", "fits a float"),
        ("b = Constant <value = int64[11] {1, 2, 3, 4.5, 5, 6, 7, 8, 9, 10, 11}> ()", "4.5", "integer"),
        ("b = If (a) <then_branch = g () => (t) { t = Relu (a ; }> ", ";", "Expected ',' or ')'"),
        ("$%", "$", "Expected a node"),
    ],
)
def test_a_broken_line_is_one_fault_and_spares_its_neighbours(line, culprit, message):
    text = Text(None, f"g (float x) => (float y) {{\n  a = Relu (x)\n  {line}\n  y = Neg (a)\n}}\n")
    parsed = parse(text.content)
    [fault] = parsed.faults
    assert (text.line_of(fault.span.start), text[fault.span]) == (2, culprit)
    assert message in fault.message
    nodes = parsed.proto.graph.node
    assert (nodes[0].op_type, nodes[-1].op_type, nodes[-1].output, nodes[-1].input) == (
        "Relu",
        "Neg",
        ["y"],
        ["a"],
    )


@pytest.mark.parametrize(
    "head",
    [
        "<ir_version 8> g (float x) => (float y) {",
        "<ir_version: 8\ng (float x) => (float y) {",
        "g (float x => (float y) {",
        "g (flaot[2] w, float x) => (float y) {",
        "g (float x) (float y) {",
        "g (float x) => (float y\n{",
        "g (float x) => (float y) <float a\nfloat b> {",
        "g (float x) => (float y) <float a,> {",
        "g (float x) => (float y)",
        "(float x) => (float y) {",
    ],
)
def test_the_body_is_read_after_a_broken_head(head):
    parsed = parse(f"{head}\n  y = Neg (x)\n}}")
    assert len(parsed.faults) == 1
    assert [node.op_type for node in parsed.proto.graph.node] == ["Neg"]


def test_a_missing_end_is_reported_even_after_another_fault():
    assert len(parse("g () => () {\n a = Relu (x y)\n b = Neg (a)\n").faults) == 2


def test_empty_text_is_a_fault():
    assert "Expected a graph" in parse("# nothing\n").faults[0].message


def test_a_byte_order_mark_and_crlf_change_nothing():
    assert parsed_by_us("\ufeff" + WHOLE_GRAMMAR.replace("\n", "\r\n")) == parsed_by_us(WHOLE_GRAMMAR)


def test_a_float_is_rounded_once():
    text = "g () => () <float w = {7.038531e-26}> {}"
    assert parsed_by_us(text) == parsed_by_onnx(text)
    assert parse(text).proto.graph.initializer[0].float_data[0] != np.float32(float("7.038531e-26"))


def test_nesting_has_a_limit_below_which_the_proto_can_be_read_back():
    def nested(depth):
        return (
            "g () => (float[1] y) {" + "y = If (c) <b = g () => (float[1] y) {" * depth + "}>" * depth + "}"
        )

    assert onnx.load_from_string(parsed_by_us(nested(NESTING.most))).graph.node
    with pytest.raises(LimitError):
        parse(nested(NESTING.most + 1))
    with pytest.raises(LimitError):
        parse("g (" + "seq(" * 5000)


def test_gives_up_on_text_that_is_all_faults():
    faults = parse("g () => () {\n" + "a = Relu (x y)\n" * 1000).faults
    assert len(faults) == MOST_FAULTS + 1
    assert "the rest is not read" in faults[-1].message


def test_a_long_run_of_bad_values_is_one_fault_and_the_rest_is_read():
    parsed = parse("g () => () <int64[1] w = {" + "0.5, " * 50_000 + "1}> {y = Neg (w)}")
    assert (len(parsed.faults), len(parsed.proto.graph.node)) == (1, 1)
