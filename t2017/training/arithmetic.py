"""How much arithmetic training takes, and how much a device can do."""

import functools
import math
import time

import jax
import jax.numpy as jnp
import numpy as np

from t2017.config import ModelConfig


def training_flops(c: ModelConfig, vocab: int, length: int = 0, sources: float = 1) -> int:
    """Of the matrix products, forward and backward, for a target token and `sources` source tokens.

    Attention's own products count only if there is a row `length`.
    """
    feed_forward = (2 + c.gated) * c.d_model * c.d_ff
    weights = (sources * c.encoder_layers + c.decoder_layers) * feed_forward + vocab * c.d_model
    for kind, layer in c.attention_layers():
        kept = c.kept(kind, layer)
        asking = len(kept) * (c.d_model + length) * (sources if kind == "encoder" else 1)
        asked = len(set(c.groups(kept))) * c.d_model * (1 if kind == "decoder" else sources)
        weights += (c.d_k + c.d_v) * (asking + asked)
    return round(3 * 2 * weights)


@functools.cache
def matrix_rate(precision: str) -> float:
    """FLOPs a second of one device on one large product, at its best of a few."""
    device = jax.local_devices()[0]
    rows, inner = (2048, 512) if device.platform == "cpu" else (8192, 8192)
    a, b = (
        jax.device_put(np.ones(x, jnp.dtype(precision)), device)
        for x in [(rows, inner), (inner, rows)]
    )
    exact = "highest" if precision == "float32" else None
    product = jax.jit(functools.partial(jnp.dot, precision=exact, preferred_element_type="float32"))
    seconds = math.inf
    for _ in range(10):
        start = time.perf_counter()
        product(a, b).block_until_ready()
        seconds = min(seconds, time.perf_counter() - start)
    return 2 * rows * inner * rows / seconds
