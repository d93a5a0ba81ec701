"""Starting from a trained model, and holding parts of it still."""

import dataclasses
from typing import Any

import jax

from t2017.config import Config, set_by_init
from t2017.errors import UserError
from t2017.model.transformer import Params
from t2017.runs.checkpoints import saved_steps
from t2017.runs.directory import Run
from t2017.runs.loading import load_model
from t2017.trained import TrainedModel


def starting_point(config: Config, run: Run | None = None) -> tuple[Config, TrainedModel | None]:
    """The config with the architecture of `init_from`, and that model unless `run` is past it."""
    if not config.init_from:
        return config, None
    if config.data.vocab:
        raise UserError("init_from brings its own vocabulary. Leave data.vocab out.")
    if run and run.exists() and saved_steps(run):
        initial, origin = None, run.description()[0]
        size = origin.data.vocab_size
    else:
        initial = load_model(config.init_from)
        origin, size = initial.config, initial.vocabulary.size
    own = {name: x for name, x in vars(config.model).items() if not set_by_init(f"model.{name}")}
    model = dataclasses.replace(origin.model, **own)
    data = dataclasses.replace(config.data, vocab_size=size)
    return dataclasses.replace(config, model=model, data=data), initial


def frozen_parts(params: Params, freeze: str) -> Any:
    """Whether each parameter lies in a part that `freeze` lists."""
    names = {name.strip() for name in freeze.split(",")} - {""}

    def parts(path: tuple[Any, ...]) -> set[str]:  # "encoder_3" is also in "encoder".
        stack = path[0].key.partition("_")[0]
        return {stack, *(step.key for step in path[:2])}

    known = {part for path, _ in jax.tree.leaves_with_path(params) for part in parts(path)}
    if unknown := names - known:
        raise UserError(
            f"train.freeze names {min(unknown)}. The parts are {', '.join(sorted(known))}."
        )
    frozen = jax.tree.map_with_path(lambda path, _: bool(names & parts(path)), params)
    if all(jax.tree.leaves(frozen)):
        raise UserError("train.freeze leaves nothing to train. Take a part out of it.")
    return frozen
