"""Fuzzes one target with atheris: `python -m tests.fuzz TARGET [libFuzzer flags] [FILE to replay]`."""

import hashlib
import os
import random
import re
import sys
from importlib import import_module
from pathlib import Path

import atheris

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache" / "fuzz"
# Later flags win, so the user's own override these.
FLAGS = ["-max_len=32768", "-timeout=30", "-rss_limit_mb=2048", "-print_final_stats=1", "-reduce_inputs=0"]
# Instrumenting is slow, at the start and in every run, so a target that needs only some packages names them.
PACKAGES = {
    "javascript": r"callers\.(?!python|triton)|ide\.sources",
    "triton": r"callers\.(?!python|javascript)|ide\.sources",
    "unparsed": r"callers\.(unparsed|linking|pragmas)",
    "data": r"base\.data_files|callers\.(python\.library\.(settings_|environment|token)|javascript\.loading)",
    "environment": r"base\.(data|environment)_files",
    "arrays": r"execution\.array_files|operations\.running\.feed_faults",
    "edit": r"cli\.commands\.edit|operations\.editing|rewrite\.(interface|freeing|editor)",
}


def import_instrumented(packages):
    """Imports the modules now, since one that is imported on first use would escape the instrumentation."""
    paths = (path.relative_to(ROOT).with_suffix("") for path in ROOT.glob("lsp_server/**/*.py"))
    names = {".".join(path.parts).removesuffix(".__init__") for path in paths}
    modules = [name for name in sorted(names) if re.match(rf"lsp_server\.(?:{packages})", name)]
    with atheris.instrument_imports(include=["lsp_server"], exclude=[*names.difference(modules)]):
        for module in modules:
            import_module(module)


def main():
    os.environ.update(ONNX_LSP_FATAL_BUGS="1", ONNX_LSP_NO_CACHE="1")
    # Instrumenting these too would slow every run, and reward inputs for paths that are not ours.
    for library in ("numpy", "onnx", "onnx.reference", "onnx.version_converter", "pydot", "tree_sitter"):
        import_module(library)
    name, *flags = sys.argv[1:] or [""]
    import_instrumented(PACKAGES.get(name, "(?!protocol|cli|__)"))
    from tests.fuzz.targets import TARGETS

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
