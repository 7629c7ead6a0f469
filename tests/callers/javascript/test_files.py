"""Which files are followed, and that no text does harm."""

import random
import subprocess
import sys

import pytest

from lsp_server.base.diagnostics import apply_edits
from lsp_server.callers.javascript import checking, machine, program
from lsp_server.callers.javascript.module_index import ModuleIndex
from lsp_server.workspace.indexes import Indexes, Question
from tests.callers.javascript.sources import OPEN, X, check
from tests.callers.javascript.test_cases import PAIRS, half

FAULT = OPEN + X + "await session.run({ z: x });\n"


def rules_of(project, name, code):
    return [d.rule for d in check(project, {name: code})[name].diagnostics]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("app.min.js", FAULT),
        ("node_modules/app/index.js", FAULT),
        ("libs/onnxruntime-web/lib/index.js", FAULT),
        ("index-4f2a.js", FAULT.replace("\n", "") + "a=1;" * 2000),
        ("main.js", f"{FAULT}//# sourceMappingURL=main.js.map"),
    ],
)
def test_what_a_tool_wrote_is_skipped(project, name, code):
    assert rules_of(project, name, code) == []


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("MAIN.JS", FAULT),
        ("é à/main.ts", "\ufeff" + f"// 🙂\n{FAULT}".replace("\n", "\r\n")),
        ("main.js", f"const labels = [{'0, ' * 9000}];\n{FAULT}"),
        ("page.HTML", f"<img src='data:{'A' * 400_000}'><SCRIPT type=module>{FAULT}</SCRIPT>"),
        ("main.js", f"{FAULT}function half( {{ if ("),
    ],
    ids=["suffix", "windows", "labels", "page", "half-typed"],
)
def test_files_as_people_save_them(project, name, code):
    document = check(project, {name: code})[name]
    assert [document.text[d.location.span] for d in document.diagnostics] == ["z"]


def test_code_that_takes_too_long_says_so(project, monkeypatch):
    monkeypatch.setattr(machine, "MOST_STEPS", 10)
    document = check(project, {"main.js": FAULT})["main.js"]
    assert [d.rule for d in document.diagnostics] == ["limit-exceeded"]
    assert [call.gap.reason for call in document.analysis.calls] == [
        "the file takes too many steps to follow"
    ]


@pytest.mark.parametrize(("length", "rules"), [(7, []), (30, ["limit-exceeded"])])
def test_a_feed_that_comes_through_many_handlers_is_not_taken_for_missing(project, length, rules):
    code = "let feed = {}, " + ", ".join(f"k{i} = null" for i in range(length + 1)) + ";\n"
    code += "on(() => session.run(feed));\non(() => { if (k0) feed = k0; });\n"
    code += "".join(f"on(() => {{ k{i} = k{i + 1}; }});\n" for i in range(length))
    assert rules_of(project, "main.js", f"{OPEN}{X}{code}on(() => {{ k{length} = {{ x }}; }});") == rules


def test_a_call_that_is_nested_too_deeply_says_so(project):
    (diagnostic,) = check(project, {"main.js": "{\n" * 95 + FAULT + "}" * 95})["main.js"].diagnostics
    assert "more than 90 levels deep, so it is checked in part" in diagnostic.message


@pytest.mark.parametrize(("key", "rule"), [("first", "unknown-input"), ("second", "limit-exceeded")])
def test_imports_past_the_limit_are_told_of_only_where_they_may_matter(project, monkeypatch, key, rule):
    monkeypatch.setattr(program, "_MOST_MODULES", 1)
    files = {f"{name}.js": f'export const {name} = "z";' for name in ("first", "second")}
    code = 'import { first } from "./first.js"; import { second } from "./second.js"; log(first, second);\n'
    documents = check(project, files | {"main.js": code + FAULT.replace("z:", f"[{key}]:")})
    assert [d.rule for d in documents["main.js"].diagnostics] == [rule]


@pytest.mark.parametrize(("count", "rules"), [(200, []), (201, ["limit-exceeded"])])
def test_mentions_past_the_limit_are_told_of(project, count, rules):
    code = "".join(f'log("net{number}.onnx");\n' for number in range(count))
    assert rules_of(project, "main.js", code) == rules


def test_imported_json_that_is_too_large_is_named(project):
    code = 'import c from "./c.json";\n' + OPEN + X + "await session.run({ [c.key]: x });"
    files = {"c.json": '{"key": "x"}'.ljust(20_001), "main.js": code}
    (call,) = check(project, files)["main.js"].analysis.calls
    assert "'c.json' (over 19.5 KiB) is too large to be read" in call.gap.reason


def helper_with_users(feed, count, extra=""):
    user = 'import { infer } from "./helper.js";\n' + X + "infer({ x });\n" + extra
    helper = f"{OPEN}{X}export function infer(feed) {{ return session.run({feed}); }}"
    return {"helper.js": helper} | {f"use{number}.js": user for number in range(count)}


@pytest.mark.parametrize(
    ("feed", "count", "is_cut"), [("feed", 8, False), ("feed", 9, True), ("{ x }", 9, False)]
)
def test_callers_past_the_limit_are_told_of_where_a_call_depends_on_them(project, feed, count, is_cut):
    (call,) = check(project, helper_with_users(feed, count))["helper.js"].analysis.calls
    assert (call.gap is not None) == is_cut
    assert not is_cut or (call.gap.is_limit and "only the nearest 8" in call.gap.reason)


