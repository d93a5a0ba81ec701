"""The paper's base model, English to German (table 3, first row)."""

from ml_collections import ConfigDict

from t2017.presets import defaults


def get_config() -> ConfigDict:
    config = defaults()  # Those are the paper's.
    # It validates on newstest2013 and tests on newstest2014. tfds names its pairs into English.
    config.data.train = "tfds:wmt14_translate/de-en"
    return config
