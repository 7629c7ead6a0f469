import os
import random
import shutil
import subprocess

import pytest

from lsp_server.base.filtering import is_excluded
from lsp_server.base.settings import Settings
from lsp_server.workspace.discovery import Found, discover
from lsp_server.workspace.projects import Projects
from tests.protocol.samples import write

FILES = ["a.py", "lib/a.py", "lib/net.onnx", "lib/deep/net.onnx", "Out/lib/b.py", "Out/c d.py", "x1/y/z.py"]
PATTERNS = [
    *("*", "**", "*/", "**/", "/*", "*.py", "*.onnx", "a.py  ", "/a.py", "?.py", "[!a]*.py", "c\\ d.py"),
    *("lib", "lib/", "/lib", "lib/*", "lib/*/", "lib/**", "lib/**/", "lib/**/*", "**/lib/**", "**/deep"),
    *("lib/net.onnx", "lib/**/net.onnx", "*/lib", "[[:upper:]]*", "x[[:digit:]]/", "# lib", "a.py/", "\\"),
    *("./a.py", "\\a.py", "*.p[xy]", "[unused].py", "ne?.onnx", "lib/./a.py", " a.py"),
    *("[^a]*.py", "[]a].py", "\\*.py", "[a.py", "/**", "**/**/net.onnx", "lib/**.onnx", "*t*.*n*x", "/"),
    *("a.py\r", "lib/ \r", "x\ra.py", "x\flib", "a.py\t", "lib\xa0", "***/net.onnx", "lib/***/net.onnx"),
]


@pytest.mark.skipif(not shutil.which("git"), reason="git is the oracle")
def test_the_files_found_are_those_that_git_does_not_ignore(tmp_path):
    draw = random.Random(0)
    mixes = [
        [draw.choice(PATTERNS), *(draw.choice(["", "!", "!"]) + each for each in draw.sample(PATTERNS, 2))]
        for _ in range(200)
    ]
    for case, lines in enumerate([*([pattern] for pattern in PATTERNS), *mixes]):
        write(tmp_path / str(case) / ".gitignore", "\n".join(lines))
        for name in FILES:
            write(tmp_path / str(case) / name, "")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    command = ["git", "-c", "core.ignoreCase=false", "ls-files", "-oz", "--exclude-per-directory=.gitignore"]
    listed = os.fsdecode(subprocess.check_output(command, cwd=tmp_path)).split("\0")
    found = discover(tmp_path, Projects([tmp_path], {}, lambda settings: settings), Found())
    expected = {tmp_path / name for name in listed if name.endswith((".py", ".onnx"))}
    differing = {
        tmp_path / path.relative_to(tmp_path).parts[0] for path in expected ^ {*found.models, *found.sources}
    }
    assert [(folder / ".gitignore").read_text() for folder in differing] == []


def test_the_exclude_setting_can_bring_a_file_back(tmp_path):
    settings = Settings(root=tmp_path, exclude=("lib/**", "!lib/net.onnx"))
    assert not is_excluded(tmp_path / "lib", settings, is_folder=True)
    assert [is_excluded(tmp_path / name, settings) for name in FILES[:4]] == [False, True, False, True]
