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

from t2017.compiled import keep_compiled_programs
from t2017.config import Config
from t2017.data.batches import Batches
from t2017.data.splits import holds_out
from t2017.errors import Diverged, TrainingError, UserError
from t2017.model.gates import with_gates
from t2017.model.shapes import count_parameters, parameter_shapes
from t2017.model.transformer import Transformer
from t2017.parallel import hosts
from t2017.parallel.layout import agreed_layout, distribute
from t2017.parallel.mesh import make_mesh
from t2017.runs.checkpoints import Checkpoints
from t2017.runs.directory import Run
from t2017.runs.provenance import record_start
from t2017.runs.weights import Weights
from t2017.runtime import describe_devices, fastest_precision, keep_freed_memory
from t2017.trained import TrainedModel, build_transformer
from t2017.training.arithmetic import matrix_rate, training_flops
from t2017.training.data import TrainingData, prepare_on_all_hosts
from t2017.training.display import Display
from t2017.training.fine_tuning import frozen_parts, starting_point
from t2017.training.metrics import Metrics, Tally, samples
from t2017.training.opening import open_run, settle_config
from t2017.training.profiling import Profile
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
    config = settle_config(run, config)
    config, initial = starting_point(config, run)
    mesh = make_mesh(config)
    if config.prune.keep > (heads := len(config.prunable_heads)):
        raise UserError(f"prune.keep is {config.prune.keep}, but only {heads} heads have gates.")
    if config.train.freeze:  # A misspelt part is refused now, before any long work.
        frozen_parts(parameter_shapes(Transformer(config.model, 1, 0)), config.train.freeze)
    data = prepare_on_all_hosts(config, run, initial)
    try:
        with ExitStack() as resources:
            start = hosts.on_leader(lambda: open_run(run, config, data, resources))
            if start is not None:
                precision = config.train.precision
                if precision == "auto":
                    precision = hosts.on_leader(fastest_precision)
                steps = Steps(config, build_transformer(config, data.vocabulary, precision), mesh)
                _Trainer(run, steps, data, start, initial, resources).finish()
    except jax.errors.JaxRuntimeError as error:
        raise TrainingError(
            f"A device or another host failed: {str(error).splitlines()[0][:300]}\nThe same "
            "command resumes. If memory ran out, lower train.micro_tokens or set train.remat."
        ) from error


