"""Runs the functions that nothing in the file called.

Code that we cannot see calls them, in any order. So each is run as something that may or may not happen, and
those that use a model are run again when a later one has changed the state that they may have read.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from tree_sitter import Node

from lsp_server.callers.call_sites import CallSite, Route, SessionRun
from lsp_server.callers.linking import HOLE
from lsp_server.callers.python.imports import speaks_of_models
from lsp_server.callers.python.interpreter import escapes, frameworks, functions, objects, requests, skipping
from lsp_server.callers.python.interpreter.calls import EXPECTS_FAILURE
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library.unknowns import MOCK
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.outlines import identifiers
from lsp_server.callers.python.parsing.tree import Source, parts
from lsp_server.callers.python.survey import may_write_model, names_a_model, outline_of
from lsp_server.callers.python.values import (
    CONTENTS,
    UNKNOWN,
    Argument,
    Cell,
    Class,
    Function,
    Instance,
    ItemRow,
    Value,
)

_NAME = re.compile(r"\w+")
_STAND_IN = re.compile(r"(?:mock|fake|stub|dummy)\w*_sess(?:ion)?$")
_CONSTRUCTION = -1
"""Stands for the making of a method's receivers, among their numbers."""
_MOST_INSTANCES = 3
_MOST_ROUNDS = 3
_MOST_DEPENDENCIES = 4
"""In one chain."""
_FIRST_CALL = "unless another call changes the state first"
_FIRST_GETS_HERE = "if the first call gets this far"


