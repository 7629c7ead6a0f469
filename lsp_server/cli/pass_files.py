"""Loads the passes of a file named on the command line. Nothing else in onnx-lsp runs a user's Python."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import read_bytes
from lsp_server.base.text import decode
from lsp_server.base.wording import quote
from lsp_server.cli.arguments import shown_path
from lsp_server.rewrite.patterns import PatternPass
from lsp_server.rewrite.patterns.mistakes import LineOfCode, PassError, located
from lsp_server.rewrite.patterns.saved import load_saved_passes

_MODULE_NAME = "onnx_lsp_passes"


def load_pass_file(path: Path) -> tuple[PatternPass, ...]:
    passes = _run_python(path) if path.suffix.lower() == ".py" else load_saved_passes(path)
    if not passes:
        raise OnnxLspError(f"{quote(path.name)} holds no pass. Mark each one with `@pattern_pass`")
    return passes


def _run_python(path: Path) -> tuple[PatternPass, ...]:
    source, name = decode(read_bytes(path)), shown_path(path)
    module = sys.modules[_MODULE_NAME] = ModuleType(_MODULE_NAME)
    module.__file__ = str(path)
    # As a script does, it may import its neighbours. What it prints is no result of ours.
    sys.path.insert(0, str(path.parent))
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source, name, "exec"), vars(module))
    except PassError:
        raise
    except (Exception, SystemExit) as error:
        raise located(error, LineOfCode(name, 1)) from error
    finally:
        sys.path.remove(str(path.parent))
        del sys.modules[_MODULE_NAME]
    passes = {id(value): value for value in vars(module).values() if isinstance(value, PatternPass)}
    return tuple(passes.values())
