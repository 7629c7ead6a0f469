"""The manual's links lead somewhere, and each page and picture is linked."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
PAGES = [
    *(ROOT / folder / "README.md" for folder in (".", "client", "examples")),
    *(ROOT / "docs").rglob("*.md"),
    *(ROOT / "client" / "media").rglob("*.md"),
]


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    tokens = tokens_of(page)
    titles = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def local_links():
    for page in PAGES:
        for inline in (child for token in tokens_of(page) for child in token.children or ()):
            address = inline.attrGet("href") or inline.attrGet("src")
            if address and not (link := urlsplit(address)).scheme:
                yield page, (page.parent / unquote(link.path or page.name)).resolve(), link.fragment


def test_links_lead_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in local_links()
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken


def test_each_page_and_picture_is_linked():
    linked = {target for page, target, _ in local_links() if target != page}
    files = [*(ROOT / "docs").rglob("*.md"), *(ROOT / "docs" / "images").iterdir()]
    assert not [path.name for path in files if path not in linked]


def test_the_pages_that_the_wheel_ships_link_only_to_each_other():
    shipped = ROOT / "docs"
    assert not [
        f"{page.name}: {target.name}"
        for page, target, _ in local_links()
        if page.is_relative_to(shipped) and not target.is_relative_to(shipped)
    ]
