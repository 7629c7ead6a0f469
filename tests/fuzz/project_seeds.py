"""The bundles of files that fuzzing starts from, most of them gathered from the other tests."""

import io
import json
import re
import zipfile
from functools import cache
from itertools import cycle, product
from pathlib import Path

import numpy as np
from onnx import numpy_helper

from tests.callers.javascript import test_cases as javascript
from tests.callers.projects import IMPORTS, MODELS, read_cases
from tests.fuzz.bundles import pack
from tests.fuzz.seeds import strings_in
from tests.support.models import proto_of

_TESTS = Path(__file__).parent.parent
DATA_FILE = r"\.(json|ya?ml|toml|ini|env)$"
_PAGES = {
    "main.ts": "interface A<T> { a?: T }\nconst b = <A<number>>{} as A<1>;\nCODE",
    "main.tsx": "CODE\nexport const A = (p: { a: number }) => <p onClick={() => x}>{p.a}</p>;",
    "main.html": '<!-- a --><script src="ort.js"></script>\n<script type="module">\nCODE</script>',
    "main.vue": '<template><a v-model="x" @click="x = 1"/></template>\n<script setup lang="ts">CODE</script>',
    "main.svelte": "<script>\nCODE</script>\n<input bind:value={x} on:click={() => x++}>",
}
_READING = """
import configparser, json, tomllib, yaml, dotenv, omegaconf, tokenizers, transformers
ini = configparser.ConfigParser(); ini.read("a.ini"); dotenv.load_dotenv()
c = {}
session = ort.InferenceSession(c["model"])
session.run([c["output"]], {{c["input"]: np.zeros(c["shape"], c["kind"]) * float(c["scale"])}})
session.run(None, {{c["input"]: np.full((int(c["size"]), 3), c["size"]), **c["more"]}})
for key in c:
    session.run(None, {{key: np.array(c[key])}})
"""
_SETTINGS = {"model": "rows.onnx", "input": "x", "output": "y", "kind": "float32", "scale": 0.5, "size": 1}
_LINES = "".join(f"{key} = {json.dumps(value)}\n" for key, value in _SETTINGS.items())
_YAML = _LINES.replace(" =", ":") + "a: &a {b: !!int 1}\nmore: {<<: *a}\nshape: [1, '${size}']\nt: 2020-01-02"
_READERS = [
    ("a.json", "json.load(open('a.json'))", json.dumps(_SETTINGS | {"shape": [1, 3], "more": {}})),
    ("a.yaml", "yaml.safe_load(open('a.yaml'))", _YAML),
    ("a.yaml", "omegaconf.OmegaConf.load('a.yaml')", _YAML),
    ("a.toml", "tomllib.load(open('a.toml', 'rb'))", _LINES + "shape = [1, 3]\n[more]\na.b = 2020-01-02"),
    ("a.ini", "ini['a']", "[a]\n" + _LINES.replace('"', "") + "shape = %(size)s"),
    (".env", "os.environ", _LINES + "export shape=${size}"),
    (".env", "dotenv.dotenv_values()", _LINES),
]
_TOKENIZING = """
import tokenizers, transformers
session = ort.InferenceSession("text.onnx")
tokenizer = transformers.AutoTokenizer.from_pretrained(".")
session.run(None, dict(tokenizer("a", truncation=True, return_tensors="np")))
ids = np.array([tokenizers.Tokenizer.from_file("tokenizer.json").encode("a").ids])
session.run(None, {"ids": ids, "mask": ids})
"""
_TOKENIZER = {
    "tokenizer.json": """{"model": {"vocab": {"a": 0}}, "added_tokens": [{"content": "b", "id": 1}],
        "padding": {"strategy": {"Fixed": 4}}, "truncation": {"max_length": 4}}""",
    "tokenizer_config.json": '{"model_input_names": ["ids", "mask"], "model_max_length": 5}',
}


def _with_models(files):
    """A case names a usual model in its code, or gives that name as a file's content."""
    everything = "".join(files.values())
    bundle = {name: name for name in MODELS if name in everything} | files
    for name, content in bundle.items():
        if name.endswith(".onnx"):
            text = MODELS.get(content.strip().removesuffix(".onnx") + ".onnx", content)
            bundle[name] = proto_of(text).SerializeToString()
    return pack(bundle)


