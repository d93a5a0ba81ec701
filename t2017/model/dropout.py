"""Dropout whose mask is a hash of the row's seed, the site and the element's index.

A row gets the same mask on any device and in any micro-batch. The hash also fuses into the
operations around it, where a random number generator would be a kernel of its own.
"""

import zlib

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt32

Seeds = UInt32[Array, "batch 2"]  # 64 random bits a row.


class Dropout(nn.Module):
    """Zero a share `rate` of the elements and rescale the rest. Without seeds it does nothing."""

    rate: float

    def __call__(
        self, x: Float[Array, "batch length embed"], seeds: Seeds | None
    ) -> Float[Array, "batch length embed"]:
        if seeds is None or self.rate == 0:
            return x
        return jnp.where(self._kept(seeds, *x.shape[1:]), x / (1 - self.rate), 0)

    def _kept(self, seeds: Seeds, length: int, width: int) -> Bool[Array, "batch length width"]:
        site = jnp.uint32(zlib.crc32("/".join(self.path).encode()))
        index = jnp.arange(length * width, dtype=jnp.uint32).reshape(1, length, width)
        first, second = seeds[:, 0, None, None], seeds[:, 1, None, None]
        return _mix(_mix(index + first) ^ (second + site)) >= jnp.uint32(self.rate * 2**32)


class Blanks(Dropout):
    """Zero whole tokens, and leave the rest as they are. It is not in the paper."""

    def __call__(
        self, x: Float[Array, "batch length embed"], seeds: Seeds | None
    ) -> Float[Array, "batch length embed"]:
        if seeds is None or self.rate == 0:
            return x
        return jnp.where(self._kept(seeds, x.shape[1], 1), x, 0)


def _mix(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """A bijection that spreads each input bit over the high bits, with MurmurHash3's constants."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    return (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
