"""What an operator takes and does, in one form for ONNX's, onnxruntime's and the model's own functions."""

import inspect
import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from onnx import AttributeProto, FunctionProto, NodeProto, defs

from lsp_server.ide.cards import parts
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.schemas import find_schema
from lsp_server.rules.runtime_table import runtime_operators, runtime_signature
from lsp_server.syntax import print_node
from lsp_server.syntax.vocabulary import ATTRIBUTE_TYPE_WORDS

_RELATIVE_LINK = re.compile(r"\]\((?:\.\./|docs/)*(?=[\w/]+\.md)")
_LINK_BASE = "](https://github.com/onnx/onnx/blob/main/docs/"


class Operand(NamedTuple):
    name: str
    type_name: str = ""
    option: str = "single"
    """Or "optional" or "variadic"."""
    documentation: str = ""

    def __str__(self) -> str:
        mark = {"optional": "?", "variadic": "..."}.get(self.option, "")
        return f"{self.name}{mark}: {self.type_name}" if self.type_name else self.name + mark


class Attribute(NamedTuple):
    name: str
    type_name: str = ""
    is_required: bool = False
    default: str = ""
    documentation: str = ""

    def __str__(self) -> str:
        typed = f"{self.name}: {self.type_name}" if self.type_name else self.name
        return f"{typed} = {self.default}" if self.default else typed


class Operator(NamedTuple):
    """Names are plain text. Documentation and `origin` are Markdown."""

    domain: str
    name: str
    origin: str
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    attributes: Mapping[str, Attribute]
    documentation: str = ""
    type_choices: tuple[tuple[str, tuple[str, ...]], ...] = ()
    is_deprecated: bool = False

    @property
    def summary(self) -> str:
        return self.documentation.partition("\n\n")[0]

    def input_index(self, slot: int) -> int | None:
        """Which of `inputs` the operand in `slot` is."""
        if slot < len(self.inputs):
            return slot
        return len(self.inputs) - 1 if self.inputs and self.inputs[-1].option == "variadic" else None


def operator_of(model: Model, node: Node) -> Operator | None:
    return find_operator(model, node.graph, *node.function_key)


def find_operator(model: Model, graph: Graph, domain: str, name: str, overload: str = "") -> Operator | None:
    """The operator as it is at the opset that `graph` imports."""
    if function := model.functions.get((domain, name, overload)):
        return describe_function(function)
    opset = graph.opsets.get(domain)
    return None if opset is None else _built_in(domain, name, opset)


def operators_in(model: Model, graph: Graph) -> Iterator[Operator]:
    """Every operator that a node of `graph` may use: the model's functions first."""
    yield from (describe_function(body) for body in model.functions.values() if body.path != graph.path[:1])
    for domain, name in _built_in_names():
        operator = _built_in(domain, name, graph.opsets[domain]) if domain in graph.opsets else None
        if operator and not operator.is_deprecated:
            yield operator


def describe_function(body: Graph) -> Operator:
    proto = body.proto
    assert isinstance(proto, FunctionProto)
    attributes = [Attribute(text_of(name)) for name in proto.attribute] + [
        Attribute(text_of(entry.name), ATTRIBUTE_TYPE_WORDS.get(entry.type, ""), default=_value_text(entry))
        for entry in proto.attribute_proto
    ]
    return Operator(
        text_of(proto.domain),
        body.name,
        "A function of this model",
        tuple(Operand(value.name) for value in body.inputs),
        tuple(map(Operand, body.output_names)),
        {attribute.name: attribute for attribute in attributes},
        parts.prose(text_of(proto.doc_string)),
    )


@cache
def _built_in_names() -> list[tuple[str, str]]:
    standard = {(schema.domain, schema.name) for schema in defs.get_all_schemas()}
    return [*sorted(standard), *sorted(runtime_operators() - standard)]


@lru_cache(maxsize=2048)
def _built_in(domain: str, name: str, opset: int) -> Operator | None:
    if schema := find_schema(domain, name, opset):
        return _of_schema(schema)
    if (signature := runtime_signature(domain, name, opset)) is None:
        return None
    return Operator(
        domain,
        name,
        "An operator of onnxruntime, not of the ONNX standard",
        tuple(Operand(*parameter) for parameter in signature.inputs),
        tuple(Operand(*parameter) for parameter in signature.outputs),
        {
            key: Attribute(key, ATTRIBUTE_TYPE_WORDS.get(kind, ""), key in signature.required)
            for key, kind in signature.attributes.items()
        },
        is_deprecated=signature.deprecated,
    )


def _of_schema(schema: defs.OpSchema) -> Operator:
    def operand(formal: defs.OpSchema.FormalParameter) -> Operand:
        return Operand(formal.name, formal.type_str, _enum_word(formal.option), _one_line(formal.description))

    def attribute(entry: defs.OpSchema.Attribute) -> Attribute:
        type_name, default = _enum_word(entry.type), _value_text(entry.default_value)
        return Attribute(entry.name, type_name, entry.required, default, _one_line(entry.description))

    return Operator(
        schema.domain,
        schema.name,
        f"{'Deprecated' if schema.deprecated else 'As defined'} since opset {schema.since_version}",
        tuple(map(operand, schema.inputs)),
        tuple(map(operand, schema.outputs)),
        {name: attribute(entry) for name, entry in sorted(schema.attributes.items())},
        _RELATIVE_LINK.sub(_LINK_BASE, inspect.cleandoc(schema.doc or "")).strip(),
        tuple((entry.type_param_str, tuple(entry.allowed_type_strs)) for entry in schema.type_constraints),
        schema.deprecated,
    )


def _enum_word(member: Any) -> str:
    """onnx's type stubs leave out the names of its enums' members."""
    return str(member.name).lower()


def _one_line(description: str) -> str:
    return _RELATIVE_LINK.sub(_LINK_BASE, " ".join(description.split()))


def _value_text(attribute: AttributeProto) -> str:
    if not attribute.type or attribute.HasField("g") or attribute.graphs:
        return ""
    printed = print_node(NodeProto(op_type="Op", attribute=[attribute]), exact=False)
    return printed.partition(" = ")[2].removesuffix("> ()")
