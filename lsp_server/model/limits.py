"""How large a model may be. The limits lie far above real models and keep a broken one from hanging us."""

from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError


class LimitError(OnnxLspError):
    """The model is past one of the limits."""


class Limit(NamedTuple):
    most: int
    unit: str

    def check(self, amount: int) -> None:
        if amount > self.most:
            raise self.error()

    def error(self) -> LimitError:
        return LimitError(f"The model has more than {self.most:,} {self.unit}, which is onnx-lsp's limit")


# The protobuf runtime has the same limit. A subgraph takes three levels, so about 30 can nest.
MESSAGE_DEPTH = Limit(100, "levels of nested records")
STRUCTURE_BYTES = Limit(1 << 30, "bytes besides its weights")
NODES = Limit(1_000_000, "nodes")
RECORDS = Limit(1_000_000, "records of one kind")
"""Such as attributes, initializers or declarations."""
DIMS = Limit(4_000_000, "declared dims")
METADATA = Limit(4_000_000, "entries of metadata")
STRINGS = Limit(16_000_000, "strings")
GRAPHS = Limit(100_000, "subgraphs and functions")
TENSORS = Limit(2_000_000, "named tensors")
SLOTS = Limit(4_000_000, "inputs and outputs of nodes")
ATTRIBUTES = Limit(1_000, "attributes on one node")
DOMAINS = Limit(1_000, "imported domains")
TEXT_ENTRIES = Limit(4_000_000, "entries in the lists of its text")
TEXT_BYTES = Limit(256 << 20, "bytes of text")
RANK = Limit(64, "axes in one tensor")
