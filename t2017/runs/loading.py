"""From a MODEL argument to everything that using the model needs."""

import logging
from dataclasses import dataclass

from t2017.config import Config
from t2017.data.vocabulary import Vocabulary
from t2017.errors import UserError
from t2017.model.shapes import parameter_shapes
from t2017.model.transformer import Params, Transformer
from t2017.runs.directory import Run
from t2017.runs.weights import read_weights, weights_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainedModel:
    config: Config
    vocabulary: Vocabulary
    params: Params
    longest_source: int  # In tokens. Longer input is split.
    weights: str  # Which ones: "average", "best" or a step.


def build_transformer(config: Config, vocabulary: Vocabulary, precision: str) -> Transformer:
    return Transformer(config.model, vocabulary.size, vocabulary.start_id, precision)


def find_run(model: str) -> tuple[Run, str]:
    """Split `RUN@weights`. A directory may have an @ in its own name."""
    name, _, selector = model.rpartition("@")
    if Run(model).exists():
        return Run(model), ""
    if name and Run(name).exists():
        return Run(name), selector
    raise UserError(
        f"{model} is not a run: it has no config.json. Give a --workdir of t2017 train."
    )


def load_model(model: str) -> TrainedModel:
    run, selector = find_run(model)
    config, facts = run.description()
    vocabulary = run.vocabulary()
    reason = "as asked"
    if not selector:
        selector, reason = _default_weights(run)
    if selector in ("best", "average") and (weights := read_weights(run, selector)):
        params, which = weights.params, f"the {selector} weights (step {weights.step})"
    else:
        params, selector, which = _from_checkpoints(run, selector, config, vocabulary)
    log.info("Using %s of %s, %s.", which, run.name, reason)
    return TrainedModel(config, vocabulary, params, facts.longest_source, selector)


def _default_weights(run: Run) -> tuple[str, str]:
    if result := run.result():
        return result["weights"], result["reason"]
    return "best" if weights_file(run, "best").exists() else "", "which has not finished"


def _from_checkpoints(
    run: Run, selector: str, config: Config, vocabulary: Vocabulary
) -> tuple[Params, str, str]:
    from t2017.runs import checkpoints  # Orbax is slow to import, and a finished run needs none.

    steps = checkpoints.saved_steps(run)
    shapes = parameter_shapes(build_transformer(config, vocabulary, "float32"))
    if selector == "average" and (last := checkpoints.averaged_steps(steps, config.train)):
        which = f"the average of checkpoints {', '.join(map(str, last))}"
        return checkpoints.average_params(run, last, shapes), selector, which
    if steps and selector in ("", *map(str, steps)):
        step = int(selector or steps[-1])
        return checkpoints.read_params(run, step, shapes), str(step), f"checkpoint {step}"
    names = [name for name in ("best", "average") if weights_file(run, name).exists()]
    if choices := [f"@{choice}" for choice in (*names, *steps)]:
        raise UserError(f"{run.name} has no weights @{selector}. It has {', '.join(choices)}.")
    raise UserError(f"{run.name} has no weights yet. Train it as far as its first checkpoint.")
