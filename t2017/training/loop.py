"""The training loop: update, record, validate, save; resume where the last checkpoint stands."""

import dataclasses
import functools
import logging
import math
import os
import time
from contextlib import ExitStack, closing

import jax
import jax.numpy as jnp
import numpy as np

from t2017.config import Config
from t2017.data.batches import Batches
from t2017.errors import TrainingError, UserError
from t2017.model.shapes import count_parameters
from t2017.parallel.layout import distribute, lay_out, rows_that_fit
from t2017.parallel.mesh import make_mesh
from t2017.runs import resuming
from t2017.runs.checkpoints import Checkpoints, saved_steps
from t2017.runs.directory import Run
from t2017.runs.loading import build_transformer
from t2017.runs.weights import Weights, weights_file
from t2017.runtime import (
    describe_devices,
    fastest_precision,
    keep_compiled_programs,
    keep_freed_memory,
)
from t2017.training.data import TrainingData, prepare_data
from t2017.training.metrics import Metrics, Tally, samples
from t2017.training.progress import Display
from t2017.training.selection import Selection
from t2017.training.signals import Stopped, StopRequest
from t2017.training.step import Outcome, State, Steps
from t2017.training.validation import validate

log = logging.getLogger(__name__)


def train(config: Config, workdir: str | os.PathLike[str]) -> None:
    """Train in `workdir` up to `config.train.steps`, from its last checkpoint if it has one."""
    keep_compiled_programs()
    keep_freed_memory()
    run = Run(workdir)
    resuming.check_config(run, config)
    mesh = make_mesh(config)
    data = prepare_data(config, run)
    with resuming.exclusive(run), ExitStack() as resources:
        # Again, under the lock: another process may have begun a run here in the meantime.
        resuming.check_all(run, config, data.facts, data.vocabulary.model)
        start = max(saved_steps(run), default=0)
        if start > config.train.steps:
            raise UserError(f"{run.name} is at step {start}. Set train.steps to at least that.")
        stored = dataclasses.replace(config, data=resuming.with_absolute_paths(config.data))
        run.describe(stored, data.facts, data.vocabulary)
        if start == config.train.steps and (result := run.result()) and result["step"] == start:
            log.info("%s has finished its %d steps. Raise train.steps to go on.", run.name, start)
            return
        precision = config.train.precision.replace("auto", fastest_precision())
        steps = Steps(config, build_transformer(config, data.vocabulary, precision), mesh)
        _Trainer(run, steps, data, start, resources).finish()


class _Trainer:
    def __init__(
        self, run: Run, steps: Steps, data: TrainingData, start: int, resources: ExitStack
    ) -> None:
        self.run, self.steps, self.data, self.start = run, steps, data, start
        self.config = config = steps.config
        self.batches = Batches(data.tokens, config.train.batch_tokens, config.seed)
        self.parameters = count_parameters(steps.shapes.params)
        length = data.tokens.report.row_length
        fit = rows_that_fit(config, data.vocabulary.size, self.parameters, length)
        self.places = lay_out(self.batches.rows_per_update, fit, steps.mesh.shape)
        self._announce()

        self.stop = resources.enter_context(closing(StopRequest()))
        self.checkpoints = resources.enter_context(closing(Checkpoints(run, config.train)))
        if start:
            params, optimizer, tally = self.checkpoints.restore(start, *steps.shapes)
            self.state, self.tally = State(params, optimizer), Tally(**tally)
        else:
            self.state, self.tally = steps.initial_state(config.seed), Tally()
        self.selection = Selection(run)
        self.metrics = resources.enter_context(closing(Metrics(run, start)))
        run.result_file.unlink(missing_ok=True)
        weights_file(run, "average").unlink(missing_ok=True)

    def finish(self) -> None:
        with closing(Display(self.config.train.steps)) as self.display:
            self._update_to_the_end()
        self.checkpoints.wait()
        self.metrics.draw()
        self.selection.finish(self.steps, self.data)

    def _update_to_the_end(self) -> None:
        train = self.config.train
        pending: list[tuple[int, Outcome]] = []
        self.clock = time.monotonic()
        for step in range(self.start + 1, train.steps + 1):
            batch = distribute(functools.partial(self.batches, step), self.places, self.steps.mesh)
            self.state, outcome = self.steps.update(
                self.state, batch, self.places, self.config.seed, step
            )
            pending.append((step, outcome))

            stop = self.stop.signal_number
            validates = self._due(step, train.eval_every)
            logs = validates or self._due(step, train.log_every)
            saves = self._due(step, train.checkpoint_every, train.keep_every) or stop
            # Otherwise the host stays one update ahead, so that the device never waits for it.
            while len(pending) > (0 if logs or saves else 1):
                self._count(*pending.pop(0))
            if (validates or saves) and not _all_finite(self.state):
                raise _diverged(step)
            if logs:
                self._record(step, outcome, validates)
            if saves:
                self.checkpoints.save(step, *self.state, dataclasses.asdict(self.tally))
            if logs or saves:
                self.clock = time.monotonic()
            if stop:
                self.checkpoints.wait()
                log.info("Saved step %d and stopped. The same command resumes.", step)
                raise Stopped(stop)

    def _due(self, step: int, *periods: int) -> bool:
        return step == self.config.train.steps or any(n and step % n == 0 for n in periods)

    def _count(self, step: int, outcome: Outcome) -> None:
        outcome = jax.device_get(outcome)
        if not math.isfinite(outcome.sums.loss + outcome.gradient_norm):
            raise _diverged(step)
        then, self.clock = self.clock, time.monotonic()
        self.tally.add(outcome, self.clock - then)
        self.display.advance(
            step, self.tally.tokens, self.tally.recent_loss / self.tally.recent_tokens
        )
        self.checkpoints.check()

    def _record(self, step: int, outcome: Outcome, validates: bool) -> None:
        row = self.tally.take_row(step, outcome)
        self.display.show(row)
        validation = None
        if validates and self.data.valid_pairs:
            params = jax.tree.map(np.array, self.state.params)
            validation = validate(params, self.steps, self.data)
            if not math.isfinite(validation.scores["loss"]):
                raise _diverged(step)
            log.info("Validation at step %d: %s\n%s", step, validation, samples(validation))
            self.selection.offer(Weights(params, step, validation.scores))
        self.metrics.write(row, validation)
        if validates and step < self.config.train.steps:
            self.metrics.draw()

    def _announce(self) -> None:
        train = self.config.train
        log.info(
            "Training %s parameters in %s on %s: %s updates of %d rows in %d micro-batch(es), "
            "%.1f passes over the data.",
            *(f"{self.parameters:,}", self.steps.model.precision, describe_devices()),
            *(f"{train.steps:,}", self.batches.rows_per_update, self.places.shape[1]),
            self.batches.epochs(train.steps),
        )
        if not self.data.valid_pairs:
            log.info("data.valid is not set, so there will be no validation.")
        if self.start:
            log.info("Resuming from step %d.", self.start)


@jax.jit
def _all_finite(state: State) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()


def _diverged(step: int) -> TrainingError:
    return TrainingError(
        f"Training diverged at step {step}: the loss or the weights are not finite, and were not "
        "saved. Start again with a lower rate or a longer optimizer.warmup."
    )
