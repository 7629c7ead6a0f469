"""Looks at each call and subscript, and notes what the rules need. It changes no value."""

from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.library import axes, processes, providers
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import Session
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.values import Value


def subscript(machine: Machine, place: Place, container: Value, key: Value) -> None:
    if isinstance(container, Array):
        axes.use_index(machine, place, container, key)


def method_call(call: Invocation, receiver: Value) -> None:
    if isinstance(receiver, Array):
        axes.use_axes(call)
    elif call.name == "set_providers" and isinstance(receiver, Session) and not receiver.is_opencv:
        providers.note_choice(call, 1, falls_back=False)
    else:
        processes.note_work(call)


def external_call(name: str, call: Invocation) -> None:
    if name.startswith(("numpy.", "scipy.special.")):
        axes.use_axes(call)
    elif name.startswith("onnxruntime.") and call.name == "InferenceSession":
        providers.note_session(call)
    elif name in processes.PICKLERS:
        processes.note_pickling(call, name, [*call.positional[:1]])
    elif name in processes.STARTERS:
        processes.note_start(call)
