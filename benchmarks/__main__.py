"""Runs benchmarks and writes each one's section into docs/performance.md."""

import argparse
import importlib
import re
import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "performance.md"
MODELS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
# The page lists the benchmarks: each has a pair of comments around its section.
_SECTION = re.compile(r"<!-- benchmark: (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def fetch_models(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in MODELS.items():
        if not (folder / f"{name}.onnx").exists():
            shutil.copyfile(hf_hub_download(*source), partial := folder / f"{name}.partial")
            partial.replace(folder / f"{name}.onnx")
    return folder


def record(name: str, section: str) -> None:
    def replace(match: re.Match[str]) -> str:
        return (
            f"<!-- benchmark: {name} -->\n{section.strip()}\n<!-- end -->" if match[1] == name else match[0]
        )

    PAGE.write_text(_SECTION.sub(replace, PAGE.read_text("utf-8")), "utf-8")


def main() -> None:
    known = _SECTION.findall(PAGE.read_text("utf-8"))
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(known)}")
    parser.add_argument("--corpus", type=Path, metavar="FOLDER", help="more models for `simplifying`")
    arguments = parser.parse_args()
    names = arguments.names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no benchmark named {unknown.pop()}")
    models = fetch_models(ROOT / ".cache" / "models")
    for name in names:
        options = {"corpus": arguments.corpus} if name == "simplifying" else {}
        section = importlib.import_module(f"benchmarks.{name}").run(models, **options)
        print(section, end="\n\n", flush=True)
        record(name, section)


main()
