"""What a pass may rely on in one version of a model."""

from collections import defaultdict
from itertools import chain, repeat
from typing import Any

from numpy.typing import NDArray
from onnx import TensorProto

from lsp_server.base.caching import lazy
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.external import PayloadError
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.interface import FIRST_IR_WITH_PLAIN_INITIALIZERS
from lsp_server.model.tensor_data import TensorData
from lsp_server.operators.target import Target
from lsp_server.rewrite.editor.names import pinned_names
from lsp_server.shapes import Dim, Inference, TensorType, infer
from lsp_server.shapes.assumptions import EVERYTHING, Assumption

_LONGEST_IDENTITY_CHAIN = 8


class Refusal(Exception):
    """One place cannot be rewritten, and the pass goes on. The message completes "skipped, because ..."."""


class Facts:
    """The questions that have no proven answer raise `Refusal`."""

    def __init__(
        self,
        model: Model,
        target: Target,
        inference: Inference | None = None,
        assuming: Assumption = EVERYTHING,
    ) -> None:
        """`inference` must not rest on pinned dims, since a rewrite has to hold at every size."""
        self.model = model
        self.target = target
        self._given = inference
        self._assuming = assuming

    def of(self, edited: Model) -> "Facts":
        """Those of another version, under the same assumptions."""
        return self if edited is self.model else Facts(edited, self.target, assuming=self._assuming)

    @lazy
    def inference(self) -> Inference:
        return self._given or infer(self.model, target=self.target, assuming=self._assuming)

    @lazy
    def pinned(self) -> set[str]:
        return pinned_names(self.model)

    @lazy
    def omitted(self) -> set[Value]:
        """The inputs of local functions that some call leaves out."""
        passed_on: defaultdict[Value | None, list[Value]] = defaultdict(list)
        for node in self.model.nodes() if self.model.functions else ():
            checkpoint()
            if body := self.target.called_function(node):
                for parameter, argument in zip(body.inputs, chain(node.inputs, repeat(None)), strict=False):
                    passed_on[argument].append(parameter)
        found = passed_on.pop(None, [])
        for value in found:
            found += passed_on.pop(value, [])
        return set(found)

    def must_keep_name(self, value: Value) -> bool:
        """Whether a graph returns it, or something other than a node refers to it."""
        return bool(value.returns) or value.name in self.pinned

    def type_of(self, value: Value | None) -> TensorType:
        found = self.inference.type_of(value)
        return found if isinstance(found, TensorType) else TensorType()

    def dtype(self, value: Value) -> int:
        if not (dtype := self.type_of(value).dtype):
            raise Refusal(f"the dtype of {quote(value.name)} is not known")
        return dtype

    def shape(self, value: Value) -> tuple[Dim | None, ...]:
        if (shape := self.type_of(value).shape) is None:
            raise Refusal(f"the rank of {quote(value.name)} is not known")
        return shape

    def rank(self, value: Value) -> int:
        return len(self.shape(value))

    def constant(self, value: Value) -> TensorProto | None:
        """The tensor that `value` holds in every run."""
        # Exporters store equal weights once, and give each user an Identity node.
        for _ in range(_LONGEST_IDENTITY_CHAIN):
            node = value.producer
            if node is None or not node.is_op("Identity") or not node.inputs or node.inputs[0] is None:
                break
            value = node.inputs[0]
        stored = value.stored
        return stored if isinstance(stored, TensorProto) and not self.can_change(value) else None

    def stored(self, value: Value) -> TensorProto:
        if (tensor := self.constant(value)) is None:
            is_default = value.is_input and value.initializer is not None
            cause = "is an input too, so a caller may override it" if is_default else "is not a constant"
            raise Refusal(f"{quote(value.name)} {cause}")
        return tensor

    def array(self, value: Value) -> NDArray[Any]:
        try:
            return TensorData(self.model, self.stored(value)).array()
        except PayloadError as error:
            raise Refusal(f"{quote(value.name)} cannot be read: {error}") from error

    def can_change(self, value: Value) -> bool:
        is_only_listed = (
            not value.graph.parent and self.model.proto.ir_version < FIRST_IR_WITH_PLAIN_INITIALIZERS
        )
        is_trained = bool(self.model.proto.training_info) and value.name in self.pinned
        return is_trained or (value.is_input and not is_only_listed)
