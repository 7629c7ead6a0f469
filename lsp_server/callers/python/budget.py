"""The limits that keep the interpreter from making an editor wait."""

from lsp_server.base.work import checkpoint

MOST_STEPS = 80_000
_CAREFREE_STEPS = 2000
"""Up to here every call is followed, however unlikely it is to matter."""
_HOPEFUL_STEPS = 4000
"""For this long after its last contact with a model, code is followed that may only lead to another."""
MOST_DEPTH = 100
"""Of expressions, blocks and calls together. Each level takes a few frames of Python's own stack."""
_STEPS_BETWEEN_CHECKPOINTS = 50


class BudgetError(Exception):
    """The code takes more steps, or nests more deeply, than we follow."""


class Budget:
    """A step is about the work of evaluating one name."""

    __slots__ = (
        "_excused",
        "_excused_at_contact",
        "_next_checkpoint",
        "depth",
        "last_contact",
        "most_steps",
        "steps",
    )

    def __init__(self) -> None:
        self.most_steps = MOST_STEPS
        self.steps = 0
        self.depth = 0
        self.last_contact = -1
        """The step at which the code last did something with a model."""
        self._excused = self._excused_at_contact = self._next_checkpoint = 0

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps >= self._next_checkpoint:
            self._next_checkpoint = self.steps + _STEPS_BETWEEN_CHECKPOINTS
            checkpoint()
        if self.steps > self.most_steps or self.depth > MOST_DEPTH:
            raise BudgetError

    def note_contact(self) -> None:
        self.last_contact, self._excused_at_contact = self.steps, self._excused

    def excuse(self, steps: int) -> None:
        """Code that runs just once costs what it costs, and is no reason to pass over other code."""
        self._excused += steps

    @property
    def is_tight(self) -> bool:
        return self.steps - self._excused > _CAREFREE_STEPS

    @property
    def is_idle(self) -> bool:
        return self.steps - self.last_contact - (self._excused - self._excused_at_contact) > _HOPEFUL_STEPS

    @property
    def has_room_for_call(self) -> bool:
        return self.depth < MOST_DEPTH * 2 // 3
