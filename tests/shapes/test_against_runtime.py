"""The engine's shapes and errors, judged by running the models."""

import random

import numpy as np
import onnx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from onnx import numpy_helper

from lsp_server.model.index import Model
from lsp_server.shapes import infer
from tests.shapes.networks import NETWORKS
from tests.shapes.oracle import build, errors_of, run, unresolved_tensors


@pytest.mark.parametrize("name", NETWORKS)
def test_every_tensor_of_a_working_network_is_resolved(name):
    proto, all_sizes = NETWORKS[name]
    assert not infer(Model(proto)).findings
    for sizes in all_sizes:
        tensors = run(proto, sizes)
        assert isinstance(tensors, dict), tensors
        assert unresolved_tensors(proto, sizes, tensors) == []


def _mutants(proto, generator):
    for index, weight in enumerate(proto.graph.initializer):
        for axis in range(len(weight.dims) if weight.name.startswith("w_") else 0):
            array = numpy_helper.to_array(weight)
            widened = np.concatenate([array, array.take([0] * generator.randint(1, 3), axis)], axis)
            mutant = onnx.ModelProto.FromString(proto.SerializeToString())
            mutant.graph.initializer[index].CopyFrom(numpy_helper.from_array(widened, weight.name))
            yield f"axis {axis} of {weight.name}", mutant


def test_a_widened_weight_gets_an_error_exactly_when_the_model_fails():
    generator = random.Random(3)
    failing, missed, false_alarms = 0, [], []
    for name, (proto, all_sizes) in NETWORKS.items():
        for change, mutant in _mutants(proto, generator):
            fails, errors = not isinstance(run(mutant, all_sizes[0]), dict), errors_of(infer(Model(mutant)))
            failing += fails
            if fails != bool(errors):
                (missed if fails else false_alarms).append((name, change, errors))
    assert not false_alarms
    assert failing > 100
    assert len(missed) <= 0.03 * failing, missed


_BOUNDS = st.sampled_from([0, 1, 2, 5, -1, -2, -6, 2**63 - 1, -(2**63)])
_SMALL = st.integers(1, 3)


def _ints(*numbers):
    return f"Constant <value_ints = {list(numbers)}> ()"


def _node_pair(setup, node):
    return lambda x, y: f"{y}_c = {setup}\n {y} = " + node.format(x=x, c=f"{y}_c")


def _sliced(start, end, step):
    return lambda x, y: (
        f"{y}_s = {_ints(start)}\n {y}_e = {_ints(end)}\n {y}_t = {_ints(step)}\n"
        f"{y} = Slice ({x}, {y}_s, {y}_e, last, {y}_t)"
    )


def _pooled(op_type, kernel, stride, pad, ceil_mode):
    attributes = (
        f"kernel_shape = [{kernel + pad}], strides = [{stride}], pads = [{pad}, 0], ceil_mode = {ceil_mode}"
    )
    # The leading Conv keeps the input as long as the window, which is where a pool is defined.
    return lambda x, y: (
        f"{y}_w = Constant <value = float[1, 1, {kernel}] {{{', '.join('1' * kernel)}}}> ()\n"
        f"{y}_c = Conv ({x}, {y}_w)\n {y} = {op_type} <{attributes}> ({x})"
    )


def _computed(op_type, number, use):
    """Slices, pads or tiles by a number that is computed from the other input's length."""
    return lambda x, y: f"{y}_k = {_ints(number)}\n {y}_n = {op_type} (m, {y}_k)\n" + use.format(x=x, y=y)


_USES = [
    "{y} = Slice ({x}, {y}_n, end, last)",
    "{y} = Slice ({x}, zero, {y}_n, last)",
    "{y}_p = Concat <axis = 0> (zero, {y}_n)\n {y} = Pad ({x}, {y}_p, , last)",
]
_STEPS = st.one_of(
    st.builds(_sliced, _BOUNDS, _BOUNDS, st.sampled_from([1, 1, 2, 3, -1, -2])),
    st.builds(
        _pooled,
        st.sampled_from(["MaxPool", "AveragePool"]),
        _SMALL,
        _SMALL,
        st.integers(0, 1),
        st.integers(0, 1),
    ),
    st.builds(
        _computed,
        st.sampled_from(["Add", "Sub", "Mul", "Div", "Mod", "Min"]),
        st.sampled_from([-2, -1, 2, 3]),
        st.sampled_from(_USES),
    ),
    st.builds(lambda n: _node_pair(_ints(1, 1, n), "Tile ({x}, {c})"), _SMALL),
    st.builds(
        lambda s: _node_pair(f"Constant <value_floats = [1.0, 1.0, {s}]> ()", "Resize ({x}, , {c})"),
        st.sampled_from([0.5, 0.7, 1.5, 2.0]),
    ),
    st.just(lambda x, y: f"{y} = Concat <axis = 2> ({x}, other)"),
    st.just(lambda x, y: f"{y}_h, {y} = Split <axis = 2, num_outputs = 2> ({x})"),
    st.just(lambda x, y: f"{y}_s = Slice (x, zero, m, last)\n {y} = Concat <axis = 2> ({x}, {y}_s)"),
)


@settings(max_examples=300)
@given(st.lists(_STEPS, min_size=1, max_size=4), st.integers(0, 12), st.integers(0, 6))
def test_symbolic_sizes_match_a_run_at_any_size(steps, n, m):
    nodes = "\n".join(step(f"t{index}", f"t{index + 1}") for index, step in enumerate(steps))
    proto = build(f"""
        net (float[1, 1, n] x, float[1, 1, m] other) => (float[1, 1, ?] t{len(steps)})
        <int64[1] zero = {{0}}, int64[1] last = {{2}}, int64[1] end = {{{2**63 - 1}}}>
        {{ t0 = Identity (x)  m = Shape <start = 2> (other) {nodes} }}""")
    tensors = run(proto, {"n": n, "m": m})
    assume(isinstance(tensors, dict))
    unresolved_tensors(proto, {"n": n, "m": m}, tensors)
    assert not errors_of(infer(Model(proto), {"n": n, "m": m}))


@pytest.mark.parametrize(
    "nodes",
    [
        "y = ReduceMax <keepdims = 2> (x)",
        "y = ArgMax <keepdims = -1> (x)",
        "y = AveragePool <kernel_shape = [3], strides = [2], ceil_mode = -2> (x)",
        "s = SplitToSequence <axis = 2, keepdims = 0> (x, one)  y = SequenceAt (s, one)",
    ],
)
def test_flags_are_read_as_onnxruntime_reads_them(nodes):
    proto = build(f"net (float[2, 1, 4] x) => (y) <int64 one = {{1}}> {{ {nodes} }}")
    assert unresolved_tensors(proto, {}, run(proto, {})) == []
