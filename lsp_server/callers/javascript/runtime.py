"""What onnxruntime does in JavaScript: sessions, tensors, runs and their results."""

import math
import re
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from lsp_server.base.wording import quote, with_article
from lsp_server.callers.analysis import Feed, Mark
from lsp_server.callers.array_types import ArrayType, Shape, plain_shape
from lsp_server.callers.call_sites import (
    EarlyUse,
    FeedEntries,
    FeedEntry,
    Gap,
    Given,
    OutputUse,
    ResultUse,
    Runtime,
    SessionRun,
    TensorMaking,
    ValueForm,
    Visit,
)
from lsp_server.callers.evidence import SESSION_NAME
from lsp_server.callers.feed_sizes import FeedSizes, sizes_fed_to
from lsp_server.callers.javascript import loading, values
from lsp_server.callers.javascript.machine import Arguments, Machine
from lsp_server.callers.javascript.notation import PICK
from lsp_server.callers.javascript.parsing import Place, Source, parts, unwrapped
from lsp_server.callers.javascript.values import (
    UNKNOWN,
    Entry,
    ItemRow,
    Promise,
    Session,
    String,
    Table,
    Tensor,
    TypedArray,
    Value,
    only,
)
from lsp_server.callers.linking import HOLE, ModelLink, Trust
from lsp_server.callers.trees import span_of
from lsp_server.model.dtypes import dtype_name
from lsp_server.shapes import TensorType

WEB = Runtime(
    accepted=frozenset({ValueForm.ARRAY}),
    converted=frozenset(),
    refused=frozenset({ValueForm.LIST, ValueForm.SCALAR, ValueForm.STRING}),
    array_noun="a Tensor",
    raw_dtypes=(),
    overrides_defaults=False,
    returns_containers=False,
    tensor_noun="tensor",
    feed_phrase="run takes an object",
)
NODE = WEB._replace(ignores_extra_keys=True)
ANY = NODE._replace(returns_containers=True)
"""React Native's, and that of a session whose package we do not know."""

TYPED_ARRAYS = {
    **{f"{kind}{bits}": f"{kind.title()}{bits}Array" for kind in ("int", "uint") for bits in (8, 16, 32)},
    **{f"float{bits}": f"Float{bits}Array" for bits in (16, 32, 64)},
    "int64": "BigInt64Array",
    "uint64": "BigUint64Array",
}
DTYPES = {kind: dtype for dtype, kind in TYPED_ARRAYS.items()} | {"Uint8ClampedArray": "uint8"}
_HOLDERS = {dtype: (with_article(kind), "an array") for dtype, kind in TYPED_ARRAYS.items()} | {
    "uint8": ("a Uint8Array", "a Uint8ClampedArray", "an array"),
    "float16": ("a Uint16Array", "a Float16Array", "an array"),
    "bool": ("a Uint8Array", "an array"),
    "int4": ("a Uint8Array",),
    "uint4": ("a Uint8Array",),
    "string": ("an array",),
}
_FEED_NAME = re.compile(r"(?i)^\{|feed|input")
_USES_THE_RUNTIME = re.compile(r"onnxruntime|\bort\.[A-Z]")
_CHANGES_DIMS = re.compile(r"dims(?:(?:\[\w+\])? ?=[^=]|\.(?:push|pop|unshift|shift|splice)\()")
_RESHAPED = "reshaped"
"""A cell that is written once any tensor's dims are changed."""
_OF_PROMISES = ("then", "catch", "finally", "constructor")
_UNKNOWN_MODEL = Gap("it is not known which model its session loads", PICK)


def runtime_of(package: str) -> Runtime | None:
    """For the name of a package, or the URL of its script."""
    if found := re.search(r"(?:^|[/:])onnxruntime-(web|node|react-native|common)(?:$|[/@])", package):
        return {"web": WEB, "node": NODE}.get(found[1], ANY)
    return WEB if re.search(r"(?:^|/)ort(?:\.\w+)*\.m?js$", package) else None


