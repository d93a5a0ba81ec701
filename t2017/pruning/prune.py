"""Pruning a model to a number of heads, by trained gates or by importance."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from t2017.config import Config, PruneConfig, check
from t2017.data.splits import check_files_exist
from t2017.errors import UserError
from t2017.files import AnyPath
from t2017.pruning.bench import Bench
from t2017.pruning.picture import draw_pruning
from t2017.pruning.settings import pruning_config
from t2017.runs.directory import Run, read_json, write_file, write_json
from t2017.runs.exports import write_model
from t2017.runs.loading import load_model
from t2017.runtime import keep_freed_memory
from t2017.trained import TrainedModel
from t2017.training.loop import train

log = logging.getLogger(__name__)

METHODS = ("gates", "importance")


def prune(
    model: str,
    workdir: AnyPath,
    keep: int,
    heads: str = "encoder",
    method: str = "gates",
    also: Sequence[int] = (),
    parses: AnyPath | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Make `workdir` a model with `keep` of `model`'s "encoder" or "all" heads.

    Each number in `also` gives a further model and a further point in the picture. `overrides`
    are config fields, such as the data. Returns the content of pruning.json.
    """
    if method not in METHODS:
        raise UserError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    keep_freed_memory()
    config, folder = pruning_config(model, overrides or {}), Run(workdir)
    settings = dataclasses.replace(config.prune, heads=check("prune.heads", heads, "heads"))
    original = load_model(model)
    candidates = original.config.model.all_heads(settings.kinds)
    sizes, least = sorted({keep, *also}, reverse=True), int(method == "gates")
    if not least <= sizes[-1] <= sizes[0] < len(candidates):
        raise UserError(
            f"The model has {len(candidates)} heads to prune. "
            f"Keep from {least} to {len(candidates) - 1}."
        )
    if method == "gates" and not config.data.train:
        raise UserError(
            f"Gates are trained, and {model} has no training text. Give --config.data.train and "
            "--config.data.valid, or use --method importance."
        )
    request: dict[str, Any] = {
        "model": original.run or model,
        "weights": original.weights,
        "method": method,
    }
    request |= {"heads": heads, "keep": keep, "overrides": dict(overrides or {})}
    if method == "gates":
        check_files_exist(config.data, "train")
    _check_free(folder, request)
    bench = Bench(original, config, parses)
    if not folder.exists():
        write_json(folder.path / "pruning.json", request)

    models = [bench.describe(original, candidates)]
    order = bench.order(candidates)
    for size in sizes:
        place = folder if size == keep else Run(folder.path / f"keep-{size}")
        if method == "gates":
            gated = dataclasses.replace(config, prune=dataclasses.replace(settings, keep=size))
            pruned = _train_gates(gated, original, Run(place.path / "gated"))
        else:
            pruned = original.without(order[size:])
        _store(pruned, config, original.run, place)
        models.append(bench.describe(pruned, candidates))
    result = request | {"models": models, **bench.curves(order)}
    write_json(folder.path / "pruning.json", result)
    for kind in ("png", "svg"):
        write_file(folder.path / f"pruning.{kind}", draw_pruning(result, kind))
    return result


def summary(result: dict[str, Any]) -> str:
    lines = [f"{'heads':>6}{'parameters':>14}{'sacreBLEU':>11}  heads with a role"]
    for model in result["models"]:
        roles = sum(bool(head["roles"]) for head in model["heads"])
        lines.append(f"{model['kept']:>6}{model['parameters']:>14,}{model['bleu']:>11.2f}  {roles}")
    return "\n".join([*lines, result["measured"]])


def _check_free(folder: Run, request: dict[str, Any]) -> None:
    """Once a folder has a model, only the same request may use it: another would replace that."""
    if before := read_json(folder.path / "pruning.json"):
        changed = [name for name in request if request[name] != before.get(name)]
        if changed and (folder.exists() or any(folder.path.glob("keep-*/config.json"))):
            raise UserError(
                f"{folder.name} holds a model pruned with {changed[0]} {before.get(changed[0])}. "
                "Give another --workdir."
            )
    elif folder.path.exists() and (not folder.path.is_dir() or any(folder.path.iterdir())):
        raise UserError(f"{folder.name} holds other work. Give another --workdir.")


def _train_gates(config: Config, original: TrainedModel, run: Run) -> TrainedModel:
    if config.prune.heads == "encoder":  # The decoder is frozen, with all that it shares.
        held = {name.partition("_")[0] for name in original.params} - {"encoder"}
        freeze = ",".join(filter(None, [*sorted(held), config.train.freeze]))
        config = dataclasses.replace(config, train=dataclasses.replace(config.train, freeze=freeze))
    train(config, run.path)
    return load_model(str(run.path))


def _store(pruned: TrainedModel, config: Config, origin: str, place: Run) -> None:
    """With its data's whereabouts, so that `evaluate --split` and `prune` work on it too."""
    config = dataclasses.replace(
        config, model=pruned.config.model, init_from="", prune=PruneConfig()
    )
    digest = Run(origin).description()[1].train_digest if origin else ""
    write_model(dataclasses.replace(pruned, config=config), place, digest, str(Path.cwd()))
