"""The dot product of a query with an 8-bit copy of a vector, as a few vector instructions."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from foldin_core.arrays import Codes

CODE_WIDTH = 128
"""The columns of every table of codes. A length that the compiler knows makes the product three times as fast."""


def _coded_dot(_: Any, query: Any, codes: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.VectorType(cgutils.int32_t, CODE_WIDTH)

        def load(position: int, index: Any) -> Any:
            data = context.make_array(signature.args[position])(context, builder, args[position]).data
            kind = ir.VectorType(context.get_value_type(signature.args[position].dtype), CODE_WIDTH)
            return builder.sext(
                builder.load(builder.gep(builder.bitcast(data, kind.as_pointer()), [index]), align=1), wide
            )

        index = context.cast(builder, args[2], signature.args[2], types.intp)
        add_up = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(cgutils.int32_t, [wide]), f"llvm.vector.reduce.add.v{CODE_WIDTH}i32"
        )
        return builder.call(add_up, [builder.mul(load(0, cgutils.intp_t(0)), load(1, index))])

    return types.int32(query, codes, row), generate


coded_dot = cast(Callable[[NDArray[np.int16], Codes, np.uint32], np.int32], intrinsic(_coded_dot))
"""``coded_dot(query, codes, row)`` is ``query · codes[row]``. It checks nothing."""
