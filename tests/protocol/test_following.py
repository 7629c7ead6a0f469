"""Which callers follow the rename of an input, and which are left alone and listed."""

import json
import re
from functools import partial

import pytest

from lsp_server.base.diagnostics import edited_text
from lsp_server.ide.repair.edit_ids import model_edit_id
from lsp_server.ide.repair.model_edits import ModelEdit
from lsp_server.ide.repair.review import plan_change
from lsp_server.workspace.callers import find_callers
from tests.protocol.rig import Rig
from tests.protocol.samples import GOOD, export, write

START = 'import onnxruntime as ort\nsession = ort.InferenceSession("net.onnx")\n'
OTHER = START.replace("net.onnx", "other.onnx")
CONFIG = """backend: "onnxruntime"
input { name: "x" data_type: TYPE_FP32 dims: [-1, 3] }
output { name: "y" data_type: TYPE_FP32 dims: [-1, 1] }
"""
RUN = 'session.run(None, {"x": a})\n'
HELPER = f"def infer(session, a):\n    return {RUN}"
# «» marks what follows. The other files must stay, and `left` has a part of each reason that is listed.
CALLERS = {
    "quotes": ({"a.py": START + "session.run(None, {'«x»': a, **b})"}, []),
    "keyword": ({"a.py": START + "session.run(None, dict(«x»=a))"}, []),
    "built up": ({"a.py": START + 'feed = {}\nfeed["«x»"] = a\nsession.run(None, feed)'}, []),
    "bound": ({"a.py": START + 'b = session.io_binding()\nb.bind_cpu_input("«x»", a)\n'}, []),
    "asked for": ({"a.py": START + "session.run(None, {session.get_inputs()[0].name: a})"}, []),
    "constant": (
        {
            "names.py": 'KEY = "«x»"  # KEY',
            "a.py": f"from names import KEY\n{START}session.run(None, {{KEY: a}})",
        },
        [],
    ),
    "helper": ({"h.py": HELPER.replace("x", "«x»"), "a.py": f"import h\n{START}h.infer(session, 1)"}, []),
    "another model's": ({"a.py": START + RUN.replace("x", "«x»"), "b.py": OTHER + RUN}, []),
    "either model": (
        {"a.py": START.replace('"net.onnx"', '"other.onnx" if c else "net.onnx"') + RUN},
        ["also serve 'other.onnx'"],
    ),
    "shared constant": (
        {
            "names.py": 'KEY = "x"',
            "a.py": f"from names import KEY\n{START}session.run(None, {{KEY: a}})",
            "b.py": f"import names\n{OTHER}session.run(None, {{names.KEY: a}})",
        },
        ["also serve 'other.onnx'"],
    ),
    "shared helper": (
        {
            "h.py": HELPER,
            "a.py": f"import h\n{START}h.infer(session, 1)",
            "b.py": f"import h\n{OTHER}h.infer(session, 1)",
        },
        ["also serve 'other.onnx'"],
    ),
    "helper of an unknown model": (
        {"a.py": f'{START}{HELPER}infer(session, 1)\ninfer(ort.InferenceSession("/opt/far.onnx"), 1)'},
        ["model is not known"],
    ),
    "constant with another job": (
        {
            "names.py": 'KEY = "x"',
            "a.py": f"from names import KEY\n{START}session.run(None, {{KEY: a}})",
            "table.py": "from names import KEY as COLUMN\nprint(rows[COLUMN])",
        },
        ["also used on line 1 of 'table.py'"],
    ),
    "constant in another name": (
        {"a.py": START + 'KEY = "x"\nsession.run(None, {KEY: a, f"{KEY}_len": b})'},
        ["also used on line 4"],
    ),
    "list of names": (
        {"a.py": START + 'KEYS = ["«x»", "z"]\nsession.run(None, {KEYS[0]: a, KEYS[1]: b})'},
        [],
    ),
    "feed that other code takes": (
        {
            "a.py": f"{START}def eager(batch):\n    return net(**batch)\n"
            'feed = {"«x»": a}\neager(feed)\nsession.run(None, feed)'
        },
        ["gets the feed too"],
    ),
    "feed that a function makes for two": (
        {
            "a.py": f'{START}def make():\n    return {{"«x»": a}}\n'
            "net(**make())\nbatch = make()\nsave(batch)\nfeed = make()\nsession.run(None, feed)"
        },
        ["gets the feed too"] * 2,
    ),
    "feed on its way to the run": (
        {"a.py": START + 'def go(f):\n    session.run(None, f)\nfeed = {"«x»": a}\nprint(feed)\ngo(feed)'},
        [],
    ),
    "importer of a caller": (
        {
            "a.py": f"{START}SHAPES = {{port.name: port.shape for port in session.get_inputs()}}\n"
            "session.run(None, {session.get_inputs()[0].name: a})",
            "b.py": 'from a import SHAPES\nprint(SHAPES["x"])',
            "c.py": 'print(point["x"])',
        },
        ["may mean"],
    ),
    "profile": ({"a.py": START + 'OPTIONS = {"trt_profile_min_shapes": "z:1,x:1x3"}'}, ["may mean"]),
    "key that is read": (
        {"a.py": START + 'feed = {"x": a}\nplot(feed["x"])\nsession.run(None, feed)'},
        ["also used on line 4", "may mean the tensor"],
    ),
    "loop": ({"a.py": START + 'session.run(None, {k: rows[k] for k in ["x"]})'}, ["may use it for more"]),
    "key of a table": (
        {"a.py": START + 'TYPES = {"x": float}\nsession.run(None, {k: rows[k] for k in TYPES})'},
        ["may use it for more"],
    ),
    "copied feed": ({"a.py": START + 'feed = {"«x»": a}\nsession.run(None, {**feed})'}, []),
    "feed that an importer reads": (
        {
            "feeds.py": 'def make(a):\n    return {"«x»": a}',
            "a.py": f"from feeds import make\n{START}session.run(None, make(1))",
            "plots.py": 'import feeds\nprint(feeds.make(2)["x"])',
        },
        ["may mean"],
    ),
    "line ends": ({"a.py": (START + "# é😀\n" + RUN.replace("x", "«x»")).replace("\n", "\r\n")}, []),
    "settings file": (
        {
            "a.py": f'import json\n{START}session.run(None, {{json.load(open("c.json"))["k"]: a}})',
            "c.json": '{"k": "x"}',
        },
        ["not spelt out"],
    ),
    "unknown feed": ({"a.py": START + "session.run(None, load())"}, ["not known which inputs"]),
    "default path": (
        {"a.py": "import os\n" + START.replace('"net.onnx"', 'os.getenv("M", "net.onnx")') + RUN},
        ["only assumed"],
    ),
    "export": (
        {"e.py": 'import torch\ntorch.onnx.export(m, a, "net.onnx", input_names=["x"])'},
        ["may mean"],
    ),
    "guarded": (
        {"a.py": f"{START}try:\n    {RUN.replace('x', '«x»')}except Exception as error:\n    log(error)"},
        [],
    ),
    "helper of a model that may fail": (
        {
            "a.py": f"{START}{HELPER}infer(session, 1)\n"
            'try:\n    infer(ort.InferenceSession("other.onnx"), 1)\n'
            "except Exception:\n    infer(session, 2)"
        },
        ["also serve 'other.onnx'"],
    ),
    "closed notebook": (
        {"a.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": START + RUN}]})},
        ["while it is open"],
    ),
    "latin-1": ({"a.py": "# coding: latin-1\n" + START + RUN}, ["not in UTF-8"]),
}


