"""Longer random graphs, of the kind that exporters write and that `simplify` has something to do in."""

from random import Random

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from tests.random_graphs.changes import move_to_opset
from tests.random_graphs.generator import Trial
from tests.random_graphs.samples import Draft

NUMBERS = (0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 2.5, -2.5, 3.0, 0.1, 300.0, -7.0)
_DTYPES = ("float32", "float32", "float64", "float16", "int64", "int32", "int8", "uint8", "bool")
_ENDLESS = 2**63 - 1


def program(seed):
    """One graph, with feeds of several sizes. Some make an axis empty, or axes of one name differ."""
    random = Random(seed)
    builder = _Builder(random)
    for _ in range(random.randint(3, 14)):
        builder.step()
    draft = builder.draft
    move_to_opset(draft, builder.opset)
    graph = onnx.GraphProto(name="program", node=draft.nodes)
    for name, array in draft.arrays.items():
        if random.random() < 0.3:
            graph.node.insert(
                0, helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))
            )
        else:
            graph.initializer.append(numpy_helper.from_array(array, name))
    graph.input.extend(helper.make_tensor_value_info(name, 1, dims) for name, dims in builder.inputs.items())
    read = {name for node in draft.nodes for name in node.input}
    made = [name for node in draft.nodes for name in node.output]
    graph.output.extend(onnx.ValueInfoProto(name=n) for n in made if n not in read or random.random() < 0.05)
    proto = onnx.ModelProto(
        ir_version=8, graph=graph, opset_import=[helper.make_opsetid("", draft.opsets[""])]
    )
    feeds = [builder.feed(sizes) for sizes in (builder.sizes, {"n": 5, "m": 4}, {"n": 1, "m": 1})]
    feeds += [builder.feed({**builder.sizes, name: 0}) for name in "nm"]
    feeds.append(feeds[0] | {"z": builder.feed({**builder.sizes, "n": 1})["z"]})
    return [Trial(proto, feed, {}) for feed in feeds]


