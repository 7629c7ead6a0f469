"""The models that an ensemble's steps name, as Triton has them once it has completed their configs."""

from pathlib import Path
from typing import NamedTuple

from lsp_server.base.diagnostics import Severity
from lsp_server.base.text import Text
from lsp_server.callers.triton.config import FILE_NAME, Config, Dims, PortEntry
from lsp_server.callers.triton.consistency import has_usable_shape
from lsp_server.callers.triton.schema import parsing_faults
from lsp_server.callers.triton.served import Served, served_by


class Socket(NamedTuple):
    """An input or an output that an ensemble may connect. What is not known is empty."""

    type_name: str = ""
    dims: Dims = ()
    is_batched: bool = False
    is_optional: bool = False

    @staticmethod
    def of(config: Config, entry: PortEntry, dims: Dims) -> "Socket":
        type_name = entry.fields.text("data_type")
        return Socket(
            type_name if type_name.startswith("TYPE_") else "",
            dims if has_usable_shape(config, entry) else (),
            config.max_batch_size > 0,
            entry.fields.is_set("optional"),
        )


class Member(NamedTuple):
    config: Config
    served: Served | None
    sockets: dict[str, dict[str, Socket]]
    """By side and name. A side is left out if its backend will fill it in."""
    doubt: str
    """Why it may have more inputs and outputs than these."""


def member_in(folder: Path, ensemble: Config) -> Member | None:
    """None if there is no such model, or its config cannot be read."""
    host = ensemble.host
    text = host.source(folder / FILE_NAME)
    config = Config(text or Text(folder / FILE_NAME, ""), host)
    if not (text or config.is_onnxruntime) or config.is_template:
        return None
    if any(fault.severity is Severity.ERROR for fault in parsing_faults(config)):
        return None
    served = (
        next((served_by(config, path) for path in config.served_paths), None)
        if config.is_onnxruntime
        else None
    )
    is_open, doubt = _openness(config)
    # Triton may turn batching on, which changes what the dims mean.
    has_sure_dims = config.max_batch_size > 0 or not (config.is_completed or doubt)
    sockets = {}
    for side, entries in () if is_open else (("input", config.inputs), ("output", config.outputs)):
        if entries:
            sockets[side] = {e.name: Socket.of(config, e, e.dims if has_sure_dims else ()) for e in entries}
        elif served:
            tensors = served.required if side == "input" else served.outputs
            sockets[side] = {name: Socket(tensor.type_name or "") for name, tensor in tensors.items()}
    return Member(config, served, sockets, doubt)


def _openness(config: Config) -> tuple[bool, str]:
    """Whether the model's own code adds to its config, and what is assumed if there is no telling."""
    if config.is_onnxruntime or config.steps:
        return False, ""
    if config.root.text("backend") == "python" and config.versions:
        name = config.root.text("default_model_filename") or "model.py"
        if code := config.host.read(config.folder / str(config.versions[0]) / name.lstrip("/\\")):
            return b"auto_complete_config" in code, ""
    return False, "This assumes that its backend adds nothing to its config"
