"""Our best recipe for Multi30k, chosen on its validation set. docs/recipes.md has its scores.

t2017 train --config multi30k --workdir runs/best
"""

from ml_collections import ConfigDict

from t2017.configs import tiny


def get_config() -> ConfigDict:
    config = tiny.get_config()
    config.data.train = "multi30k"
    config.data.vocab_size = 5120
    config.data.max_length = 64

    config.model.positions = "rotary"
    config.model.pre_norm = True
    config.model.norm = "rms"
    config.model.biases = False
    config.model.activation = "silu"
    config.model.gated = True
    config.model.d_ff = 256
    config.model.dropout = 0.2
    config.model.ff_dropout = 0.1
    config.model.token_dropout = 0.12

    config.train.steps = 7000
    config.train.batch_tokens = 4000
    config.train.both_directions = 0.4
    config.train.log_every = 100
    config.train.eval_every = 1000
    config.train.checkpoint_every = 250

    config.decode.beam = 5
    # Outputs run short on validation. Uncapped, so strong a penalty would pay for endless repeats.
    config.decode.alpha = 2.0
    config.decode.penalty_cap = 6
    return config
