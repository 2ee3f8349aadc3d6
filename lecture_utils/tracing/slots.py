"""The keys by which a tape, its caller and a backend identify the tape's inputs and outputs."""

from enum import StrEnum, auto
from functools import lru_cache
from typing import NamedTuple


class Role(StrEnum):
    """What a slot holds. Slots are hashed in every run, and a `StrEnum` is hashed in C."""

    WEIGHTS = auto()
    GRADIENT = auto()  # An input only if the update alone is traced.
    STEP_NUMBER = auto()
    RATE = auto()  # The schedule's value at this step: eta / lr.
    DRAW_TABLE = auto()
    DRAW_ROW = auto()  # The row of the table that holds this step's draw for the first seed.
    SEED = auto()  # With a table, the offset from that row. Otherwise the seed itself.
    VALID = auto()  # It becomes false when a condition of `Tape.add_guard` fails.

    # Each of these roles has any number of slots, which differ in `Slot.name`.
    HYPERPARAMETER = auto()
    STATE = auto()
    AUX_OUTPUT = auto()  # An output that no later step reads.
    RUNNING_POWER = auto()
    PROBLEM_CONSTANT = auto()
    DOMAIN_CONSTANT = auto()


class Slot(NamedTuple):
    """The key of an input, an output or a named constant.

    Attributes:
        name: An attribute's name or a leaf's path in a tree. It is compared, and never parsed.
    """

    role: Role
    name: str = ""


@lru_cache(maxsize=1024)
def get_slot(role: Role, name: str) -> Slot:
    """Return `Slot(role, name)`. Every run needs several, and this is faster than creating them."""
    return Slot(role, name)


WEIGHTS = Slot(Role.WEIGHTS)
GRADIENT = Slot(Role.GRADIENT)
STEP_NUMBER = Slot(Role.STEP_NUMBER)
RATE = Slot(Role.RATE)
DRAW_TABLE = Slot(Role.DRAW_TABLE)
DRAW_ROW = Slot(Role.DRAW_ROW)
SEED = Slot(Role.SEED)
VALID = Slot(Role.VALID)
