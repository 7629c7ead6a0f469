"""Compares the outputs of two versions of a model in onnxruntime, on made-up inputs of two sizes."""

import math
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import printable, quote, shorten
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.reading import BINARY_SUFFIXES
from lsp_server.model.saving import save_model
from lsp_server.model.saving.atomic import explaining_failure
from lsp_server.operations.verifying.feeds import describe_sizes, feeds_to_try
from lsp_server.operators.signatures import standard_signature_of
from lsp_server.rewrite.editor import Editor
from lsp_server.shapes import TensorType

SIZES_COMPARED = 2
# An element may be off by this share of its own size, plus a tenth of this share of the tensor's largest.
# Attributes are float32, and kernels mix them into float64 arithmetic, which bounds the precision there.
TOLERANCES: Mapping[int, float] = {
    TensorProto.DOUBLE: 1e-6,
    TensorProto.FLOAT: 1e-4,
    TensorProto.FLOAT16: 2e-2,
    TensorProto.BFLOAT16: 1e-1,
}

Feed = Mapping[str, Any]


class Comparison(NamedTuple):
    sizes: str
    """Such as "batch=2, seq=7"."""
    largest_difference: float


def require_onnxruntime() -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise OnnxLspError(
            "Verifying needs onnxruntime, which is not installed. Run `pip install 'onnx-lsp[verify]'`"
        ) from error
    return onnxruntime


def verify(before: ModelDocument, after: Model, folder: Path | None = None) -> list[Comparison]:
    """Raises `OnnxLspError` unless the outputs agree. Its temporary files go under `folder`."""
    source, tolerance = _seeded(before.require_model()), _tolerance(before)
    is_on_disk = source is before.model and before.stamp and before.path.suffix.lower() in BINARY_SUFFIXES
    with explaining_failure(folder or Path(tempfile.gettempdir())):
        temporary = tempfile.TemporaryDirectory(prefix=".onnx-lsp-", dir=folder, ignore_cleanup_errors=True)
    with temporary as scratch:
        old_path = before.path if is_on_disk else save_model(source, Path(scratch, "old.onnx")).path
        # One session at a time, since each holds all the weights.
        runs = list(_reference_runs(before, _Session(old_path, "Cannot verify: the original model")))
        session = _Session(save_model(_seeded(after), Path(scratch, "new.onnx")).path, "Refused: the result")
        return [_compare(session, *run, tolerance) for run in runs]


def _seeded(model: Model) -> Model:
    """A copy whose random operators draw the same numbers, wherever they stand in the graph."""

    def lacks_seed(node: Node) -> bool:
        signature = standard_signature_of(node)
        draws = signature is not None and "seed" in signature.attributes and not node.is_op("Dropout")
        return draws and all(attribute.name != "seed" for attribute in node.proto.attribute)

    editor = Editor(model)
    for node in filter(lacks_seed, model.nodes()):
        seeded = NodeProto()
        seeded.CopyFrom(node.proto)
        seeded.attribute.append(helper.make_attribute("seed", 1.0))
        editor.replace_node(node, [seeded])
    return editor.finish()


class _Session:
    def __init__(self, path: Path, role: str) -> None:
        runtime, self._role = require_onnxruntime(), role
        options = runtime.SessionOptions()
        # Its own fusions could undo a rewrite and so hide a fault, or change numbers on one side only.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        try:
            self._session = runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise OnnxLspError(f"{role} does not load in onnxruntime: {_cause(error)}") from error

    def run(self, feed: Feed) -> dict[str, Any]:
        checkpoint()
        names = [output.name for output in self._session.get_outputs()]
        try:
            return dict(zip(names, self._session.run(names, dict(feed)), strict=True))
        except Exception as error:
            raise OnnxLspError(f"{self._role} fails in onnxruntime: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    return printable(shorten(" ".join(str(error).split()), 400))


def _reference_runs(document: ModelDocument, session: _Session) -> Iterator[tuple[str, Feed, dict[str, Any]]]:
    """Most models need sizes that fit together, so sizes are tried until the original has run at two."""
    done: set[str] = set()
    failure = None
    for sizes, feed in feeds_to_try(document.require_model(), document.settings.dims):
        if (label := describe_sizes(sizes)) in done:
            continue
        try:
            yield label, feed, session.run(feed)
        except OnnxLspError as error:
            failure = failure or f"{error}\nThat was at {label}. Give sizes that fit with `--dim NAME=N`"
            continue
        done.add(label)
        if len(done) == SIZES_COMPARED:
            return
    if not done:
        raise OnnxLspError(failure)


def _tolerance(document: ModelDocument) -> float:
    """That of the narrowest float in the model, whose rounding reaches outputs of any dtype."""
    used = {known.dtype for known in document.inference.types.values() if isinstance(known, TensorType)}
    return max(
        (TOLERANCES[dtype] for dtype in used if dtype in TOLERANCES), default=TOLERANCES[TensorProto.FLOAT]
    )


def _compare(
    session: _Session, sizes: str, feed: Feed, expected: dict[str, Any], tolerance: float
) -> Comparison:
    actual, largest = session.run(feed), 0.0
    for name, old in expected.items():
        try:
            largest = max(largest, _difference(old, actual.get(name), tolerance))
        except _Mismatch as mismatch:
            raise OnnxLspError(f"Refused: at {sizes}, the output {quote(name)} {mismatch}") from None
    return Comparison(sizes, largest)


class _Mismatch(Exception):
    pass


def _difference(old: Any, new: Any, tolerance: float) -> float:
    """The largest difference between two tensors, sequences or maps."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        old, new = (np.array([side[key] for key in old]) for side in (old, new))
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return max((_difference(*pair, tolerance) for pair in zip(old, new, strict=True)), default=0.0)
    if old is None and new is None:
        return 0.0
    if not isinstance(old, np.ndarray) or not isinstance(new, np.ndarray):
        raise _Mismatch("is missing, or holds another number of items")
    if (old.dtype, old.shape) != (new.dtype, new.shape):
        raise _Mismatch(f"is {new.dtype}{list(new.shape)}, and was {old.dtype}{list(old.shape)}")
    if old.dtype.kind == "f":
        return _float_difference(old.astype(np.float64), new.astype(np.float64), tolerance)
    if changed := np.count_nonzero(old != new):
        raise _Mismatch(f"differs in {changed:,} of {old.size:,} elements")
    return 0.0


def _float_difference(old: NDArray[Any], new: NDArray[Any], tolerance: float) -> float:
    finite = np.isfinite(old)
    scale = float(np.abs(old[finite]).max(initial=0))
    is_close = np.isclose(new, old, rtol=tolerance, atol=tolerance * scale / 10, equal_nan=True)
    largest = float(np.abs(new[finite] - old[finite]).max(initial=0))
    if changed := np.count_nonzero(~is_close):
        amount = f"by up to {largest:.3g}" if math.isfinite(largest) and largest else "by NaN or infinity"
        raise _Mismatch(
            f"differs {amount} in {changed:,} of {old.size:,} elements, whose largest is {scale:.3g}"
        )
    return largest
