"""What the viewer asks about one tensor. It runs on the analysis thread, and every text in it is plain."""

import base64
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from onnx import TensorProto

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import plural, printable, quote, shorten
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.cards.parts import DOT
from lsp_server.ide.viewer.addresses import Address
from lsp_server.ide.viewer.histogram import Summary, summary_of
from lsp_server.ide.viewer.readings import Reading, readings_of
from lsp_server.model.external import PayloadError
from lsp_server.model.saving.payloads import check_unchanged
from lsp_server.model.values.arrays import Array, Window, read_window
from lsp_server.model.values.notation import cell_texts, exact_text
from lsp_server.model.values.printing import check_shape, resolve_options
from lsp_server.model.values.statistics import real_numbers
from lsp_server.operations.running.results import Results
from lsp_server.operations.saving_arrays import save_array
from lsp_server.shapes import TensorType

# The client counts in doubles.
_LONGEST_AXIS = 1 << 53
_LONGEST_NAME = 300
_serials: WeakKeyDictionary[object, str] = WeakKeyDictionary()


@dataclass(frozen=True)
class ReadingEntry:
    """One reading of the tensor."""

    title: str
    note: str
    """Its type and origin. Without a shape, why it cannot be shown."""
    shape: tuple[int, ...] | None
    has_numbers: bool = False
    keep: str | None = None
    """The tensor that a run must keep for this to have values."""


@dataclass(frozen=True)
class Description:
    name: str
    file: str
    version: str
    """Every other query names it, and is refused once the values may be others."""
    offers: list[ReadingEntry]


@dataclass(frozen=True)
class Cells:
    rows: int
    columns: int
    numbers: str
    """Little-endian doubles in base64, row by row, to colour by. Empty for strings."""
    texts: list[str]
    exact: str
    """The first element, in full."""


class Viewer:
    def __init__(self, document: ModelDocument, results: Results, address: str) -> None:
        self._address = Address.parse(address)
        if document.unreadable:
            raise OnnxLspError(
                f"{quote(document.path.name)} cannot be read: {document.unreadable[0].message}"
            )
        self._model, self._run = document.require_model(), results.run
        self._file = printable(document.path.name)
        self._precision = resolve_options(document.settings.printing).precision
        self._readings = list(readings_of(self._model, self._run, self._address.find(self._model)))
        self._version = self._present_version()

    def describe(self) -> Description:
        _, tensor, attribute = self._address
        name = tensor
        if attribute is not None and (node := self._address.value_in(self._model).producer):
            name = f"{attribute} of {node.subject}"
        check_unchanged(self._model)
        offers = list(map(self._offer, self._readings))
        return Description(printable(shorten(name, _LONGEST_NAME)), self._file, self._version, offers)

    def cells(
        self,
        version: str,
        title: str,
        corner: Sequence[int],
        axes: tuple[int | None, int | None],
        counts: tuple[int, int],
        has_texts: bool,
    ) -> Cells:
        with self._reading(version, title) as (_, array):
            window = read_window(array, Window(tuple(corner), *axes, *counts))
        flat = window.ravel()
        numbers = b"" if array.dtype == TensorProto.STRING else real_numbers(flat).astype("<f8").tobytes()
        texts = cell_texts(flat, self._precision) if has_texts else []
        rows, columns = np.shape(window)
        return Cells(rows, columns, base64.b64encode(numbers).decode(), texts, exact_text(flat[:1]))

    def summary(self, version: str, title: str) -> Summary:
        with self._reading(version, title) as (reading, _):
            return summary_of(reading)

    def save(self, version: str, title: str, target: Path) -> list[str]:
        """Returns what the user should know about the file, as sentences."""
        with self._reading(version, title, is_checked_after=False) as (_, array):
            return save_array(self._model, array, target, lambda: self._require(version))

    def _offer(self, reading: Reading) -> ReadingEntry:
        title, array, note = reading.title, reading.array, printable(reading.note)
        if array is None:
            return ReadingEntry(title, note, None, keep=self._address.tensor if reading.needs_run else None)
        try:
            check_shape(array.shape)
            if max(array.shape, default=0) > _LONGEST_AXIS:
                raise PayloadError("one of its axes is too long to scroll along")
        except PayloadError as error:
            return ReadingEntry(title, f"The values cannot be shown: {error}.", None)
        facts = [str(TensorType(array.dtype, array.shape)), plural(array.size, "element"), note]
        return ReadingEntry(
            title, DOT.join(filter(None, facts)), array.shape, array.dtype != TensorProto.STRING
        )

    @contextmanager
    def _reading(
        self, version: str, title: str, is_checked_after: bool = True
    ) -> Iterator[tuple[Reading, Array]]:
        """A file may be rewritten in the middle of a read, so it is looked at before and after."""
        self._require(version)
        reading = next((each for each in self._readings if each.title == title), None)
        if reading is None or reading.array is None:
            raise UsageError(f"The tensor has no values {quote(title)}")
        try:
            yield reading, reading.array
        except PayloadError as error:
            raise PayloadError(f"The values cannot be read: {error}") from error
        if is_checked_after:
            self._require(version)

    def _require(self, version: str) -> None:
        check_unchanged(self._model)
        if version != self._present_version():
            raise OnnxLspError("The values have changed since they were shown. Try again")

    def _present_version(self) -> str:
        """The model knows the side files of its initializers, but not those of its attributes."""
        is_of_run = any(each.title.startswith("Run") for each in self._readings)
        owners = [self._model, *([self._run.whole] if is_of_run and self._run and self._run.whole else [])]
        stamps = (str(each.stored.side_stamps) for each in self._readings if each.stored)
        serials = (_serials.setdefault(owner, uuid.uuid4().hex) for owner in owners)
        return " ".join([*serials, *stamps])
