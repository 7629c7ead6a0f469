"""Runs git's plumbing commands.

Those that only read objects or the index start no hook, filter, pager or transport, whatever the repository's
configuration says, so opening someone else's repository is safe.
"""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import printable, quote

# Windows limits the length of a command.
_MOST_PATHS = 100


def tracked_files(folder: Path) -> list[Path]:
    """Those below `folder` that the next commit would hold, with those of submodules."""
    names = ask_git(folder, outside_git(folder), "ls-files", "-z", "--recurse-submodules")
    return [folder / name for name in names.split("\0") if name]


def untracked_among(folder: Path, files: Sequence[Path], *flags: str) -> list[Path]:
    """Those that exist and are not in the index. Git looks beyond no link, and in no submodule."""
    command, names = ["--literal-pathspecs", "ls-files", "-z", "--others", *flags, "--"], list[str]()
    for start in range(0, len(files), _MOST_PATHS):
        some = (str(file.relative_to(folder)) for file in files[start : start + _MOST_PATHS])
        names += ask_git(folder, outside_git(folder), *command, *some).split("\0")
    return [folder / name for name in names if name]


def outside_git(folder: Path) -> str:
    return f"{quote(str(folder))} is not in a git repository"


def ask_git(folder: Path, refusal: str, *arguments: str) -> str:
    with start_git(folder, *arguments) as process:
        answer, complaint = process.communicate()
    if process.returncode:
        cause = os.fsdecode(complaint).partition("\n")[0].removeprefix("fatal: ")
        is_news = cause and "not a git repository" not in cause
        raise OnnxLspError(f"{refusal} ({printable(cause)})" if is_news else refusal)
    return os.fsdecode(answer).rstrip("\r\n")


def start_git(folder: Path, *arguments: str) -> subprocess.Popen[bytes]:
    program = shutil.which("git")
    # Windows also searches the current folder, which may be the user's workspace.
    if program is None or not os.path.isabs(program):
        raise OnnxLspError("Cannot find git on PATH")
    # A git hook that runs us sets the first two for its own folder.
    environment = {
        name: text for name, text in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")
    }
    # A partial clone would fetch missing objects. Older gits ignore the first switch and obey the second.
    environment |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}
    command = [program, "-C", str(folder), "--no-pager", "-c", "core.fsmonitor=", *arguments]
    try:
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
    except (OSError, ValueError) as error:
        raise OnnxLspError(f"Cannot run git: {error}") from error
