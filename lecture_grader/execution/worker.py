"""The process inside the sandbox. It runs a student's cells, and serves the grader's requests.

The student's code can modify anything here, so this process is untrusted and receives no test.
"""

import ast
import os
import re
import sys
from types import ModuleType
from typing import Any, override

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from lecture_grader.migrations.submissions import restore_removed_functions
from lecture_utils.course import invocation
from lecture_utils.course.errors import InconclusiveError
from lecture_utils.course.invocation import Request

from .protocol import ANY_NAME, AnswerType, Statement


class _Shell(InteractiveShell):
    """IPython, so that magics work, but with no display and no time spent on tracebacks."""

    @override
    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        pass

    @override
    def run_line_magic(self, magic_name: str, line: str, _stack_depth: int = 1) -> Any:
        if magic_name in ("pip", "conda", "run", "load"):
            raise UsageError(f"%{magic_name} needs files or a network that are not here")
        if magic_name == "matplotlib":
            return None
        return super().run_line_magic(magic_name, line, _stack_depth + 1)

    @override
    def system(self, command: str) -> None:
        raise UsageError("shell commands are not run")


def create_shell() -> Any:
    """Return the interpreter for a student's cells."""
    restore_removed_functions()
    return _Shell.instance(config=Config({"HistoryManager": {"enabled": False}}))


def _split_cell(shell: Any, cell_source: str) -> list[Statement]:
    statements = []
    for node in ast.parse(shell.transform_cell(cell_source)).body:
        source = ast.unparse(node)
        modified_names = [
            name
            for name in _find_modified_names(node)
            if not isinstance(shell.user_ns.get(name), ModuleType)
        ]
        words = set(re.findall(r"\w+", source))
        statements.append(Statement(source, sorted(modified_names), sorted(words)))
    return statements


def _find_modified_names(node: ast.AST) -> set[str]:
    """Return the names that `node` assigns to, or calls a method of."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {(node.asname or node.name).partition(".")[0]}
    if isinstance(node, ast.Name):
        if node.id == "get_ipython":
            return {ANY_NAME}
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    names = {name for child in ast.iter_child_nodes(node) for name in _find_modified_names(child)}
    if isinstance(node, ast.Expr) or isinstance(getattr(node, "ctx", None), ast.Store):
        names |= set(re.findall(r"^(\w+)[.\[]", ast.unparse(node)))
    return names


def _run_statement(shell: Any, source: str) -> None:
    try:
        shell.run_cell(source, silent=True).raise_error()
    except UsageError as error:
        raise InconclusiveError(
            "A magic or a shell command could not be run.", str(error)
        ) from None


def _describe_answer(answer: Any) -> dict[str, Any]:
    """Return the value of a design. A function, a class or an optimizer stays in this process."""
    if callable(answer) or (hasattr(answer, "start") and hasattr(answer, "update")):
        return {"type": AnswerType.CODE}
    return {"type": AnswerType.DATA, "data": answer}


def _handle_request(shell: Any, request: str, operand: str, *arguments: Any) -> Any:
    """Execute a `Request`. `operand` is source code, or a name in the student's namespace."""
    match request:
        case Request.SPLIT_CELL:
            return _split_cell(shell, operand)
        case Request.RUN_STATEMENT:
            _run_statement(shell, operand)
            return None
        case _ if operand not in shell.user_ns:
            return {"type": AnswerType.MISSING}
        case Request.FETCH_ANSWER:
            return _describe_answer(shell.user_ns[operand])
        case Request.CALL_FUNCTION:
            return invocation.call_function(shell.user_ns[operand], *arguments)
        case Request.ADVANCE_OPTIMIZER:
            return invocation.advance_optimizer(shell.user_ns[operand], *arguments)
    raise ValueError(f"unknown request {request!r}")


def _build_reply(shell: Any, request_line: bytes) -> str:
    try:
        value = _handle_request(shell, *invocation.decode_json(request_line))
        return invocation.encode_json({"value": value})
    except BaseException as exception:  # The student's code may raise SystemExit.
        error = invocation.to_answer_error(exception)
        is_inconclusive = isinstance(error, InconclusiveError)
        return invocation.encode_json({"error": [error.kind, error.detail, is_inconclusive]})


def _set_resource_limits(memory_limit_bytes: int, max_process_count: int | None) -> None:
    if sys.platform == "linux":
        import resource

        limits = {resource.RLIMIT_AS: memory_limit_bytes, resource.RLIMIT_CORE: 0}
        if max_process_count is not None:
            limits[resource.RLIMIT_NPROC] = max_process_count
        for resource_id, limit in limits.items():
            resource.setrlimit(resource_id, (limit, limit))


def serve_requests(
    shell: Any,
    request_fd: int,
    reply_fd: int,
    memory_limit_bytes: int,
    max_process_count: int | None = None,
) -> None:
    """Write a reply to `reply_fd` for each request on `request_fd`, until end of file.

    Args:
        max_process_count: Pass None outside bubblewrap, where it would count all the user's
            processes.
    """
    _set_resource_limits(memory_limit_bytes, max_process_count)
    null_fd = os.open(os.devnull, os.O_RDWR)
    for standard_fd in 0, 1, 2:  # The student's `print` and `input` must not reach the pipes.
        os.dup2(null_fd, standard_fd)
    with os.fdopen(request_fd, "rb") as requests, os.fdopen(reply_fd, "w") as replies:
        print(invocation.encode_json({"value": "ready"}), file=replies, flush=True)
        for line in requests:
            print(_build_reply(shell, line), file=replies, flush=True)


if __name__ == "__main__":
    serve_requests(create_shell(), os.dup(0), os.dup(1), int(sys.argv[1]))
