"""Tables of data: those of pandas, and what scikit-learn makes of them."""

import re
from collections.abc import Callable
from functools import partial

from lsp_server.callers.array_types import Dtype, Size, choices_of
from lsp_server.callers.python.array_values import Array, Storage, one_of
from lsp_server.callers.python.library import arrays, dtypes, numpy, tables
from lsp_server.callers.python.library.arrays import as_array
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.numpy import dtype_argument
from lsp_server.callers.python.library.operators import truth
from lsp_server.callers.python.library.tables import gives, same_shape, size_argument
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import (
    CONTENTS,
    UNKNOWN,
    Cell,
    Dict,
    ItemRow,
    List,
    Number,
    Slice,
    Value,
    items_of,
    row_of,
    text_of,
)


def _frame(call: Invocation, array: Value) -> Value:
    """A DataFrame or a Series, described by the array that it converts to."""
    if not isinstance(array, Array) or len(array.shape or ()) not in (1, 2):
        return UNKNOWN
    return _new_frame(call.machine, array)


def _new_frame(machine: Machine, array: Array) -> Value:
    return LibraryObject(_FRAME, Cell(machine.store.clock, {CONTENTS: array.stored(Storage.UNSURE)}))


def _array(frame: Value) -> Array:
    """Code that changes a frame cannot change its rank."""
    if not isinstance(frame, LibraryObject):
        return Array()
    array: Array = frame.state.slots[CONTENTS]
    return (
        Array(None, (None,) * len(array.known_sizes), storage=Storage.UNSURE)
        if frame.state.is_lost
        else array
    )


def _columns(array: Array, count: Size, rows: Size = None) -> Array:
    return _part(array).shaped((rows, count)[: len(array.known_sizes)])


def _part(array: Array) -> Array:
    """What is selected from a table may lack the columns of which the dtype is known."""
    return array.cast(None) if array.dtype == _MIXED else array


def _read(call: Invocation) -> Value:
    if call.is_open or call.keywords.keys() & {"chunksize", "iterator", "squeeze", "sheet_name", "typ"}:
        return UNKNOWN
    # With several rows of headers, one name selects several columns.
    if row_of(call.get(None, "header")):
        return UNKNOWN
    is_text = call.name in ("read_csv", "read_table") and not call.get(None, "converters")
    return _frame(call, Array(dtype_argument(call, None, _OF_TEXT if is_text else None), (None, None)))


def _data_frame(call: Invocation) -> Value:
    data = call.get(0, "data")
    array, columns = as_array(data), call.option(2, "columns")
    row = row_of(data)
    record = call.machine.store.element_of(row) if row else data
    if isinstance(record, Dict):
        cells = [as_array(entry.value).dtype for entry in record.table.entries.values()]
        is_plain = cells and not record.table.is_open and set(cells) <= _OF_PYTHON_NUMBERS
        array = Array(_OF_TEXT if is_plain else None if _OF_PYTHON_NUMBERS.isdisjoint(cells) else _MIXED)
    elif array.dtype and not isinstance(data, Array):
        # Each column gets a dtype of its own, which a selection of them brings out.
        array = array.cast(_OF_TEXT if array.dtype in _OF_PYTHON_NUMBERS else None)
    names = [name for item in items_of(columns) or () if (name := text_of(item)) is not None]
    # A name that stands twice selects both columns.
    if len(set(names)) < len(names):
        return UNKNOWN
    count = len(items_of(columns) or ()) or None
    # One record among several may lack keys, but a lone one has them all.
    if columns is None and isinstance(record, Dict) and (row is None or len(row.items or ()) == 1):
        count = len(record.table.entries) if record.table.is_exact else None
    shape = array.shape if len(array.shape or ()) == 2 else (None, count)
    return _frame(call, Array(dtype_argument(call, 3, array.dtype), shape))


