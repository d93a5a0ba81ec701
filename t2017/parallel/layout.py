"""Dividing an update's rows among devices and micro-batches that fit their memory."""

import math
from collections.abc import Callable, Mapping

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Integer

from t2017.config import Config, ModelConfig
from t2017.data.batches import FILLER
from t2017.data.packing import Batch
from t2017.parallel.mesh import batch_sharding
from t2017.runtime import device_memory

Places = Integer[np.ndarray, "shares micro_batches rows"]

CPU_MICRO_TOKENS = 2048  # Larger ones are no faster on a CPU.
BYTES_A_PARAMETER = 20  # Weight, gradient, summed gradient and Adam's two moments.
USABLE_MEMORY = 0.8


def activation_bytes(model: ModelConfig, vocab_size: int, length: int) -> int:
    """An upper estimate of what one row needs at the peak of the backward pass."""
    attention = 4 * model.d_model + model.heads * (2 * model.d_k + 2 * model.d_v + 3 * length)
    feed_forward = 4 * model.d_model + 2 * model.d_ff
    layers = model.encoder_layers * (attention + feed_forward)
    layers += model.decoder_layers * (2 * attention + feed_forward)
    return 4 * length * (layers + 3 * vocab_size)


def rows_that_fit(config: Config, vocab_size: int, parameters: int, length: int) -> int:
    """How many rows one device takes at a time."""
    if config.train.micro_tokens:
        return max(1, config.train.micro_tokens // length)
    weights = BYTES_A_PARAMETER * parameters / (config.mesh.fsdp * config.mesh.tensor)
    free = USABLE_MEMORY * device_memory() - weights
    rows = int(free / activation_bytes(config.model, vocab_size, length))
    if jax.default_backend() == "cpu":
        rows = min(rows, CPU_MICRO_TOKENS // length)
    return max(1, rows)


def lay_out(rows: int, device_rows: int, mesh_sizes: Mapping[str, int]) -> Places:
    """The places 0 to `rows` - 1 in the fewest equal micro-batches, topped up with FILLER."""
    data, fsdp = mesh_sizes["data"], mesh_sizes["fsdp"]
    micro_batches = math.ceil(rows / (data * fsdp * device_rows))
    shape = (data, micro_batches, fsdp * math.ceil(rows / (data * fsdp * micro_batches)))
    places = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    return np.where(places < rows, places, FILLER)


def distribute(read: Callable[[Places], Batch], places: Places, mesh: Mesh) -> Batch:
    """The batch at `places`, on the mesh. A host reads only the rows of its own devices."""
    sharding = batch_sharding(mesh)
    indices = sharding.addressable_devices_indices_map(places.shape)
    shards = {device: read(places[index]) for device, index in indices.items()}
    on_devices = [jax.device_put(shard, device) for device, shard in shards.items()]
    return jax.tree.map(
        lambda *parts: jax.make_array_from_single_device_arrays(
            (*places.shape, parts[0].shape[-1]), sharding, list(parts)
        ),
        *on_devices,
    )
