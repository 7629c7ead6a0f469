"""The rules for NumPy, OpenCV, Pillow and torch, against those libraries."""

from tests.callers.programs import compare, generate
from tests.support.libraries import require


def choices(text):
    return [choice.strip() for choice in text.replace("\n", ";").split(";") if choice.strip()]


FILLERS = {
    "shape": choices("(); 3; (3,); (1, 3); (2, 3); [2, 1, 3]; (4, 4, 3); (1, 3, 2, 2); (0, 3)"),
    "dtype": choices("""np.float32; np.float64; np.float16; np.uint8; np.int8; np.int32; np.int64; np.uint64
        bool; int; float; 'f'; 'float32'; 'i2'; np.single; np.bool_; np.intp"""),
    "number": choices("2; 255.0; -1; 0.5; True; np.float32(2); np.float64(2); np.int64(3); len('ab')"),
    "data": choices("[1, 2, 3]; [[0.5, 1, 2]]; [True, False, True]; []; (1, 2, 3); [[1], [2]]; 7; [0.0] * 3"),
    "axis": choices("0; 1; 2; -1; -2"),
    "axes": choices("0; -1; 1; (0, 1); None; (0, -1)"),
    "order": choices("(1, 0); (2, 0, 1); [1, 2, 0]; (0, 3, 1, 2); (-1, 0, 1)"),
    "key": choices("0; -1; :; 1:; :2; ::-1; ::2; None; ...; np.newaxis; [0, 0]; -2:; 5:; np.int64(0)"),
    "sign": choices("+; -; *; /; //; %; **; >; ==; &"),
    "reduction": choices("mean; sum; max; min; std; argmax; any; prod"),
    "function": choices(
        "sqrt; exp; abs; log; tanh; square; round; flip; copy; ravel; squeeze; transpose; floor"
    ),
    "conversion": choices("array; asarray; ascontiguousarray; atleast_2d; zeros_like; float32; int64; uint8"),
    "joining": choices("stack; concatenate; vstack; hstack; array; column_stack; dstack"),
    "pairing": choices("maximum; minimum; add; divide; multiply; subtract"),
}
NUMPY_STARTS = choices("""
    np.zeros({shape}); np.ones({shape}, {dtype}); np.zeros({shape}, dtype={dtype})
    np.full({shape}, {number}); np.full({shape}, 1, {dtype}); np.array({data}); np.asarray({data}, {dtype})
    np.array({data}, ndmin=2); np.random.rand(2, 3); np.random.randn(3); np.random.random({shape})
    np.random.randint(0, 9, {shape}); np.random.randint(9, size={shape}, dtype={dtype}); np.eye(3)
    np.random.uniform(0, 1, {shape}); np.random.normal(size={shape}); np.arange(3); np.arange(1, 7, 2.0)
    np.random.default_rng(0).random({shape}, dtype={dtype}); np.random.default_rng(0).integers(0, 5, {shape})
    np.arange(6, dtype={dtype}); np.linspace(0, 1, 3)""")
