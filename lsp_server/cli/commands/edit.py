"""`onnx-lsp edit`."""

import argparse
from collections.abc import Sequence
from typing import TypeVar

from lsp_server.base.errors import UsageError
from lsp_server.base.files import absolute
from lsp_server.base.wording import quote
from lsp_server.cli.arguments import add_dims, open_model_argument
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.reports.saved import report_saved
from lsp_server.cli.rewrite_report import edit_report_lines, verification_lines
from lsp_server.execution.worker import require_onnxruntime
from lsp_server.operations.editing import Edits, edit_interface, parse_shape
from lsp_server.operations.saving import check_target, save_edited
from lsp_server.operations.verifying.interfaces import verify_edit

_Value = TypeVar("_Value")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="where to save the result; it may be MODEL"
    )
    add_dims(parser)
    for flag, form, effect in (
        ("--rename", "OLD=NEW", "rename an input, an output, a tensor or a dim"),
        ("--shape", "INPUT=batch,3,224,224", "give an input a shape, and free the axes that were baked in"),
        ("--dtype", "NAME=DTYPE", "give an input or an output a dtype, through a Cast"),
        ("--add-output", "TENSOR", "make a tensor an output"),
        ("--drop-output", "NAME", "remove an output, and the nodes that only it needs"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar=form, help=f"{effect} (repeats)")
    parser.add_argument(
        "--strip-metadata", action="store_true", help="remove doc strings and what the exporter recorded"
    )
    parser.add_argument(
        "--verify", action="store_true", help="compare the outputs in onnxruntime before saving, row by row"
    )


def run(options: argparse.Namespace) -> int:
    edits = _edits(options)
    if options.verify:
        require_onnxruntime()
    document, output = open_model_argument(options.model), absolute(options.output)
    check_target(output)
    with progress_bar("Editing"):
        result = edit_interface(document, edits)
    lines = list(edit_report_lines(result))
    if options.verify:
        with progress_bar("Verifying"):
            lines += verification_lines(verify_edit(result, output.parent))
    with progress_bar("Saving") as progress:
        saved = save_edited(document, result.after, output, progress=progress)
    print(*lines, sep="\n")
    report_saved(saved)
    return 0


def _edits(options: argparse.Namespace) -> Edits:
    shapes = _pairs("--shape", "INPUT=batch,3,224,224", options.shape)
    edits = Edits(
        rename=_pairs("--rename", "OLD=NEW", options.rename),
        dims=_once_each("--dim", options.dim),
        shapes={name: parse_shape(text) for name, text in shapes.items()},
        dtypes=_pairs("--dtype", "NAME=DTYPE", options.dtype),
        add_outputs=tuple(options.add_output),
        drop_outputs=tuple(options.drop_output),
        strip_metadata=options.strip_metadata,
    )
    if edits == Edits():
        raise UsageError(
            "Name an edit: --rename, --dim, --shape, --dtype, --add-output, --drop-output or --strip-metadata"
        )
    return edits


def _pairs(flag: str, form: str, arguments: Sequence[str]) -> dict[str, str]:
    pairs = [argument.rpartition("=")[::2] for argument in arguments]
    for argument, pair in zip(arguments, pairs, strict=True):
        if not all(pair):
            raise UsageError(f"{flag}: {quote(argument)} is not {form}")
    return _once_each(flag, pairs)


def _once_each(flag: str, pairs: Sequence[tuple[str, _Value]]) -> dict[str, _Value]:
    given: dict[str, _Value] = {}
    for name, value in pairs:
        if given.setdefault(name, value) != value:
            raise UsageError(f"{flag} is given twice for {quote(name)}")
    return given
