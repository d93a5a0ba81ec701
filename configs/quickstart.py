"""What `t2017 quickstart` trains on its synthetic corpus."""

from ml_collections import ConfigDict

from t2017.configs import tiny


def get_config() -> ConfigDict:
    config = tiny.get_config()
    config.data.vocab_size = 700  # Whole words, but too few pieces for the rare names.
    config.model.d_model = 64
    config.model.d_ff = 192
    config.model.encoder_layers = 2
    config.model.decoder_layers = 2
    config.model.dropout = 0.0
    config.optimizer.warmup = 40
    config.train.steps = 600
    config.train.batch_tokens = 1000
    config.train.log_every = 50
    config.train.eval_every = 300
    return config
