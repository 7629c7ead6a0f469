"""pytest-lsp checks our messages against the specification and against what real editors can take."""

import asyncio
import sys

import pytest
import pytest_lsp
from lsprotocol import types

from tests.protocol.samples import CALLER, GOOD, export
from tests.support.editor import PATIENCE_SECONDS


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig(server_command=[sys.executable, "-m", "lsp_server", "serve"])
)
async def client(lsp_client: pytest_lsp.LanguageClient):
    lsp_client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda params: None)
    for refresh in (types.WORKSPACE_CODE_LENS_REFRESH, types.WORKSPACE_INLAY_HINT_REFRESH):
        lsp_client.feature(refresh)(lambda params: None)
    yield
    await lsp_client.shutdown_session()


@pytest.mark.filterwarnings("error::pytest_lsp.LspSpecificationWarning")
@pytest.mark.parametrize("name", ["visual-studio-code", "neovim"])
async def test_a_session(client, folder, name):
    export(folder / "net.onnx", GOOD)
    capabilities = pytest_lsp.client_capabilities(name)
    await client.initialize_session(types.InitializeParams(capabilities, root_uri=folder.as_uri()))
    uri = (folder / "run.py").as_uri()
    item = types.TextDocumentItem(uri, "python", 1, CALLER.replace("float32", "float64"))
    client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not client.diagnostics.get(uri):
            await client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    assert "float64" in client.diagnostics[uri][0].message
    in_key = types.Position(4, CALLER.splitlines()[4].index('x":'))
    completions = await client.text_document_completion_async(
        types.CompletionParams(types.TextDocumentIdentifier(uri), in_key)
    )
    assert completions.items[0].label == "x"
