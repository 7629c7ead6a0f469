"""Arguments that several commands share."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from lsp_server.api.configuration import configuration_for
from lsp_server.api.document import ModelDocument, open_document
from lsp_server.base.errors import UsageError
from lsp_server.base.files import absolute
from lsp_server.base.wording import quote


def add_format(parser: argparse.ArgumentParser, *others: str) -> None:
    parser.add_argument("--format", choices=["text", "json", *others], default="text", help="default: text")


def add_dims(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dim",
        action="append",
        default=[],
        type=_pinned_dim,
        metavar="NAME=N",
        help="pin a named dim of the inputs to a size (repeats)",
    )


def existing_path(argument: str | Path) -> Path:
    if not os.path.lexists(argument):
        raise UsageError(f"{quote(str(argument))} does not exist")
    return absolute(argument)


def open_model_argument(argument: str | Path, dims: list[tuple[str, int]] | None = None) -> ModelDocument:
    """Opens a model under its project's settings. Refuses a file that cannot be read as a whole."""
    path = existing_path(argument)
    settings = configuration_for(path.parent).settings
    document = open_document(path, replace(settings, dims={**settings.dims, **dict(dims or ())}))
    document.require_model()
    return document


def shown_path(path: Path) -> str:
    """A path as output shows it: relative to the current folder when it lies inside it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _pinned_dim(argument: str) -> tuple[str, int]:
    name, _, size = argument.rpartition("=")
    if not name.strip() or not size.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{quote(argument)} is not NAME=N, such as batch=1")
    return name.strip(), int(size)
