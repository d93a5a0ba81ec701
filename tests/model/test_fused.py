import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from t2017.config import ModelConfig
from t2017.model.linear import NARROW
from t2017.model.shapes import initialise
from t2017.model.transformer import Transformer
from t2017.runtime import AMPERE, nvidia_generation
from t2017.training.loss import cross_entropy

SIZES = {"d_model": 64, "d_ff": 64, "heads": 4, "encoder_layers": 1, "decoder_layers": 1}


@pytest.fixture
def fused_calls(monkeypatch):
    """Without a GPU, JAX's plain form of the kernel stands in for cuDNN's."""
    attention, calls = jax.nn.dot_product_attention, []

    def counted(*args, implementation, **kwargs):
        calls.append(implementation)
        chosen = implementation if nvidia_generation() >= AMPERE else "xla"
        return attention(*args, implementation=chosen, **kwargs)

    monkeypatch.setattr(jax.nn, "dot_product_attention", counted)
    return calls


@pytest.mark.parametrize(
    ("fields", "fused"),
    [
        ({}, 3),
        ({"kv_heads": 2, "positions": "rotary", "removed_heads": "encoder:0:1 cross:0"}, 2),
        ({"d_k": 8, "d_v": 8}, 3),
        ({"d_k": 8}, 0),
        ({"positions": "relative"}, 0),
    ],
)
def test_a_gpus_gradient_is_near_that_of_float32(fused_calls, fields, fused):
    model = Transformer(ModelConfig(**SIZES, **fields), 48, start_id=1)
    params = jax.jit(initialise, static_argnums=0)(model, jax.random.key(0))
    source, target = jnp.array(np.random.default_rng(0).integers(3, 48, (2, 2, 3, 32)))
    # Two shares, each with packed pairs, padding, and a row of filler.
    rows = [[1] * 9 + [2] * 20 + [0] * 3, [1] * 32, [0] * 32]
    segments = jnp.array([rows, rows[::-1]])

    def loss_and_gradient(model):
        def loss(params, source, target, segments):
            logits = model.apply({"params": params}, source, segments, target, segments)
            return cross_entropy(logits, target, segments > 0, 0.1).loss

        of_shares = jax.vmap(jax.value_and_grad(loss), (None, 0, 0, 0))
        return jax.jit(of_shares)(params, source, target, segments)

    loss, gradient = loss_and_gradient(model)
    narrow_loss, narrow = loss_and_gradient(model.clone(precision=NARROW))
    assert fused_calls == ["cudnn"] * fused
    np.testing.assert_allclose(narrow_loss, loss, rtol=2e-3)
    assert optax.tree.norm(optax.tree.sub(narrow, gradient)) < 0.06 * optax.tree.norm(gradient)
