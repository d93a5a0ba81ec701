"""From a MODEL argument to everything that using the model needs."""

import logging

from flax.traverse_util import flatten_dict

from t2017.config import Config, ModelConfig
from t2017.data.vocabulary import Vocabulary
from t2017.errors import UserError
from t2017.head_names import module_of
from t2017.model.gates import with_gates
from t2017.model.shapes import parameter_shapes
from t2017.model.transformer import Params
from t2017.runs.directory import Run
from t2017.runs.exports import EXPORTED
from t2017.runs.weights import read_weights, weights_file
from t2017.trained import TrainedModel, build_transformer

log = logging.getLogger(__name__)


def find_run(model: str) -> tuple[Run | None, str]:
    """Split `RUN@weights`, if `model` is t2017's own. A directory may have an @ in its name."""
    name, _, selector = model.rpartition("@")
    for run, weights in [(Run(model), ""), *([(Run(name), selector)] if name else [])]:
        if run.exists() and not run.is_foreign():
            return run, weights
    return None, ""


def load_model(model: str) -> TrainedModel:
    """A run, an export, or a Hugging Face folder or hub name."""
    run, selector = find_run(model)
    if not run:
        from t2017.interop.importing import import_model

        return import_model(model)
    config, facts = run.description()
    vocabulary = run.vocabulary()

    def trained(params: Params, weights: str) -> TrainedModel:
        if not _fits(params, config.model, vocabulary.size):
            raise UserError(
                f"The {weights} weights in {run.name} are not those of the model in its "
                "config.json. Copy the folder again, whole."
            )
        longest = facts.longest_source
        return TrainedModel(config, vocabulary, params, longest, weights, str(run.path))

    if not selector and (exported := read_weights(run, EXPORTED)):
        return trained(exported.params, EXPORTED)
    reason = "as asked"
    if not selector:
        selector, reason = _default_weights(run)
    if selector in ("best", "average") and (weights := read_weights(run, selector)):
        params, which = weights.params, f"the {selector} weights (step {weights.step})"
    else:
        params, selector, which = _from_checkpoints(run, selector, config, vocabulary)
    log.info("Using %s of %s, %s.", which, run.name, reason)
    return trained(params, selector).settled()


def _fits(params: Params, model: ModelConfig, vocab_size: int) -> bool:
    """By main sizes and optional parts: tracing the model for all its shapes would slow a start."""
    layers = {f"{stack}_{i}" for stack, i in model.attention_layers(["encoder", "decoder"])}
    shapes = {path: x.shape for path, x in flatten_dict(params, sep="/").items()}
    relative = model.positions == "relative"
    sizes: dict[str, tuple[int, int] | None] = {
        "embedding": (vocab_size, model.d_model),
        "encoder_0/feed_forward/expand/kernel": (model.d_model, model.d_ff),
        "positions": (model.max_positions, model.d_model) if model.positions == "learned" else None,
        "encoder_bias/table": (model.relative_buckets, model.heads) if relative else None,
    }
    for kind, i in model.attention_layers():
        heads, name = model.kept(kind, i), "/".join(module_of(kind, i))
        keys = len({*model.groups(heads)}) * model.d_k
        sizes[f"{name}/key/kernel"] = (model.d_model, keys) if heads else None
        sizes[f"{name}/output/kernel"] = (len(heads) * model.d_v, model.d_model) if heads else None
    optional = {
        "encoder_norm/scale": model.pre_norm,
        "output": not model.tied_output,
        "output_bias": model.output_bias,
        "encoder_0/around_self/norm/bias": model.norm == "layer",
        "encoder_0/feed_forward/expand/bias": model.biases,
        "encoder_0/feed_forward/gate/kernel": model.gated,
    }
    return (
        layers == {name for name in params if name[-1].isdigit()}
        and all(shapes.get(path) == size for path, size in sizes.items())
        and all((path in shapes) == has for path, has in optional.items())
    )


def _default_weights(run: Run) -> tuple[str, str]:
    if result := run.result():
        return result["weights"], result["reason"]
    return "best" if weights_file(run, "best").exists() else "", "which has not finished"


def _from_checkpoints(
    run: Run, selector: str, config: Config, vocabulary: Vocabulary
) -> tuple[Params, str, str]:
    from t2017.runs import checkpoints  # Orbax is slow to import, and a finished run needs none.

    steps = checkpoints.saved_steps(run)
    shapes = with_gates(parameter_shapes(build_transformer(config, vocabulary, "float32")), config)
    if selector == "average" and (last := checkpoints.averaged_steps(steps, config.train)):
        which = f"the {checkpoints.name_average(last, config.train)}"
        return checkpoints.average_params(run, last, shapes, config.train), selector, which
    if steps and selector in ("", *map(str, steps)):
        step = int(selector or steps[-1])
        return checkpoints.read_params(run, step, shapes), str(step), f"checkpoint {step}"
    names = [name for name in ("best", "average") if weights_file(run, name).exists()]
    if choices := [f"@{choice}" for choice in (*names, *steps)]:
        raise UserError(f"{run.name} has no weights @{selector}. It has {', '.join(choices)}.")
    raise UserError(f"{run.name} has no weights yet. Train it as far as its first checkpoint.")
