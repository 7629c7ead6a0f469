"""Runs the shape engine with what is known of a feed, to find a node of the model that must fail on it."""

import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from lsp_server.base.diagnostics import Severity
from lsp_server.callers.array_types import ArrayType, Length, Shape, Symbol
from lsp_server.callers.call_sites import Gap, SessionRun
from lsp_server.callers.feed_sizes import Axis, FeedSizes, sizes_fed_to
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.trace import Trace
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.interface import Port
from lsp_server.model.reachability import reach
from lsp_server.model.sites import Finding
from lsp_server.operators.target import Target
from lsp_server.shapes import TensorType, Type, infer

_MOST_PROOFS = 32
"""For one file, since each runs the engine over a whole model."""
_SMALL_MODEL = 200
"""A model of more nodes is run only for a feed that breaks a condition that is known of its dims."""
_SAMPLE_LENGTH = 8
_BY_HAND = "`onnx-lsp check MODEL --dim NAME=SIZE` proves them"
_TOO_MANY = Gap(
    f"its sizes were not tried on the graph, since the file has more than {_MOST_PROOFS} different feeds",
    _BY_HAND,
    is_limit=True,
)
_TOO_LARGE = Gap(
    f"its sizes were held only against the known bounds, since the model has more than {_SMALL_MODEL} nodes",
    _BY_HAND,
    is_limit=True,
)


class Failure(NamedTuple):
    run: SessionRun
    finding: Finding
    shapes: dict[str, Shape]
    """The sizes with which the node fails."""
    inputs: tuple[str, ...]
    """Those whose sizes are at fault."""
    condition: str | None
    """What the graph needs of one dim, when that is what is broken."""
    is_sample: bool
    """Whether a length that the data decides was replaced by an example."""


def conflict(port: Port, array: ArrayType) -> str | None:
    """Why onnxruntime refuses the array's shape before it runs any node, if it does."""
    if not (dims := port.dims):
        return None
    sizes = array.known_sizes
    if len(sizes) > len(dims) or (array.shape is not None and len(sizes) < len(dims)):
        return f"rank {len(sizes)}{'' if array.shape is not None else ' or more'} is not {len(dims)}"
    if array.most_rank is not None and array.most_rank < len(dims):
        return f"rank {array.most_rank} or less is not {len(dims)}"
    for axis, (size, dim) in enumerate(zip(sizes, dims, strict=False)):
        if size is not None and isinstance(dim, int) and size != dim:
            return f"on axis {axis}, {size} is not {dim}"
    return None


def failures(trace: Trace) -> Iterator[Failure]:
    """Notes in the trace the calls that a limit keeps from being proved."""
    tried: set[object] = set()
    for run in trace.of_kind(SessionRun):
        ports, fed = run.link.interface.accepted, sizes_fed_to(run)
        if not fed.axes or any(conflict(ports[name], array) for name, array in run.arrays.items()):
            continue
        trials = (
            [None] if len(run.link.model.main.nodes) <= _SMALL_MODEL or _is_suspect(run.link, fed) else []
        )
        if not trials and _needs_more(run.link, fed):
            trace.skipped.setdefault(run.location, _TOO_LARGE)
        for length in (*trials, *_misused_lengths(run.link, fed)):
            shapes = _shapes(run, length)
            feed = (run.link.path, *shapes.items())
            if feed not in tried and len(tried) == _MOST_PROOFS:
                trace.skipped.setdefault(run.location, _TOO_MANY)
                break
            tried.add(feed)
            if finding := new_failure(run.link, shapes):
                yield _blamed(run, fed, finding, shapes, length)
                break


def _shapes(run: SessionRun, sampled: Length | None) -> dict[str, Shape]:
    def sample(size: Symbol) -> int | None:
        is_sampled = size.length is sampled and size.offset > -_SAMPLE_LENGTH
        return _SAMPLE_LENGTH + size.offset if is_sampled else None

    return {
        name: tuple(sample(size) if isinstance(size, Symbol) else size for size in array.sizes)
        for name, array in run.arrays.items()
        # An input that is declared as a scalar takes any shape.
        if array.sizes is not None and run.link.interface.accepted[name].dims != ()
    }


def _is_suspect(link: ModelLink, fed: FeedSizes) -> bool:
    numbers = [axis for axis in fed.axes if isinstance(axis.size, int)]
    named = {(axis.name, axis.size) for axis in numbers}
    return (
        any(axis.name is None or _broken_condition(link, fed, axis) for axis in numbers)
        or len(named) > len({name for name, _ in named})
        or any(_is_unequal(link, fed, axis) for axis in numbers)
    )


