from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lsp_server.base import markdown
from lsp_server.base.wording import printable

PIECES = [
    *"`*_[]()<>#+-!|~&$:\\ \n\ta1.",
    "1. ",
    "```",
    "<b>",
    "&amp;",
    "[a](b)",
    "![a](b)",
    "    ",
    "\u202e",
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)
RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def inline_tokens(source):
    opening, inline, _ = RENDERER.parse(source)
    assert opening.type == "paragraph_open"
    return [(token.type, token.content) for token in inline.children]


@given(TEXTS.filter(str.strip))
@example("1. first")
@example("    indented")
def test_escaped_text_stays_text(text):
    [(kind, content)] = inline_tokens(markdown.escape(text))
    assert (kind, content.strip()) == ("text", printable(text).strip())


@given(TEXTS)
@example(" a ")
@example("```")
def test_a_code_span_shows_its_text(text):
    assert inline_tokens(markdown.code(text)) == [("code_inline", printable(text))]


@given(TEXTS)
def test_nothing_ends_a_code_block_early(text):
    [block] = RENDERER.parse(markdown.code_block(text))
    assert block.content == "".join(f"{printable(line)}\n" for line in text.split("\n"))


@given(TEXTS, st.sampled_from([markdown.code, markdown.escape]))
@example("a\\|b", markdown.escape)
def test_nothing_ends_a_table_cell_early(text, write):
    tokens = RENDERER.parse(markdown.table(["one", "two"], [[write(text), "last"]]))
    _, _, cell, last = (token for token in tokens if token.type == "inline")
    assert last.content == "last"
    assert (
        "".join(child.content for child in cell.children).strip() == printable(text).replace("|", "¦").strip()
    )


def test_addresses_and_icons_are_defused():
    assert markdown.escape("https://a www.b c@d $(bug)") == r"https\://a www\.b c\@d \$\(bug\)"


def test_plain_text_keeps_the_users_text_and_drops_our_markup():
    name = "**a_[b](c)` \\*"
    marked = [
        f"**{markdown.escape(name)}**",
        markdown.code_block(name),
        f"[{markdown.escape(name)}](file:///m)",
    ]
    assert markdown.plain("\n".join([*marked, markdown.code("a*_")])) == "\n".join([name] * 3 + ["a*_"])
