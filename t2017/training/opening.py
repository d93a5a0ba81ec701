"""Taking charge of a work directory, and finding where its run stands."""

import dataclasses
import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from t2017.config import Config, flatten
from t2017.data.sizing import automatic_fields, choose
from t2017.errors import UserError
from t2017.parallel import hosts
from t2017.presets import with_overrides
from t2017.runs import resuming
from t2017.runs.checkpoints import averaged_steps, keep_for_good, saved_steps
from t2017.runs.directory import Run
from t2017.training.data import TrainingData
from t2017.training.optimizer import learning_rate
from t2017.training.selection import out_of_patience

log = logging.getLogger(__name__)


def settle_config(run: Run, config: Config) -> Config:
    """The config with no field left automatic, once it is known to suit the hosts and the run."""

    def automatic_values() -> dict[str, Any]:
        if run.exists():
            before = run.description()[0]
            chosen = {name: before.value(name) for name in automatic_fields(config)}
        else:
            chosen = choose(config)
        resuming.check_config(run, with_overrides(config, chosen))
        return chosen

    _require_one_config(config)
    return with_overrides(config, hosts.on_leader(automatic_values))


def _require_one_config(config: Config) -> None:
    """Only the paths may differ between hosts. What they lead to is compared by content."""
    first, *others = hosts.gather(lambda: dict(flatten(dataclasses.asdict(config))))
    for name in first.keys() - set(resuming.PATHS):
        if any(other[name] != first[name] for other in others):
            raise UserError(f"The hosts differ in {name}. Give them all the same config.")


def open_run(run: Run, config: Config, data: TrainingData, resources: ExitStack) -> int | None:
    """The step to go on from, or None if the run has finished. `resources` holds its lock."""
    resources.enter_context(resuming.exclusive(run))
    # Under the lock: another process may have begun a run here while the data were prepared.
    resuming.check_all(run, config, data.facts, data.vocabulary)
    start, steps = max(saved_steps(run), default=0), config.train.steps
    if start > steps:
        raise UserError(f"{run.name} is at step {start}. Set train.steps to at least that.")
    before = run.description()[0] if start else config
    if before.train.keep_every != config.train.keep_every:
        keep_for_good(run, before.train.keep_every)
    facts = dataclasses.replace(data.facts, working_directory=str(Path.cwd()))
    run.describe(config, facts, data.vocabulary)
    result = run.result()
    averaged = averaged_steps(saved_steps(run), dataclasses.replace(config.train, steps=start))
    if result and result["step"] == start and result["average"]["steps"] == averaged:
        if start == steps:
            log.info("%s has finished its %d steps. Raise train.steps to go on.", run.name, steps)
            return None
        if out_of_patience(result["best"], start, config.train):
            log.info("%s stopped early at step %d. Raise train.patience to go on.", run.name, start)
            return None

    run.result_file.unlink(missing_ok=True)
    if start:
        log.info("Resuming from step %d.", start)
    if before.train.steps != steps:
        log.info(
            "train.steps was %d and is now %d. %s",
            before.train.steps,
            steps,
            _effect(before, config, start),
        )
        if config.train.both_directions:
            last = round(config.train.both_directions * steps)
            log.info("Rows are now reversed up to step %d, by train.both_directions.", last)
    return start


def _effect(before: Config, now: Config, step: int) -> str:
    if now.optimizer.decay != "linear":
        return "The schedule does not depend on it."
    old, new = (float(learning_rate(config, step + 1)) for config in (before, now))
    return (
        f"Linear decay now aims at the new end, so the next rate is {new:.3g} in place of "
        f"{old:.3g}. The result will differ from a run of that length from the start."
    )
