"""The usual steps of OpenCV and Pillow."""

import re
from dataclasses import replace
from functools import partial

from lsp_server.callers.array_types import Dtype, Shape
from lsp_server.callers.python.array_values import Array, Form, Storage, one_of
from lsp_server.callers.python.library import dtypes, tables
from lsp_server.callers.python.library.arrays import as_array
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.reshaping import element_count, natural, sizes_of
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import (
    UNKNOWN,
    External,
    ItemRow,
    Number,
    Value,
    integer_of,
    items_of,
    number,
    row_of,
    text_of,
)

_CONVERSION = re.compile(r"cv2\.COLOR_(?:BGRA?|RGBA?|GRAY|HSV|LAB|Lab|YCrCb)2(\w+)")
_CHANNELS: dict[str, Shape] = {
    **dict.fromkeys(("GRAY", "L", "P"), ()),
    **dict.fromkeys(("RGB", "BGR", "HSV", "LAB", "Lab", "YUV", "YCrCb", "YCbCr"), (3,)),
    **dict.fromkeys(("RGBA", "BGRA", "CMYK"), (4,)),
}
_OF_PIXELS = one_of(
    {"bool", "uint8", "uint16", "int32", "float32"}, None, {"uint8"}, "the image's pixels are not bytes"
)
"""What Pillow's modes convert to."""
_MOST_AXES = 3
_OF_FILES = one_of(
    {"bool", "uint8", "uint16", "int32", "float32", "float64"},
    None,
    {"uint8"},
    "the image's pixels are not bytes",
)
_DEPTHS = {"cv2.CV_8U": "uint8", "cv2.CV_32F": "float32", "cv2.CV_64F": "float64"}
_EQUALISER = External("cv2.CLAHE.instance")
_CAPTURE = External("cv2.VideoCapture.instance")


def _height_and_width(call: Invocation, size: Value | None) -> Shape:
    sizes = natural(sizes_of(call, size))
    # OpenCV takes a size of zero to mean that something else decides.
    return (sizes[1] or None, sizes[0] or None) if sizes and len(sizes) == 2 else (None, None)


def plane_of(image: Array) -> Shape:
    return (*image.known_sizes, None, None)[:2]


def channel_count(image: Array) -> int | None:
    """A grey image has one, though it has no axis for it."""
    return None if image.shape is None else (*image.shape[2:], 1)[0]


def resized(image: Array, plane: Shape) -> Array:
    if image.shape is not None:
        return image.shaped((*plane, *image.shape[2:]))
    return replace(image.shaped(None, plane), most_rank=_MOST_AXES if image.form is Form.IMAGE else None)


def _of_any_mode(plane: Shape, dtype: Dtype = _OF_PIXELS) -> Array:
    return resized(Array(dtype, form=Form.IMAGE), plane)


def _resized_by_opencv(image: Array, plane: Shape) -> Array:
    """OpenCV returns an image of one channel without the channel axis."""
    image = image.cast(dtypes.each(lambda plain: None if plain == "int64" else plain, image.dtype))
    image = image.stored(Storage.PLAIN)
    if image.shape is None or image.shape[2:] == (None,) or len(image.shape) > 3:
        return replace(image.shaped(None, plane), most_rank=image.highest_rank and max(image.highest_rank, 2))
    return image.shaped(plane) if image.shape[2:] == (1,) else resized(image, plane)


def _imread(call: Invocation) -> Value:
    flag = call.get(1, "flags")
    if flag in (None, External("cv2.IMREAD_COLOR"), Number(int, 1)):
        return Array("uint8", (None, None, 3))
    if flag in (External("cv2.IMREAD_GRAYSCALE"), Number(int, 0)):
        return Array("uint8", (None, None))
    return Array(leading=(None, None), most_rank=_MOST_AXES)


def _resize(size_at: int, call: Invocation) -> Value:
    plane = _height_and_width(call, call.get(size_at, "dsize"))
    image = _resized_by_opencv(as_array(call.get(0, "src")), plane)
    return _as_raw_as(call, image if image.shape else replace(image, most_rank=_MOST_AXES))


def _as_raw_as(call: Invocation, result: Array) -> Array:
    """For a function that moves pixels about and keeps their type."""
    given = call.get(0, "src")
    is_raw = given is UNKNOWN or (isinstance(given, Array) and given.is_raw)
    return replace(result, is_raw=True) if is_raw else result


def _same_size(call: Invocation) -> Array:
    """OpenCV 4 makes a column of an array with one axis, and OpenCV 5 does not."""
    image = as_array(call.get(0, "src"))
    result = _resized_by_opencv(image, plane_of(image))
    return result if len(image.known_sizes) > 1 else result.shaped(None)


def _turned(call: Invocation) -> Array:
    """The functions that change the height and the width in a way that we do not follow."""
    image = _same_size(call)
    return image if len(image.known_sizes) < 2 else resized(image, (None, None))


