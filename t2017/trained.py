"""A model with all that using it needs, whether it came from a run, an export or Hugging Face."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import jax.numpy as jnp

from t2017.config import Config, PruneConfig
from t2017.data.vocabulary import Vocabulary
from t2017.errors import UserError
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
    run: str = ""  # The folder that it came from, if that is t2017's own.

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


@dataclass(frozen=True)
class Description:
    """What holds for all the models that translate together. The settings are the first one's."""

    config: Config
    vocabulary: Vocabulary
    longest_source: int
    longest_sentence: int

    @classmethod
    def of(cls, models: Sequence[TrainedModel]) -> Self:
        if not models:
            raise UserError("Give at least one model.")
        first = models[0]
        for number, other in enumerate(models[1:], 2):
            if other.vocabulary.digest != first.vocabulary.digest:
                raise UserError(
                    f"Model {number} of the ensemble has another vocabulary than the first. "
                    "Train them with the same data.vocab."
                )
            for name in ("source", "target", "prefix"):
                if getattr(other.config.data, name) != getattr(first.config.data, name):
                    raise UserError(f"The models of an ensemble must agree in data.{name}.")
        longest = min(model.config.model.longest_sentence for model in models)
        return cls(first.config, first.vocabulary, min(x.longest_source for x in models), longest)


def build_transformer(config: Config, vocabulary: Vocabulary, precision: str) -> Transformer:
    return Transformer(config.model, vocabulary.size, vocabulary.start_id, precision)