class _Trainer:
    """Every host runs this in step with the others. Only the leader has `metrics`."""

    def __init__(
        self,
        run: Run,
        steps: Steps,
        data: TrainingData,
        start: int,
        initial: TrainedModel | None,
        resources: ExitStack,
    ) -> None:
        self.steps, self.data, self.start = steps, data, start
        self.config = config = steps.config
        self.batches = Batches(data.tokens, config)
        self.parameters = count_parameters(steps.shapes.params)
        shape = self.batches.rows_per_update, data.tokens.report.row_length
        self.places = agreed_layout(
            config, data.vocabulary.size, self.parameters, *shape, steps.mesh
        )
        self._announce()

        self.stop = resources.enter_context(closing(StopRequest(steps.mesh)))
        self.checkpoints = resources.enter_context(closing(Checkpoints(run, config.train)))
        if start:
            trees, tally = self.checkpoints.restore(start, steps.shapes._asdict())
            self.state, self.tally = State(**trees), Tally(**tally)
        else:
            self.state, self.tally = steps.initial_state.stored(config.seed)(config.seed), Tally()
            if initial:
                self.state = steps.with_weights(self.state, with_gates(initial.params, config))
        self.selection = Selection(run)
        self.profile = Profile(run, start, config.train.steps, config.train.profile)
        self.metrics = None
        if hosts.is_leader():
            self.metrics = resources.enter_context(closing(Metrics(run, start)))
            record_start(
                run, step=start, mesh=dict(steps.mesh.shape), precision=steps.model.precision
            )

    def finish(self) -> None:
        report, rate = self.data.tokens.report, matrix_rate(self.steps.model.precision)
        sources = report.source_tokens / report.target_tokens
        flops = training_flops(self.config.model, self.data.vocabulary.size, sources=sources)
        flops *= self.config.train.passes
        display = Display(self.config.train.steps, self.steps.mesh.size * rate, flops)
        with closing(display) as self.display, closing(self.profile):
            last = self._update_to_the_end()
        if last < self.config.train.steps:
            log.info("Stopped early at step %d, as validation no longer improves.", last)
        self.checkpoints.wait()
        if self.metrics:
            self.metrics.draw()
        self.selection.finish(self.steps, self.data, last)
        self.stop.heed_late_signal()

    def _update_to_the_end(self) -> int:
        """Gives the last step."""
        train, seed = self.config.train, self.config.seed
        if self.selection.exhausted(self.start, train):
            return self.start
        pending: list[tuple[int, Outcome]] = []
        self.clock, update = time.monotonic(), None
        for step in range(self.start + 1, train.steps + 1):
            self.profile.before(step, self.state)
            batch = distribute(functools.partial(self.batches, step), self.places, self.steps.mesh)
            inputs = batch, self.places, seed, step
            update = update or self.steps.update.stored(self.state, *inputs)
            self.state, outcome = update(self.state, *inputs)
            pending.append((step, outcome))
            while len(pending) > 1:  # The host stays one update ahead, so no device waits for it.
                self._count(*pending.pop(0))

            stop = self.stop.agreed()
            validates = self._due(step, train.eval_every)
            logs = validates or self._due(step, train.log_every)
            saves = self._due(step, train.checkpoint_every, train.keep_every) or stop
            if not (logs or saves):
                continue
            self._count(*pending.pop())
            if (validates or saves) and not _all_finite(self.state):
                raise _diverged(step)
            if logs:
                self._record(step, outcome, validates)
            exhausted = validates and self.selection.exhausted(step, train)
            if saves or exhausted:
                self._save(step)
            if stop:
                self.checkpoints.wait()
                log.info("Saved step %d and stopped. The same command resumes.", step)
                raise Stopped(stop)
            if exhausted:
                return step
            self.clock = time.monotonic()
        return train.steps

    def _due(self, step: int, *periods: int) -> bool:
        return step == self.config.train.steps or any(n and step % n == 0 for n in periods)

    def _count(self, step: int, outcome: Outcome) -> None:
        outcome = jax.device_get(outcome)
        if not math.isfinite(outcome.sums.loss + outcome.gradient_norm):
            raise _diverged(step)
        then, self.clock = self.clock, time.monotonic()
        self.tally.add(outcome, self.clock - then)
        loss = self.tally.recent_loss / self.tally.recent_tokens
        self.display.advance(step, self.tally.tokens, loss)
        self.checkpoints.check()

    def _record(self, step: int, outcome: Outcome, validates: bool) -> None:
        row = self.tally.take_row(step, outcome)
        self.display.show(row)
        validation = None
        if validates and self.data.valid_pairs:
            params = hosts.to_host(self.state.average or self.state.params)
            validation = validate(params, self.steps, self.data)
            if not math.isfinite(validation.scores["loss"]):
                raise _diverged(step)
            log.info("Validation at step %d: %s\n%s", step, validation, samples(validation))
            self.selection.offer(Weights(params, step, validation.scores))
        if self.metrics:
            self.metrics.write(row, validation)
            if validates and step < self.config.train.steps:
                self.metrics.draw()

    def _save(self, step: int) -> None:
        if self.metrics:
            self.metrics.flush()
        self.checkpoints.save(step, self.state._asdict(), dataclasses.asdict(self.tally))

    def _announce(self) -> None:
        train = self.config.train
        log.info(
            "Training %s parameters in %s on %s: %s updates of %d rows in %d micro-batch(es), "
            "%s passes over the data.",
            *(f"{self.parameters:,}", self.steps.model.precision, describe_devices()),
            *(f"{train.steps:,}", self.batches.rows_per_update, self.places.shape[1]),
            " and ".join(f"{passes:.1f}" for passes in self.batches.epochs(train.steps)),
        )
        if not (valid := len(self.data.valid_pairs)):
            log.info("data.valid is not set, so there will be no validation.")
        elif holds_out(self.config.data):
            log.info(
                "data.valid is not set, so %s pairs are held out for validation.", f"{valid:,}"
            )


@jax.jit
def _all_finite(state: State) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()


def _diverged(step: int) -> Diverged:
    return Diverged(
        f"Training diverged at step {step}: the loss or the weights are not finite, and were not "
        "saved. Start a new run with a lower rate or a longer optimizer.warmup."
    )
