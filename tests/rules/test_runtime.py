"""The table of what onnxruntime can run, against onnxruntime itself."""

import json
import runpy
from pathlib import Path

import onnxruntime
import pytest

from lsp_server.operators.target import TABLE, newest_target
from lsp_server.rules.runner import rules_of
from tests.rules.oracle import checked, load, runs, verdicts
from tests.support.cases import check_case
from tests.support.models import proto_of
from tests.support.operator_cases import operator_cases

RUNTIME = newest_target()
RUNTIME_RULES = {rule.page.name for rule in rules_of("runtime")}

same_release = pytest.mark.skipif(
    json.loads(TABLE.read_bytes())["releases"][-1] != onnxruntime.__version__,
    reason="The table describes another release of onnxruntime",
)


@same_release
def test_table_has_the_installed_operators_and_versions():
    """Kernels are left out, since a few of them depend on the processor."""
    script = runpy.run_path(str(Path(__file__).parents[2] / ".ci" / "write_runtime_table.py"))
    fresh, stored = json.loads(json.dumps(script["installed_facts"]())), json.loads(TABLE.read_bytes())
    newest = len(stored["releases"]) - 1
    for section in ("versions", "opsets", "absent", "operators"):
        kept = {
            key: [fact for _, last, fact in spans if last == newest] for key, spans in stored[section].items()
        }
        assert {key: sorted(facts, key=_since) for key, facts in kept.items() if facts} == fresh[section]


def _since(fact):
    return fact["since"] if isinstance(fact, dict) else 0


@same_release
@pytest.mark.parametrize("dtype", ["float", "double", "float16", "bfloat16"])
@pytest.mark.parametrize(
    "call", ["Erf (x)", "Add (x, x)", "Gelu (x)", "Mish (x)", "Softmax (x)", "HardSwish (x)", "Conv (x, x)"]
)
def test_kernels_by_type(call, dtype):
    proto = proto_of(f"net ({dtype}[1, 1, 1] x) => ({dtype}[1, 1, 1] y) {{ y = {call} }}", 22)
    assert verdicts(proto) == ([] if load(proto) else [("warning", "missing-kernel")])
    assert verdicts(proto, target="none") == []


@same_release
@pytest.mark.parametrize("step", [0, 1])
@pytest.mark.parametrize("newest", ["ir", "", "ai.onnx.ml", "com.microsoft"])
def test_newest_versions(newest, step):
    proto = proto_of("net (float[1] x) => (float[1] y) { y = Relu (x) }")
    if newest == "ir":
        proto.ir_version = RUNTIME.newest_ir + step
    else:
        entry = proto.opset_import.add(domain=newest) if newest else proto.opset_import[0]
        entry.version = RUNTIME.newest_opsets[newest] + step
    assert len(verdicts(proto)) == step == (load(proto) is None)


@same_release
@pytest.mark.parametrize("opset", [24, 25])
def test_a_function_serves_only_while_its_operators_are_unchanged(opset):
    proto = proto_of("net (float[1] x) => (float[1] y) { y = Swish (x) }", opset)
    assert verdicts(proto) == ([] if load(proto) else [("warning", "missing-kernel")])


def test_operators_for_a_gpu_and_for_an_old_opset():
    check_case("""<ir_version: 10, opset_import: ["" : 5, "com.microsoft" : 1]>
    net (float[2, 2] x) => (float[2, 2] y) {
      a = Relu (x)                          # warning: missing-kernel "from 7"
      b = com.microsoft.ComplexMul (a, a)   # warning: missing-kernel "and 1 more node"
      c = com.microsoft.ComplexMul (b, b)
      y = com.microsoft.FastGleu (c)        # warning: custom-operator "'FastGelu'?"
    }""")


@same_release
def test_operator_tests_get_no_error_and_no_false_warning():
    false_alarms = []
    for case in operator_cases():
        found = [
            finding for finding in checked(case.model).findings if finding.severity in ("error", "warning")
        ]
        false_alarms += [(case.name, each.message) for each in found if each.severity == "error"]
        runtime_warnings = [(case.name, each.message) for each in found if each.rule in RUNTIME_RULES]
        if runtime_warnings and runs(case.model):
            false_alarms += runtime_warnings
    assert not false_alarms


@same_release
@pytest.mark.parametrize("opset", [18, 20, 21])
def test_a_withdrawn_function_is_still_expanded(opset):
    proto = proto_of(
        """net (float[2, 2, 3] x, float[2] s) => (float[2, 2, 3] y) {
          y = GroupNormalization <num_groups = 2> (x, s, s)
        }""",
        opset,
    )
    assert (verdicts(proto), bool(load(proto))) == ([], True)


