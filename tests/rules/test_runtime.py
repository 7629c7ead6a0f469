"""The table of what onnxruntime can run, against onnxruntime itself."""

import json
import runpy
from pathlib import Path

import onnxruntime
import pytest

from lsp_server.operators.target import newest_target
from lsp_server.rules.runner import rules_of
from tests.rules.oracle import checked, load, verdicts
from tests.support.cases import check_case
from tests.support.models import proto_of
from tests.support.operator_cases import operator_cases

RUNTIME = newest_target()
TABLE = RUNTIME.table
RUNTIME_RULES = {rule.page.name for rule in rules_of("runtime")}

same_release = pytest.mark.skipif(
    json.loads(TABLE.read_bytes())["versions"]["onnxruntime"] != onnxruntime.__version__,
    reason="The table describes another release of onnxruntime",
)


@same_release
def test_table_has_the_installed_operators_and_versions():
    """Kernels are left out, since a few of them depend on the processor."""
    script = runpy.run_path(str(Path(__file__).parents[2] / ".ci" / "write_runtime_table.py"))
    fresh, stored = json.loads(script["table_text"]()), json.loads(TABLE.read_bytes())
    assert (fresh["versions"], fresh["operators"]) == (stored["versions"], stored["operators"])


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
        if runtime_warnings and load(case.model):
            false_alarms += runtime_warnings
    assert not false_alarms


@pytest.mark.parametrize("size", [2, 3])
def test_lrn_needs_an_odd_size(size):
    proto = proto_of(f"net (float[1, 4, 2, 2] x) => (float[1, 4, 2, 2] y) {{ y = LRN <size = {size}> (x) }}")
    assert verdicts(proto) == ([] if load(proto) else [("warning", "unsupported-attribute")])
