"""Training and scoring a sweep's runs."""

import functools
import logging
from collections.abc import Sequence
from typing import Any

import jax

from t2017.config import DecodeConfig
from t2017.data.splits import find_corpus
from t2017.decoding.translator import Translator
from t2017.errors import Diverged, UserError
from t2017.evaluation.evaluate import score_translations
from t2017.model.shapes import count_parameters
from t2017.parallel import hosts
from t2017.parallel.mesh import mesh_shape
from t2017.runs.checkpoints import saved_steps
from t2017.runs.directory import Run, read_json, write_file, write_json
from t2017.runs.loading import load_model
from t2017.runs.resuming import check_config, check_data
from t2017.runtime import keep_freed_memory
from t2017.sweeps.trials import Trial
from t2017.training.loop import train
from t2017.training.metrics import read_metrics

log = logging.getLogger(__name__)


def scores_of(trial: Trial, workdir: str) -> dict[str, Any] | None:
    """The trial's scores, if it has finished under its present settings."""
    run = trial.run_in(workdir)
    check_config(run, trial.config)
    scores = read_json(run.scores_file) or {}
    stored = vars(DecodeConfig()) | scores.get("settings", {})  # A missing field had its default.
    return scores if stored == _settings(trial) else None


def run_trials(trials: Sequence[Trial], workdir: str) -> list[str]:
    """Finish every trial that can be finished. Gives the names of those that diverged."""
    keep_freed_memory()
    for trial in trials:
        check_config(trial.run_in(workdir), trial.config)
        mesh_shape(trial.config, jax.device_count())
    failed = []
    for number, trial in enumerate(trials, 1):
        done = hosts.on_leader(functools.partial(_is_done, trial, workdir))
        log.info("Run %d of %d: %s%s", number, len(trials), trial.folder, " is done." * done)
        if done:
            continue
        if not (valid := list(find_corpus(trial.config.data, "valid"))):
            raise UserError("A sweep compares runs on the validation set. Set data.valid.")
        run = trial.run_in(workdir)
        try:
            train(trial.config, run.name)
        except Diverged as error:
            log.warning("%s", error)
            failed.append(trial.folder)
            continue
        _score(trial, run, valid)
        jax.clear_caches()  # Or every run's programs would stay in memory.
    return failed


def _is_done(trial: Trial, workdir: str) -> bool:
    digests = {x: find_corpus(trial.config.data, x).digest for x in ("train", "valid")}
    check_data(trial.run_in(workdir), **digests)
    return scores_of(trial, workdir) is not None


def _score(trial: Trial, run: Run, valid: list[tuple[str, str]]) -> None:
    """As in the paper's table 3: the last checkpoint, not averaged, with beam search.

    A run that keeps a running average is scored on that, as it was validated.
    """
    steps, last = saved_steps(run)[-1], [{}, *read_metrics(run)][-1]
    trained = load_model(f"{run.name}@{'average' if trial.config.train.ema else steps}")
    sources, references = zip(*valid, strict=True)
    translations = hosts.share(Translator(trained).translate, sources)
    scores = {  # A run cut short where it was stopped has no perplexity for that step.
        "perplexity": last.get("valid_perplexity") if last.get("step") == steps else None,
        **score_translations(translations, references, trial.config.data.target).to_json(),
        "parameters": count_parameters(trained.params),
        "settings": _settings(trial),
    }

    def write() -> None:
        write_file(run.sweep_translations, "".join(f"{x}\n" for x in translations).encode())
        write_json(run.scores_file, scores)

    hosts.on_leader(write)


def _settings(trial: Trial) -> dict[str, Any]:
    """Those that a resumed run may change and that its scores depend on."""
    train = trial.config.train
    stopping = (
        {"patience": train.patience, "eval_every": train.eval_every} if train.patience else {}
    )
    return {"steps": train.steps, **stopping, **vars(trial.config.decode)}
