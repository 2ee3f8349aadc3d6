"""The convex sets C that a run can be constrained to."""

from .ball import Ball
from .base import Domain
from .box import Box

__all__ = ["Ball", "Box", "Domain"]
