"""The nodes that are to replace some nodes of a model. Nothing is edited until a draft is committed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

from lsp_server.base.caching import lazy
from lsp_server.base.wording import quote
from lsp_server.model import dtypes
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.operators.signatures import DTYPE_ATTRIBUTES, Parameter, Signature, parameter_at
from lsp_server.rewrite.drafting import arguments
from lsp_server.rewrite.drafting.facts import Facts, Refusal
from lsp_server.rewrite.editor import spilled
from lsp_server.rewrite.editor.names import FreshNames, free_reads, tensor_names

FIRST_OPSET = 7
"""Before it, broadcasting was an attribute, so the same nodes meant something else."""
OPSET_TOO_OLD = f"passes need opset {FIRST_OPSET} or later. `--opset` upgrades the model"
_MOST_SHARED_ELEMENTS = 8


class Tensor(NamedTuple):
    """A tensor that a draft makes or reads. `dtype` is 0 when it is not known."""

    name: str
    dtype: int = 0


class Workbench:
    """What all drafts of one version of a model share. The drafts of a trial cannot be committed."""

    def __init__(self, facts: Facts, is_trial: bool = False) -> None:
        self.facts = facts
        self._is_trial = is_trial
        self.shared_constants: dict[tuple[Graph, int, tuple[int, ...], bytes], str] = {}

    @lazy
    def tensor_names(self) -> FreshNames:
        return FreshNames(tensor_names(self.facts.model))

    @lazy
    def node_names(self) -> FreshNames:
        return FreshNames(node.name for node in self.facts.model.nodes())

    def stored(self, array: NDArray[Any]) -> TensorProto:
        """An editor asks for matches at every move of the cursor, which must not fill the scratch file."""
        return TensorProto() if self._is_trial else spilled(self.facts.model, array)


class Draft:
    """Builds nodes that are valid at the model's own opset, or raises `Refusal`.

    An input is a `Value` of the model, a `Tensor`, None, or else numbers, which become a constant of the
    dtype that the operator needs there. A keyword is an attribute or an input, whichever the opset has.
    """

    def __init__(self, bench: Workbench, title: str, replaced: Sequence[Node]) -> None:
        for node in replaced:
            _require_replaceable(bench.facts, node)
        self.bench = bench
        self.facts = bench.facts
        self.title = title
        """What reports count it as, such as "Softmax"."""
        self.replaced = replaced
        self.root = replaced[-1]
        self.graph = self.root.graph
        self.opsets = self.graph.opsets
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, TensorProto] = {}
        self.stored: dict[Value, TensorProto] = {}
        """Constants of the model that get other values."""
        self.imports: dict[str, int] = {}
        self.results: list[Value] = []
        """The values of the model that it computes anew."""
        self.aliases: dict[Value, str] = {}
        """The results for which an existing tensor stands in."""

    @property
    def opset(self) -> int:
        return self.opsets.get("", 0)

    def require_supported_opset(self) -> None:
        if 0 < self.opset < FIRST_OPSET:
            raise Refusal(OPSET_TOO_OLD)
        if self.opset != (of_model := self.facts.model.opsets.get("", self.opset)):
            raise Refusal(f"its function has opset {self.opset}, and the model has opset {of_model}")

    def op(self, op_type: str, *inputs: Any, **keywords: Any) -> Tensor:
        return self.add(op_type, inputs, keywords)[0]

    def cast(self, tensor: Value | Tensor, dtype: int) -> Tensor:
        source = self.tensor(tensor)
        return source if source.dtype == dtype else self.op("Cast", source, to=dtype)

    def tensor(self, source: Value | Tensor) -> Tensor:
        return Tensor(source.name, self.facts.type_of(source).dtype) if isinstance(source, Value) else source

    def add(
        self,
        op_type: str,
        inputs: Sequence[Any],
        keywords: Mapping[str, Any],
        outputs: int = 1,
        domain: str = "",
        version: int = 1,
    ) -> list[Tensor]:
        """`version` is imported if the model does not import `domain` yet."""
        if domain not in self.opsets:
            self.imports[domain] = version
        signature = arguments.require_signature(domain, op_type, self.opsets.get(domain, version))
        operands, attributes = _split_keywords(signature, inputs, keywords)
        tensors, bound = self._fit_inputs(signature, operands)
        names = [self.fresh_name(op_type) for _ in range(outputs)]
        node = helper.make_node(op_type, [tensor.name for tensor in tensors], names, domain=domain or None)
        node.attribute.extend(arguments.make_attribute(signature, *entry) for entry in attributes.items())
        self.append(node)
        return [Tensor(name, _output_dtype(signature, node, slot, bound)) for slot, name in enumerate(names)]

    def append(self, node: NodeProto) -> None:
        """Adds a finished node. It takes the scope and the source position of what it replaces."""
        scope, slash, _ = self.root.name.rpartition("/")
        hint = f"{scope}/{node.op_type}" if slash else f"{self.root.subject}_{node.op_type}"
        node.name = self.bench.node_names.make(hint)
        if not node.metadata_props:
            node.metadata_props.extend(self.root.proto.metadata_props)
        if not node.doc_string and isinstance(doc_string := self.root.proto.doc_string, str) and doc_string:
            node.doc_string = doc_string
        self.nodes.append(node)

    def fresh_name(self, role: str) -> str:
        stem = next((value.name for value in self.root.outputs if value), self.root.op_type)
        return self.bench.tensor_names.make(f"{stem}_{role}")

    def constant(self, value: Any, dtype: int, role: str = "constant") -> Tensor:
        array = arguments.converted(value, dtype)
        if array.size > _MOST_SHARED_ELEMENTS or dtype == TensorProto.STRING:
            name = self.fresh_name(role)
        else:
            key, shared = (self.graph, dtype, array.shape, array.tobytes()), self.bench.shared_constants
            name = shared[key] = shared.get(key) or self.bench.tensor_names.make(
                f"const_{dtypes.dtype_name(dtype)}"
            )
        self.constants[name] = self.bench.stored(array)
        return Tensor(name, dtype)

    def store(self, value: Value, array: NDArray[Any]) -> None:
        self.stored[value] = self.bench.stored(array)

    def finish(self, results: Mapping[Value, Value | Tensor]) -> None:
        """Says what takes the place of each value, and drops whatever none of them needs."""
        made = {name for node in self.nodes for name in node.output}
        renames: dict[str, str] = {}
        for old, new in results.items():
            if new.name in made and new.name not in renames:
                renames[new.name] = old.name
            elif self.facts.must_keep_name(old) or new.name in made or new.name in self.constants:
                self.append(helper.make_node("Identity", [new.name], [old.name]))
            else:
                self.aliases[old] = new.name
        self.results = list(results)
        for node in self.nodes:
            node.output[:] = [renames.get(name, name) for name in node.output]
            for reader, slot in list(free_reads(node)):
                reader.input[slot] = renames.get(reader.input[slot], reader.input[slot])
        self._drop_unneeded()

    def finish_as_constants(self, arrays: Mapping[Value, NDArray[Any]]) -> None:
        """Each value becomes a stored tensor of its own name. A graph returns only what its nodes make."""
        for value, array in arrays.items():
            tensor = self.bench.stored(array)
            if value.returns:
                self.append(helper.make_node("Constant", [], [value.name], value=tensor))
            else:
                self.constants[value.name] = tensor
        self.results = list(arrays)

    def _drop_unneeded(self) -> None:
        needed, kept = {value.name for value in self.results}, []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                kept.append(node)
                needed.update(reader.input[slot] for reader, slot in free_reads(node))
        self.nodes = kept[::-1]
        self.constants = {name: tensor for name, tensor in self.constants.items() if name in needed}

    def _fit_inputs(
        self, signature: Signature | None, inputs: list[Any]
    ) -> tuple[list[Tensor], dict[str, int]]:
        """The inputs as tensors, and the dtype that they give each of the signature's type variables."""
        operands = [self.tensor(each) if isinstance(each, Value) else each for each in inputs]
        formals = _formals(signature, operands)
        bound: dict[str, int] = {}
        for operand, formal in zip(operands, formals, strict=True):
            if formal and isinstance(operand, Tensor) and operand.dtype:
                _bind(signature, formal, operand.dtype, bound)
        tensors = []
        for operand, formal in zip(operands, formals, strict=True):
            if operand is None or isinstance(operand, Tensor):
                tensors.append(operand or Tensor(""))
                continue
            dtype = _constant_dtype(operand, formal, operands, formals)
            if formal:
                _bind(signature, formal, dtype, bound)
            tensors.append(self.constant(operand, dtype, formal.name if formal else "constant"))
        return tensors, bound


