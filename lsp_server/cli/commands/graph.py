"""`onnx-lsp graph`: the preview's views as DOT, SVG or PNG."""

import argparse
import re
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import get_args

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.files import absolute
from lsp_server.base.wording import did_you_mean, plural, printable, quote
from lsp_server.cli.arguments import open_model_argument, open_model_arguments, shown_path
from lsp_server.cli.idle_flags import report_idle
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.run_arguments import add_inputs, inputs_of
from lsp_server.document.model_document import ModelDocument
from lsp_server.draw import Drawer, DrawOptions, options_from
from lsp_server.draw.graph_names import NotInModelError
from lsp_server.draw.graphviz import render
from lsp_server.draw.measures import Measure
from lsp_server.draw.opening import MOST_BOXES, groups_matching
from lsp_server.draw.options import Colouring, Detail, Direction, Theme
from lsp_server.execution.worker import TIME_LIMIT
from lsp_server.model.saving.atomic import write_atomically
from lsp_server.operations.drawing import drawer_of
from lsp_server.operations.measuring import COLOURINGS, measure_of

_SUFFIXES = (".dot", ".gv", ".svg", ".png")
_SWITCHES = {
    "--weights": "weights as rows of the cards; default: on",
    "--constants": "small constants as rows of the cards; default: on",
    "--shape-arithmetic": "nodes that only compute sizes; default: in small graphs",
    "--argument-names": "the operator's name for each row; default: on",
    "--edge-shapes": "each tensor's shape on its edge; default: on",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="a .dot, .svg or .png file; default: DOT on stdout"
    )

    look = parser.add_argument_group("look")
    for flag, kind in (("--detail", Detail), ("--theme", Theme), ("--direction", Direction)):
        look.add_argument(flag, choices=get_args(kind), help=f"default: {get_args(kind)[0]}")
    for flag, meaning in _SWITCHES.items():
        look.add_argument(flag, action=argparse.BooleanOptionalAction, help=meaning)

    colours = parser.add_argument_group("colours", "time, error and range run the model.")
    colours.add_argument("--colour", "--color", choices=get_args(Colouring), help="default: operator")
    colours.add_argument(
        "--against", metavar="CANDIDATE", help="for error: the changed model to compare with"
    )
    add_inputs(parser)

    comparison = parser.add_argument_group("comparison").add_mutually_exclusive_group()
    comparison.add_argument("--since", metavar="OLD", help="mark what changed since this earlier model")
    comparison.add_argument("--git", metavar="REV", help="mark what changed since the version at REV")

    content = parser.add_argument_group("modules and subgraphs")
    content.add_argument("--open", action="append", metavar="MODULE", help="such as 'layers.*' (repeats)")
    content.add_argument("--close", action="append", metavar="MODULE", help="keep it closed (repeats)")
    choice = content.add_mutually_exclusive_group()
    choice.add_argument("--graph", metavar="NAME", help="draw this body or local function")
    choice.add_argument(
        "--all-graphs", action="store_true", help="draw every graph, each to a file beside FILE"
    )
    choice.add_argument("--list", action="store_true", help="list the names of the graphs and their modules")

    focus = parser.add_argument_group("focus", "Each takes a tensor or a node, and repeats.")
    focus.add_argument("--around", action="append", metavar="NAME", help="its neighbourhood")
    focus.add_argument("--steps", type=int, metavar="N", help="how far a neighbourhood reaches; default: 2")
    focus.add_argument(
        "--from", "--downstream", dest="sources", action="append", metavar="NAME", help="what depends on it"
    )
    focus.add_argument(
        "--to",
        "--upstream",
        dest="targets",
        action="append",
        metavar="NAME",
        help="what it depends on; with --from, the paths between them",
    )