@same_release
@pytest.mark.parametrize(
    ("ports", "nodes"),
    [
        ("(int4[2] x) => (float[2] y)", "z = Identity (x)  y = DequantizeLinear (z, s)"),
        ("(int4[2] x) => (float[2] y)", "z = Cast <to = 22> (x)  y = DequantizeLinear (z, s)"),
        ("(int4[2] x) => (int4[2] y)", "y = Identity (x)"),
        ("(float[2] x) => (int4[2] y)", "z = QuantizeLinear <output_dtype = 22> (x, s)  y = Identity (z)"),
        ("(bfloat16[2] x) => (float[2] y)", "z = Dropout (x)  y = Cast <to = 1> (z)"),
        ("(int4[2] x) => (float[1] y)", "z = Shape (x)  y = Cast <to = 1> (z)"),
        ("(int4[n] x) => (float[1] y)", "z = Shape (x)  y = Cast <to = 1> (z)"),
    ],
)
def test_a_node_that_is_optimized_away_needs_no_kernel(ports, nodes):
    proto = proto_of(f"net {ports} <float s = {{0.5}}> {{ {nodes} }}", 21)
    found = [rule for _, rule in verdicts(proto) if rule in RUNTIME_RULES]
    assert found == ([] if load(proto) else ["missing-kernel"])


def _with_branch(dtype, node, inputs, nodes):
    tensor = f"{dtype}[?, ?, ?, ?]"
    return proto_of(
        f"""net ({dtype}[1, 1, 2, 2] x {inputs}) => ({tensor} y) <bool yes = {{1}}, int64 one = {{1}}> {{
          {nodes}
          y = If (c) <then_branch = a () => ({tensor} p) {{ p = Neg (x) }},
                      else_branch = b () => ({tensor} q) {{ q = {node} }}>
        }}"""
    )


@same_release
@pytest.mark.parametrize(("dtype", "node"), [("double", "Conv (x, x)"), ("float", "LRN <size = 2> (x)")])
@pytest.mark.parametrize(
    ("inputs", "nodes", "loads"),
    [
        ("", "c = Constant <value = bool {1}> ()", True),
        ("", "c = And (yes, yes)", True),
        ("", "c = Not (yes)", False),
        (", bool yes", "c = And (yes, yes)", False),
        (", float[1, 2] w", "s = Shape <end = 1> (w)  c = Equal (s, one)", True),
        (", float[1, n] w", "s = Shape <end = 1> (w)  c = Equal (s, one)", False),
        (", float[1] w", "s = Size (w)  c = Equal (s, one)", False),
    ],
)
def test_the_dead_branch_of_a_constant_if_needs_no_kernel(dtype, node, inputs, nodes, loads):
    proto = _with_branch(dtype, node, inputs, nodes)
    assert bool(load(proto)) == loads == RUNTIME_RULES.isdisjoint(rule for _, rule in verdicts(proto))


def test_the_oldest_release_keeps_dead_branches():
    proto = _with_branch("double", "Conv (x, x)", "", "c = And (yes, yes)")
    assert ("warning", "missing-kernel") in verdicts(proto, target="onnxruntime-1.16")
    assert ("warning", "missing-kernel") not in verdicts(proto, target="onnxruntime-1.17")


_LISTED_MASK = "(float[1, 2, 3, 4] x, float[3] m) => (float[1, 2, 3, 4] y) { y = Attention (x, x, x, m) }"


@same_release
@pytest.mark.parametrize(
    ("source", "opset", "works"),
    [
        (_LISTED_MASK, 24, False),
        (_LISTED_MASK, 25, True),
        ("(float[1] x) => (float[?] y) <int64 n = {3}> { y = Expand (x, n) }", 18, True),
        ("(float[1] x, int64 n) => (float[?] y) { y = Expand (x, n) }", 18, False),
    ],
)
def test_too_few_axes_are_reported_only_where_onnxruntime_minds(source, opset, works):
    proto = proto_of(f"net {source}", opset)
    assert (runs(proto), verdicts(proto)) == (works, [] if works else [("warning", "shape-mismatch")])


def test_older_releases_run_their_attention_kernel_at_every_opset():
    proto = proto_of(f"net {_LISTED_MASK}", 25)
    assert verdicts(proto, target="onnxruntime-1.31") == [("warning", "shape-mismatch")]


@pytest.mark.parametrize("window", ["left_window_size", "right_window_size"])
def test_attention_windows_came_later_than_their_opset(window):
    ports = "(float[1, 2, 3, 4] x) => (float[1, 2, 3, 4] y)"
    proto = proto_of(f"net {ports} {{ y = Attention <{window} = 1> (x, x, x) }}", 25)
    assert verdicts(proto, target="onnxruntime-1.31") == [("warning", "unsupported-attribute")]
    assert verdicts(proto, target="onnxruntime-1.32") == []
