"""Runs models in onnxruntime, which is only ever loaded in a worker process that can be killed."""
