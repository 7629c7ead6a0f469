"""The note that stands in a skeleton's tensor for a payload that was left on disk.

The note is an `external_data` entry, so it follows the tensor through copies and through onnx's version
converter. Taking it out and putting the payload back gives exactly the tensor of the file.
"""

import os
from typing import NamedTuple

from onnx import StringStringEntryProto, TensorProto

# The key is new in each process, so no file can hold a note of its own.
_KEY = f"deferred-{os.urandom(4).hex()}"


class Deferred(NamedTuple):
    """Where the content of one of a tensor's data fields lies in the model's file."""

    field: int
    offset: int
    length: int
    in_scratch: int = 0
    """1 for the payload of a new tensor, which lies in the model's `scratch` file instead."""
    was_external: int = 0
    """1 for a new tensor that stands for one of a side file."""

    def note(self) -> bytes:
        """The serialized field to append to the tensor."""
        entry = StringStringEntryProto(key=_KEY, value=" ".join(map(str, self)))
        return TensorProto(external_data=[entry]).SerializeToString()


def deferred_payload(tensor: TensorProto) -> Deferred | None:
    for entry in tensor.external_data:
        if entry.key == _KEY:
            return Deferred(*map(int, entry.value.split()))
    return None


def drop_note(tensor: TensorProto) -> None:
    for index in reversed(range(len(tensor.external_data))):
        if tensor.external_data[index].key == _KEY:
            del tensor.external_data[index]
