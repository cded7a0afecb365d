"""Asking for memory before it is needed."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

_LINE = 64


def emit_prefetch(builder: Any, data: Any, start: Any, lines: int) -> None:
    """Generate the hints for that many cache lines, from ``start`` bytes into ``data`` on."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for line in range(lines):
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [builder.add(start, start.type(line * _LINE))])
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to be read, into every cache, as data


def _prefetch(_: Any, array: Any, index: Any, lines: Any) -> Any:
    if not isinstance(lines, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        parts = context.make_array(array)(context, builder, args[0])
        start = builder.mul(context.cast(builder, args[1], index, types.intp), builder.extract_value(parts.strides, 0))
        emit_prefetch(builder, parts.data, start, lines.literal_value)

    return types.void(array, index, lines), generate


prefetch = cast(Callable[[NDArray[Any], Any, int], None], intrinsic(prefer_literal=True)(_prefetch))
"""``prefetch(array, index, lines)`` loads that many cache lines from ``array[index]`` on. Any index is safe."""
