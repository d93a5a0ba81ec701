"""A run's step, loss, speed and time left, for a person watching."""

import collections
import datetime
import logging
import time
from typing import Any

from t2017.config import TrainConfig
from t2017.progress import Bar

log = logging.getLogger(__name__)


class Display:
    def __init__(self, train: TrainConfig, peak_rate: float, flops_a_token: int) -> None:
        """`flops_a_token` are those of one pass."""
        self._train, self._at_peak = train, peak_rate / flops_a_token
        log.info(
            "The peak on one matrix product is %s GFLOP/s, which would be %s tokens/s.",
            *(f"{x:,.0f}" for x in (peak_rate / 1e9, self._at_peak / train.passes_until(1))),
        )
        self._recent: collections.deque[tuple[float, int, int]] = collections.deque(maxlen=1000)
        self._bar = Bar(train.steps, "compiling")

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
        status = f"step {step}/{self._train.steps}  loss {loss:.3f}"
        if step > first:
            passes = self._train.passes_until
            recent, to_come = passes(step) - passes(first), passes(self._train.steps) - passes(step)
            left = datetime.timedelta(seconds=round(to_come * (now - then) / recent))
            speed = (tokens - tokens_then) / (now - then)
            share = speed * recent / (step - first) / self._at_peak
            status += f"  {speed:,.0f} tokens/s  {share:.0%} of peak  {left} left"
        return status
