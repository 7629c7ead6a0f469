import pytest
from onnx import helper

from lsp_server.model.index import Model
from lsp_server.model.modules import module_path

NAMESPACE = (
    ": net.UNet/down.2: net.Block/down.2.norm: torch.nn.GroupNorm/group_norm_2: aten.group_norm.default"
)


@pytest.mark.parametrize(
    ("name", "output", "metadata", "expected"),
    [
        ("/encoder/layer.0/attention/MatMul", "y", {}, ("encoder", "layer.0", "attention")),
        ("/Add", "/inner/Add_output_0", {}, ()),
        ("Add_12", "onnx::Add_3", {}, ()),
        ("Fused_0", "/block/Add_output_0", {}, ("block",)),
        ("model/dense/MatMul;model/dense/BiasAdd", "y", {}, ("model", "dense")),
        ("node_3", "y", {"namespace": NAMESPACE}, ("down.2", "norm")),
        ("node_3", "y", {"pkg.torch.onnx.name_scopes": "['', 'm', 'm.fc.0', 'linear']"}, ("m", "fc.0")),
        ("node_3", "y", {"pkg.torch.onnx.name_scopes": "['', 'mlp', 'mlp.0', 'linear']"}, ("mlp", "mlp.0")),
        ("node_3", "y", {"pkg.torch.onnx.name_scopes": "['', 'add']"}, ()),
        ("node_3", "y", {"namespace": "_empty_nn_module_stack_from_metadata_hook: hook/add: aten.add"}, ()),
    ],
)
def test_module_path(name, output, metadata, expected):
    node = helper.make_node("Add", [], [output], name)
    helper.set_metadata_props(node, metadata)
    model = Model(helper.make_model(helper.make_graph([node], "g", [], [])))
    assert module_path(model.main.nodes[0]) == expected
