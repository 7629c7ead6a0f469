"""A local function that is named like an operator. onnxruntime is the oracle."""

import numpy as np
import onnxruntime
import pytest

from lsp_server.operations.rewriting import rewrite
from tests.rules.oracle import load, verdicts
from tests.support.cases import check_case
from tests.support.models import proto_of

CASE = """<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
net (float[4] x) => (float[4] y)
{{
  h = {operator} (x)  # shape: float32[4]
  y = Add (h, x)
}}
<domain: "{domain}", opset_import: ["" : 18, "com.microsoft" : 1]>
{name} (a) => (b)  # info: unused-function
{{
  b = Concat <axis = 0> (a, a)
}}
"""
OPERATORS = ["Relu", "Mish", "com.microsoft.Gelu"]


def shadowed(operator):
    domain, _, name = operator.rpartition(".")
    return check_case(CASE.format(operator=operator, domain=domain, name=name))


def result_of(document):
    session = onnxruntime.InferenceSession(document.model.proto.SerializeToString())
    return session.run(None, {"x": np.arange(4, dtype=np.float32)})[0]


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_operator_is_called_and_lowering_keeps_its_result(operator):
    document = shadowed(operator)
    lowered = rewrite(document, ["lower"]).after
    np.testing.assert_allclose(result_of(lowered), result_of(document), rtol=1e-5)


def test_a_cycle_of_names_stops_the_model_from_loading_all_the_same():
    source = CASE.format(operator="Relu", domain="", name="Relu").replace(
        "Concat <axis = 0> (a, a)", "Relu (a)"
    )
    document = check_case(
        source.replace("info: unused-function", "error: recursive-function"), disregard={"unused-function"}
    )
    assert load(document.model.proto) is None


@pytest.mark.parametrize("name", ["Affine", "ImageScaler", "ATen", "Scale", "Negate", "Upsample", "Gelu"])
def test_a_function_in_the_default_domain_runs_only_under_a_name_that_was_experimental(name):
    proto = proto_of(f"""<ir_version: 10, opset_import: ["" : 18]>
    net (float[4] x) => (float[4] y) {{ y = {name} (x) }}
    <domain: "", opset_import: ["" : 18]>
    {name} (a) => (b) {{ b = Neg (a) }}""")
    assert verdicts(proto) == ([] if load(proto) else [("error", "unknown-operator")])
