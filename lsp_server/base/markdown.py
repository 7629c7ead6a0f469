"""Markdown in which text from a user's file stays text."""

import re
from collections.abc import Iterable, Sequence

from lsp_server.base.wording import printable

# The colon, the at sign and the dot of "www." would start automatic links; "$(" starts an icon in VS Code.
_MARKUP = re.compile(r"[\\`*_{}\[\]()<>#+\-!|~&$:@=]|(?<=www)\.", re.IGNORECASE)
_MARKED_UP = re.compile(
    r"""\\(?P<escaped>[!-/:-@\[-`{-~])
    | ^(?P<fence>```+)[\w-]*\n(?P<block>(?s:.*?))\n(?P=fence)$
    | (?P<ticks>`+)(?P<code>.+?)(?P=ticks)
    | \[(?P<label>(?:\\.|[^\]\\\n])+)\]\([^)\n]*\)
    | \*\* | ^\#+\  | ^\|(?::--\|)+\n""",
    re.MULTILINE | re.VERBOSE,
)


def escape(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", printable(text))
    # At the start of a line, "1." would begin a list and four spaces a code block.
    return re.sub(r"^( ?\d+)\.(?= |$)", r"\1\\.", re.sub("^ +", " ", escaped))


def code(text: str) -> str:
    """An inline code span."""
    text = printable(text) or " "
    fence = _fence(text, 1)
    # A renderer takes one space off each end of a span that has one at both.
    padding = " " if "`" in text or (text[0] == text[-1] == " " and text.strip()) else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def code_block(text: str, language: str = "text") -> str:
    fence = _fence(text, 3)
    return "\n".join([fence + language, *map(printable, text.split("\n")), fence])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of cells that are already Markdown."""

    def line(cells: Sequence[str]) -> str:
        # A bar ends a cell even inside a code span, and renderers disagree on how to escape it there.
        return "| " + " | ".join(cell.replace("\\|", "|").replace("|", "¦") for cell in cells) + " |"

    return "\n".join([line(header), "|" + ":--|" * len(header), *map(line, rows)])


def plain(markdown: str) -> str:
    """What our own Markdown says, for an editor that cannot render it."""

    def content(match: re.Match[str]) -> str:
        if match["label"]:
            return plain(match["label"])
        return match["block"] or match["code"] or match["escaped"] or ""

    return _MARKED_UP.sub(content, markdown)


def _fence(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
