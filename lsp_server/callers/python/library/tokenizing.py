"""The tokenizers of the transformers library, and those of the tokenizers library."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lsp_server.callers.array_types import Length, Size, Symbol, Vocabulary
from lsp_server.callers.python.array_values import Array, Form, Origin
from lsp_server.callers.python.library import dtypes, hub, tables, tokenizer_files
from lsp_server.callers.python.library.arrays import row_like
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.operators import truth
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.model_values import FileContent, String
from lsp_server.callers.python.values import (
    CONTENTS,
    INTEGER,
    NONE,
    UNKNOWN,
    Cell,
    Dict,
    Entry,
    ItemRow,
    Number,
    Table,
    Value,
    integer_of,
    items_of,
    number,
    row_of,
    text_of,
)

_TYPES = "token_type_ids"
_KEYS = ("input_ids", _TYPES, "attention_mask")
_FORMS = {"np": Form.ARRAY, "pt": Form.TORCH}
_EXTRAS = ("overflowing_tokens", "special_tokens_mask", "offsets_mapping", "length")
_FAMILIES = "Auto Bert DistilBert Electra Albert Roberta XLMRoberta MPNet DebertaV2 GPT2 Llama Qwen2 T5 CLIP"


class BatchEncoding(Dict):
    """What calling a tokenizer returns. Its keys are also its attributes."""


class _Pretrained(NamedTuple):
    keys: tuple[str, ...] | None
    longest: int | None
    vocabulary: Vocabulary | None


def _existing(call: Invocation, given: Value | None, name: str = "") -> Path | None:
    """The one file that a path in the code can mean."""
    text, host = text_of(given), call.machine.trace.host
    found = (
        [path for path in call.machine.linker.candidates(text) if host.is_file(path / name)] if text else []
    )
    return found[0] if len(found) == 1 else None


def _folder(call: Invocation, name: str) -> Path | None:
    given = call.get(0, "pretrained_model_name_or_path", "identifier")
    if call.get(None, "subfolder", "tokenizer_file", "vocab_file"):
        return None
    repository = text_of(given)
    return _existing(call, given, name) or (hub.cached_folder(call, repository) if repository else None)


def _length(texts: Value, padded_to: int | None, cut_to: int | None, is_free: bool) -> Size:
    """`is_free` says that nothing but the text decides the length."""
    if padded_to and cut_to:
        return padded_to if cut_to <= padded_to else None
    # A text that is spelt out may have just the length that the model wants.
    if all(text_of(text) is not None for text in items_of(texts) or (texts,)):
        return Symbol(Length())
    return Symbol(Length(padded_to, is_free))


def _is_one_text(value: Value) -> bool:
    return isinstance(value, String | FileContent)


def _listed(call: Invocation, array: Array) -> Value:
    size = (array.sizes or (None,))[-1]
    return call.machine.store.new_list(row_like(array.shaped((size,)), INTEGER))


def _rows(texts: Value, item: Value) -> ItemRow:
    count = len(items_of(texts) or ())
    return ItemRow((item,) * count) if count else ItemRow(None, item)


def _from_pretrained(class_name: str, call: Invocation) -> Value:
    trace, folder = call.machine.trace, _folder(call, "tokenizer_config.json")
    keys, longest = tokenizer_files.configuration(trace, folder, class_name) if folder else (None, None)
    definition = tokenizer_files.definition(trace, folder / "tokenizer.json") if folder else None
    if given := call.get(None, "model_max_length", "max_len"):
        longest = integer_of(given)
    keys = None if call.get(None, "model_input_names") else keys
    cell = _Settings(call.machine.store.clock)
    cell.pretrained = _Pretrained(keys, longest, definition.vocabulary if definition else None)
    return LibraryObject(_PRETRAINED, cell)


class _Settings(Cell):
    pretrained = _Pretrained(None, None, None)


def _settings(call: Invocation) -> _Settings:
    tokenizer = call[0]
    is_followed = isinstance(tokenizer, LibraryObject) and not tokenizer.state.is_lost
    return tokenizer.state if isinstance(tokenizer, LibraryObject) and is_followed else _Settings(0)


def _set_attribute(call: Invocation) -> Value:
    if not (text_of(call[1]) or "").endswith(("_token", "_token_id", "_side", "_template")):
        _settings(call).is_lost = True
    return NONE


def _asked_length(call: Invocation, texts: Value) -> Size:
    padding, truncation = call.get(None, "padding") or NONE, call.option(None, "truncation")
    if call.get(None, "pad_to_multiple_of", "pad_to_max_length", "return_overflowing_tokens"):
        return Symbol(Length())
    limit = call.option(None, "max_length")
    size = _settings(call).pretrained.longest if limit is None else integer_of(limit)
    if text_of(padding) != "max_length":
        is_batched = padding == Number(bool, True) or text_of(padding) == "longest"
        return _length(texts, None, None, truth(padding) is False or is_batched)
    is_cut = truncation == Number(bool, True) or text_of(truncation) in ("longest_first", "only_first")
    if not size or size < 0 or (truncation and not is_cut and truth(truncation) is not False):
        return Symbol(Length())
    return _length(texts, size, size if is_cut else None, False)


def _ids(call: Invocation, length: Size, vocabulary: Vocabulary | None) -> Value:
    """One of a tokenizer's results, as the lists or the tensor that the call asks for."""
    texts, wanted = call.get(1, "text") or UNKNOWN, call.option(None, "return_tensors")
    is_single = _is_one_text(texts) or (call.name in ("encode", "encode_plus") and not row_of(texts))
    is_batch = not is_single and row_of(texts) is not None and not call.get(None, "is_split_into_words")
    array, store = Array(dtypes.OF_PYTHON[int], vocabulary=vocabulary), call.machine.store
    if call.get(None, "return_overflowing_tokens") or (call.name == "encode" and is_batch):
        is_single = is_batch = False
    if wanted is None:
        if is_single:
            return _listed(call, array.shaped((length,)))
        row = _listed(call, array.shaped((length if isinstance(length, int) else None,)))
        unranked = row_like(replace(array, leading=(None,), most_rank=2), UNKNOWN)
        return store.new_list(_rows(texts, row) if is_batch else unranked)
    if (form := _FORMS.get(text_of(wanted) or "")) is None:
        return UNKNOWN
    count = 1 if is_single and _is_one_text(texts) else (is_batch and len(items_of(texts) or ())) or None
    dtype = "int64" if form is Form.TORCH else array.dtype
    return Array(dtype, form=form, origin=Origin(dtype, call.place), vocabulary=vocabulary).shaped(
        (count, length)
    )


