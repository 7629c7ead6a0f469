"""The statistics of what the viewer shows, and the range that its colours span."""

import math
from dataclasses import dataclass

from lsp_server.ide.cards.figures import figures, number_text
from lsp_server.ide.viewer.readings import Reading
from lsp_server.model import dtypes
from lsp_server.model.values.statistics import Distribution, statistics_of, statistics_of_elements

_FEWEST_BINS, _MOST_BINS = 16, 128
_MOST_INTEGER_BINS = 256
# Integers are counted finely and then joined. Bins that held one integer or two would show false spikes.
_FINE_BINS = 4096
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
        bins = _FINE_BINS
    found = statistics_of(reading.stored, bins) if reading.stored else statistics_of_elements(array, bins)
    if found is None or (finite := found.finite) is None:
        return Summary(figures(found) if found else {}, [], [], None)
    lowest, highest, reach = finite.minimum, finite.maximum, _COLOURED_DEVIATIONS * finite.deviation
    coloured = max(float(lowest), finite.mean - reach), min(float(highest), finite.mean + reach)
    return Summary(figures(found), _bins(finite), [number_text(lowest), number_text(highest)], coloured)


def _bins(finite: Distribution) -> list[Bin]:
    lowest, highest, counts = finite.minimum, finite.maximum, finite.histogram
    is_each_integer = isinstance(lowest, int) and highest - lowest + 1 == len(counts)

    def edge(at: int) -> float:
        # The difference of the ends may be too large for a float.
        return lowest * (1 - at / len(counts)) + highest * (at / len(counts))

    def joined(start: int, stop: int) -> Bin:
        low, high = (lowest + start, lowest + stop - 1) if is_each_integer else (edge(start), edge(stop))
        label = number_text(low) if low == high else f"{number_text(low)} to {number_text(high)}"
        return Bin(label, sum(counts[start:stop]), low / 2 + high / 2)

    step = -(-len(counts) // _MOST_INTEGER_BINS)
    return [joined(start, min(start + step, len(counts))) for start in range(0, len(counts), step)]
