"""Older releases of onnxruntime. The expected values were observed by loading the models in each release."""

import re

import pytest

from lsp_server.base.environment import release_in
from lsp_server.base.settings import RELEASE_TARGETS
from lsp_server.document.configuration import configuration_for
from lsp_server.ide.cards.model import model_card
from lsp_server.operators.target import known_releases, target_for
from tests.rules.oracle import checked, verdicts
from tests.support.models import proto_of

ONE_OUTPUT = "com.microsoft.GroupQueryAttention <num_heads = 1, kv_num_heads = 1> (x, x, x, , , n, n)"
# The IR version, the opset, the element type, the call, the rule, and the first release that loads it.
CASES = [
    (11, 18, "float", "Relu (x)", "unsupported-ir-version", 23),
    (9, 21, "float", "Relu (x)", "unsupported-opset", 18),
    (9, 18, "int8", "Where (b, x, x)", "missing-kernel", 31),
    (9, 18, "float", ONE_OUTPUT, "wrong-arity", 27),
]


def model(ir_version, opset, dtype, call):
    extra = {"n": ", int32[1] n", "b": ", bool[1] b"}
    inputs = "".join(port for name, port in extra.items() if re.search(rf"\b{name},", call))
    return proto_of(f"""<ir_version: {ir_version}, opset_import: ["" : {opset}, "com.microsoft" : 1]>
    net ({dtype}[1, 1, 16] x{inputs}) => ({dtype}[1, 1, 16] y) {{ y = {call} }}""")


def test_the_settings_offer_the_releases_of_the_table():
    assert tuple(map(release_in, RELEASE_TARGETS)) == known_releases()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[4])
def test_a_warning_up_to_the_release_that_loads_it(case):
    *parts, rule, first = case
    [found] = checked(model(*parts), target=f"onnxruntime-1.{first - 1}").diagnostics
    assert (found.rule, found.severity) == (rule, "warning")
    assert f"onnxruntime 1.{first - 1} (the chosen target)" in found.message
    assert found.message.endswith(f". That needs onnxruntime 1.{first}")
    document = checked(model(*parts), target=f"onnxruntime-1.{first}")
    assert not document.diagnostics
    assert f"onnxruntime 1.{first} or newer" in model_card(document)


@pytest.mark.parametrize(
    ("dtype", "call", "expected"),
    [
        ("float", "Relu (x)", "onnxruntime 1.16 or newer (the oldest known)"),
        ("float", "com.microsoft.Made_up (x)", "with a library of custom operators"),
        ("bfloat16", "Erf (x)", "none up to onnxruntime 1.32 runs it"),
    ],
)
def test_the_hover_at_the_ends(dtype, call, expected):
    assert expected in model_card(checked(model(9, 18, dtype, call)))


def test_an_operator_of_a_later_release_is_not_taken_for_a_custom_one():
    proto = model(9, 18, "float", "com.microsoft.GatherBlockQuantized (x, x, x)")
    [found] = [
        each for each in checked(proto, target="onnxruntime-1.19").findings if each.rule == "custom-operator"
    ]
    assert found.message.endswith("That needs onnxruntime 1.20")


def test_the_hover_promises_nothing_for_a_broken_model():
    assert "onnxruntime" not in model_card(checked(model(9, 18, "float", "Add (x)")))


@pytest.mark.parametrize(
    ("requirement", "setting", "expected"),
    [
        ("onnxruntime", "onnxruntime", "1.32"),
        ("onnxruntime>=1.17", "onnxruntime", "1.32"),
        ("onnxruntime-gpu==1.20.1", "onnxruntime", "1.20 (from requirements.txt)"),
        ("onnxruntime<1.19", "onnxruntime", "1.18 (the newest that requirements.txt allows)"),
        ("onnxruntime==1.20.1", "onnxruntime-1.23.2", "1.23 (the chosen target)"),
        ("onnxruntime==1.20.1", "none", "1.32"),
        ("onnxruntime==1.9.0", "onnxruntime", "1.16 (the nearest release that onnx-lsp knows; requirements"),
        ("onnxruntime==1.80.0", "onnxruntime", "1.32 (the nearest release that onnx-lsp knows; requirements"),
    ],
)
def test_which_release_is_the_target(tmp_path, requirement, setting, expected):
    (tmp_path / "requirements.txt").write_text(requirement)
    name = target_for(configuration_for(tmp_path, {"target": setting}).settings).name
    assert name.partition(".txt has")[0] == f"onnxruntime {expected}"


@pytest.mark.parametrize("setting", ["onnxruntime-1.15", "onnxruntime-1.99", "1.20", 1.2])
def test_an_unknown_target_is_refused(tmp_path, setting):
    configuration = configuration_for(tmp_path, {"target": setting})
    assert configuration.settings.target == "onnxruntime"
    assert 'a release from "onnxruntime-1.16" to' in configuration.editor_problems[0]


@pytest.mark.parametrize(("minor", "expected"), [(17, "warning"), (18, "error")])
def test_a_breach_that_an_old_release_lets_pass(minor, expected):
    proto = model(9, 18, "float", "Elu <alpha = 1.0, alpha = 2.0> (x)")
    assert verdicts(proto, target=f"onnxruntime-1.{minor}") == [(expected, "attribute-type")]


@pytest.mark.parametrize(("minor", "expected"), [(26, []), (27, [("warning", "unsupported-attribute")])])
def test_a_value_that_an_old_kernel_lets_pass(minor, expected):
    proto = proto_of("net (float[2] x, int64 axis) => (float[2] y) { y = CumSum <reverse = 2> (x, axis) }")
    assert verdicts(proto, target=f"onnxruntime-1.{minor}") == expected


def test_a_domain_that_an_old_release_lacks():
    proto = proto_of("""<ir_version: 10, opset_import: ["" : 21, "ai.onnx.preview" : 1]>
    net (float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y) { y = ai.onnx.preview.FlexAttention (x, x, x) }""")
    assert verdicts(proto, target="onnxruntime-1.20") == [("warning", "missing-kernel")]
