"""Open submissions and grades that an earlier release wrote."""
