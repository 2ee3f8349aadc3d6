"""Store the students' pictures and other files in `files/`, named by their checksums."""

import base64
import io
import mimetypes
import re
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

from lecture_utils.course.files import compute_sha256, write_atomically

_MAX_SIDE_PIXELS = 1800  # A page of handwriting is still legible at this size.
_MIN_REENCODE_BYTES = 300_000  # A smaller PNG or JPEG is stored unchanged.
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
# Any other suffix is replaced by ".txt", so that opening a student's file cannot execute it.
_SAFE_SUFFIXES = {".pdf", ".docx", ".odt", ".heic", ".txt", ".md", ".tex", ".7z", ".rar"}
FILE_URL_PLACEHOLDER = "../files/"  # Relative to a page in `answers/`.
_IMAGE_SOURCE = re.compile(rf'(<img src="){re.escape(FILE_URL_PLACEHOLDER)}(\w+\.\w+)')


class _EncodedImage(NamedTuple):
    content: bytes
    suffix: str


class FileStore:
    """The content-addressed `files/` of an output directory."""

    def __init__(self, output_directory: Path) -> None:
        self.directory = output_directory / "files"

    def store_file(self, content: bytes, suffix: str) -> str:
        """Store any file, and return its name."""
        suffix = suffix.lower()
        name = compute_sha256(content)[:16] + (suffix if suffix in _SAFE_SUFFIXES else ".txt")
        if not (self.directory / name).exists():
            write_atomically(self.directory / name, content)
        return name

    def store_picture(self, content: bytes) -> str | None:
        """Store a downscaled picture and return its name, or None if `content` is not a picture."""
        stem = compute_sha256(content)[:16]
        for suffix in ".png", ".jpeg", ".svg":
            if (self.directory / (stem + suffix)).exists():
                return stem + suffix
        # A browser runs no script and fetches nothing for an SVG that is shown as an image.
        is_svg = re.match(rb"\s*(<[?!][^>]*>\s*)*<svg", content[:2000])
        image = _EncodedImage(content, ".svg") if is_svg else _encode_image(content)
        if image is None:
            return None
        name = stem + image.suffix
        write_atomically(self.directory / name, image.content)
        return name

    def inline_pictures(self, html: str) -> str:
        """Return `html` with each stored picture embedded as a data URL."""

        def encode_data_url(match: re.Match[str]) -> str:
            path = self.directory / match[2]
            data = base64.b64encode(path.read_bytes()).decode() if path.exists() else ""
            return f"{match[1]}data:{mimetypes.guess_type(path)[0]};base64,{data}"

        return _IMAGE_SOURCE.sub(encode_data_url, html)

    def inline_unique_pictures(self, html: str) -> str:
        """Like `inline_pictures`, but replace each repeated picture by a notice."""
        seen_names: set[str] = set()

        def replace_repeat(match: re.Match[str]) -> str:
            is_repeat = match[2] in seen_names
            seen_names.add(match[2])
            return "<em>[This picture is shown above.]</em>" if is_repeat else match[0]

        return self.inline_pictures(re.sub(rf"{_IMAGE_SOURCE.pattern}[^>]*>", replace_repeat, html))


def _encode_image(content: bytes) -> _EncodedImage | None:
    """Return `content` as a PNG or JPEG of limited size, or None if it is not a single image."""
    try:
        with Image.open(io.BytesIO(content), formats=_IMAGE_FORMATS) as picture:
            if getattr(picture, "n_frames", 1) > 1 and picture.format == "TIFF":
                return None  # A multi-page scan is offered as a file, so that no page is lost.
            if len(content) < _MIN_REENCODE_BYTES and picture.format in ("PNG", "JPEG"):
                return _EncodedImage(content, f".{picture.format.lower()}")
            scale = min(1, _MAX_SIDE_PIXELS / max(picture.size))
            picture.draft("RGB", (int(picture.width * scale), int(picture.height * scale)))
            picture.thumbnail((_MAX_SIDE_PIXELS, _MAX_SIDE_PIXELS), Image.Resampling.BILINEAR)
            upright = ImageOps.exif_transpose(picture)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    if upright.has_transparency_data:
        background = Image.new("RGBA", upright.size, "white")
        upright = Image.alpha_composite(background, upright.convert("RGBA"))
    buffer = io.BytesIO()
    upright.convert("RGB").save(buffer, "JPEG", quality=80)
    return _EncodedImage(buffer.getvalue(), ".jpeg")
