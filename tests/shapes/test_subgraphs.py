"""Faults in branches and loop bodies, with onnxruntime as the judge."""

import pytest

from lsp_server.model.index import Model
from lsp_server.shapes import infer
from tests.shapes.cases import check
from tests.shapes.oracle import build, errors_of, run, unresolved_tensors


def _branches(first, second):
    return build(f"""
    net (float[n, 4] x, bool flag) => (y)
    <int64[2] one = {{1, 4}}, int64[2] two = {{2, 4}}, int64[1] odd = {{5}}>
    {{
      y = If (flag) <then_branch = first () => (a) {{ a = {first} }},
                     else_branch = second () => (b) {{ b = {second} }}>
    }}""")


@pytest.mark.parametrize(
    ("second", "messages"),
    [
        (
            "Reshape (x, one)",
            [
                "If 'y' works only when n is 1, though input 'x' declares it dynamic: "
                "it has to run Reshape 'a' or Reshape 'b'"
            ],
        ),
        ("Reshape (x, two)", []),
        ("Relu (x)", []),
    ],
)
def test_a_size_is_baked_when_both_branches_need_it(second, messages):
    findings = infer(Model(_branches("Reshape (x, one)", second))).findings
    assert [finding.message for finding in findings] == messages


def test_an_if_whose_branches_both_fail_is_an_error():
    proto = _branches("Reshape (x, odd)", "Gather <axis = 1> (x, odd)")
    assert errors_of(infer(Model(proto))) == [
        "If 'y' cannot run either branch: Reshape 'a' fails in one, Gather 'b' in the other"
    ]


def test_channels_that_both_branches_fix_are_no_warning():
    check("""
    net (float[1, channels, 4] x, float[1, 3, 1] w, bool flag) => (float[1, 1, 4] y)
    {
      y = If (flag) <then_branch = first () => (a) { a = Conv (x, w) },
                     else_branch = second () => (b) { b = Conv (x, w) }>
    }""")


def test_a_shape_declared_in_a_branch_is_wrong_only_when_no_size_fits():
    check("""
    net (float[n, 4] x, bool flag) => (float[n, 4] y)
    {
      y = If (flag) <then_branch = first () => (float[1, 4] a)
      <
        float[n, 5] h    # warning: stale-value-info "gives float32[n, 4]"
      >
      {
        h = Relu (x)
        a = Neg (h)
      }, else_branch = second () => (float[n] b) {    # warning: declared-output-mismatch
        b = Relu (x)
      }>
    }""")


@pytest.mark.parametrize(
    ("count", "severities", "runs"),
    [("one", [], True), ("three", ["error"], False), ("given", ["warning"], True)],
)
def test_a_body_must_take_its_own_result_if_it_runs_again(count, severities, runs):
    proto = build(f"""
    net (float[2, 4] x, float[4, 3] w_step, int64 given) => (y) <int64 one = {{1}}, int64 three = {{3}}>
    {{
      y = Loop ({count}, , x) <body = step (int64 i, bool go, float[] state) => (bool again, float[] next) {{
        again = Identity (go)
        next = MatMul (state, w_step)
      }}>
    }}""")
    findings = infer(Model(proto)).findings
    assert [finding.severity for finding in findings] == severities
    assert all("turns float32[2, 4] into float32[2, 3]" in finding.message for finding in findings)
    assert isinstance(run(proto, {}), dict) == runs


def test_the_counter_and_the_condition_have_the_ranks_that_the_body_declares():
    proto = build("""
    net () => (counts, flags) <int64 three = {3}, bool[1] yes = {1}>
    {
      counts, flags = Loop (three, yes) <body = step (int64[1] i, bool[1] go) => (bool[1] again, a, b) {
        again = Identity (go)
        a = Concat <axis = 0> (i, i)
        b = Concat <axis = 0> (go, go)
      }>
    }""")
    assert unresolved_tensors(proto, {}, run(proto, {})) == []


def _scan(opset, inputs, operation):
    return build(
        f"""
        net ({inputs}) => (last, all)
        {{
          last, all = Scan ({", " if opset == 8 else ""}start, items)
          <num_scan_inputs = 1, body = step (float[] sum, float[] item) => (float[] next, float[] copy) {{
            next = {operation} (sum, item)
            copy = Identity (item)
          }}>
        }}""",
        opset,
    )


def test_a_scan_at_opset_8_has_a_batch_axis():
    proto, sizes = _scan(8, "float[n, 2] start, float[n, steps, 2] items", "Add"), {"n": 3, "steps": 5}
    assert unresolved_tensors(proto, sizes, run(proto, sizes)) == []


def test_the_state_of_a_scan_keeps_its_shape():
    proto = _scan(18, "float[2] start, float[n, 2] items", "Concat <axis = 0>")
    assert isinstance(run(proto, {"n": 1}), Exception)
    assert "turns float32[2] into float32[4]" in errors_of(infer(Model(proto)))[0]


@pytest.mark.parametrize(
    ("state", "severity", "loads"), [("float[n, 5]", "error", False), ("float[]", "warning", True)]
)
def test_a_fault_that_onnxruntime_sees_on_loading_is_an_error_wherever_it_lies(state, severity, loads):
    proto = build(f"""
    net (float[n, 5] x, float[7] w_table, int64 count, bool flag) => (y)
    {{
      y = If (flag) <then_branch = first () => (a) {{ a = Neg (x) }}, else_branch = second () => (b) {{
        b = Loop (count, , x) <body = step (int64 i, bool go, {state} state) => (bool again, float[] next) {{
          again = Identity (go)
          active = Relu (state)
          next = Add (active, w_table)
        }}>
      }}>
    }}""")
    assert [(f.severity, f.subject) for f in infer(Model(proto)).findings] == [(severity, "next")]
    assert isinstance(run(proto, {"n": 2}), dict) == loads


@pytest.mark.parametrize(
    ("count", "again", "errors"), [(3, "Identity (go)", 0), (4, "Identity (go)", 1), (4, "Less (i, one)", 0)]
)
def test_a_constant_count_is_checked_against_what_the_counter_indexes(count, again, errors):
    proto = build(f"""
    net (float[3, 2] x) => (y) <int64 count = {{{count}}}, int64 one = {{1}}, bool yes = {{1}}>
    {{
      y = Loop (count, yes) <body = step (int64 i, bool go) => (bool again, float[] row) {{
        again = {again}
        row = Gather (x, i)
      }}>
    }}""")
    model = Model(proto)
    inference = infer(model)
    assert ["index 3 is out of range" in message for message in errors_of(inference)] == [True] * errors
    assert isinstance(run(proto, {}), Exception) == bool(errors)
    assert inference.type_of(model.main.nodes[0].subgraphs[0].inputs[0]).values is None


@pytest.mark.parametrize(("calls", "dtype"), [("xxx", 1), ("xhx", 0), ("hxx", 0), ("xxh", 0)])
def test_a_tensor_in_a_function_has_a_dtype_only_if_all_calls_agree(calls, dtype):
    nodes = "  ".join(f"y{place} = local.twice ({name})" for place, name in enumerate(calls))
    model = Model(
        build(f"""
        net (float[2] x, float16[2] h) => (y0, y1, y2) {{ {nodes} }}
        <domain: "local", opset_import: ["" : 18]>
        twice (a) => (b) {{ b = Add (a, a) }}""")
    )
    [body] = model.functions.values()
    kind = infer(model).type_of(body.values["b"])
    assert (kind.dtype, kind.shape) == (dtype, (2,))