def _javascript_cases():
    return [*javascript.WORKING.values(), *(javascript.half(title, True) for title in javascript.PAIRS)]


@cache
def javascript_projects():
    cases = _javascript_cases()
    scripts = [files["main.mjs"] for files in cases if "main.mjs" in files][::3]
    pages = zip(scripts, cycle(_PAGES.items()))
    return [*map(_with_models, cases + [{name: page.replace("CODE", code)} for code, (name, page) in pages])]


@cache
def triton_repositories():
    cases = (files for _, files in read_cases(_TESTS / "callers/triton/cases.md"))
    return [
        _with_models({name.replace("main.py", "net/config.pbtxt"): text for name, text in files.items()})
        for files in cases
    ]


@cache
def unparsed_sources():
    codes = [text for text in strings_in(_TESTS / "callers/test_unparsed.py") if "onnx" in text]
    return [
        _with_models({name: f'{code}\nrun("x", "y");  // onnx-lsp: model=rows.onnx\n'})
        for code, name in product(codes, ("src/a.cpp", "a.rs"))
    ]


@cache
def projects_with_data():
    paths = sorted([*_TESTS.glob("callers/cases/*.md"), *_TESTS.glob("callers/*.md")])
    cases = [files for path in paths for _, files in read_cases(path)]
    cases += [
        {name: data, "main.py": _READING.format(code), "rows.onnx": "rows"} for name, code, data in _READERS
    ]
    cases.append(_TOKENIZER | {"main.py": _TOKENIZING})
    cases = [{n: f"{IMPORTS}\n" * n.endswith(".py") + text for n, text in files.items()} for files in cases]
    cases += _javascript_cases()
    return [_with_models(files) for files in cases if any(re.search(DATA_FILE, name) for name in files)]


@cache
def requirements():
    texts = [text for text in strings_in(_TESTS / "base/test_environment.py") if re.search("[=<~:]", text)]
    lock = '[[package]]\nname = "numpy"\nversion = "1.26.4"'
    bundles = [{"uv.lock": lock}, {"Pipfile.lock": '{"default": {"numpy": {"version": "==1.26.4"}}}'}]
    for text in texts:
        if text.startswith("["):
            bundles.append({"uv.lock" if text.startswith("[[") else "pyproject.toml": text})
        elif text.startswith("dependencies:"):
            bundles.append({"environment.yml": text})
        else:
            bundles.append({"requirements.txt": f"-r more.txt\n{text}", "more.txt": "numpy<2"})
    return [*map(pack, bundles)]


@cache
def array_files():
    arrays = [np.ones((1, 3), kind) for kind in ("f4", ">f8", "?", "c8", "U2", "S2", "M8[s]", "i2,f4")]
    arrays += [np.float32(1), np.ones((0, 3), "f4"), np.ones((2, 3), "f4", order="F")]
    bundles = []
    for array in arrays:
        np.save(saved := io.BytesIO(), array)
        bundles.append({"feed.npy": saved.getvalue()})
        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA):
            with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
                archive.writestr(zipfile.ZipInfo("x.npy"), saved.getvalue(), method)
            bundles.append({"feed.npz": packed.getvalue()})
    for array in (np.ones((1, 3), kind) for kind in ("f4", "f2", "i8", "?", "U1")):
        protos = numpy_helper.from_array(array, "x"), numpy_helper.from_list([array], "x")
        protos += (numpy_helper.from_optional(array, "x"),)
        bundles += [{"data/input_0.pb": proto.SerializeToString()} for proto in protos]
    return [*map(pack, bundles)]


@cache
def edit_commands():
    edits = [
        "--rename X=new",
        "--rename X=Y --rename Y=X",
        "--rename batch=n --dim n=2",
        "--dim batch=1 --dim seq=4\n        ",
        "--shape X=n,3",
        "--shape X=[batch,...]",
        "--shape X=?,3,2*h,8",
        "--dtype X=uint8 --dtype Y=float16\n        ",
        "--add-output masked --drop-output Y",
        "--add-output X --strip-metadata",
    ]
    graphs = {name: proto_of(text).graph for name, text in MODELS.items()}
    return [
        _with_models({"net.onnx": name, "flags": re.sub("X|Y", lambda m: ports[m[0] == "Y"], edit)})  # noqa: B023
        for name, graph in graphs.items()
        for ports in [(graph.input[0].name, graph.output[0].name)]
        for edit in edits
    ]
