"""A stored tensor holds more or less data than its shape and element type need.

The usual cause is a conversion that changed the element type or the shape and not the data, or the reverse.
It is a warning for a tensor that nothing reads, which onnxruntime drops unseen.

```onnx
net (float[4] x) => (float[4] y)
<float[4] bias = {1, 2, 3}>  # error: wrong-data-size "needs 4 values, but holds 3"
{
  y = Add (x, bias)
}
```
"""

from collections.abc import Iterator
from contextlib import suppress

from onnx import TensorProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import plural
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.deferred import deferred_payload
from lsp_server.model.external import external_of
from lsp_server.model.tensor_data import TensorData
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule
from lsp_server.shapes import TensorType

_FLOATS_BY_BITS = {16: "float16", 32: "float32", 64: "float64"}
_TYPED_FIELDS = ("float_data", "double_data", "int32_data", "int64_data", "uint64_data", "string_data")
_VARINT_FIELD_NUMBERS = (
    TensorProto.INT32_DATA_FIELD_NUMBER,
    TensorProto.INT64_DATA_FIELD_NUMBER,
    TensorProto.UINT64_DATA_FIELD_NUMBER,
)


def check(context: Context) -> Iterator[Offence]:
    return _offences(context, reads_weights=False)


def scan(context: Context) -> Iterator[Offence]:
    return _offences(context, reads_weights=True)


def _must_be_read(tensor: TensorProto) -> bool:
    """Packed integers vary in length, so counting those that were left on disk means reading them."""
    payload = deferred_payload(tensor) if tensor.external_data else None
    return payload is not None and payload.field in _VARINT_FIELD_NUMBERS


def _offences(context: Context, reads_weights: bool) -> Iterator[Offence]:
    for stored in context.maybe_damaged:
        checkpoint()
        if _must_be_read(stored.tensor) != reads_weights or not stored.has_sound_header:
            continue
        data = TensorData(context.model, stored.tensor)
        with suppress(OnnxLspError):
            if fault := _raw_fault(data) if data.field == "raw_data" else _field_fault(data):
                message = f"{stored.label} is {TensorType(data.dtype, data.shape)} and {fault}"
                yield Offence(message, stored.site, stored.name, severity=stored.severity_of_damage)


def _raw_fault(data: TensorData) -> str | None:
    if data.dtype == TensorProto.STRING:
        return "is stored as raw bytes, which strings cannot be"
    external, needed = external_of(data.tensor), data.byte_count
    held = (external.length or needed) if external else data.stored_bytes()
    if held == needed:
        return None
    fault = f"needs {plural(needed, 'byte')}, but {'its external data has' if external else 'holds'} {held:,}"
    if data.dtype in dtypes.FLOATS and data.size and 8 * held % data.size == 0:
        other = _FLOATS_BY_BITS.get(8 * held // data.size)
        return f"{fault}. That would fit {other}" if other else fault
    return fault


def _field_fault(data: TensorData) -> str | None:
    needed, held = data.entries_for(data.size), data.stored_entries()
    if held == needed:
        return None
    if held == 0 and any(entry.key == "location" for entry in data.tensor.external_data):
        return "names a side file, but its data_location is not EXTERNAL"
    if held == 0 and (other := next((name for name in _TYPED_FIELDS if getattr(data.tensor, name)), None)):
        return f"needs its values in {data.field}, but has them in {other}"
    return f"needs {plural(needed, 'value')}, but holds {held:,}"


RULE = Rule(RulePage("wrong-data-size", Severity.ERROR, __doc__), check, scan)
