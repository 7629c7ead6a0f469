"""The tables for NumPy's further functions and for the libraries of sound, data and text, against them."""

import json
import re

import numpy as np
import pytest
import soundfile
from PIL import Image

from tests.callers.programs import compare, generate
from tests.callers.test_arrays import FILLERS, IMAGE_FILLERS, IMAGE_STARTS, NUMPY_STARTS, choices, known_share
from tests.support.libraries import require

NUMPY_STEPS = choices("""
    np.sort({a}); np.sort({a}, {axes}); {a}.argsort(); np.argsort({a}, axis={axes}); np.partition({a}, 0)
    np.argpartition({a}, 0, {axes}); np.take({a}, [0, 0]); {a}.take([[0]], {axis})
    np.take({a}, 0, axis={axis})
    np.take_along_axis({a}, np.argsort({a}), {axis})
    np.take_along_axis({a}, np.zeros((1, 1), int), axis={axis})
    np.roll({a}, 1); np.rot90({a}); np.triu({a}); np.tril({a}, 1); np.delete({a}, 0)
    np.delete({a}, 0, {axis})
    np.insert({a}, 0, 1, axis={axes}); np.trim_zeros({a}); np.diff({a}); np.resize({a}, {shape}); np.real({a})
    np.lib.stride_tricks.sliding_window_view({a}, 1); np.isnan({a}); np.logical_and({a}, {b})
    np.isin({a}, [1])
    np.equal({a}, {number}); np.interp({a}, [0, 1], [0, 1]); np.digitize({a}, [0, 1]); np.flatnonzero({a})
    np.searchsorted([0, 1], {a}); np.argwhere({a}); np.bincount({a}); np.hanning(3); np.fft.rfft({a})
    np.abs(np.fft.fft({a}, axis={axis})); np.fft.irfft({a}); np.fft.fft2({a}); np.fft.fftshift({a})
    np.convolve({a}, {b}); np.outer({a}, {b}); np.fromiter({a}, {dtype}); np.fromstring('1 2', sep=' ')
    np.lib.stride_tricks.as_strided({a}, shape=(0, 2), strides=(0, 0))
    np.unique({a}); np.meshgrid({a}, {b})[1]; np.identity(3); np.random.choice({a}, {shape}); np.sign({a})
    np.median({a}, {axes}); np.nanmax({a}, axis={axes}); np.nanmean({a}); np.cumprod({a}, {axis})
    np.mod({a}, {b}); np.floor_divide({a}, {number}); np.expm1({a}); np.deg2rad({a}); {a}.dot(np.eye(3))""")
SIGNALS = choices("""np.ones(600, {real}); np.ones((2, 600), {real}); sf.read({file})[0]
    sf.read({file}, dtype='int16')[0]; sf.read({file}, always_2d=True, dtype='float32')[0]
    wavfile.read({file})[1]""")
SCIPY_STEPS = choices("""signal.resample({a}, 300); signal.resample({a}, 300, axis=-1)
    signal.decimate({a}, 2)
    signal.resample_poly({a}, 1, 2); signal.spectrogram({a})[2]; signal.stft({a})[2]; signal.medfilt({a}, 1)
    signal.spectrogram({a}, mode='complex')[2]; signal.lfilter([1], [1, 0.5], {a}); special.expit({a})
    signal.filtfilt([1, 0], [1, 0.5], {a}); signal.sosfilt(signal.butter(2, 0.5, output='sos'), {a})
    signal.sosfiltfilt(signal.butter(2, 0.5, output='sos'), {a}); special.softmax({a}, axis=-1)
    ndimage.zoom({a}, 1.1); ndimage.gaussian_filter({a}, 1)""")
LIBROSA_STEPS = choices("""librosa.load({file}, sr=None)[0]; librosa.load({file}, sr=None, mono=False)[0]
    librosa.resample({a}, orig_sr=2, target_sr=1); librosa.to_mono({a}); librosa.stft({a}, n_fft=256)
    librosa.power_to_db({a}); librosa.feature.melspectrogram(y={a}, n_fft=256, n_mels=8)
    librosa.feature.mfcc(y={a}, n_fft=256); librosa.util.normalize({a}); librosa.effects.trim({a})[0]
    librosa.util.fix_length({a}, size=700); librosa.filters.mel(sr=800, n_fft=64, n_mels=4)
    librosa.feature.delta({a}); librosa.istft({a}); librosa.pcen({a}); librosa.effects.preemphasis({a})
    librosa.feature.rms(y={a}); librosa.feature.zero_crossing_rate({a})
    librosa.feature.spectral_centroid(y={a})
    librosa.feature.chroma_stft(y={a}, n_fft=256, tuning=0); librosa.feature.spectral_rolloff(y={a})""")
