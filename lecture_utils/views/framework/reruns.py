"""Detect that a cell is run again, to free its explorers. Jupyter keeps them until it restarts."""

from collections.abc import Callable
from typing import Any, NamedTuple

from IPython.core.getipython import get_ipython


class _CellExecution(NamedTuple):
    """The id of an execute request, and the callbacks that were registered during it."""

    message_id: str
    callbacks: list[Callable[[], None]]


_last_execution_by_cell: dict[str, _CellExecution] = {}


def register_rerun_callback(callback: Callable[[], None]) -> None:
    """Call `callback` when a later execution of the current cell calls this function."""
    shell: Any = get_ipython()
    request = shell.get_parent() if hasattr(shell, "get_parent") else {}
    cell_key = _get_cell_key(request)
    if not cell_key:
        return
    message_id = request["header"]["msg_id"]
    previous = _last_execution_by_cell.get(cell_key, _CellExecution(message_id, []))
    if previous.message_id != message_id:
        while previous.callbacks:
            previous.callbacks.pop()()
    _last_execution_by_cell[cell_key] = _CellExecution(message_id, [*previous.callbacks, callback])


def _get_cell_key(request: dict[str, Any]) -> Any:
    """Return the id of the cell that `request` executes, or its source if no id was sent."""
    metadata = request.get("metadata", {})
    cell_id = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    return cell_id or request.get("content", {}).get("code")
