"""Runs a call on a daemon thread, which does not keep the process alive."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_Result = TypeVar("_Result")


def in_background(call: Callable[[], _Result]) -> Future[_Result]:
    future, context = Future[_Result](), contextvars.copy_context()

    def run() -> None:
        try:
            future.set_result(context.run(call))
        except BaseException as error:  # noqa: BLE001 (those who wait get it)
            future.set_exception(error)

    threading.Thread(target=run, name="idgen", daemon=True).start()
    return future
