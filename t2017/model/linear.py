"""Matrix products: operands in the chosen precision, sums and results in float32."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


class Linear(nn.Module):
    """x W + b, with W's two axes named for sharding."""

    width: int
    axes: tuple[str, str]
    precision: str
    biased: bool

    @nn.compact
    def __call__(self, x: Float[Array, "batch length _"]) -> Float[Array, "batch length _"]:
        glorot = nn.with_logical_partitioning(nn.initializers.glorot_uniform(), self.axes)
        zeros = nn.with_logical_partitioning(nn.initializers.zeros, self.axes[1:])
        kernel = self._weights("kernel", glorot, x.shape[-1], self.width)
        bias = self._weights("bias", zeros, self.width) if self.biased else 0
        return weighted(self, "kernel", "bli,io->blo", x, kernel) + bias

    def _weights(self, name: str, init: Any, *shape: int) -> Any:
        """Where pruning took every head they are empty, and a checkpoint cannot hold them."""
        return self.param(name, init, shape) if all(shape) else jnp.zeros(shape)


def weighted(module: Any, name: str, spec: str, x: Array, weights: Array) -> Array:
    """The product with `module`'s parameter `name`, which rounding.py may have made int8."""
    if weights.dtype != jnp.int8:
        return product(spec, x, weights, module.precision)
    if module.has_variable("params", f"{name}_balance"):
        x *= module.get_variable("params", f"{name}_balance")
    own = jnp.maximum(abs(x).max(axis=-1, keepdims=True), 1e-30) / 127  # Each token's own unit.
    # Adding this leaves the nearest whole number in the lowest bits, faster than rounding does.
    whole = jax.lax.bitcast_convert_type(x * (1 / own) + 1.5 * 2**23, jnp.int32).astype(jnp.int8)
    sums = jnp.einsum(spec, whole, weights, preferred_element_type=jnp.int32)
    return sums * own * module.get_variable("params", f"{name}_unit")


def matmul(
    a: Float[Array, "batch heads rows inner"],
    b: Float[Array, "batch groups inner columns"],
    precision: str,
) -> Float[Array, "batch heads rows columns"]:
    """`a @ b` for each head. Where `b` has fewer heads, each serves a group of `a`'s."""
    rows = a.shape[1] * a.shape[2] // max(1, b.shape[1])
    grouped = a.reshape(*b.shape[:2], rows, a.shape[3])
    result = product("...ri,...ic->...rc", _merged(grouped, 2), _merged(b, 2), precision)
    return result.reshape(*a.shape[:3], b.shape[3])


def softmax(scores: Float[Array, "batch heads query key"]) -> Float[Array, "batch heads query key"]:
    return nn.softmax(_merged(scores, 3)).reshape(scores.shape)


def _merged(x: Array, axes: int) -> Array:
    """The first `axes` as one, unless devices may split them. With several, XLA's CPU compiler
    widens bfloat16 operands and loops over short rows."""
    return x if jax.sharding.get_abstract_mesh().size > 1 else jax.lax.collapse(x, 0, axes)


def product(spec: str, a: Array, b: Array, precision: str) -> Array:
    """`einsum(spec, a, b)`, in the chosen precision."""
    if precision == "float32":  # By default GPUs and TPUs would round float32 operands.
        return _gradient_stored(jnp.einsum(spec, a, b, precision="highest"))
    return _bfloat16_product(spec, a.astype(jnp.float32), b.astype(jnp.float32))


def operand_type(precision: str) -> Any:
    """Only weights are int8. Attention is then in bfloat16."""
    return jnp.float32 if precision == "float32" else jnp.bfloat16


# A weight's gradient takes the result's gradient transposed. Left to itself, XLA computes that
# anew inside the transposition, an element at a time, which is a quarter of a small model's step.
@jax.custom_jvp
def _gradient_stored(x: Array) -> Array:
    return x


_gradient_stored.defjvps(lambda tangent, *_: jax.lax.optimization_barrier(tangent))


def _rounded(spec: str, a: Array, b: Array) -> Array:
    a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
    return jnp.einsum(spec, a, b, preferred_element_type=jnp.float32)


# Left to autodiff, the two backward products would take a float32 operand and run at its speed.
@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _bfloat16_product(spec: str, a: Array, b: Array) -> Array:
    return _rounded(spec, a, b)


def _forward(spec: str, a: Array, b: Array) -> tuple[Array, tuple[Array, Array]]:
    a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
    return _rounded(spec, a, b), (a, b)


def _backward(spec: str, operands: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    a, b = operands
    left, right, out = spec.replace("->", ",").split(",")
    of_a = _rounded(f"{out},{right}->{left}", gradient, b)
    if right == "ve":  # Left to itself, XLA transposes the logits' gradient, and not the small `a`.
        return of_a, jax.lax.optimization_barrier(_rounded(f"{left},{out}->ev", a, gradient)).T
    return of_a, _rounded(f"{left},{out}->{right}", a, gradient)


_bfloat16_product.defvjp(_forward, _backward)
