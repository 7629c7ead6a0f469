"""Names the disease on a photo of a leaf."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
from PIL import Image

DISEASES = ["healthy", "blight", "mildew", "rust", "scab"]
MEAN = np.array([0.485, 0.456, 0.406])
STD = np.array([0.229, 0.224, 0.225])

session = ort.InferenceSession(Path(__file__).parent / "models/classifier.onnx")


def preprocess(photo: str) -> np.ndarray:
    image = Image.open(photo).convert("RGB").resize((224, 224))
    pixels = np.asarray(image, dtype=np.float32) / 255.0
    pixels = (pixels - MEAN) / STD
    return pixels.transpose(2, 0, 1)[np.newaxis]


def classify(photo: str) -> str:
    outputs = session.run(["probabilities"], {"pixel_values": preprocess(photo)})
    return DISEASES[outputs[0].argmax()]


def warm_up() -> None:
    blank = np.zeros((1, 3, 224, 224), dtype=np.float32)
    session.run(None, {"pixel_value": blank})


if __name__ == "__main__":
    warm_up()
    print(classify(sys.argv[1]))
