"""A row of factors as one value, which kernels keep in registers and compute with as NumPy would.

A loop over 16 or 32 factors spends most of its time starting and stopping. Here the row's length is part of its type,
so ``+ - * /`` between rows, or a row and a number, are a few vector instructions. A kernel takes a `Width` and is
compiled once for each. `load` and `store` check nothing, so tables must be padded like those of `new_table`.
"""

import operator
from collections.abc import Callable
from typing import Any, SupportsIndex, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from foldin_core.arrays import Floats
from foldin_core.kernels.prefetch import emit_prefetch

Width = tuple[int, ...]
"""One entry for every 16 columns. A tuple's length is part of its numba type, which an integer's value is not."""

STRIP = 16
ONE_STRIP: Width = (0,)
"""With this width, `load` and `store` see any table as rows of `STRIP` columns."""
_FLAGS = ("reassoc", "contract", "nsz")


def width_for(columns: int) -> Width:
    return (0,) * -(-columns // STRIP)


def new_table(rows: int, width: Width) -> Floats:
    """Zeros, with each row starting on a cache line."""
    size = rows * len(width) * STRIP
    memory = np.zeros(size + STRIP, np.float32)
    start = -memory.ctypes.data // memory.itemsize % STRIP
    return memory[start : start + size].reshape(rows, len(width) * STRIP)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes{count}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.FloatType(), lanes.count))


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: _Lanes) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    first = builder.gep(data, [builder.mul(row, row.type(lanes.count))])
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: _Lanes) -> Any:
    if kind == lanes:
        return value
    zeros = context.get_value_type(lanes)(None)
    first = builder.insert_element(zeros, context.cast(builder, value, kind, types.float32), cgutils.int32_t(0))
    return builder.shuffle_vector(first, zeros, ir.VectorType(cgutils.int32_t, lanes.count)(None))


def _load(_: Any, table: Any, row: Any, width: Any) -> Any:
    lanes = _Lanes(len(width) * STRIP)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, lanes), align=4)

    return lanes(table, row, width), generate


def _store(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, lanes), align=4)

    return types.void(table, row, lanes), generate


def _prefetch(_: Any, table: Any, row: Any, width: Any) -> Any:
    lanes = _Lanes(len(width) * STRIP)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_prefetch(builder, _address(context, builder, signature, args, lanes), cgutils.intp_t(0), len(width))

    return types.void(table, row, width), generate


def _zero(_: Any, width: Any) -> Any:
    lanes = _Lanes(len(width) * STRIP)
    return lanes(width), lambda context, *_: context.get_value_type(lanes)(None)


def _total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), args[0].type])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{lanes.count}f32")
        return builder.call(reduce, [ir.FloatType()(-0.0), args[0]], fastmath=_FLAGS)

    return types.float32(lanes), generate


load = cast(Callable[[Floats, SupportsIndex, Width], Floats], intrinsic(_load))
"""``load(table, row, width)`` is a copy of ``table[row]``. A one-dimensional array is a table of one row."""
store = cast(Callable[[Floats, int, Floats], None], intrinsic(_store))
"""``store(table, row, lanes)`` sets ``table[row]``."""
prefetch = cast(Callable[[Floats, SupportsIndex, Width], None], intrinsic(_prefetch))
"""Start fetching a row that `load` will soon want. Large tables do not fit the cache."""
zero = cast(Callable[[Width], Floats], intrinsic(_zero))
total = cast(Callable[[Floats], np.float32], intrinsic(_total))


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    operands = [(_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)]

    @infer_global(operation)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, keywords: Any) -> Any:
            return next((kind(*args) for kind in args if isinstance(kind, _Lanes)), None)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        left, right = (_spread(context, builder, value, kind, signature.return_type) for value, kind in pairs)
        return getattr(builder, instruction)(left, right, flags=_FLAGS)

    for kinds in operands:
        lower_builtin(operation, *kinds)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
