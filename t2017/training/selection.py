"""Which weights a run ends with: the best validated, or the average of the last checkpoints."""

import logging
from dataclasses import replace

from t2017.config import TrainConfig
from t2017.model.transformer import Params
from t2017.parallel import hosts
from t2017.runs.checkpoints import average_params, averaged_steps, name_average, saved_steps
from t2017.runs.directory import Run, write_json
from t2017.runs.weights import Weights, read_weights, write_weights
from t2017.training.data import TrainingData
from t2017.training.step import Steps
from t2017.training.validation import merit, validate

log = logging.getLogger(__name__)


def out_of_patience(best: dict[str, float] | None, step: int, train: TrainConfig) -> bool:
    """Whether `train.patience` validations have passed since the best one."""
    if not (train.patience and best):
        return False
    return step // train.eval_every - best["step"] // train.eval_every >= train.patience


class Selection:
    def __init__(self, run: Run) -> None:
        self._run = run

        def stored() -> dict[str, float] | None:
            best = read_weights(run, "best")
            return {"step": best.step, **best.scores} if best else None

        self._best = hosts.on_leader(stored)

    def offer(self, weights: Weights) -> None:
        """Keep `weights` as the best, if they are."""
        if self._best is None or merit(weights.scores) > merit(self._best):
            if hosts.is_leader():
                write_weights(self._run, "best", weights)
            self._best = {"step": weights.step, **weights.scores}

    def exhausted(self, step: int, train: TrainConfig) -> bool:
        return out_of_patience(self._best, step, train)

    def finish(self, steps: Steps, data: TrainingData, last: int) -> None:
        """Average the last checkpoints, compare with the best weights, and record the choice."""
        run, train = self._run, replace(steps.config.train, steps=last)
        averaged = hosts.on_leader(lambda: averaged_steps(saved_steps(run), train))
        params: Params = average_params(run, averaged, steps.shapes.params, train)
        scores, chosen, reason = {}, "average", "as there is no validation set to choose by"
        if self._best:
            validation = validate(params, steps, data)
            log.info("%s: %s", name_average(averaged, train).capitalize(), validation)
            scores = validation.scores
            candidates = {"average": scores, "best": self._best}
            chosen, other = sorted(
                candidates, key=lambda name: merit(candidates[name]), reverse=True
            )
            reason = (
                f"chosen over the {other} weights by greedy validation sacreBLEU "
                f"({candidates[chosen]['bleu']:.2f} to {candidates[other]['bleu']:.2f}, cased)"
            )
        result = {"step": train.steps, "weights": chosen, "reason": reason, "best": self._best}

        def write() -> None:
            write_weights(run, "average", Weights(params, train.steps, scores))
            write_json(run.result_file, {**result, "average": {"steps": averaged, **scores}})

        hosts.on_leader(write)
        log.info("Finished. %s translates with the %s weights, %s.", run.name, chosen, reason)