class _Builder:
    """Runs each node as it is added, at one size, so that the next one can be made to fit."""

    def __init__(self, random):
        self.random = random
        self.draft = Draft([], {}, {"": 18})
        self.opset = random.choice((9, 10, 11, 12, 13, 21)) if random.random() < 0.3 else 18
        self.sizes = {"n": random.choice((2, 3)), "m": random.choice((2, 3, 6))}
        dims = [random.choice(("n", "n", 2)), *random.choices(("m", 1, 2, 3, 4), k=random.randint(1, 3))]
        self.inputs = {"x": dims, "z": dims}
        self.values = self.feed(self.sizes)
        self.pool = ["z", "x"]
        if random.random() < 0.2:
            self.pool.append(self.stored(self.numbers(self.values["x"].shape), "float32"))

    def feed(self, sizes):
        return {name: self.numbers([sizes.get(d, d) for d in dims]) for name, dims in self.inputs.items()}

    def numbers(self, shape):
        return np.array(self.random.choices(NUMBERS, k=int(np.prod(shape))), "float32").reshape(shape)

    def stored(self, values, dtype="int64"):
        name = f"c{len(self.values)}"
        self.values[name] = self.draft.arrays[name] = np.asarray(values).astype(dtype)
        return name

    def op(self, op_type, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.stored(each) for each in inputs]
        node = helper.make_node(op_type, names, [name := f"t{len(self.values)}"], **attributes)
        graph = onnx.GraphProto(node=[node], output=[onnx.ValueInfoProto(name=name)])
        (result,) = ReferenceEvaluator(graph, opsets={"": 18}).run(None, self.values)
        self.values[name] = np.asarray(result)
        self.draft.nodes.append(node)
        return name

    def step(self):
        """Operators tend to come in runs, since chains are the point."""
        random, count = self.random, len(self.draft.nodes)
        self.kind = random.choice(_STEPS) if count == 0 or random.random() < 0.7 else self.kind
        x = self.pool[-1] if random.random() < 0.75 else random.choice(self.pool)
        try:
            with np.errstate(all="ignore"):
                result = self.kind(self, random, x, self.values[x])
        except Exception:  # noqa: BLE001
            result = None
        if result is not None and 0 < self.values[result].size < 5000 and self.values[result].ndim < 6:
            self.pool.append(result)
        else:
            del self.draft.nodes[count:]

    def size(self, number):
        """A list of that one number: stored, or taken from some tensor that has it at this size."""
        random = self.random
        axes = [(name, axis) for name in self.pool for axis in range(self.values[name].ndim)]
        if not axes or number < 0 or random.random() < 0.3:
            return self.stored([number])
        alike = [(name, axis) for name, axis in axes if self.values[name].shape[axis] == number]
        name, axis = random.choice(alike or axes)
        shape, found = self.op("Shape", name), self.values[name].shape[axis]
        if random.random() < 0.5:
            size = self.op("Unsqueeze", self.op("Gather", shape, axis), [0])
        else:
            size = self.op("Slice", shape, [axis], [axis + 1])
        if number == found:
            return size
        if number % found == 0:
            return self.op("Mul", size, [number // found])
        return (
            self.op("Div", size, [found // number])
            if found % number == 0
            else self.op("Sub", size, [found - number])
        )

    def sizes_of(self, numbers):
        if self.random.random() < 0.3:
            return self.stored(numbers)
        return self.op("Concat", *(self.size(n) if n else self.stored([0]) for n in numbers), axis=0)

    def like(self, array, number=None):
        """A constant that broadcasts against the array, and may widen it."""
        shape = [self.random.choice((1, 1, size)) for size in array.shape][
            self.random.randint(0, array.ndim) :
        ]
        shape = [1, *shape] if self.random.random() < 0.1 else shape
        return self.stored(self.numbers(shape) if number is None else np.full(shape, number), array.dtype)


def _reshape(b, random, x, array):
    shape, axis = list(array.shape), random.randrange(array.ndim)
    match random.randrange(5):
        case 0:
            shape[axis : axis + 2] = [int(np.prod(shape[axis : axis + 2]))]
        case 1:
            shape.insert(axis, 1)
        case 2 if shape[axis] % 2 == 0:
            shape[axis : axis + 1] = [shape[axis] // 2, 2]
        case 3:
            random.shuffle(shape)
    allows_zero = random.random() < 0.3
    for place, size in enumerate(shape):
        if not allows_zero and array.shape[place : place + 1] == (size,) and random.random() < 0.3:
            shape[place] = 0
    if random.random() < 0.4:
        shape[random.randrange(len(shape))] = -1
    return b.op("Reshape", x, b.sizes_of(shape), **({"allowzero": 1} if allows_zero else {}))


def _axes(b, random, x, array):
    ones = [axis for axis, size in enumerate(array.shape) if size == 1]
    if ones and random.random() < 0.5:
        return b.op("Squeeze", x, [random.choice(ones)])
    if random.random() < 0.2:
        return b.op("Flatten", x, axis=random.randint(0, array.ndim))
    return b.op("Unsqueeze", x, [random.randint(-array.ndim - 1 if b.opset > 10 else 0, array.ndim)])


def _transpose(b, random, x, array):
    return b.op("Transpose", x, perm=random.sample(range(array.ndim), array.ndim))


def _slice(b, random, x, array):
    axis = random.randrange(-array.ndim, array.ndim)
    end = random.choice((1, 2, 3, -1, _ENDLESS, _ENDLESS, array.shape[axis]))
    if random.random() < 0.15:
        return b.op("Slice", x, [-1], [-_ENDLESS], [axis], [-1])
    steps = [[random.choice((1, 1, 2))]] if random.random() < 0.5 else []
    ends = b.size(end) if end == array.shape[axis] else [end]
    return b.op("Slice", x, [random.choice((0, 0, 1, -2))], ends, [axis], *steps)


def _cast(b, random, x, array):
    """A float that an integer cannot hold has no defined result, so it is made small and positive first."""
    dtype = np.dtype(random.choice(_DTYPES))
    if array.dtype.kind == "f" and dtype.kind in "iu":
        x = b.op("Min", b.op("Abs", x), b.stored(100, array.dtype))
    return b.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


def _arithmetic(b, random, x, array):
    if array.dtype == bool:
        return b.op(random.choice(("And", "Or", "Xor")), x, b.like(array, random.choice((0, 1))))
    op_type = random.choice(("Add", "Sub", "Mul", "Div"))
    other = b.like(array, random.choice((1, 2, -3) if op_type == "Div" else (0, -0.0, 1, None)))
    if op_type != "Div" and random.random() < 0.4:
        other = random.choice([name for name in b.pool if b.values[name].dtype == array.dtype])
    return b.op(op_type, *((x, other) if op_type == "Div" else random.sample((x, other), 2)))


def _unary(b, random, x, array):
    return b.op("Not" if array.dtype == bool else random.choice(("Neg", "Neg", "Relu", "Identity", "Abs")), x)


def _stretch(b, random, x, array):
    if random.random() < 0.3:
        return b.op("Tile", x, [random.choice((1, 1, 1, 2)) for _ in array.shape])
    shape = [random.choice((size, size, 1, 2 if size == 1 else size)) for size in array.shape]
    return b.op("Expand", x, b.sizes_of(shape))


def _join(b, random, x, array):
    others = [name for name in b.pool if b.values[name].dtype == array.dtype]
    return b.op(
        "Concat", x, *random.choices([x, *others], k=random.randint(0, 2)), axis=random.choice((0, -1))
    )


def _pad(b, random, x, array):
    pads = [random.choice((0, 0, 0, 0, 1)) for _ in range(2 * array.ndim)]
    return b.op("Pad", x, b.sizes_of(pads))


def _where(b, random, x, array):
    condition = b.like(array.astype(bool), random.choice((0, 1, None)))
    if random.random() < 0.5:
        condition = b.op("Not", b.op("Less", x, b.like(array)))
    # onnxruntime's Where turns -0.0 into 0.0, which the specification does not.
    x = b.op("Abs", x)
    return b.op("Where", condition, *random.sample((x, b.like(array, 2)), 2))


def _layer(b, random, x, array):
    def weights(*shape):
        return b.stored(b.numbers(shape) / 4, array.dtype)

    if array.dtype != np.float32:
        return None
    width, bias = random.choice((1, 2, 3)), random.random() < 0.6
    if array.ndim == 2 and random.random() < 0.7:
        swapped = random.randrange(2)
        weight = weights(*(array.shape[1], width)[:: -1 if swapped else 1])
        factors = {name: 0.5 for name in ("alpha", "beta") if random.random() < 0.2}
        y = b.op("Gemm", x, weight, *[weights(width)][:bias], transB=swapped, **factors)
    elif array.ndim > 2 and random.random() < 0.7:
        kernel = [random.choice((1, 2)) for _ in array.shape[2:]]
        if random.random() < 0.4:
            pads = [n for _ in range(2) for n in (0, 0, *(random.randrange(2) for _ in kernel))]
            x = b.op("Pad", x, pads, *[b.stored(random.choice((0, 0, 1)), "float32")][: random.randrange(2)])
        op_type, channels = random.choice((("Conv", 1), ("Conv", 1), ("ConvTranspose", -1)))
        weight = weights(*(width, array.shape[1])[::channels], *kernel)
        y = b.op(op_type, x, weight, *[weights(width)][:bias])
    else:
        y = b.op("MatMul", x, weights(array.shape[-1], width))
    for _ in range(random.randrange(3)):
        if random.random() < 0.3 and b.values[y].ndim > 1:
            count = b.values[y].shape[1]
            statistics = [weights(count), weights(count), weights(count), b.stored([2] * count, "float32")]
            y = b.op("BatchNormalization", y, *statistics)
        else:
            y = b.op(random.choice(("Add", "Mul")), y, b.like(b.values[y], random.choice((0, None, None))))
    return y


def _branch(b, random, x, array):
    def branch(op_type, name):
        nodes = [
            helper.make_node("Identity", [x], [f"{name}_in"]),
            helper.make_node(op_type, [f"{name}_in"], [name]),
        ]
        return helper.make_graph(nodes, name, [], [onnx.ValueInfoProto(name=name)])

    condition = b.op(
        random.choice(("Equal", "Greater")), b.size(array.shape[0]), b.size(random.choice(array.shape))
    )
    return b.op("If", condition, then_branch=branch("Neg", "p"), else_branch=branch("Identity", "q"))


def _repeat(b, random, x, array):
    node = random.choice([node for node in b.draft.nodes if node.output[0] in b.pool])
    return b.op(
        node.op_type, *node.input, **{each.name: helper.get_attribute_value(each) for each in node.attribute}
    )


def _measure(b, random, x, array):
    b.sizes_of([random.choice(array.shape) for _ in range(random.randint(1, 4))])
    b.op("Size", x)
    return x


_STEPS = (_reshape, _reshape, _axes, _transpose, _slice, _cast, _arithmetic, _unary, _stretch, _join, _pad)
_STEPS += (_where, _layer, _branch, _repeat, _measure)
