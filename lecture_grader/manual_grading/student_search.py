"""Search for students by name, id or email address."""

import unicodedata

from .catalog import Catalog


def find_students(catalog: Catalog, query: str) -> list[str]:
    """Return the labels of the students whose name, id or email contains every word of `query`."""
    query_words = set(_normalize_search_text(query).split())
    students = {result.student.label: result.student for result in catalog.records.results}
    labels = []
    for label, student in students.items():
        text = _normalize_search_text(f"{label} {student.name} {student.id} {student.email}")
        if all(word in text for word in query_words):
            labels.append(label)

    def is_partial_match(label: str) -> bool:
        return not query_words.issubset(_normalize_search_text(label).split())

    return sorted(labels, key=is_partial_match)  # The query "ann" lists Ann before Joanna.


def _normalize_search_text(text: str) -> str:
    """Return `text` case-folded, without accents, and with spaces for commas."""
    decomposed = unicodedata.normalize("NFKD", text.casefold().replace(",", " "))
    return "".join(character for character in decomposed if not unicodedata.combining(character))
