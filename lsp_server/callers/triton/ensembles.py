"""Finds the models of an ensemble's steps, and makes a call site of each step and its model's config."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, partial

from lsp_server.base.text import Text
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.callers.array_types import ArrayType
from lsp_server.callers.call_sites import FeedEntries, FeedEntry, Given, Route, SessionRun
from lsp_server.callers.deployments import SIDES, Socket, Step
from lsp_server.callers.exports import sketch_of
from lsp_server.callers.linking import ModelLink, Resolution, Trust
from lsp_server.callers.rules.config_fields import can_be_parsed
from lsp_server.callers.triton.config import ConfigFile
from lsp_server.callers.triton.serving import TRITON, name_given
from lsp_server.callers.triton.textproto import MOST_CHARACTERS

_LEAST_LIKENESS = 0.85
_UNCHANGED = "if its backend adds nothing to its config"


class Member:
    """A model beside the ensemble, as Triton has it once it has completed the config."""

    def __init__(self, file: ConfigFile) -> None:
        self.file, config = file, file.config
        self.link = file.linker.link(
            Resolution(tuple(file.served_paths[:1] if config.is_onnxruntime else ()))
        )
        is_python = file.root["backend"].text == "python" and file.versions
        code = file.host.read(file.file_of(str(file.versions[0]), "model.py")) if is_python else None
        self._is_sure = config.is_onnxruntime or config.steps or code
        """Whether it is known what its backend adds to its config."""
        # Triton may turn batching on, which changes what the dims mean.
        has_dims = config.max_batch_size > 0 or (self._is_sure and not config.is_completed)
        self.sockets: dict[str, dict[str, Socket]] = {}
        for side in () if code and b"auto_complete_config" in code else SIDES:
            if entries := config.listed(side):
                self.sockets[side] = {e.name: Socket.of(e, e.dims if has_dims else ()) for e in entries}
            elif self.link:
                ports = self.link.interface.inputs if side == "input" else self.link.interface.outputs
                self.sockets[side] = {name: Socket(port.dtype) for name, port in ports.items()}

    def run_by(self, step: Step) -> SessionRun:
        """A step's keys must suit the config, whatever the model is. So it is linked to a sketch of that."""
        inputs, outputs = (self.sockets.get(side, {}) for side in SIDES)
        keys, wanted = (_keys(step, side) if side in self.sockets else {} for side in SIDES)
        needed = ((name, each) for name, each in inputs.items() if name in keys or not each.is_optional)
        sketch = sketch_of(
            {n: ArrayType(s.dtype, s.shape if s.dims else None) for n, s in needed}, [*outputs]
        )
        path, location = self.file.text.path, step.fields.place("model_name")
        is_sure = self._is_sure or (keys.keys() <= inputs.keys() and wanted.keys() <= outputs.keys())
        feed = {name: FeedEntry(key, Given(None), True, None, None) for name, key in keys.items()}
        return SessionRun(
            ModelLink(path, sketch, sketch.model, (path,), None, Trust.FIXED, self.file.linker),
            location,
            Route(assumption=None if is_sure else _UNCHANGED),
            TRITON._replace(feed_noun="input_map"),
            Given(location) if feed else None,
            FeedEntries(feed, is_open=False),
            None,
            [*wanted.values()],
            title=f"The config of {quote(step.name)}",
        )


def _keys(step: Step, side: str) -> dict[str, Given]:
    return {key: name_given(pair["key"], pair["value"].text) for key, pair in step.pairs(side).items() if key}


def steps_of(file: ConfigFile) -> Iterator[tuple[Step, Member | None]]:
    """Each with its model, or else with one that has the step's inputs and nearly its name."""
    member_named, folders = cache(partial(_member, file)), file.host.folders_in(file.folder.parent)
    taken = {file.folder.name, *(each["model_name"].text for each in file.config.steps)}
    for step in (Step(fields, None, {}) for fields in file.config.steps):
        if step.name in folders:
            member = None if step.fields["model_namespace"].text else member_named(step.name)
            yield Step(step.fields, member.file.config, member.sockets) if member else step, member
            continue
        # A name with a suffix is often that of a copy, which is made on the way to the server.
        others = [name for name in folders if name not in taken and not step.name.startswith(f"{name}_")]
        member = next(map(member_named, get_close_matches(step.name, others, 1, _LEAST_LIKENESS)), None)
        if member and member.sockets.get("input", {}).keys() == step.pairs("input").keys():
            yield step._replace(meant=member.file.folder.name), member
        else:
            yield step, None


def names_onnx_step(file: ConfigFile) -> bool:
    """It goes by the tokens, since the config may not parse."""
    pairs = zip(file.code, file.code[2:], strict=False)
    names = {value.text[1:-1] for label, value in pairs if label.text == "model_name"}
    members = (_member(file, name) for name in file.host.folders_in(file.folder.parent) if name in names)
    return any(member and member.file.config.is_onnxruntime for member in members)


def _member(ensemble: ConfigFile, name: str) -> Member | None:
    """None if its config cannot be read."""
    checkpoint()
    path = ensemble.folder.parent / name / ensemble.text.path.name
    if (text := ensemble.host.source(path)) and len(text.content) > MOST_CHARACTERS:
        return None
    file = ConfigFile(text or Text(path, ""), ensemble.host)
    is_there = text or file.config.is_onnxruntime
    return Member(file) if is_there and not file.is_template and can_be_parsed(file.config) else None