def _select(call: Invocation) -> Value:
    array, key = _part(_array(call[0])), call[1]
    if len(array.known_sizes) != 2:
        return UNKNOWN
    names = items_of(key) if isinstance(key, List) else None
    if names and all(isinstance(name, String) for name in names):
        return _frame(call, _columns(array, len(names), array.known_sizes[0]))
    if key is UNKNOWN and _NAMES_COLUMNS.search(call.place.code):
        return _frame(call, _columns(array, None))
    if isinstance(key, String):
        # A column of unknown dtype may hold whole arrays.
        return _frame(call, array.shaped(array.known_sizes[:1])) if array.dtype else UNKNOWN
    return _frame(call, _columns(array, None)) if isinstance(key, List | Slice) else UNKNOWN


def selected_from_unknown(machine: Machine, key: List) -> Value:
    """What takes a list of names for its index is a table."""
    names = items_of(key) or ()
    is_table = names and all(isinstance(name, String) for name in names)
    return _new_frame(machine, Array(None, (None, len(names)))) if is_table else UNKNOWN


def _by_position(call: Invocation) -> Value:
    return _frame(call, arrays.index(_part(_array(call[0])), call[1]))


def _by_label(call: Invocation) -> Value:
    """An assignment through `loc` or `at` may add a column."""
    frame = call[0]
    return LibraryObject(_BY_LABEL, frame.state) if isinstance(frame, LibraryObject) else UNKNOWN


def _changed(rule: Callable[[Array], Array], call: Invocation) -> Value:
    frame = call[0]
    if call.get(None, "inplace") and isinstance(frame, LibraryObject):
        frame.state.is_lost = True
        return UNKNOWN
    return _frame(call, rule(_array(frame)))


def _cast(call: Invocation) -> Array:
    array = _array(call[0])
    return array.cast(dtype_argument(call, 1, array.dtype))


def _attribute(call: Invocation) -> Value:
    return numpy.attribute(_array(call[0]), call.name)


def _scaled(dtype: Dtype) -> Dtype:
    """scikit-learn keeps single precision, and makes doubles of integers."""
    return dtypes.each(lambda plain: None if plain == "float16" else dtypes.of_mean(plain), dtype)


def _transformer(shape: tables.ShapeRule) -> Handler:
    def transform(call: Invocation) -> Value:
        transformer = call[0]
        if not isinstance(transformer, LibraryObject) or transformer.state.is_lost:
            return UNKNOWN
        return gives(_scaled, shape, at=1)(call)

    methods = {
        "fit partial_fit": lambda call: call[0],
        "transform fit_transform inverse_transform": transform,
    }
    of_class = LibraryClass("a transformer", tables.named("", methods))
    return lambda call: LibraryObject(of_class, Cell(call.machine.store.clock))


def scaled_by_unknown(call: Invocation) -> Value:
    """`transform` of a scaler that was fitted elsewhere.

    One of another library may give other floats, and a pipeline by that name another number of columns.
    """
    array = as_array(call.get(1, "X"))
    array = array.shaped((*array.shape[:-1], None) if array.shape else None)
    usual = _scaled(array.dtype)
    dtype = usual and one_of(dtypes.FLOATS, None, choices_of(usual).usual, "the scaler is not scikit-learn's")
    return array.cast(dtype).stored(Storage.UNSURE) if call.get(1, "X") else UNKNOWN


def _joined(call: Invocation) -> Value:
    """`concat` and `get_dummies` give a table if they are given one."""
    parts = items_of(call[0]) or (call[0],)
    frames = (_array(part) for part in parts if isinstance(part, LibraryObject) and part.of_class is _FRAME)
    kinds = {frame.dtype for frame in frames if len(frame.known_sizes) == 2}
    is_mixed = call.name == "concat" and not call.get(None, "join") and kinds & {_MIXED, _OF_TEXT, "float64"}
    return _frame(call, Array(_MIXED if is_mixed else None, (None, None))) if kinds else UNKNOWN


def _matrix(_: Invocation, array: Array) -> Array:
    return array if len(array.shape or ()) == 2 else array.shaped((None, None))


def _data_set(rows: int, columns: int, call: Invocation) -> Value:
    data = Array("float64", (rows, columns), storage=Storage.UNSURE)
    if call.keywords.keys() - {"return_X_y"} or call.positional or call.is_open:
        return UNKNOWN
    is_pair = truth(call.get(None, "return_X_y") or Number(bool, False))
    return (
        UNKNOWN if is_pair is None else ItemRow((data, UNKNOWN)) if is_pair else LibraryObject(_BUNCH, data)
    )