def _encode(call: Invocation) -> Value:
    if len(call.positional) > 3:
        return UNKNOWN
    return _ids(
        call, _asked_length(call, call.get(1, "text") or UNKNOWN), _settings(call).pretrained.vocabulary
    )


def _call(call: Invocation) -> Value:
    if len(call.positional) > 3 or call.is_open or call.get(None, "text_target"):
        return UNKNOWN
    keys, _, vocabulary = _settings(call).pretrained
    length = _asked_length(call, call.get(1, "text") or UNKNOWN)
    entries: dict[str | float, Entry] = {}
    for key in _KEYS:
        asked = call.option(None, f"return_{key}")
        usual = key == "input_ids" or (key in keys if keys else None if key == _TYPES else True)
        is_there = usual if asked is None else truth(asked)
        if is_there is not False:
            value = _ids(call, length, vocabulary if key == "input_ids" else None)
            entries[key] = Entry(String(key), value, bool(is_there))
    is_usual = keys is not None and set(keys) <= set(_KEYS)
    is_open = not is_usual or any(call.option(None, f"return_{extra}") for extra in _EXTRAS)
    return BatchEncoding(call.machine.store.clock, {CONTENTS: Table(entries, is_open)})


def call_unknown(call: Invocation) -> Value | None:
    """What goes by the name of a tokenizer, and is asked for tensors, is one. Its keys are not known."""
    if "return_tensors" not in call.keywords or not call.name.lower().endswith("tokenizer"):
        return None
    # A method's arguments start with its owner.
    is_method = (
        bool(call.positional) and call.positional[0].place.node.start_byte == call.place.node.start_byte
    )
    encoding = _call(replace(call, positional=call.positional[is_method:]).with_receiver(UNKNOWN))
    if isinstance(encoding, BatchEncoding):
        entries = {key: replace(entry, is_certain=False) for key, entry in encoding.table.entries.items()}
        encoding.slots[CONTENTS] = Table(entries, is_open=True)
    return encoding


def call_encoding_method(call: Invocation, encoding: BatchEncoding) -> Value | None:
    """None for the methods that are as a dict's."""
    entries = encoding.table.entries.values()
    certain = [ItemRow((entry.key, entry.value)) for entry in entries if entry.is_certain]
    if call.name == "items" and certain and (encoding.table.is_open or len(certain) < len(entries)):
        # One unknown pair stands for the doubtful ones. It comes first, so that it overwrites none in a copy.
        return ItemRow((ItemRow((UNKNOWN, UNKNOWN)), *certain))
    if call.name in ("word_ids", "sequence_ids", "tokens"):
        return UNKNOWN
    return encoding if call.name == "to" else None


