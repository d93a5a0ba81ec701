"""What a person watching sees: a bar on a terminal, and plain lines anywhere else."""

import collections
import datetime
import logging
import sys
import time
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

log = logging.getLogger(__name__)


class Display:
    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._recent: collections.deque[tuple[float, int, int]] = collections.deque(maxlen=1000)
        self._bar = None
        if sys.stderr.isatty():
            columns = BarColumn(bar_width=None), TextColumn("{task.description}")
            self._bar = Progress(*columns, console=Console(stderr=True), refresh_per_second=2)
            self._task = self._bar.add_task("compiling", total=steps)
            self._bar.start()

    def advance(self, step: int, tokens: int, loss: float) -> None:
        self._recent.append((time.monotonic(), step, tokens))
        if self._bar:
            self._bar.update(self._task, completed=step, description=self._status(loss))

    def show(self, row: dict[str, Any]) -> None:
        if not self._bar:
            log.info("%s", self._status(row["loss"]))

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _status(self, loss: float) -> str:
        """Speed and time left by the clock, validation and saving included."""
        (then, first, tokens_then), (now, step, tokens) = self._recent[0], self._recent[-1]
        status = f"step {step}/{self._steps}  loss {loss:.3f}"
        if step > first:
            left = datetime.timedelta(
                seconds=round((self._steps - step) * (now - then) / (step - first))
            )
            status += f"  {(tokens - tokens_then) / (now - then):,.0f} tokens/s  {left} left"
        return status
