"""Runs the functions of a pass once, on symbols, and keeps what they built."""

import inspect
from collections.abc import Callable
from typing import Any

from lsp_server.base.wording import listed, printable, quote
from lsp_server.rewrite.patterns.builder import Builder, Transcript
from lsp_server.rewrite.patterns.mistakes import LineOfCode, Mistake, Origins, PassError, located
from lsp_server.rewrite.patterns.specs import TensorSpec
from lsp_server.rewrite.patterns.symbols import Symbol
from lsp_server.rewrite.patterns.terms import (
    OTHER_ATTRIBUTES,
    Body,
    Condition,
    PatternPass,
    PatternRule,
    Variable,
)
from lsp_server.rewrite.patterns.validation import validate_name, validate_rule

Function = Callable[..., Any]


def pattern_pass(define: Callable[[], Any]) -> PatternPass:
    """Makes a pass of a function that returns a (pattern, replacement) pair, or a list of such pairs.

    The pass takes the function's name, with hyphens for underscores, and the first line of its docstring.
    """
    if not inspect.isfunction(define):
        raise Mistake("Write `@pattern_pass` on a function, without arguments")
    name = define.__name__.strip("_").replace("_", "-")
    try:
        validate_name(name)
        pairs = _pairs(define())
    except Exception as error:
        raise located(error, _line_of(define)) from error
    description = printable((inspect.getdoc(define) or "").partition("\n")[0])
    return PatternPass(name, description, tuple(_trace_rule(*pair) for pair in pairs))


def trace_pattern(pattern: Function) -> PatternRule:
    """A rule that is only looked for, and so has no replacement."""
    return PatternRule(*_trace_body(pattern, Origins(), None), Body((), ()))


def _pairs(returned: Any) -> list[tuple[Function, Function]]:
    def is_pair(item: Any) -> bool:
        return isinstance(item, list | tuple) and len(item) == 2 and all(map(inspect.isfunction, item))

    is_many = isinstance(returned, list | tuple) or inspect.isgenerator(returned)
    pairs = list(returned) if is_many and not is_pair(returned) else [returned]
    if not pairs or not all(map(is_pair, pairs)):
        raise Mistake("A pass returns a pair of functions, `pattern, replacement`, or a list of such pairs")
    return pairs


def _trace_rule(pattern: Function, replacement: Function) -> PatternRule:
    origins = Origins()
    matched, conditions = _trace_body(pattern, origins, None)
    made, stray = _trace_body(replacement, origins, list(inspect.signature(pattern).parameters)[1:])
    rule = PatternRule(matched, conditions, made)
    try:
        if stray:
            raise Mistake("Conditions and specs belong in the pattern, not in the replacement", stray[0])
        validate_rule(rule)
    except Mistake as mistake:
        fallback = _line_of(replacement if stray or mistake.culprit is made else pattern)
        raise PassError(origins.line_of(mistake.culprit) or fallback, str(mistake)) from None
    return rule


def _trace_body(
    function: Function, origins: Origins, offered: list[str] | None
) -> tuple[Body, tuple[Condition, ...]]:
    """`offered` holds the pattern's parameters when `function` is its replacement."""
    transcript = Transcript(origins)
    try:
        parameters = _parameters(function, offered)
        symbols = {
            OTHER_ATTRIBUTES if each.kind is each.VAR_KEYWORD else each.name: Symbol(
                Variable(each.name), origins
            )
            for each in parameters
        }
        _require_specs(transcript, parameters, symbols)
        returned = function(Builder(transcript), **symbols)
        if returned is None:
            raise Mistake(f"{quote(function.__name__)} returns nothing. Return the tensors that it computes")
        results = tuple(map(transcript.term, returned if isinstance(returned, tuple | list) else [returned]))
    except Exception as error:
        raise located(error, _line_of(function)) from error
    return Body(tuple(transcript.steps), results), tuple(transcript.conditions)


def _parameters(function: Function, offered: list[str] | None) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters or any(each.kind is each.VAR_POSITIONAL for each in parameters):
        raise Mistake(
            f"{quote(function.__name__)} must take `op`, and then parameters with names of their own"
        )
    for parameter in parameters[1:]:
        if offered is not None and parameter.name not in offered:
            known = listed(list(map(quote, offered)), len(offered)) or "none"
            raise Mistake(f"The pattern has no parameter {quote(parameter.name)}. It has {known}")
        if parameter.default is not parameter.empty and not isinstance(parameter.default, TensorSpec):
            raise Mistake(f"The default of {quote(parameter.name)} can only be a TensorSpec")
    return parameters[1:]


def _require_specs(
    transcript: Transcript, parameters: list[inspect.Parameter], symbols: dict[str, Symbol]
) -> None:
    named_sizes: dict[str, Symbol] = {}
    for parameter in parameters:
        for spec in (parameter.annotation, parameter.default):
            if isinstance(spec, TensorSpec):
                tests = spec.tests(symbols[parameter.name], named_sizes)
                transcript.conditions += [Condition(test.term, "", parameter.name) for test in tests]


def _line_of(function: Function) -> LineOfCode:
    return LineOfCode(function.__code__.co_filename, function.__code__.co_firstlineno)
