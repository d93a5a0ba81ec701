"""Turning Ctrl-C and SIGTERM into a request to stop after the current update."""

import signal
import threading
from typing import Any


class Stopped(SystemExit):
    """Training was saved and stopped. The exit status is a shell's for the same signal."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)


class StopRequest:
    """Notes the signal until it is closed. A second Ctrl-C ends the process without a save."""

    def __init__(self) -> None:
        self.signal_number = 0
        self._previous: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():  # Others may not set handlers.
            self._previous = {
                n: signal.signal(n, self._note) for n in (signal.SIGINT, signal.SIGTERM)
            }

    def _note(self, signal_number: int, frame: Any) -> None:
        self.signal_number = signal_number
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def close(self) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
