"""Makes a call site of a config and one version of its model."""

from lsp_server.base.wording import listed, quote
from lsp_server.callers.array_types import ArrayType
from lsp_server.callers.call_sites import FeedEntries, FeedEntry, Gap, Given, Route, Runtime, ValueForm
from lsp_server.callers.deployments import (
    DYNAMIC,
    TYPE_NAMES,
    Dims,
    Serving,
    Setting,
    may_batch,
    sizes_of,
    with_dims,
)
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.triton.config import ConfigFile
from lsp_server.model.interface import Port
from lsp_server.shapes.dims import names_in
from lsp_server.shapes.loading import Loading
from lsp_server.shapes.types import innermost

TRITON = Runtime(frozenset({ValueForm.ARRAY}), frozenset(), frozenset(), "a tensor", ())._replace(
    feed_noun="this config", takes_any_scalar=False, is_declarative=True
)
_DECLARE = "Declare it in the model"


def serving(file: ConfigFile, link: ModelLink) -> Serving:
    config, path, declared = file.config, link.path, file.config.declared("input")
    controls = {entry.name for entry in declared if entry.role == "control"}
    # To a session, an input of unknown rank is a scalar.
    accepted = link.interface.accepted.items()
    inputs = {
        n: with_dims(port, sizes_of(port) if n in controls else port.dims or ()) for n, port in accepted
    }
    shapes, outputs, proven = {entry.name: entry.shape for entry in config.listed("output")}, {}, {}
    loading = Loading(link.known.inference.types)
    for name, port in link.interface.outputs.items():
        outputs[name], proven[name] = _output(link, loading, port, shapes.get(name, ()))
    is_batched = config.max_batch_size > 0
    if config.max_batch_size == 0 and config.is_completed:
        is_batched = all(
            port.has_default or may_batch(port) for port in (*inputs.values(), *outputs.values())
        )
    feed: dict[str, FeedEntry] = {}
    for entry in (entry for entry in declared if entry.name):
        noun = TYPE_NAMES.get(entry.dtype or "", "?") + f" {list(entry.dims)}" * (entry.role == "listed")
        array = entry.array(inputs[entry.name], is_batched) if entry.name in inputs else ArrayType()
        value = Given(entry.fields.place("reshape", "dims"), ValueForm.ARRAY, noun, array)
        feed.setdefault(entry.name, FeedEntry(name_given(entry.key), value, True, None, None))
    # An entry that has no name yet may be meant for any input.
    lists = file.root.all("input") if all(entry.name for entry in declared) else []
    unknown = listed([quote(name) for name in shapes if name in proven and proven[name].dims is None], 3)
    return Serving(
        link,
        config.heading,
        Route(assumption=file.doubt and f"if {file.doubt}"),
        TRITON if file.root["input"] else TRITON._replace(unfed_noun="the same"),
        Given(lists[0].label_location) if lists else None,
        FeedEntries(feed, is_open=False, display=config.heading),
        None,
        [name_given(entry.key) for entry in config.declared("output") if entry.name],
        config,
        {"input": inputs, "output": outputs},
        proven,
        is_batched,
        title=quote(path.relative_to(file.folder).as_posix() if file.folder in path.parents else path.name),
        gap=Gap(f"the shape of {unknown} could not be worked out", _DECLARE) if unknown else None,
    )


def name_given(key: Setting, alias: str | None = None) -> Given:
    return Given(key.location, ValueForm.STRING, name=key.text, literal=key.location, alias=alias)


def _output(link: ModelLink, loading: Loading, port: Port, declared: Dims) -> tuple[Port, Port]:
    """As a session has it, which may know more than the file declares; and as far as that is proven."""
    inference, value = link.known.inference, link.model.main.values.get(port.name)
    loaded = innermost(loading.type_of(value)).shape if value and port.is_tensor else None
    inferred = innermost(inference.type_of(value)).shape
    if loaded is None or len(loaded) != len(loaded if inferred is None else inferred):
        return with_dims(port, None), with_dims(port, None)
    sizes, proven = [dim if isinstance(dim, int) else DYNAMIC for dim in loaded], []
    for axis, size in enumerate(sizes, -len(sizes)):
        found = inferred[axis] if inferred else None
        is_proven = size != DYNAMIC or (found is not None and names_in(found) <= inference.input_dims.keys())
        if isinstance(found, int) and found != size:
            # A session may or may not work a size out, or find a declared one wrong. Either passes.
            given = declared[axis] if -axis <= len(declared) else size
            is_proven = given not in (size, found if size == DYNAMIC else DYNAMIC)
            sizes[axis] = size if is_proven else given
        proven.append(size if is_proven else None)
    return with_dims(port, tuple(sizes)), with_dims(port, tuple(proven))
