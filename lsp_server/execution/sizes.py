"""Sizes for the dynamic dims of a model's inputs, which meet what the shape engine has proved of them."""

from collections.abc import Iterator, Mapping
from itertools import chain, count

from lsp_server.base.work import checkpoint
from lsp_server.model.interface import Port
from lsp_server.shapes import Dim, Expr, Inference, evaluate
from lsp_server.shapes.conditions import Needs
from lsp_server.shapes.dims import names_in

Sizes = dict[str, int]

# The size of the leading axes, of the other free axes, and the step from one of those to the next. Distinct
# sizes show the most, but many models need them equal, or divisible by a power of two.
_SCHEMES = (
    *((2, 5, 2), (3, 11, 1), (2, 32, 32), (1, 96, 32), (2, 7, 0), (3, 12, 0)),
    *((1, 8, 0), (1, 32, 0), (1, 64, 0), (1, 224, 0), (2, 2, 0), (1, 1, 0)),
)
_LIFELIKE = (1, 32, 0)
_FARTHEST_SIZE = 1024
_MOST_TRIED_SIZES = 20_000
_NO_NEEDS = Needs(0, _FARTHEST_SIZE, (), is_baked=False)


class Sizing:
    def __init__(
        self, shapes: Mapping[Port, tuple[Dim, ...]], inference: Inference, pinned: Mapping[str, int]
    ) -> None:
        self.names = list(
            dict.fromkeys(n for dims in shapes.values() for d in dims for n in sorted(names_in(d)))
        )
        self._leading = names_in(*(dims[0] for dims in shapes.values() if len(dims) > 1))
        self._texts = {name: inference.input_dims.get(name) or name for name in self.names}
        self._needs = {name: inference.needs.get(name, _NO_NEEDS) for name in self.names}
        given = ((name, pinned.get(text, pinned.get(name))) for name, text in self._texts.items())
        self._pinned = {name: size for name, size in given if size is not None}

    def phrases(self, sizes: Sizes) -> list[str]:
        """As `--dim` takes them. A placeholder such as "?" may stand for several dims."""
        texts = list(self._texts.values())
        shown = {name: text if texts.count(text) == 1 else name for name, text in self._texts.items()}
        return [f"{text}={sizes[name]}" for name, text in shown.items() if name in sizes]

    def guesses(self, is_lifelike: bool = False) -> Iterator[Sizes]:
        """Sizes to try in turn. They start small, or else with one sample of a size that is worth a look."""
        schemes = (_LIFELIKE, *_SCHEMES) if is_lifelike else _SCHEMES
        others = [name for name in self.names if name not in self._leading]
        for first, start, step in schemes if self.names else schemes[:1]:
            sizes = dict.fromkeys(self.names, first) | {
                n: start + step * (i % 4) for i, n in enumerate(others)
            }
            yield self.fitted(sizes)
            # With an empty cache, a decoder's total length equals that of its new tokens.
            if not step and (cached := [name for name in self.names if "past" in name]):
                yield self.fitted(sizes | dict.fromkeys(cached, 0))

    def smallest(self, working: Sizes) -> list[Sizes]:
        """A batch of 1, and then 1 for all: there broadcasting and Squeeze behave as at no other size."""
        return [self.fitted(working | dict.fromkeys(names, 1)) for names in (self._leading, self.names)]

    def fitted(self, wanted: Sizes) -> Sizes:
        """The nearest sizes that meet the conditions. Failing that, the nearest within their bounds."""
        wanted = self._with_total(wanted | self._pinned)
        free = [name for name in self.names if name not in self._pinned]
        # A dim that an equation gives in terms of others is chosen after them.
        free.sort(
            key=lambda name: any(self._is_given_by(name, *sides) for sides in self._needs[name].equations)
        )
        bounded = self._pinned | {name: next(self._near(name, wanted[name])) for name in free}
        sizes, tries = dict(self._pinned), count()
        choices = [self._near(free[0], wanted[free[0]])] if free else []
        while choices and next(tries) < _MOST_TRIED_SIZES:
            checkpoint()
            name = free[len(choices) - 1]
            if (size := next(choices[-1], None)) is None:
                choices.pop()
                sizes.pop(name, None)
            elif self._holds(name, sizes := sizes | {name: size}):
                if len(choices) == len(free):
                    return sizes
                choices.append(self._near(free[len(choices)], wanted[free[len(choices)]]))
        return bounded

    def can_be(self, sizes: Sizes) -> bool:
        """A cache may be empty, but nobody runs an empty batch."""
        return all(size or name not in self._leading for name, size in sizes.items())

    def _with_total(self, sizes: Sizes) -> Sizes:
        """A decoder's mask covers its cache and its new tokens. Graphs often need that and do not show it."""
        texts = {name: text for name, text in self._texts.items() if name not in self._leading}
        totals = [name for name, text in texts.items() if "total" in text or "+" in text]
        cached = [name for name, text in texts.items() if "past" in text and name not in totals]
        fresh = [name for name in texts if name not in (*totals, *cached)]
        return (
            sizes | dict.fromkeys(totals, sizes[cached[0]] + sizes[fresh[0]]) if cached and fresh else sizes
        )

    def _near(self, name: str, wanted: int) -> Iterator[int]:
        lowest, highest = self._needs[name].lowest, self._needs[name].highest
        start = max(lowest, min(wanted, highest))
        above = range(start + 1, min(highest, start + _FARTHEST_SIZE) + 1)
        return chain([start], above, range(start - 1, max(lowest, 1, start - _FARTHEST_SIZE) - 1, -1))

    def _holds(self, name: str, sizes: Sizes) -> bool:
        equations = (sides for sides in self._needs[name].equations if names_in(*sides) <= sizes.keys())
        return all(evaluate(left, sizes) == evaluate(right, sizes) for left, right in equations)

    @staticmethod
    def _is_given_by(name: str, left: Dim, right: Dim) -> bool:
        return Expr(name) in (left, right) and len(names_in(left, right)) > 1
