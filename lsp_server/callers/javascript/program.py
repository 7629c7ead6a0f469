"""Runs a file, the files that call it and the modules that they import, and then their handlers."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from lsp_server.callers.call_sites import Route
from lsp_server.callers.javascript import calls, loading, properties, runtime, values
from lsp_server.callers.javascript.expressions import EXPRESSIONS, other_expression
from lsp_server.callers.javascript.files import is_generated
from lsp_server.callers.javascript.machine import Arguments, BudgetError, Machine, Round
from lsp_server.callers.javascript.module_index import ModuleIndex
from lsp_server.callers.javascript.parsing import (
    FUNCTIONS,
    Place,
    Source,
    declared_names,
    descendants,
    has_keyword,
    parse,
    parts,
)
from lsp_server.callers.javascript.statements import STATEMENTS
from lsp_server.callers.javascript.values import (
    UNKNOWN,
    Closure,
    Entry,
    Imported,
    Library,
    Scope,
    String,
    Table,
    Value,
)
from lsp_server.callers.linking import HOLE

_MOST_ROUNDS = 16
"""A text that handlers keep adding to takes about ten."""
_MOST_DEPTH = 90
"""Of expressions, blocks and calls together. Each level takes a few frames of Python's own stack."""
_TOO_DEEP = f"nests code and calls more than {_MOST_DEPTH} levels deep"
_MOST_MODULES = 80
_MOST_INSTANCES = 4
"""How many closures of one function are run as handlers."""
_LEAD_OUTSIDE = {*properties.GLOBAL_OBJECT, "this", "import", "require", "ort", "Tensor", "create", "run"}