def encoding_attribute(encoding: BatchEncoding, name: str) -> Value | None:
    entry = encoding.table.entries.get(name)
    return encoding if name == "data" else entry.value if entry else None


def _from_file(call: Invocation) -> Value:
    folder = _folder(call, "tokenizer.json") if call.name == "from_pretrained" else None
    path = folder / "tokenizer.json" if folder else _existing(call, call.get(0, "path"))
    definition = tokenizer_files.definition(call.machine.trace, path) if path else None
    cell = _Settings(call.machine.store.clock, {"padding": UNKNOWN, "truncation": UNKNOWN})
    if definition:
        cell.pretrained = _Pretrained(None, None, definition.vocabulary)
        cell.slots["padding"] = number(definition.padding)
        cell.slots["truncation"] = number(definition.truncation or False)
    return LibraryObject(_TOKENIZER, cell)


def _switch(call: Invocation) -> Value:
    """`enable_padding`, `no_truncation` and their like. A setting is a length, True or False."""
    action, _, name = call.name.partition("_")
    size = call.get(1, "max_length") if name == "truncation" else call.option(None, "length") or number(True)
    if name == "padding" and (call.rest(1) or call.get(None, "pad_to_multiple_of")):
        size = UNKNOWN
    call.machine.store.write(_settings(call), name, number(False) if action == "no" else size or UNKNOWN)
    return NONE


def _encodings(call: Invocation) -> Value:
    settings, store, texts = _settings(call), call.machine.store, call.get(1, "sequence", "input") or UNKNOWN
    padding, truncation = (settings.slots.get(name, UNKNOWN) for name in ("padding", "truncation"))
    padded_to, cut_to = (max(integer_of(size) or 0, 0) or None for size in (padding, truncation))
    is_known = cut_to or truncation == number(False)
    is_free = isinstance(padding, Number) and padding.kind is bool and padding.value is not None
    length = _length(texts, padded_to if is_known else None, cut_to, is_free)
    if call.name != "encode" and not truth(padding):
        length = None
    ids = Array(dtypes.OF_PYTHON[int], vocabulary=settings.pretrained.vocabulary).shaped((length,))
    encoding = LibraryObject(_ENCODING, Cell(store.clock, {CONTENTS: ids}))
    return encoding if call.name == "encode" else store.new_list(_rows(texts, encoding))


def _field(call: Invocation) -> Value:
    encoding = call[0]
    if not isinstance(encoding, LibraryObject) or encoding.state.is_lost:
        return _listed(call, Array(dtypes.OF_PYTHON[int]))
    ids: Array = encoding.state.slots[CONTENTS]
    return _listed(call, ids.cast(ids.dtype, keeps_values=call.name == "ids"))


_READING: dict[str, Handler] = {
    "decode batch_decode decode_batch tokenize token_to_id id_to_token get_vocab get_vocab_size": lambda _: (
        UNKNOWN
    ),
    "convert_ids_to_tokens convert_tokens_to_ids apply_chat_template save save_pretrained": lambda _: UNKNOWN,
}
"""The methods that leave a tokenizer as it is."""
_PRETRAINED_METHODS = {
    "__call__ encode_plus batch_encode_plus": _call,
    "encode": _encode,
    "__setattr__": _set_attribute,
}
_PRETRAINED = LibraryClass("a tokenizer", tables.named("", _READING | _PRETRAINED_METHODS))
_TOKENIZER_METHODS = {
    "encode encode_batch encode_batch_fast": _encodings,
    "enable_padding enable_truncation no_padding no_truncation": _switch,
}
_TOKENIZER = LibraryClass("a tokenizer", tables.named("", _READING | _TOKENIZER_METHODS))
_ENCODING = LibraryClass(
    "an encoding", attributes=tables.named("", {"ids type_ids attention_mask special_tokens_mask": _field})
)
_CLASSES = [
    f"{family}Tokenizer{kind}" for family in (*_FAMILIES.split(), "PreTrained") for kind in ("", "Fast")
]
FUNCTIONS: dict[str, Handler] = {
    **{f"transformers.{name}.from_pretrained": partial(_from_pretrained, name) for name in _CLASSES},
    **tables.named("tokenizers.Tokenizer.", {"from_file from_pretrained": _from_file}),
}
