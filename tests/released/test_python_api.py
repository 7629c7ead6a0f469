import inspect
from operator import attrgetter
from pathlib import Path
from types import NoneType

import numpy as np
import pydot
import pytest

from lsp_server import api
from tests.support.terminal import run

# A default of ... stands for one that the manual does not state.
SIGNATURES = [
    "open_model(path)",
    "pattern_pass(define)",
    "TensorSpec(dtype=None, shape=None, constant=False)",
    "Model.nodes(self, op_type=None)",
    "Model.node(self, name)",
    "Model.tensor(self, name)",
    "Model.type_of(self, tensor)",
    "Model.array(self, tensor)",
    "Model.format_tensor(self, tensor, *, profile=..., precision=..., threshold=..., edgeitems=...,"
    " linewidth=..., sci_mode=...)",
    "Model.check(self)",
    "Model.edit(self)",
    "Model.fix(self, unsafe=False)",
    "Model.extract(self, sources=(), targets=())",
    "Model.rewrite(self, *passes, opset=None)",
    "Model.save(self, path, *, external=None, backup=False)",
    "Node.attribute(self, name, default=None)",
    "Edit.add_node(self, op_type, inputs, outputs, *, name=None, domain=None, beside=None, **attributes)",
    "Edit.add_initializer(self, name, values, *, beside=None)",
    "Edit.remove_node(self, node)",
    "Edit.remove_initializer(self, tensor)",
    "Edit.replace_tensor(self, old, new, *, only_in=None)",
    "Edit.fresh_name(self, hint)",
    "Edit.sort(self)",
    "Edit.finish(self, *, prune=False)",
]
# Every member of the notation for passes, in conditions that hold for the Add of net.onnx.
PASS = """
from lsp_server.api import TensorSpec, pattern_pass

@pattern_pass
def subtract():
    def pattern(op, x=TensorSpec(["float16", "float32"], ["n", None]), b=TensorSpec(constant=True), **others):
        for test in [
            (x.dtype == "float32") & (x.rank == 2) & (b.size == 2) & b.is_given & b.is_constant,
            ~(x == b) | (op.opset >= 18),
            x.shape[1:].length.is_in(1, 2),
            op.join(op.range(1, 2), [0]).sorted()[0] == 0,
            (abs(b.value[0]).item() * 4 + 1 - 1) / 1 // 1 % 3 ** 1 == 2,
            b.shape.broadcasts_to([3, 2]),
            op.choose(b.rank > 0, 1, 0) == 1,
            op.full([2], 1) == 1,
        ]:
            op.require(test, "a condition failed")
        return op.either(op.Add(x, b, **others), op.domain("com.microsoft", 1).BiasAdd(x, b))

    def replacement(op, x, b):
        return op.Sub(x, (b.value * -1).reshape([2, 1]).transpose([1, 0]).astype("float32"))

    return [(pattern, replacement)]
"""


def differences(old, new):
    """What a call that suits the old parameters could trip over in the new ones."""
    for index, was in enumerate(old.values()):
        if was.kind in (was.VAR_POSITIONAL, was.VAR_KEYWORD):
            if was.kind not in [now.kind for now in new.values()]:
                yield f"{was} is missing"
        elif (now := new.get(was.name)) is None:
            yield f"{was.name} is missing"
        elif now.kind not in (was.kind, now.POSITIONAL_OR_KEYWORD):
            yield f"{was.name} is now {now.kind.description}"
        elif was.kind is was.POSITIONAL_OR_KEYWORD and list(new).index(was.name) != index:
            yield f"{was.name} has moved"
        elif was.default is not was.empty and (
            now.default is now.empty or was.default not in (..., now.default)
        ):
            yield f"{was.name} has lost its default"
    for now in new.values():
        is_required = now.default is now.empty and now.kind not in (now.VAR_POSITIONAL, now.VAR_KEYWORD)
        if is_required and now.name not in old:
            yield f"{now.name} is new and has no default"


@pytest.mark.parametrize("signature", SIGNATURES, ids=lambda signature: signature.partition("(")[0])
def test_a_released_call_still_binds(signature):
    name, _, parameters = signature.removesuffix(")").partition("(")
    old = inspect.signature(eval(f"lambda {parameters}: None")).parameters
    assert list(differences(old, inspect.signature(attrgetter(name)(api)).parameters)) == []


def test_records_keep_their_members(project):
    model = api.open_model("net.onnx")
    node, values, nodes = model.node("/body/shift"), [api.Value], [api.Node]
    members = [
        (model, {"inputs": values, "outputs": values, "initializers": values}),
        (node, {"name": str, "op_type": str, "domain": str}),
        (
            model.node("/body/shift"),
            {"inputs": values, "outputs": values, "parents": nodes, "children": nodes},
        ),
        (model.tensor("shifted"), {"name": str, "producer": api.Node, "consumers": nodes}),
        (model.check()[0], {"rule": str, "severity": api.Severity, "message": str, "subject": str}),
        (model.save("out.onnx"), {"path": Path, "side_file": NoneType, "backup": NoneType, "losses": tuple}),
        (model.save("out.onnx", backup=True), {"backup": Path}),
    ]
    for record, kinds in members:
        for name, kind in kinds.items():
            found = getattr(record, name)
            is_same = isinstance(found[0], *kind) if isinstance(kind, list) else isinstance(found, kind)
            assert is_same, f"{type(record).__name__}.{name} was {kind}, and is {found!r}"


def test_results_keep_their_types(project, drawing_options):
    model = api.open_model(project / "net.onnx")
    made = [model.fix(), model.extract(["projected"]), model.rewrite("fuse"), model.edit().finish()]
    assert all(isinstance(each, api.Model) for each in [model, *made])
    assert isinstance(model.edit(), api.Edit)
    assert isinstance(model.array("bias"), np.ndarray)
    assert isinstance(model.draw(**drawing_options), pydot.Dot)
    assert model.type_of("y") == "float32[batch, 2]"
    with pytest.raises(api.OnnxLspError):
        model.node("nothing")


@pytest.mark.parametrize("name", ["error", "warning", "info", "hint"])
def test_a_severity_equals_its_name(name):
    assert api.Severity[name.upper()] == name


def test_a_pass_in_python_applies_and_can_be_saved(project):
    (project / "mine.py").write_text(PASS)
    saving = run("rewrite", "--passes", "mine.py", "--save-passes", "mine.json")
    assert saving.status == 0, saving.stderr
    for file in ("mine.py", "mine.json"):
        result = run("rewrite", "net.onnx", "-o", "out.onnx", "--passes", file, "--pass", "subtract")
        assert api.open_model("out.onnx").nodes("Sub"), result.stdout
