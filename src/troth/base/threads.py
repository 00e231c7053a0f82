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

    threading.Thread(target=run, daemon=True).start()
    return outcome


async def in_background(work: Callable[[], T]) -> T:
    import asyncio  # slow to import, and the memory library has no other use for it

    return await asyncio.wrap_future(started(work))
