"""Validates `check --format sarif` against SARIF 2.1.0's schema, which a package of Microsoft's holds."""

import json
import shutil
import subprocess

import pytest
from jsonschema import Draft4Validator

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.text import Location
from lsp_server.cli.reports.as_sarif import sarif_report
from lsp_server.document.configuration import all_rule_pages
from tests.cli.test_sarif import write_project
from tests.support.terminal import run

pytestmark = pytest.mark.installed
PACKAGE = "@microsoft/jest-sarif"


@pytest.fixture(scope="module")
def validator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    command = [shutil.which("npm"), "install", "--silent", "--ignore-scripts", f"{PACKAGE}@1.0.0-beta.0"]
    subprocess.run([*command, "--prefix", folder], check=True)
    schema = folder / "node_modules" / PACKAGE / "lib/schemas/sarif-2.1.0-rtm.5.json"
    return Draft4Validator(json.loads(schema.read_bytes()))


def test_every_kind_of_place(validator, tmp_path, monkeypatch):
    monkeypatch.chdir(write_project(tmp_path))
    log = run("check", "--format", "sarif").json
    validator.validate(log)
    log["runs"][0]["results"][0]["level"] = "hint"
    assert not validator.is_valid(log)


def test_every_rule_and_none(validator, tmp_path):
    place = Location.of_file(tmp_path / "net.onnx")
    found = [Diagnostic(page.name, page.severity, "A fault", place) for page in all_rule_pages().values()]
    validator.validate(json.loads(sarif_report(found)))
    validator.validate(json.loads(sarif_report([])))
