from lsp_server.base.text import join_cells
from lsp_server.callers.python import analyse_source
from tests.callers.projects import MODELS
from tests.support.cases import assert_diagnostics

OPENING = 'import numpy as np, onnxruntime as ort\nsession = ort.InferenceSession("rows.onnx")'


def check_cells(project, *cells):
    project.write("rows.onnx", MODELS["rows.onnx"])
    text = join_cells(project.root / "demo.ipynb", [(at, cell, None) for at, cell in enumerate(cells, 1)])
    assert_diagnostics(text, analyse_source(text, project).diagnostics)


def test_values_pass_between_cells_and_around_magics(project):
    check_cells(
        project,
        "%pip install onnxruntime (quietly\n!echo it's done",
        OPENING,
        "session.run?\n\nx = np.ones((1, 3))",
        "for _ in range(2):\n    !ls\n    %env A=1",
        'session.run(None, {"x": x})  # error: wrong-input-dtype "on line 3 of cell 3"',
    )


def test_timed_code_is_checked_and_other_languages_are_not(project):
    check_cells(
        project,
        OPENING,
        "%timeit -n 10 session.run(None, {})  # error: missing-input",
        "%%time\nsession.run(None, {})  # error: missing-input",
        "%%writefile other.py\nsession.run(None, {})",
        "%%bash\nsession=1\nif [ -f x ]; then echo 'a; fi",
        "session.run(None, {})  # error: missing-input",
    )


def test_a_shell_command_rebinds_its_target(project):
    check_cells(project, OPENING, "x = np.ones(3)", "x = !cat rows.txt", 'session.run(None, {"x": x})')


def test_a_changed_folder_leaves_paths_open(project):
    check_cells(project, "%cd elsewhere", OPENING, "session.run(None, {})  # warning: missing-input")


def test_a_model_that_a_shell_command_fetches_is_not_missing(project):
    check_cells(project, "!wget $URL", OPENING.replace("rows", "fetched"))


def test_a_cell_that_stops_or_does_not_parse_spares_the_next(project):
    check_cells(
        project, OPENING, "raise SystemExit", "print((1, 2", "session.run(None, {})  # error: missing-input"
    )


def test_what_timeit_assigns_is_gone_afterwards(project):
    check_cells(
        project,
        OPENING + "\nx = np.ones((1, 3), np.float32)",
        "%timeit x = np.ones(3)",
        '%%timeit\nx = np.ones((1, 3))\nsession.run(None, {"x": x})  # error: wrong-input-dtype',
        'session.run(None, {"x": x})',
        '%time x = np.ones((1, 3))\nsession.run(None, {"x": x})  # error: wrong-input-dtype',
    )


def test_a_script_that_is_run_may_rebind_any_variable(project):
    check_cells(project, OPENING, "x = np.ones(3)", "%run prepare.py", 'session.run(None, {"x": x})')
