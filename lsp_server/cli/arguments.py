"""Arguments that several commands share."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_server.base.errors import UsageError
from lsp_server.base.files import absolute
from lsp_server.base.settings import TARGETS_IN_WORDS, target_named
from lsp_server.base.wording import quote
from lsp_server.document.configuration import configuration_for

if TYPE_CHECKING:
    from lsp_server.document.model_document import ModelDocument

Pins = Sequence[tuple[str, int]]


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


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        type=_target,
        help=f"the runtime that must be able to run the models: {TARGETS_IN_WORDS} "
        "(default: the onnxruntime that the project's files name, or else the newest)",
    )


def whole_number(argument: str, least: int = 0) -> int:
    if not argument.isdecimal() or int(argument) < least:
        raise argparse.ArgumentTypeError(f"{quote(argument)} is not a whole number of {least} or more")
    return int(argument)


def positive_number(argument: str) -> int:
    return whole_number(argument, least=1)


def existing_path(argument: str | Path) -> Path:
    if not os.path.lexists(argument):
        raise UsageError(f"{quote(str(argument))} does not exist")
    return absolute(argument)


def open_model_argument(argument: str | Path, dims: Pins = ()) -> "ModelDocument":
    return open_model_arguments([argument], dims)[0]


def open_model_arguments(arguments: Sequence[str | Path], dims: Pins) -> "list[ModelDocument]":
    """Opens models under their projects' settings. Refuses a broken file, and a dim that none of them has."""
    # `check` shares this module, and answers from its cache without importing onnx.
    from lsp_server.document.model_document import complaint_about_dims

    documents = [_open(existing_path(argument), dims) for argument in arguments]
    if complaint := complaint_about_dims(dict(dims), documents):
        raise UsageError(f"--dim: the {complaint}")
    return documents


def shown_path(path: Path) -> str:
    """A path as output shows it: relative to the current folder when it lies inside it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _open(path: Path, dims: Pins) -> "ModelDocument":
    from lsp_server.document.model_document import open_document

    settings = configuration_for(path.parent).settings
    document = open_document(path, replace(settings, dims={**settings.dims, **dict(dims)}))
    document.require_model()
    return document


def _target(argument: str) -> str:
    if (target := target_named(argument)) is None:
        raise argparse.ArgumentTypeError(f"must be {TARGETS_IN_WORDS}, not {quote(argument)}")
    return target


def _pinned_dim(argument: str) -> tuple[str, int]:
    name, _, size = argument.rpartition("=")
    if not name.strip() or not size.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{quote(argument)} is not NAME=N, such as batch=1")
    return name.strip(), int(size)