def _require_replaceable(facts: Facts, node: Node) -> None:
    if omitted := next((value for value in node.inputs if value in facts.omitted), None):
        raise Refusal(f"some calls of its function leave out {quote(omitted.name)}")
    # protobuf gives such a name as bytes, and lets no new node have it.
    if not all(isinstance(name, str) for name in (*node.proto.input, *node.proto.output)):
        raise Refusal("one of its tensors has a name that is not UTF-8")


def _split_keywords(
    signature: Signature | None, inputs: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    operands, attributes = list(inputs), {}
    for keyword, value in keywords.items():
        if value is None:
            continue
        if signature is None or (slot := signature.input_slot(keyword)) is None:
            attributes[keyword] = value
        else:
            operands += [None] * (slot + 1 - len(operands))
            operands[slot] = value
    while operands and operands[-1] is None:
        operands.pop()
    return operands, attributes


def _formals(signature: Signature | None, operands: list[Any]) -> list[Parameter | None]:
    if signature is None:
        return [None] * len(operands)
    if len(operands) not in signature.input_counts:
        raise Refusal(f"{signature.name} cannot take {len(operands)} inputs at the model's opset")
    formals = [parameter_at(signature.inputs, slot) for slot in range(len(operands))]
    for operand, formal in zip(operands, formals, strict=True):
        if operand is None and formal and formal.option != "optional":
            raise Refusal(f"{signature.name} would lack its input {quote(formal.name)}")
    return formals


def _bind(signature: Signature | None, formal: Parameter, dtype: int, bound: dict[str, int]) -> None:
    assert signature is not None
    if dtype not in formal.dtypes:
        raise Refusal(f"{signature.name} does not take {dtypes.dtype_name(dtype)} at the model's opset")
    if formal.is_homogeneous and (other := bound.setdefault(formal.type_name, dtype)) != dtype:
        raise Refusal(
            f"{signature.name} cannot mix {dtypes.dtype_name(other)} and {dtypes.dtype_name(dtype)}"
        )


def _constant_dtype(
    value: Any, formal: Parameter | None, operands: list[Any], formals: list[Parameter | None]
) -> int:
    """That of the inputs which it must agree with, or else the most natural one that the operator takes."""
    pairs = zip(operands, formals, strict=True)
    tensors = [(operand, its_formal) for operand, its_formal in pairs if isinstance(operand, Tensor)]
    allowed = formal.dtypes if formal else ()
    if len(allowed) == 1:
        return allowed[0]
    peers = [tensor for tensor, other in tensors if formal and other and other.type_name == formal.type_name]
    if peers:
        if not (dtype := max(peer.dtype for peer in peers)):
            raise Refusal(f"the dtype of {quote(peers[0].name)} is not known")
        return dtype
    own = _own_dtype(value)
    # Arithmetic is done in float64 and Python's floats are float64, so that dtype tells nothing.
    floats = [tensor.dtype for tensor, _ in tensors if tensor.dtype in dtypes.FLOATS]
    choices = [*floats, TensorProto.FLOAT] if own == TensorProto.DOUBLE else [own, *floats, TensorProto.INT64]
    return next((dtype for dtype in choices if dtype in allowed), choices[0])


def _own_dtype(value: Any) -> int:
    """Of a list, that of its first item. Whether the rest fits shows when it is converted."""
    while isinstance(value, tuple | list):
        value = value[0] if value else 0
    return TensorProto.STRING if isinstance(value, str) else dtypes.dtype_named(np.asarray(value).dtype.name)


def _output_dtype(signature: Signature | None, node: NodeProto, slot: int, bound: dict[str, int]) -> int:
    if signature is None or (formal := parameter_at(signature.outputs, slot)) is None:
        return 0
    named = next((attribute.i for attribute in node.attribute if attribute.name in DTYPE_ATTRIBUTES), 0)
    return formal.dtypes[0] if len(formal.dtypes) == 1 else bound.get(formal.type_name, named)
