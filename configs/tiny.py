"""A small model for your own files: minutes on a CPU. Its recipe is today's, not the paper's.

The vocabulary's size, the run's length and the dropout follow the corpus.

t2017 train --config tiny --workdir runs/multi30k --config.data.train=multi30k
"""

from ml_collections import ConfigDict

from t2017.config import AUTO
from t2017.presets import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.data.vocab_size = AUTO
    config.data.max_length = 128

    config.model.d_model = 128
    config.model.d_ff = 384
    config.model.heads = 4
    config.model.encoder_layers = 4
    config.model.decoder_layers = 4
    config.model.dropout = AUTO

    config.optimizer.name = "muon"
    config.optimizer.learning_rate = 0.01
    config.optimizer.warmup = 100
    config.optimizer.decay = "linear"
    config.optimizer.weight_decay = 0.1

    config.train.steps = AUTO
    config.train.batch_tokens = 2000
    config.train.log_every = 20
    config.train.eval_every = 400
    config.train.checkpoint_every = 100
    config.train.average = 2
    return config
