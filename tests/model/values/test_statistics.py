import ml_dtypes
import numpy as np
import pytest
from onnx import ModelProto

from lsp_server.model.dtypes import dtype_name
from lsp_server.model.index import Model
from lsp_server.model.values.statistics import HISTOGRAM_BINS, statistics_of
from lsp_server.model.values.stored import StoredTensor
from tests.model.stored import NUMERIC_DTYPES, encoded, random_array, sparse_tensor

pytestmark = pytest.mark.filterwarnings("error")


def statistics(values):
    return statistics_of(StoredTensor(Model(ModelProto()), encoded(np.asarray(values))))


def test_many_chunks_agree_with_numpy():
    values = np.sort(np.random.default_rng(0).normal(1e9, 1, 200_000))
    finite = statistics(values).finite
    assert finite[:4] == pytest.approx((values.min(), values.max(), values.mean(), values.std()), rel=1e-7)
    assert np.abs(finite.histogram - np.histogram(values, HISTOGRAM_BINS)[0]).max() <= 1


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=dtype_name)
def test_every_element_of_every_dtype_is_counted_once(dtype):
    found = statistics(random_array(dtype, (501,)))
    assert sum(found.finite.histogram) + found.nans + found.infinities == found.count == 501
    assert found.finite.minimum <= found.finite.mean <= found.finite.maximum
    assert np.isfinite(found.finite.deviation)


def test_nan_and_infinity_are_counted_apart():
    found = statistics([np.nan, np.inf, -np.inf, 0, -0.0, 3])
    assert (found.zeros, found.nans, found.infinities) == (2, 1, 2)
    assert found.finite[:3] == (0, 3, 1)
    assert statistics([np.nan]).finite is None


@pytest.mark.parametrize("size", [1.7e308, 5e-324])
def test_extreme_doubles_neither_overflow_nor_vanish(size):
    assert statistics([-size, size]).finite[:4] == (-size, size, 0, size)


def test_integers_stay_exact_and_get_a_bin_each():
    assert statistics([-(2**63), 2**63 - 1]).finite[:2] == (-(2**63), 2**63 - 1)
    assert statistics([1, 2, 2, 4]).finite.histogram == (1, 2, 0, 1)
    assert statistics([7.5, 7.5]).finite == (7.5, 7.5, 7.5, 0, (2,))


def test_complex_numbers_count_by_magnitude():
    assert statistics([3 + 4j, -1j]).finite[:2] == (1, 5)


def test_the_zeros_that_a_sparse_tensor_leaves_out_count():
    sparse = statistics_of(StoredTensor(Model(ModelProto()), sparse_tensor([2, 6], [1, 3], [2, 4])))
    dense = statistics(np.float32([0, 2, 0, 6, 0, 0, 0, 0]))
    assert (sparse.count, sparse.zeros, sparse.finite.histogram) == (8, 6, dense.finite.histogram)
    assert sparse.finite[:4] == pytest.approx(dense.finite[:4])


def test_strings_and_empty_tensors_have_none():
    assert statistics(np.array(["a"], object)) is None
    assert statistics([]) is None


@pytest.mark.parametrize("dtype", [np.int8, bool, ml_dtypes.int4, ml_dtypes.float8_e5m2])
def test_counting_the_values_of_a_narrow_dtype_agrees_with_computing(dtype):
    values = np.random.default_rng(0).integers(-8, 8, 100_000).astype(dtype)
    if dtype is ml_dtypes.float8_e5m2:
        values[:5] = [np.nan, np.nan, np.inf, np.inf, -np.inf]
    narrow, wide = statistics(values), statistics(values.astype(np.float32))
    assert (narrow.zeros, narrow.nans, narrow.infinities) == (wide.zeros, wide.nans, wide.infinities)
    assert narrow.finite[:4] == pytest.approx(wide.finite[:4])
