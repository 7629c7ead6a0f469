import base64
import os
import random

import numpy as np
import pytest
from onnx import TensorProto, helper

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.settings import Settings
from lsp_server.base.work import Cancelled, on_checkpoint
from lsp_server.document.model_document import open_document
from lsp_server.execution import keeping
from lsp_server.execution.records import Observation, Run
from lsp_server.ide.viewer.addresses import Address
from lsp_server.ide.viewer.queries import Viewer
from lsp_server.model import tensor_data
from lsp_server.model.scratch import Scratch
from lsp_server.model.values.arrays import ScratchArray, chunks_of
from lsp_server.model.values.npy import portable
from lsp_server.model.values.printing import Excerpt
from lsp_server.operations.running.results import NO_RESULTS, Results
from tests.model.stored import ENCODINGS, NUMERIC_DTYPES, encoded, model_with, random_array, sparse_tensor
from tests.support.models import document_of, save_model


class Shown:
    """One reading of a tensor, asked for as the page asks."""

    def __init__(self, folder, proto, name="w", title="Stored", attribute=None):
        document = open_document(save_model(folder / "net.onnx", proto), Settings())
        self.viewer = Viewer(document, NO_RESULTS, str(Address("", name, attribute)))
        description = self.viewer.describe()
        self.offer = next(offer for offer in description.offers if offer.title == title)
        self.reading = description.version, title

    def cells(self, corner, axes=(0, 1), counts=(9, 9)):
        return self.viewer.cells(*self.reading, corner, axes, counts, True)

    def summary(self):
        return self.viewer.summary(*self.reading)

    def save(self, path):
        return self.viewer.save(*self.reading, path)


def assert_windows_match(shown, expected, seed=0, rounds=8):
    assert shown.offer.shape == expected.shape
    chance = random.Random(seed)
    for _ in range(rounds):
        axes = (*chance.sample(range(expected.ndim), min(2, expected.ndim)), None, None)[:2]
        corner = [chance.choice([0, chance.randrange(size)]) for size in expected.shape]
        counts = chance.randint(1, 40), chance.randint(1, 40)
        lengths = dict(zip(axes, counts, strict=True))
        part = expected[(*(slice(at, at + lengths.get(axis, 1)) for axis, at in enumerate(corner)), ...)]
        moved = [axis for axis in axes if axis is not None]
        part = np.moveaxis(part, moved, range(len(moved)))
        cells = shown.cells(corner, axes, counts)
        assert (cells.rows, cells.columns) == (*part.shape, 1, 1)[:2]
        with np.errstate(all="ignore"):
            wanted = np.abs(part.astype(complex)) if part.dtype.kind == "c" else part.astype(float)
        np.testing.assert_array_equal(np.frombuffer(base64.b64decode(cells.numbers)), wanted.ravel())
        assert len(cells.texts) == part.size


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("dtype", NUMERIC_DTYPES)
def test_windows_and_saved_files_are_those_of_numpy(tmp_path, dtype, encoding):
    chance = random.Random(f"{dtype} {encoding}")
    for seed, rank in enumerate([chance.randint(0, 1), 2, chance.randint(3, 5)]):
        shape = [chance.randint(1, [1, 3000, 150, 30, 12, 7][rank]) for _ in range(rank)]
        array = random_array(dtype, shape, seed)
        shown = Shown(tmp_path, model_with(encoded(array, "w", encoding, tmp_path)))
        assert_windows_match(shown, array, seed)
    notes, kind = shown.save(tmp_path / "w.npy"), portable(array.dtype)
    np.testing.assert_array_equal(np.load(tmp_path / "w.npy"), array.astype(kind), strict=True)
    np.testing.assert_array_equal(array.astype(kind).astype(array.dtype), array)
    assert bool(notes) == (kind != array.dtype)


