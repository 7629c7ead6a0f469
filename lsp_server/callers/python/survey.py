"""What the outline of a function tells: whether it can reach a model, and what it may change.

Calls are matched to functions by name alone, which errs towards reaching too much.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from lsp_server.base.work import checkpoint
from lsp_server.callers.python.modules import Modules
from lsp_server.callers.python.parsing.outlines import Outline, outline_at
from lsp_server.callers.python.values import Class, External, Function, Imported, Value

WRITES_A_MODEL = re.compile(r"export|save|quantize|convert|optimi[sz]e|write|dump|to_onnx|copy|move|rename")
"""Part of the name of a function that may."""
_ENDS = re.compile(r"^_*(?:to_)?[^_]+|(?:to_)?[^_]+$")
_MODEL_WORDS = frozenset(
    {"InferenceSession", "readNet", "readNetFromONNX", "setInput", "get_inputs", "get_outputs"}
    | {"run", "run_async", "run_with_ort_values", "run_with_iobinding", "io_binding"}
    | {"bind_input", "bind_cpu_input", "bind_ortvalue_input", "bind_output", "chdir"}
)
_OF_ONNX = frozenset({"load", "load_model", "export"})
_MOST_REACHED = 60


def outline_of(function: Function) -> Outline:
    if function.outline is None:
        function.outline = outline_at(function.place)
    return function.outline


def names_a_model(function: Function) -> bool:
    outline = outline_of(function)
    uses_onnx = "onnx" in outline.words and not outline.called.isdisjoint(_OF_ONNX)
    return uses_onnx or not outline.words.isdisjoint(_MODEL_WORDS)


@lru_cache(maxsize=256)
def may_write_model(outline: Outline) -> bool:
    is_on_models = outline.model_files or "onnx" in " ".join(outline.words).lower()
    # Arrays and containers have a `copy` too.
    words = outline.words if "shutil" in outline.words else outline.words - {"copy", "deepcopy"}
    # In the middle of a name, as in the option "do_copy_in_default_stream", a verb is seldom what is done.
    ends = (end for word in words for end in _ENDS.findall(word))
    return bool(is_on_models and WRITES_A_MODEL.search(" ".join(ends)))


class Survey:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._by_name: defaultdict[str, list[Function]] = defaultdict(list)
        self._leads: dict[Function | Class, bool] = {}
        self._imported_leads: dict[Imported, bool] = {}
        self._reaches: dict[Function, Outline | None] = {}

    def add(self, name: str, function: Function) -> None:
        """`name` is the function's own, or that of its class."""
        if name != "__init__":
            self._by_name[name].append(function)

    def defines(self, name: str) -> bool:
        return bool(self._by_name.get(name))

    def leads_to_model(self, function: Function) -> bool:
        if function not in self._leads:
            cleared = []
            for other in self._reached(function, passes_cleared=True):
                if self._leads.get(other) or names_a_model(other) or self._uses_an_import(other):
                    self._leads[function] = self._leads[other] = True
                    return True
                cleared.append(other)
            self._leads.update(dict.fromkeys(cleared, False))
        return self._leads[function]

    def class_leads_to_model(self, of_class: Class) -> bool:
        if of_class not in self._leads:
            self._leads[of_class] = any(map(self.leads_to_model, self._by_name.get(of_class.name, ())))
        return self._leads[of_class]

    def reach_of(self, function: Function) -> Outline | None:
        """The outline of a function together with all that it calls. None when it could change anything."""
        if function not in self._reaches:
            self._reaches[function] = self._combined_outline(function)
        return self._reaches[function]

    def _combined_outline(self, function: Function) -> Outline | None:
        outlines = [outline_of(other) for other in islice(self._reached(function), _MOST_REACHED)]
        reach = Outline(
            words=frozenset().union(*(outline.words for outline in outlines)),
            assigned=frozenset().union(*(outline.assigned for outline in outlines)),
            model_files=frozenset().union(*(outline.model_files for outline in outlines)),
        )
        is_bounded = len(outlines) < _MOST_REACHED and reach.words.isdisjoint(("setattr", "__dict__"))
        return reach if is_bounded else None

    def _reached(self, function: Function, passes_cleared: bool = False) -> Iterator[Function]:
        seen, waiting = {function}, [function]
        yield function
        for caller in waiting:
            checkpoint()
            for name in self._called_names(caller):
                for callee in self._by_name[name]:
                    if callee not in seen and not (passes_cleared and self._leads.get(callee) is False):
                        seen.add(callee)
                        waiting.append(callee)
                        yield callee

    def _called_names(self, function: Function) -> list[str]:
        outline, owner = outline_of(function), function.owner
        names = [*(self._by_name.keys() & outline.words) - {function.name}]
        # An attribute that is called, yet is no method, may be anything that the class sets up.
        if owner and ("super" in outline.words or not outline.called_on_self <= self._by_name.keys()):
            names += [kin.name for kin in owner.lineage]
        return sorted(names)

    def _uses_an_import(self, function: Function) -> bool:
        scope = function.closure
        while scope.parent:
            scope = scope.parent
        return any(
            self._is_lead(scope.slots[word]) for word in scope.slots.keys() & outline_of(function).words
        )

    def _is_lead(self, value: Value) -> bool:
        if isinstance(value, External):
            return (
                value.name.startswith(("onnx.load", "torch.onnx"))
                or value.name.rpartition(".")[2] in _MODEL_WORDS
            )
        if not isinstance(value, Imported):
            return False
        if value not in self._imported_leads:
            self._imported_leads[value] = self._modules.is_lead(*value)
        return self._imported_leads[value]
