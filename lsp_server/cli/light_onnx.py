"""Spares a short-lived process the parts of onnx that it does not use.

The package's `__init__` imports its JSON, tar and subprocess helpers, and an e-mail parser to find its own
version. That is a seventh of a check's time.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec


def postpone_onnx_init() -> None:
    """Submodules and protos are then imported as they are named. Any other name runs the real `__init__`."""
    if "onnx" in sys.modules or not (spec := find_spec("onnx")) or not (loader := spec.loader):
        return
    package = sys.modules["onnx"] = module_from_spec(spec)
    names = vars(package)

    def find(name: str) -> object:
        if name.endswith("Proto") and hasattr(protos := import_module("onnx.onnx_pb"), name):
            names[name] = getattr(protos, name)
        elif find_spec(f"onnx.{name}"):
            names[name] = import_module(f"onnx.{name}")
        elif names.pop("__getattr__", None):
            loader.exec_module(package)
        return getattr(package, name)

    names["__getattr__"] = find
