"""t2017's own export: a run's description and vocabulary, with one set of weights."""

import dataclasses
from pathlib import Path

from t2017.config import Config
from t2017.runs.directory import DataFacts, Run
from t2017.runs.weights import Weights, write_weights
from t2017.trained import TrainedModel

EXPORTED = "exported"


def write_export(trained: TrainedModel, folder: Path) -> None:
    """An export is for others, so the paths of its author's files stay out of it."""
    paths = dict.fromkeys(("train", "valid", "test", "vocab", "cache_dir", "tfds_dir"), "")
    data = dataclasses.replace(trained.config.data, **paths, weights="", columns="")  # type: ignore[arg-type]
    config = Config(data=data, model=trained.config.model, decode=trained.config.decode)
    write_model(dataclasses.replace(trained, config=config), Run(folder))


def write_model(trained: TrainedModel, run: Run, train_digest: str = "", start: str = "") -> None:
    """`start` is where the config's relative paths begin."""
    facts = DataFacts(train_digest, "", trained.vocabulary.digest, trained.longest_source, start)
    write_weights(run, EXPORTED, Weights(trained.params, 0, {}))
    run.describe(trained.config, facts, trained.vocabulary)