NUMPY_STEPS = choices("""
    {a}.astype({dtype}); {a}.astype({b}.dtype); np.{conversion}({a}); np.{function}({a})
    {a} {sign} {b}; {a} {sign} {number}; {number} {sign} {a}; {a} {sign} {data}; -{a}; np.{pairing}({a}, {b})
    np.{pairing}({a}, {number}); {a}[{key}]; {a}[{key}, {key}]; {a}[{key}, {key}, {key}]; {a}.T; {a}.copy()
    {a}.reshape({shape}); {a}.reshape(1, -1); np.reshape({a}, (-1, 3)); {a}.reshape(1, *{a}.shape)
    {a}.transpose({order}); {a}.transpose(2, 0, 1); np.transpose({a}, axes={order}); {a}.flatten()
    np.expand_dims({a}, {axes}); np.squeeze({a}, {axes}); {a}.squeeze(); np.swapaxes({a}, {axis}, {axis})
    np.moveaxis({a}, {axis}, {axis}); np.rollaxis({a}, {axis}, {axis}); np.rollaxis({a}, {axis})
    np.{joining}([{a}, {b}]); np.{joining}([{a}, {a}]); np.stack(({a}, {a}), axis={axis}); np.array([{a}])
    np.concatenate([{a}, {b}], {axis}); np.concatenate([{a}, {data}]); np.{joining}([{a} for _ in range(2)])
    {a}.{reduction}(); {a}.{reduction}({axes}); np.{reduction}({a}, axis={axes}, keepdims=True)
    np.clip({a}, {number}, {number}); {a}.clip(0, 1); np.where({a} > 0, {b}, {number}); np.where({a}, 1, 0.5)
    np.pad({a}, 1); np.pad({a}, (0, 2)); np.pad({a}, ((0, 0), (1, 2))); np.tile({a}, {shape})
    np.repeat({a}, 2, {axis}); {a}.repeat(2); np.ones({a}.shape[::-1], {a}.dtype); np.array({a}.tolist())
    np.full_like({a}, 2.5); np.ones_like({a}, dtype={dtype}); np.linalg.norm({a}, axis={axis})
    np.append({a}, {b}); np.append({a}, {a}, axis={axis}); np.append({a}, {number}); {a}.cumsum({axis})
    np.cumsum({a}); np.array_split({a}, 2, {axis})[0]; {a} @ np.eye(3); np.dot({a}, np.ones((3, 2), {dtype}))
    np.reshape({a}, (1, -1), 'C'); {a}.real
    np.broadcast_to({a}, {shape}); np.zeros((len({a}), {a}.ndim, {a}.size))""")
PARTLY_KNOWN = choices("""
    {a} * (hide({b}) > 0); np.array([hide({a}) != 0]); {a} * max(hide(1), 2.5); {a} / float(hide(2))
    np.asarray(hide({a})); np.zeros((hide(2), 3), {dtype}); np.array([hide({a})], {dtype})
    {a}[hide(0)]; {a}[:hide(1)]; {a} {sign} hide({b}); hide({a}).astype({dtype}); {a}.reshape(hide({shape}))
    np.array([[1] * hide(3)]); np.ones((1, len({a}) + 1)); np.array([0] * {a}.shape[-1] + [1])
    np.arange(len({a})); np.array([[1.0 for _ in hide('abc')]]); np.array(hide({a}).tolist())
    np.array([*{a}.tolist(), 1]); np.zeros(2, (np.float32, 3)); np.ones(1, '3f4')
    np.array([[hide({a})] * 2] * 3); np.expand_dims({a}, hide(0)); np.{joining}([{a}, hide({b})])
    hide({a})[{key}]; hide({a})[None]; hide({a})[:, :, ::-1]; hide({a}).reshape({shape}); hide({a}).flatten()
    hide(np).reshape({a}, (1, -1))
    np.{joining}([{a} for _ in hide('ab')]); {a} if hide(True) else {b}; {a} if hide(False) else {b}""")

IMAGE_FILLERS = {
    **FILLERS,
    "size": choices("(4, 6); (5, 5); [2, 3]"),
    "code": choices("BGR2RGB; BGR2GRAY; GRAY2BGR; RGB2RGBA; BGRA2BGR; BGR2HSV; BGR2YUV_I420"),
    "mode": choices("'RGB'; 'L'; 'RGBA'; 'F'; '1'"),
}
IMAGE_STARTS = choices("""np.zeros((6, 4, 3), np.uint8); np.zeros((6, 4), np.uint8); np.zeros((6, 4, 1), 'f')
    np.zeros((6, 4, 4), {dtype}); hide(np.zeros((6, 4, 3), np.uint8))""")
