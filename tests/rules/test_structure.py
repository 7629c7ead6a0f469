"""Each case has an error exactly if onnxruntime fails on it."""

import pytest

from tests.rules.oracle import check_against_runtime, runs, verdicts
from tests.support.cases import check_case
from tests.support.models import proto_of


def graph(body, initializers="", opsets='"" : 18, "com.microsoft" : 1, "local" : 1'):
    header = f"<ir_version: 10, opset_import: [{opsets}]>"
    return (
        f"{header} net (float[2] x) => (float[2] y) {initializers and f'<{initializers}>'} {{\n{body}\n}}\n"
    )


def branch(body, signature="() => (float[2] o)", before="", after="y = Identity (z)"):
    return f"""net (float[2] x, bool c) => (float[2] y) {{
      {before}
      z = If (c) <else_branch = e () => (float[2] p) {{ p = Neg (x) }}, then_branch = t {signature}
      {{
        {body}
      }}>
      {after}
    }}"""


def loop(signature, body):
    return f"""net (float[2] x, int64 n) => (float[2] y) {{
      y = Loop (n, "", x) <body = b {signature}
      {{ {body} }}>
    }}"""


def function(text, imports='"" : 18'):
    return f'<domain: "local", opset_import: [{imports}]> {text}\n'


PAIR = "Constant <value_floats = [1.0, 2.0]> ()"
LEAKY = function("F <k> (a) => (b) { b = LeakyRelu <alpha: float = @k> (a) }")

