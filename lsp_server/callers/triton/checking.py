"""Finds a config's models, checks it, and gathers what the editor needs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from lsp_server.base.diagnostics import Diagnostic, Fix, Severity
from lsp_server.base.text import Location, Span, Text
from lsp_server.base.wording import listed, quote
from lsp_server.callers.analysis import Mark, SourceAnalysis
from lsp_server.callers.call_sites import PICK, Gap, Load, Trace
from lsp_server.callers.coverage import UNCHECKED_CALL, InputKnowledge, ModelCall, Reading
from lsp_server.callers.host import Host
from lsp_server.callers.linking import Linker, Resolution, is_foreign
from lsp_server.callers.remedies import Remedy, Rename
from lsp_server.callers.reporting import diagnose
from lsp_server.callers.triton.config import BACKEND, Config, replacing
from lsp_server.callers.triton.consistency import inconsistencies
from lsp_server.callers.triton.contract import Contract, namings
from lsp_server.callers.triton.edits import writing
from lsp_server.callers.triton.ensembles import Ensemble
from lsp_server.callers.triton.renaming import name_uses
from lsp_server.callers.triton.schema import parsing_faults
from lsp_server.callers.triton.served import Served, served_by

_OVERRIDDEN = "This assumes that cc_model_filenames picks no other file"


def check_config(text: Text, host: Host) -> SourceAnalysis:
    config = Config(text, host)
    ensemble = Ensemble(config) if config.steps else None
    # A slip may keep the parser from getting as far as the backend.
    is_cut_short = config.parsed.fault and any(BACKEND in token.text for token in config.parsed.code)
    if not (ensemble.runs_onnx if ensemble else config.is_onnxruntime or is_cut_short):
        return SourceAnalysis()
    trace = Trace(text, host, pragmas={text: config.pragmas})
    faults, gap = [] if config.is_template else parsing_faults(config), None
    if config.is_template:
        gap = Gap("this config is a template", "Check the file that is made from it")
    elif any(fault.severity is Severity.ERROR for fault in faults):
        gap = Gap("this config cannot be parsed", "Mend that first")
    else:
        faults += inconsistencies(config)
    found = _of_ensemble(config, ensemble, gap) if ensemble else _of_model(config, trace, gap)
    own = {(d.rule, d.location.span, d.subject): d for d in reversed((*faults, *found.diagnostics))}
    kept = (
        d for (rule, span, _), d in own.items() if span and not config.pragmas.is_silenced(rule, span.start)
    )
    shared = diagnose(trace, lambda _: trace, _spell)
    diagnostics = sorted((*kept, *shared), key=lambda each: each.location.span or (0, 0))
    return replace(found, diagnostics=tuple(diagnostics), statements=config.lines)


def _spell(remedy: Remedy) -> Fix | None:
    """The rules that need no call site only ever put one plain name for another."""
    span, edit = remedy.location and remedy.location.span, remedy.edit
    return (
        replace(replacing(span, edit.new), title=remedy.title) if span and isinstance(edit, Rename) else None
    )


def _of_model(config: Config, trace: Trace, gap: Gap | None) -> SourceAnalysis:
    trace.loads += _loads(config)
    paths = (path for load in trace.loads for path in load.resolution.paths)
    models = [served for path in paths if (served := served_by(config, path))]
    # A file that is only a pointer to a model is as good as not there yet.
    trace.loads = [load for load in trace.loads if models or not load.resolution.paths]
    gap = gap or (None if models else Gap("the model that Triton would serve is not there", PICK))
    marks = [
        Mark(trace.loads[0].location.span or config.heading, "path", served.path) for served in models[:1]
    ]
    marks += [
        Mark(naming.span, "name", served.path, (naming.name,))
        for served in models[:1]
        for naming in namings(config)
        if naming.name in served.side(naming.side)
    ]
    names = tuple(name_uses(config, marks, config, [served.path for served in models]))
    if gap:
        unlinked = () if models or config.pragmas.choices else (config.heading,)
        calls = (_call(config, config.heading, [Reading(gap=gap)]),)
        return SourceAnalysis(marks=tuple(marks), calls=calls, unlinked=unlinked, names=names)
    supplied = {naming.name for naming in namings(config) if naming.entry is None}
    faults = tuple(_contract_faults(config, models))
    is_whole = not (faults or config.is_completed) and len(config.outputs) >= len(
        models[0].outputs.keys() - supplied
    )
    rewrite = None if is_whole else writing(config, models[0], supplied)
    return SourceAnalysis(
        diagnostics=faults,
        marks=tuple(marks),
        calls=(_call(config, config.heading, map(partial(_reading, config), models)),),
        names=names,
        rewrites=(rewrite,) if rewrite else (),
    )


def _loads(config: Config) -> Iterator[Load]:
    host, text = config.host, config.text
    if choices := config.pragmas.choices:
        resolution = Linker(text.path, host, {}).resolve_choice(choices[0].path, text.path)
        yield Load(Location(text, choices[0].span), resolution, "choice")
        return
    location = Location(text, config.heading)
    for path in config.served_paths:
        if host.is_file(path) and not is_foreign(path):
            # A library of operators may give what the model seems to lack.
            yield Load(
                location,
                Resolution((path,)),
                "reading" if config.root.named("model_operations") else "session",
            )
        elif any(other.parent == path.parent for other in host.model_paths()):
            yield Load(location, Resolution(tried=(path,)), "session")


def _contract_faults(config: Config, models: list[Served]) -> Iterator[Diagnostic]:
    are_alike = all((each.inputs, each.outputs) == (models[0].inputs, models[0].outputs) for each in models)
    doubt = _OVERRIDDEN if config.root.messages("cc_model_filenames") else ""
    for fault in (fault for served in models for fault in Contract(config, served).faults()):
        # What suits one version may not suit another.
        fixes = fault.fixes if are_alike else ()
        if doubt and fault.location.span:
            yield config.fault(
                fault.rule, fault.location.span, fault.message, fault.subject or "", *fixes, doubt=doubt
            )
        else:
            yield replace(fault, fixes=fixes)


def _reading(config: Config, served: Served) -> Reading:
    given = {
        naming.name: f"{naming.type_name} {list(naming.entry.dims)}" if naming.entry else naming.type_name
        for naming in namings(config)
        if naming.side == "input"
    }
    absent = "nothing" if config.inputs else "the same"
    inputs = (InputKnowledge(n, str(t.port), given.get(n, absent), None) for n, t in served.required.items())
    outputs = (entry.name for entry in config.outputs if entry.name in served.outputs)
    unknown = [quote(name) for name in outputs if served.outputs[name].axes is None]
    gap = Gap(f"the shape of {listed(unknown, 3)} could not be worked out", "Declare it in the model")
    return Reading((served.path,), tuple(inputs), gap if unknown else None)


def _call(config: Config, span: Span, readings: Iterable[Reading]) -> ModelCall:
    is_silenced = config.pragmas.is_silenced(UNCHECKED_CALL, span.start)
    return ModelCall(Location(config.text, span), tuple(readings), is_silenced)


def _of_ensemble(config: Config, ensemble: Ensemble, gap: Gap | None) -> SourceAnalysis:
    marks, calls, names = [], [], []
    for step in ensemble.steps:
        span = step.fields.span_of("model_name")
        if step.member is None and not gap:
            absent = Gap(f"{quote(step.name)} has no config beside this one that can be read")
            calls.append(_call(config, span, [Reading(gap=absent)]))
        elif step.member and (served := step.member.served):
            marks.append(Mark(span, "path", served.path))
            keys = [
                Mark(pair.span_of("key"), "name", served.path, (key,))
                for side in ("input", "output")
                for key, pair in step.pairs(side).items()
                if key in served.side(side)
            ]
            marks += keys
            names += name_uses(config, keys, step.member.config, step.member.config.served_paths)
    if gap:
        return SourceAnalysis(marks=tuple(marks), calls=(_call(config, config.heading, [Reading(gap=gap)]),))
    return SourceAnalysis(tuple(ensemble.faults()), tuple(marks), calls=tuple(calls), names=tuple(names))
