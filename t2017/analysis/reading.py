"""Reading a model's activations: all of them for one pair, or its attention over many."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from t2017.config import ModelConfig
from t2017.decoding.forcing import TokenPair, encoded_chunks, paired, single
from t2017.decoding.translator import Translator
from t2017.errors import UserError
from t2017.head_names import module_of
from t2017.model.probes import Activations, record
from t2017.model.transformer import Transformer, Variables

MAX_TOKENS = 512  # On a side. All heads' attention is held at once, and grows with its square.


def activations(translator: Translator, source: str, target: str, **options: Any) -> Activations:
    """Every named activation for one pair, as NumPy arrays with a batch axis of 1."""
    translator = exact(translator)
    prefix = translator.prefix(**options)
    [[pair]] = encoded_chunks(
        paired([source], [target]), translator.vocabulary, prefix, longest(translator)
    )
    return of_pair(translator.model, translator.variables(**options), pair)


def exact(translator: Translator) -> Translator:
    """One model in float32: rounding would blur its figures, and int8 has no gradient."""
    if len(translator.members) > 1:
        raise UserError("Look inside one model at a time, not an ensemble.")
    return translator if translator.precision == "float32" else Translator(translator.members)


def longest(translator: Translator) -> int:
    return min(MAX_TOKENS, translator.config.model.longest_sentence)


def of_pair(model: Transformer, variables: Variables, pair: TokenPair) -> Activations:
    return jax.tree.map(np.array, _record(model, variables, *single(pair)))


_record = jax.jit(record, static_argnums=0)


def of_kind(found: Activations, config: ModelConfig, kind: str, name: str) -> list[Array]:
    """The activation `name` of that kind of attention, for each layer."""
    return [found["/".join([*module_of(*at), name])] for at in config.attention_layers([kind])]


def attention_of(
    found: Activations, config: ModelConfig, kind: str
) -> Float[Array, "batch heads query key"]:
    """The heads of all layers on one axis, in the order of `config.all_heads([kind])`."""
    return jnp.concatenate(of_kind(found, config, kind, "attention"), axis=1)


@functools.partial(jax.jit, static_argnums=(0, 3))
def attention(model: Transformer, variables: Variables, batch: Sequence[Any], kind: str) -> Array:
    return attention_of(record(model, variables, *batch), model.config, kind)
