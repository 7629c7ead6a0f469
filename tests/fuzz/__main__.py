"""Fuzzes one target with atheris: `python -m tests.fuzz TARGET [libFuzzer flags] [FILE to replay]`."""

import hashlib
import os
import pkgutil
import random
import sys
from importlib import import_module
from pathlib import Path

import atheris

CACHE = Path(__file__).parents[2] / ".cache" / "fuzz"
# Later flags win, so the user's own override these.
FLAGS = ["-max_len=32768", "-timeout=30", "-rss_limit_mb=2048", "-print_final_stats=1", "-reduce_inputs=0"]


def import_instrumented():
    """Imports every module now, since one that is imported on first use would escape the instrumentation."""
    with atheris.instrument_imports(include=["lsp_server"], exclude=["lsp_server.protocol"]):
        for module in pkgutil.walk_packages(import_module("lsp_server").__path__, "lsp_server."):
            if not module.name.startswith(("lsp_server.protocol", "lsp_server.__")):
                import_module(module.name)


def main():
    os.environ["ONNX_LSP_FATAL_BUGS"] = "1"
    # Instrumenting these too would slow every run, and reward inputs for paths that are not ours.
    for library in ("numpy", "onnx", "onnx.reference", "onnx.version_converter", "pydot", "tree_sitter"):
        import_module(library)
    import_instrumented()
    from tests.fuzz.targets import TARGETS

    name, *flags = sys.argv[1:] or [""]
    if name not in TARGETS:
        sys.exit(f"{__doc__}\nThe targets are {', '.join(TARGETS)}.")
    target, corpus, scratch = TARGETS[name], CACHE / name / "corpus", CACHE / name / "scratch"
    corpus.mkdir(parents=True, exist_ok=True)
    scratch.mkdir(exist_ok=True)
    for seed in target.seeds():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)

    def mutate(data, most_bytes, seed):
        chooser = random.Random(seed)
        if chooser.random() < target.share_of_byte_flips:
            return atheris.Mutate(data, most_bytes)
        return target.mutate(data, chooser)[:most_bytes]

    is_replay = any(not flag.startswith("-") for flag in flags)
    arguments = [*FLAGS, f"-artifact_prefix={CACHE / name}{os.sep}", *flags, *([] if is_replay else [corpus])]
    atheris.Setup(
        [sys.argv[0], *map(str, arguments)], lambda data: target.run(data, scratch), custom_mutator=mutate
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
