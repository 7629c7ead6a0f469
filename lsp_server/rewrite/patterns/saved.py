"""The saved form of passes: versioned JSON. Reading it runs no code, so the server may read a workspace's."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import open_regular
from lsp_server.base.text import decode
from lsp_server.base.wording import byte_size, printable, quote
from lsp_server.model.protos import domain_of
from lsp_server.rewrite.patterns.mistakes import Mistake
from lsp_server.rewrite.patterns.terms import (
    Application,
    Body,
    Condition,
    Either,
    Literal,
    Operation,
    PatternPass,
    PatternRule,
    Spread,
    Step,
    StepOutput,
    Term,
    Variable,
)
from lsp_server.rewrite.patterns.validation import DEEPEST_TERM, validate_name, validate_rule

FORMAT = "onnx-lsp-passes"
VERSION = 1
_MOST_BYTES = 4 << 20
_MOST_OUTPUTS = 1000
_LINE_WIDTH = 110
_Item = TypeVar("_Item")


def dump_passes(passes: Sequence[PatternPass]) -> str:
    entries = [
        {"name": each.name, "description": each.description, "rules": list(map(_dump_rule, each.rules))}
        for each in passes
    ]
    return _laid_out({"format": FORMAT, "version": VERSION, "passes": entries}) + "\n"


def load_saved_passes(path: Path) -> tuple[PatternPass, ...]:
    """Raises an `OnnxLspError` that names the first fault and its place."""
    with open_regular(path) as file:
        data = file.read(_MOST_BYTES + 1)
    try:
        if len(data) > _MOST_BYTES:
            raise Mistake(f"it is larger than {byte_size(_MOST_BYTES)}")
        return _read_file(json.loads(decode(data), parse_constant=_refuse_constant))
    except (ValueError, RecursionError) as error:
        is_python = path.suffix.lower() == ".py"
        advice = "Save a Python pass with `onnx-lsp rewrite --passes FILE --save-passes FILE.json`"
        cause = f"it is not JSON. {advice}" if is_python else f"it is not valid JSON: {error}"
    except Mistake as mistake:
        cause = str(mistake)
    raise OnnxLspError(f"Cannot load passes from {quote(path.name)}: {printable(cause)}")


def _dump_rule(rule: PatternRule) -> dict[str, Any]:
    conditions = [
        {"test": _dump_term(each.test), **_unless_empty(reason=each.reason, about=each.about)}
        for each in rule.conditions
    ]
    pattern, replacement = map(_dump_body, (rule.pattern, rule.replacement))
    return {"pattern": pattern, **_unless_empty(conditions=conditions), "replacement": replacement}


def _dump_body(body: Body) -> dict[str, Any]:
    return {"steps": list(map(_dump_step, body.steps)), "results": list(map(_dump_term, body.results))}


def _dump_step(step: Step) -> dict[str, Any]:
    if isinstance(step, Either):
        return {"either": list(map(_dump_term, step.options))}
    keywords = {keyword: _dump_term(term) for keyword, term in step.keywords.items()}
    rare = _unless_empty(
        keywords=keywords,
        outputs=step.outputs > 1 and step.outputs,
        domain=step.domain,
        version=step.version > 1 and step.version,
    )
    return {"op": step.op_type, "inputs": list(map(_dump_term, step.inputs)), **rare}


def _dump_term(term: Term) -> Any:
    match term:
        case Variable(name):
            return {"variable": name}
        case Spread(name):
            return {"spread": name}
        case StepOutput(step, slot):
            return {"step": step, **_unless_empty(output=slot)}
        case Application(function, arguments):
            return {"call": function, "arguments": list(map(_dump_term, arguments))}
    if isinstance(value := term.value, tuple):
        return [_dump_term(Literal(item)) for item in value]
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _unless_empty(**entries: Any) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value}


def _laid_out(data: Any, indent: str = "") -> str:
    """JSON with whatever fits on one line, so that a step reads, and shows in a diff, as one."""
    flat, inner = json.dumps(data), indent + "  "
    if len(inner + flat) <= _LINE_WIDTH - 15 or not isinstance(data, dict | list):
        return flat
    if isinstance(data, list):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in data) + f"\n{indent}]"
    lines = (f"{inner}{json.dumps(key)}: {_laid_out(value, inner)}" for key, value in data.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


class _Place:
    """A value of the file, and the way to it."""

    def __init__(self, data: Any, way: str = "", depth: int = 0) -> None:
        self.data = data
        self._way = way
        self._depth = depth
        if depth > 2 * DEEPEST_TERM + 16:
            self.refuse("is nested too deeply")

    def refuse(self, fault: str) -> NoReturn:
        raise Mistake(f"{self._way.lstrip('.') or 'the file'} {fault}")

    def has(self, key: str) -> bool:
        return isinstance(self.data, dict) and key in self.data

    def fields(self, *required: str, **defaults: Any) -> list["_Place"]:
        entries = self.entries()
        for key in entries.keys() - {*required, *defaults}:
            self.refuse(f"has the unknown key {quote(key)}")
        for key in set(required) - entries.keys():
            self.refuse(f"lacks the key {quote(key)}")
        return [entries.get(key) or _Place(defaults[key]) for key in (*required, *defaults)]

    def entries(self) -> dict[str, "_Place"]:
        if not isinstance(self.data, dict):
            self.refuse("must be an object")
        inner = self._depth + 1
        return {
            _Place(key).text(): _Place(item, f"{self._way}.{key}", inner) for key, item in self.data.items()
        }

    def each(self, read: Callable[["_Place"], _Item]) -> tuple[_Item, ...]:
        if not isinstance(self.data, list):
            self.refuse("must be a list")
        inner = self._depth + 1
        return tuple(
            read(_Place(item, f"{self._way}[{index}]", inner)) for index, item in enumerate(self.data)
        )

    def text(self) -> str:
        if not isinstance(self.data, str) or printable(self.data) != self.data:
            self.refuse("must be one line of text")
        return self.data

    def number(self, least: int, most: int) -> int:
        if type(self.data) is not int or not least <= self.data <= most:
            self.refuse(f"must be a whole number from {least} to {most:,}")
        return self.data


def _read_file(data: Any) -> tuple[PatternPass, ...]:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise Mistake(f'it does not say "format": "{FORMAT}"')
    if type(version := data.get("version")) is int and version > VERSION:
        raise Mistake(f"it has version {version} of the format, and this onnx-lsp reads up to {VERSION}")
    _, stated, entries = _Place(data).fields("format", "version", "passes")
    stated.number(1, VERSION)
    passes = entries.each(_read_pass)
    if len({each.name for each in passes}) < len(passes):
        entries.refuse("has two passes of one name")
    return passes


def _read_pass(place: _Place) -> PatternPass:
    name, rules, description = place.fields("name", "rules", description="")
    validate_name(name.text())
    return PatternPass(name.text(), description.text(), rules.each(_read_rule))


def _read_rule(place: _Place) -> PatternRule:
    pattern, replacement, conditions = place.fields("pattern", "replacement", conditions=[])
    rule = PatternRule(_read_body(pattern), conditions.each(_read_condition), _read_body(replacement))
    try:
        validate_rule(rule)
    except Mistake as mistake:
        place.refuse(f"is wrong. {mistake}")
    return rule


def _read_condition(place: _Place) -> Condition:
    test, reason, about = place.fields("test", reason="", about="")
    return Condition(_read_term(test), reason.text(), about.text())


def _read_body(place: _Place) -> Body:
    steps, results = place.fields("steps", "results")
    return Body(steps.each(_read_step), results.each(_read_term))


def _read_step(place: _Place) -> Step:
    if place.has("either"):
        return Either(place.fields("either")[0].each(_read_term))
    op_type, inputs, keywords, outputs, domain, version = place.fields(
        "op", "inputs", keywords={}, outputs=1, domain="", version=1
    )
    return Operation(
        op_type.text(),
        inputs.each(_read_term),
        {keyword: _read_term(term) for keyword, term in keywords.entries().items()},
        outputs.number(1, _MOST_OUTPUTS),
        domain_of(domain.text()),
        version.number(1, 2**31 - 1),
    )


def _read_term(place: _Place) -> Term:
    if place.has("variable"):
        return Variable(place.fields("variable")[0].text())
    if place.has("spread"):
        return Spread(place.fields("spread")[0].text())
    if place.has("step"):
        step, slot = place.fields("step", output=0)
        return StepOutput(step.number(0, 2**31 - 1), slot.number(0, _MOST_OUTPUTS))
    if place.has("call"):
        function, arguments = place.fields("call", "arguments")
        return Application(function.text(), arguments.each(_read_term))
    return Literal(_read_plain(place))


def _read_plain(place: _Place) -> Any:
    if isinstance(place.data, list):
        return place.each(_read_plain)
    if not isinstance(place.data, dict):
        if isinstance(place.data, str) and place.data.encode(errors="replace").decode() != place.data:
            place.refuse("must be valid Unicode")
        return place.data
    (name,) = place.fields("float")
    if name.data not in ("inf", "-inf", "nan"):
        name.refuse('must be "inf", "-inf" or "nan"')
    return float(name.data)
