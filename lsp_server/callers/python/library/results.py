"""The list that `run` returns: what it holds, and what the code does with it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from lsp_server.callers.python.events import ResultUse, Run
from lsp_server.callers.python.library import dtypes
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.signature import Link
from lsp_server.callers.python.values import UNKNOWN, Array, Form, List, Origin, Output, Row, Value
from lsp_server.model.dtypes import dtype_name
from lsp_server.shapes import Expr, TensorType


def sizes_by_name(run: Run) -> dict[str, int]:
    """The sizes that a feed gives to named dims. A name that gets several is left out."""
    sizes: defaultdict[str, set[int | None]] = defaultdict(set)
    for port in run.link.signature.inputs.values():
        shape = run.arrays.get(port.name, Array()).shape
        dims = port.dims or ()
        for dim, size in zip(
            dims, shape if shape and len(shape) == len(dims) else [None] * len(dims), strict=True
        ):
            if isinstance(dim, str):
                sizes[dim].add(size)
    return {name: size for name, (size, *others) in sizes.items() if size is not None and not others}


def results(
    machine: Machine, place: Place, link: Link, names: Sequence[str], sizes: dict[str, int], form: Form
) -> List:
    made = [_result(place, link, name, sizes, form) for name in names]
    result = machine.store.new_list(Row(tuple(value for _, value in made)))
    result.outputs = tuple(output for output, _ in made)
    return result


def _result(place: Place, link: Link, name: str, sizes: dict[str, int], form: Form) -> tuple[Output, Value]:
    inferred = link.known.inference.type_of(link.model.main.values.get(name))
    if not isinstance(inferred, TensorType) or not inferred.dtype:
        return Output(link, name, str(inferred)), UNKNOWN
    dims = (
        None
        if inferred.shape is None
        else tuple(dim.substitute(sizes) if isinstance(dim, Expr) else dim for dim in inferred.shape)
    )
    output = Output(link, name, str(TensorType(inferred.dtype, dims)))
    dtype = dtype_name(inferred.dtype)
    # Nothing from a guessed model may reach a check, even of another model.
    if not link.is_firm or dtype is None or dtype not in dtypes.NUMERIC:
        return output, Array(form=form, output=output)
    shape = (
        None
        if dims is None
        else tuple(
            dim if isinstance(dim, int) and dim >= 0 and not link.has_pinned_dims else None for dim in dims
        )
    )
    return output, Array(dtype, shape, (), form, Origin(dtype, place), output)


def use_results(
    machine: Machine,
    place: Place,
    value: Value,
    kind: Literal["unpack", "unpack_with_rest", "index", "as_array"],
    count: int = 0,
    operation: str = "",
) -> None:
    """Notes a use of `value`, if it is a list of results that is still as long as it was."""
    if isinstance(value, List) and value.outputs and len(value.row.items or ()) == len(value.outputs):
        link = value.outputs[0].link
        machine.record(ResultUse(link, place, machine.context, value.outputs, kind, count, operation))


def use_as_array(machine: Machine, place: Place, value: Value, operation: str) -> None:
    use_results(machine, place, value, "as_array", operation=operation)
