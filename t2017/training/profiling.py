"""A trace of a few updates, for TensorBoard's profiler or Perfetto."""

import logging

import jax

from t2017.runs.directory import Run

log = logging.getLogger(__name__)

SKIPPED, TRACED = 2, 3  # The first updates of a start compile, and fault memory in.


class Profile:
    def __init__(self, run: Run, start: int, steps: int, wanted: bool) -> None:
        self._folder, self._tracing = str(run.tensorboard), False
        self._first = max(start + 1, min(start + 1 + SKIPPED, steps - TRACED + 1)) if wanted else -1

    def before(self, step: int, state: object) -> None:
        if step == self._first or (self._tracing and step == self._first + TRACED):
            jax.block_until_ready(state)
            if self._tracing:
                self.close()
            else:
                jax.profiler.start_trace(self._folder)
                self._tracing = True

    def close(self) -> None:
        if self._tracing:
            jax.profiler.stop_trace()
            self._tracing = False
            log.info("Wrote a trace from step %d to %s/plugins/profile.", self._first, self._folder)
