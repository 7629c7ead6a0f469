"""Statistics as text."""

from lsp_server.model.values.statistics import Distribution, Statistics

_BARS = "▁▂▃▄▅▆▇█"


def figures(statistics: Statistics) -> dict[str, str]:
    named = {}
    if finite := statistics.finite:
        numbers = {"min": finite.minimum, "max": finite.maximum, "mean": finite.mean, "std": finite.deviation}
        named = {label: _number(number) for label, number in numbers.items()}
    return named | {
        "zeros": _share(statistics.zeros, statistics.count),
        "NaN": f"{statistics.nans:,}",
        "Inf": f"{statistics.infinities:,}",
    }


def histogram_line(distribution: Distribution | None) -> str:
    """One bar for each bin, between the ends of the range. Only an empty bin is blank, so outliers show."""
    if distribution is None or len(distribution.histogram) < 2:
        return ""
    tallest = max(distribution.histogram)
    bars = (_BARS[(count * len(_BARS) - 1) // tallest] if count else " " for count in distribution.histogram)
    return f"{_number(distribution.minimum)} {''.join(bars)} {_number(distribution.maximum)}"


def _number(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.4g}"


def _share(part: int, whole: int) -> str:
    """Never rounds a few down to none, or nearly all up to all."""
    percent = 100 * part / whole
    if part in (0, whole):
        return f"{percent:.0f}%"
    return "under 0.1%" if percent < 0.1 else "over 99.9%" if percent > 99.9 else f"{percent:.1f}%"
