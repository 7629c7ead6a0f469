"""The versions of onnxruntime and NumPy that a project's files name."""

import json
import os

import pytest

from lsp_server.base.environment import Environment
from lsp_server.base.environment_files import read_environment
from lsp_server.workspace.projects import Projects

LOCK = '[[package]]\nname = "me"\n[[package]]\nname = "onnxruntime"\nversion = "{}"\n'
VENV = ".venv/lib/python3.11/site-packages/"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (VENV + "onnxruntime-1.20.1.dist-info/METADATA", ""),
        (VENV + "onnxruntime-1.20.0.dev20240901.dist-info/METADATA", ""),
        ("venv/Lib/site-packages/onnxruntime_directml-1.20.1.dist-info/METADATA", ""),
        ("uv.lock", LOCK.format("1.19.2") + LOCK.format("1.20.1")),
        ("poetry.lock", LOCK.format("1.20.1")),
        ("pylock.toml", LOCK.format("1.20.1").replace("package", "packages")),
        ("Pipfile.lock", json.dumps({"default": {"onnxruntime": {"version": "==1.20.1"}, "me": {}}})),
        ("requirements.txt", "onnxruntime-extensions==0.12\nONNXRuntime_GPU == 1.20.1  # why\n"),
        ("requirements.txt", "onnxruntime==1.20.1 \\\r\n    --hash=sha256:00\r\n".encode("utf-16")),
        ("requirements.txt", "\ufeffonnxruntime>=1.17,<1.21 ; sys_platform != 'darwin'"),
        ("requirements.txt", "onnxruntime~=1.20.0\nonnxruntime-gpu\nonnxruntime=oops"),
        ("requirements.txt", "onnxruntime<1.20.1"),
        ("requirements.txt", "onnxruntime>=1.16\nonnxruntime==1.20.1"),
        ("requirements.txt", "onnxruntime<1.21\nonnxruntime>=1.16"),
        ("requirements.txt", "onnxruntime==1.16.3; os_name == 'nt'\nonnxruntime<1.21; os_name != 'nt'"),
        ("environment.yml", "dependencies:\n- onnxruntime==1.20.1=py311_0"),
        ("environment.yml", "dependencies:\n- onnxruntime =1.20"),
        ("environment.yml", "dependencies:\n- onnxruntime 1.20.*"),
        ("pyproject.toml", '[project]\ndependencies = ["onnxruntime==1.20.*"]'),
        ("pyproject.toml", '[dependency-groups]\nrun = [{include-group = "a"}, "onnxruntime<=1.20.1"]'),
        ("pyproject.toml", '[tool.poetry.dependencies]\nonnxruntime = "~1.20.1"'),
        ("pyproject.toml", '[tool.poetry.dependencies]\nonnxruntime = { version = "1.20.1" }'),
        ("environment.yml", "dependencies:\n- conda-forge::onnxruntime=1.20.1=py311_0"),
        ("environment.yml", "dependencies:\n- pip:\n  - onnxruntime==1.20.1"),
    ],
)
def test_each_kind_of_file(tmp_path, name, content):
    pin = read_environment(write(tmp_path, {name: content}) / "models", {}, {}).onnxruntime
    assert (pin.newest, pin.source) == ((1, 20), name.partition("/")[0])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("requirements.txt", "onnxruntime\n# numpy==1.26\nnumpydoc==1.5\n-r requirements.txt\n-r absent.txt"),
        ("requirements.txt", "onnxruntime==1.16.3; os_name == 'nt'\nonnxruntime; os_name != 'nt'"),
        ("requirements.txt", "numpy\nnumpy<2; python_version < '3.9'"),
        ("pyproject.toml", '[project]\ndependencies = ["numpy"]\noptional-dependencies.old = ["numpy<2"]'),
        ("requirements.txt/inner", ""),
        ("uv.lock", "[[package"),
        ("uv.lock", "package = 3"),
        ("Pipfile.lock", "[]"),
        ("environment.yml", "a: ["),
        ("environment.yml", ""),
        ("env", "NUMPY=1"),
    ],
)
def test_files_that_name_no_version(tmp_path, name, content):
    assert read_environment(write(tmp_path, {name: content}), {}, {}) == Environment()


@pytest.mark.parametrize(
    ("lines", "newest"),
    [
        ("numpy [extra] (>=1.20, <2)", (1, 99)),
        ("numpy>=1.20,<1.26,!=1.25.*", (1, 24)),
        ("numpy==1.24.4 ; os_name == 'nt'\nnumpy==2.1 ; os_name != 'nt'", (2, 1)),
        ("numpy==1.24.4 ; os_name == 'nt'\nnumpy @ file:///numpy.whl ; os_name != 'nt'", None),
    ],
)
def test_the_forms_of_a_requirement(tmp_path, lines, newest):
    (tmp_path / "requirements.txt").write_text(lines)
    pin = read_environment(tmp_path, {}, {}).numpy
    assert (pin and pin.newest) == newest


def test_ranges_and_included_files(tmp_path):
    write(tmp_path, {"requirements.txt": "-r more/base.txt", "more/base.txt": "numpy>=1.22,<2"})
    pin = read_environment(tmp_path, {}, {}).numpy
    assert (1, 22) == pin.oldest < (1, 26) <= pin.newest < (2, 0)
    assert str(pin) == "requirements.txt has numpy<2,>=1.22"


@pytest.mark.parametrize(
    ("inner", "expected"),
    [
        ("onnxruntime>=1.17", ".venv has onnxruntime 1.20.1"),
        ("numpy<2", ".venv has onnxruntime 1.20.1"),
        ("onnxruntime==1.23.2", "requirements.txt has onnxruntime 1.23.2"),
    ],
)
def test_the_nearest_file_decides_and_what_is_installed_comes_first(tmp_path, inner, expected):
    files = {"uv.lock": LOCK.format("1.18.0"), VENV + "onnxruntime-1.20.1.dist-info/METADATA": ""}
    write(tmp_path, files | {"app/requirements.txt": inner})
    settings = Projects([tmp_path]).settings_in(tmp_path / "app" / "models")
    assert (str(settings.environment.onnxruntime), settings.root) == (expected, tmp_path)


def test_the_search_ends_at_the_repository(tmp_path):
    write(tmp_path, {"requirements.txt": "numpy<2", "clone/.git/HEAD": ""})
    assert Projects([tmp_path]).settings_in(tmp_path / "clone").environment == Environment()


@pytest.mark.parametrize("name", [VENV + "onnxruntime-1.20.1.dist-info/METADATA", "poetry.lock"])
def test_a_change_is_noticed(tmp_path, name):
    projects = Projects([write(tmp_path, {VENV + "pip-24.0.dist-info/METADATA": ""})])
    os.utime(tmp_path / VENV, (0, 0))
    assert projects.settings_in(tmp_path).environment == Environment()
    assert not projects.is_outdated()
    write(tmp_path, {name: LOCK.format("1.20.1")})
    assert projects.is_outdated()
    projects.forget()
    assert projects.settings_in(tmp_path).environment.onnxruntime.newest == (1, 20)
