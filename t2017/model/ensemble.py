"""Several models with one vocabulary, as one: the mean of their probabilities."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from t2017.model.attention import Memory
from t2017.model.transformer import Transformer


class Ensemble(nn.Module):
    """It has the methods that search and scoring call. Member i's parameters are "members_i"."""

    members: tuple[Transformer, ...]

    @property
    def start_id(self) -> int:
        return self.members[0].start_id

    @property
    def precision(self) -> str:
        return self.members[0].precision

    def __call__(self, *batch: Any) -> Array:
        return _mean([member(*batch) for member in self.members])

    def encode(self, tokens: Array, segments: Array) -> list[list[Memory]]:
        return [member.encode(tokens, segments) for member in self.members]

    def decode(
        self, tokens: Array, positions: Array, mask: Array, memories: Any, *args: Any, **kwargs: Any
    ) -> list[Array]:
        return [
            member.decode(tokens, positions, mask, memory, *args, **kwargs)
            for member, memory in zip(self.members, memories, strict=True)
        ]

    def logits(self, outputs: list[Array]) -> Array:
        return _mean([member.logits(x) for member, x in zip(self.members, outputs, strict=True)])

    def start_cache(self, batch: int, slots: int) -> None:
        for member in self.members:
            member.start_cache(batch, slots)


def _mean(logits: list[Array]) -> Array:
    return jax.nn.logsumexp(jnp.stack([*map(nn.log_softmax, logits)]), 0) - math.log(len(logits))
