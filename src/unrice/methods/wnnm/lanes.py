"""Sixteen floats that compiled code holds and works on as one number.

numba's own vectoriser cannot keep sums in registers across the short loops of a small matrix.
LLVM turns these operations into whatever vector instructions the processor has.
Nothing here checks an index: an array must have room for all sixteen.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global

from unrice.arrays import Floats

LANES = 16
Lanes = Any
Function = TypeVar("Function", bound=Callable[..., Any])

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
extending.register_model(_LanesType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def compiled(function: Function) -> Function:
    """Compile a function that allocates nothing, and so need not count references to arrays."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written to
        return cast(Function, numba.njit(**options)(function))


def aligned_zeros(rows: int, columns: int) -> Floats:
    """A matrix with whole lanes to spare both ways, whose rows start on cache lines."""
    rows, columns = (LANES * (-(-size // LANES) + 1) for size in (rows, columns))
    memory = np.zeros(rows * columns + LANES, np.float32)
    first = -memory.ctypes.data // memory.itemsize % LANES
    return memory[first : first + rows * columns].reshape(rows, columns)


class _Code:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self._kinds, self._values = signature.args, values

    def lanes(self, argument: int) -> Any:
        """An argument, with a plain number copied to every lane."""
        kind, value = self._kinds[argument], self._values[argument]
        if kind == _LANES:
            return value
        return self.spread(self.context.cast(self.builder, value, kind, types.float32))

    def spread(self, number: Any) -> Any:
        first = self.builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, _INDICES(None))

    def address(self, of: Any = _VECTOR) -> Any:
        """Of the element that the first three arguments name: a matrix, a row and a column."""
        context, builder, kinds, values = self.context, self.builder, self._kinds, self._values
        matrix = context.make_array(kinds[0])(context, builder, values[0])
        index = [context.cast(builder, values[i], kinds[i], types.intp) for i in (1, 2)]
        pointer = cgutils.get_item_pointer(context, builder, kinds[0], matrix, index)
        return builder.bitcast(pointer, of.as_pointer())


def _operation(function: Any, result: Any, count: int, write: Callable[[_Code], Any]) -> None:
    """Teach numba a function of `count` arguments."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = write(_Code(context, builder, signature, values))
        return context.get_dummy_value() if result == types.none else value

    is_operator = function.__module__ == "_operator"

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, kinds: Any, keywords: Any) -> Any:
            return result(*kinds) if _LANES in kinds or not is_operator else None

    infer_global(function, types.Function(Typing))
    patterns = [(_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)]
    for pattern in patterns if is_operator else [(types.Any,) * count]:
        extending.lower_builtin(function, *pattern)(lower)


def _defined_as(result: Any, write: Callable[[_Code], Any]) -> Callable[[Function], Function]:
    def define(function: Function) -> Function:
        _operation(function, result, function.__code__.co_argcount, write)
        return function

    return define


def _arithmetic(instruction: str) -> Callable[[_Code], Any]:
    # "contract" lets a product and a sum become one instruction.
    return lambda code: getattr(code.builder, instruction)(
        code.lanes(0), code.lanes(1), flags=["contract"]
    )


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _operation(getattr(operator, _prefix + _name), _LANES, 2, _arithmetic(_instruction))


def _write_root(code: _Code) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    function = cgutils.get_or_insert_function(code.builder.module, kind, f"llvm.sqrt.v{LANES}f32")
    return code.builder.call(function, [code.lanes(0)])


def _write_total(code: _Code) -> Any:
    builder, sums = code.builder, code.lanes(0)
    for step in (8, 4, 2, 1):
        partners = _INDICES([lane ^ step for lane in range(LANES)])
        sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
    return builder.extract_element(sums, ir.IntType(32)(0))


def _write_choice(code: _Code) -> Any:
    is_less = code.builder.fcmp_ordered("<", code.lanes(0), code.lanes(1))
    return code.builder.select(is_less, code.lanes(2), code.lanes(3))


@_defined_as(_LANES, lambda code: code.lanes(0))
def full(number: float) -> Lanes:
    """The number in every lane."""


@_defined_as(_LANES, lambda code: _VECTOR([float(lane) for lane in range(LANES)]))
def lane_numbers() -> Lanes:
    """0, 1, ... 15."""


@_defined_as(_LANES, lambda code: code.builder.load(code.address(), align=4))
def load(matrix: Floats, row: int, column: int) -> Lanes:
    """matrix[row, column : column + 16]"""


@_defined_as(_LANES, lambda code: code.spread(code.builder.load(code.address(ir.FloatType()))))
def spread(matrix: Floats, row: int, column: int) -> Lanes:
    """matrix[row, column] in every lane."""


@_defined_as(types.none, lambda code: code.builder.store(code.lanes(3), code.address(), align=4))
def store(matrix: Floats, row: int, column: int, values: Lanes) -> None:
    """matrix[row, column : column + 16] = values"""


@_defined_as(_LANES, _write_choice)
def if_less(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """np.where(a < b, then, otherwise)"""


@_defined_as(_LANES, _write_root)
def root(values: Lanes) -> Lanes:
    """np.sqrt(values)"""


@_defined_as(types.float32, _write_total)
def total(values: Lanes) -> Any:
    """values.sum()"""
