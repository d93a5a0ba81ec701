"""The paper's base model, English to German (table 3, first row). These are the defaults."""

from ml_collections import ConfigDict

from t2017.presets import defaults


def get_config() -> ConfigDict:
    return defaults()
