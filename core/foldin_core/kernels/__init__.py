"""The compiled inner loops.

numba's cache does not notice an edit to a callee in another file: after changing a shared kernel, delete this
folder's ``__pycache__``.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., object])

# Reordering sums lets loops vectorise. The flags that assume finite numbers stay off: NaN means "no rating".
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk and run without the GIL."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # there is no folder that numba can write to
        compiled.enable_caching()
    return cast(_Function, compiled)
