"""Records and small tools that know nothing about ONNX."""