JS = """import * as ort from "onnxruntime-node";
const session = await ort.InferenceSession.create("net.onnx");
"""
RESULTS = "const results = await session.run({ x: a });\n"
# The old and the new name, the code with «old|new» for what follows, and the reasons.
SCRIPTS = {
    "key": ("x", "pixels", "await session.run({ «x|pixels»: a });", []),
    "odd key": ("x", "in.1", 'await session.run({ «x|"in.1"»: a });', []),
    "shorthand": ("x", "pixels", "await session.run({ «x|pixels: x» });", []),
    "built up": ("x", "pixels", "const feeds = {};\nfeeds.«x|pixels» = a;\nawait session.run(feeds);", []),
    "constant": ("x", "pixels", 'const KEY = "«x|pixels»";\nawait session.run({ [KEY]: a });', []),
    "busy constant": (
        "x",
        "pixels",
        'const KEY = "x";\nawait session.run({ [KEY]: row[KEY] });',
        ["also used"],
    ),
    "property": ("y", "score", RESULTS + "show(results.«y|score».data, results['«y|score»']);", []),
    "odd property": ("y", "out.1", RESULTS + 'show(results«.y|["out.1"]».data);', []),
    "pattern": ("y", "score", 'const { «y|score: y» } = await session.run({ x: a }, ["«y|score»"]);', []),
    "result by constant": ("y", "score", f'const OUT = "«y|score»";\n{RESULTS}show(results[OUT]);', []),
    "constant in another name": (
        "x",
        "pixels",
        'const KEY = "x";\nawait session.run({ [KEY]: a, [`${KEY}_len`]: b });',
        ["also used"],
    ),
    "feed that other code takes": (
        "x",
        "pixels",
        "const feeds = { «x|pixels»: a };\nconsole.log(feeds);\neager(feeds);\nawait session.run(feeds);",
        ["gets the feed too"],
    ),
    "pattern out of sight": ("y", "score", RESULTS + "const { y } = unknown(results);", ["may mean"]),
    "other object": (
        "y",
        "score",
        "const r = c ? { y: 0 } : await session.run({ x: a });\nshow(r.«y|score», this.y, y);",
        ["may mean"],
    ),
    "out of sight": ("y", "score", RESULTS + "show(unknown(results).y);", ["may mean"]),
}


