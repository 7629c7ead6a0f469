"""The calls of onnxruntime itself. They are made only inside the worker."""

import ctypes
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import printable, shorten

Values = dict[str, Any]
"""By name: arrays, and lists and dicts for sequences and maps."""

_NO_MEMORY = re.compile(r"bad_alloc|bad allocation|Failed to allocate memory")
_STATUS = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : (Load model from .*? failed:)?")
# Such as "/src/math/matmul_helper.h:59 Status onnxruntime::Compute(const Shape&) const ".
_SOURCE_PLACE = re.compile(
    r"\S+\.(?:cc|h|cpp):\d+ (?:[^()]*?::[^()]*\(.*?\)(?: const)?(?: \[with .*?\])?|\w+) "
)
_NOT_IN_NUMPY = re.compile(r"tensor\((bfloat16|float[468]e|u?int[24]\))")

_loaded: Any = None


class ModelError(OnnxLspError):
    """onnxruntime refuses a model, or fails on a feed."""


def open_session(
    model: Path | bytes,
    is_optimized: bool = False,
    profile: Path | None = None,
    threads: int = 1,
    optimized: Path | None = None,
) -> Any:
    """With 0 threads, onnxruntime chooses how many. `profile` is how the name of its profile starts.

    The graph that results from its optimizations is saved as `optimized`.
    """
    try:
        import onnxruntime
    except ImportError as error:
        raise OnnxLspError(f"onnxruntime is installed, but cannot be imported: {error}") from error
    options = onnxruntime.SessionOptions()
    if not is_optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    # An arena never gives memory back, but the times of a profile must be those that users get.
    options.enable_cpu_mem_arena = bool(profile)
    if optimized:
        options.optimized_model_filepath = str(optimized)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
    options.enable_profiling, options.profile_file_prefix = bool(profile), str(profile)
    source = model if isinstance(model, bytes) else str(model)
    with explained():
        return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"], enable_fallback=False)


def run_session(session: Any, feed: Mapping[str, Any]) -> Values:
    outputs = session.get_outputs()
    names = [output.name for output in outputs]
    with explained():
        if any(_NOT_IN_NUMPY.match(each.type) for each in outputs) or any(
            map(_is_beyond_numpy, feed.values())
        ):
            given = {name: _wrapped(value) for name, value in feed.items()}
            return dict(zip(names, map(_unwrapped, session.run_with_ort_values(names, given)), strict=True))
        return dict(zip(names, session.run(names, dict(feed)), strict=True))


def _is_beyond_numpy(value: Any) -> bool:
    """Whether it is an array of a dtype that NumPy itself lacks, such as bfloat16."""
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ != "numpy"


def _wrapped(array: Any) -> Any:
    from onnx import numpy_helper
    from onnxruntime import OrtValue

    if not _is_beyond_numpy(array):
        return OrtValue.ortvalue_from_numpy(np.asarray(array, order="C"))
    tensor = numpy_helper.from_array(array)
    value = OrtValue.ortvalue_from_shape_and_type(list(array.shape), tensor.data_type)
    ctypes.memmove(value.data_ptr(), tensor.raw_data, value.tensor_size_in_bytes())
    return value


def _unwrapped(value: Any) -> Any:
    from onnx import TensorProto, numpy_helper

    if not _NOT_IN_NUMPY.match(value.data_type()):
        return value.numpy().copy()
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return numpy_helper.to_array(
        TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=data)
    )


@contextmanager
def explained() -> Iterator[None]:
    """Turns what onnxruntime raises into a `ModelError`, without the places in its own source."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        message = " ".join(str(error).split())
        if _NO_MEMORY.search(message):
            raise MemoryError from error
        cause = _SOURCE_PLACE.sub("", _STATUS.sub("", message)).strip()
        raise ModelError(printable(shorten(cause, 400))) from error


def load(path: Path, is_optimized: bool, profile: Path | None) -> None:
    """A worker holds one model at a time, since each holds all its weights."""
    global _loaded
    _loaded = None
    _loaded = open_session(path, is_optimized, profile, threads=0 if is_optimized else 1)


def unload() -> None:
    global _loaded
    _loaded = None


def run_loaded(feed: Values) -> Values:
    return run_session(_loaded, feed)


def end_profile() -> str:
    return Path(_loaded.end_profiling()).read_text("utf-8", errors="replace")
