"""The helpers of Keras that prepare images and sequences, which often outlive the model's conversion."""

from lsp_server.callers.array_types import Dtype, plain_shape
from lsp_server.callers.python.array_values import Array, Form, Storage
from lsp_server.callers.python.library import dtypes, tables
from lsp_server.callers.python.library.arrays import as_array
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.images import channel_count, plane_of
from lsp_server.callers.python.library.numpy import dtype_argument
from lsp_server.callers.python.library.reshaping import natural, sizes_of
from lsp_server.callers.python.library.tables import gives, kept, same_shape, size_argument
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import UNKNOWN, Value, items_of, text_of

_CHANNELS = {"rgb": (3,), "rgba": (4,), "grayscale": ()}
_SCALING = "imagenet_utils mobilenet mobilenet_v2 resnet resnet50 resnet_v2 vgg16 vgg19 inception_v3 xception"


def _load(call: Invocation) -> Value:
    channels = _CHANNELS.get(text_of(call.get(None, "color_mode") or String("rgb")) or "")
    if channels is None or call.get(1, "grayscale"):
        return UNKNOWN
    plane = (*(natural(sizes_of(call, call.get(None, "target_size"))) or ()), None, None)[:2]
    return Array("uint8" if channels else None, (*plane, *channels), form=Form.IMAGE)


def _to_array(call: Invocation) -> Value:
    image = as_array(call.get(0, "img"))
    shape = (None,) * 3 if call.option(1, "data_format") else (*plane_of(image), channel_count(image))
    return Array(dtype_argument(call, 2, "float32"), shape, storage=Storage.UNSURE)


def _padded(call: Invocation) -> Value:
    """The items of a sequence may be vectors."""
    rows = call.get(0, "sequences")
    array = Array(dtype_argument(call, 2, "int32"))
    sizes = len(items_of(rows) or ()) or None, size_argument(call, 1, "maxlen")
    return (
        array.shaped(sizes)
        if len(as_array(rows).shape or ()) == 2
        else array.shaped(None, plain_shape(sizes))
    )


def _scaled(dtype: Dtype) -> Dtype:
    return dtypes.each(lambda plain: plain and (plain if dtypes.is_inexact(plain) else "float32"), dtype)


def _of_arrays(handler: Handler) -> Handler:
    """Given a tensor, these functions return one."""
    return lambda call: (
        handler(call) if isinstance(call[0], Array) and call[0].form is Form.ARRAY else UNKNOWN
    )


_HELPERS: dict[str, Handler] = {
    "utils.load_img preprocessing.image.load_img": _load,
    "utils.img_to_array preprocessing.image.img_to_array": _to_array,
    "utils.pad_sequences preprocessing.sequence.pad_sequences": _padded,
    **{
        f"applications.{name}.preprocess_input": _of_arrays(gives(dtype, same_shape))
        for names, dtype in ((_SCALING, _scaled), ("efficientnet efficientnet_v2 mobilenet_v3", kept))
        for name in names.split()
    },
}
FUNCTIONS = tables.named("keras.", _HELPERS) | tables.named("tensorflow.keras.", _HELPERS)