@pytest.mark.parametrize(("old", "new", "code", "left"), SCRIPTS.values(), ids=SCRIPTS)
def test_javascript_follows(folder, old, new, code, left):
    before, after = (JS + re.sub(r"«(.*?)\|(.*?)»", side, code) for side in (r"\1", r"\2"))
    script = write(folder / "run.mjs", before)
    changed, reasons = followed(folder, export(folder / "net.onnx", GOOD), old, new)
    assert changed.get(script, before) == after, reasons
    assert_listed(reasons, left)


def plain(content, name="x"):
    return content.replace("«x»", name)


def followed(folder, model, old, new):
    """What each file that changes would say, and the reasons for what is left alone."""
    rig = Rig(folder)
    rig.wait()
    document, find = rig.workspace.models.load(model), partial(find_callers, rig.workspace, model)
    edits, left_alone = plan_change(
        document, model_edit_id(document, ModelEdit("rename", old, new)), find
    ).callers
    return {text.path: edited_text(text, own).content for text, own in edits.items()}, [
        why for _, why in left_alone
    ]


def assert_listed(reasons, parts):
    assert len(reasons) == len(parts), reasons
    assert all(part in reason for part, reason in zip(parts, reasons, strict=True)), reasons


def assert_follows(folder, model, files, left):
    for name, content in files.items():
        write(folder / name, plain(content))
    changed, reasons = followed(folder, model, "x", "pixels")
    assert changed == {folder / name: plain(code, "pixels") for name, code in files.items() if "«" in code}, (
        reasons
    )
    assert_listed(reasons, left)


@pytest.mark.parametrize(("files", "left"), CALLERS.values(), ids=CALLERS)
def test_callers_follow_or_are_listed(folder, files, left):
    model = export(folder / "net.onnx", GOOD)
    export(folder / "other.onnx", GOOD)
    assert_follows(folder, model, files, left)


@pytest.mark.parametrize("has_versions", [False, True])
def test_a_triton_config_follows_its_only_version(folder, has_versions):
    model, config = export(folder / "net/1/model.onnx", GOOD), CONFIG.replace('"x"', '"«x»"')
    step = 'step { model_name: "net" model_version: -1 input_map { key: "«x»" value: "in" } }'
    ensemble = f'platform: "ensemble"\nensemble_scheduling {{ {step} }}'
    files = {"net/config.pbtxt": config + "version_policy { all {} }", "all/config.pbtxt": ensemble}
    if has_versions:
        export(folder / "net/2/model.onnx", GOOD)
        files = {name: plain(content) for name, content in files.items()}
    assert_follows(folder, model, files, ["also serve '2/model.onnx'"] * 2 * has_versions)


def test_the_clients_of_a_triton_model_are_listed(folder):
    files = {
        "net/config.pbtxt": CONFIG.replace('"x"', '"«x»"'),
        "client.py": 'import tritonclient.http as http\nhttp.InferInput("x", [1, 3], "FP32")',
        "rest.js": 'post("/v2/models/net/infer", { inputs: [{ name: "x" }] });',
        "plot.py": 'label("x")',
    }
    assert_follows(folder, export(folder / "net/1/model.onnx", GOOD), files, ["may mean"] * 2)


def test_a_caller_with_a_link_to_it_is_edited_once(folder):
    files = {"b.py": START + RUN.replace("x", "«x»")}
    (folder / "a.py").symlink_to(folder / "b.py")
    assert_follows(folder, export(folder / "net.onnx", GOOD), files, [])


def test_only_files_with_calls_are_analysed_again(folder):
    caller, model = write(folder / "a.py", START + RUN), export(folder / "net.onnx", GOOD)
    idle = write(folder / "b.py", START + "x = 1")
    rig = Rig(folder)
    rig.wait()

    def analysed():
        callers = find_callers(rig.workspace, model, rig.workspace.models.load(model), "x")
        return {text.path for text in callers.analyses}

    assert analysed() == {caller}
    write(idle, START + RUN)
    assert analysed() == {caller, idle}


def test_the_caller_of_a_link_to_the_model_follows(folder):
    (folder / "latest.onnx").symlink_to(model := export(folder / "net.onnx", GOOD))
    assert_follows(folder, model, {"a.py": START.replace("net", "latest") + RUN.replace("x", "«x»")}, [])
