"""The paper's base model, English to French."""

from ml_collections import ConfigDict

from t2017.configs import base


def get_config() -> ConfigDict:
    config = base.get_config()
    config.data.train = "tfds:wmt14_translate/fr-en"
    config.data.target = "fr"
    config.data.vocab_size = 32_000
    return config
