import pytest

from lsp_server.operations.diff import compare
from tests.support.models import document_of

X, Y = "float[n, 3] x", "float[n, 3] y"


def signature(inputs=X, outputs=Y, weights=""):
    names = [entry.split()[-1] for entry in outputs.split(";")]
    nodes = " ".join(f"{name} = other.Op ()" for name in names)
    return document_of(f"net ({inputs}) => ({outputs.replace(';', ',')}) {weights} {{ {nodes} }}")


def changes(old, new):
    found = [change for change in compare(old, new).changes if change.section == "signature"]
    return [(change.kind, change.subject, bool(change.breaks)) for change in found]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (X, "float[batch, 3] x", [("changed", "x", False)]),
        ("float[unk__12, 3] x", "float[unk__7, 3] x", []),
        ("float[-1, 3] x", "float[?, 3] x", []),
        ("float[1, 3] x", X, [("changed", "x", False)]),
        (X, "float[1, 3] x", [("changed", "x", True)]),
        (X, "float[n, 4] x", [("changed", "x", True)]),
        (X, "float[n, 3, m] x", [("changed", "x", True)]),
        (X, "float[] x", [("changed", "x", False)]),
        ("float[] x", X, [("changed", "x", True)]),
        (X, "float16[n, 3] x", [("changed", "x", True)]),
        (X, "seq(float[n, 3]) x", [("changed", "x", True)]),
        (X, "float[n, 3] image", [("changed", "image", True)]),
        (X, f"{X}, bool mask", [("added", "mask", True)]),
        (X, f"{X}, optional(bool) mask", [("added", "mask", False)]),
        (X, f"float gain = {{1}}, {X}", [("added", "gain", False)]),
        (f"{X}, float gain = {{1}}", f"{X}, float gain", [("changed", "gain", True)]),
        (f"bool mask, {X}", X, [("removed", "mask", True)]),
        (f"bool mask, {X}", f"{X}, bool mask", [("changed", "mask", True), ("changed", "x", True)]),
    ],
)
def test_inputs(old, new, expected):
    assert changes(signature(inputs=old), signature(inputs=new)) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (Y, "float[n, 4] y", [("changed", "y", True)]),
        (Y, "float[1, 3] y", [("changed", "y", False)]),
        ("float[1, 3] y", Y, [("changed", "y", False)]),
        (Y, "int64[n, 3] y", [("changed", "y", True)]),
        (Y, f"{Y}; float z", [("added", "z", False)]),
        (Y, f"float z; {Y}", [("changed", "y", True), ("added", "z", False)]),
        (f"{Y}; float z", Y, [("removed", "z", True)]),
    ],
)
def test_outputs(old, new, expected):
    assert changes(signature(outputs=old), signature(outputs=new)) == expected


def test_a_fixed_size_behind_a_made_up_name_counts():
    text = "net (float[2] x) => (float[y_dim_0] y) {{ y = Concat <axis = 0> ({}) }}"
    assert changes(document_of(text.format("x")), document_of(text.format("x, x"))) == [
        ("changed", "y", True)
    ]


def test_pinned_dims_do_not_count():
    text = f"net ({X}) => ({Y}) {{ y = Relu (x) }}"
    assert changes(document_of(text, dims={"n": 1}), document_of(text, dims={"n": 2})) == []
