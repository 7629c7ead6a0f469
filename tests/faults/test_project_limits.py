"""No file around a model, however large, deep or repetitive, makes `check` hang or run out of memory."""

import os
import sys

import pytest

from tests.callers.javascript.sources import OPEN
from tests.callers.projects import MODELS
from tests.faults.capped import run_capped
from tests.protocol.samples import BROKEN, export, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory, and files with holes")

SCRIPT = OPEN + "await session.run({});\n"
PAGE = f"<script>{SCRIPT}</script>"
CONFIG = 'backend: "onnxruntime"\n'
HUGE = 3 << 30
FOUND = "[missing-input]"


def doubling(line):
    return "a0: &a0 {k: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {line}\n".replace("@", f"*a{n}") for n in range(60)
    )


def outputs(folder, projects):
    """What `check` says of each project. A number stands for a file of that size."""
    for number, files in enumerate(projects):
        export(folder / f"{number}/rows.onnx", MODELS["rows.onnx"])
        export(folder / f"{number}/net/1/model.onnx", MODELS["rows.onnx"])
        for name, content in files.items():
            path = write(folder / str(number) / name, "" if isinstance(content, int) else content)
            if isinstance(content, int):
                os.truncate(path, content)
    results = run_capped(folder, [f"check {number}" for number in range(len(projects))])
    return [result.stdout for result in results]


def test_sources_past_a_limit_get_a_message(tmp_path):
    cases = [
        ("a.js", SCRIPT + "a=1\n" * 100_000, "more than 300,000 characters of code"),
        ("a.js", SCRIPT + "session" + ".run()\n" * 40_000, "nested more than 1,000 levels"),
        ("a.js", SCRIPT + "(\n" * 900 + "a.throws,\n" * 20_000 + "1" + ")\n" * 900, FOUND),
        ("a.js", SCRIPT + 'let a = ["b"], s = "c";\n' + "a = [...a, ...a]; s += s;\n" * 60, FOUND),
        ("a.js", SCRIPT + "session.run({});\n" * 5000, "5,001 model calls"),
        ("a.js", SCRIPT + "a=1\n" * 1_100_000, "larger than 4.0 MiB"),
        ("a.html", f"<img src='{'a' * 5_000_000}'>{PAGE}", "larger than 4.0 MiB"),
        ("a.js", SCRIPT + "a=1;" * 1_100_000, "No problems"),
        ("a.bundle.js", SCRIPT + "a=1\n" * 1_100_000, "No problems"),
        ("a.js", HUGE, "No problems"),
        ("net/config.pbtxt", CONFIG + "#\n" * 2_200_000, "larger than 4.0 MiB"),
        ("a.html", PAGE + "<script>a</script>\n" * 100_000, "more than 200 scripts"),
        ("a.vue", PAGE + '<script a="<' * 100_000, FOUND),
        ("net/config.pbtxt", CONFIG + "dims: [" + "1," * 1_000_000, "more than 100,000 characters"),
        ("net/config.pbtxt", CONFIG + 'input{name:"a"}' * 6000, "more than 1,000 inputs and outputs"),
        ("net/config.pbtxt", CONFIG + "name: " + '"\\' * 49_000, "This string is not closed"),
        ("net/config.pbtxt", CONFIG + "parameters{}" * 8000 + "# $a", "No problems"),
        ("net/config.pbtxt", CONFIG + "a {" * 30_000, "[invalid-triton-config]"),
    ]
    said = outputs(tmp_path, [{name: content} for name, content, _ in cases])
    for output, (_, _, part) in zip(said, cases, strict=True):
        assert part in output


def test_a_source_that_is_not_parsed_may_repeat_anything(tmp_path):
    export(tmp_path / "rows.onnx", BROKEN)
    quotes = '"' * 1_000_000 + "a" + ('"' * 999_999 + "a") * 2
    write(tmp_path / "a.cpp", f'"rows.onnx";{quotes}')
    write(tmp_path / "b.cpp", '"rows.onnx";' * 200 + '"x",' * 100_000)
    for result in run_capped(tmp_path, ["check a.cpp", "check b.cpp"]):
        assert "[model-has-errors]" in result.stdout


def test_cycles_of_imports_end(tmp_path):
    files = {
        f"m{n}.mjs": f'export * from "./m{(n + 1) % 200}.mjs"; export * from "./a.mjs"' for n in range(200)
    }
    files["a.mjs"] = f'import {{ b }} from "./m0.mjs"; export {{ b }};\n{SCRIPT}session.run(b)'
    assert FOUND in outputs(tmp_path, [files])[0]


def test_data_past_a_limit_is_not_known(tmp_path):
    readers = {
        "a.yaml": "c = yaml.safe_load(open('a.yaml'))",
        "a.json": "c = json.load(open('a.json'))",
        "a.toml": "c = tomllib.load(open('a.toml', 'rb'))",
        "a.ini": "p = configparser.ConfigParser(); p.read('a.ini'); c = p['a']",
        ".env": "dotenv.load_dotenv(); c = os.environ",
    }
    start = "import configparser, dotenv, json, onnxruntime, os, tomllib, yaml\n"
    end = "\nonnxruntime.InferenceSession('rows.onnx').run([c['name']], {})"
    cases = [
        ("a.yaml", "name: z\n", doubling("[@, @]")),
        ("a.yaml", "name: z\n", doubling("{<<: [@, @]}")),
        ("a.yaml", "name: z\n", "a: &a [*a]"),
        ("a.yaml", "name: z\n", "a: " + "[" * 2000),
        ("a.yaml", "name: z\n", "a: 1" + ":59" * 400 + ".5"),
        ("a.toml", "name = 'z'\n", "a." * 32_000 + "a = 1"),
        ("a.ini", "[a]\nname = z\nk0 = x\n", "".join(f"k{n + 1} = {f'%(k{n})s' * 30}\n" for n in range(9))),
        (".env", "name=z\n", "a=b" + " " * 60_000 + "c"),
    ]
    pairs = [(name, content) for name, plain, more in cases for content in (plain, plain + more)]
    pairs += [("a.json", '{"name": "z"}'), ("a.json", HUGE)]
    said = outputs(tmp_path, [{"a.py": start + readers[name] + end, name: data} for name, data in pairs])
    assert ["[unknown-output]" in output for output in said] == [True, False] * (len(pairs) // 2)
    assert all(FOUND in output for output in said)


def test_requirements_past_a_limit_get_a_message(tmp_path):
    cases = [
        ("environment.yml", "dependencies:\n" + "- a\n" * 1_000_000, "is larger than 32.0 KiB"),
        ("requirements.txt", "".join(f"numpy!=1.{n}\n" for n in range(50_000)), "100 bounds on numpy"),
        ("net/requirements.txt", "".join(f"-r {n}\n" for n in range(100_000)), "more than 100 files"),
        ("uv.lock", HUGE, "'uv.lock' is larger than 16.0 MiB"),
    ]
    said = outputs(tmp_path, [{name: content} for name, content, _ in cases])
    for output, (_, _, part) in zip(said, cases, strict=True):
        assert part in output
        assert output.count("[limit-exceeded]") == 1


def test_damaged_requirements_name_no_version(tmp_path):
    projects = [
        {"environment.yml": doubling("{<<: [@, @]}")},
        {"requirements.txt": "numpy<2;" + "(" * 5000},
        {"uv.lock": "a." * 100_000 + "a = 1"},
    ]
    assert set(outputs(tmp_path, projects)) == {"No problems in 2 models.\n"}
