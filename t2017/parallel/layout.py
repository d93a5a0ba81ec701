"""Dividing an update's rows among devices and micro-batches that fit their memory."""

import math
from collections.abc import Callable, Mapping

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Integer

from t2017.config import Config
from t2017.data.batches import FILLER
from t2017.data.packing import Batch
from t2017.parallel import hosts
from t2017.parallel.mesh import batch_sharding
from t2017.runtime import device_memory

Places = Integer[np.ndarray, "shares micro_batches rows"]

CPU_MICRO_TOKENS = 2048  # Larger ones are no faster on a CPU.
BYTES_A_PARAMETER = 20  # Weight, gradient, summed gradient and Adam's two moments.
USABLE_MEMORY = 0.8


def activation_bytes(config: Config, vocab_size: int, length: int) -> int:
    """An estimate of what one row needs on a device, at the peak of the backward pass."""
    c, split = config.model, config.mesh.tensor
    attention = 3 * c.d_model + c.heads * (2 * c.d_k + 2 * c.d_v + 2 * length) // split
    feed_forward = 3 * c.d_model + (2 + 2 * c.gated) * c.d_ff // split
    encoder, decoder = attention + feed_forward, 2 * attention + feed_forward
    layers = c.encoder_layers * encoder + c.decoder_layers * decoder
    logits = 2 * vocab_size // split
    if config.train.remat:  # Every layer's inputs, and the inside of the one being recomputed.
        memories = c.decoder_layers * c.heads * (c.d_k + c.d_v) // split
        layers = (c.encoder_layers + c.decoder_layers) * c.d_model + memories
        logits = max(decoder, logits)
    return 4 * length * (layers + logits) * config.train.passes


def gathered_bytes(config: Config, parameters: int) -> int:
    """Under FSDP, a bound: the compiler may hold all weights and their gradients whole."""
    return 2 * 4 * parameters // config.mesh.tensor if config.mesh.fsdp > 1 else 0


def rows_that_fit(
    config: Config, vocab_size: int, parameters: int, length: int, memory: int | None = None
) -> int:
    """How many rows a device takes at a time. Without `memory`, one of this machine's devices."""
    if config.train.micro_tokens:
        return max(1, config.train.micro_tokens // length)
    each = BYTES_A_PARAMETER + 4 * bool(config.train.ema)
    weights = each * parameters / (config.mesh.fsdp * config.mesh.tensor)
    free = (
        USABLE_MEMORY * (memory or device_memory()) - weights - gathered_bytes(config, parameters)
    )
    rows = int(free / activation_bytes(config, vocab_size, length))
    if memory is None and jax.default_backend() == "cpu":
        rows = min(rows, CPU_MICRO_TOKENS // length)
    return max(1, rows)


def agreed_layout(
    config: Config, vocab_size: int, parameters: int, rows: int, length: int, mesh: Mesh
) -> Places:
    """A layout that fits the smallest host's devices. All hosts must use the same."""
    fit = min(hosts.gather(lambda: rows_that_fit(config, vocab_size, parameters, length)))
    return lay_out(rows, fit, mesh.shape)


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
