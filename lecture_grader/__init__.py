"""The instructor's side of the course: release the assignments, then grade and mark them.

`cli.py` defines the commands. Start reading at `pipeline/grading.py`, which takes a download
through `submissions`, `execution`, `storage` and `reports` in turn.
"""
