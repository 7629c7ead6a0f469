"""Operators on tokens and strings."""

from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.faults import Fault
from lsp_server.shapes.requirements import require_rank


def _term_frequencies(call: Call) -> Output:
    shortest, longest = call.integer("min_gram_length"), call.integer("max_gram_length")
    starts, columns = call.integers("ngram_counts"), call.integers("ngram_indexes")
    if not 1 <= shortest <= longest <= len(starts):
        reason = f"the lengths must rise from 1 to at most {len(starts)}, the length of ngram_counts"
        raise Fault(f"count n-grams of {shortest} to {longest} items", reason)
    if not columns or min(*columns, call.integer("max_skip_count")) < 0:
        raise Fault(
            "count n-grams", "it needs ngram_indexes, and neither they nor max_skip_count may be negative"
        )
    ends = [*starts[1:], call.length("pool_strings") or call.length("pool_int64s")]
    for size, (start, end) in enumerate(zip(starts, ends, strict=True), 1):
        if not ends[-1] or end < start or (end - start) % size:
            call.warn(
                f"read {size}-grams from its pool", f"ngram_counts gives them the items {start} to {end}"
            )
    if call.length("weights") not in (0, len(columns)):
        call.warn("use its weights", "it needs one for each of the ngram_indexes")
    return (*require_rank(call, 0, 1, 2)[:-1], max(columns) + 1)


RULES: dict[str, Rule] = {"TfIdfVectorizer": _term_frequencies}
