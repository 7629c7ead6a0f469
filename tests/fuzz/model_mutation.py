"""Mutates a model by its structure. Flipped bytes rarely leave one that gets as far as the rules."""

import math
from functools import cache

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, defs, helper, numpy_helper

from lsp_server.shapes.operators import RULES

_INTEGERS = [*range(-3, 9), 0, 1, 1, 2, -1, 11, 13, 16, 22, 64, 1000, 2**31, 2**62, 2**63 - 1, -(2**63)]
_FLOATS = [0.0, -0.0, 0.5, 1.0, 2.0, -1.0, 1e-30, 1e30, math.inf, -math.inf, math.nan]
# Protobuf refuses to store a string that is not UTF-8, so this one is swapped in after serializing.
_STAND_IN, _NOT_UTF8 = "<bad>", b"\xffbad\xfe"
_WORDS = ["", "a", "N", "/m/n", "a + b", "-1", "?", "é😀", '\0\n"\\', "local", "ai.onnx", _STAND_IN]
_WORDS += ["location", "offset", "length", "SAME_UPPER", "constant", "nearest", "ij,jk->ik", "...i,i->..."]


def mutate_model(data, chooser, seeds):
    donor = ModelProto.FromString(chooser.choice(seeds))
    try:
        model = ModelProto.FromString(data)
    except DecodeError:
        return donor.SerializeToString()
    for _ in range(chooser.randint(1, 3)):
        mutator = _Mutator(model, donor, chooser)
        chooser.choice(_CHANGES)(mutator)
    return model.SerializeToString().replace(_STAND_IN.encode(), _NOT_UTF8)


