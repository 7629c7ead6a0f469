"""What onnxruntime's kernels refuse. A node gets a warning exactly if onnxruntime fails on it."""

import pytest

from tests.rules.oracle import runs, verdicts
from tests.support.models import proto_of

IMAGE = "float[1, 2, 4, 4] x"
WEIGHTS = f"{IMAGE}, float[2, 2, 2, 2] w"
STEP = "float[1, 1, 1] x"


def warns_if_it_fails(rule, call, inputs, opset=18, stored="", output="float"):
    proto = proto_of(f"net ({inputs}) => ({output}[] y) {stored} {{ y = {call} }}", opset)
    assert verdicts(proto) == ([] if runs(proto) else [("warning", rule)])


@pytest.mark.parametrize(
    ("call", "values", "inputs", "opset"),
    [
        ("Clip <min = {}, max = 1.0> (x)", [1.0, 2.0], IMAGE, 10),
        ("Conv <auto_pad = {}, dilations = [1, 2]> (x, w)", ['"VALID"', '"SAME_LOWER"'], WEIGHTS, 18),
        ("CumSum <exclusive = {}> (x, axis)", [1, 2], f"{IMAGE}, int64 axis", 18),
        ("LpNormalization <p = {}> (x)", [1, 3], IMAGE, 18),
        ("LRN <size = {}> (x)", [3, 2, -1], IMAGE, 18),
        ("LRN <size = 3, beta = {}> (x)", [0.5, 0.0], IMAGE, 18),
        ("MaxPool <kernel_shape = [2, 2], storage_order = {}> (x)", [1, 2], IMAGE, 18),
        ("Mod <fmod = {}> (x, x)", [1, 2], IMAGE, 18),
        ("RNN <hidden_size = 1, layout = {}> (x, x, x)", [0, 1, 2], STEP, 18),
        ("RNN <{}> (x, x, x)", ["hidden_size = 1", "clip = 1.0"], STEP, 18),
        ("RNN <hidden_size = 1, activations = [{}]> (x, x, x)", ['"Relu"', '"relu"', '"Gelu"'], STEP, 18),
        (
            "GroupNormalization <num_groups = 1, stash_type = {}> (x, s, s)",
            [11, 7],
            f"{IMAGE}, float[2] s",
            21,
        ),
        (
            'Resize <antialias = 1, mode = {}> (x, "", s)',
            ['"linear"', '"nearest"'],
            f"{IMAGE}, float[4] s",
            18,
        ),
        (
            'Resize <exclude_outside = 1, mode = {}> (x, "", s)',
            ['"cubic"', '"linear"'],
            f"{IMAGE}, float[4] s",
            18,
        ),
    ],
)
def test_attributes(call, values, inputs, opset):
    for value in values:
        warns_if_it_fails("unsupported-attribute", call.format(value), inputs, opset)


@pytest.mark.parametrize("mode", ['"nearest"', '"linear"', '"cubic"', '"cubic", antialias = 1'])
@pytest.mark.parametrize(
    "sizes", ["8", "88", "448", "4488", "4884", "4224", "4888", "8488", "44888", "48884"]
)
def test_resizing(mode, sizes):
    inputs = f"float[{', '.join('4' * len(sizes))}] x"
    stored = f"<int64[{len(sizes)}] s = {{{', '.join(sizes)}}}>"
    warns_if_it_fails("unsupported-input", f'Resize <mode = {mode}> (x, "", "", s)', inputs, stored=stored)
    stored = f"<float[{len(sizes)}] s = {{{', '.join(str(int(size) / 4) for size in sizes)}}}>"
    warns_if_it_fails("unsupported-input", f'Resize <mode = {mode}> (x, "", s)', inputs, stored=stored)


@pytest.mark.parametrize("axes", ["-2, -1", "0, 1"])
def test_resizing_some_axes(axes):
    call = f'Resize <mode = "linear", axes = [{axes}]> (x, "", s)'
    warns_if_it_fails("unsupported-input", call, IMAGE, stored="<float[2] s = {2, 2}>")


@pytest.mark.parametrize(
    ("call", "inputs", "opset", "output"),
    [
        ("LRN <size = 3> (x)", STEP, 18, "float"),
        ("GRU <hidden_size = 1> (x, w, w)", "double[1, 1, 1] x, double[1, 3, 1] w", 18, "double"),
        ("Upsample <scales = [1.0, 1.0, 0.5, 0.5]> (x)", IMAGE, 7, "float"),
        ("ConvInteger (x, w, , z)", "uint8[1, 1, 2, 2] x, uint8[2, 1, 1, 1] w, uint8[2] z", 18, "int32"),
        ("ConvInteger (x, w, , z)", "uint8[1, 1, 2, 2] x, uint8[2, 1, 1, 1] w, uint8[1] z", 18, "int32"),
    ],
)
def test_inputs(call, inputs, opset, output):
    warns_if_it_fails("unsupported-input", call, inputs, opset, output=output)


@pytest.mark.parametrize("call", ["RandomNormalLike <scale = -1.0>", "RandomUniformLike <low = 2.0>"])
def test_attributes_that_abort_the_process(call):
    proto = proto_of(f"net (float[2] x) => (float[2] y) {{ y = {call} (x) }}")
    assert verdicts(proto) == [("warning", "unsupported-attribute")]
