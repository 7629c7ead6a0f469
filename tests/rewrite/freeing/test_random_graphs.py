"""Seeded graphs of fixed sizes, whose nodes pick their axes blindly and so often mix the batch.

`python -m tests.rewrite.freeing.test_random_graphs COUNT` tries more of them.
"""

import math
import random
import sys
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.model.saving import inlined
from lsp_server.operations.fixing import fix_all
from tests.rewrite.freeing.judge import assert_rows_agree, freed
from tests.rewrite.oracle import document_for


class Builder:
    def __init__(self, seed, example):
        self.chance, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.shapes = {"x": [example, *(self.chance.choice([1, 2, 3, 4]) for _ in range(seed % 3 + 1))]}
        self.nodes, self.stored, self.last = [], [], "x"
        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        for _ in range(self.chance.randint(2, 7)):
            x = self.last if self.chance.random() < 0.85 else self.chance.choice(list(self.shapes))
            shape = self.shapes[x]
            step = self.add_reshape if self.chance.random() < 0.3 else self.chance.choice(steps)
            made = step(x, shape, self.chance.randrange(len(shape)))
            result = self.model(made, None).graph.output[0].type.tensor_type.shape.dim if made else ()
            if 0 < len(result) < 6:
                self.shapes[made], self.last = [dim.dim_value for dim in result], made

    def model(self, output, dims):
        entries = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in (("x", dims or self.shapes["x"]), (output, None))
        )
        needed, nodes = {output}, []
        for node in reversed(self.nodes):
            if needed & set(node.output):
                nodes.insert(0, node)
                needed |= set(node.input)
        stored = [tensor for tensor in self.stored if tensor.name in needed]
        graph = helper.make_graph(nodes, "net", [next(entries)], [next(entries)], stored)
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
        inferred = onnx.shape_inference.infer_shapes(model, data_prop=True)
        if dims:
            model.graph.output[0].type.tensor_type.shape.dim.extend(
                onnx.TensorShapeProto.Dimension() for _ in self.shapes[output]
            )
        return model if dims else inferred

    def node(self, op_type, *inputs, outputs=1, **attributes):
        names = [each if isinstance(each, str) else self.store(np.asarray(each)) for each in inputs]
        made = [f"t{len(self.nodes)}_{slot}" for slot in range(outputs)]
        self.nodes.append(helper.make_node(op_type, names, made, **attributes))
        return made[0] if op_type == "TopK" else self.chance.choice(made)

    def store(self, array):
        self.stored.append(numpy_helper.from_array(array, f"c{len(self.stored)}"))
        return self.stored[-1].name

    def weight(self, shape):
        """Half of them are the same along one axis, as a folded Expand is."""
        array = self.numbers.standard_normal(shape).astype(np.float32)
        if shape and self.chance.random() < 0.5:
            array = np.broadcast_to(array.take([0], self.chance.randrange(len(shape))), shape).copy()
        return array

    def add_reshape(self, x, shape, axis):
        rest, target = math.prod(shape), []
        for _ in range(self.chance.randint(0, 3)):
            likely = shape[len(target) : len(target) + 1] * 2
            target.append(self.chance.choice([n for n in [1, 1, 2, 3, 4, 6, *likely] if rest % n == 0]))
            rest //= target[-1]
        target.append(rest)
        if self.chance.random() < 0.3:
            return self.node("Reshape", x, target, allowzero=1)
        target = [
            0 if shape[i : i + 1] == [n] and self.chance.random() < 0.3 else n for i, n in enumerate(target)
        ]
        if self.chance.random() < 0.4:
            target[axis % len(target)] = -1
        return self.node("Reshape", x, target)

    def add_reshape_like(self, x, shape, axis):
        alike = [name for name, other in self.shapes.items() if math.prod(other) == math.prod(shape)]
        return self.node("Reshape", x, self.node("Shape", self.chance.choice(alike)))

    def add_reshape_by_sizes(self, x, shape, axis):
        kept = self.node("Shape", x, end=axis + 1)
        return self.node("Reshape", x, self.node("Concat", kept, [math.prod(shape[axis + 1 :])], axis=0))

    def add_scale_by_size(self, x, shape, axis):
        size = self.node("Gather", self.node("Shape", x), axis)
        return self.node("Mul", x, self.node("Cast", size, to=TensorProto.FLOAT))

    def add_transpose(self, x, shape, axis):
        return self.node("Transpose", x, perm=self.chance.sample(range(len(shape)), len(shape)))

    def add_ones(self, x, shape, axis):
        if shape[axis] == 1 and self.chance.random() < 0.7:
            return self.node("Squeeze", x, *self.chance.choice([[[axis]], []]))
        return self.chance.choice([self.node("Unsqueeze", x, [axis]), self.node("Flatten", x, axis=axis)])

    def add_constant(self, x, shape, axis):
        sizes = [self.chance.choice([1, n, 2 if n == 1 else n]) for n in shape[axis // 2 :]]
        return self.node("Sub", x, self.weight(sizes))

    def add_other(self, x, shape, axis):
        def fits(other):
            return all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1], strict=False))

        return self.node("Mul", x, self.chance.choice([name for name, s in self.shapes.items() if fits(s)]))

    def add_combining(self, x, shape, axis):
        return self.chance.choice([
            self.node("Softmax", x, axis=axis),
            self.node("CumSum", x, axis),
            self.node("ReduceMean", x, [axis], keepdims=self.chance.randrange(2)),
            self.node("TopK", x, [1], axis=axis, outputs=2),
            self.node("LayerNormalization", x, self.weight(shape[axis:]), axis=axis, epsilon=1.0),
            self.node("Pad", x, [int(i == axis) for i in range(2 * len(shape))]),
            self.node("Trilu", x) if shape[1:] else None,
        ])  # fmt: skip

    def add_product(self, x, shape, axis):
        if len(shape) < 2:
            return self.node("MatMul", x, self.weight([shape[0], 2]))
        turned = self.node("Transpose", x, perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2])
        return self.chance.choice([
            self.node("MatMul", x, turned),
            self.node("MatMul", x, self.weight([*shape[axis:-2], shape[-1], 3])),
            self.node("MatMul", self.weight([2, shape[-2]]), x),
            self.node("Einsum", x, x, equation="...ab,...cb->...ca"),
            len(shape) == 2 and self.node("Gemm", x, self.weight([shape[1], 2]), self.weight([shape[0], 2])),
        ])  # fmt: skip

    def add_concat(self, x, shape, axis):
        other = self.weight([self.chance.choice([1, 2]) if i == axis else n for i, n in enumerate(shape)])
        return self.node("Concat", self.chance.choice([other, self.node("Neg", x)]), x, axis=axis)

    def add_cut(self, x, shape, axis):
        at = self.chance.randrange(shape[axis])
        return self.chance.choice([
            at and self.node("Split", x, [at, shape[axis] - at], axis=axis, outputs=2),
            shape[axis] % 2 == 0 and self.node("Split", x, axis=axis, num_outputs=2, outputs=2),
            self.node("Slice", x, [at], [self.chance.choice([shape[axis], 2**63 - 1])], [axis]),
            self.node("Slice", x, [0], [at + 1], [axis]),
            self.node("Slice", x, [-1], [-99], [axis], [-1]),
        ])  # fmt: skip

    def add_repeat(self, x, shape, axis):
        if self.chance.random() < 0.5:
            return self.node("Tile", x, [1 + (i == axis) for i in range(len(shape))])
        return self.node("Expand", x, [2 if n == 1 and i == axis else n for i, n in enumerate(shape)])

    def add_lookup(self, x, shape, axis):
        form = self.chance.choice([(), (1,), (2,), (1, 3), (2, 1)])
        paths = np.stack([self.numbers.integers(-n, n, form) for n in shape[: axis + 1]], -1)
        first = np.indices(shape[: axis + 1]).transpose(*range(1, axis + 2), 0)
        best = self.node("ArgMax", x, axis=axis)
        return self.chance.choice([
            self.node("Gather", x, paths[..., -1], axis=axis),
            self.node("Gather", x, best, axis=axis),
            self.node("GatherElements", x, best, axis=axis),
            self.node("GatherND", x, paths),
            self.node("GatherND", x, first),
            self.node("ScatterND", self.weight(shape), first, x),
            self.node("ScatterND", x, paths.reshape(-1, axis + 1)[:1], self.weight([1, *shape[axis + 1 :]])),
        ])  # fmt: skip