def messages_in(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from messages_in(inner)


@cache
def _operators():
    return sorted({(schema.domain, schema.name) for schema in defs.get_all_schemas()} | set(RULES))


class _Mutator:
    """Each `change_` method makes one change, in a graph and at a node that are picked at random."""

    def __init__(self, model, donor, chooser):
        self.model, self.donor, self.chooser, self.pick = model, donor, chooser, chooser.choice
        self.messages = list(messages_in(model))
        self.graph = self.pick([model.graph, *(each for each in self.messages if type(each) is GraphProto)])
        nodes = [each for each in self.messages if type(each) is NodeProto]
        self.node = self.pick(nodes) if nodes else self.graph.node.add()
        names = [each.name for each in (*self.graph.input, *self.graph.initializer)]
        names += [name for node in nodes for name in (*node.input, *node.output)]
        self.names = [name for name in names if isinstance(name, str)] or ["x"]

    def change_any_field(self):
        message = self.pick(self.messages)
        present = [field for field, _ in message.ListFields()]
        field = self.pick(self.pick([present, present, []]) or message.DESCRIPTOR.fields)
        content = getattr(message, field.name)
        if self.chooser.random() < 0.2:
            message.ClearField(field.name)
        elif field.message_type:
            alike = [
                each
                for each in (*self.messages, *messages_in(self.donor))
                if each.DESCRIPTOR is field.message_type
            ]
            copied = self.pick(alike).SerializeToString() if alike else b""
            (content.add() if field.is_repeated else content).ParseFromString(copied)
        elif field.is_repeated:
            at = self.chooser.randint(0, len(content))
            del content[at : at + self.pick([0, 1, 1])]
            content.insert(at, self.scalar(field))
        else:
            setattr(message, field.name, self.scalar(field))

    def change_names_everywhere(self):
        """The graph stays connected, so that odd names get as far as the passes."""
        word, chosen = self.pick([_STAND_IN, self.pick(_WORDS)]), self.pick([self.names, self.names[-1:]])
        labels = self.pick([(), ("dim_param", "doc_string", "value"), ("op_type", "domain", "overload")])
        for message in self.messages:
            for field, content in message.ListFields():
                if field.type != FieldDescriptor.TYPE_STRING:
                    continue
                if field.is_repeated and all(isinstance(name, str) for name in content):
                    content[:] = [name and word + name if name in chosen else name for name in content]
                elif isinstance(content, str) and (content in chosen or field.name in labels):
                    setattr(message, field.name, content and word + content)
        self.node.name = word

    def change_operator(self):
        self.node.domain, self.node.op_type = self.pick(_operators())
        if all(entry.domain != self.node.domain for entry in self.model.opset_import):
            self.model.opset_import.add(domain=self.node.domain, version=1)

    def change_by_adding_a_node(self):
        """The new node feeds an output, so that it is not dead."""
        result = f"t{len(self.messages)}"
        self.node = self.graph.node.add(input=self.chooser.choices(self.names, k=self.pick([1, 1, 2, 2, 3])))
        self.node.output.append(result)
        self.graph.output.add(name=result).type.tensor_type.elem_type = TensorProto.FLOAT
        self.change_operator()

    def change_attribute(self):
        is_text = isinstance(self.node.op_type, str) and isinstance(self.node.domain, str)
        is_known = is_text and defs.has(self.node.op_type, self.node.domain)
        specified = defs.get_schema(self.node.op_type, self.node.domain).attributes if is_known else {}
        kinds = [(name, int(each.type)) for name, each in specified.items()]
        kinds += [(each.name, each.type) for each in self.node.attribute if isinstance(each.name, str)]
        name, kind = self.pick(kinds or [("num_heads", AttributeProto.INT)])
        values = self.attribute_values()
        value = (
            values[kind] if kind in values and self.chooser.random() < 0.9 else self.pick([*values.values()])
        )
        for old in [each for each in self.node.attribute if each.name == name]:
            self.node.attribute.remove(old)
        empty_kind = AttributeProto.INTS if value == [] else None
        self.node.attribute.append(helper.make_attribute(name, value, attr_type=empty_kind))

    def change_input_to_constant(self):
        name = self.pick([name for name in self.node.input if isinstance(name, str)] or self.names)
        for old in [each for each in self.graph.input if each.name == name]:
            self.graph.input.remove(old)
        for old in [each for each in self.graph.initializer if each.name == name]:
            self.graph.initializer.remove(old)
        self.graph.initializer.append(self.tensor(name))

    def change_dims(self):
        entry = self.pick([*self.graph.input, *self.graph.output[:1]] or [self.graph.input.add(name="x")])
        dims = entry.type.tensor_type.shape.dim
        size = self.pick([{"dim_value": self.pick(_INTEGERS)}, {"dim_param": self.pick("abN")}, {}])
        at = self.chooser.randint(0, len(dims))
        del dims[at : at + self.pick([0, 1, 1, 1, 9])]
        for _ in range(self.pick([0, 1, 1, 1, 1, 2])):
            dims.insert(at, type(entry.type.tensor_type.shape).Dimension(**size))

    def change_opset(self):
        entry = self.pick(self.model.opset_import or [self.model.opset_import.add()])
        entry.version = self.chooser.randint(1, 29)

    def change_by_wrapping(self):
        """Moves the graph's nodes into a branch, a loop's body or a function."""
        graph = self.graph
        inputs, outputs = (
            [each.name for each in ends if isinstance(each.name, str)] for ends in (graph.input, graph.output)
        )
        body = GraphProto(name="body", node=graph.node, output=graph.output)
        match self.chooser.randrange(3):
            case 0:
                node = helper.make_node(
                    "If", [self.pick(self.names)], outputs, then_branch=body, else_branch=body
                )
            case 1:
                body.input.extend(graph.input)
                node = helper.make_node(
                    self.pick(["Loop", "Scan", "SequenceMap"]), inputs, outputs, body=body
                )
            case _:
                node = helper.make_node(self.pick("fg"), inputs, outputs, domain="local")
                imports = [*self.model.opset_import, self.model.opset_import.add(domain="local", version=1)]
                self.model.functions.append(
                    helper.make_function("local", node.op_type, inputs, outputs, body.node, imports)
                )
        del graph.node[:]
        graph.node.append(node)

    def change_by_splicing(self):
        for part in ("node", "input", "initializer", "output"):
            getattr(self.graph, part).extend(getattr(self.donor.graph, part))
        self.model.functions.extend(self.donor.functions)

    def attribute_values(self):
        count = self.chooser.randrange(6)
        return {
            AttributeProto.INT: self.pick(_INTEGERS),
            AttributeProto.INTS: self.chooser.choices(_INTEGERS, k=count),
            AttributeProto.FLOAT: self.pick(_FLOATS),
            AttributeProto.FLOATS: self.chooser.choices(_FLOATS, k=count),
            AttributeProto.STRING: self.pick(_WORDS),
            AttributeProto.STRINGS: self.chooser.choices(_WORDS, k=count),
            AttributeProto.TENSOR: self.tensor(""),
            AttributeProto.GRAPH: self.donor.graph,
        }

    def tensor(self, name):
        shape = self.pick([[], [], [0], [1], [1], [2], [2], [3], [4], [8], [2, 2], [1, 0], [1, 3], [300]])
        dtype, numbers = self.pick([(np.int64, _INTEGERS), (np.int64, _INTEGERS), (np.float32, _FLOATS)])
        array = np.array(self.chooser.choices(numbers, k=math.prod(shape)), dtype).reshape(shape)
        tensor = numpy_helper.from_array(array, name)
        if self.chooser.random() < 0.15:
            tensor.data_type = self.chooser.randrange(30)
        return tensor

    def scalar(self, field):
        if field.enum_type:
            return self.pick(field.enum_type.values).number
        match field.type:
            case FieldDescriptor.TYPE_STRING:
                return self.pick(self.pick([self.names, _WORDS]))
            case FieldDescriptor.TYPE_BYTES:
                return self.pick(
                    [self.pick(_WORDS).encode(), self.chooser.randbytes(self.pick([1, 4, 8, 2000]))]
                )
            case FieldDescriptor.TYPE_FLOAT | FieldDescriptor.TYPE_DOUBLE:
                return self.pick(_FLOATS)
            case FieldDescriptor.TYPE_INT32:
                return self.pick([*range(-1, 30), 2**31 - 1])
            case FieldDescriptor.TYPE_UINT64:
                return abs(self.pick(_INTEGERS))
        return self.pick(_INTEGERS)


_CHANGES = [method for name, method in vars(_Mutator).items() if name.startswith("change_")]
_CHANGES += [_Mutator.change_any_field] * 4 + [_Mutator.change_attribute, _Mutator.change_input_to_constant]
