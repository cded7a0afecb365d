"""Running heavy work in a process of its own, where it takes neither the server's interpreter nor its memory."""

import atexit
import gc
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from foldin.errors import FoldinError

T = TypeVar("T")

_NICENESS = 15


class ChildFailed(Exception):
    """The child crashed or was killed."""


class Abandoned(Exception):
    """The caller lost interest, and the child was ended."""


def run_in_child(task: Callable[..., T], *arguments: object, wanted: Callable[[float], bool], polite: bool = True) -> T:
    """Return ``task(*arguments, report)`` from a new process, which has low priority if it is ``polite``.

    ``wanted`` is asked several times a second, with the latest progress that the task reported.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_main, args=(sender, task, arguments, polite), name=task.__name__)
    process.start()
    sender.close()
    progress = 0.0
    try:
        while wanted(progress):
            if not receiver.poll(0.1):
                continue
            kind, value = receiver.recv()
            if kind == "progress":
                progress = value
            elif kind == "result":
                result: T = value
                return result
            else:
                raise FoldinError(*value[:2], facts=value[2]) if kind == "refusal" else ChildFailed(value)
        raise Abandoned
    except EOFError:
        process.join()
        raise ChildFailed(_cause_of_death(process.exitcode or 0)) from None
    finally:
        process.kill()
        process.join()
        receiver.close()


def tune_collector() -> None:
    """For every process. Rows make no cycles, and at the default, looking for some adds a fifth to a large load."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # the last collection would take a quarter of a short command's time


def when_parent_dies(action: Callable[[], object]) -> None:
    """A spawned process would otherwise outlive a parent that was killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            action()

    threading.Thread(target=watch, daemon=True).start()


def _cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"the process exited with status {exit_code}"
    hint = ", perhaps for lack of memory" if -exit_code == signal.SIGKILL else ""
    return f"the process was ended by {signal.Signals(-exit_code).name}{hint}"


def _main(
    sender: "Connection[Any, Any]", task: Callable[..., object], arguments: tuple[object, ...], polite: bool
) -> None:
    when_parent_dies(lambda: os._exit(1))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends this process
    tune_collector()
    os.nice(_NICENESS * polite)
    try:
        sender.send(("result", task(*arguments, lambda share: sender.send(("progress", share)))))
    except FoldinError as error:
        sender.send(("refusal", (error.code, error.detail, error.facts)))
    except OSError as error:
        detail = f"A file in FOLDIN_DATA_DIR could not be written ({error}). Its disk may be out of space."
        sender.send(("refusal", ("disk_unavailable", detail, {})))
    except MemoryError:
        sender.send(("crash", "the process ran out of memory"))
    except Exception as error:
        traceback.print_exc()
        sender.send(("crash", f"{type(error).__name__}: {error}"))
