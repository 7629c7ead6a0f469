"""The list that `run` returns: what it holds, and what the code does with it."""

from collections.abc import Sequence
from dataclasses import replace

from lsp_server.callers.call_sites import ContainerUse, ResultAction, ResultUse
from lsp_server.callers.feed_sizes import FeedSizes, Output
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.python.array_values import Array, Form, Origin
from lsp_server.callers.python.library import dtypes
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import PortInfo
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.values import CONTENTS, UNKNOWN, Dict, ItemRow, List, Table, Value
from lsp_server.model.dtypes import dtype_name
from lsp_server.shapes import TensorType, Type
from lsp_server.shapes.types import MapType, SequenceType


class SequenceResult(List):
    """An output that is a sequence."""

    output: Output | None = None
    """None when paths have joined several, which are then its aliases."""

    @property
    def holds_maps(self) -> bool:
        return isinstance(self.row.element, MapResult)


class MapResult(Dict):
    """An item of such an output, or an output that is a map."""

    output: Output | None = None
    is_item = False


def is_result(value: Value) -> bool:
    """Whether it is a list or a dict that another model would have made something else."""
    return isinstance(value, SequenceResult | MapResult) or (isinstance(value, List) and bool(value.outputs))


def results(
    machine: Machine, place: Place, link: ModelLink, names: Sequence[str], sizes: FeedSizes, form: Form
) -> List:
    made = [_result(machine, place, link, name, sizes, form) for name in names]
    result = machine.store.new_list(ItemRow(tuple([value for _, value in made])))
    result.outputs = tuple([output for output, _ in made])
    return result


def _result(
    machine: Machine, place: Place, link: ModelLink, name: str, sizes: FeedSizes, form: Form
) -> tuple[Output, Value]:
    output, inferred = sizes.output(link, name)
    if not isinstance(inferred, TensorType) or not inferred.dtype:
        is_followed = link.is_firm and form is Form.ARRAY
        return output, _container(machine, output, inferred) if is_followed else UNKNOWN
    dtype = dtype_name(inferred.dtype)
    # Nothing from a guessed model may reach a check, even of another model.
    if not link.is_firm or dtype is None or dtype not in dtypes.NUMERIC:
        return output, Array(form=form, output=output)
    fed = [None if link.has_pinned_dims else sizes.size_of(dim) for dim in inferred.shape or ()]
    shape = None if inferred.shape is None else tuple(fed)
    return output, Array(dtype, form=form).shaped(shape).traced(Origin(dtype, place, output), output)


def _container(machine: Machine, output: Output, inferred: Type, is_item: bool = False) -> Value:
    if isinstance(inferred, MapType):
        mapping = MapResult(machine.store.clock, {CONTENTS: Table(is_open=True)})
        mapping.output, mapping.is_item = output, is_item
        return mapping
    if not isinstance(inferred, SequenceType) or is_item:
        return UNKNOWN
    item = _container(machine, output, inferred.element, is_item=True)
    sequence = SequenceResult(machine.store.clock, {CONTENTS: ItemRow(None, item)})
    sequence.output = output
    return sequence


def use_results(
    machine: Machine, place: Place, value: Value, action: ResultAction, count: int = 0, operation: str = ""
) -> None:
    """Notes a use of `value`, if it is a list of results or of ports that is still as long as it was."""
    if not isinstance(value, List):
        return
    if value.outputs and len(value.row.items or ()) == len(value.outputs):
        link, names = value.outputs[0].link, tuple(output.name for output in value.outputs)
        machine.record(ResultUse(link, place.location, machine.route, names, action, count, operation))
    elif count and (items := value.row.items) and isinstance(first := items[0], PortInfo):
        ports = first.link.interface.inputs if first.is_input else first.link.interface.outputs
        if items == tuple(first._replace(port=port) for port in ports.values()):
            use = ResultUse(first.link, place.location, machine.route, (*ports,), action, count, operation)
            machine.record(replace(use, getter="get_inputs" if first.is_input else "get_outputs"))


def use_as_array(machine: Machine, place: Place, value: Value, operation: str) -> None:
    use_results(machine, place, value, "as_array", operation=operation)
    # A dict takes a string as an index, and a list has methods that an array has too.
    is_container = isinstance(value, SequenceResult) or operation != "this index"
    if (
        isinstance(value, SequenceResult | MapResult)
        and is_container
        and not hasattr(list, operation.strip(".()"))
    ):
        use_container(machine, place, value, operation)


def use_container(machine: Machine, place: Place, value: SequenceResult | MapResult, operation: str) -> None:
    made = [each for each in (value, *value.aliases) if isinstance(each, type(value)) and each.output]
    outputs = {each.output[:2] for each in made if each.output}
    if len(outputs) != 1:
        return
    if isinstance(first := made[0], MapResult):
        is_item, noun = first.is_item, "a dict"
    else:
        is_item, noun = False, "a list with a dict for each row" if first.holds_maps else "a list of arrays"
    link, name = outputs.pop()
    machine.record(ContainerUse(link, place.location, machine.route, name, is_item, noun, operation))