def call_function(machine: Machine, name: str, runtime: Runtime, arguments: Arguments) -> Value:
    match name:
        case "ort.InferenceSession.create":
            given = arguments.at(0)
            _needs_value(machine, given, arguments.place(0))
            link = loading.link_of(machine, given, arguments.place(0))
            is_named = not any(
                HOLE in loading.path_of(each).rpartition("/")[2] for each in values.present(given)
            )
            return Promise(Session(link, runtime, is_named), arguments.call)
        case "ort.Tensor":
            return _new_tensor(machine, arguments)
        case "ort.Tensor.fromImage":
            return Promise(Tensor(ArrayType(None, (None,) * 4)), arguments.call)
    return Tensor(ArrayType()) if name.startswith("ort.Tensor.from") else UNKNOWN


def _new_tensor(machine: Machine, arguments: Arguments) -> Value:
    first = machine.content(arguments.at(0))
    has_type = not isinstance(first, TypedArray | ItemRow) and (
        only(first, String) or len(arguments.values) > 2
    )
    if not has_type and not isinstance(first, TypedArray | ItemRow):
        # Of two arguments, the second is either the data or the dims.
        is_listed = len(arguments.values) == 2 and unwrapped(arguments.place(1).node).type == "array"
        is_data = (
            arguments.place(0).node.type != "identifier" or "type" not in arguments.place(0).code.lower()
        )
        return Tensor(ArrayType(None, _dims(machine, arguments, 1) if is_listed and is_data else None))
    at = int(bool(has_type))
    named = _given(machine, arguments.at(0), arguments.place(0)) if has_type else None
    data, dims = _data(machine, arguments.at(at), arguments.place(at)), None
    shape = data.type.shape or (None,)
    if arguments.at(at + 1) != values.UNDEFINED:
        dims = Given(
            arguments.place(at + 1).location, type=ArrayType(None, _dims(machine, arguments, at + 1))
        )
    machine.record(TensorMaking(named, data, dims, _HOLDERS))
    dtype = named.name if named else DTYPES[first.kind] if isinstance(first, TypedArray) else None
    sizes = dims.type.shape if dims else shape
    sizes = sizes and tuple(None if size is None or size < 0 else size for size in sizes)
    return Tensor(ArrayType(dtype if dtype in _HOLDERS else None, sizes), arguments.call)


def _data(machine: Machine, value: Value, place: Place) -> Given:
    content = machine.content(value)
    if not isinstance(content, TypedArray | ItemRow):
        return Given(place.location)
    noun = with_article(content.kind) if isinstance(content, TypedArray) else "an array"
    # Empty data is a placeholder, which code that we do not see may replace.
    return Given(place.location, ValueForm.LIST, noun, ArrayType(None, (content.length or None,)))


def _dims(machine: Machine, arguments: Arguments, at: int) -> Shape | None:
    """Likewise a size of 0 is a placeholder, and so are empty dims that stand elsewhere."""
    items = machine.row(arguments.at(at)).items
    if items is None or (not items and arguments.place(at).node.type != "array"):
        return None
    return tuple(values.integer(item) or None for item in items)


def call_tensor_method(machine: Machine, tensor: Tensor, name: str, arguments: Arguments) -> Value:
    data = property_of(machine, tensor, "data", arguments.call)
    if name != "reshape":
        return Promise(data, arguments.call) if name == "getData" else UNKNOWN
    dims = Given(arguments.place(0).location, type=ArrayType(None, _dims(machine, arguments, 0)))
    machine.record(TensorMaking(None, _data(machine, data, arguments.place(0)), dims, _HOLDERS))
    return Tensor(ArrayType(tensor.type.dtype, dims.type.shape))


def _type_of(machine: Machine, tensor: Tensor) -> ArrayType:
    may_be_reshaped = machine.store.read(_RESHAPED, values.NEVER) is not values.NEVER
    return ArrayType(tensor.type.dtype) if may_be_reshaped else tensor.type


def note_reshaping(machine: Machine, owner: Value, name: Node) -> None:
    """A tensor's dims are only declared to be read-only. We do not tell one tensor from another."""
    is_change = _CHANGES_DIMS.match(machine.source.text.content, name.start_byte)
    if is_change and any(isinstance(each, Tensor) for each in values.options(owner)):
        machine.store.write_late(_RESHAPED, UNKNOWN)


