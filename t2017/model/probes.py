"""Named activations, which an experiment can read and replace. Otherwise they cost nothing."""

from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.tree_util import Partial
from jaxtyping import Array

from t2017.errors import UserError

Activations = dict[str, Any]  # By path, such as "encoder_0/self_attention/attention".


def probe(module: nn.Module, name: str, x: Array) -> Array:
    """`x`, or what the "edits" collection makes of it, sown to "intermediates"."""
    if module.has_variable("edits", name):
        edited = jnp.asarray(module.get_variable("edits", name)(x), x.dtype)
        try:
            x = jnp.broadcast_to(edited, x.shape)
        except ValueError:
            path = "/".join([*module.path, name])
            raise UserError(
                f"{path} has the shape {x.shape}, which a replacement of {edited.shape} does not "
                "broadcast to."
            ) from None
    module.sow("intermediates", name, x)
    return x


def record(
    model: nn.Module, variables: Mapping[str, Any], *args: Any, **kwargs: Any
) -> Activations:
    """Apply the model for all its activations. Under `jit`, those that go unused are dropped."""
    _, sown = model.apply(variables, *args, mutable="intermediates", **kwargs)
    return {path: x for path, (x,) in flatten_dict(sown["intermediates"], sep="/").items()}


def as_edits(replacements: Mapping[str, Any]) -> dict[str, Any]:
    """The "edits" collection for arrays, or functions of the activation, by path."""

    def edit(value: Any) -> Callable[[Array], Array]:  # A Partial can be an argument of `jit`.
        if isinstance(value, Partial):
            return value
        return Partial(value) if callable(value) else Partial(_constant, jnp.asarray(value))

    return unflatten_dict({path: edit(value) for path, value in replacements.items()}, sep="/")


def _constant(value: Array, _: Array) -> Array:
    return value
