"""What the user can configure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lsp_server.base.diagnostics import Severity
from lsp_server.base.environment import Environment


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


@dataclass(frozen=True)
class Ignore:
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
    target: Literal["onnxruntime", "none"] = "onnxruntime"
    environment: Environment = field(default_factory=Environment)
    """Not a setting of ours, but read from the project's other files."""
    weights: bool = True
    """Whether to scan the values of weights."""
    printing: PrintOptions = PrintOptions()
    inlay_hints: bool = True
    passes: tuple[Path, ...] = ()
    """Files of saved passes, offered as code actions."""
