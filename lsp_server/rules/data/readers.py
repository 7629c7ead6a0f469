"""Follows a stored tensor's values through the nodes that only move them about."""

from lsp_server.model.graph import Use, Value

KEEPING = (
    "Cast",
    "CastLike",
    "Expand",
    "Flatten",
    "Identity",
    "Reshape",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
)
"""Operators whose output holds every value of their first input."""
COMPARING = ("Clip", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min")
"""Operators to which an infinity is just a very large number."""

_PICKING = ("Concat", "Gather", "Slice", "Split", "Trilu")
_MOST_VALUES_FOLLOWED = 200


def final_uses(value: Value) -> list[Use]:
    """The uses that do something with the values."""
    reached, final = [value], []
    for current in reached:
        for use in current.uses:
            node = use.node
            if not node.is_op(*KEEPING, *_PICKING):
                final.append(use)
            elif (use.slot == 0 or node.is_op("Concat")) and len(reached) < _MOST_VALUES_FOLLOWED:
                reached += filter(None, node.outputs)
    return final
