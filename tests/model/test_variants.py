import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from t2017.model.variants import rotate, turns_at
from tests.decoding.test_search import random_requests, scores, search
from tests.model.test_transformer import CONFIG, FIRST, MODEL, SECOND, logits, row
from tests.support import MODERN, T5_LIKE, random_params


def variant(**fields):
    model = MODEL.clone(config=dataclasses.replace(CONFIG, **fields))
    return random_params(model), model


@pytest.mark.parametrize("fields", [T5_LIKE, MODERN], ids=["t5", "modern"])
def test_packed_equals_alone_order_matters_and_cached_equals_uncached(fields):
    params, model = variant(**fields)
    alone = logits(row(SECOND), params, model)[:6]
    np.testing.assert_allclose(logits(row(FIRST, SECOND), params, model)[4:10], alone, atol=1e-5)
    swapped = ([12, 11, 3], SECOND[1])
    assert not np.allclose(logits(row(swapped), params, model)[:6], alone, atol=1e-4)

    requests = random_requests(20, 20, extra=12)
    for request, found in zip(requests, search(model, params, requests, beam=3), strict=True):
        assert [found.score] == pytest.approx(
            scores(model, params, request.source, [found.tokens]), abs=1e-3
        )


def test_rotation_is_multiplication_by_a_unit_complex_number():
    x = np.random.default_rng(0).normal(size=(1, 5, 2, 8)).astype(np.float32)
    angles = np.arange(5)[:, None, None] * 10_000 ** (-2 * np.arange(4) / 8)
    expected = (x[..., :4] + 1j * x[..., 4:]) * np.exp(1j * angles)
    turned = rotate(jnp.array(x), turns_at(jnp.arange(5)[None], x.shape[-1]))
    np.testing.assert_allclose(
        turned, np.concatenate([expected.real, expected.imag], -1), atol=1e-5
    )


def test_grouped_heads_equal_full_heads_that_repeat_each_groups_weights():
    params, model = variant(kv_heads=2)

    def repeat(path, x):
        shared = len(path) > 2 and path[-2].key in ("key", "value")
        return (
            x.reshape(*x.shape[:-1], 2, 4).repeat(2, -2).reshape(*x.shape[:-1], 16) if shared else x
        )

    full = logits(row(FIRST), jax.tree.map_with_path(repeat, params))
    np.testing.assert_allclose(logits(row(FIRST), params, model)[:4], full[:4], atol=1e-5)
