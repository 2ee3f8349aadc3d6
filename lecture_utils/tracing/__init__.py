"""Record the operations of one step on a tape. This package does not need llvmlite.

- `slots.py`: the keys of a tape's inputs and outputs.
- `nodes.py`: one recorded operation, and the sets of supported operations.
- `tape.py`: the list of nodes, and the exploration of branches.
- `tracer.py`: the object that replaces an array in the traced code.
"""
