"""The paper's big model, English to French."""

from ml_collections import ConfigDict

from t2017.configs import base_enfr, big


def get_config() -> ConfigDict:
    config = big.get_config()
    config.data = base_enfr.get_config().data
    config.model.dropout = 0.1
    return config
