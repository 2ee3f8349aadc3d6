"""Parsers for archives, notebooks, CSV, Python and math delimiters, as real tools write them.

This is the lowest layer: it imports nothing else from `lecture_grader`.
"""
