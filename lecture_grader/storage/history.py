"""`marks-history.jsonl`: a line for each mark that the screen has saved.

A spreadsheet that keeps `marks.csv` open overwrites the screen's marks with its stale copy.
They are restored from this append-only log. It also has a line for each migrated key and for each
row that a marker has added, since the stale copy has neither.
"""

import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lecture_grader.model.results import Mark


class History:
    """The marks that the screen has saved for each key, oldest first.

    Attributes:
        cells_by_key: The cells that describe each row that a marker has added.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._marks: dict[str, list[Mark]] = defaultdict(list)
        self._replaced_marks: dict[str, list[Mark]] = defaultdict(list)
        self._new_keys: dict[str, str] = {}
        self._assigned_keys: dict[str, str] = {}
        self.cells_by_key: dict[str, Mapping[str, object]] = {}
        lines = path.read_bytes().splitlines() if path.exists() else []
        for line in lines:
            with contextlib.suppress(ValueError):  # A power failure may truncate a line.
                self._load_entry(json.loads(line))

    def _load_entry(self, entry: Any) -> None:
        if "cells" in entry:
            self.cells_by_key[entry["key"]] = entry["cells"]
            self._assigned_keys[entry["typed"]] = entry["key"]
        elif "old_key" in entry:
            old_key, new_key = entry["old_key"], entry["new_key"]
            self._new_keys[old_key] = new_key
            if old_key in self.cells_by_key:
                self.cells_by_key[new_key] = self.cells_by_key.pop(old_key)
            for marks in self._marks, self._replaced_marks:
                marks[new_key] = marks.pop(old_key, [])
        else:
            key, mark, replaced = entry
            self._marks[key].append(Mark(*mark))
            self._replaced_marks[key].append(Mark(*replaced))

    def _append_entry(self, entry: Any) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps(entry)}")
            file.flush()
            os.fsync(file.fileno())
        self._load_entry(entry)

    def resolve_key(self, key: str) -> str:
        """Return the key that `key` was migrated to, or `key` itself."""
        return self._new_keys.get(key, key)

    def find_assigned_key(self, typed_cells: str) -> str:
        """Return the key that was given to a keyless row with these `typed_cells`, or ""."""
        return self.resolve_key(self._assigned_keys.get(typed_cells, ""))

    def add_row(self, key: str, cells: Mapping[str, object], typed_cells: str = "") -> None:
        """Record a row that a marker has added. `typed_cells` identifies it if it had no key."""
        self._append_entry({"key": key, "cells": cells, "typed": typed_cells})

    def add_rename(self, old_key: str, new_key: str) -> None:
        """Record that a row's key was migrated."""
        self._append_entry({"old_key": old_key, "new_key": new_key})

    def get_marks(self, key: str) -> list[Mark]:
        """Return the marks given to a row. Their count is the row's revision."""
        return self._marks[key]

    def get_replaced_marks(self, key: str) -> list[Mark]:
        """Return the mark that each entry of `get_marks(key)` replaced."""
        return self._replaced_marks[key]

    def add_mark(self, key: str, mark: Mark, replaced_mark: Mark) -> int:
        """Record `mark` durably, and return the row's new revision."""
        self._append_entry(
            [key, [mark.points, mark.comment], [replaced_mark.points, replaced_mark.comment]]
        )
        return len(self._marks[key])