TABLES = choices("""pd.read_csv({file}); pd.read_csv({file}, dtype={real}); pd.DataFrame([dict(a=1, b=2.5)])
    pd.DataFrame(np.ones((3, 2), {real}), columns=['a', 'b']); pd.DataFrame([[1, 2.5]], columns=['a', 'b'])
    pd.DataFrame([[1, 2.5]], columns=['a', 'a'])
    pd.DataFrame(dict(a=np.ones(2, {real}), b=[1, 2])); np.ones((4, 2), {real})
    datasets.load_iris().data; datasets.load_wine(return_X_y=True)[0]; datasets.make_classification(8)[0]""")
TABLE_STEPS = choices("""{a}.values; {a}.to_numpy(); {a}.to_numpy({real}); {a}.astype({real}); {a}['a']
    {a}[['a']]; {a}.drop(columns='a'); {a}.dropna(); {a}.fillna(0); {a}.head(1); {a}.iloc[0]; {a}.iloc[:, :1]
    {a}.iloc[[0]]; np.array({a}); np.asarray({a}.copy()); np.zeros({a}.shape)
    preprocessing.{scaler}().fit_transform({a}); preprocessing.{scaler}().fit({a}).transform({b})
    preprocessing.scale({a}); model_selection.train_test_split({a})[1]
    pd.concat([{a}, {b}], axis=1); pd.concat([{a}, {b}]); pd.get_dummies({a})
    {a}.reindex(columns=['b', 'c', 'a'])
    {a}.reset_index(); {a}.assign(c=1); {a}.replace(1, 0.5); {a}.ffill(); scaler.transform({a})""")
REAL = choices("np.float32; np.float64; np.int16")
DEFINITION = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "unk_token": "[UNK]", "vocab": {"[UNK]": 0, "[PAD]": 1, "sea": 2}},
}
TEXTS = choices("'sea'; hide('sea shells on the sea shore'); ['sea', 'sea sand']; hide(['a b c d e f', 'g'])")


def test_numpy():
    assert known_share(range(100), "", NUMPY_STARTS, NUMPY_STEPS, FILLERS) > 0.4


@pytest.fixture
def sound_fillers(tmp_path):
    paths = [tmp_path / "mono.wav", tmp_path / "stereo.wav"]
    soundfile.write(paths[0], np.full(600, 0.5), 8000)
    soundfile.write(paths[1], np.full((600, 2), 0.5), 8000, "FLOAT")
    return {"real": REAL, "file": [repr(str(path)) for path in paths]}


def test_soundfile_and_scipy(sound_fillers):
    header = (
        "import soundfile as sf; from scipy import ndimage, signal, special; from scipy.io import wavfile"
    )
    assert known_share(range(15), header, SIGNALS, SCIPY_STEPS, sound_fillers) > 0.05


def test_librosa(sound_fillers, monkeypatch):
    # Compiling takes far longer than the test itself.
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    require("librosa")
    header = "import librosa, soundfile as sf; from scipy.io import wavfile"
    assert known_share(range(10), header, SIGNALS, LIBROSA_STEPS, sound_fillers) > 0.05


def test_torchaudio(sound_fillers):
    require("torchaudio")
    starts = choices("""torch.ones(600); torch.ones(2, 600); torch.ones(1, 600, dtype=torch.float64)
        torchaudio.load({file})[0]; torchaudio.load({file}, normalize=False)[0]
        torchaudio.load({file}, channels_first=False)[0]""")
    steps = choices("""torchaudio.functional.resample({a}, 2, 1); torchaudio.transforms.Resample(2, 3)({a})
        torchaudio.transforms.Resample(2, 1, dtype=torch.float64)({a}); {a}.mean(0); {a}.numpy()
        torchaudio.compliance.kaldi.fbank({a}); torchaudio.compliance.kaldi.fbank({a}, num_mel_bins=80)""")
    assert known_share(range(10), "import torch, torchaudio", starts, steps, sound_fillers) > 0.05