class Interpreter(Machine):
    def follow(self) -> None:
        for _ in range(_MOST_ROUNDS):
            self.round = Round()
            # A page comes before its scripts, since it gives them their globals.
            for source in (*reversed(self.callers), self.main):
                self._run_module(source)
            self._run_handlers()
            if self.store.end_round():
                return
        # A value that has yet to arrive would make working code look wrong.
        raise BudgetError

    def evaluate(self, node: Node | None) -> Value:
        if node is None or self.depth > _MOST_DEPTH:
            self.excess = _TOO_DEEP if node else self.excess
            return UNKNOWN
        self.spend()
        self.depth += 1
        value = EXPRESSIONS.get(node.type, other_expression)(self, node)
        self.depth -= 1
        return UNKNOWN if value is values.NEVER else value

    def execute(self, node: Node | None) -> bool:
        if node is None or self.depth > _MOST_DEPTH:
            self.excess = _TOO_DEEP if node else self.excess
            return True
        self.spend()
        self.depth += 1
        is_reached = True
        if node.type == "export_statement":
            self._export(node)
        elif handler := STATEMENTS.get(node.type):
            is_reached = handler(self, node)
        elif node.type == "ERROR":
            self.hoist(parts(node))
            for part in parts(node):
                self.execute(part)
        else:
            self.release([self.evaluate(node)], may_change=False)
        self.depth -= 1
        return is_reached

    def call(self, callee: Value, arguments: Arguments, this: Value | None = None) -> Value:
        return calls.call(self, callee, arguments, this)

    def find_source(self, importer: Source, specifier: str) -> Source | None:
        folder = importer.text.path.parent
        if HOLE in specifier:
            return None
        if os.path.isabs(specifier) and Path(specifier).is_relative_to(folder):
            specifier = f"./{Path(specifier).relative_to(folder).as_posix()}"
        path = self.host.ask(ModuleIndex, ModuleIndex.find, folder, specifier)
        if path and path not in self.sources:
            if len(self.sources) > _MOST_MODULES:
                self.excess = f"leads to more than {_MOST_MODULES} other files"
                return None
            text = self.host.source(path)
            self.sources[path] = parse(text) if text and not is_generated(text) else None
        return self.sources[path] if path else None

    def load(self, importer: Source, specifier: str) -> Value:
        source = self.find_source(importer, specifier)
        if source is None and (kind := runtime.runtime_of(specifier)):
            return Library("ort", kind)
        if source is None and specifier.endswith(".json"):
            return loading.data_at(self, importer, specifier)
        if loading.NAMES_A_MODEL.search(specifier):
            if not specifier.startswith(".") and (file := loading.asset_at(self, importer, specifier)):
                return values.path_string(file)
            path = re.sub(r"^[@~$]", HOLE, specifier)
            return String((importer.text.path.parent / path).as_posix() if path.startswith(".") else path)
        if source is None:
            return UNKNOWN if specifier.startswith((".", HOLE)) else Library(specifier.removeprefix("node:"))
        if any(node.type == "export_statement" for node in source.root.named_children):
            return values.Module(source)
        module = self.store.read((self._run_module(source), "module"))
        return properties.read(self, module, String("exports"), Place(source, source.root))

    def exported(self, source: Source, name: str) -> Value:
        scope = self._run_module(source)
        if name == "default" and "export default" in scope.names:
            return properties.resolved(self, self.store.read((scope, "export default")))
        if (source, name) in self.round.sought:
            return UNKNOWN
        self.spend()
        self.round.sought.add((source, name))
        value = next((each for each in self._exports(source, scope, name) if each != UNKNOWN), UNKNOWN)
        self.round.sought.remove((source, name))
        return value

    def _exports(self, source: Source, scope: Scope, name: str) -> Iterator[Value]:
        for node in source.root.named_children:
            if node.type != "export_statement":
                continue
            origin, clause = node.child_by_field_name("source"), next(iter(parts(node)), node)
            if clause.type == "export_clause":
                inner = [
                    source[parts(each)[0]]
                    for each in parts(clause)
                    if source[(parts(each) or [each])[-1]] == name
                ]
            elif clause.type == "namespace_export":
                inner = ["*"] * source[clause].endswith(f" {name}")
            else:
                declared = declared_names(source, node.child_by_field_name("declaration") or node)
                inner = [name] * (origin is not None or name in declared)
            for own in inner:
                value = (
                    Imported(source, source[origin][1:-1], own) if origin else self.store.read((scope, own))
                )
                yield properties.resolved(self, value)

    def _export(self, node: Node) -> None:
        declaration, code = node.child_by_field_name("declaration"), node.child_by_field_name("value")
        self.execute(declaration)
        names = list(declared_names(self.source, declaration)) if declaration else []
        if has_keyword(node, "default"):
            self.declare(
                "export default", properties.variable(self, names[0]) if names else self.evaluate(code)
            )
        elif declaration and has_keyword(declaration, "let") and self.source.text.path.suffix == ".svelte":
            for name in names:
                self.store.write(self.cell_of(name), UNKNOWN, is_certain=False)

    def run_script(self, specifier: str) -> None:
        source = self.find_source(self.source, specifier)
        if source:
            self.round.scripts.add(source)
            self._run_module(source, is_classic=True)

    def _run_module(self, source: Source, is_classic: bool = False) -> Scope:
        """What a classic script or a page declares is global."""
        if source in self.round.modules:
            return self.round.modules[source]
        root, context = source.root, self.context(source)
        scope = self.round.modules[source] = self.scope(context, Place(source, root), None)
        with self.store.task(), self.inside(scope, context, Route()):
            self.store.create((source, "this"), Table(is_open=True))
            self._declare_imports(root)
            self.hoist_vars(root)
            self.hoist(parts(root))
            if is_classic or source.text.path.suffix.lower() in (".html", ".htm"):
                self.round.globals |= dict.fromkeys(scope.names - {"module", "exports"}, scope)
            for script in source.scripts:
                self.run_script(script.attributes.get("src", HOLE))
            for statement in parts(root):
                count = len(self.round.records)
                self.execute(statement)
                if source.expects_failure(statement):
                    self.excuse(count)
            self._forget_what_others_change(source)
        return scope

    def _declare_imports(self, root: Node) -> None:
        exports = self.new(root, Table(), "exports")
        self.declare("exports", exports)
        self.declare("module", self.new(root, Table({"exports": Entry(exports)}, is_open=True)))
        for statement in (node for node in root.named_children if node.type == "import_statement"):
            nodes = list(descendants(statement, frozenset({"import_specifier"})))
            specifier = next((self.source[node][1:-1] for node in nodes if node.type == "string"), HOLE)
            for node in nodes:
                if node.type == "import_specifier":
                    name, alias = (self.source[(parts(node) or [node])[at]] for at in (0, -1))
                    self.declare(alias, Imported(self.source, specifier, name))
                elif node.type == "identifier" and node.parent:
                    name = "default" if node.parent.type == "import_clause" else "*"
                    self.declare(self.source[node], Imported(self.source, specifier, name))

    def _forget_what_others_change(self, source: Source) -> None:
        """Those are the markup of a page, and the functions that we do not follow."""
        scope, names = self.frame.scope, set(source.changed_by_markup)
        for node in () if self.is_active(source) else parts(source.root):
            declaration = node.child_by_field_name("declaration") or node
            names.update(
                declared_names(source, declaration) if has_keyword(declaration, "let", "var") else ()
            )
        for name in sorted(names & scope.names):
            if isinstance(value := self.store.cells.get((scope, name), UNKNOWN), values.Reference):
                self.release([value])
            if not isinstance(value, Closure | Imported | values.Reference):
                self.store.write_late((scope, name), UNKNOWN)

    def _run_handlers(self) -> None:
        """Runs the functions that unknown code was given, and then those that nothing has called."""
        for closure in self._handlers():
            node = closure.place.node
            route = self.round.released.get(closure)
            is_supposed = route is None or node in self.round.called
            route = Route(is_supposed=True) if route is None or is_supposed else route
            name = Place(closure.place.source, node.child_by_field_name("name") or node.children[0])
            with self.store.task(), self.inside(closure.scope, self.context(closure), route):
                follow = calls.invoke if node.type in FUNCTIONS else calls.construct
                self.release([follow(self, closure, Arguments(name, rest=UNKNOWN))], may_change=False)

    def _handlers(self) -> Iterator[Closure]:
        """Running one may give rise to more. One that other code calls comes last, to get its arguments."""
        done: defaultdict[Node, list[Closure]] = defaultdict(list)
        new, waiting, later = self.round, deque[Closure](), deque[Closure]()
        while new.releases or new.closures or waiting or later:
            self.spend()
            if not new.releases and new.closures:
                closure = new.closures.popleft()
                (later if self._is_mentioned(closure.place) else waiting).append(closure)
                continue
            is_released = bool(new.releases)
            closure = (new.releases or waiting or later).popleft()
            source, node = closure.place
            is_due = (
                len(done[node]) < _MOST_INSTANCES and closure not in done[node] and self.is_active(source)
            )
            if is_due and (is_released or not (node in new.called or self._stands_alone(closure))):
                done[node].append(closure)
                yield closure

    def _stands_alone(self, closure: Closure) -> bool:
        """Whether it is a function of a module that uses only its arguments, and no model among them."""
        source, node = closure.place
        if closure.scope.parent or not source.is_module:
            return False
        words = set(re.findall(r"[\w$]+", source[node.child_by_field_name("body") or node]))
        words.update(re.findall(r"=\s*([\w$]+)", source[node.child_by_field_name("parameters") or node]))
        return all(map(words.isdisjoint, (_LEAD_OUTSIDE, closure.scope.names, self.round.globals)))

    def _is_mentioned(self, place: Place) -> bool:
        node = place.node
        name = node.child_by_field_name("name") or (node.parent and node.parent.child(0))
        word = place.source[name] if name else ""
        is_method = node.type == "method_definition"
        return sum(source.calls[word] for source in self.round.modules) > (
            is_method or node.type == "function_declaration"
        )