OPENCV_STEPS = choices("""cv2.resize({a}, {size}); cv2.resize({a}, None, fx=2, fy=2); cv2.flip({a}, 1)
    cv2.threshold({a}, 1, 2, 0)[1]; cv2.equalizeHist({a}); cv2.normalize({a}, None, 0, 1, 32, cv2.CV_32F)
    cv2.rotate({a}, 0); cv2.transpose({a}); cv2.pyrDown({a}); cv2.erode({a}, None); cv2.bitwise_not({a})
    cv2.convertScaleAbs({a}); cv2.Canny({a}, 1, 2); cv2.inRange({a}, 0, 1); cv2.Sobel({a}, cv2.CV_64F, 1, 0)
    cv2.subtract({a}, {b}); cv2.add({a}, {number}); cv2.addWeighted({a}, 1, {b}, 1, 0); cv2.absdiff({a}, {b})
    cv2.adaptiveThreshold({a}, 1, 0, 0, 3, 0); cv2.bilateralFilter({a}, 3, 1, 1)
    cv2.normalize({a}.ravel(), None); cv2.createCLAHE().apply({a}); cv2.resize(hide({a}), {size}) / 255
    np.moveaxis({a}, 2, 0); np.expand_dims({a}, -1); cv2.normalize({a}, None, 0, 1, cv2.NORM_MINMAX)
    cv2.split({a})[0]; cv2.merge(cv2.split({a})[::-1]); cv2.merge([{a}, {a}])
    cv2.resize({a}, (0, 0), fx=2, fy=2); cv2.cvtColor({a}, cv2.COLOR_{code}); {a}.astype({dtype})
    cv2.copyMakeBorder({a}, 1, 2, 3, 0, cv2.BORDER_CONSTANT); cv2.GaussianBlur({a}, (3, 3), 0)
    cv2.warpAffine({a}, np.eye(2, 3), {size}); cv2.dnn.blobFromImage({a}, 1 / 255, {size})[0].T
    cv2.dnn.blobFromImages([{a}, {a}], size={size})[1].T; cv2.dnn.blobFromImage({a})[0].T; {a}[..., ::-1]""")
PILLOW_STEPS = choices("""
    Image.fromarray({a}); {a}.convert({mode}); {a}.resize({size}); {a}.crop((1, 1, 3, 4))
    Image.new({mode}, {size}); np.array({a}); np.asarray({a}, np.float32) / 255; np.zeros({a}.size)
    {a}.rotate(90, expand=True); ImageOps.fit({a}, {size}); ImageOps.pad({a}, {size})
    ImageOps.expand({a}, 1); ImageOps.contain({a}, {size}); ImageOps.equalize({a}); {a}.getchannel(0)
    hide(Image.new({mode}, {size})).resize({size})
    ImageOps.invert({a}); ImageOps.mirror({a}); ImageOps.grayscale({a}); {a}.point(abs)""")
TORCH_FILLERS = {**FILLERS, "type": choices("torch.float; torch.long; torch.int32; torch.half; torch.bool")}
TORCH_STARTS = choices("""torch.randn(1, 3); torch.zeros({shape}, dtype={type}); torch.tensor({data})
    torch.randint(0, 5, (2, 3)); torch.from_numpy(np.ones({shape}, {dtype})); torch.ones((2, 1, 3))
    torch.arange(3); torch.arange(1, 4, dtype={type}); torch.arange(2.0); torch.LongTensor({data})
    torch.FloatTensor({data})""")
TORCH_STEPS = choices("""{a}.numpy(); {a}.detach().cpu().numpy(); {a}.float(); {a}.long(); {a}.to({type})
    {a}.to('cpu'); {a}.unsqueeze({axis}); {a}.squeeze({axis}); {a}.squeeze(); {a}.permute({order}); {a}.T
    {a}.transpose({axis}, {axis}); {a}.view(1, -1); {a}.repeat(2, 1, 1); {a} {sign} 2; {a} {sign} 0.5
    {a}[{key}]; torch.stack([{a}, {b}]); torch.cat([{a}, {b}], dim={axis}); torch.ones_like({a})""")
TORCH_FUNCTIONS = choices("""
    {a}.clone().unsqueeze_({axis}); {a}.clone().squeeze_({axis})
    {a}.div(255); {a}.sub({b}); torch.mul({a}, 0.5); {a}.clone().div_(2); {a}.clamp(0, 1)
    torch.log({a}); {a}.data
    {a}.mean({axis}); torch.mean({a}, dim={axis}, keepdim=True); {a}.flatten()
    {a}.flatten(1); torch.Tensor({data})
    torch.nn.functional.interpolate({a}, size=(4, 2)); torch.nn.functional.interpolate({a}, 5)
    torch.nn.functional.interpolate({a}, scale_factor=2); torch.nn.functional.pad({a}, (1, 2))
    torch.nn.functional.pad({a}, (0, 1, 2, 0)); torch.FloatTensor({a}.numpy())""")
