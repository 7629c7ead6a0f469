import pytest

from lsp_server.base.diagnostics import apply_edits
from lsp_server.base.settings import Settings
from lsp_server.base.text import Span
from lsp_server.ide.sources.feed_saving import feed_saving_actions
from lsp_server.workspace.snapshot import SourceDocument
from tests.callers.projects import Project

START = 'session = ort.InferenceSession("text.onnx")\nids = np.ones((2, 5), np.int64)\n'
FEED = '{"ids": ids, "mask": ids}'


def after_action(folder, code):
    text, analysis = Project(folder).analyse(START + code)
    document, at = SourceDocument(text, folder, Settings(), analysis, ()), text.content.rindex(".run(")
    actions = feed_saving_actions(document, Span(at, at))
    return apply_edits(text.content, actions[0].edits) if actions else None


def test_a_named_feed_is_saved_by_one_line(tmp_path):
    code = f"def f():\n    given = {FEED}\n    return session.run(None, input_feed=given)[0]"
    assert '\n    np.savez("text-feed.npz", **given)\n    return session' in after_action(tmp_path, code)


def test_any_other_feed_is_computed_once(tmp_path):
    code = after_action(tmp_path, f"feed = iter([{FEED}])\nhidden = session.run(None, next(feed))")
    assert code.rstrip().endswith(
        'feed2 = next(feed)\nnp.savez("text-feed.npz", **feed2)\nhidden = session.run(None, feed2)'
    )


@pytest.mark.parametrize(
    "code",
    [
        f"[session.run(None, each) for each in [{FEED}]]",
        f"if ids.size: session.run(None, {FEED})",
        f"ids.size and session.run(None, {FEED})",
        f"session.run(*[None, {FEED}])",
    ],
)
def test_it_is_not_offered_where_no_earlier_line_has_the_feed(tmp_path, code):
    assert after_action(tmp_path, code) is None