class Uncalled:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._sites: dict[tuple[Function, int], list[CallSite]] = {}
        self._writers: defaultdict[str, set[Function]] = defaultdict(set)
        """For each attribute or outer variable, the functions that were seen to write to it."""

    def sites(self) -> list[CallSite]:
        """Leaves out the functions that turned out to have a caller, even one in code that never runs."""
        machine = self._machine
        source, kept = machine.source, []
        wanted = {function.name for (function, _), sites in self._sites.items() if sites}
        called_in_dead_code: defaultdict[str, list[int]] = defaultdict(list)
        for span in machine.skipped if wanted else ():
            for name in identifiers(source, _NAME, *span):
                if source[name] in wanted and _is_callable(source, name):
                    called_in_dead_code[source[name]].append(name.start_byte)
        for (function, at), sites in self._sites.items():
            is_called = function.place.node in machine.entered or not all(
                map(function.place.span.touches, called_in_dead_code[function.name])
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
                # Its own changes count too, since it may be called again.
                done[function] = changes if is_wanted else -1
                changes += is_wanted and self._run_function(function)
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
        defined += [function for function in self._inherited() if function.place.node not in seen]
        waiting = [f for f in defined if f.place.node not in machine.entered and self._matters(f)]
        mentioned = set[str]().union(*(outline_of(f).words - {f.name} for f in waiting))

        def precedence(function: Function) -> tuple[bool, ...]:
            is_method, is_far = function.owner is not None, not names_a_model(function)
            is_aside = not machine.survey.leads_to_model(function)
            # An object is called by no name but that of its class.
            name = function.owner.name if function.owner and function.name == "__call__" else function.name
            return name in mentioned, is_method, function.name != "__init__", is_aside, is_far

        return sorted(waiting, key=precedence)

    def _inherited(self) -> dict[Function, None]:
        """The methods that our classes have from other files. A subclass often gives just the model."""
        speaks = cache(lambda source: speaks_of_models(source.text.content))
        return {
            method: None
            for heir in self._machine.classes.values()
            for base in heir.bases
            if base.place.source is not heir.place.source and speaks(base.place.source)
            for name, method in base.scope.slots.items()
            if isinstance(method, Function) and method.owner and objects.member(heir, name) is method
        }

    def _matters(self, function: Function) -> bool:
        """Whether it may use a model, or change what a function that does will read."""
        survey, outline = self._machine.survey, outline_of(function)
        if survey.leads_to_model(function) or may_write_model(outline):
            return True
        if function.owner:
            is_near = any(map(survey.class_leads_to_model, function.owner.lineage))
        else:
            variables = function.closure.slots
            is_near = any(
                word in ("global", "nonlocal") or isinstance(variables.get(word), Cell)
                for word in outline.words
            )
        return is_near and (bool(outline.assigned or outline.filled) or "setattr" in outline.called)

    def _run_function(self, function: Function) -> bool:
        """Tells whether it changed the state."""
        machine, has_changed = self._machine, False
        store, sites = machine.store, machine.trace.sites
        machine.steps_spent.clear()
        with machine.inside(machine.frame, Route(is_supposed=True)):
            machine.is_muted = False
            count = len(sites)
            receivers = self._receivers(function)
            # Making the receivers is what runs a constructor.
            for at, receiver in enumerate(receivers if function.name != "__init__" else ()):
                since, call = store.now(), Invocation(machine, function.place, is_open=True)
                machine.route = Route(is_supposed=True)
                if function.place.source is not machine.source:
                    # The name of the class stands for the call of a method that it inherits.
                    heir = receiver.of_class if isinstance(receiver, Instance) else receiver
                    if not isinstance(heir, Class) or heir.place.source is not machine.source:
                        continue
                    call.place, machine.route = heir.place, Route((heir.place.location,), is_supposed=True)
                untouched, entered = store.capture(since), set(machine.entered)
                with machine.muted(any(map(EXPECTS_FAILURE.search, function.decorators))):
                    self._call(function, call.with_receiver(receiver) if receiver else call)
                self._keep_turns(entered)
                after = store.capture(since)
                has_changed |= any(store.merge(since, [untouched, after]))
                for name in {name for cell, name in after.changes if cell.born < since.clock}:
                    # What another function made unknown cannot widen, yet this one may set it up.
                    has_changed |= bool(self._writers[name]) and function not in self._writers[name]
                    self._writers[name].add(function)
                self._sites[function, at] = sites[count:] + self._still_possible(function, at, sites[count:])
                del sites[count:]
        return has_changed

    def _keep_turns(self, entered_before: set[Node]) -> None:
        """A public method that a supposed call took nowhere near its model has other callers to do that."""
        machine = self._machine
        for node in machine.entered - entered_before - machine.fruitful:
            method = machine.functions.get(node)
            if not method or not method.owner or method.name.startswith("_") or not method.parameters[1:]:
                continue
            is_near = names_a_model(method) or outline_of(method).called_on_self
            if is_near and machine.survey.leads_to_model(method):
                machine.entered.remove(node)

    def _still_possible(self, function: Function, at: int, latest: list[CallSite]) -> list[CallSite]:
        """The sites of the function's earlier rounds, when less had been changed and more was known.

        They hold for its first call, unless another function writes to what it reads or a condition
        keeps that call out.
        """
        if not (earlier := self._sites.get((function, at))):
            return []
        reach = self._machine.survey.reach_of(function)
        read = reach.words | {CONTENTS} if reach else self._writers.keys()
        writers = {writer for name in self._writers.keys() & read for writer in self._writers[name]}
        if not writers:
            return earlier
        seen, kept, is_alone = {site.location for site in latest}, [], writers == {function}
        # Each round forks anew, so the same way to a call would pass for another.
        ways = {(site.location, site.route.calls): site.route for site in latest}
        for site in earlier:
            # A condition, such as "the buffer is complete", may keep the first calls out.
            if is_alone and not site.route.guards:
                kept.append(site)
            elif site.location not in seen or (function in writers and _is_no_placeholder(site, latest)):
                assumption = site.route.assumption or (_FIRST_GETS_HERE if is_alone else _FIRST_CALL)
                route = ways.get((site.location, site.route.calls), site.route)
                kept.append(replace(site, route=route._replace(assumption=assumption)))
        return kept

    def _call(self, function: Function, call: Invocation) -> None:
        call.keywords = {name: Argument(String(HOLE), function.place) for name in _strings_of(function)}
        if function.name.startswith("test"):
            call.keywords |= dict(self._fixtures(function))
        for name, value in requests.arguments(self._machine, function):
            call.keywords[name] = Argument(value, function.place)
        call.keywords = call.keywords | self._dependencies(function)
        if skipping.can_enter(self._machine, function):
            functions.run_body(function, call)
        else:
            skipping.pass_over(function, call)

    def _dependencies(self, function: Function, depth: int = 0) -> dict[str, Argument]:
        """What FastAPI passes to a handler, or to another dependency."""
        machine, given = self._machine, {}
        for name, provider in (
            frameworks.dependencies(machine, function) if depth < _MOST_DEPENDENCIES else ()
        ):
            runs = objects.member(provider, "__init__") if isinstance(provider, Class) else provider
            call = Invocation(machine, function.place)
            if isinstance(runs, Function):
                call.keywords = self._dependencies(runs, depth + 1)
                # The request fills the other parameters.
                call.is_open = True
            if isinstance(provider, Function) and provider.is_generator:
                value = (
                    functions.run_body(provider, call) if skipping.can_enter(machine, provider) else UNKNOWN
                )
                value = value.element if isinstance(value, ItemRow) else UNKNOWN
            else:
                value = machine.call(provider, call)
            given[name] = Argument(value, function.place)
        return given

    def _fixtures(self, test: Function) -> Iterator[tuple[str, Argument]]:
        """What pytest passes to a test, from the fixtures of its own file, and the mocks of others."""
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
            elif _STAND_IN.search(name):
                yield name, Argument(MOCK, test.place)

    def _receivers(self, function: Function) -> list[Value | None]:
        owner = function.owner
        if owner is None or "staticmethod" in function.decorators:
            return [None]
        if "classmethod" in function.decorators:
            return [owner]
        classes = [owner, *(heir for heir in owner.heirs if objects.member(heir, function.name) is function)]
        if function.place.source is not self._machine.source:
            classes = [kin for kin in classes if kin.place.source is self._machine.source]
        if not any(kin.instances for kin in classes):
            self._instantiate(classes, function)
        instances = [instance for kin in classes for instance in kin.instances][-_MOST_INSTANCES:]
        for instance in instances:
            escapes.take_back(self._machine, instance)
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


def _strings_of(function: Function) -> Iterator[str]:
    """The parameters that are annotated `str` and have no default."""
    source, node = function.place
    listed = node.child_by_field_name("parameters")
    for parameter in parts(listed) if listed and "str" in source[listed] else ():
        if parameter.type == "typed_parameter" and source[parts(parameter)[-1]] == "str":
            yield from (source[name] for name in parts(parameter)[:1] if name.type == "identifier")


def _is_no_placeholder(site: CallSite, latest: list[CallSite]) -> bool:
    """Whether a run is fed arrays of the right shapes, which are then meant to be fed as they are."""
    later = (each for each in latest if isinstance(each, SessionRun) and each.location == site.location)
    if not isinstance(site, SessionRun) or any(
        each.entries.by_name.keys() != site.entries.by_name.keys() for each in later
    ):
        return False
    for port, entry in site.fed():
        shape, dims = entry.value.type.shape, port.dims
        if entry.value.form not in (None, *site.runtime.accepted):
            return False
        if shape is not None and dims is not None:
            pairs = zip(shape, dims, strict=False)
            if len(shape) != len(dims) or any(
                isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs
            ):
                return False
    return True


def _is_callable(source: Source, name: Node) -> bool:
    """Whether a name is called, or is an attribute of `self`, which may be a method that is passed on."""
    outer = name.parent
    if outer and outer.type == "attribute" and name == outer.child_by_field_name("attribute"):
        if source[parts(outer)[0]] == "self":
            return True
        outer = outer.parent
    return outer is not None and outer.type == "call"
