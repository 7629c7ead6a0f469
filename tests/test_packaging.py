"""What users install is what the tests ran with."""

import json
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_the_constraints_pin_all_that_the_server_needs_at_the_tested_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = {pin.name: pin.specifier for pin in (Requirement(line) for line in lines if line[0] != "#")}
    needed = [*project["dependencies"], *project["optional-dependencies"]["verify"]]
    while needed:
        requirement = Requirement(needed.pop())
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            name = canonicalize_name(requirement.name)
            assert pins.get(name) == f"=={metadata.version(name)}", f"Run `./dev pin` for {name}"
            assert metadata.version(name) in requirement.specifier
            needed += metadata.requires(name) or []


def test_the_lock_file_matches_the_manifest_and_names_no_registry():
    manifest, lock = (
        json.loads((ROOT / f"client/{name}.json").read_bytes()) for name in ("package", "package-lock")
    )
    for kind in ("dependencies", "devDependencies"):
        assert lock["packages"][""][kind] == manifest[kind]
    assert [name for name, package in lock["packages"].items() if "resolved" in package] == []
