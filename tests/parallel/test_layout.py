import jax
import jax.numpy as jnp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from t2017.data.batches import FILLER
from t2017.data.packing import Batch
from t2017.errors import UserError
from t2017.model.transformer import Transformer
from t2017.parallel import layout
from t2017.parallel.mesh import make_mesh, mesh_shape
from t2017.presets import load_config
from t2017.training.step import Steps


@given(*(st.integers(1, most) for most in (200, 30, 8, 4)))
def test_every_row_has_one_place_and_no_device_takes_too_many(rows, fit, data, fsdp):
    places = layout.lay_out(rows, fit, {"data": data, "fsdp": fsdp})
    assert sorted(places[places != FILLER]) == list(range(rows))
    assert places.shape[0] == data and places.shape[2] % fsdp == 0
    assert places.shape[2] // fsdp <= fit


def test_micro_batches_chosen_for_a_memory_fit_it_by_the_compilers_count(monkeypatch):
    memory = 600 << 20
    monkeypatch.setattr(layout, "device_memory", lambda: memory)
    monkeypatch.setattr(layout, "CPU_MICRO_TOKENS", 10**9)
    config = load_config("tiny", {"optimizer.name": "adam", "model.dropout": 0.1})
    steps = Steps(config, Transformer(config.model, 8000, 2), make_mesh(config))
    fit = layout.rows_that_fit(config, 8000, 2_600_000, 128)
    places = layout.lay_out(3 * fit, fit, steps.mesh.shape)
    batch = Batch(*[jax.ShapeDtypeStruct((*places.shape, 128), jnp.int32)] * 4)
    needs = steps.update.jitted.lower(steps.shapes, batch, places, 0, 1).compile().memory_analysis()
    assert memory / 4 < needs.temp_size_in_bytes + needs.argument_size_in_bytes < memory


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"mesh.tensor": 3}, "mesh.tensor=3 does not divide model.heads=8"),
        ({"mesh.data": 4}, "number of devices, which is 6"),
    ],
)
def test_a_mesh_that_does_not_fit_is_refused_with_the_numbers(fields, message):
    with pytest.raises(UserError, match=message):
        mesh_shape(load_config("base", fields), 6)
