"""The base of every figure and explorer: widgets, rendering, layout and style.

Start with `explorer.py`. Nothing here imports from the rest of `views`.
"""
