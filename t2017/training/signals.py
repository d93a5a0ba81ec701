"""Turning Ctrl-C and SIGTERM into a request to stop after the current update."""

import signal
import threading
from typing import Any

import jax
from jax.sharding import Mesh

from t2017.parallel import hosts


class Stopped(SystemExit):
    """Training was saved and stopped. The exit status is a shell's for the same signal."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)


class StopRequest:
    """Notes the signal until it is closed. A second Ctrl-C ends the process without a save."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh
        self._signal_number = 0
        self._vote: jax.Array | int = 0
        self._previous: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():  # Others may not set handlers.
            self._previous = {
                n: signal.signal(n, self._note) for n in (signal.SIGINT, signal.SIGTERM)
            }

    def agreed(self) -> int:
        """The signal, or 0. Asked once an update, it gives every host the same answer."""
        if jax.process_count() == 1:
            return self._signal_number
        # The previous update's vote is in by now, so that nothing waits for this one.
        previous, self._vote = self._vote, hosts.largest(self._signal_number, self._mesh)
        return int(previous)

    def heed_late_signal(self) -> None:
        """One that came after the last update must still stop whatever was to follow the run."""
        if signal_number := max(hosts.gather(lambda: self._signal_number)):
            raise Stopped(signal_number)

    def _note(self, signal_number: int, frame: Any) -> None:
        self._signal_number = signal_number
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def close(self) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
