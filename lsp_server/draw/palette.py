"""The colours of each theme."""

import colorsys
from typing import NamedTuple

from lsp_server.base.diagnostics import Severity
from lsp_server.draw.families import Tint
from lsp_server.draw.options import Theme


class Shade(NamedTuple):
    lightness: float
    saturation: float

    def of(self, tint: Tint) -> str:
        channels = colorsys.hls_to_rgb(tint.hue / 360, self.lightness, self.saturation * tint.strength)
        return "#" + "".join(f"{round(channel * 255):02x}" for channel in channels)


class Palette(NamedTuple):
    background: str
    card: str
    text: str
    muted: str
    weight: str
    edge: str
    frame: str
    """The border of an open module."""
    frame_fills: tuple[str, str]
    """The fills of open modules, which alternate with depth."""
    error: str
    warning: str
    header: Shade
    border: Shade
    heat: tuple[str, ...]
    """The fills for the steps of a measure, the mildest first. `text` can be read on each."""
    marks: tuple[str, ...]
    """The fills for what is added, removed, changed, and changed only in precision."""
    line_width: float = 1.0

    def fault(self, severity: Severity) -> str:
        return self.error if severity is Severity.ERROR else self.warning


_LIGHT_HEAT = ("#fdf6d8", "#fde7a0", "#fcc46c", "#f99a58", "#f2705f")
_DARK_HEAT = ("#38372c", "#5a4d22", "#84591a", "#ab4d1c", "#c92f33")
_LIGHT_MARKS = ("#b9efc4", "#ffcecb", "#fde48f", "#e4eefb")
_DARK_MARKS = ("#1c5a30", "#73282b", "#6b5410", "#263548")

PALETTES: dict[Theme, Palette] = {
    "light": Palette(
        background="#ffffff",
        card="#ffffff",
        text="#1b1f27",
        muted="#5c6573",
        weight="#7a5b00",
        edge="#7d8694",
        frame="#c9d0dc",
        frame_fills=("#f5f7fa", "#ecf0f5"),
        error="#d1242f",
        warning="#a86a00",
        header=Shade(0.85, 0.8),
        border=Shade(0.56, 0.5),
        heat=_LIGHT_HEAT,
        marks=_LIGHT_MARKS,
    ),
    "dark": Palette(
        background="#1f1f1f",
        card="#1b1d21",
        text="#eceff4",
        muted="#a0a8b6",
        weight="#e0c97f",
        edge="#7f8896",
        frame="#434955",
        frame_fills=("#25272c", "#2c2f36"),
        error="#ff6b6b",
        warning="#e3b341",
        header=Shade(0.28, 0.52),
        border=Shade(0.46, 0.45),
        heat=_DARK_HEAT,
        marks=_DARK_MARKS,
    ),
    "high-contrast": Palette(
        background="#000000",
        card="#000000",
        text="#ffffff",
        muted="#ffffff",
        weight="#ffe98a",
        edge="#ffffff",
        frame="#6fc3df",
        frame_fills=("#000000", "#000000"),
        error="#ff8080",
        warning="#ffd700",
        header=Shade(0.17, 0.9),
        border=Shade(0.75, 1.0),
        heat=_DARK_HEAT,
        marks=_DARK_MARKS,
        line_width=1.5,
    ),
    "high-contrast-light": Palette(
        background="#ffffff",
        card="#ffffff",
        text="#000000",
        muted="#000000",
        weight="#4d3a00",
        edge="#000000",
        frame="#0f4a85",
        frame_fills=("#ffffff", "#ffffff"),
        error="#b5200d",
        warning="#7a4b00",
        header=Shade(0.88, 1.0),
        border=Shade(0.22, 1.0),
        heat=_LIGHT_HEAT,
        marks=_LIGHT_MARKS,
        line_width=1.5,
    ),
}
