"""The statistics of what the viewer shows, and the range that its colours span."""

import math
from dataclasses import dataclass

from lsp_server.ide.cards.figures import figures, number_text
from lsp_server.ide.viewer.readings import Reading
from lsp_server.model import dtypes
from lsp_server.model.values.statistics import Distribution, statistics_of, statistics_of_elements

_FEWEST_BINS, _MOST_BINS = 16, 128
_BYTE_VALUES = 256
# Colours that reached to the outliers would leave all other cells alike.
_COLOURED_DEVIATIONS = 3


@dataclass(frozen=True)
class Bin:
    label: str
    count: int
    middle: float


@dataclass(frozen=True)
class Summary:
    figures: dict[str, str]
    bins: list[Bin]
    ends: list[str]
    """The labels of the histogram's ends."""
    coloured: tuple[float, float] | None
    """Values outside this range have the colour of its nearer end."""


def summary_of(reading: Reading) -> Summary:
    """Reads every element twice. It is empty for strings and for a tensor without elements."""
    array = reading.array
    assert array is not None
    bins = min(max(_FEWEST_BINS, 2 * math.isqrt(array.size)), _MOST_BINS)
    if array.dtype in dtypes.INTEGERS:
        bins = _BYTE_VALUES
    found = statistics_of(reading.stored, bins) if reading.stored else statistics_of_elements(array, bins)
    if found is None or (finite := found.finite) is None:
        return Summary(figures(found) if found else {}, [], [], None)
    lowest, highest, reach = finite.minimum, finite.maximum, _COLOURED_DEVIATIONS * finite.deviation
    coloured = max(float(lowest), finite.mean - reach), min(float(highest), finite.mean + reach)
    return Summary(figures(found), _bins(finite), [number_text(lowest), number_text(highest)], coloured)


def _bins(finite: Distribution) -> list[Bin]:
    lowest, highest, counts = finite.minimum, finite.maximum, finite.histogram
    if lowest == highest or (isinstance(lowest, int) and highest - lowest + 1 == len(counts)):
        return [Bin(number_text(lowest + at), count, float(lowest + at)) for at, count in enumerate(counts)]

    def edge(at: float) -> float:
        # The difference of the ends may be too large for a float.
        return lowest * (1 - at / len(counts)) + highest * (at / len(counts))

    return [
        Bin(f"{number_text(edge(at))} to {number_text(edge(at + 1))}", count, edge(at + 0.5))
        for at, count in enumerate(counts)
    ]
