"""Generates programs of array operations, and compares what we infer for them with what they compute."""

import random
import warnings
from pathlib import Path

import numpy as np

from lsp_server.base.text import Text
from lsp_server.callers.array_types import Symbol, choices_of
from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.budget import MOST_STEPS
from lsp_server.callers.python.interpreter.program import interpret
from lsp_server.callers.python.parsing.tree import parse
from tests.callers.projects import Project

# `hide` returns its argument, but the interpreter cannot know that.
_HIDDEN = {"hide": lambda value: value}


def generate(seed, header, starts, steps, fillers, length=25):
    """A program of assignments that all run, and the value that each one gives."""
    chooser, scope, lines, values = random.Random(seed), dict(_HIDDEN), [header], {}
    exec(header, scope)

    class Blanks(dict):
        def __missing__(self, blank):
            return chooser.choice(fillers.get(blank) or list(values)[-4:])

    while len(values) < length:
        template = chooser.choice(steps if values and chooser.random() < 0.8 else starts)
        code, name = template.format_map(Blanks()), f"v{len(values)}"
        try:
            with warnings.catch_warnings(action="ignore"):
                value = eval(code, scope)
                size = np.asarray(value).size
        except Exception:  # noqa: BLE001
            continue
        if size < 5000:
            scope[name] = values[name] = value
            lines.append(f"{name} = {code}")
    return "\n".join(lines), values


def compare(code, values):
    """Asserts that nothing we claim is wrong, and returns how many arrays we know in full."""
    path = Path("generated.py").absolute()
    variables = interpret(parse(Text(path, code)), Project(path.parent), {}, {}, MOST_STEPS).frame.scope.slots
    known, lengths = 0, {}
    for line, (name, value) in zip(code.splitlines()[1:], values.items(), strict=True):
        if isinstance(inferred := variables[name], Array):
            actual = np.asarray(value)
            claim = (
                f"{line} gave {type(value).__name__} {actual.dtype}{actual.shape}, not {inferred} in\n{code}"
            )
            names = choices_of(inferred.dtype).names if inferred.dtype else None
            assert names is None or actual.dtype.name in names, claim
            assert not (inferred.is_strided and actual.flags.c_contiguous and min(actual.shape) > 1), claim
            for symbol, real in zip(inferred.symbolic or (), actual.shape, strict=False):
                if isinstance(symbol, Symbol):
                    assert lengths.setdefault(symbol.length, real - symbol.offset) == real - symbol.offset, (
                        claim
                    )
            sizes = inferred.known_sizes
            assert inferred.most_rank is None or actual.ndim <= inferred.most_rank, claim
            assert len(sizes) == actual.ndim or (inferred.shape is None and len(sizes) < actual.ndim), claim
            assert all(size in (None, real) for size, real in zip(sizes, actual.shape, strict=False)), claim
            assert inferred.form is not Form.SCALAR or isinstance(value, np.generic), claim
            known += (names, inferred.shape) == ({actual.dtype.name}, actual.shape)
    return known
