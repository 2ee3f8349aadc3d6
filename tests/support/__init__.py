"""Fixtures and generated data that the tests, the tools and the benchmarks share."""
