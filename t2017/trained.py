"""A model with all that using it needs, whether it came from a run, an export or Hugging Face."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import jax.numpy as jnp

from t2017.config import Config, PruneConfig
from t2017.data.vocabulary import Vocabulary
from t2017.head_names import Head
from t2017.model.gates import likeliest
from t2017.model.removal import without_heads
from t2017.model.transformer import Params, Transformer


@dataclass(frozen=True)
class TrainedModel:
    config: Config
    vocabulary: Vocabulary
    params: Params
    longest_source: int  # In tokens. Longer text is split for translation.
    weights: str  # Which ones: "average", "best", a step, "exported" or "imported".

    def without(self, heads: Iterable[Head]) -> Self:
        """A smaller model, which computes what this one does with `heads` masked."""
        model, params = without_heads(self.config.model, self.params, heads)
        return replace(self, config=replace(self.config, model=model), params=params)

    def settled(self) -> Self:
        """If these are a pruning run's weights, the model without the heads that its gates shut."""
        if not self.config.prune.keep:
            return self
        params = dict(self.params)
        stays = likeliest(jnp.asarray(params.pop("gates")), self.config.prune.keep).tolist()
        shut = [head for i, head in enumerate(self.config.prunable_heads) if not stays[i]]
        config = replace(self.config, prune=PruneConfig())
        return replace(self, config=config, params=params).without(shut)


def build_transformer(config: Config, vocabulary: Vocabulary, precision: str) -> Transformer:
    return Transformer(config.model, vocabulary.size, vocabulary.start_id, precision)