def _combined(call: Invocation) -> Value:
    """Either operand may be a scalar, and an argument may ask for another depth."""
    first, second = as_array(call[0]), as_array(call[2 if call.name == "addWeighted" else 1])
    if len(first.known_sizes) < 2 or element_count(first.shape) in (1, 4) or call.keywords.keys() - {"mask"}:
        return UNKNOWN
    is_plain = first.dtype == second.dtype and len(call.positional) <= (
        5 if call.name == "addWeighted" else 2
    )
    image = _same_size(call)
    # OpenCV 5 broadcasts one channel over several.
    is_alike = (
        (None not in first.known_sizes[2:] and first.shape == second.shape)
        or second.shape == ()
        or first.known_sizes[2:] == (3,)
    )
    return (
        (image if is_plain else image.cast(None))
        if is_alike
        else image.shaped(None, plane_of(image)).cast(None)
    )


def _normalise(call: Invocation) -> Value:
    depth, image = call.get(5, "dtype"), _same_size(call)
    if depth is None:
        return image if call.option(1, "dst") is None else image.cast(None)
    return image.cast(_DEPTHS.get(depth.name) if isinstance(depth, External) else None)


def _resample(call: Invocation) -> Value:
    """scikit-image makes floats of integers, unless it takes the nearest pixel."""
    image, sizes = as_array(call.get(0, "image")), natural(sizes_of(call, call.get(1, "output_shape")))
    is_smooth = call.get(2, "order") is None and image.dtype in ("uint8", "float32", "float64")
    image = image.cast(dtypes.of_mean(image.dtype) if is_smooth else None).stored(Storage.UNSURE)
    return image.shaped(sizes and image.shape and (*sizes, *image.shape[len(sizes) :]), sizes or ())


def _mask(call: Invocation) -> Value:
    image = _same_size(call)
    return UNKNOWN if len(image.known_sizes) < 2 else Array("uint8", plane_of(image))


def _make_border(call: Invocation) -> Value:
    image = as_array(call.get(0, "src"))
    top, bottom, left, right = (integer_of(call[index]) for index in range(1, 5))
    height, width = plane_of(image)
    plane = _total(height, top, bottom), _total(width, left, right)
    return _as_raw_as(call, _resized_by_opencv(image, plane))


def _total(*sizes: int | None) -> int | None:
    return None if None in sizes else element_count(natural((sum(size or 0 for size in sizes),)))


def _convert_colour(call: Invocation) -> Value:
    image, code = as_array(call.get(0, "src")), call.get(1, "code")
    conversion = _CONVERSION.fullmatch(code.name) if isinstance(code, External) else None
    if not conversion or conversion[1] not in _CHANNELS:
        return image.shaped(None)
    return _as_raw_as(
        call, image.shaped((*plane_of(image), *_CHANNELS[conversion[1]]), storage=Storage.PLAIN)
    )


def _blob(call: Invocation) -> Value:
    given, size = call.get(0, "image", "images"), call.option(2, "size")
    count: int | None = 1
    if call.name == "blobFromImages":
        count = len(items_of(given) or ()) or None
        given = call.machine.store.element_of(row_of(given) or ItemRow())
    image = as_array(given)
    plane = plane_of(image) if size is None else _height_and_width(call, size)
    return Array(None if call.get(6, "ddepth") else "float32", (count, channel_count(image), *plane))


def _split(call: Invocation) -> Value:
    image = as_array(call[0])
    if len(image.known_sizes) < 2:
        return ItemRow(None, _same_size(call))
    plane, count = _resized_by_opencv(image.shaped(plane_of(image)), plane_of(image)), (image.shape or ())[2:]
    return ItemRow((plane,) * count[0]) if count in ((3,), (4,)) and count[0] else ItemRow(None, plane)


def _merge(call: Invocation) -> Value:
    planes = [as_array(item) for item in items_of(call[0]) or ()]
    if len(planes) < 2 or any(len(plane.shape or ()) != 2 for plane in planes):
        return UNKNOWN
    return _resized_by_opencv(planes[0].shaped((*plane_of(planes[0]), len(planes))), plane_of(planes[0]))


def _read_frame(_: Invocation) -> Value:
    # A capture can be told to skip its conversion to three channels, so only the dtype is taken as known.
    return ItemRow((UNKNOWN, Array("uint8", None, (None, None), most_rank=_MOST_AXES)))


def _in_mode(mode: Value | None, plane: Shape) -> Array:
    channels = _CHANNELS.get(text_of(mode) or "")
    if channels is None:
        return _of_any_mode(plane, None)
    return Array("uint8", (*plane, *channels), form=Form.IMAGE)


def _open(call: Invocation) -> Value:
    """Other formats than JPEG may hold 16-bit or floating-point pixels."""
    is_jpeg = (text_of(call[0]) or "").lower().endswith((".jpg", ".jpeg"))
    return _of_any_mode((None, None), "uint8" if is_jpeg else _OF_PIXELS)


