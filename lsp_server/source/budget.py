"""The limits that keep the interpreter from making an editor wait."""

from lsp_server.base.work import checkpoint

MOST_STEPS = 80_000
_MOST_IDLE_STEPS = 2500
"""Calls that go on for so long without coming near a model are unlikely to."""
MOST_DEPTH = 100
"""Of expressions, blocks and calls together. Each level takes a few frames of Python's own stack."""


class BudgetError(Exception):
    """The code takes more steps, or nests more deeply, than we follow."""


class Budget:
    """A step is about the work of evaluating one name."""

    __slots__ = ("_idle_since", "depth", "steps")

    def __init__(self) -> None:
        self.steps = 0
        self.depth = 0
        self._idle_since = 0

    def spend(self, steps: int = 1) -> None:
        checkpoint()
        self.steps += steps
        if self.steps > MOST_STEPS or self.depth > MOST_DEPTH:
            raise BudgetError

    def renew(self) -> None:
        """To be called where the code does something with a model, and where a new part of it begins."""
        self._idle_since = self.steps

    @property
    def is_idle(self) -> bool:
        return self.steps - self._idle_since > _MOST_IDLE_STEPS

    @property
    def has_room_for_call(self) -> bool:
        return self.depth < MOST_DEPTH * 2 // 3
