"""The values in a worker's replies. The requests are `invocation.Request`.

Each message is one line of JSON. A request is `[operation, *arguments]`. A reply is
`{"value": result}` or `{"error": [kind, detail, is_inconclusive]}`.
"""

from enum import StrEnum, auto
from typing import NamedTuple

# Among `Statement.modified_names`: the statement is a magic or a star import, so it may set any.
ANY_NAME = "*"


class AnswerType(StrEnum):
    """The "type" in the reply to `FETCH_ANSWER`. Only with `DATA` does the reply have "data"."""

    MISSING = auto()
    CODE = auto()
    DATA = auto()


class Statement(NamedTuple):
    """One top-level statement in the reply to `SPLIT_CELL`.

    Attributes:
        modified_names: The names that it assigns to, or calls a method of.
        words: The words in `source`, which include every name that it reads.
    """

    source: str
    modified_names: list[str]
    words: list[str]
