"""How much each head matters on a batch: by gradient (Michel et al. 2019), and by relevance."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from t2017.analysis.reading import attention_of
from t2017.analysis.relevance import needed, propagate
from t2017.data.packing import Batch
from t2017.decoding.forcing import Span, of_targets
from t2017.head_names import KINDS
from t2017.model.positions import same_sentence
from t2017.model.probes import Activations, record
from t2017.model.transformer import Gates, Params, Transformer, Variables

ByKind = dict[str, Float[Array, "heads"]]  # In the order of `config.all_heads([kind])`.


class Measured(NamedTuple):
    attention: dict[str, Float[Array, "batch heads query key"]]
    importance: ByKind  # Summed over tokens.
    found: Activations  # For `relevance`, as is the next.
    top: Int[Array, "batch target"]


@functools.partial(jax.jit, static_argnums=0)
def measure(model: Transformer, variables: Variables, batch: Any) -> Measured:
    """Each token has a gate of its own on each head, so that gradients cannot cancel."""
    config = model.config

    def loss(gates: Gates) -> tuple[Array, Activations]:
        found = record(model, variables, *batch, gates)
        return -of_targets(found["logits"], batch.target).sum(
            where=batch.target_segments > 0
        ), found

    gates = {
        (kind, layer): jnp.ones((*_queries(batch, kind).shape, len(config.kept(kind, layer))))
        for kind, layer in config.attention_layers()
    }
    slopes, found = jax.grad(loss, has_aux=True)(gates)
    return Measured(
        {kind: attention_of(found, config, kind) for kind in KINDS},
        _by_kind({place: abs(slope).sum(axis=(0, 1)) for place, slope in slopes.items()}),
        needed(found),
        found["logits"].argmax(axis=2),
    )


@functools.partial(jax.jit, static_argnums=0)
def relevance(
    model: Transformer,
    params: Params,
    batch: Any,
    measured: Measured,
    steps: Float[Array, "batch target"],
) -> ByKind:
    """Each head's share of its layer, summed over `steps`: at most one a sentence, by weight."""
    start = (steps > 0).astype(jnp.float32)
    shares = {}
    for place, held in propagate(model, params, measured.found, measured.top, start).heads.items():
        same = same_sentence(batch.target_segments, _queries(batch, place[0]))
        of_step = jnp.einsum("bts,bsh->bth", same.astype(held.dtype), held, precision="highest")
        total = of_step.sum(axis=2, keepdims=True)
        shares[place] = jnp.where(total > 0, of_step / total * steps[..., None], 0).sum(axis=(0, 1))
    return _by_kind(shares)


def chosen_steps(
    batch: Batch, spans: Sequence[Span], count: int, rng: np.random.Generator
) -> Iterator[Float[np.ndarray, "batch target"]]:
    """`count` random steps of each sentence, or all. Their weights add up to its length."""
    orders = [rng.permutation(np.r_[span.target]) for span in spans]
    for turn in range(min(count, max(map(len, orders)))):
        steps = np.zeros(batch.target.shape, np.float32)
        for span, order in zip(spans, orders, strict=True):
            steps[span.row, order[turn : turn + 1]] = len(order) / min(count, len(order))
        yield steps


def _queries(batch: Any, kind: str) -> Int[Array, "batch query"]:
    return batch.source_segments if kind == "encoder" else batch.target_segments


def _by_kind(values: dict[tuple[str, int], Array]) -> ByKind:
    places = sorted(values)
    return {k: jnp.concatenate([values[at] for at in places if at[0] == k]) for k in KINDS}
