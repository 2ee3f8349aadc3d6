"""The output directory of `grade`. `GradeDirectory` is the entry point to its files and locks."""
