"""The paper's big model, English to German (table 3, last row)."""

from ml_collections import ConfigDict

from t2017.configs import base


def get_config() -> ConfigDict:
    config = base.get_config()
    config.model.d_model = 1024
    config.model.d_ff = 4096
    config.model.heads = 16
    config.model.dropout = 0.3
    config.train.steps = 300_000
    config.train.checkpoint_every = 600  # Ten minutes at the paper's second an update.
    config.train.average = 20
    return config
