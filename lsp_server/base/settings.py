"""What the user can configure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_server.base.diagnostics import Severity
from lsp_server.base.environment import Environment

RELEASE_TARGETS = tuple(f"onnxruntime-1.{minor}" for minor in range(16, 33))
TARGETS = ("onnxruntime", "none", *RELEASE_TARGETS)
TARGETS_IN_WORDS = (
    f'"onnxruntime", "none" or a release from "{RELEASE_TARGETS[0]}" to "{RELEASE_TARGETS[-1]}"'
)


def target_named(name: str) -> str | None:
    """The entry of `TARGETS`. A release may be given with its patch, which makes no difference."""
    name = re.sub(r"(-\d+\.\d+)\.\d+$", r"\1", name)
    return name if name in TARGETS else None


@dataclass(frozen=True)
class PrintOptions:
    """How tensor values print. The options mean what they mean in `torch.set_printoptions`."""

    profile: Literal["default", "short", "full"] = "default"
    """Supplies the options that are left as None."""
    precision: int | None = None
    threshold: int | None = None
    edgeitems: int | None = None
    linewidth: int | None = None
    sci_mode: bool | None = None


class Ignore(NamedTuple):
    """Silences diagnostics that match every part given. An empty part matches anything."""

    rules: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    root: Path | None = None
    """The folder that path patterns are relative to."""
    rules: Mapping[str, Severity | None] = field(default_factory=dict)
    """Severities by rule name. None turns the rule off."""
    ignore: tuple[Ignore, ...] = ()
    exclude: tuple[str, ...] = ()
    dims: Mapping[str, int] = field(default_factory=dict)
    target: str = "onnxruntime"
    """One of `TARGETS`."""
    environment: Environment = field(default_factory=Environment)
    """Not a setting of ours, but read from the project's other files."""
    weights: bool = True
    """Whether to scan the values of weights."""
    printing: PrintOptions = PrintOptions()
    inlay_hints: bool = True
    passes: tuple[Path, ...] = ()
    """Files of saved passes, offered as code actions."""
