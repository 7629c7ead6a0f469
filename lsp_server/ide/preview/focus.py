"""What the panel says about a focus view, and saving one as a model."""

from dataclasses import replace

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import listed, plural, printable
from lsp_server.draw import DrawOptions
from lsp_server.draw.focus import find_named, focused_nodes
from lsp_server.draw.folding import stored_origin
from lsp_server.draw.phrases import distant_names
from lsp_server.ide.preview.navigation import unfocused
from lsp_server.ide.preview.records import Choice, Focus
from lsp_server.ide.preview.session import Preview
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.operations.extraction import Extraction, extract

_LONGEST_NAME = 30


def describe_focus(options: DrawOptions) -> Focus | None:
    if not options.is_focused:
        return None
    choices = [Choice("Show all", unfocused(options))]
    if options.around:
        title = f"{plural(options.steps, 'step')} around {_names(options.around)}"
        choices[:0] = [
            Choice("Wider", replace(options, steps=options.steps + 1)),
            Choice("Narrower", replace(options, steps=max(0, options.steps - 1))),
        ]
    elif options.sources and options.targets:
        start, end = _names(options.sources, options.targets), _names(options.targets, options.sources)
        title = f"Paths from {start} to {end}"
    elif options.sources:
        title = f"Downstream of {_names(options.sources)}"
    else:
        title = f"Upstream of {_names(options.targets)}"
    return Focus(title, choices, can_save=not options.graph)


def focus_choices(options: DrawOptions, subject: Node | Value) -> list[Choice]:
    """The focus views that start from a node or tensor. From inside one, they include ways to extend it."""
    made = [value.name for value in subject.outputs if value] if isinstance(subject, Node) else [subject.name]
    if not made:
        return []
    names, plain = tuple(made), unfocused(options)
    choices = [
        Choice("Neighbourhood", replace(plain, around=names[:1])),
        Choice("Upstream", replace(plain, targets=names)),
        Choice("Downstream", replace(plain, sources=names)),
    ]
    if options.sources and names != options.sources:
        choices.append(
            Choice(f"Paths from {_names(options.sources, names)}", replace(options, targets=names))
        )
        choices.append(Choice("Add as a start", replace(options, sources=(*options.sources, *names))))
    if options.targets and names != options.targets:
        choices.append(Choice(f"Paths to {_names(options.targets, names)}", replace(options, sources=names)))
        choices.append(Choice("Add as an end", replace(options, targets=(*options.targets, *names))))
    return choices


def extract_focus(preview: Preview, options: DrawOptions) -> Extraction:
    """Paths are saved as `onnx-lsp extract` saves them. A neighbourhood is cut out along its border."""
    main = preview.drawer.model.main
    if options.graph or not options.is_focused:
        raise OnnxLspError("Only a focus view of the main graph can be saved as a model")
    if not options.around:
        return extract(preview.document, _tensors(main, options.sources), _tensors(main, options.targets))
    nodes = focused_nodes(main, options)
    read = dict.fromkeys(value for node in main.nodes if node in nodes for value in node.reads)
    sources = [value.name for value in read if value.producer not in nodes and not stored_origin(value)]
    ends = preview.drawer.structure(options).flow.outputs
    return extract(preview.document, sources, [unit.name for unit in ends])


def _tensors(graph: Graph, names: tuple[str, ...]) -> list[str]:
    found = [find_named(graph, name) for name in names]
    values = (value for each in found for value in (each.outputs if isinstance(each, Node) else [each]))
    return [value.name for value in values if value]


def _names(names: tuple[str, ...], others: tuple[str, ...] = ()) -> str:
    short = distant_names([*names, *others], _LONGEST_NAME)
    return listed([printable(short[name]) for name in names], 3)