def _made_up(features: int, call: Invocation) -> Value:
    if call.is_open or call.keywords.keys() & {"coef", "return_centers", "centers", "return_X_y"}:
        return UNKNOWN
    data = Array("float64", storage=Storage.UNSURE).shaped(
        (None, size_argument(call, 1, "n_features", features))
    )
    return ItemRow((data, UNKNOWN))


def _split(call: Invocation) -> Value:
    def part(whole: Value) -> Value:
        if isinstance(whole, LibraryObject) and whole.of_class is _FRAME:
            return _frame(call, part(_array(whole)))
        if isinstance(whole, Array) and whole.shape:
            return arrays.index(whole, Slice(UNKNOWN, UNKNOWN, UNKNOWN))
        return UNKNOWN

    parts = tuple(part(whole) for whole in call.rest() for _ in ("train", "test"))
    return UNKNOWN if call.is_open else call.machine.store.new_list(ItemRow(parts))


_NAMES_COLUMNS = re.compile(r"(?i)(?:columns|cols|features|names|order)_?\]$")
_OF_PYTHON_NUMBERS = frozenset({*dtypes.OF_PYTHON.values(), dtypes.OF_ANY_NUMBER})
_OF_TEXT = one_of({"bool", "int64", "float64"})
_MIXED = one_of({"int64", "float32", "float64"}, None, {"int64", "float64"}, "all its columns are float32")
"""Of a table with some columns of Python's numbers, and others that are not known."""
_BY_POSITION = LibraryClass("an indexer", {"__getitem__": _by_position})
_BY_LABEL = LibraryClass("an indexer", {"__getitem__": lambda _: UNKNOWN})
_FRAME_METHODS: dict[str, Handler] = {
    "__getitem__": _select,
    "to_numpy": _cast,
    "astype": lambda call: _frame(call, _cast(call)),
    "copy rename sort_values sort_index": partial(_changed, lambda array: array),
    "head tail sample query drop_duplicates drop dropna select_dtypes": partial(
        _changed, partial(_columns, count=None)
    ),
    "fillna": partial(
        _changed, lambda array: array if array.dtype == _OF_TEXT else array.cast(tables.if_float(array.dtype))
    ),
    "reindex reset_index set_index assign replace join merge interpolate ffill bfill": partial(
        _changed, lambda array: Array(None, (None, None)) if len(array.known_sizes) == 2 else Array()
    ),
    "describe info to_csv": lambda _: UNKNOWN,
}
_FRAME = LibraryClass(
    "a pandas table",
    tables.named("", _FRAME_METHODS),
    {
        "values": lambda call: _array(call[0]),
        "shape": _attribute,
        **dict.fromkeys(("loc", "at"), _by_label),
        "iloc": lambda call: (
            call[0]._replace(of_class=_BY_POSITION) if isinstance(call[0], LibraryObject) else UNKNOWN
        ),
    },
    as_array=_array,
)
_BUNCH = LibraryClass("a data set", attributes={"data": lambda call: getattr(call[0], "state", UNKNOWN)})
_SKLEARN: dict[str, Handler] = {
    **tables.named(
        "preprocessing.",
        {
            "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler Normalizer": _transformer(_matrix),
            "scale minmax_scale": gives(_scaled, same_shape),
        },
    ),
    "datasets.load_iris": partial(_data_set, 150, 4),
    "datasets.load_wine": partial(_data_set, 178, 13),
    "datasets.load_digits": partial(_data_set, 1797, 64),
    "datasets.load_diabetes": partial(_data_set, 442, 10),
    "datasets.load_breast_cancer": partial(_data_set, 569, 30),
    "datasets.make_classification": partial(_made_up, 20),
    "datasets.make_regression": partial(_made_up, 100),
    "model_selection.train_test_split": _split,
}
FUNCTIONS = {
    **tables.named(
        "pandas.", {"read_csv read_table read_json read_excel read_parquet": _read, "DataFrame": _data_frame}
    ),
    **tables.named("pandas.", {"concat get_dummies": _joined}),
    **tables.named("sklearn.", _SKLEARN),
}
