"""Copy the lectures to a user's directory, without overwriting the user's changes."""

import json
from pathlib import Path

from .files import compute_sha256, write_atomically

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# For each lecture, the manifest holds the SHA-256 of the version that was last copied.
MANIFEST_NAME = ".lecture-utils.json"


def list_lectures() -> list[Path]:
    """Return the lectures' paths, in the installed package or else in its checkout."""
    directory = _PACKAGE_DIRECTORY / "notebooks"
    if not directory.is_dir():
        directory = _PACKAGE_DIRECTORY.parent / "notebooks"
    return sorted(directory.glob("0[1-9]_*.ipynb"))


def copy_lectures(directory: Path) -> list[str]:
    """Copy or update each lecture in `directory`, and return a status message for each."""
    directory.mkdir(parents=True, exist_ok=True)
    manifest = _load_manifest(directory)
    messages = []
    for source_path in list_lectures():
        name = source_path.name
        content = source_path.read_bytes()
        source_checksum = compute_sha256(content)
        target_path = directory / name
        target_checksum = compute_sha256(target_path.read_bytes()) if target_path.exists() else None
        if target_checksum == source_checksum:
            messages.append(f"{name}: up to date.")
        elif target_checksum in (None, manifest.get(name)):
            write_atomically(target_path, content)
            messages.append(f"{name}: {'updated' if target_checksum else 'copied'}.")
        elif manifest.get(name) == source_checksum:
            messages.append(f"{name}: kept, with your changes.")
        else:
            new_path = target_path.with_stem(f"{target_path.stem}.new-{source_checksum[:6]}")
            if not new_path.exists():
                write_atomically(new_path, content)
            messages.append(
                f"{name}: kept, with your changes. A newer version is in {new_path.name}."
            )
            continue
        manifest[name] = source_checksum
    write_atomically(directory / MANIFEST_NAME, json.dumps(manifest, indent=1))
    return messages


def _load_manifest(directory: Path) -> dict[str, str]:
    """Return the manifest. If it is unreadable, return {}, so that no file is overwritten."""
    try:
        return dict(json.loads((directory / MANIFEST_NAME).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
