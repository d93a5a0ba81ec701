"""A short, gentle run on top of a trained model, which brings its own architecture and vocabulary.

    t2017 train --config finetune --workdir runs/t5 --config.init_from=google-t5/t5-small \\
        --config.data.train=multi30k --config.data.prefix="translate English to German: "
"""

from ml_collections import ConfigDict

from t2017.presets import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.optimizer.learning_rate = 3e-4
    config.optimizer.warmup = 20
    config.optimizer.decay = "linear"
    config.train.steps = 500
    config.train.batch_tokens = 2000
    config.train.log_every = 10
    config.train.eval_every = 250
    config.train.checkpoint_every = 50
    config.train.average = 2
    return config