CASES = {
    "two constants of one name": graph(
        f"w = {PAIR} \n w = {PAIR} # warning: duplicate-tensor-name \n y = Add (x, w)"
    ),
    "a node writes an initializer": graph(
        "w = Neg (x) # error: duplicate-tensor-name \n y = Relu (w)", "float[2] w = {1, 2}"
    ),
    "a node writes an input": graph("x = Neg (x) # error: duplicate-tensor-name \n y = Relu (x)"),
    "two inputs of one name": """net (float[2] x, float[2] x) => (float[2] y)  # error: duplicate-tensor-name
      { y = Relu (x) }""",
    "a constant shares a node's name": graph(
        f"[a] w = {PAIR} \n [a] y = Add (x, w) # warning: duplicate-node-name"
    ),
    "node names are per graph": branch("[a] o = Relu (k)", before="[a] k = Relu (x)"),
    "a later outer name may be reused": branch("k = Relu (x) o = Relu (k)", after="k = Neg (z) y = Relu (k)"),
    "an input is shadowed": branch(f"c = {PAIR} # error: shadowed-tensor \n o = Relu (c)"),
    "a subgraph's initializer may shadow": branch(
        "o = Relu (k)", "() => (float[2] o) <float[2] k = {1, 2}>", "k = Neg (x)", "y = Add (k, z)"
    ),
    "a subgraph's tensor is not visible outside": branch(
        "k = Neg (x) o = Relu (k)", after='y = Add (z, k) # error: undefined-input "not visible here"'
    ),
    "a subgraph is unsorted": branch("o = Relu (k) # error: unsorted-nodes \n k = Neg (x)"),
    "a cycle through a subgraph": """net (float[2] x, bool c) => (float[2] y) {
      y = If (c) <  # error: graph-cycle
        then_branch = t () => (float[2] o) { o = Neg (y) },
        else_branch = e () => (float[2] p) { p = Neg (x) }>
    }""",
    "a branch takes an input": branch(
        "o = Relu (k)", "(float[2] k) => (float[2] o) # error: subgraph-signature"
    ),
    "a branch returns too much": branch(
        "o = Relu (x) q = Neg (x)", "() => (float[2] o, float[2] q) # error: subgraph-signature"
    ),
    "a loop passes its inputs through": loop("(int64 i, bool go, float[2] v) => (bool go, float[2] v)", ""),
    "a loop lacks the condition": loop(
        "(int64 i, float[2] v) => (bool go, float[2] o) # error: subgraph-signature",
        "go = Constant <value = bool {1}> () o = Neg (v)",
    ),
    "no outputs": "net (float[2] x) => () { y = Relu (x) } # error: undefined-output",
    "an untyped output": "net (float[2] x) => (y) { y = Relu (x) } # warning: missing-type",
    "a misspelt operator": graph("y = Rellu (x) # error: unknown-operator \"'Relu'?\""),
    "an operator of another domain": graph("y = FastGelu (x) # error: unknown-operator \"'com.microsoft'\""),
    "a withdrawn operator": graph(
        'y = Upsample (x, s) # error: unknown-operator "withdrawn in opset 10"', "float[1] s = {1}"
    ),
    "one missing operator in many nodes": graph(
        'h = Gelu (x) # error: unknown-operator "1 more" \n y = Gelu (h)'
    ),
    "onnxruntime's additions": graph(
        "h = SimplifiedLayerNormalization (x, x) y = LayerNormalization <made_up = 1> (h, x)",
        opsets='"" : 14',
    ),
    "too many inputs": graph("y = Relu (x, x) # error: wrong-arity"),
    "too few inputs": graph('y = Add (x) # error: wrong-arity "has 2 (A and B)"'),
    "a required input is left out": graph('y = Add (x, "") # error: wrong-arity "not optional"'),
    "an optional input is left out": graph('y = Clip (x, "", top)', "float top = {6}"),
    "too many outputs": graph("y, z = Relu (x) # error: wrong-arity"),
    "an input given as an attribute": graph(
        'y = Unsqueeze <axes = [0]> (x) # error: unknown-attribute "12 or older"'
    ),
    "a misspelt attribute": graph("y = Concat <axes = 0> (x) # error: unknown-attribute \"'axis'?\""),
    "a split without sizes": graph("y, z = Split (x) # error: missing-attribute"),
    "a private attribute": graph("y = Relu <__mine = 1> (x)"),
    "an attribute twice": graph('y = Elu <alpha = 1.0, alpha = 2.0> (x) # error: attribute-type "twice"'),
    "a constant without a value": graph(
        "y = Constant () # error: missing-attribute \n z = Shape (x) # hint: dead-node"
    ),
    "a constant of a later opset": graph(
        f"w = {PAIR} # warning: unknown-attribute \n y = Add (x, w)", opsets='"" : 11'
    ),
    "a cast to nothing": graph("y = Cast <to = 99> (x) # error: invalid-attribute-value"),
    "an unknown approximation": graph(
        'y = Gelu <approximate = "fast"> (x) # error: invalid-attribute-value', opsets='"" : 20'
    ),
    "the same in a branch that is not taken": '<ir_version: 10, opset_import: ["" : 20]>'
    + branch('o = Gelu <approximate = "fast"> (x) # warning: invalid-attribute-value').replace(
        "z = If (c)", "d = Not (c) z = If (d)"
    ),
    "a fused operator lacks an input": graph("y = com.microsoft.BiasGelu (x) # error: wrong-arity"),
    "a known domain is not imported": graph(
        "y = com.microsoft.Gelu (x) # warning: missing-opset-import", opsets='"" : 18'
    ),
    "a function's domain is not imported": graph(
        "y = local.F (x) # error: missing-opset-import", opsets='"" : 18'
    )
    + LEAKY,
    "a function lacks an import": graph("y = local.F (x)")
    + function("F (a) => (b) { b = Relu (a) } # error: missing-opset-import", '"local" : 1'),
    "a call with too many inputs": graph("y = local.F (x, x) # error: function-call-mismatch") + LEAKY,
    "a call with too many outputs": graph("y, z = local.F (x) # error: function-call-mismatch") + LEAKY,
    "a call with the wrong attribute type": graph("y = local.F <k = 1> (x) # error: function-call-mismatch")
    + LEAKY,
    "a call with a stray attribute": graph("y = local.F <j = 1> (x) # warning: function-call-mismatch")
    + LEAKY,
    "a call without an optional attribute": graph("y = local.F (x)") + LEAKY,
    "a call without a required attribute": graph("y = local.F (x) # error: function-call-mismatch")
    + function("F <k> (a) => (b) { b = Cast <to: int = @k> (a) }"),
    "a call without an optional input": graph("y = local.F (x)")
    + function("F (a, c) => (b) { b = Clip (a, c) }"),
    "a function returns its input": graph("y = local.F (x)")
    + function("F (a) => (a) { } # error: outer-value-returned"),
    "a function reads the main graph": graph("y = local.F (x)")
    + function('F (a) => (b) { b = Add (a, x) } # warning: undefined-input "main graph"'),
    "a fault in a function that nothing calls": graph("y = Relu (x)")
    + function("F (a) => (b) { b = Rellu (a) } # warning: unknown-operator # info: unused-function"),
    "functions call each other": graph("y = local.F (x)")
    + function("F (a) => (b) { b = local.G (a) } # error: recursive-function \"through 'G'\"", '"local" : 1')
    + function("G (a) => (b) { b = local.F (a) }", '"local" : 1'),
    "a function at an older opset": graph("y = local.F (x)")
    + function("F (a) => (b) { b = Relu (a) } # warning: function-opset-mismatch", '"" : 13'),
    "a function at an equivalent opset": graph("y = local.F (x)")
    + function("F (a) => (b) { b = Relu (a) }", '"" : 14'),
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    check_against_runtime(CASES[name])


def test_what_other_runtimes_may_supply_is_a_warning_without_a_target():
    body = """
      h = SimplifiedLayerNormalization (x, x)  # warning: unknown-operator "Only onnxruntime"
      k = MyPlugin (h)                         # warning: unknown-operator
      y = Gelu (k)                             # error: unknown-operator"""
    check_case(graph(body), target="none")


def test_what_a_newer_onnxruntime_may_know_is_a_warning():
    check_case(graph("y = com.microsoft.Gelu <novel = 1> (x) # warning: unknown-attribute"))


def test_operators_of_a_future_opset_are_not_judged():
    check_case(graph("h = Novel (x) y = Relu <novel = 1> (h)", opsets='"" : 99'), target="none")


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda proto: proto.ClearField("ir_version"), ("error", "invalid-header")),
        (lambda proto: setattr(proto, "ir_version", 3), ("warning", "invalid-header")),
        (lambda proto: proto.graph.ClearField("name"), ("warning", "invalid-header")),
        (lambda proto: proto.ClearField("opset_import"), ("error", "missing-opset-import")),
        (
            lambda proto: proto.graph.input[0].type.tensor_type.ClearField("elem_type"),
            ("error", "missing-type"),
        ),
        (lambda proto: proto.graph.node[0].attribute[0].ClearField("type"), ("error", "attribute-type")),
    ],
)
def test_damaged_proto(damage, expected):
    proto = proto_of(graph("h = Elu <alpha = 1.0> (x) y = Add (h, w)", "float[2] w = {1, 2}"))
    damage(proto)
    assert verdicts(proto) == [expected]
    assert runs(proto) == (expected[0] == "warning")
