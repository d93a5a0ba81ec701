"""Today's recipe at base's size, for WMT-size data. It has not been run on all of WMT14.

docs/recipes.md says what it was chosen on, and which of its numbers are extrapolated.
"""

from ml_collections import ConfigDict

from t2017.configs import base


def get_config() -> ConfigDict:
    config = base.get_config()
    # The decoder and the output layer run for every beam at every step, so they are kept small.
    config.data.vocab_size = 16_384
    config.model.decoder_layers = 2
    config.model.kv_heads = 2

    config.model.positions = "rotary"
    config.model.pre_norm = True
    config.model.norm = "rms"
    config.model.biases = False
    config.model.activation = "silu"
    config.model.gated = True
    config.model.d_ff = 1408  # As many weights as base's 2,048 without a gate.

    config.optimizer.name = "muon"
    config.optimizer.learning_rate = 0.003
    config.optimizer.muon_rate = 0.005
    config.optimizer.warmup = 1000
    config.optimizer.decay = "linear"
    config.optimizer.weight_decay = 0.02

    config.train.steps = 50_000
    config.train.average = 2
    return config