def test_pandas_and_scikit_learn(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1,2.5\n3,4\n")
    scalers = choices("StandardScaler; MinMaxScaler; MaxAbsScaler; RobustScaler; Normalizer")
    fillers = {"real": REAL, "file": [repr(str(tmp_path / "rows.csv"))], "scaler": scalers}
    header = (
        "import pandas as pd; from sklearn import datasets, model_selection, preprocessing; "
        "scaler = hide(preprocessing.Normalizer().fit(np.ones((2, 2))))"
    )
    assert known_share(range(20), header, TABLES, TABLE_STEPS, fillers) > 0.1


IMAGE_LIBRARIES = {
    "albumentations as A, albumentations.pytorch": """A.Resize(4, 6)(image={a})['image']
        A.Compose([A.CenterCrop(2, 3), A.Normalize(), A.pytorch.ToTensorV2()])(image={a})['image']
        A.Compose([A.Transpose(), A.Resize(height=3, width=2), A.Normalize(p=0.5)])(image={a})['image']""",
    "imutils": "imutils.resize({a}, width=3); imutils.resize({a}, height=8)",
    "skimage.transform, skimage.io": """skimage.transform.resize({a}, {size}); skimage.io.imread({file})
        skimage.transform.resize({a}, (2, 2, 1), order=0)""",
    "imageio.v2, imageio.v3": "imageio.v2.imread({file}); imageio.v3.imread({file})",
    "keras": """keras.utils.load_img({file}, target_size={size}); keras.utils.img_to_array({a})
        keras.utils.load_img({file}, color_mode='grayscale')
        keras.utils.pad_sequences([[1, 2], [3]], maxlen=4)
        keras.utils.pad_sequences({a}, dtype='float32'); keras.applications.vgg16.preprocess_input({a}.copy())
        keras.applications.mobilenet_v2.preprocess_input({a}.copy())
        keras.applications.efficientnet.preprocess_input({a})""",
}


@pytest.mark.parametrize("modules", IMAGE_LIBRARIES)
def test_a_library_of_images(tmp_path, monkeypatch, modules):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    require(re.match(r"\w+", modules)[0])
    Image.new("RGB", (4, 6)).save(path := tmp_path / "picture.png")
    steps, fillers = choices(IMAGE_LIBRARIES[modules]), {**IMAGE_FILLERS, "file": [repr(str(path))]}
    assert known_share(range(10), f"import {modules}", IMAGE_STARTS, steps, fillers) > 0.1


@pytest.mark.parametrize("padding", ["no_padding()", "enable_padding()", "enable_padding(length=4)"])
@pytest.mark.parametrize("truncation", ["no_truncation()", "enable_truncation(4)", "enable_truncation(5)"])
def test_the_tokenizers_library(tmp_path, padding, truncation):
    (path := tmp_path / "tokenizer.json").write_text(json.dumps(DEFINITION))
    header = (
        f"import numpy as np, tokenizers; t = tokenizers.Tokenizer.from_file({str(path)!r}); "
        f"t.{padding}; t.{truncation}"
    )
    steps = choices("""np.array(t.encode({text}).{field}); np.array([t.encode({text}).{field}], np.int32)
        np.array([each.{field} for each in t.encode_batch({text})])""")
    program = generate(
        0, header, steps, steps, {"text": TEXTS, "field": choices("ids; type_ids; attention_mask")}
    )
    assert (compare(*program) > 0) == ("4" in padding and "4" in truncation)


def test_transformers(tmp_path):
    require("transformers")
    (tmp_path / "tokenizer.json").write_text(json.dumps(DEFINITION))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]", "model_max_length": 5}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    header = f"import transformers; t = transformers.AutoTokenizer.from_pretrained({str(tmp_path)!r})"
    fillers = {
        "text": TEXTS,
        "one": TEXTS[:2],
        "options": [
            f"padding={padding}, truncation={truncation}, max_length={length}"
            for padding in (False, True, "'max_length'")
            for truncation in (None, False, True)
            for length in (None, 4)
        ],
    }
    # The index leaves out ragged batches. They are arrays of objects, which no model takes.
    steps = choices("""t({text}, {options}, return_tensors='np').input_ids[:, :]
        np.array(t({text}, {options})['attention_mask']); np.array(t.encode({one}, {options}))
        t.encode({one}, {options}, return_tensors='np')""")
    assert known_share(range(10), header, steps, steps, fillers) > 0.02