def property_of(machine: Machine, owner: Session | Tensor, name: str, place: Place) -> Value:
    if isinstance(owner, Session):
        if not owner.link or name not in ("inputNames", "outputNames"):
            return UNKNOWN
        if name == "outputNames" and loading.is_feed_telling(owner.link):
            return UNKNOWN
        ports = owner.link.interface.inputs if name == "inputNames" else owner.link.interface.outputs
        row = replace(
            values.row_of(map(String, ports)), outputs_of=owner.link if name == "outputNames" else None
        )
        return machine.new(place.node, row, owner.link)
    dtype, shape = owner.type.dtype, _type_of(machine, owner).shape
    size = None if shape is None or None in shape else math.prod(filter(None, shape))
    match name:
        case "dims" if shape is not None:
            return machine.new(place.node, values.row_of(map(values.number, shape)))
        case "data" | "cpuData" if isinstance(dtype, str) and dtype in TYPED_ARRAYS and dtype != "float16":
            return TypedArray(TYPED_ARRAYS[dtype], size)
        case "type" if isinstance(dtype, str):
            return String(dtype)
    return values.number(size) if name == "size" else UNKNOWN


def looks_like_a_run(source: Source, call: Node) -> bool:
    """Whether the spelling alone shows a call to be a session's. Very many other things have a `run` too."""
    callee, listed = call.child_by_field_name("function"), parts(call.child_by_field_name("arguments"))
    receiver = callee.child_by_field_name("object") if callee else None
    if not receiver or not 0 < len(listed) <= 3 or not _USES_THE_RUNTIME.search(source.text.content):
        return False
    is_feed = listed[0].type in ("object", "identifier") and _FEED_NAME.search(source[listed[0]])
    return bool(SESSION_NAME.search(source[receiver]) and listed[0].type in ("object", "identifier")) or bool(
        is_feed and re.search("(?i)model|net|coder", source[receiver])
    )


def session_behind(machine: Machine, receiver: Value, arguments: Arguments) -> Session | None:
    """The session whose `run` is called, with the best link that we have. None if it is no session's."""
    found, feed = values.present(receiver), machine.content(arguments.at(0))
    sessions = [each for each in found if isinstance(each, Session)]
    entries = feed.entries if isinstance(feed, Table) else {}
    if not sessions:
        if any(type(each) not in (Value, values.Library, values.ModelFile) for each in found):
            return None
        has_tensors = any(only(entry.value, Tensor) for entry in entries.values())
        if not has_tensors and not looks_like_a_run(*arguments.call):
            return None
    links = [session.link for session in sessions if session.link]
    link = links[0] if links else None
    for other in (*links[1:], *[None] * (len(links) < len(found))):
        link = link and link.either(other)
    if link and len(links) > 1:
        link = link.trusted(Trust.DEFAULT)
    link = loading.chosen_link(machine, arguments.call, allows_general=link is None) or link
    if link is None and isinstance(feed, Table) and not any(session.is_named for session in sessions):
        link = machine.linker.link(machine.linker.resolve_keys(feed.certain_keys, feed.may_have_more))
    imported = re.findall(r"onnxruntime-[a-z-]+", arguments.call.source.text.content)
    runtimes: set[Runtime | None] = {session.runtime for session in sessions} or set(
        map(runtime_of, imported)
    )
    return Session(link, (runtimes.pop() if len(runtimes) == 1 else None) or ANY)


def run(machine: Machine, session: Session, name: Place, arguments: Arguments) -> Value:
    if not session.link or len(session.link.candidates) < 2:
        return _run(machine, session, name, arguments)
    # What picked the model may have picked the feed, so each feed is judged with the models that it suits.
    ways = []
    for feed in values.present(arguments.at(0)) or [arguments.at(0)]:
        given = arguments._replace(values=[feed, *arguments.values[1:]]) if arguments.values else arguments
        links = loading.suited(session.link, machine.content(feed), session.runtime)
        ways += [partial(_run, machine, replace(session, link=link), name, given) for link in links]
    return machine.either(name.node, *ways) if ways[1:] else ways[0]()


