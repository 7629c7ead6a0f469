"""Makes a trace of a config, and gathers the diagnostics and what the editor needs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.text import Location, Text
from lsp_server.base.wording import quote
from lsp_server.callers.analysis import Mark, SourceAnalysis, past_limit
from lsp_server.callers.call_sites import PICK, Gap, Load, Visit
from lsp_server.callers.coverage import model_calls
from lsp_server.callers.deployments import BACKEND, SIDES, Serving, Setting, Step
from lsp_server.callers.host import Host
from lsp_server.callers.linking import ModelLink, Resolution, is_foreign
from lsp_server.callers.name_uses import NameUse
from lsp_server.callers.reporting import diagnose
from lsp_server.callers.rules.config_fields import can_be_parsed
from lsp_server.callers.trace import Trace
from lsp_server.callers.triton.config import MOST_VERSIONS, ConfigFile
from lsp_server.callers.triton.edits import spell, writing
from lsp_server.callers.triton.ensembles import Member, names_onnx_step, steps_of
from lsp_server.callers.triton.serving import serving

_TEMPLATE = Gap("this config is a template", "Check the file that is made from it")
_UNPARSED = Gap("this config cannot be parsed", "Mend that first")
_MANY_VERSIONS = Gap(f"only the {MOST_VERSIONS} highest of its versions were compared", is_limit=True)
_MOST_TENSORS = 1000
_Marks = Iterator[tuple[Mark, NameUse | None]]


def check_config(text: Text, host: Host) -> SourceAnalysis:
    file = ConfigFile(text, host)
    config, steps = file.config, [*steps_of(file)] if file.config.steps else []
    runs_onnx = any(member and member.file.config.is_onnxruntime for _, member in steps)
    # A slip may keep the parser from getting as far as the backend, or as an ONNX step.
    is_cut_short = file.slip and (any(BACKEND in token.text for token in file.code) or names_onnx_step(file))
    if not (is_cut_short or (runs_onnx if steps else config.is_onnxruntime)):
        return SourceAnalysis()
    if sum(len(file.root.named(side)) for side in SIDES) > _MOST_TENSORS:
        return past_limit(text, f"has more than {_MOST_TENSORS:,} inputs and outputs")
    trace = Trace(text, host, deployment=None if file.is_template else config, pragmas={text: file.pragmas})
    if gap := _TEMPLATE if file.is_template else None if can_be_parsed(config) else _UNPARSED:
        _visit(trace, config.heading, gap)
    marks = [*(_add_steps(trace, steps, gap) if steps else _add_versions(trace, file, gap))]
    runs, heading = [*trace.of_kind(Serving)], config.heading.span
    return SourceAnalysis(
        diagnostics=tuple(_diagnostics(trace, runs)),
        marks=tuple(mark for mark, _ in marks),
        calls=model_calls(trace, {}),
        unlinked=(heading,) if heading and not (steps or marks or file.pragmas.choices) else (),
        rewrites=tuple(filter(None, map(writing, runs[:1]))),
        names=tuple(use for _, use in marks if use),
        statements=file.lines,
    )


def _diagnostics(trace: Trace, runs: list[Serving]) -> list[Diagnostic]:
    """Where the served versions differ, a fix is offered only if each of them calls for it."""
    spelling = partial(spell, runs[0] if runs else None)
    found = diagnose(trace, lambda _: trace, spelling)
    if not found or all(run.ports == runs[0].ports for run in runs):
        return found
    apart = (diagnose(replace(trace, sites=[run]), lambda _: trace, spelling) for run in runs)
    shared = set.intersection(*({fix.edits for each in own for fix in each.fixes} for own in apart))
    return [replace(each, fixes=tuple(fix for fix in each.fixes if fix.edits in shared)) for each in found]


def _add_versions(trace: Trace, file: ConfigFile, gap: Gap | None) -> _Marks:
    loads = [*_loads(file)]
    links = [link for load in loads if (link := file.linker.link(load.resolution))]
    # A file that is only a pointer to a model is as good as not there yet.
    trace.loads = [load for load in loads if links or not load.resolution.paths]
    if not gap:
        trace.sites += [serving(file, link) for link in links]
        _visit(trace, file.config.heading, Gap("the model that Triton would serve is not there", PICK))
    if len(file.served_versions) > MOST_VERSIONS and links and not (gap or file.pragmas.choices):
        trace.skipped[file.config.heading] = _MANY_VERSIONS
    if links:
        keys = [(side, entry.key) for side in SIDES for entry in file.config.declared(side)]
        yield from _marks(loads[0].location, keys, links[0], tuple(link.path for link in links), file.doubt)


def _add_steps(trace: Trace, steps: list[tuple[Step, Member | None]], gap: Gap | None) -> _Marks:
    trace.steps = [] if gap else [step for step, _ in steps]
    for step, member in steps:
        location = step.fields.place("model_name")
        if step.member and member:
            trace.sites += [] if gap else [member.run_by(step)]
            keys = [(side, pair["key"]) for side in SIDES for pair in step.pairs(side).values()]
            if member.link:
                yield from _marks(
                    location, keys, member.link, (*member.file.served_paths,), member.file.doubt
                )
        elif not gap:
            _visit(trace, location, Gap(f"{quote(step.name)} has no config beside this one that can be read"))


def _visit(trace: Trace, location: Location, gap: Gap) -> None:
    """The gap counts only if no call site stands there."""
    trace.visits[Visit(location, location, (), False, gap)] = None


def _marks(
    path: Location,
    keys: list[tuple[str, Setting]],
    link: ModelLink,
    models: tuple[Path, ...],
    doubt: str | None,
) -> _Marks:
    if path.span:
        yield Mark(path.span, "path", link.path), None
    for side, key in keys:
        if key.text in (link.interface.accepted if side == "input" else link.interface.outputs):
            use = NameUse(key.text, models, key.location, key.location, doubt)
            yield Mark(key.span, "name", link.path, (key.text,)), use


def _loads(file: ConfigFile) -> Iterator[Load]:
    host, text, heading = file.host, file.text, file.config.heading
    for path, span, _ in file.pragmas.choices[:1]:
        yield Load(Location(text, span), file.linker.resolve_choice(path, text.path), "choice")
    # A library of operators may give what the model seems to lack.
    is_extended = file.root["model_operations"]
    for served in () if file.pragmas.choices else file.served_paths:
        if host.is_file(served) and not is_foreign(served):
            yield Load(heading, Resolution((served,)), "reading" if is_extended else "session")
        elif any(other.parent == served.parent for other in host.model_paths()):
            yield Load(heading, Resolution(tried=(served,)), "session")
