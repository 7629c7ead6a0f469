"""The libraries that read and transform sound: soundfile, librosa, torchaudio and parts of SciPy."""

from lsp_server.callers.array_types import Dtype, Size
from lsp_server.callers.python.array_values import Array, Form, Storage, one_of
from lsp_server.callers.python.library import dtypes, tables
from lsp_server.callers.python.library.arrays import as_array
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.numpy import dtype_argument
from lsp_server.callers.python.library.operators import truth
from lsp_server.callers.python.library.tables import (
    along,
    gives,
    if_float,
    kept,
    same_rank,
    same_shape,
    several,
    size_argument,
)
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.values import INTEGER, UNKNOWN, ItemRow, Value, text_of

_OF_WAVE_FILES = one_of({"uint8", "int16", "int32", "int64", "float32", "float64"})


def _flag(call: Invocation, index: int | None, name: str, default: bool) -> bool | None:
    given = call.get(index, name)
    return default if given is None else truth(given)


def _samples(dtype: Dtype, rank: int | None) -> Array:
    """A recording has one axis or two, as its file has one channel or more."""
    array = Array(dtype, None, (None,), most_rank=2, storage=Storage.UNSURE)
    return array.shaped((None,) * rank) if rank else array


def _read(call: Invocation) -> Value:
    if call.option(7, "out"):
        return UNKNOWN
    return _samples(dtype_argument(call, 4, "float64"), 2 if _flag(call, 5, "always_2d", False) else None)


def _load(call: Invocation) -> Value:
    return _samples(dtype_argument(call, None, "float32"), 1 if _flag(call, 2, "mono", True) else None)


def _load_tensor(call: Invocation) -> Value:
    return _samples("float32" if _flag(call, 3, "normalize", True) else None, 2).formed(Form.TORCH)


def _frames(name: str = "", default: int | None = None) -> tables.ShapeRule:
    """The last axis of a signal becomes two: the features, as many as an argument says, and the frames."""

    def rule(call: Invocation, array: Array) -> Array:
        features = size_argument(call, None, name, default) if name else None
        if call.option(None, "S") or call.get(None, "axis"):
            return array.shaped(None, (None, None))
        return array.shaped((*array.shape[:-1], features, None) if array.shape else None, (None, None))

    return rule


def _bins(call: Invocation) -> Size:
    size = size_argument(call, None, "n_fft", 2048)
    return size // 2 + 1 if isinstance(size, int) else None


def _spectrum(call: Invocation, array: Array) -> Array:
    bins = _bins(call) if len(call.positional) < 2 else None
    return array.shaped((*array.shape[:-1], bins, None) if array.shape else None, (None, None))


def _signal(_: Invocation, array: Array) -> Array:
    """The bins and the frames of a spectrum become one axis."""
    return array.shaped((*array.shape[:-2], None) if array.shape else None, (None,))


def _feature(name: str, default: int) -> Handler:
    """Its keyword `dtype` is that of the filters."""

    def handler(call: Invocation) -> Value:
        signal = as_array(call.get(0, "y"))
        result = _frames(name, default)(call, signal).stored(Storage.UNSURE)
        return result.cast(None if call.get(None, "dtype", "S") else if_float(signal.dtype))

    return handler


def _complex(dtype: Dtype) -> Dtype:
    return if_float(dtype) and dtypes.promoted(dtype, "complex64")


def _real(dtype: Dtype) -> Dtype:
    return if_float(dtypes.of_magnitude(dtype))


def _if_double(dtype: Dtype) -> Dtype:
    """SciPy's versions differ in what they make of anything else."""
    return dtype if dtype == "float64" else None


def _spectrogram(call: Invocation) -> Value:
    mode = call.get(10, "mode")
    is_real = mode is None or text_of(mode) in ("psd", "magnitude")
    return gives(if_float if is_real else None, _frames())(call)


def _filtered(at: int) -> Handler:
    """With a state, a filter returns the new state too."""
    return lambda call: UNKNOWN if call.option(at + 2, "zi") else gives(_if_double, same_shape, at)(call)


def _resample(call: Invocation) -> Value:
    rule = along(3, 0, lambda call: size_argument(call, 1, "num"))
    return UNKNOWN if call.option(2, "t") else gives(_if_double, rule)(call)


def _of_tensors(handler: Handler) -> Handler:
    return lambda call: made.formed(Form.TORCH) if isinstance(made := handler(call), Array) else UNKNOWN


_RESAMPLER = LibraryClass("a resampler", {"__call__": _of_tensors(gives(kept, along(None, -1), at=1))})
_LIBROSA = {
    "load": several(_load, UNKNOWN),
    "resample": gives(kept, along(None, -1)),
    "to_mono": gives(kept, tables.vector),
    "stft": gives(_complex, _spectrum),
    "power_to_db amplitude_to_db": gives(_real, same_shape),
    "feature.melspectrogram": _feature("n_mels", 128),
    "feature.mfcc": _feature("n_mfcc", 20),
    "feature.chroma_stft": _feature("n_chroma", 12),
    "feature.rms feature.zero_crossing_rate feature.spectral_centroid": gives(None, _frames()),
    "feature.spectral_bandwidth feature.spectral_rolloff feature.spectral_contrast": gives(None, _frames()),
    "effects.preemphasis": lambda call: (
        UNKNOWN if call.keywords.keys() - {"coef"} else gives(None, same_shape)(call)
    ),
    "pcen": gives(None, same_shape),
    "istft": gives(None, _signal),
    "feature.delta util.normalize": gives(if_float, same_shape),
    "util.fix_length util.pad_center": gives(
        kept, along(None, -1, lambda call: size_argument(call, 1, "size"))
    ),
    "effects.trim": several(gives(kept, along(None, -1)), UNKNOWN),
    "filters.mel": gives("float32", lambda call, a: a.shaped((size_argument(call, 2, "n_mels", 128), None))),
}
_SCIPY = {
    "io.wavfile.read": lambda _: ItemRow((INTEGER, _samples(_OF_WAVE_FILES, None))),
    "signal.resample": _resample,
    "signal.resample_poly": gives(_if_double, along(3, 0)),
    "signal.decimate": gives(_if_double, along(4, -1)),
    "signal.spectrogram": several(UNKNOWN, UNKNOWN, _spectrogram),
    "signal.stft": several(UNKNOWN, UNKNOWN, gives(_complex, _frames())),
    "signal.lfilter": _filtered(2),
    "signal.sosfilt": _filtered(1),
    "signal.filtfilt": gives(_if_double, same_shape, at=2),
    "signal.sosfiltfilt": gives(_if_double, same_shape, at=1),
    "signal.medfilt": gives(if_float, same_shape),
    "special.softmax special.log_softmax special.expit": gives(if_float, same_shape),
    "ndimage.zoom ndimage.rotate": gives(if_float, same_rank),
    "ndimage.gaussian_filter ndimage.median_filter": gives(if_float, same_shape),
}
FUNCTIONS = {
    "soundfile.read": several(_read, INTEGER),
    "torchaudio.load": several(_load_tensor, INTEGER),
    "torchaudio.functional.resample": _of_tensors(gives(kept, along(None, -1))),
    "torchaudio.transforms.Resample": lambda _: LibraryObject(_RESAMPLER),
    "torchaudio.compliance.kaldi.fbank": _of_tensors(
        gives(kept, lambda _, array: array.shaped((None, None)))
    ),
    **tables.named("librosa.", _LIBROSA),
    **tables.named("scipy.", _SCIPY),
}