def outcome(seed):
    """Even seeds take `edit`, and odd ones the fix. Some declare the second axis dynamic as well."""
    example = 2 if seed % 5 == 0 else 1
    builder = Builder(seed, example)
    _, second, *rest = builder.shapes["x"]
    if builder.last == "x":
        return "empty"
    if seed % 2:
        before = builder.model(builder.last, ["batch", second, *rest])
        fixed = fix_all(document := document_for(before), unsafe=True)
        after = inlined(fixed.document.model) if "baked-size" in fixed.applied else None
        # A graph that broadcasts its one row may as well have been traced with more.
        example = document.inference.needs["batch"].lowest
    else:
        before = builder.model(builder.last, [example, "seq" if seed % 4 else second, *rest])
        try:
            after = freed(before)
        except OnnxLspError as refusal:
            assert str(refusal).startswith("Cannot free 'batch': "), refusal
            after = None
    if after:
        assert_rows_agree(before, after, example, (1, 2, 3), seq=second)
    return "freed" if after else "left"


@pytest.mark.parametrize("start", range(0, 400, 100))
def test_what_is_freed_is_right(start):
    outcomes = Counter(map(outcome, range(start, start + 100)))
    assert min(outcomes["freed"], outcomes["left"]) > 20


if __name__ == "__main__":
    print(Counter(map(outcome, range(int(sys.argv[1])))))
