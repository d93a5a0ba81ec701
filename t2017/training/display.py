"""A run's step, loss, speed and time left, for a person watching."""

import collections
import datetime
import logging
import time
from typing import Any

from t2017.progress import Bar

log = logging.getLogger(__name__)


class Display:
    def __init__(self, steps: int, peak_rate: float, flops_a_token: int) -> None:
        self._steps, self._at_peak = steps, peak_rate / flops_a_token
        log.info(
            "The peak on one matrix product is %s GFLOP/s, which would be %s tokens/s.",
            *(f"{x:,.0f}" for x in (peak_rate / 1e9, self._at_peak)),
        )
        self._recent: collections.deque[tuple[float, int, int]] = collections.deque(maxlen=1000)
        self._bar = Bar(steps, "compiling")

    def advance(self, step: int, tokens: int, loss: float) -> None:
        self._recent.append((time.monotonic(), step, tokens))
        if self._bar.visible:
            self._bar.update(step, self._status(loss))

    def show(self, row: dict[str, Any]) -> None:
        if not self._bar.visible:
            log.info("%s", self._status(row["loss"]))

    def close(self) -> None:
        self._bar.close()

    def _status(self, loss: float) -> str:
        """Speed and time left by the clock, validation and saving included."""
        (then, first, tokens_then), (now, step, tokens) = self._recent[0], self._recent[-1]
        status = f"step {step}/{self._steps}  loss {loss:.3f}"
        if step > first:
            left = datetime.timedelta(
                seconds=round((self._steps - step) * (now - then) / (step - first))
            )
            speed = (tokens - tokens_then) / (now - then)
            status += f"  {speed:,.0f} tokens/s  {speed / self._at_peak:.0%} of peak  {left} left"
        return status
