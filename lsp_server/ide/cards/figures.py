"""Statistics as text."""

from lsp_server.base import markdown
from lsp_server.base.wording import percentage
from lsp_server.ide.cards import parts
from lsp_server.model.values.statistics import Distribution, Statistics

_BARS = "▁▂▃▄▅▆▇█"


def figures(statistics: Statistics) -> dict[str, str]:
    named = {}
    if finite := statistics.finite:
        numbers = {"min": finite.minimum, "max": finite.maximum, "mean": finite.mean, "std": finite.deviation}
        named = {label: number_text(number) for label, number in numbers.items()}
    return named | {
        "zeros": percentage(statistics.zeros / statistics.count),
        "NaN": f"{statistics.nans:,}",
        "Inf": f"{statistics.infinities:,}",
    }


def statistics_card(statistics: Statistics) -> str:
    named = [f"**{label}** {figure}" for label, figure in figures(statistics).items()]
    # Hovers draw tables without padding, so the range goes on one line and the three counts on the next.
    lines = "  \n".join(parts.DOT.join(line) for line in (named[:-3], named[-3:]) if line)
    bars = histogram_line(statistics.finite)
    return parts.card(lines, bars and markdown.code_block(bars))


def histogram_line(distribution: Distribution | None) -> str:
    """One bar for each bin, between the ends of the range. Only an empty bin is blank, so outliers show."""
    if distribution is None or len(distribution.histogram) < 2:
        return ""
    tallest = max(distribution.histogram)
    bars = (_BARS[(count * len(_BARS) - 1) // tallest] if count else " " for count in distribution.histogram)
    return f"{number_text(distribution.minimum)} {''.join(bars)} {number_text(distribution.maximum)}"


def number_text(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.4g}"
