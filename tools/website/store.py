"""A file of JSON values for `frontend/stored_frames.js`, in which equal values are stored once."""

import base64
import gzip
import json
from pathlib import Path
from typing import Any


class Store:
    """A list of values for each setting.

    The file is a script, which a browser also loads from a directory. It holds gzipped lines of
    JSON, in base64. The last line lists, for each setting, the line numbers of its values.
    """

    def __init__(self) -> None:
        self._line_numbers: dict[str, int] = {}
        self._entries: list[list[int]] = []

    def add_value(self, value: Any) -> int:
        """Return the line number of `value`, which is added if it is new."""
        return self._line_numbers.setdefault(format_json(value), len(self._line_numbers))

    def add_entry(self, line_numbers: list[int]) -> None:
        """Add the next setting."""
        self._entries.append(line_numbers)

    def compress(self) -> bytes:
        """Return the gzipped lines."""
        text = "\n".join([*self._line_numbers, format_json(self._entries)])
        return gzip.compress(text.encode(), compresslevel=5, mtime=0)

    def write(self, path: Path) -> None:
        """Write the script."""
        content = base64.b64encode(self.compress()).decode()
        path.write_text(f'document.currentScript.content = "{content}";\n', encoding="ascii")


def format_json(value: Any) -> str:
    """Return `value` as one line of compact JSON."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
