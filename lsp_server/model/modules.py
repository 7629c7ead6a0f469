"""The module of the original network that a node came from, as far as the exporter recorded it."""

import re
from itertools import pairwise

from lsp_server.model.graph import Node
from lsp_server.model.protos import text_of

MOST_LEVELS = 32
# What the dynamo exporter records for a node that its own passes added.
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"
_QUOTED = re.compile(r"'([^']*)'")


def module_path(node: Node) -> tuple[str, ...]:
    """Such as `("encoder", "layer.0", "attention")`, outermost first. Empty for a node of no module."""
    return (_from_metadata(node) or _from_name(node))[:MOST_LEVELS]


def _from_metadata(node: Node) -> tuple[str, ...]:
    """PyTorch's dynamo exporter lists the root, each module by its full dotted name, and the operation."""
    if not node.proto.metadata_props:
        return ()
    metadata = {entry.key: entry for entry in node.proto.metadata_props}
    if entry := metadata.get("pkg.torch.onnx.name_scopes"):
        scopes = _QUOTED.findall(text_of(entry.value))
    elif entry := metadata.get("namespace"):
        scopes = [level.partition(": ")[0] for level in text_of(entry.value).split("/")]
    else:
        return ()
    modules = list(dict.fromkeys(scope for scope in scopes[:-1] if scope not in ("", _NO_MODULE)))
    return tuple(_within(outer, module) for outer, module in pairwise(["", *modules]))


def _within(outer: str, module: str) -> str:
    """A bare index says little, so it keeps the name of its container, as in TorchScript's `mlp.0`."""
    name = module.removeprefix(f"{outer}.")
    return f"{outer.rpartition('.')[2]}.{name}" if outer and name.isdigit() else name


def _from_name(node: Node) -> tuple[str, ...]:
    """TorchScript writes `/encoder/layer.0/MatMul` and TensorFlow `model/dense/MatMul`."""
    name = node.name
    # A graph optimizer names the nodes that it makes anew, but their outputs keep the old names.
    if "/" not in name:
        name = next((value.name for value in node.outputs if value), "")
    # TensorFlow Lite joins the names of fused operations with semicolons.
    return tuple(filter(None, name.partition(";")[0].split("/")[:-1]))
