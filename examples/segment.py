"""Measures how much of a leaf is diseased."""

import sys

import numpy as np
import onnxruntime as ort
from PIL import Image


def diseased_share(photo: str) -> float:
    session = ort.InferenceSession("models/segmenter.onnx")
    pixels = np.asarray(Image.open(photo).convert("RGB"), dtype=np.float32) / 255.0
    (lesions,) = session.run(None, {"image": pixels.transpose(2, 0, 1)[np.newaxis]})
    return float((lesions > 0.5).mean())


if __name__ == "__main__":
    print(f"{diseased_share(sys.argv[1]):.0%}")
