"""Makes a graph from a seed: one or two samples at some opset, changed at random."""

import copy
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from lsp_server.rewrite.editor.names import nested_nodes
from tests.random_graphs.changes import change, change_attribute, move_to_opset, signature_of
from tests.random_graphs.samples import samples

FIRST_OPSET = 7


class Trial(NamedTuple):
    proto: onnx.ModelProto
    feed: dict[str, np.ndarray]
    sizes: dict[str, int]
    """What the feed makes of each named dim."""


def trials(seed, newest_opsets):
    """One graph in two forms.

    The first has fixed sizes and stores whatever may be a parameter, so the file shows why it fails. The
    second names some axes and feeds some parameters, so it can only be judged when it runs.
    """
    random = Random(seed)
    draft = _draft(random, newest_opsets)
    for _ in range(random.choice((0, 1, 1, 1, 1, 2, 2, 3))):
        change(draft, random)
    for _ in range(random.randint(2, 5) if random.random() < 0.25 else 0):
        change_attribute(draft, draft.nodes[-1], random)
    read = {name for node in nested_nodes(draft.nodes) for name in node.input}
    draft.arrays = {name: array for name, array in draft.arrays.items() if name in read}
    draft.outputs = [name for node in draft.nodes for name in node.output if name and name not in read]
    if random.random() < 0.1:
        _put_in_branch(draft)
    firsts = {node.input[0] for node in nested_nodes(draft.nodes) if node.input}
    data = {name for name, array in draft.arrays.items() if _is_data(array, name in firsts)}
    loose = data | {name for name in draft.arrays if random.random() < 0.25}
    return trial_of(draft, data, lambda: False), trial_of(draft, loose, lambda: random.random() < 0.4)


@cache
def _weights():
    """An operator with more inputs and attributes has more ways to go wrong, so it is drawn more often."""
    nodes = [(drafts[0], drafts[0].nodes[-1]) for drafts in samples().values()]
    signatures = [signature_of(draft, node) for draft, node in nodes]
    return [min(len(each.inputs) + len(each.attributes), 8) if each else 3 for each in signatures]


def _sample(random, newest_opsets):
    while True:
        draft = copy.deepcopy(random.choice(random.choices(list(samples().values()), _weights())[0]))
        if draft.opsets.keys() - newest_opsets.keys():
            continue
        move_to_opset(draft, random.randint(FIRST_OPSET, newest_opsets[""]))
        if all(opset <= newest_opsets[domain] for domain, opset in draft.opsets.items()):
            return draft


def _draft(random, newest_opsets):
    draft = _sample(random, newest_opsets)
    for _ in range(8 if draft.result is not None and random.random() < 0.3 else 0):
        second = _sample(random, newest_opsets)
        move_to_opset(second, draft.opsets.get("", FIRST_OPSET))
        taken = second.arrays.get(next(iter(second.nodes[0].input), ""))
        if second.opsets != draft.opsets or taken is None or second.result is None:
            continue
        if (taken.dtype, taken.ndim) == (draft.result.dtype, draft.result.ndim) and _is_data(taken, True):
            return _chained(draft, second)
    return draft


def _chained(draft, second):
    (node,) = second.nodes
    if any(attribute.HasField("g") for attribute in node.attribute):
        return draft
    node.input[:] = [draft.nodes[0].output[0], *(name and f"next_{name}" for name in node.input[1:])]
    node.output[:] = [name and f"next_{name}" for name in node.output]
    draft.nodes.append(node)
    draft.arrays |= {f"next_{name}": array for name, array in second.arrays.items()}
    return draft


def _put_in_branch(draft):
    body = helper.make_graph(draft.nodes, "body", [], [onnx.ValueInfoProto(name=n) for n in draft.outputs])
    draft.outputs = [f"chosen_{name}" for name in draft.outputs]
    draft.nodes = [helper.make_node("If", ["choice"], draft.outputs, then_branch=body, else_branch=body)]
    draft.arrays["choice"] = np.array(True)
    draft.opsets.setdefault("", 13)


def _is_data(array, is_first_input):
    """Whether a node's fate is unlikely to depend on its values."""
    if array.dtype.kind in "iu":
        return is_first_input and array.ndim > 1
    return array.ndim > 1 or (is_first_input and array.ndim > 0)


def trial_of(draft, fed, is_named):
    graph, sizes = onnx.GraphProto(name="random", node=draft.nodes), {}
    for name, array in draft.arrays.items():
        if name not in fed:
            graph.initializer.append(numpy_helper.from_array(array, name))
            continue
        # The engine's errors and shapes do not speak of dynamic axes that turn out to be empty.
        dims = [
            f"n{len(sizes) + axis}" if size and is_named() else size for axis, size in enumerate(array.shape)
        ]
        sizes |= {f"n{len(sizes) + axis}": size for axis, size in enumerate(array.shape)}
        dtype = TensorProto.STRING if array.dtype == object else helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(helper.make_tensor_value_info(name, dtype, dims))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in draft.outputs)
    imports = [helper.make_opsetid(*entry) for entry in draft.opsets.items()]
    proto = onnx.ModelProto(ir_version=8, graph=graph, opset_import=imports)
    return Trial(proto, {name: draft.arrays[name] for name in draft.arrays if name in fed}, sizes)