def _run(machine: Machine, session: Session, name: Place, arguments: Arguments) -> Value:
    link, route, call = session.link, machine.frame.route, arguments.call
    gap = None if link else _UNKNOWN_MODEL
    machine.record(Visit(call.location, name.location, route.calls, route.is_supposed, gap))
    feed = machine.content(arguments.at(0))
    table = feed if isinstance(feed, Table) else Table(is_open=True)
    if table.is_loose:
        loose = {key: entry._replace(value=UNKNOWN, is_certain=False) for key, entry in table.entries.items()}
        table = Table(loose, is_open=True, display=table.display)
    _needs_value(machine, arguments.at(0), arguments.place(0))
    for entry in (*table.entries.values(), *filter(None, [table.stray])):
        _needs_value(machine, entry.value, entry.place or call)
    if link is None:
        return Promise(UNKNOWN, call)
    for key, entry in table.entries.items():
        if entry.is_certain and (key in link.interface.inputs or not session.runtime.ignores_extra_keys):
            _feed_with(machine, key, entry.value)
    names, wanted = _fetches(machine, link, arguments)
    given = _given(machine, arguments.at(0), arguments.place(0)) if arguments.values else None
    site = SessionRun(
        link, call.location, route, session.runtime, given, _entries(machine, table), names, wanted
    )
    machine.record(site)
    _mark_feed(machine, link, table, arguments)
    asked = [each.name or "" for each in wanted] if names else list(link.interface.outputs)
    if not asked or not set(asked) <= link.interface.outputs.keys():
        asked = list(link.interface.outputs)
    sizes = sizes_fed_to(site)
    results = Table({name: Entry(_output(link, name, sizes)) for name in asked}, results_of=link)
    return Promise(machine.new(call.node, results), call)


def _fetches(machine: Machine, link: ModelLink, arguments: Arguments) -> tuple[Given | None, list[Given]]:
    """What lists the outputs that are asked for, and its items. An object that names none holds options."""
    content, place = machine.content(arguments.at(1)), arguments.place(1)
    if isinstance(content, Table) and not content.is_open:
        items: tuple[Value, ...] = tuple(
            String(key) for key in content.entries if key in link.interface.outputs
        )
    elif content == values.UNDEFINED:
        items = ()
    else:
        items = machine.row(arguments.at(1)).items or (UNKNOWN,)
    spellings = (each.place if isinstance(each, String) else None for each in items)
    places = (spelt if spelt and place.holds(spelt) else place for spelt in spellings)
    wanted = [_given(machine, item, at) for item, at in zip(items, places, strict=True)]
    return Given(place.location) if items else None, wanted


def _given(machine: Machine, value: Value, place: Place | None) -> Given:
    location = place and place.location
    match content := machine.content(value):
        case Tensor():
            return Given(location, ValueForm.ARRAY, "a tensor", _type_of(machine, content))
        case ItemRow() | TypedArray() if place:
            return _data(machine, content, place)
        case values.Number():
            return Given(location, ValueForm.SCALAR, "a number")
        case String(text, spelt):
            name = None if HOLE in text else text
            return Given(location, ValueForm.STRING, "a string", name=name, literal=spelt and spelt.location)
    return Given(location)


def _entries(machine: Machine, table: Table) -> FeedEntries:
    makers = [tensor.maker for entry in table.entries.values() if (tensor := only(entry.value, Tensor))]

    def described(entry: Entry) -> FeedEntry:
        place, tensor = entry.place, only(entry.value, Tensor)
        # A tensor is mended where it is made, unless that code makes those of other inputs too.
        own = place if not tensor else tensor.maker if makers.count(tensor.maker) < 2 else None
        is_beside = tensor and place and table.display and table.display.holds(place)
        return FeedEntry(
            _given(machine, entry.key or UNKNOWN, entry.key_place),
            _given(machine, entry.value, place),
            entry.is_certain
            and not any(isinstance(each, values.Nothing) for each in values.options(entry.value)),
            own and own.location,
            place.code if place and is_beside and place.node.type.endswith("identifier") else None,
        )

    stray = described(table.stray) if table.stray and not table.entries else None
    by_name = {name: described(entry) for name, entry in table.entries.items()}
    return FeedEntries(by_name, table.is_open, stray, table.display and table.display.location)


