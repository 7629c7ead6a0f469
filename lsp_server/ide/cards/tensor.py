"""The card of one tensor."""

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import PrintOptions
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.cards import parts
from lsp_server.ide.cards.background import when_ready
from lsp_server.ide.cards.facts import TensorFacts
from lsp_server.ide.cards.figures import statistics_card
from lsp_server.ide.cards.observed import observed_tensor
from lsp_server.model.external import PayloadError
from lsp_server.model.graph import Value
from lsp_server.model.values.dequantizing import dequantized
from lsp_server.model.values.printing import print_elements
from lsp_server.model.values.statistics import statistics_of
from lsp_server.model.values.stored import StoredTensor
from lsp_server.workspace.snapshot import Snapshot

# Work of these sizes cannot end within a hover's patience, so it is not even tried on the spot.
_SLOW_ELEMENTS = 1 << 21
_SLOW_SCAN_BYTES = 1 << 26


def tensor_card(
    snapshot: Snapshot, document: ModelDocument, value: Value, voice: parts.Voice = parts.MARKDOWN
) -> str:
    facts = TensorFacts(document, value)
    title = f"**{facts.role.capitalize()}** {parts.name(value.name)}"
    summary = parts.DOT.join([parts.name(str(facts.type)), *facts.sizes])
    return parts.card(
        f"{title}  \n{summary}",
        parts.facts(facts.rows(voice)),
        _contents(snapshot, facts, facts.stored, document.settings.printing, voice) if facts.stored else "",
        observed_tensor(snapshot.results_of(document), value, document.settings.printing),
    )


def _contents(
    snapshot: Snapshot, facts: TensorFacts, stored: StoredTensor, options: PrintOptions, voice: parts.Voice
) -> str:
    version = (facts.value, stored.side_stamps)
    memo, later = facts.model.memo, snapshot.in_background
    is_slow = stored.data.size > _SLOW_ELEMENTS
    is_far = not stored.data.is_seekable and stored.data.stored_bytes() > _SLOW_SCAN_BYTES
    try:
        values = when_ready(memo, (_values, version, options), lambda: _values(facts, options), later, is_far)
        statistics = when_ready(memo, (_statistics, version), lambda: _statistics(facts), later, is_slow)
    except OnnxLspError as error:
        return f"**Values** cannot be read: {parts.prose(str(error))}"
    if values is None or statistics is None:
        missing = "Values and statistics" if values is statistics else "Statistics" if values else "Values"
        advice = "" if voice.in_sidebar else " Hover again in a moment."
        return parts.card(f"*{missing} are being computed.{advice}*", statistics or values or "")
    return parts.card(statistics, values)


def _fresh(facts: TensorFacts) -> StoredTensor:
    """A reader remembers what it has scanned, so the event loop and the background must not share one."""
    assert facts.value.stored is not None
    return StoredTensor(facts.model, facts.value.stored)


def _statistics(facts: TensorFacts) -> str:
    stored = _fresh(facts)
    statistics = statistics_of(stored) if stored.size > 1 else None
    return statistics_card(statistics) if statistics else ""


def _values(facts: TensorFacts, options: PrintOptions) -> str:
    values = parts.values_block(_fresh(facts).print(options, parts.MOST_VALUES))
    real = dequantized(facts.model, facts.value, facts.quantization) if facts.quantization else None
    if real is None:
        return values
    try:
        return parts.card(
            values, "**Real values**", parts.values_block(print_elements(real, options, parts.MOST_VALUES))
        )
    except PayloadError as error:
        return parts.card(values, f"**Real values** cannot be computed: {parts.prose(str(error))}")