def _needs_more(link: ModelLink, fed: FeedSizes) -> bool:
    """Whether the graph could refuse a size that keeps to all the conditions that are known."""
    needs = (
        link.known.inference.needs.get(axis.name or "") for axis in fed.axes if isinstance(axis.size, int)
    )
    return any(each and not each.is_complete for each in needs)


def _is_unequal(link: ModelLink, fed: FeedSizes, axis: Axis, is_alone: bool = False) -> bool:
    """Whether the feed breaks an equation of the axis's dim. With `is_alone`, one of no other dim."""
    needs = link.known.inference.needs.get(axis.name or "")
    for left, right in needs.equations if needs else ():
        difference = left - right
        is_wanted = not is_alone or isinstance(difference, int) or len(difference.names) == 1
        if is_wanted and isinstance(gap := fed.substituted(difference), int) and gap:
            return True
    return False


def _broken_condition(link: ModelLink, fed: FeedSizes, axis: Axis) -> str | None:
    inference = link.known.inference
    needs = inference.needs.get(axis.name or "")
    if not needs or not isinstance(axis.size, int):
        return None
    if needs.lowest <= axis.size <= needs.highest and not _is_unequal(link, fed, axis, is_alone=True):
        return None
    return " and ".join(inference.conditions.get(axis.name or "", ())[:2]) or None


def _misused_lengths(link: ModelLink, fed: FeedSizes) -> list[Length]:
    """The lengths that break an equation, or give one dim two sizes, whatever they are."""
    symbolic = [(axis, axis.size) for axis in fed.axes if isinstance(axis.size, Symbol)]
    offsets = {(axis.name, *size) for axis, size in symbolic if axis.name}
    size_counts = Counter[object](each[:2] for each in offsets)
    return list(
        dict.fromkeys(
            size.length
            for axis, size in symbolic
            if _is_unequal(link, fed, axis) or size_counts[axis.name, size.length] > 1
        )
    )


def _blamed(
    run: SessionRun, fed: FeedSizes, finding: Finding, shapes: dict[str, Shape], sampled: Length | None
) -> Failure:
    node = run.link.model.node_at(finding.site)
    earlier = reach([node] if node else [], lambda child: child.parents)
    read = {value.name for other in earlier for value in other.inputs if value and value.is_input}
    axes = [axis for axis in fed.axes if axis.input in read] or fed.axes
    for axis in axes:
        if condition := _broken_condition(run.link, fed, axis):
            return Failure(run, finding, shapes, (axis.input,), condition, sampled is not None)
    inputs = tuple(dict.fromkeys(axis.input for axis in axes))
    return Failure(run, finding, shapes, inputs, None, sampled is not None)


def new_failure(
    link: ModelLink, shapes: Mapping[str, Shape], largest: tuple[str, int] | None = None
) -> Finding | None:
    """A node that fails whatever it is fed is not the caller's fault. `largest` is an input's largest id."""
    model, inference = weakref.ref(link.model), link.known.inference
    found = _errors(model, inference.target, tuple(shapes.items()), largest)
    # With pinned dims, the model's own findings may rest on the pins.
    own = _errors(model, inference.target, (), None) if found and link.has_pinned_dims else inference.findings
    old = {finding.site for finding in own if finding.severity is Severity.ERROR}
    return next(
        (each for each in found if each.site not in old and _is_needed(link.model.node_at(each.site))), None
    )


def _is_needed(node: Node | None) -> bool:
    """Whether an output depends on the node. onnxruntime may drop the others."""
    later = reach([node] if node else [], lambda parent: parent.children)
    return any(value and value.returns for other in later for value in other.outputs)


@lru_cache(maxsize=256)
def _errors(
    model: "weakref.ref[Model]",
    target: Target,
    shapes: tuple[tuple[str, Shape], ...],
    largest: tuple[str, int] | None,
) -> tuple[Finding, ...]:
    """The model is held weakly, so that the cache does not keep old versions of it in memory."""

    def with_ids(node: Node, types: list[Type | None]) -> list[Type | None]:
        return [
            replace(kind, extremes=(0, largest[1]))
            if largest
            and value
            and value.is_input
            and value.name == largest[0]
            and isinstance(kind, TensorType)
            else kind
            for value, kind in zip(node.inputs, types, strict=True)
        ]

    if (alive := model()) is None:
        return ()
    findings = infer(alive, inputs=dict(shapes), target=target, amend=with_ids if largest else None).findings
    return tuple(finding for finding in findings if finding.severity is Severity.ERROR)