HIDDEN_TENSORS = choices("""hide({a}).permute({order}); hide({a})[None].transpose(0, 1)
    hide({a}).reshape(1, -1).transpose(0, 1); hide({a}).reshape(1, 1, -1).float().numpy()""")
TRANSFORM_FILLERS = {
    **IMAGE_FILLERS,
    "step": choices("""T.Resize((4, 6)); T.Resize(4); T.Resize([4]); T.CenterCrop(3); T.CenterCrop((2, 3))
        T.Grayscale(); T.Pad(1); T.Normalize(0.5, 0.5); T.Normalize([0, 0, 0], [1, 1, 1]); T.Grayscale(3)
        T.RandomCrop(2); T.RandomHorizontalFlip(); T.ConvertImageDtype(torch.half); T.ToPILImage()
        T.PILToTensor()
        hide(T.Grayscale()); v2.ToImage(); v2.ToDtype(torch.float32); v2.Resize((2, 3)); v2.Grayscale()"""),
}
TRANSFORMED = choices("""T.ToTensor()(Image.new({mode}, {size})); T.ToTensor()(np.zeros((6, 4, 3), {dtype}))
    T.Compose([{step}, {step}, T.ToTensor()])(Image.new({mode}, {size}))
    T.Compose([{step}, T.ToTensor(), {step}])(Image.new({mode}, {size}))
    v2.Compose([{step}, v2.ToImage(), {step}])(hide(Image.new({mode}, {size}))); {step}({a})
    {step}(Image.new({mode}, {size})); T.functional.to_tensor(Image.new({mode}, {size}))
    T.functional.resize({a}, {size}); T.functional.normalize({a}, [0, 0, 0], [1, 1, 1])
    T.Compose([T.ToPILImage(), {step}, T.ToTensor()])(np.zeros((6, 4, 3), {dtype}))""")


def known_share(seeds, header, starts, steps, fillers):
    programs = [generate(seed, f"import numpy as np; {header}", starts, steps, fillers) for seed in seeds]
    return sum(compare(*program) for program in programs) / sum(len(values) for _, values in programs)


def test_numpy():
    assert known_share(range(150), "", NUMPY_STARTS, NUMPY_STEPS, FILLERS) > 0.9


def test_numpy_with_values_that_are_known_in_part():
    assert known_share(range(150), "", NUMPY_STARTS, NUMPY_STEPS + PARTLY_KNOWN * 2, FILLERS) > 0.4


def test_numpy_with_one_of_two_ranks():
    starts = choices("""np.ones((3, 3)) if hide(True) else np.ones((3, 3, 1), {dtype})
        np.ones(3) if hide(False) else np.ones((3, 2)); np.ones((2, 3, 1), {dtype})""")
    assert known_share(range(60), "", starts, NUMPY_STEPS, FILLERS) > 0.1


def test_opencv():
    assert known_share(range(40), "import cv2", IMAGE_STARTS, OPENCV_STEPS, IMAGE_FILLERS) > 0.4


def test_pillow():
    header = "from PIL import Image, ImageOps"
    assert known_share(range(40), header, IMAGE_STARTS, PILLOW_STEPS, IMAGE_FILLERS) > 0.4


def test_torchvision():
    require("torchvision")
    header = (
        "from PIL import Image; import torch, torchvision.transforms as T, torchvision.transforms.v2 as v2"
    )
    assert known_share(range(30), header, TRANSFORMED[:4], TRANSFORMED, TRANSFORM_FILLERS) > 0.1


def test_torch():
    require("torch")
    assert known_share(range(40), "import torch", TORCH_STARTS, TORCH_STEPS, TORCH_FILLERS) > 0.7
    assert known_share(range(60), "import torch", TORCH_STARTS, TORCH_FUNCTIONS, TORCH_FILLERS) > 0.5
    assert known_share(range(10), "import torch", TORCH_STARTS, HIDDEN_TENSORS, TORCH_FILLERS) > 0.1
