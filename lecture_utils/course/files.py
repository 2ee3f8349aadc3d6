"""Atomic writes and checksums."""

import hashlib
import uuid
from pathlib import Path


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` by a rename. Each call has its own temporary file, so writers cannot mix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".draft-{uuid.uuid4().hex}")
    try:
        temporary_path.write_bytes(_to_bytes(content))
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def compute_sha256(content: str | bytes) -> str:
    """Return the SHA-256 of `content` in hexadecimal."""
    return hashlib.sha256(_to_bytes(content)).hexdigest()


def _to_bytes(content: str | bytes) -> bytes:
    """Encode text as UTF-8. A lone surrogate, which a file name may hold, is escaped."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content
