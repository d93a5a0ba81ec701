"""The two parts of a run with `train.polish`, each as the config of a run without it.

R-Drop doubles an update's cost, and pays only once the model begins to overfit. On top of token
dropout it holds a small model back, so the one takes over from the other.
"""

from dataclasses import replace

from t2017.config import Config


def before_polish(config: Config) -> Config:
    return replace(config, train=replace(config.train, polish=0.0, r_drop=0.0))


def during_polish(config: Config) -> Config:
    model = replace(config.model, token_dropout=0.0)
    return replace(config, model=model, train=replace(config.train, polish=0.0))
