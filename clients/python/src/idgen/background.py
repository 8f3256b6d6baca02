"""Runs a call on a daemon thread or a greenlet. Neither keeps the process alive."""

import contextvars
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class _GreenletFuture(Future[_Result]):
    """Lets other greenlets run while it waits. A plain Future would block the thread."""

    greenlet: Any

    def result(self, timeout: float | None = None) -> _Result:
        self.greenlet.join(timeout)
        return super().result(0)


def _needs_greenlet() -> bool:
    """True if gevent has patched sockets but not threads. A connection then works only
    on the thread that has opened it.
    """
    is_patched = getattr(sys.modules.get("gevent.monkey"), "is_module_patched", None)
    return bool(is_patched and is_patched("socket") and not is_patched("threading"))


def in_background(call: Callable[[], _Result]) -> Future[_Result]:
    future: Future[_Result] = _GreenletFuture() if _needs_greenlet() else Future()
    context = contextvars.copy_context()

    def run() -> None:
        try:
            future.set_result(context.run(call))
        except BaseException as error:  # noqa: BLE001 (those who wait get it)
            future.set_exception(error)

    if isinstance(future, _GreenletFuture):
        future.greenlet = sys.modules["gevent"].spawn(run)
    else:
        threading.Thread(target=run, name="idgen", daemon=True).start()
    return future
