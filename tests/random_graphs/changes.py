"""Random changes to a graph. They know the operators' signatures, and nothing of what makes a node valid."""

from functools import cache

import numpy as np
from onnx import AttributeProto, helper

from lsp_server.operators.signatures import standard_signature
from lsp_server.rewrite.editor.names import nested_nodes
from tests.random_graphs.samples import samples

_INTEGERS = (-3, -2, -1, -1, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 7)
_FLOATS = (-1.0, 0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0)
_SIZES = (0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 8)
_DTYPES = ("float32", "float64", "float16", "int64", "int32", "int8", "uint8", "bool")


def signature_of(draft, node):
    return standard_signature(node.domain, node.op_type, draft.opsets.get(node.domain, 1))


def move_to_opset(draft, opset):
    """Spells the nodes for another opset, where inputs and attributes have changed places."""
    olds = [(node, signature_of(draft, node)) for node in nested_nodes(draft.nodes) if not node.domain]
    if not all(old and standard_signature("", node.op_type, opset) for node, old in olds):
        return
    draft.opsets[""] = opset
    for node, old in olds:
        new = signature_of(draft, node)
        if new.since == old.since or any(entry.option == "variadic" for entry in new.inputs + old.inputs):
            continue
        names, attributes = [entry.name.lower() for entry in new.inputs], list(node.attribute)
        given = dict(zip((entry.name.lower() for entry in old.inputs), node.input, strict=False))
        if len(old.inputs) == len(new.inputs):
            given = dict(zip(names, node.input, strict=False))
        for name, source in given.items():
            if name in new.attributes and source in draft.arrays and draft.arrays[source].size:
                values, kind = draft.arrays[source].ravel().tolist(), new.attributes[name].kind
                attributes.append(_attribute(name, kind, values))
        for attribute in attributes:
            if attribute.name in names and attribute.name not in given:
                given[attribute.name] = source = f"{node.output[0]}_{attribute.name}"
                array = np.array(helper.get_attribute_value(attribute))
                draft.arrays[source] = array.astype("float32") if array.dtype.kind == "f" else array
        node.input[:] = [given.get(name, "") for name in names]
        while node.input and not node.input[-1]:
            node.input.pop()
        _set_attributes(node, [attribute for attribute in attributes if attribute.name in new.attributes])
        del node.output[len(new.outputs) :]


def change(draft, random):
    """Makes one change, which may or may not break the graph."""
    node = random.choice(list(nested_nodes(draft.nodes)))
    name = random.choice(list(draft.arrays)) if draft.arrays else None
    kind = random.choices(("array", "attribute", "wiring", "axis", "dtype"), (8, 8, 1, 2, 1))[0]
    if kind == "array" and name:
        draft.arrays[name] = random.choice((_resized, _with_other_rank, _with_other_value))(
            draft.arrays[name], random
        )
    elif kind == "attribute":
        change_attribute(draft, node, random)
    elif kind == "wiring":
        _change_wiring(draft, node, random)
    elif kind == "axis" and name and draft.arrays[name].ndim:
        old, new = random.choice(draft.arrays[name].shape), random.choice(_SIZES)
        for other, array in draft.arrays.items():
            draft.arrays[other] = _filled(array, [new if size == old else size for size in array.shape])
    elif kind == "dtype" and name and (old := draft.arrays[name].dtype).kind != "O":
        new, is_for_all = random.choice(_DTYPES), random.random() < 0.7
        for other, array in draft.arrays.items():
            if other == name or (is_for_all and array.dtype == old):
                with np.errstate(all="ignore"):
                    draft.arrays[other] = array.astype(new)


def _filled(array, shape):
    return np.resize(
        array if array.size else np.array("a" if array.dtype == object else 1, array.dtype), shape
    )


def _resized(array, random):
    shape = list(array.shape) or [1]
    shape[random.randrange(len(shape))] = random.choice(_SIZES)
    return _filled(array, shape)


def _with_other_rank(array, random):
    shape = list(array.shape)
    if shape and random.random() < 0.5:
        del shape[random.randrange(len(shape))]
    else:
        shape.insert(random.randint(0, len(shape)), random.choice((1, 1, 2)))
    return _filled(array, shape)


def _with_other_value(array, random):
    if not array.size or array.dtype.kind not in "if":
        return _resized(array, random)
    changed = array.copy()
    changed.flat[random.randrange(array.size)] = random.choice(
        _INTEGERS if array.dtype.kind == "i" else _FLOATS
    )
    return changed


def _change_wiring(draft, node, random):
    choice = random.randrange(4)
    if choice == 0 and node.input:
        node.input[random.randrange(len(node.input))] = ""
    elif choice == 1 and node.input:
        node.input.pop()
    elif choice == 2:
        node.input.append(random.choice(["", *draft.arrays]))
    else:
        node.output.append(f"{node.output[0]}_{len(node.output)}")


@cache
def _seen_attributes():
    """Every value that a sample gives to an attribute, by its name and kind."""
    seen = {}
    for drafts in samples().values():
        for attribute in (attribute for draft in drafts for attribute in draft.nodes[-1].attribute):
            seen.setdefault((attribute.name, attribute.type), {})[attribute.SerializeToString()] = attribute
    return {key: list(values.values()) for key, values in seen.items()}


def change_attribute(draft, node, random):
    own = {attribute.name: attribute for attribute in node.attribute}
    kinds = {name: attribute.type for name, attribute in own.items()}
    if (signature := signature_of(draft, node)) and (not own or random.random() < 0.6):
        kinds = {name: attribute.kind for name, attribute in signature.attributes.items()}
    if not (names := [name for name, kind in kinds.items() if kind != AttributeProto.GRAPH]):
        return
    name = random.choice(names)
    old = own.pop(name, None)
    if old is None or random.random() < 0.9:
        own[name] = _other_value(name, kinds[name], old, random)
    _set_attributes(node, filter(None, own.values()))


def _other_value(name, kind, old, random):
    seen = _seen_attributes().get((name, kind))
    if kind in (AttributeProto.INT, AttributeProto.FLOAT) and (not seen or random.random() < 0.7):
        return _attribute(name, kind, [random.choice(_INTEGERS if kind == AttributeProto.INT else _FLOATS)])
    if kind not in (AttributeProto.INTS, AttributeProto.FLOATS):
        return random.choice(seen) if seen else old
    start = old or (seen and random.choice(seen))
    values = list(helper.get_attribute_value(start)) if start else []
    number = random.choice(_INTEGERS if kind == AttributeProto.INTS else _FLOATS)
    if (choice := random.randrange(5)) == 0 or not values:
        values.append(number)
    elif choice == 1 and len(values) > 1:
        values.pop()
    elif old or choice == 2:
        values[random.randrange(len(values))] = number
    return _attribute(name, kind, values)


def _attribute(name, kind, values):
    values = list(map(float if kind in (AttributeProto.FLOAT, AttributeProto.FLOATS) else int, values))
    return helper.make_attribute(
        name, values[0] if kind in (AttributeProto.INT, AttributeProto.FLOAT) else values
    )


def _set_attributes(node, attributes):
    copies = [AttributeProto.FromString(attribute.SerializeToString()) for attribute in attributes]
    del node.attribute[:]
    node.attribute.extend(copies)
