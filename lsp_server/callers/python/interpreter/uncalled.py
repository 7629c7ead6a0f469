"""Runs the functions that nothing in the file called.

Code that we cannot see calls them, in any order. So each is run as something that may or may not happen, and
those that use a model are run again when a later one has changed the state that they may have read.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from lsp_server.base.text import Span
from lsp_server.callers.call_sites import CallSite, Route
from lsp_server.callers.python.interpreter import functions, objects, skipping
from lsp_server.callers.python.interpreter.calls import EXPECTS_FAILURE
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.parsing.lines import TOKEN
from lsp_server.callers.python.survey import names_a_model, outline_of
from lsp_server.callers.python.values import Argument, Cell, Class, Function, ItemRow, Value

_CHANGES_STATE = re.compile(
    r"\b(?:global|nonlocal|setattr)\b|\] *=(?!=)|\.(?:append|extend|update|pop)\("
    r"|\.\w+ *[-+*/|,:]?=(?!=)"
)
_CALLED = re.compile(r"\b(?:\w+(?=\()|(?<=self\.)\w+)")
_CONSTRUCTION = -1
"""Stands for the making of a method's receivers, among their numbers."""
_MOST_INSTANCES = 3
_MOST_ROUNDS = 3


class Uncalled:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._sites: dict[tuple[Function, int], list[CallSite]] = {}

    def sites(self) -> list[CallSite]:
        """Leaves out the functions that turned out to have a caller, even one in code that never runs."""
        machine = self._machine
        called_in_dead_code: defaultdict[str, list[Span]] = defaultdict(list)
        for span in machine.skipped if any(self._sites.values()) else ():
            for name in _CALLED.findall(TOKEN.sub(_without_text, machine.trace.text[span])):
                called_in_dead_code[name].append(span)
        kept = []
        for (function, at), sites in self._sites.items():
            is_called = function.place.node in machine.entered or any(
                not function.place.span.touches(span.start) for span in called_in_dead_code[function.name]
            )
            kept += sites if at == _CONSTRUCTION or not is_called else []
        return kept

    def run(self) -> None:
        machine = self._machine
        # For each function, how many changes the state had seen when it ran, or -1 if it had a caller.
        done: dict[Function, int] = {}
        changes = 0
        while waiting := self._waiting(done):
            for function in waiting:
                is_wanted = function.place.node not in machine.entered
                changes += is_wanted and self._run_function(function)
                done[function] = changes if is_wanted else -1
        for _ in range(_MOST_ROUNDS - 1 if machine.linker.link_count else 0):
            for function, seen in done.items():
                if 0 <= seen < changes and machine.survey.leads_to_model(function):
                    changes += self._run_function(function)
                    done[function] = changes

    def _waiting(self, done: dict[Function, int]) -> list[Function]:
        """Callers come first, since the functions that they reach then need no guessing."""
        machine = self._machine
        seen = {function.place.node for function in done}
        defined = [function for node, function in machine.functions.items() if node not in seen]
        waiting = [f for f in defined if f.place.node not in machine.entered and self._matters(f)]
        mentions = Counter(word for f in waiting for word in outline_of(f).words - {f.name})

        def precedence(function: Function) -> tuple[bool, ...]:
            is_method, is_far = function.owner is not None, not names_a_model(function)
            return mentions[function.name] > 0, is_method, function.name != "__init__", is_far

        return sorted(waiting, key=precedence)

    def _matters(self, function: Function) -> bool:
        """Whether it may use a model, or change what a function that does will read."""
        survey = self._machine.survey
        if survey.leads_to_model(function) or outline_of(function).may_write_model:
            return True
        if function.owner:
            is_near = any(map(survey.class_leads_to_model, (function.owner, *function.owner.bases)))
        else:
            variables = function.closure.slots
            is_near = any(
                word in ("global", "nonlocal") or isinstance(variables.get(word), Cell)
                for word in outline_of(function).words
            )
        return is_near and _CHANGES_STATE.search(function.place.code) is not None

    def _run_function(self, function: Function) -> bool:
        """Tells whether it changed the state."""
        machine, has_changed = self._machine, False
        store, sites = machine.store, machine.trace.sites
        machine.steps_spent.clear()
        with machine.inside(machine.frame, Route(is_supposed=True)):
            machine.is_muted = False
            count = len(sites)
            for at, receiver in enumerate(self._receivers(function)):
                since, call = store.now(), Invocation(machine, function.place, is_open=True)
                untouched = store.capture(since)
                with machine.muted(any(map(EXPECTS_FAILURE.search, function.decorators))):
                    self._call(function, call.with_receiver(receiver) if receiver else call)
                has_changed |= any(store.merge(since, [untouched, store.capture(since)]))
                self._sites[function, at] = sites[count:]
                del sites[count:]
        return has_changed

    def _call(self, function: Function, call: Invocation) -> None:
        if function.name == "__init__":
            return
        if function.name.startswith("test"):
            call.keywords = dict(self._fixtures(function))
        if skipping.can_enter(self._machine, function):
            functions.run_body(function, call)
        else:
            skipping.pass_over(function, call)

    def _fixtures(self, test: Function) -> Iterator[tuple[str, Argument]]:
        """What pytest passes to a test, from the fixtures of its own file."""
        machine = self._machine
        for name, _ in test.parameters:
            fixture = test.closure.slots.get(name)
            is_overridden = objects.member(test.owner, name) or "parametrize" in test.decorators
            if isinstance(fixture, Function) and "fixture" in fixture.decorators and not is_overridden:
                with machine.muted():
                    value = functions.run_body(fixture, Invocation(machine, fixture.place, is_open=True))
                if fixture.is_generator and isinstance(value, ItemRow):
                    value = value.element
                yield name, Argument(value, test.place)

    def _receivers(self, function: Function) -> list[Value | None]:
        owner = function.owner
        if owner is None or "staticmethod" in function.decorators:
            return [None]
        if "classmethod" in function.decorators:
            return [owner]
        classes = [owner, *(heir for heir in owner.heirs if objects.member(heir, function.name) is function)]
        if not any(kin.instances for kin in classes):
            self._instantiate(classes, function)
        instances = [instance for kin in classes for instance in kin.instances][-_MOST_INSTANCES:]
        # The unknown code that got the object is the very code that we now stand in for.
        for instance in instances:
            for name, value in (instance.handed_over or {}).items():
                self._machine.store.write(instance, name, value)
        return [*instances]

    def _instantiate(self, classes: list[Class], function: Function) -> None:
        """Makes an object of each class that no other derives from."""
        sites = self._machine.trace.sites
        count = len(sites)
        leaves = [kin for kin in classes if not any(kin in other.bases for other in classes)]
        for of_class in leaves[:_MOST_INSTANCES]:
            objects.instantiate(of_class, Invocation(self._machine, function.place, is_open=True))
        self._sites[function, _CONSTRUCTION] = sites[count:]
        del sites[count:]


def _without_text(token: re.Match[str]) -> str:
    return " " if token.lastgroup in ("string", "comment") else token[0]
