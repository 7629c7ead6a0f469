import pytest
from onnx import helper

from lsp_server.base.errors import FATAL_BUGS_VARIABLE
from lsp_server.base.work import Cancelled, on_checkpoint
from lsp_server.rules import Context, check_model, runner
from lsp_server.rules.cycles import find_cycles
from tests.rules.oracle import check_against_runtime, checked
from tests.support.cases import check_case
from tests.support.models import document_of, proto_of

UNUSED = "net (float[2] x, float[2] spare) => (float[2] y) { y = Relu (x) \n dead = Neg (x) }"


def test_all_faults_are_reported_in_one_pass():
    check_case("""net (
      float[batch, 3] x,
      int64[batch, 3] counts,
      float[4] unused_input                       # warning: unused-input
    ) => (float[batch, 1] y, float[batch, 3] z, float[batch, 3] total)
    <
      float[2, 1] w = {1, 2},
      float[1] unused_weight = {1}                # warning: unused-initializer
    >
    {
      [same] y = MatMul (x, w)                    # error: shape-mismatch
      [same] total = Add (x, counts)              # error: duplicate-node-name # error: dtype-mismatch
      z = Add (x, undefined_input)                # error: undefined-input
      dead = Tanh (x)                             # warning: dead-node
    }""")


def test_a_spoilt_node_hears_nothing_of_its_shapes():
    check_against_runtime("""net (float[2, 8] x) => (float[2] y) {
      mean = ReduceMean <axes = [1], keepdims = 0> (x)  # error: unknown-attribute
      y = Relu (mean)
    }""")


@pytest.mark.parametrize(
    ("second", "verdict"), [("Transpose (x)", ""), ("Tanh (x)", "# error: shape-mismatch")]
)
def test_shapes_after_a_duplicate_count_only_if_both_definitions_agree(second, verdict):
    check_case(f"""net (float[3, 4] x, float[3, 5] w) => (float[4, 5] y) {{
      h = Relu (x)
      h = {second}  # error: duplicate-tensor-name
      r = Neg (h)
      y = MatMul (r, w)  {verdict}
    }}""")


def test_a_type_that_the_operator_forbids_is_no_missing_kernel():
    check_against_runtime("""net (int64[2] x) => (int64[2] y) {
      y = Sigmoid (x)  # error: dtype-mismatch
    }""")


def test_a_failing_rule_is_reported_and_the_others_go_on(monkeypatch):
    def fail(context):
        raise KeyError("oops")

    rules_of = runner.rules_of
    monkeypatch.delenv(FATAL_BUGS_VARIABLE)
    monkeypatch.setattr(
        runner,
        "rules_of",
        lambda family: [
            rule._replace(check=fail) if rule.page.name == "dead-node" else rule for rule in rules_of(family)
        ],
    )
    failure, other = document_of(UNUSED).findings
    assert (failure.rule, failure.severity, other.rule) == ("internal-error", "warning", "unused-input")
    assert "dead-node" in failure.message and "oops" in failure.message


def test_a_rule_that_is_off_does_not_run():
    assert [found.rule for found in document_of(UNUSED, rules={"dead-node": None}).findings] == [
        "unused-input"
    ]


def test_cancelling_is_no_internal_error():
    document, calls = document_of(UNUSED), []

    def cancel():
        calls.append(None)
        if len(calls) > 5:
            raise Cancelled

    with on_checkpoint(cancel), pytest.raises(Cancelled):
        check_model(Context(document.model, document.inference, document.settings))


@pytest.mark.parametrize(("first_input", "rule"), [("x", "dead-node"), ("t4999", "graph-cycle")])
def test_a_long_chain_is_one_finding(first_input, rule):
    proto = proto_of("net (float[2] x) => (float[2] y) { y = Relu (x) }")
    inputs = [first_input, *(f"t{index}" for index in range(4999))]
    proto.graph.node.extend(
        helper.make_node("Neg", [name], [f"t{index}"]) for index, name in enumerate(inputs)
    )
    assert [found.rule for found in checked(proto).findings] == [rule]


def test_each_tangle_gives_one_cycle():
    edges = {1: [2], 2: [1, 3], 3: [4, 5], 4: [3], 5: [3], 6: [6], 7: [1]}
    assert list(find_cycles(edges, edges.get)) == [[1, 2], [3, 4], [6]]
