"""The HTML allowlist. No allowed tag or attribute runs a script or makes a network request."""

import nh3

from lecture_grader.storage.file_store import FILE_URL_PLACEHOLDER

SIMPLE_TAGS = (
    "b i u s em strong sub sup br hr p code pre ul ol li table thead tbody tr th td"
).split()
_MATHML_TAGS = (
    "math mrow mi mn mo ms mtext mspace msub msup msubsup mfrac msqrt mroot mover munder "
    "munderover mmultiscripts mprescripts mtable mtr mtd mstyle mpadded mphantom menclose"
).split()
_MATHML_ATTRIBUTES = (
    "display displaystyle scriptlevel mathvariant stretchy symmetric largeop movablelimits form "
    "accent accentunder lspace rspace minsize maxsize width linethickness notation columnspan style"
).split()


def _filter_attribute(tag: str, name: str, value: str) -> str | None:
    """Return `value`, or None to remove a `src` attribute that is not in the file store."""
    if name == "src" and not value.startswith(FILE_URL_PLACEHOLDER):
        return None
    return value


_CLEANER = nh3.Cleaner(
    tags={*SIMPLE_TAGS, *_MATHML_TAGS, "img", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6"},
    attributes={"img": {"src", "alt"}, "ol": {"start"}, "*": set()}
    | {tag: set(_MATHML_ATTRIBUTES) for tag in _MATHML_TAGS},
    allowed_classes={"td": {"prose"}, "th": {"prose"}},
    attribute_filter=_filter_attribute,
    filter_style_properties={"text-align", "justify-items", "padding-left", "padding-right"},
)


def sanitize_html(html: str) -> str:
    """Return `html` without the tags and attributes that are not on the allowlist."""
    return _CLEANER.clean(html)
