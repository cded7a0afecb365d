"""Getting the numeric code ready before a request needs it."""

import gc
import threading
from functools import cache

from foldin.runtime.logs import log
from foldin_core.serving import warm_up

_LOADING_SECONDS = 3.0


@cache
def get_kernels_ready() -> None:
    notice = threading.Timer(_LOADING_SECONDS, log.info, ["compiling numeric code, which takes about ten seconds once"])
    notice.start()
    try:
        warm_up()
    finally:
        notice.cancel()
    gc.freeze()  # or every full collection would pause the server to walk numba's objects
