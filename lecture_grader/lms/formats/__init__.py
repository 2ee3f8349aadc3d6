"""One module per platform: how to parse its export, and how to format a file for its importer.

`base.py` describes how to add a format.
"""