def test_distant_importers_that_lead_to_no_call_are_not_told_of(project):
    pages = {f"page{number}.js": 'import "./app.js";' for number in range(12)}
    files = helper_with_users("feed", 1) | {"app.js": 'import "./use0.js";'} | pages
    assert [call.gap for call in check(project, files)["helper.js"].analysis.calls] == [None]


def test_callers_that_take_too_long_are_told_of(project, monkeypatch):
    monkeypatch.setattr(machine, "MOST_STEPS", 500)
    (call,) = check(project, helper_with_users("feed", 1, "log(1);\n" * 500))["helper.js"].analysis.calls
    assert "the files that lead to it take too many steps" in call.gap.reason


def test_a_call_that_was_not_tried_with_each_model_says_so(project, monkeypatch):
    code = FAULT.replace('"rows.onnx"', 'small ? "half.onnx" : "rows.onnx"')
    assert rules_of(project, "main.js", code) == ["unknown-input"]
    monkeypatch.setattr(checking, "_MOST_STEPS_OF_RERUNS", 0)
    (call,) = check(project, {"main.js": code})["main.js"].analysis.calls
    assert call.gap.is_limit and "not tried with each of its models" in call.gap.reason


@pytest.mark.parametrize(
    "code",
    [
        "(" * 3000 + "1" + ")" * 3000,
        "[" * 3000 + "]" * 3000,
        "const " + "[" * 3000 + "a" + "]" * 3000 + " = b",
        "a = " + "{ methods: " * 2000 + "{}" + "}" * 2000,
        "a" + " + a" * 5000,
        "if (a) {} else " * 2000 + "{}",
        "function f() { f(); g(); } function g() { f(); } f();",
        "class A extends A { a = new A(); } new A();",
        "const o = { get a() { return this.a; } }; o.a; o.o = o; h(o);",
        "let s = 'ab', n = 9 ** 9 ** 9; while (a) { s += s; s = [s]; n = Promise.resolve(n); }",
        'export * from "./main.js"; import { a } from "./main.js"; export { a }; a();',
    ],
    ids=range(11),
)
def test_deep_and_endless_code(project, code):
    assert rules_of(project, "main.js", f"{FAULT}{code}\n" + "\n" * 500) in (
        ["unknown-input"],
        ["limit-exceeded"],
    )


@pytest.mark.parametrize("seed", range(len(PAIRS)))
def test_half_typed_code_does_no_harm(project, seed):
    chooser, files = random.Random(seed), half(list(PAIRS)[seed], is_wrong=True)
    name, code = list(files.items())[-1]
    for _ in range(8):
        start = chooser.randrange(len(code))
        cut = code[:start] + chooser.choice(["", *'({["`.,']) + code[start + chooser.randrange(12) :]
        for diagnostic in check(project, files | {name: cut})[name].diagnostics:
            assert diagnostic.rule != "internal-error"
            assert all(apply_edits(cut, fix.edits) != cut for fix in diagnostic.fixes)


def test_unrelated_files_are_not_parsed(tmp_path):
    (tmp_path / "app.ts").write_text('import { db } from "./db"; db.run({ id: 1 });')
    code = (
        "import sys; from lsp_server.cli.main import main; main(['check', sys.argv[1]]); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True)
    assert "lsp_server.callers.javascript" in done.stdout
    assert "tree_sitter" not in done.stdout


def test_the_index_follows_changes_to_imports(project):
    helper, main = project.write("lib/index.ts", ""), project.write("main.ts", "")
    indexes = Indexes(lambda _: [helper, main])
    question = Question(project.root, ModuleIndex, ModuleIndex.importers, (helper, project.root))
    assert indexes.answer(question) == ()
    for code, is_new in (('import "./lib";', True), ('import "./lib"; more();', False)):
        generation = indexes.generation
        indexes.refresh([project.write("main.ts", code)])
        assert (indexes.answer(question), indexes.generation != generation) == ((main,), is_new)


@pytest.mark.parametrize(("given", "is_safe"), [("[1, 2, 3]", True), ("bytes", False)])
def test_another_class_is_not_safe_for_what_may_be_a_buffer(project, given, is_safe):
    code = f'{OPEN}await session.run({{ x: new ort.Tensor("float64", new Float64Array({given}), [1, 3]) }});'
    (diagnostic,) = check(project, {"main.js": code})["main.js"].diagnostics
    assert diagnostic.fixes[0].safe == is_safe


def test_a_changed_tsconfig_is_read_again(project):
    indexes, found = Indexes(), []
    for folder in ("old", "newer"):
        project.write(f"{folder}/names.ts", "")
        config = project.write("tsconfig.json", f'{{ "compilerOptions": {{ "baseUrl": "{folder}" }} }}')
        indexes.refresh([config])
        found.append(
            indexes.answer(Question(project.root, ModuleIndex, ModuleIndex.find, (project.root, "names")))
        )
    assert found == [project.root / "old/names.ts", project.root / "newer/names.ts"]
