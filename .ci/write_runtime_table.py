"""Writes the table of what each release of onnxruntime can run: python .ci/write_runtime_table.py [FOLDER]

pip installs the releases into FOLDER, where the next run finds them, or else into a temporary folder. Each
is questioned in a process of its own.

The table holds facts only: versions, the signatures of the operators that onnxruntime adds to ONNX's, and the
types of its CPU kernels. A fact is stored once, as [first, last, fact], with the places in "releases" between
which it holds. lsp_server/operators/target.py reads it.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import onnx
import onnxruntime
from onnx import TensorProto, helper
from onnxruntime.capi import _pybind_state as runtime

TABLE = Path(__file__).parent.parent / "lsp_server" / "operators" / "onnxruntime.json"
# The last patch of each minor release.
RELEASES = """1.16.3 1.17.3 1.18.1 1.19.2 1.20.1 1.21.1 1.22.1 1.23.2 1.24.4 1.25.1 1.26.0 1.27.0 1.28.0
1.29.0 1.30.0 1.31.1 1.32.0"""
ONNX_DOMAINS = ("", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.training", "ai.onnx.preview.training")
NO_LAST_VERSION = 2**31 - 1


def refusal(node, opsets, ir_version=8):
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
    """Each kernel as its first and last version and the types that it takes for each type parameter."""
    kernels = defaultdict(list)
    for kernel in runtime.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider":
            first, last = kernel.version_range
            types = {name: " ".join(sorted(listed)) for name, listed in kernel.type_constraints.items()}
            # A kernel without a last version serves its first version alone.
            last = first if last == NO_LAST_VERSION else last
            kernels[f"{kernel.domain}:{kernel.op_name}"].append([first, last, types])
    return kernels


def installed_facts():
    """Lists of facts, by section and key."""
    schemas = [
        schema
        for schema in runtime.get_all_operator_schema()
        if not schema.domain.startswith("com.ms.internal")
    ]
    ir_version, opsets = versions(sorted({*ONNX_DOMAINS, *(schema.domain for schema in schemas)}))
    return {
        "versions": {"ir": [ir_version]},
        "opsets": {domain: [newest] for domain, newest in opsets.items()},
        "absent": {operator: [True] for operator in absent_operators(schemas)},
        "kernels": cpu_kernels(),
        "operators": extra_operators(schemas),
    }


def installed_in(folder, *arguments):
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "-t", folder, *arguments], check=True)
    return str(folder)


def facts_of(release, folder):
    # Releases before 1.19 need NumPy 1. All are compared with the onnx that we run with.
    paths = [
        installed_in(folder / release, "--no-deps", f"onnxruntime=={release}"),
        installed_in(folder / "common", f"onnx=={onnx.__version__}", "numpy<2"),
    ]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    return json.loads(subprocess.check_output([sys.executable, "-S", __file__, "--facts"], env=environment))


def table_text(facts_by_release):
    spans = defaultdict(lambda: defaultdict(list))
    for place, sections in enumerate(facts_by_release.values()):
        for section, entries in sections.items():
            for key, facts in entries.items():
                for fact in sorted({json.dumps(fact, sort_keys=True) for fact in facts}):
                    known, fact = spans[section][key], json.loads(fact)
                    if going_on := next((span for span in known if span[1:] == [place - 1, fact]), None):
                        going_on[1] = place
                    else:
                        known.append([place, place, fact])
    type_sets = {}
    for _, kernels in sorted(spans["kernels"].items()):
        for _, _, (_, _, types) in kernels:
            types |= {name: str(type_sets.setdefault(each, len(type_sets))) for name, each in types.items()}
    spans["type_sets"] = {str(index): listed for listed, index in type_sets.items()}

    # One key to a line keeps the file small and its changes readable.
    def text_of(entries):
        lines = (f'"{key}":{json.dumps(entries[key], separators=(",", ":"))}' for key in sorted(entries))
        return "{\n" + ",\n".join(lines) + "\n}"

    parts = [f'"{section}":{text_of(entries)}' for section, entries in spans.items()]
    return "{\n" + ",\n".join([f'"releases":{json.dumps(list(facts_by_release))}', *parts]) + "\n}\n"


def main(arguments):
    if arguments == ["--facts"]:
        onnxruntime.set_default_logger_severity(4)
        print(json.dumps(installed_facts()))
        return
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(arguments[0] if arguments else temporary)
        facts = {release: facts_of(release, folder) for release in RELEASES.split()}
    TABLE.write_text(table_text(facts), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
