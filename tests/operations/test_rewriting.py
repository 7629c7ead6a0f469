import pytest

from lsp_server.api import OnnxLspError, pattern_pass
from lsp_server.operations.rewriting import apply_matches, find_matches, rewrite
from tests.support.models import document_of

NET = """net (float[n] x) => (float[n] y) {
    [a] a = Neg (x)  [b] b = Abs (a)  [c] c = Exp (b)  [d] d = Neg (c)  [e] y = Abs (d)
}"""


@pattern_pass
def drop_negation():
    return lambda op, x: op.Abs(op.Neg(x)), lambda op, x: op.Abs(x)


def names_of(matches):
    return [[node.name for node in match.nodes] for match in matches]


def test_matches_are_found_everywhere_or_from_any_of_their_nodes():
    document = document_of(NET)
    assert names_of(find_matches(document, drop_negation)) == [["d", "e"], ["a", "b"]]
    for name, expected in (("a", [["a", "b"]]), ("b", [["a", "b"]]), ("c", [])):
        assert names_of(find_matches(document, drop_negation, [document.model.find_node(name)])) == expected


def test_one_match_or_all_are_applied():
    document = document_of(NET)
    one = apply_matches(document, drop_negation, document.model.find_node("a"))
    assert [node.op_type for node in one.nodes()] == ["Abs", "Exp", "Neg", "Abs"]
    assert [node.op_type for node in apply_matches(document, drop_negation).nodes()] == ["Abs", "Exp", "Abs"]
    with pytest.raises(OnnxLspError, match="does not match at Exp 'c'"):
        apply_matches(document, drop_negation, document.model.find_node("c"))


def test_a_result_with_a_new_error_is_refused():
    """The replacement has the right type, and its value breaks the node after it."""

    @pattern_pass
    def wrong_size():
        return lambda op, x: op.Abs(x), lambda op, x: op.Add(x, x)

    source = "net (float[6] x) => (float[?] y) <int64[1] s = {6}> { t = Abs (s)  y = Reshape (x, t) }"
    with pytest.raises(OnnxLspError, match="1 new error"):
        rewrite(document_of(source), [wrong_size])


def test_an_old_error_does_not_stop_a_rewrite():
    source = "net (float[2] x, float[3] z) => (float[?] y) { r = Relu (x)  y = Add (r, z) }"
    assert rewrite(document_of(source), ["lower"]).reports[0].applied == {"Relu": 1}
