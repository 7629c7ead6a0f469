"""What rests on an assumption about the inputs, or on one release, is a warning that says so."""

import pytest

from lsp_server.model.index import Model
from lsp_server.operators.target import target_at
from lsp_server.shapes import infer
from tests.shapes.cases import check
from tests.shapes.oracle import build, run

_TWICE = """
    net (float[n, 3] x, float[n, 3] z, float[4, 1] w) => (float[3, 3] y, float[n, 1] other)
    {
      both = Concat <axis = 0> (x, x)
      columns = Transpose (both)
      y = MatMul (columns, z)    # %s
      other = MatMul (x, w)      # error: shape-mismatch "3 is not 4"
    }"""


def test_only_the_fault_that_needs_axes_of_one_name_to_agree_is_softened():
    check(_TWICE % "warning: shape-mismatch \"This assumes that all axes named 'n' have one size\"")


def test_a_pinned_name_is_no_assumption():
    check(_TWICE % 'error: shape-mismatch "4 is not 2"', dims={"n": 2})


@pytest.mark.parametrize(
    ("ir_version", "expectation"),
    [
        (10, "warning: shape-mismatch \"overrides the initializer of input 'k'\""),
        (3, "error: shape-mismatch"),
    ],
)
def test_the_values_of_an_initializer_that_callers_may_override_are_assumed(ir_version, expectation):
    check(f"""
    <ir_version: {ir_version}, opset_import: ["" : 13]>
    net (float[3] x, int64[1] k, float[2] w) => (float[1] y, float[3] z)
    <int64[1] k = {{7}}, float[2] w = {{1, 2}}>
    {{
      y = Gather (x, k)    # {expectation}
      z = Add (x, w)       # error: shape-mismatch "3 is not 2"
    }}""")


def _masked(length):
    proto = build("""
    net (float[past] cache, float[seq] x, float[total] mask) => (y)
    {
      keys = Concat <axis = 0> (cache, x)
      both = SequenceConstruct (keys, mask)
      y = ConcatFromSequence <axis = 0, new_axis = 1> (both)
    }""")
    proto.graph.input[2].type.tensor_type.shape.dim[0].dim_param = length
    return Model(proto)


@pytest.mark.parametrize(
    ("declared", "dims", "shown"),
    [
        ("past + seq", {}, "past + seq"),
        ("(2*seq + 2*past) // 2", {}, "past + seq"),
        ("past + seq", {"past": 2, "seq": 3}, "5"),
        ("past + seq", {"past + seq": 5}, "5"),
        ("past + seq", {"past_plus_seq": 5}, "5"),
        ("past + other", {}, "past_plus_other"),
        ("past seq", {}, "past_seq"),
        ("past // 0", {}, "past_0"),
        ("past + 1", {}, "past_plus_1"),
        ("past + 1", {"past": 2, "seq": 3}, "past_plus_1"),
        (
            "length_of_the_decoder_cache + length_of_the_new_tokens",
            {},
            "the_decoder_cache_plus_length_of_the_new_tokens",
        ),
    ],
)
def test_a_declared_expression_is_read_unless_the_graph_contradicts_it(declared, dims, shown):
    model = _masked(declared)
    inference = infer(model, dims)
    assert str(inference.type_of(model.main.inputs[2])) == f"float32[{shown}]"
    assert all(finding.severity != "error" for finding in inference.findings)


@pytest.mark.parametrize(
    ("inputs", "node", "severities"),
    [
        ("float[1, 2, 4] x, float[2, 2, 3] w, float[1, 2, 1] b", "Conv (x, w, b)", ([], ["warning"])),
        ("float[1, 2, 4] x, float[2, 2, 3] w, float[3] b", "Conv (x, w, b)", (["error"], ["error"])),
        (
            "float[1, 2, 4] x, float[2, 2, 3] w",
            "ConvTranspose <output_padding = [1]> (x, w)",
            ([], ["warning"]),
        ),
        (
            "float[1, 1, 3] x, float[1, 2, 3] w, float[5] b",
            "ConvTranspose (x, w, b)",
            (["warning"], ["error"]),
        ),
        ("float[2, 3, 4] x, float[4, 3] s", "LayerNormalization <axis = 1> (x, s)", ([], ["warning"])),
        ("float[2, 3, 4] x, float[4] s", "LayerNormalization <axis = 1> (x, s)", (["warning"], [])),
        (
            "float[2, 1, 3] x, float[1, 4, 2] w, float[1, 4, 1] r",
            "LSTM <hidden_size = 1> (x, w, r)",
            (["warning"], ["error"]),
        ),
    ],
)
def test_what_releases_disagree_on_follows_the_target(inputs, node, severities):
    proto = build(f"net ({inputs}) => (y) {{ y = {node} }}")
    found = [infer(Model(proto), target=target_at(release)).findings for release in ((1, 20), (1, 32))]
    assert tuple([finding.severity for finding in findings] for findings in found) == severities
    assert isinstance(run(proto, {}), Exception) == bool(severities[1])


def test_what_onnxruntime_tolerates_is_no_error():
    check(
        """
    net (float16[2, 3] x, float[3] s) => (float[2, 3] y, float[1, 3] top, int64[1] twice,
      float[1] c)    # warning: declared-output-mismatch "gives int64[1]"
    <int64 zero = {0}, int64 one = {1}>
    {
      y = LayerNormalization (x, s)    # shape: float32[2, 3]
      top = Slice (y, zero, one)       # warning: shape-mismatch "unless an optimization"
      c = Constant <value_ints = [1]> ()
      twice = Add (c, c)               # shape: int64[1]
    }""",
        opset=14,
    )


def test_only_a_fault_that_rests_on_a_pin_names_it():
    findings = check(_TWICE % "error: shape-mismatch", dims={"n": 2, "absent": 1}).inference.findings
    assert [finding.message.endswith("(the settings pin 'n' to 2)") for finding in findings] == [True, False]
