from lsp_server.document.configuration import all_rule_pages
from tests.support.terminal import run


def test_lists_the_rules_of_models_and_of_code():
    names = [line.split()[0] for line in run("rule").stdout.splitlines()]
    assert names == list(all_rule_pages())
    assert {"shape-mismatch", "dead-node", "model-has-errors"} <= set(names)


def test_explains_a_rule():
    assert run("rule", "graph-cycle").stdout.startswith(
        "# graph-cycle\n\nDefault severity: error\n\nNodes depend"
    )
    (page,) = run("rule", "graph-cycle", "--format", "json").json["rules"]
    assert page == all_rule_pages()["graph-cycle"]._asdict()


def test_a_misspelt_name():
    assert run("rule", "dead_node") == (
        2,
        "",
        "onnx-lsp: There is no rule 'dead_node'. Did you mean 'dead-node'?\n",
    )
