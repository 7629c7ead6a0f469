"""What we know about a tensor without reading its values. Hover and the terminal show the same facts."""

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import PrintOptions
from lsp_server.base.wording import byte_size, plural
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.cards.dims import dim_names, dim_rows
from lsp_server.ide.cards.parts import Voice, on_one_line, some
from lsp_server.model import dtypes, protos
from lsp_server.model.external import PayloadError, external_of
from lsp_server.model.graph import Node, Value
from lsp_server.model.values.quantization import Quantization, quantization_of
from lsp_server.model.values.stored import StoredTensor, stored_tensor
from lsp_server.shapes import TensorType, Type

_PARAMETER_OPTIONS = PrintOptions(precision=3, threshold=4, edgeitems=2, sci_mode=True)
_MOST_KNOWN_VALUES = 32


class TensorFacts:
    def __init__(self, document: ModelDocument, value: Value) -> None:
        assert document.model is not None
        self.model = document.model
        self.inference = document.inference
        self.value = value
        self.stored = stored_tensor(self.model, value)
        self.quantization = quantization_of(self.model, value)
        stored = self.stored
        self.type: Type = TensorType(stored.dtype, stored.shape) if stored else self.inference.type_of(value)

    @property
    def role(self) -> str:
        value, sparse = self.value, "sparse " if self.stored and self.stored.indices else ""
        roles = ["input"] if value.is_input else []
        if self.stored:
            roles.append(sparse + ("constant" if value.producer else "initializer"))
        if value.is_output:
            roles.append("output")
        return " and ".join(roles) or "computed tensor"

    @property
    def element_count(self) -> int | None:
        shape = self.type.shape if isinstance(self.type, TensorType) else None
        sizes = [size for size in shape or () if isinstance(size, int) and size >= 0]
        return protos.element_count(sizes) if shape is not None and len(sizes) == len(shape) else None

    @property
    def byte_count(self) -> int | None:
        if self.stored:
            return self.stored.byte_count
        bits = dtypes.element_bits(self.type.dtype) if isinstance(self.type, TensorType) else None
        count = self.element_count
        return None if bits is None or count is None else -(-count * bits // 8)

    @property
    def sizes(self) -> list[str]:
        count, size = self.element_count, self.byte_count
        # A broken shape can need a number too long for Python to print.
        if count is None or count.bit_length() > 128:
            return []
        return [plural(count, "element"), *([] if size is None else [byte_size(size)])]

    @property
    def known_value(self) -> str | None:
        """The elements of a small computed tensor, such as "[batch, seq, 12, 32]"."""
        if not isinstance(self.type, TensorType) or not self.type.values or self.type.shape is None:
            return None
        if all(element is None for element in self.type.values):
            return None
        shown = [
            "?" if element is None else _element_text(element, self.type.dtype)
            for element in self.type.values
        ]
        if len(shown) > _MOST_KNOWN_VALUES:
            return f"[{', '.join(shown[:3])}, ..., {', '.join(shown[-3:])}]"
        for size in reversed(self.type.shape):
            step = size if isinstance(size, int) and size > 0 else len(shown)
            shown = [f"[{', '.join(shown[start : start + step])}]" for start in range(0, len(shown), step)]
        return shown[0]

    def rows(self, voice: Voice) -> list[tuple[str, str]]:
        """Labelled facts. Those that do not apply are left out."""
        value, known = self.value, self.known_value

        def node(each: Node) -> str:
            return f"{voice.prose(each.op_type)} {voice.name(each.subject)}"

        consumers = "" if voice.in_sidebar else some(value.consumers, node)
        rows = [
            ("Value", voice.name(known) if known else ""),
            *dim_rows(self.inference, dim_names([self.type]), voice),
            ("Scope", self._scope(voice)),
            ("Stored", _storage(self.stored, voice) if self.stored else ""),
            ("Producer", node(value.producer) if value.producer and not voice.in_sidebar else ""),
            ("Consumers", consumers if value.consumers or value.returns else "none"),
            *(self._quantization_rows(self.quantization, voice) if self.quantization else ()),
        ]
        return [(label, text) for label, text in rows if text]

    def _scope(self, voice: Voice) -> str:
        graph = self.value.graph
        if graph.owner:
            return f"{voice.name(graph.attribute_name or '')} of {voice.prose(graph.owner.label)}"
        return f"function {voice.name(graph.name)}" if graph.is_function else ""

    def _quantization_rows(self, quantization: Quantization, voice: Voice) -> list[tuple[str, str]]:
        bits = quantization.packed_bits
        implied = 1 << (bits - 1) if bits and 0 < bits <= 8 else 0
        factors = [self._parameter(each, voice) for each in (quantization.scale, quantization.input_scale)]
        factors.append("" if quantization.factor == 1 else f"{quantization.factor:.6g}")
        return [
            ("Quantized", f"{quantization} ({quantization.scheme})"),
            ("Scale", ", times ".join(filter(None, factors))),
            ("Zero point", self._parameter(quantization.zero_point, voice) or str(implied)),
        ]

    def _parameter(self, value: Value | None, voice: Voice) -> str:
        if value is None:
            return ""
        stored = stored_tensor(self.model, value)
        if stored is None:
            return f"{voice.name(value.name)}, known only at run time"
        # Finding the last of many packed integers means scanning them all.
        if len(stored.shape) > 1 or not stored.data.is_seekable:
            return f"{voice.name(str(TensorType(stored.dtype, stored.shape)))} in {voice.name(value.name)}"
        try:
            if stored.size == 1 and stored.dtype in dtypes.FLOATS:
                text = f"{float(stored.data.read(0, 1)[0]):.6g}"
            else:
                text = on_one_line(stored.print(_PARAMETER_OPTIONS))
        except OnnxLspError:
            return f"{voice.name(value.name)}, which cannot be read"
        return f"{voice.name(text)} in {voice.name(value.name)}"


def _element_text(element: object, dtype: int) -> str:
    if isinstance(element, int) and dtypes.dtype_name(dtype) == "bool":
        return str(bool(element))
    return f"{element:.6g}" if isinstance(element, float) else str(element)


def _storage(stored: StoredTensor, voice: Voice) -> str:
    try:
        external = external_of(stored.data.tensor)
    except PayloadError:
        return "externally"
    if external:
        return f"externally, in {voice.name(external.location)} at byte {external.offset:,}"
    if deferred := stored.data.deferred:
        return f"in the model file at byte {deferred.offset:,}, as {voice.name(stored.data.field)}"
    return "in the model file"
