"""The students that a gradebook lists, and the normal forms in which names and ids are compared.

`records.json` stores `Person` and `Roster`, so a field may be added with a default, but not
renamed.
"""

import re
import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True)
class Person:
    """A student in a gradebook. Every id has been through `normalize_id`.

    Attributes:
        id: The id by which the platform's importer finds the row.
        other_ids: The student's logins, student numbers and email addresses.
        group: The student's group for this assignment, or "" if the gradebook lists none.
        anonymous_name: The name in an anonymized download, such as "Participant".
    """

    id: str
    name: str
    other_ids: tuple[str, ...] = ()
    group: str = ""
    anonymous_name: str = ""

    @property
    def label(self) -> str:
        return self.name or self.id


@dataclass
class Roster:
    """A gradebook's students, without their grades.

    Attributes:
        has_typed_ids: Whether the gradebook has the type of id that students type into their
            notebooks: it has a column of logins or student numbers, or at least half of the typed
            ids are among its `Person.other_ids`.
    """

    platform: str
    people: list[Person]
    has_typed_ids: bool = False


def normalize_text(text: str) -> str:
    """Return `text` in Unicode form NFKC, case-folded, and with whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def clean_id(text: str) -> str:
    """Return the id in `text` without a spreadsheet's formatting: `'007`, `="007"` or `7.0`."""
    unquoted = re.sub(r'^="(.*)"$', r"\1", text.strip()).lstrip("'")
    return re.sub(r"^(\d+)[.,]0+$", r"\1", unquoted)


def normalize_id(text: str) -> str:
    """Return the id in `text` in the form used for comparison, without Brightspace's `#` prefix."""
    return normalize_text(clean_id(text)).lstrip("#")


def compute_name_key(name: str) -> str:
    """Return the letters and digits of `name`, sorted, case-folded and without accents.

    File names drop punctuation and reorder the parts of a name. Anagrams have the same key, so the
    key can confirm a row that was found by id, but must not be used to find a row.
    """
    decomposed = unicodedata.normalize("NFKD", name.casefold())
    return "".join(sorted(filter(str.isalnum, decomposed)))
