"""Orbax checkpoints. Checkpoint k holds the weights and optimizer state after k updates."""

import logging
import os
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from t2017.config import TrainConfig
from t2017.errors import TrainingError, UserError
from t2017.model.transformer import Params
from t2017.runs.directory import Run, read_json, write_json

# Orbax warns about its own routine, and logs tracebacks of the errors that are raised below.
logging.getLogger("absl").setLevel(logging.CRITICAL)


def averaged_steps(steps: Iterable[int], train: TrainConfig) -> list[int]:
    """The last regular checkpoints. One that an interruption left must not change the average."""
    regular = (step for step in steps if step % train.checkpoint_every == 0 or step == train.steps)
    return sorted(regular)[-1 if train.ema else -train.average :]


def name_average(steps: Sequence[int], train: TrainConfig) -> str:
    kind = "running average at step" if train.ema else "average of checkpoints"
    return f"{kind} {', '.join(map(str, steps))}"


@dataclass
class _Retention:
    """Orbax's preservation policy: the newest, those to average, and those kept for good."""

    train: TrainConfig
    kept: list[int]

    def should_preserve(self, checkpoints: Sequence[Any], *, context: Any) -> list[bool]:
        steps = [checkpoint.step for checkpoint in checkpoints]
        needed = {max(steps, default=0), *self.kept, *averaged_steps(steps, self.train)}
        every = self.train.keep_every
        return [step in needed or (every > 0 and step % every == 0) for step in steps]


class _Manager(ocp.CheckpointManager):
    """Notes a failed save at once. Orbax would first wait for hosts that wait for this one."""

    failure: Exception | None = None

    def _wait_for_checkpointers(self) -> None:
        try:
            super()._wait_for_checkpointers()
        except Exception as error:
            self.failure = error
            raise


class Checkpoints:
    """Saves in the background. A checkpoint gets its name only once it is complete."""

    def __init__(self, run: Run, train: TrainConfig) -> None:
        self._run = run
        options = ocp.CheckpointManagerOptions(
            preservation_policy=_Retention(train, _kept(run)), cleanup_tmp_directories=True
        )
        self._manager = _Manager(run.checkpoints, options=options)

    def save(self, step: int, trees: dict[str, Any], progress: dict[str, Any]) -> None:
        """Each of `trees` that is not None gets a folder of its name."""
        items = ocp.args.Composite(
            **{name: ocp.args.StandardSave(x) for name, x in trees.items() if x is not None},
            progress=ocp.args.JsonSave(progress),
        )
        self.wait()
        self._noting(self._manager.save, step, args=items, force=True)
        self.check()

    def restore(self, step: int, shapes: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        """Read into the shapes and shardings given, whatever mesh wrote the checkpoint."""
        items = ocp.args.Composite(
            **{name: ocp.args.StandardRestore(x) for name, x in shapes.items() if x is not None},
            progress=ocp.args.JsonRestore(),
        )
        try:
            restored = self._manager.restore(step, args=items)
        except Exception as error:  # Orbax and TensorStore raise many kinds, Exception included.
            raise _damaged(self._run, step) from error
        return {name: restored.get(name) for name in shapes}, restored.progress

    def check(self) -> None:
        """Raise if a background save has failed."""
        # Not Orbax's check_for_errors: that hides the error from the thread that would otherwise
        # go on to delete older checkpoints.
        if error := self._manager.failure:
            cause = re.sub(r'[^:]*"/[^"]*":', "", str(error))[:300]  # Less the paths of its parts.
            raise TrainingError(
                f"Could not save a checkpoint in {self._run.checkpoints}: {cause}. "
                "Once that is mended, the same command resumes from the last complete one."
            ) from error

    def wait(self) -> None:
        waiter = threading.Thread(
            target=self._noting, args=[self._manager.wait_until_finished], daemon=True
        )
        waiter.start()
        while waiter.is_alive() and not (self._manager.failure and jax.process_count() > 1):
            waiter.join(0.1)
        self.check()

    def close(self) -> None:
        if not self._manager.failure:
            self.wait()
            self._manager.close()

    def _noting(self, action: Any, *args: Any, **kwargs: Any) -> None:
        try:
            action(*args, **kwargs)
        except Exception as error:
            self._manager.failure = self._manager.failure or error


def keep_for_good(run: Run, every: int) -> None:
    """Note what `train.keep_every` has kept so far, so that a later value cannot delete it."""
    if every and (steps := [step for step in saved_steps(run) if step % every == 0]):
        write_json(run.kept_file, sorted({*_kept(run), *steps}))


def _kept(run: Run) -> list[int]:
    return read_json(run.kept_file) or []


def saved_steps(run: Run) -> list[int]:
    """The complete checkpoints, oldest first."""
    return sorted(ocp.utils.checkpoint_steps(run.checkpoints)) if run.checkpoints.exists() else []


def read_params(run: Run, step: int, shapes: Params, item: str = "params") -> Params:
    """One checkpoint's weights, in host memory."""
    as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), shapes)
    try:
        with ocp.PyTreeCheckpointer() as checkpointer:
            path = run.checkpoints / str(step) / item
            return checkpointer.restore(path, ocp.args.PyTreeRestore(shapes, as_numpy))
    except Exception as error:
        raise _damaged(run, step) from error


def average_params(run: Run, steps: Sequence[int], shapes: Params, train: TrainConfig) -> Params:
    """The mean of several checkpoints (section 6.1), or the last one's running average."""
    if train.ema:
        return read_params(run, steps[-1], shapes, "average")
    total = jax.tree.map(lambda shape: np.zeros(shape.shape, np.float64), shapes)
    for step in steps:
        total = jax.tree.map(np.add, total, read_params(run, step, shapes))
    return jax.tree.map(lambda x: (x / len(steps)).astype(np.float32), total)


def _damaged(run: Run, step: int) -> UserError:
    return UserError(
        f"The checkpoint {os.fspath(run.checkpoints / str(step))} cannot be read. Copy it again, "
        "or move it away to use the one before."
    )
