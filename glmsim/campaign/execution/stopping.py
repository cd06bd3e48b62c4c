"""Signals as requests to stop, acted on where the campaign can stop cleanly."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from ..errors import Interrupted


@contextmanager
def deferred_signals() -> Iterator[Callable[[], None]]:
    """Hold back Ctrl-C and SIGTERM, and yield a function that raises if one has come.

    An exception raised by the handler itself could land in a finaliser and be ignored.
    """
    received: list[int] = []
    owner = os.getpid()

    def note(number: int, frame: object) -> None:
        received.append(number)
        if os.getpid() != owner and number == signal.SIGTERM:
            # An executor's forked worker inherits this handler, and must still be able to end.
            os._exit(128 + number)

    def check() -> None:
        if received:
            raise Interrupted(128 + received[0])

    # Only the main thread may have handlers.
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield check
        check()
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


def follow_parent(parent: int) -> None:
    """In a worker process: leave Ctrl-C to the campaign, and end if the campaign is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        # os.getppid() would not do: on Windows it stays the same after the parent has ended.
        with suppress(psutil.NoSuchProcess):
            campaign = psutil.Process(parent)
            while campaign.is_running() and campaign.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
