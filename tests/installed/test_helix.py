"""Gives the documented set-up to Helix."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.protocol.samples import write

pytestmark = pytest.mark.installed
ROOT = Path(__file__).parents[2]
SNIPPET = (ROOT / "docs/editors/helix.toml").read_text()
OWN = '[[language]]\nname = "python"\nlanguage-servers = ["pyright"]\n'


@pytest.fixture
def servers(tmp_path):
    def servers(language, configuration):
        write(tmp_path / "helix/languages.toml", configuration)
        command = [ROOT / ".cache/helix/bin/hx", "--health", language]
        environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
        report = subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="utf-8")
        return re.findall(r"^  \S+ ([\w-]+):", report, re.MULTILINE)

    return servers


def test_python_keeps_the_servers_that_helix_gives_it(servers):
    assert servers("python", SNIPPET) == [*servers("python", ""), "onnx-lsp"]


def test_python_keeps_the_servers_that_the_user_gave_it(servers):
    assert servers("python", SNIPPET + OWN) == ["pyright"]


def test_text_models_get_the_server(servers):
    assert servers("onnx", SNIPPET) == ["onnx-lsp"]
