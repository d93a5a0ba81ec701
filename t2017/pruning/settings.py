"""The run that trains gates: a short, gentle sequel to the model's own."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from t2017.config import Config, MeshConfig
from t2017.data.splits import anchored
from t2017.presets import load_config, with_overrides
from t2017.runs.loading import find_run
from t2017.training.optimizer import peak_rate

STEPS, WARMUP, SHARE_OF_PEAK = 2000, 50, 0.3


def pruning_config(model: str, overrides: Mapping[str, Any]) -> Config:
    """A run's own data and optimizer at a lower rate or, for any other model, `finetune`'s."""
    config, (run, _) = load_config("finetune"), find_run(model)
    if run:
        origin, facts = run.description()
        data = anchored(dataclasses.replace(origin.data, vocab=""), Path(facts.working_directory))
        config = dataclasses.replace(config, data=data, model=origin.model, decode=origin.decode)
        if facts.train_digest:  # An export has no training settings.
            optimizer = dataclasses.replace(
                origin.optimizer,
                learning_rate=SHARE_OF_PEAK * peak_rate(origin),
                muon_rate=SHARE_OF_PEAK * origin.optimizer.muon_rate,
                warmup=WARMUP,
                decay="linear",
            )
            train = dataclasses.replace(
                origin.train, freeze="", keep_every=0, patience=0, both_directions=0.0, ema=0.0
            )
            config = dataclasses.replace(config, optimizer=optimizer, train=train, seed=origin.seed)
    every = {"log_every": 20, "eval_every": STEPS, "checkpoint_every": 50, "average": 2}
    train = dataclasses.replace(config.train, steps=STEPS, **every)  # type: ignore[arg-type]
    config = dataclasses.replace(
        config, init_from=model.rstrip("/"), train=train, mesh=MeshConfig()
    )
    return with_overrides(config, overrides)
