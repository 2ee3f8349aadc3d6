"""Find written answers and designs that are suspiciously similar. This changes no mark."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from lecture_grader.execution.fingerprint import FINGERPRINT_LENGTH
from lecture_grader.model.results import Answer, Result

_SHINGLE_WORD_COUNT = 4
_MIN_SHINGLE_COUNT = 15  # Shorter answers are similar by chance.
_MIN_SHINGLE_OVERLAP = 0.6  # The fraction of the shorter answer's shingles that the other has.
_MAX_FINGERPRINT_DISTANCE = 1e-3  # Relative to the larger of the two norms.


class SimilarityGroup(NamedTuple):
    """Students whose answers to one question are similar."""

    question_title: str
    shared_content: str
    student_labels: list[str]


def find_similar_answers(results: Sequence[Result]) -> list[SimilarityGroup]:
    """Return the groups among one assignment's `results`, smallest first."""
    # The members of a group share one submission, so one of their results represents it.
    results_by_submitter = {result.student.submitter_label: result for result in results}
    answers_by_title: dict[str, dict[str, Answer]] = defaultdict(dict)
    for result in results_by_submitter.values():
        for answer in result.answers:
            answers_by_title[answer.title][result.student.label] = answer
    groups = []
    for title, answers in answers_by_title.items():
        written = {label: answer for label, answer in answers.items() if answer.is_written}
        for shared_content, components in (
            ("most of the wording", _group_by_wording(written)),
            ("a picture", _group_by_pictures(written)),
            ("the same numbers", _group_by_fingerprint(answers)),
        ):
            groups += [SimilarityGroup(title, shared_content, labels) for labels in components]
    return sorted(groups, key=lambda group: len(group.student_labels))


def _group_by_wording(answers: Mapping[str, Answer]) -> Iterator[list[str]]:
    shingles_by_label = {}
    for label, answer in answers.items():
        shingles = _extract_shingles(answer)
        if len(shingles) >= _MIN_SHINGLE_COUNT:
            shingles_by_label[label] = shingles
    overlaps = _compute_overlaps(list(shingles_by_label.values()))
    return _iter_components(list(shingles_by_label), overlaps >= _MIN_SHINGLE_OVERLAP)


def _group_by_pictures(answers: Mapping[str, Answer]) -> Iterator[list[str]]:
    checksums = [set(re.findall(r"\[picture (\w+)\]", answer.text)) for answer in answers.values()]
    return _iter_components(list(answers), _compute_overlaps(checksums) > 0)


def _group_by_fingerprint(answers: Mapping[str, Answer]) -> Iterator[list[str]]:
    fingerprints = {label: answer.sketch for label, answer in answers.items() if answer.sketch}
    distances = _compute_relative_distances(list(fingerprints.values()))
    return _iter_components(list(fingerprints), distances <= _MAX_FINGERPRINT_DISTANCE)


def _extract_shingles(answer: Answer) -> set[str]:
    """Return the word n-grams of `answer`. Formulas are excluded, since correct ones agree."""
    prose = re.sub(
        r"<math.*?</math>|<pre class=\"output\">.*?</pre>|<[^>]*>", " ", answer.html, flags=re.S
    )
    words = re.findall(r"[^\W\d_]+", prose.lower())
    starts = range(len(words) - _SHINGLE_WORD_COUNT + 1)
    return {" ".join(words[start : start + _SHINGLE_WORD_COUNT]) for start in starts}


def _compute_overlaps(sets: list[set[str]]) -> NDArray[np.float64]:
    """Return the overlap coefficient of each pair, |A ∩ B| / min(|A|, |B|)."""
    column_by_item = {item: column for column, item in enumerate(set().union(*sets))}
    rows = [row for row, items in enumerate(sets) for _ in items]
    columns = [column_by_item[item] for items in sets for item in items]
    shape = len(sets), len(column_by_item)
    incidence = csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
    sizes = incidence.sum(axis=1).clip(1)
    return np.asarray((incidence @ incidence.T).toarray() / np.minimum.outer(sizes, sizes))


def _compute_relative_distances(fingerprints: list[list[float]]) -> NDArray[np.float64]:
    """Return the Euclidean distance of each pair, divided by the larger of its two norms."""
    points = np.reshape(fingerprints, (-1, FINGERPRINT_LENGTH))
    norms = np.linalg.norm(points, axis=1).clip(1e-300)
    return np.asarray(cdist(points, points) / np.maximum.outer(norms, norms))


def _iter_components(labels: list[str], adjacency: NDArray[np.bool_]) -> Iterator[list[str]]:
    """Yield the `labels` of each connected component that has more than one vertex."""
    component_count, components = connected_components(adjacency, directed=False)
    for component in range(component_count):
        indexes = np.flatnonzero(components == component)
        if len(indexes) > 1:
            yield [labels[index] for index in indexes]
