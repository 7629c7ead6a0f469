"""The expected texts of numbers are what PyTorch 2.13 prints between `tensor(` and its suffixes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.settings import PrintOptions
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.index import Model
from lsp_server.model.values.printing import print_elements
from lsp_server.model.values.stored import print_tensor
from tests.model.stored import NUMERIC_DTYPES, encoded, model_with, random_array, sparse_tensor
from tests.support.models import proto_of


def printed(array, **options):
    model = Model(model_with(array if isinstance(array, TensorProto) else encoded(np.asarray(array))))
    return print_tensor(model, model.main.values["w"], PrintOptions(**options))


class Counting:
    """A tensor of any size whose elements are their own indices."""

    def __init__(self, *shape):
        self.shape = shape
        self.taken = 0

    def take(self, indices):
        self.taken += len(indices)
        return indices


@pytest.mark.parametrize(
    ("values", "options", "text"),
    [
        (0.25, {}, "0.2500"),
        (np.zeros((2, 0)), {}, "[]"),
        ([0.5, -1.25], {}, "[ 0.5000, -1.2500]"),
        ([3.0, -12.0, 0.0], {}, "[  3., -12.,   0.]"),
        ([1.0, 1000.0], {}, "[   1., 1000.]"),
        ([1.0, 1001.0], {}, "[1.0000e+00, 1.0010e+03]"),
        ([2e8], {}, "[2.0000e+08]"),
        ([5e-5], {}, "[5.0000e-05]"),
        ([5e-5], {"sci_mode": False, "precision": 6}, "[0.000050]"),
        ([0.5], {"sci_mode": True, "profile": "short"}, "[5.00e-01]"),
        ([np.nan, 0.5, -np.inf], {}, "[   nan, 0.5000,   -inf]"),
        ([np.inf, 0.0], {}, "[inf, 0.]"),
        ([True, False], {}, "[ True, False]"),
        ([2**63 - 1, 0], {}, "[9223372036854775807,                   0]"),
        ([1 + 0.5j, -20 - 1j], {}, "[  1.+0.5000j, -20.-1.0000j]"),
        (np.arange(8).reshape(2, 2, 2), {}, "[[[0, 1],\n  [2, 3]],\n\n [[4, 5],\n  [6, 7]]]"),
        (np.arange(7), {"linewidth": 10}, "[0, 1, 2,\n 3, 4, 5,\n 6]"),
        (np.arange(1001), {}, "[   0,    1,    2,  ...,  998,  999, 1000]"),
        (
            np.arange(9).reshape(3, 3),
            {"threshold": 8, "edgeitems": 1},
            "[[0,  ..., 2],\n ...,\n [6,  ..., 8]]",
        ),
        ([1.0, 1e-9, 2.0], {"threshold": 0, "edgeitems": 1}, "[1.,  ..., 2.]"),
        (np.arange(3), {"threshold": 0, "edgeitems": 0}, "[...]"),
        (np.array([1.5, -448], ml_dtypes.float8_e4m3fn), {}, "[   1.5000, -448.0000]"),
        (np.array([-8, 7, 0], ml_dtypes.int4), {}, "[-8,  7,  0]"),
        (np.array(["é", 'a"\n\u202e'], object), {}, r'[          "é", "a\"\n\u202e"]'),
    ],
)
def test_prints_as_pytorch_does(values, options, text):
    assert printed(values, **options) == text


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=dtype_name)
def test_every_dtype_prints_its_numbers(dtype):
    array = random_array(dtype, (9,))
    cells = [cell.strip() for cell in printed(array, precision=17, sci_mode=True)[1:-1].split(",")]
    numbers = [cell == "True" if dtype == TensorProto.BOOL else complex(cell) for cell in cells]
    assert numbers == array.astype(np.complex128).tolist()


def test_the_full_profile_leaves_nothing_out():
    assert printed(np.arange(2000), profile="full").count(",") == 1999


def test_only_the_shown_elements_are_read():
    huge = Counting(1 << 20, 1 << 20)
    assert print_elements(huge, PrintOptions()).endswith(f"{(1 << 40) - 1}]]")
    assert huge.taken == 36


def test_a_budget_overrides_the_options():
    cube = Counting(*[100] * 6)
    print_elements(cube, PrintOptions("full"), at_most=1000)
    assert cube.taken == 2**6


def test_a_sparse_tensor_shows_indices_values_and_count():
    model = Model(model_with(sparse=[sparse_tensor([1.5, 2], [[0, 1], [2, 0]], [3, 2])]))
    assert print_tensor(model, model.main.values["w"], PrintOptions()) == (
        "indices=[[0, 1],\n         [2, 0]],\nvalues=[1.5000, 2.0000],\nnnz=2"
    )


@pytest.mark.parametrize(
    ("dims", "cause"),
    [
        ([-1], "negative"),
        ([1] * 65, "axes"),
        ([2**40] * 2, "more values"),
        ([2] * 30, "over"),
        ([3], "fewer"),
    ],
)
def test_a_broken_tensor_is_refused(dims, cause):
    with pytest.raises(OnnxLspError, match=f"'w'.*{cause}"):
        printed(TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims))


@pytest.mark.parametrize("options", [{"precision": -1}, {"precision": 10**9}, {"profile": "long"}])
def test_senseless_options_are_refused(options):
    with pytest.raises(UsageError):
        printed([1.0], **options)


def test_a_computed_tensor_has_nothing_to_print():
    model = Model(proto_of("net (float x) => (float y) { y = Neg (x) }"))
    with pytest.raises(OnnxLspError, match="no stored values"):
        print_tensor(model, model.main.values["y"], PrintOptions())