@pytest.mark.parametrize("dtype", [TensorProto.INT8, TensorProto.UINT4, TensorProto.FLOAT8E4M3FN])
@pytest.mark.parametrize(
    ("attributes", "shape", "spread"),
    [
        ({}, (), lambda each: each),
        ({"axis": 0}, (6,), lambda each: each[:, None, None]),
        ({"axis": -2, "block_size": 4}, (6, 3, 5), lambda each: each.repeat(4, 1)[:, :10]),
    ],
)
def test_dequantized_values(tmp_path, dtype, attributes, shape, spread):
    stored, zero = random_array(dtype, (6, 10, 5)), random_array(dtype, shape, 1)
    scale = np.asarray(np.random.default_rng(0).random(shape), np.float32)
    node = helper.make_node("DequantizeLinear", ["w", "s", "z"], ["y"], **attributes)
    proto = model_with(encoded(stored), encoded(scale, "s"), encoded(zero, "z"), nodes=[node])
    shown = Shown(tmp_path, proto, title="Dequantized")
    expected = np.float32((stored.astype(float) - spread(zero.astype(float))) * spread(scale))
    assert_windows_match(shown, expected)
    assert shown.summary().figures["max"] == f"{expected.max():.4g}"
    shown.save(tmp_path / "real.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "real.npy"), expected, strict=True)


def test_a_scale_that_is_fed_is_named_as_the_obstacle(tmp_path):
    node = helper.make_node("DequantizeLinear", ["w", "s"], ["y"])
    fed = helper.make_tensor_value_info("s", TensorProto.FLOAT, [])
    proto = model_with(encoded(np.int8([1, 2])), nodes=[node], inputs=[fed])
    offer = Shown(tmp_path, proto, title="Dequantized").offer
    assert offer.shape is None and "scale or zero point is not stored" in offer.note


@pytest.mark.parametrize("has_coordinates", [False, True])
def test_a_sparse_tensor_is_shown_dense(tmp_path, has_coordinates):
    chance = np.random.default_rng(0)
    array = np.float32(chance.normal(size=(30, 40, 50)) * (chance.random((30, 40, 50)) < 0.2))
    indices = np.argwhere(array) if has_coordinates else np.flatnonzero(array)
    shown = Shown(tmp_path, model_with(sparse=[sparse_tensor(array[array != 0], indices, array.shape)]))
    assert_windows_match(shown, array, rounds=30)
    assert sum(each.count for each in shown.summary().bins) == array.size


@pytest.mark.parametrize(
    ("indices", "cause"), [([3, 1], "ascending"), ([1, 9], "outside its shape"), ([1], "one int64 index")]
)
def test_faulty_sparse_indices_are_named(tmp_path, indices, cause):
    with pytest.raises(OnnxLspError, match=cause):
        Shown(tmp_path, model_with(sparse=[sparse_tensor([1, 2], indices, [2, 2])])).cells([0, 0])


def test_a_huge_sparse_tensor_is_shown_but_not_saved(tmp_path):
    size = 10**9
    shown = Shown(tmp_path, model_with(sparse=[sparse_tensor([7], [size * size - 1], [size, size])]))
    assert shown.cells([size - 1, size - 2]).texts == ["0.0000", "7.0000"]
    with pytest.raises(OnnxLspError, match="more than the disk has free"):
        shown.save(tmp_path / "w.npy")


def test_only_the_window_is_read(tmp_path, monkeypatch):
    shown = Shown(tmp_path, model_with(encoded(np.zeros((1000, 1000), np.float32))))
    lengths, read_at = [], tensor_data.read_at
    monkeypatch.setattr(tensor_data, "read_at", lambda *given: lengths.append(given[2]) or read_at(*given))
    shown.cells([900, 500], counts=(30, 12))
    assert lengths == [12 * 4] * 30


@pytest.mark.parametrize(("inner", "most_reads"), [(100, 2), (4100, 40 * 40)])
def test_a_window_across_outer_axes_opens_the_file_once(tmp_path, monkeypatch, inner, most_reads):
    array = np.random.default_rng(0).integers(0, 100, (40, 40, inner), np.int8)
    shown = Shown(tmp_path, model_with(encoded(array)))
    calls = []
    for name in ("open_regular", "read_at"):
        real = getattr(tensor_data, name)
        monkeypatch.setattr(tensor_data, name, lambda *given, f=real: calls.append(f.__name__) or f(*given))
    texts = shown.cells([0, 0, 7], counts=(40, 40)).texts
    assert texts == list(map(str, array[..., 7].ravel()))
    assert calls.count("open_regular") == 1 and calls.count("read_at") <= most_reads


def test_texts(tmp_path):
    floats = np.float32([0.1, -0.0, 1e-7, -3e38, np.nan, np.inf])
    cells = Shown(tmp_path, model_with(encoded(floats))).cells([0], (0, None))
    assert (cells.texts, cells.exact) == (["0.1000", "-0.0000", "1.00e-07", "-3.00e+38", "nan", "inf"], "0.1")
    assert Shown(tmp_path, model_with(encoded(np.int64(2**63 - 1)))).cells([], (None, None)).exact == str(
        2**63 - 1
    )


def test_strings(tmp_path):
    strings = np.array([["<b>é\n", "x" * 500], ["", "語"]], object)
    shown = Shown(tmp_path, model_with(encoded(strings)))
    texts = shown.cells([0, 0]).texts
    assert texts[0] == '"<b>é\\n"' and len(texts[1]) == 30 and not shown.offer.has_numbers
    assert shown.cells([0, 1]).exact == f'"{strings[0, 1]}"'
    shown.save(tmp_path / "w.npy")
    assert np.load(tmp_path / "w.npy").tolist() == strings.tolist()


def test_an_empty_tensor(tmp_path):
    shown = Shown(tmp_path, model_with(encoded(np.zeros((0, 3), np.float32))))
    shown.save(tmp_path / "w.npy")
    assert np.load(tmp_path / "w.npy").shape == shown.offer.shape == (0, 3)
    assert not shown.summary().figures


def test_attributes(tmp_path):
    node = helper.make_node("Forest", [], ["y"], ids=list(range(5000)), words=["a", "b"], text="one\ntwo")
    proto = model_with(nodes=[node])
    assert_windows_match(Shown(tmp_path, proto, "y", attribute="ids"), np.arange(5000))
    assert Shown(tmp_path, proto, "y", attribute="words").cells([1], (0, None)).texts == ['"b"']
    assert Shown(tmp_path, proto, "y", attribute="text").cells([1], (0, None)).texts == ['"two"']
    with pytest.raises(OnnxLspError, match="no longer has 'gone'"):
        Shown(tmp_path, proto, "y", attribute="gone")


def test_the_histogram_is_that_of_numpy(tmp_path):
    array = np.random.default_rng(0).normal(size=100_000)
    array[:5] = np.nan, np.nan, np.inf, -np.inf, np.inf
    summary = Shown(tmp_path, model_with(encoded(array))).summary()
    assert [each.count for each in summary.bins] == np.histogram(array[5:], 128)[0].tolist()
    assert (summary.figures["NaN"], summary.figures["Inf"]) == ("2", "3")
    bins = Shown(tmp_path, model_with(encoded(np.int8([-128, 127, 127])))).summary().bins
    assert (len(bins), bins[-1].label, bins[-1].count) == (256, "127", 2)
    bins = Shown(tmp_path, model_with(encoded(np.arange(300)))).summary().bins
    assert {each.count for each in bins} == {2} and bins[-1].label == "298 to 299"


@pytest.mark.parametrize(
    ("corner", "axes", "counts"),
    [
        ([2, 0], (0, 1), (1, 1)),
        ([0], (0, 1), (1, 1)),
        ([0, 0], (1, 1), (1, 1)),
        ([0, 0], (0, 1), (9999, 9999)),
    ],
)
def test_wrong_windows_are_refused(tmp_path, corner, axes, counts):
    with pytest.raises(UsageError):
        Shown(tmp_path, model_with(encoded(np.eye(2)))).cells(corner, axes, counts)


@pytest.mark.parametrize("file", ["net.onnx", "w.bin"])
def test_nothing_is_read_from_a_file_that_has_changed(tmp_path, file):
    shown = Shown(tmp_path, model_with(encoded(np.eye(2), "w", "external", tmp_path)))
    os.utime(tmp_path / file, (1, 1))
    for ask in (lambda: shown.cells([0, 0]), shown.summary, lambda: shown.save(tmp_path / "w.npy")):
        with pytest.raises(OnnxLspError, match=f"'{file}' changed"):
            ask()


def test_saving_spares_the_model_and_its_side_files(tmp_path):
    tensor = encoded(np.eye(2), "w", "external", tmp_path)
    tensor.external_data[0].value = (tmp_path / "w.bin").rename(tmp_path / "side.npy").name
    shown = Shown(tmp_path, model_with(tensor))
    (tmp_path / "to model.npy").symlink_to("net.onnx")
    (tmp_path / "to side.npy").symlink_to("side.npy")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name, cause in [
        *((name, "replace a model") for name in ("net.onnx", "to model.npy", "other.ONNX")),
        *((name, "keeps its weights") for name in ("side.npy", "to side.npy")),
        ("notes.txt", "must end in .npy"),
        ("nowhere/w.npy", "does not exist"),
    ]:
        with pytest.raises(OnnxLspError, match=cause):
            shown.save(tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("failure", [Cancelled, OnnxLspError])
def test_a_save_that_is_interrupted_leaves_the_old_file(tmp_path, failure):
    shown = Shown(tmp_path, model_with(encoded(np.zeros(600_000, np.float32), "w", "external", tmp_path)))
    (target := tmp_path / "w.npy").write_bytes(b"old")

    def interrupt():
        if any(path.stat().st_size for path in tmp_path.glob(".*.tmp")):
            if failure is Cancelled:
                raise Cancelled
            os.utime(tmp_path / "w.bin", (1, 1))

    with pytest.raises(failure), on_checkpoint(interrupt):
        shown.save(target)
    assert target.read_bytes() == b"old" and not list(tmp_path.glob(".*"))


def test_a_run_keeps_whole_values_within_bounds(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "KEPT_BYTES", 100)
    whole = keeping.WholeValues(tmp_path / "kept", ["output"], "chosen")
    arrays = {
        "turned": np.arange(6, dtype=np.float32).reshape(2, 3).T,
        "large": np.ones(10),
        "bfloat16": random_array(TensorProto.BFLOAT16, [3]),
        "words": np.array(["é", "two"], object),
        "scalar": np.array(True),
        "empty": np.zeros((0, 2)),
        "output": np.ones(10),
        "chosen": np.ones(100),
    }
    spots = {name: whole.keep(name, array) for name, array in arrays.items()}
    assert spots.pop("large") is None
    (scratch := Scratch()).append((tmp_path / "kept").read_bytes())
    for name, spot in spots.items():
        kept = ScratchArray(scratch, spot)
        assert kept.shape == arrays[name].shape
        assert [each for chunk in chunks_of(kept) for each in chunk] == list(arrays[name].flat)


@pytest.mark.parametrize(
    ("rows", "advice", "keep"), [(1, "first 256.0 MiB", "y"), (1 << 10, "smaller inputs", None)]
)
def test_a_value_that_a_run_did_not_keep_says_so(rows, advice, keep):
    excerpt = Excerpt((rows, 1 << 20), 1, np.zeros(4, np.float32))
    run = Run("feed.npz", {"y": Observation("y", "float32[...]", values=excerpt)}, whole=Scratch())
    document = document_of("net (float[n, m] x) => (float[n, m] y) { y = Relu (x) }")
    (offer,) = Viewer(document, Results(run), str(Address("", "y"))).describe().offers
    assert (offer.shape, offer.keep) == (None, keep)
    assert "did not keep" in offer.note and advice in offer.note