def run(arguments: argparse.Namespace) -> int:
    options = options_from({field.name: getattr(arguments, field.name) for field in fields(DrawOptions)})
    output = absolute(arguments.output) if arguments.output not in (None, "-") else None
    if output and output.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"Cannot tell what to write to {quote(output.name)}. End it in .dot, .svg or .png")
    if arguments.all_graphs and options.is_focused:
        raise UsageError("A focus lies in one graph, so it does not go with --all-graphs")
    if options.colour == "error" and not arguments.against:
        raise UsageError("--colour error needs --against CANDIDATE, the changed model to compare with")
    since = [] if arguments.since is None else [arguments.since]
    document, *earlier = open_model_arguments([arguments.model, *since], arguments.dim)
    drawer = _drawer(document, earlier, arguments)
    if not arguments.around:
        report_idle({"--steps": arguments.steps}, "it only applies to --around")
    if arguments.list:
        drawing = {"--output": output, "--around": arguments.around, "--from": arguments.sources}
        drawing |= {"--to": arguments.targets, "--open": arguments.open, "--close": arguments.close}
        drawing |= {"--colour": arguments.colour}
        report_idle(drawing, "--list draws nothing")
        _list_names(drawer, options)
        return 0
    names = drawer.graph_names.values() if arguments.all_graphs else [options.graph]
    views = [replace(options, graph=name) for name in names]
    try:
        _check_modules(drawer, views)
        measure, failure = _measure(document, options.colour, arguments)
        with progress_bar("Drawing") as progress:
            for number, view in enumerate(views):
                progress(number, len(views), view.graph)
                _write(_dot_of(drawer, view, measure), output and _numbered(output, number, view.graph))
    except NotInModelError as error:
        raise UsageError(str(error)) from error
    if failure:
        raise OnnxLspError(f"Only what ran before a failure is coloured. {failure}")
    return 0


def _drawer(document: ModelDocument, earlier: list[ModelDocument], arguments: argparse.Namespace) -> Drawer:
    if not earlier and arguments.git is None:
        return drawer_of(document)
    if arguments.colour:
        raise UsageError("A comparison is coloured by its changes, so it does not go with --colour")
    from lsp_server.operations.diff import open_revision
    from lsp_server.operations.diff.marks import ComparisonDrawer

    old = earlier[0] if earlier else open_revision(document.path, arguments.git, document.settings)
    return ComparisonDrawer(old, document)


def _list_names(drawer: Drawer, options: DrawOptions) -> None:
    for graph, name in drawer.graph_names.items():
        print(printable(f"graph   {name or graph.name}  ({plural(len(graph.nodes), 'node')})"))
        for group in drawer.structure(replace(options, graph=name)).tree.groups.values():
            print(printable(f"  module  {group.name}  ({plural(group.node_count, 'node')})"))


def _check_modules(drawer: Drawer, views: list[DrawOptions]) -> None:
    # A module that only computes sizes has no box while those are hidden, but naming it is no mistake.
    wider = [*views, *(replace(view, shape_arithmetic=True) for view in views)]
    for pattern in (*views[0].open, *views[0].close):
        if pattern != "*" and not any(
            groups_matching(drawer.structure(view).tree, pattern) for view in wider
        ):
            advice = did_you_mean(pattern, drawer.structure(views[0]).tree.groups, "--list shows their names")
            raise UsageError(f"No module matches {quote(pattern)}{advice}")


def _measure(
    document: ModelDocument, colouring: Colouring, arguments: argparse.Namespace
) -> tuple[Measure | None, str | None]:
    """Also gives the message of a run that failed on the way."""
    _, job = COLOURINGS[colouring]
    if job != "drift":
        report_idle({"--against": arguments.against}, "it only applies to --colour error")
    if job is None:
        given = {"--inputs": arguments.inputs, "--seed": arguments.seed or None}
        given["--timeout"] = arguments.timeout != TIME_LIMIT
        report_idle(given, f"colouring by {colouring} does not run the model")
        return measure_of(document, colouring), None
    from lsp_server.operations.running.jobs import Request, perform

    candidate = open_model_argument(arguments.against) if job == "drift" else None
    request = Request(job, inputs_of(arguments), candidate, arguments.seed, arguments.timeout)
    with progress_bar("Running") as progress:
        results = perform(document, request, progress)
    failure = results.run.failure if results.run else None
    return measure_of(document, colouring, results), failure.message if failure else None


def _dot_of(drawer: Drawer, options: DrawOptions, measure: Measure | None) -> str:
    drawing = drawer.draw(options, measure)
    if drawing.crowded_out:
        left = plural(drawing.crowded_out, "module")
        print(f"A view holds at most {MOST_BOXES} boxes, which leaves {left} closed", file=sys.stderr)
    if not drawing.view.boxes:
        print("No node is in this view", file=sys.stderr)
    return drawing.dot.to_string(indent=2)


def _numbered(output: Path, number: int, graph_name: str) -> Path:
    if number == 0:
        return output
    safe_name = re.sub(r"[^\w-]+", "-", graph_name)[-60:].strip("-")
    return output.with_name(f"{output.stem}.{number}-{safe_name}{output.suffix}")


def _write(dot: str, output: Path | None) -> None:
    if output is None:
        sys.stdout.write(dot)
        return
    kind = output.suffix.lower()
    write_atomically(output, render(dot, kind[1:]) if kind in (".svg", ".png") else dot.encode())
    print(printable(f"Wrote {shown_path(output)}"), file=sys.stderr)
