"""The `lms` fixture."""

import pytest

from support.lms_driver import LmsDriver


@pytest.fixture
def lms(grader, shared_cache):
    return LmsDriver(grader)