def _from_array(call: Invocation) -> Value:
    array = as_array(call[0])
    if array.dtype != "uint8" or call.get(1, "mode"):
        return _in_mode(call.get(1, "mode"), plane_of(array))
    return array.cast("uint8").formed(Form.IMAGE)


def _image(call: Invocation) -> Array:
    image = call[0]
    return image if isinstance(image, Array) else Array(form=Form.IMAGE)


def convert_mode(call: Invocation) -> Value:
    """`convert("RGB")` says enough to take even an unknown receiver for an image."""
    mode = call.get(1, "mode")
    is_image = isinstance(call[0], Array) or text_of(mode) in ("RGB", "RGBA", "L")
    return _in_mode(mode, plane_of(_image(call))) if is_image else UNKNOWN


def _crop(call: Invocation) -> Value:
    box = [integer_of(edge) for edge in items_of(call.get(1, "box")) or ()]
    if len(box) != 4 or None in box:
        return resized(_image(call), (None, None))
    left, top, right, bottom = (edge or 0 for edge in box)
    return resized(_image(call), (_total(bottom - top), _total(right - left)))


def _resize_image(call: Invocation) -> Value:
    return resized(_image(call), _height_and_width(call, call.get(1, "size")))


def resize_unknown(call: Invocation) -> Value | None:
    """Only an image is resized to a bare pair of numbers, and returns anything then."""
    size = items_of(call.get(1, "size")) or ()
    if len(size) != 2 or not all(isinstance(side, Number) or side is UNKNOWN for side in size):
        return None
    return _of_any_mode(_height_and_width(call, call.get(1, "size")))


def attribute(image: Array, name: str) -> Value:
    height, width = map(number, plane_of(image))
    sizes: dict[str, Value] = {"size": ItemRow((width, height)), "width": width, "height": height}
    return sizes.get(name, UNKNOWN)


METHODS: dict[str, Handler] = {
    "convert": convert_mode,
    "resize": _resize_image,
    "crop": _crop,
    "getchannel": lambda call: Array(None, plane_of(_image(call)), form=Form.IMAGE),
    **dict.fromkeys(("copy", "filter"), _image),
    "point": lambda call: UNKNOWN if call.get(2, "mode") else _image(call),
    **dict.fromkeys(("rotate", "transpose", "reduce"), lambda call: resized(_image(call), (None, None))),
}
FUNCTIONS: dict[str, Handler] = {
    "cv2.imread": _imread,
    "cv2.imdecode": _imread,
    "cv2.resize": partial(_resize, 1),
    **dict.fromkeys(("cv2.warpAffine", "cv2.warpPerspective"), partial(_resize, 2)),
    "cv2.threshold": lambda call: ItemRow((UNKNOWN, _same_size(call))),
    "cv2.normalize": _normalise,
    "imutils.resize": _turned,
    "skimage.transform.resize": _resample,
    **dict.fromkeys(
        ("imageio.imread", "imageio.v2.imread", "imageio.v3.imread", "skimage.io.imread"),
        lambda call: UNKNOWN if call.keywords or call.rest(1) else Array(_OF_FILES, leading=(None, None)),
    ),
    "cv2.createCLAHE": lambda _: _EQUALISER,
    f"{_EQUALISER.name}.apply": _same_size,
    "cv2.split": _split,
    "cv2.merge": _merge,
    "cv2.cvtColor": _convert_colour,
    "cv2.copyMakeBorder": _make_border,
    "cv2.dnn.blobFromImage": _blob,
    "cv2.dnn.blobFromImages": _blob,
    "cv2.VideoCapture": lambda _: _CAPTURE,
    f"{_CAPTURE.name}.read": _read_frame,
    **tables.named(
        "cv2.",
        {
            "flip GaussianBlur medianBlur blur bilateralFilter equalizeHist adaptiveThreshold": _same_size,
            "erode dilate morphologyEx bitwise_not": _same_size,
            "filter2D boxFilter Sobel Laplacian": lambda call: _same_size(call).cast(None),
            "convertScaleAbs": lambda call: _same_size(call).cast("uint8"),
            "rotate transpose pyrDown pyrUp remap": _turned,
            "add subtract multiply divide absdiff addWeighted bitwise_and bitwise_or": _combined,
            "Canny inRange": _mask,
        },
    ),
    "PIL.Image.open": _open,
    "PIL.Image.new": lambda call: _in_mode(call.get(0, "mode"), _height_and_width(call, call.get(1, "size"))),
    "PIL.Image.fromarray": _from_array,
    **dict.fromkeys(("PIL.ImageOps.fit", "PIL.ImageOps.pad"), _resize_image),
    **{f"PIL.ImageOps.{name}": _image for name in ("invert", "mirror", "flip", "autocontrast", "equalize")},
    "PIL.ImageOps.grayscale": lambda call: _in_mode(String("L"), plane_of(_image(call))),
    **tables.named("PIL.ImageOps.", {"exif_transpose expand contain cover crop scale": METHODS["rotate"]}),
}
