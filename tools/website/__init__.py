"""The site, which needs no install and no server: `python -m website`, with `tools` on the path."""