def _output(link: ModelLink, name: str, sizes: FeedSizes) -> Value:
    output, inferred = sizes.output(link, name)
    if not link.is_firm or not isinstance(inferred, TensorType) or not inferred.dtype:
        return Tensor(ArrayType(), output=output)
    shape = None if inferred.shape is None else plain_shape(tuple(map(sizes.size_of, inferred.shape)))
    return Tensor(
        ArrayType(dtype_name(inferred.dtype), None if link.has_pinned_dims else shape), output=output
    )


def read_too_early(promise: Promise, name: String, place: Place) -> Value:
    return UNKNOWN if name.text in _OF_PROMISES else values.Undefined(place, name, promise)


def use(machine: Machine, value: Value, assumption: str | None = None) -> None:
    """Notes code that fails if the value is `undefined`."""
    if not isinstance(value, values.Undefined):
        return
    place, name, owner = value.place, value.name, value.owner
    route = machine.frame.route._replace(assumption=assumption)
    if isinstance(owner, Promise):
        _needs_value(machine, owner, place)
    elif value.is_index:
        outputs = tuple(owner.interface.outputs)
        machine.record(ResultUse(owner, place.location, route, outputs, "index", int(name.text), ""))
    elif name.text not in owner.interface.outputs:
        machine.record(OutputUse(owner, place.location, route, _given(machine, name, place)))


def _feed_with(machine: Machine, name: str, value: Value) -> None:
    """State is first a tensor, then what a run gave. Code that may keep a real output has a fallback."""
    use(machine, value)
    found = value.options if isinstance(value, values.Either) else ()
    if not any(isinstance(each, Tensor) and each.output for each in found):
        for each in found:
            if isinstance(each, values.Undefined) and isinstance(each.owner, ModelLink):
                use(machine, each, f"when its value is fed to {quote(name)}")


def _needs_value(machine: Machine, value: Value, place: Place) -> None:
    if not (promise := only(value, Promise)):
        return
    content = machine.content(promise.value)
    is_run = promise.call.code.partition("(")[0].endswith(".run") and content == UNKNOWN
    if is_run or (isinstance(content, Table) and content.results_of):
        promised: str | None = "the results"
    else:
        nouns = {Session: "a session", Tensor: "a tensor", values.ModelFile: "the model"}
        promised = nouns.get(type(values.options(content)[0]))
    if promised:
        machine.record(EarlyUse(place.location, promised, promise.call.location))


def mark(machine: Machine, node: Node, value: Value, is_target: bool = False) -> None:
    """Notes what a piece of the analysed file stands for, for hover and its relatives."""
    if machine.source is not machine.main or type(value) in (Value, values.Number):
        return
    for option in values.options(value):
        content = machine.store.cells.get(option.cell) if isinstance(option, values.Reference) else option
        match content:
            case Session(ModelLink() as link):
                machine.record(Mark(span_of(node), "session", link.path, is_firm=link.is_firm))
            case Tensor(output=(link, name, label)):
                machine.record(
                    Mark(span_of(node), "result", link.path, (name,), (label,), link.is_firm, is_target)
                )
            case Table(entries, results_of=ModelLink() as link):
                outputs = [
                    t.output for each in entries.values() if (t := only(each.value, Tensor)) and t.output
                ]
                names, labels = tuple(each.name for each in outputs), tuple(each.label for each in outputs)
                machine.record(
                    Mark(span_of(node), "named_results", link.path, names, labels, link.is_firm, is_target)
                )


def mark_name(machine: Machine, link: ModelLink, name: str, *places: Place | None) -> None:
    for place in places:
        if place and place.source is machine.main:
            machine.record(Mark(place.span, "name", link.path, (name,), is_firm=link.is_firm))


def _mark_feed(machine: Machine, link: ModelLink, table: Table, arguments: Arguments) -> None:
    for place in (table.display, arguments.place(0)):
        if place and place.source is machine.main:
            machine.record(Feed(place.span, link.path))
    for name, entry in table.entries.items():
        mark_name(machine, link, name, entry.key_place, entry.key.place if entry.key else None)
    for item in machine.row(arguments.at(1)).items or ():
        if isinstance(item, String):
            mark_name(machine, link, item.text, item.place)
