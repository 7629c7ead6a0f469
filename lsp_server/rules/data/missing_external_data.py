"""A tensor's values lie in a side file that is missing, unreadable or too short.

A model with external data names its side files relative to its own folder, and they must travel with it under
exactly those names. Renaming the model is harmless; renaming the side file is not. A file is reported once,
however many tensors it holds.

```onnx
net (float[4] x) => (float[4] y)
<float[4] bias = ["location": "net.onnx.data"]>  # error: missing-external-data "does not exist"
{
  y = Add (x, bias)
}
```
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from onnx import TensorProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.files import UnreadableFileError, open_regular
from lsp_server.base.wording import closest, listed, plural, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.external import PLACE_KEYS, PREPACKED, External, PayloadError, external_of
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.reading import is_model_path
from lsp_server.model.tensor_data import TensorData
from lsp_server.rules.context import Context
from lsp_server.rules.data.side_files import by_side_file
from lsp_server.rules.rule import Offence, Rule
from lsp_server.rules.stored import Stored, worst_severity

_LFS_POINTER = b"version https://git-lfs"
_MOST_NEIGHBOURS = 200


def check(context: Context) -> Iterator[Offence]:
    for stored in context.maybe_damaged:
        if fault := _malformation(stored.tensor):
            message = f"{stored.label} cannot be loaded: {fault}"
            yield Offence(message, stored.site, stored.name, severity=stored.severity_of_damage)
    if context.model.path is None:
        return
    files = by_side_file(context.maybe_damaged)
    for entries in files.values():
        checkpoint()
        if entries[0][1].is_confined:
            # With a file for each tensor, any neighbour would look like the one that was meant.
            yield from _check_file(context.model, entries, suggests=len(files) == 1)


def _malformation(tensor: TensorProto) -> str | None:
    try:
        if external_of(tensor) is None:
            return None
    except PayloadError as error:
        return str(error)
    for key in (text_of(entry.key) for entry in tensor.external_data):
        if key not in PLACE_KEYS and not key.startswith(PREPACKED):
            return f"its external data has the key {quote(key)}, which onnxruntime refuses"
    return None


def _check_file(model: Model, entries: list[tuple[Stored, External]], suggests: bool) -> Iterator[Offence]:
    external = entries[0][1]
    path, lost = external.path(model.path), [stored for stored, _ in entries]
    try:
        with open_regular(path) as file:
            size, head = os.fstat(file.fileno()).st_size, file.read(len(_LFS_POINTER))
    except UnreadableFileError as error:
        cause = f"cannot be read: {str(error).rpartition(': ')[2]}"
        if not os.path.lexists(path):
            cause = f"does not exist in the model's folder{_renamed_advice(path) if suggests else ''}"
    else:
        ends = [_end(model, *entry) for entry in entries]
        cause = (
            f"has {plural(size, 'byte')} of the {max(ends):,} that the model needs. Copy or download it again"
        )
        if head == _LFS_POINTER:
            cause = "is a Git LFS pointer. Run `git lfs install` and `git lfs pull`"
        else:
            lost = [stored for stored, end in zip(lost, ends, strict=True) if end > size]
    if lost:
        names = listed([quote(stored.name) for stored in lost], 3)
        message = f"{quote(external.location)}, which holds the data of {names}, {cause}"
        yield Offence(message, lost[0].site, external.location, severity=worst_severity(lost))


def _end(model: Model, stored: Stored, external: External) -> int:
    """Where the tensor ends in its file. That its shape and its length disagree is another fault."""
    needed = TensorData(model, stored.tensor).byte_count if stored.has_sound_header else 0
    return external.offset + min(needed, external.length or needed)


def _renamed_advice(path: Path) -> str:
    with suppress(OSError, ValueError), os.scandir(path.parent) as neighbours:
        names = [entry.name for entry in islice(neighbours, _MOST_NEIGHBOURS)]
        if meant := closest(path.name, (name for name in names if not is_model_path(Path(name)))):
            return f". Was it renamed to {quote(meant)}?"
    return ""


RULE = Rule(RulePage("missing-external-data", Severity.ERROR, __doc__), check)
