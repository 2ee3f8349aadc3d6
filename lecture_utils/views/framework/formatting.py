"""Format numbers for figures and for the labels of sliders."""

from numbers import Real

_MAX_EXACT_LENGTH = 9


def format_number(number: float) -> str:
    """Return `number` to three significant digits, or as an integer from 1,000 to 10⁷."""
    text = f"{number:,.0f}" if 999.5 <= abs(number) < 1e7 else f"{number:.3g}"
    return text.replace("inf", "∞")


def format_value(value: object) -> str:
    """Return a control's value exactly if that takes few digits, and otherwise after "≈"."""
    if not isinstance(value, Real):
        return str(value)
    text = f"{float(value):,.12g}"
    if len(text) > _MAX_EXACT_LENGTH:
        text = format_number(float(value))
        text = text if float(text.replace(",", "")) == value else f"≈{text}"
    return use_unicode_minus(text.replace("inf", "∞"))


def use_unicode_minus(text: str) -> str:
    """Return `text` with each hyphen replaced by a minus sign (U+2212)."""
    return text.replace("-", "−")
