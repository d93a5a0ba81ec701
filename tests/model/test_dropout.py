import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

from t2017.model.dropout import Dropout
from t2017.training.step import dropout_seeds


class TwoSites(nn.Module):
    rate: float

    @nn.compact
    def __call__(self, x, seeds):
        return jnp.stack([Dropout(self.rate)(x, seeds), Dropout(self.rate)(x, seeds)])


def dropped(places, rate=0.3, seed=0, step=1):
    seeds = dropout_seeds(jnp.int32(seed), jnp.int32(step), jnp.array(places))
    return np.array(TwoSites(rate).apply({}, jnp.ones((len(places), 256, 512)), seeds))


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.9])
def test_drops_its_share_and_keeps_the_mean(rate):
    values = dropped([0, 1], rate)
    assert (values == 0).mean() == pytest.approx(rate, abs=0.003)
    assert values.mean() == pytest.approx(1, abs=0.02)


def test_masks_are_independent_across_sites_rows_steps_seeds_and_neighbours():
    (first, other_row), (other_site, _) = dropped([0, 1])
    others = [other_row, other_site, dropped([0], step=2)[0, 0], dropped([0], seed=1)[0, 0]]
    for other in [*others, np.roll(first, 1, 0), np.roll(first, 1, 1)]:
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 4 / first.size**0.5


def test_a_rows_mask_does_not_depend_on_its_micro_batch():
    np.testing.assert_array_equal(dropped([3, 7])[:, 1], dropped([7])[:, 0])
