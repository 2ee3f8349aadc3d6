"""Check a function's instructions against an allowlist, and list the names that they load."""

import dis
import functools
import types
from collections.abc import Iterator
from typing import NamedTuple

from lecture_utils.tracing.tape import TracingError

# These are from Python 3.13 to 3.15. Code with a later version's new opcode is not compiled.
_ALLOWED_OPCODES = set(
    """BINARY_OP BINARY_SLICE BINARY_SUBSCR BUILD_CONST_KEY_MAP BUILD_LIST BUILD_MAP BUILD_SET
    BUILD_SLICE BUILD_STRING BUILD_TUPLE CALL CALL_FUNCTION_EX CALL_INTRINSIC_1 CALL_KW COMPARE_OP
    CONTAINS_OP CONVERT_VALUE COPY COPY_FREE_VARS DELETE_FAST DELETE_SUBSCR DICT_MERGE DICT_UPDATE
    END_FOR EXTENDED_ARG FORMAT_SIMPLE FORMAT_WITH_SPEC FOR_ITER GET_ITER IS_OP JUMP_BACKWARD
    JUMP_BACKWARD_NO_INTERRUPT JUMP_FORWARD LIST_APPEND LIST_EXTEND LOAD_ASSERTION_ERROR LOAD_ATTR
    LOAD_COMMON_CONSTANT LOAD_CONST LOAD_DEREF LOAD_FAST LOAD_FAST_AND_CLEAR LOAD_FAST_BORROW
    LOAD_FAST_BORROW_LOAD_FAST_BORROW LOAD_FAST_CHECK LOAD_FAST_LOAD_FAST LOAD_GLOBAL LOAD_SMALL_INT
    LOAD_SUPER_ATTR MAKE_CELL MAKE_FUNCTION MAP_ADD NOP NOT_TAKEN POP_ITER POP_JUMP_IF_FALSE
    POP_JUMP_IF_NONE POP_JUMP_IF_NOT_NONE POP_JUMP_IF_TRUE POP_TOP PUSH_NULL RAISE_VARARGS RERAISE
    RESUME RETURN_CONST RETURN_GENERATOR RETURN_VALUE SET_ADD SET_FUNCTION_ATTRIBUTE SET_UPDATE
    STORE_DEREF STORE_FAST STORE_FAST_LOAD_FAST STORE_FAST_STORE_FAST STORE_SLICE STORE_SUBSCR SWAP
    TO_BOOL UNARY_INVERT UNARY_NEGATIVE UNARY_NOT UNPACK_EX UNPACK_SEQUENCE YIELD_VALUE""".split()
)
_OPCODE_DESCRIPTIONS = {
    **dict.fromkeys(["PUSH_EXC_INFO", "LOAD_SPECIAL", "BEFORE_WITH"], "`try` or `with`"),
    **dict.fromkeys(["MATCH_CLASS", "MATCH_MAPPING", "MATCH_SEQUENCE"], "`match`"),
    "STORE_GLOBAL": "`global`",
    "STORE_ATTR": "an assignment to an attribute",
    "IMPORT_NAME": "`import` inside a function",
}


class VariableLoad(NamedTuple):
    """The load of a global or closure variable, and the chain of attributes that follows it."""

    is_global: bool
    name: str
    attributes: tuple[str, ...] = ()


class CodeSummary(NamedTuple):
    """The nonlocal variables that some code loads, and the attributes that it loads otherwise."""

    variables: set[VariableLoad]
    attributes: set[str]


@functools.lru_cache(maxsize=512)
def summarize_code(code: types.CodeType, external_cells: frozenset[str]) -> CodeSummary:
    """Check each instruction of `code` and of its nested functions, or raise `TracingError`.

    Args:
        external_cells: The free variables of `code` that outlive a call to the outermost function.
    """
    instructions = [x for x in dis.get_instructions(code) if x.opname not in ("NOP", "NOT_TAKEN")]
    _check_instructions(instructions, external_cells, code.co_name)
    summary = CodeSummary(set(), set())
    load: VariableLoad | None = None  # The load whose chain of attributes may continue.
    for instruction in instructions:
        opname = instruction.opname
        name = instruction.argval
        if load is not None:
            if opname == "LOAD_ATTR" and not instruction.is_jump_target:
                load = load._replace(attributes=(*load.attributes, name))
                continue
            summary.variables.add(load)
            load = None
        if opname == "LOAD_GLOBAL":
            load = VariableLoad(is_global=True, name=name)
        elif opname == "LOAD_DEREF" and name in external_cells and name != "__class__":
            load = VariableLoad(is_global=False, name=name)
        elif opname in ("LOAD_ATTR", "LOAD_SUPER_ATTR"):
            summary.attributes.add(name)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            nested = summarize_code(constant, external_cells & set(constant.co_freevars))
            summary.variables.update(nested.variables)
            summary.attributes.update(nested.attributes)
    return summary


def _check_instructions(
    instructions: list[dis.Instruction], external_cells: frozenset[str], function_name: str
) -> None:
    for index, instruction in enumerate(instructions):
        opname = instruction.opname
        if opname not in _ALLOWED_OPCODES:
            # A later opcode may identify the statement better than the first unknown one.
            described = {other.opname for other in instructions} & _OPCODE_DESCRIPTIONS.keys()
            description = f"the instruction {opname}"
            if described:
                description = _OPCODE_DESCRIPTIONS[min(described)]
            raise TracingError(f"it uses {description} in {function_name}")
        if opname == "IS_OP" and (
            instruction.is_jump_target or not _is_singleton_load(instructions[index - 1])
        ):
            raise TracingError(f"it uses `is` with something other than None in {function_name}")
        if opname == "STORE_DEREF" and instruction.argval in external_cells:
            raise TracingError(f"it changes {instruction.argval} in {function_name}")


def _is_singleton_load(instruction: dis.Instruction) -> bool:
    """Return True for a load of None, or of a built-in that Python tests before it inlines it."""
    if instruction.opname == "LOAD_COMMON_CONSTANT":
        return instruction.argrepr not in ("True", "False", "-1", "''")
    return instruction.opname == "LOAD_CONST" and instruction.argval is None


def iter_names(code: types.CodeType) -> Iterator[str]:
    """Yield the global and attribute names in `code` and in its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from iter_names(constant)
