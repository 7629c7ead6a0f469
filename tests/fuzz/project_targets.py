"""The targets whose input is a bundle of files."""

import random
from contextlib import suppress

from lsp_server.base.diagnostics import apply_edits
from lsp_server.base.environment_files import read_environment
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import Settings
from lsp_server.base.text import Span
from lsp_server.callers.languages import UNPARSED, is_source_path, language_of
from lsp_server.callers.remedies import Rename
from lsp_server.ide import sources
from lsp_server.operations.running.inputs import given_inputs
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.indexes import Indexes
from lsp_server.workspace.snapshot import Snapshot
from lsp_server.workspace.source_checking import check_source_file
from lsp_server.workspace.source_texts import source_on_disk
from tests.callers.projects import Project
from tests.fuzz import bundles
from tests.fuzz.probing import ask_shared_queries, assert_inside, some
from tests.support.models import document_of
from tests.support.terminal import run

_INPUTS = ("float[batch, 3]", "string[1, 3]", "seq(float[1, 3])", "optional(float[1, 3])")
_FED_MODELS = [f"net ({kind} x) => ({kind} y) {{ y = Identity (x) }}" for kind in _INPUTS]


def fuzz_sources(data, folder):
    project, chooser = Project(root := folder / "project"), random.Random(data)
    paths = [*filter(is_source_path, bundles.write(bundles.unpack(data), root))]
    indexes = Indexes(lambda _: paths)
    for path in paths:
        host = RecordingHost(root, source_on_disk, project.model, project.model_paths, indexes)
        document = check_source_file(path, host, Settings())
        text, language = document.text, language_of(document.text)
        assert_inside(document.diagnostics)
        for diagnostic in document.diagnostics:
            for fix in diagnostic.fixes:
                apply_edits(diagnostic.location.text.content, fix.edits)
        snapshot = Snapshot((root,), tuple(project.documents), project.documents)
        ask_shared_queries(sources, snapshot, document, text, chooser, completes=language is not UNPARSED)
        sources.actions(snapshot, document, Span(0, len(text.content)))
        for use in some((use for use in document.analysis.names if use.name and use.spelling), chooser):
            language.respell(use.spelling, Rename(use.name, "new name", use.spelling))


def fuzz_environment(data, folder):
    bundles.write(bundles.unpack(data), folder / "project")
    for pin in filter(None, read_environment(folder / "project", {}, {})):
        assert pin.oldest <= pin.newest


def fuzz_arrays(data, folder):
    document = document_of(random.Random(data).choice(_FED_MODELS))
    for path in bundles.write(bundles.unpack(data), folder / "project"):
        with suppress(OnnxLspError):
            given_inputs(document, path.parent if path.suffix == ".pb" else path)


def fuzz_edit(data, folder):
    files = bundles.unpack(data)
    bundles.write({"net.onnx": files.get("net.onnx", b"")}, root := folder / "project")
    # This is how Python reads a command line, which cannot hold a null.
    words = files.get("flags", b"").replace(b"\0", b"").decode(errors="surrogateescape").split()
    # Of two outputs the last counts, so no mutation can write elsewhere.
    result = run("edit", root / "net.onnx", *words, "-o", root / "out.onnx")
    assert result.status in (0, 1, 2) and (result.status == 0 or result.stderr)
    assert result.status == 0 or not (root / "out.onnx").exists()
