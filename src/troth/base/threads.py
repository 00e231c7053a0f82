"""Blocking work on a thread that, abandoned by Ctrl-C, does not keep the process alive."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def started(work: Callable[[], T]) -> Future[T]:
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    if threading.main_thread().is_alive():
        threading.Thread(target=run, daemon=True).start()
    else:  # in an exit handler, where a new thread may never run
        run()
    return outcome


async def in_background(work: Callable[[], T]) -> T:
    import asyncio  # slow to import, and the memory library has no other use for it

    return await asyncio.wrap_future(started(work))
