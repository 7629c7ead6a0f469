"""Types and statistics as the JSON of every command spells them."""

from lsp_server.model.dtypes import dtype_name
from lsp_server.model.values.statistics import Statistics
from lsp_server.shapes import Dim, TensorType, Type


def dim_record(dim: Dim | None) -> int | str | None:
    return dim if dim is None or isinstance(dim, int) else str(dim)


def type_record(kind: Type) -> dict[str, object]:
    if not isinstance(kind, TensorType):
        return {"dtype": None, "shape": None, "type": str(kind)}
    shape = None if kind.shape is None else list(map(dim_record, kind.shape))
    return {"dtype": dtype_name(kind.dtype), "shape": shape}


def statistics_record(statistics: Statistics) -> dict[str, object]:
    names = ("min", "max", "mean", "std", "histogram")
    finite = dict(zip(names, statistics.finite, strict=True)) if statistics.finite else dict.fromkeys(names)
    return finite | {"zeros": statistics.zeros, "nan": statistics.nans, "inf": statistics.infinities}
