"""Edits a list whose entries are separated by commas."""

from collections.abc import Sequence

from lsp_server.base.text import Span
from lsp_server.base.work import checkpoint
from lsp_server.rewrite.text_edits.draft import Draft


def edit_list(draft: Draft, brackets: Span, entries: dict[Span, bool], added: Sequence[str]) -> None:
    """`entries` says of each extent in the list whether it stays. New entries go at the end."""
    extents = sorted(entries)
    last_kept = max((extent for extent in extents if entries[extent]), default=None)
    for extent, following in zip(extents, [*extents[1:], None], strict=False):
        checkpoint()
        if not entries[extent]:
            draft.erase(extent)
        if following and (not entries[extent] or extent == last_kept):
            draft.erase(Span(extent.end, following.start))
    if not added:
        return
    if last_kept is None:
        draft.insert(brackets.start + 1, ", ".join(added))
    elif draft.line_start(last_kept.start) is not None and (line_end := draft.line_end(last_kept.end)):
        # The comment at the end of the line stays with its entry.
        line_break = draft.text.newline + draft.indent_at(last_kept.start)
        draft.insert(last_kept.end, ",")
        draft.insert(line_end, line_break + f",{line_break}".join(added))
    else:
        draft.insert(last_kept.end, "".join(f", {entry}" for entry in added))
