"""The model under check, and the views of it that several rules share."""

from lsp_server.base.caching import lazy
from lsp_server.base.diagnostics import Severity
from lsp_server.base.environment import Release
from lsp_server.base.settings import Settings
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.reachability import called_functions
from lsp_server.model.sites import MAIN
from lsp_server.operators.target import Target
from lsp_server.rules.call_groups import CallGroup, group_calls
from lsp_server.rules.screening import Screening
from lsp_server.rules.stored import Stored, find_stored
from lsp_server.rules.undefined import Undefined, find_undefined
from lsp_server.shapes import Inference


class Context:
    def __init__(
        self, model: Model, inference: Inference, settings: Settings, screening: Screening | None = None
    ) -> None:
        self.model = model
        self.inference = inference
        self.settings = settings
        self.screening = screening

    @property
    def target(self) -> Target:
        return self.inference.target

    @property
    def targets_onnxruntime(self) -> bool:
        return self.settings.target != "none"

    def severity_from(self, release: Release) -> Severity:
        """For a breach of the specification that onnxruntime let pass before `release`."""
        return Severity.WARNING if self.target.release < release else Severity.ERROR

    def nodes_of(self, *op_types: str) -> list[Node]:
        """The nodes of these operators, of ONNX or of onnxruntime."""
        calls = (call for call in self.calls if call.signature and call.node.op_type in op_types)
        return [node for call in calls for node in call.nodes]

    @lazy
    def calls(self) -> list[CallGroup]:
        return group_calls(self.model, self.target)

    @lazy
    def called(self) -> frozenset[int]:
        """`MAIN`, and the indices of the functions that can run."""
        return frozenset(
            [MAIN, *(body.path[0] for body in called_functions(self.model, self.target.called_function))]
        )

    @lazy
    def stored(self) -> list[Stored]:
        return find_stored(self.model, self.calls)

    @lazy
    def maybe_damaged(self) -> list[Stored]:
        """The stored tensors whose header, size and place are worth a closer look."""
        return [stored for stored in self.stored if not stored.is_plainly_intact]

    @lazy
    def undefined(self) -> list[Undefined]:
        return find_undefined(self.model)
