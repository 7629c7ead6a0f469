"""Writes the table of what the installed onnxruntime can run: python .ci/write_runtime_table.py

The table holds facts only: versions, the signatures of the operators that onnxruntime adds to ONNX's, and the
types of its CPU kernels. lsp_server/operators/target.py reads it.
"""

import json
import re
from collections import defaultdict
from pathlib import Path

import onnx
import onnxruntime
from onnx import TensorProto, helper
from onnxruntime.capi import _pybind_state as runtime

TABLE = Path(__file__).parent.parent / "lsp_server" / "operators" / "onnxruntime.json"
ONNX_DOMAINS = ("", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.training", "ai.onnx.preview.training")
NO_LAST_VERSION = 2**31 - 1


def refusal(node, opsets, ir_version=10):
    """What onnxruntime says against a model of one node."""
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in node.input]
    graph = helper.make_graph(
        [node], "probe", inputs, [onnx.ValueInfoProto(name=name) for name in node.output]
    )
    imports = [helper.make_opsetid(*entry) for entry in ({"": 18} | opsets).items()]
    model = helper.make_model(graph, opset_imports=imports, ir_version=ir_version)
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    except Exception as error:  # noqa: BLE001
        return str(error)
    return ""


def versions(domains):
    """onnxruntime names its newest versions only when it refuses newer ones."""
    node = helper.make_node("Relu", ["x"], ["y"])
    newest_ir = re.search(r"max supported IR version: (\d+)", refusal(node, {}, 10_000))
    newest = {domain: re.search(r"till opset (\d+)", refusal(node, {domain: 10_000})) for domain in domains}
    return int(newest_ir[1]), {domain: int(match[1]) for domain, match in newest.items() if match}


def takes_any_attribute(schema):
    inputs = [f"x{index}" for index in range(schema.min_input)]
    outputs = [f"y{index}" for index in range(max(1, schema.min_output))]
    node = helper.make_node(schema.name, inputs, outputs, domain=schema.domain, made_up=1)
    return "Unrecognized attribute" not in refusal(node, {schema.domain: schema.since_version})


def signature(schema):
    def parameters(formals):
        return [[formal.name, formal.typeStr, formal.option.name.lower()] for formal in formals]

    return {
        "since": schema.since_version,
        "deprecated": schema.deprecated,
        "inputs": parameters(schema.inputs),
        "outputs": parameters(schema.outputs),
        "input_counts": [schema.min_input, schema.max_input],
        "output_counts": [schema.min_output, schema.max_output],
        "attributes": {name: int(entry.type) for name, entry in sorted(schema.attributes.items())},
        "required": sorted(name for name, entry in schema.attributes.items() if entry.required),
        "takes_any_attribute": not schema.deprecated and takes_any_attribute(schema),
    }


def extra_operators(schemas):
    """The operators that ONNX lacks, and those that onnxruntime keeps although ONNX withdrew them."""
    standard = {
        (schema.domain, schema.name, schema.since_version, schema.deprecated)
        for schema in onnx.defs.get_all_schemas_with_history()
    }
    operators = defaultdict(list)
    for schema in sorted(schemas, key=lambda schema: (schema.domain, schema.name, schema.since_version)):
        if (schema.domain, schema.name, schema.since_version, schema.deprecated) not in standard:
            operators[f"{schema.domain}:{schema.name}"].append(signature(schema))
    return operators


def absent_operators(schemas):
    """ONNX's operators that onnxruntime does not know at any opset."""
    standard = {f"{schema.domain}:{schema.name}" for schema in onnx.defs.get_all_schemas()}
    return sorted(standard - {f"{schema.domain}:{schema.name}" for schema in schemas})


def cpu_kernels():
    """Each kernel as its first and last version and, for each type parameter, an index into the type sets."""
    type_sets, kernels = {}, defaultdict(list)
    found = [
        (
            f"{kernel.domain}:{kernel.op_name}",
            kernel.version_range,
            sorted((name, " ".join(sorted(types))) for name, types in kernel.type_constraints.items()),
        )
        for kernel in runtime.get_all_opkernel_def()
        if kernel.provider == "CPUExecutionProvider"
    ]
    for operator, (first, last), constraints in sorted(found):
        types = {name: str(type_sets.setdefault(listed, len(type_sets))) for name, listed in constraints}
        # A kernel without a last version serves its first version alone.
        kernels[operator].append([first, first if last == NO_LAST_VERSION else last, types])
    return {str(index): listed for listed, index in type_sets.items()}, kernels


def table_text():
    schemas = [
        schema
        for schema in runtime.get_all_operator_schema()
        if not schema.domain.startswith("com.ms.internal")
    ]
    ir_version, opsets = versions(sorted({*ONNX_DOMAINS, *(schema.domain for schema in schemas)}))
    type_sets, kernels = cpu_kernels()
    sections = {
        "versions": {"onnxruntime": onnxruntime.__version__, "ir": ir_version, "opsets": opsets},
        "absent": {"operators": absent_operators(schemas)},
        "type_sets": type_sets,
        "kernels": kernels,
        "operators": extra_operators(schemas),
    }

    # One entry to a line keeps the file small and its changes readable.
    def section(entries):
        lines = (f'"{key}":{json.dumps(value, separators=(",", ":"))}' for key, value in entries.items())
        return "{\n" + ",\n".join(lines) + "\n}"

    return "{\n" + ",\n".join(f'"{name}":{section(entries)}' for name, entries in sections.items()) + "\n}\n"


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    TABLE.write_text(table_text(), encoding="utf-8", newline="\n")
