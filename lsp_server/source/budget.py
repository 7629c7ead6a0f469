"""The limits that keep the interpreter from making an editor wait."""

from lsp_server.base.work import checkpoint

MOST_STEPS = 200_000
MOST_DEPTH = 100
"""Of expressions, blocks and calls together. Each level takes a few frames of Python's own stack."""


class BudgetError(Exception):
    """The code takes more steps, or nests more deeply, than we follow."""


class Budget:
    """A step is about the work of evaluating one name."""

    __slots__ = ("depth", "steps")

    def __init__(self) -> None:
        self.steps = 0
        self.depth = 0

    def spend(self, steps: int = 1) -> None:
        checkpoint()
        self.steps += steps
        if self.steps > MOST_STEPS or self.depth > MOST_DEPTH:
            raise BudgetError

    @property
    def has_room_for_call(self) -> bool:
        return self.depth < MOST_DEPTH * 2 // 3
