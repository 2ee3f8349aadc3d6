import pytest


@pytest.fixture
def always_compile(monkeypatch):
    """Compile even if the cost model rejects the run as too short, as it does in most tests."""
    monkeypatch.setattr("lecture_utils.compiler.costs.should_compile", lambda *args: True)


@pytest.fixture(params=[True, False], ids=["compiled", "numpy"])
def compiled(request, always_compile):
    """Run the test twice: with `compiled=True` and with `compiled=False`."""
    return request.param
