"""What a run would cost on a mesh of any size, worked out from shapes alone."""

import math
from dataclasses import dataclass
from typing import Any

import jax
from jax.sharding import AbstractMesh

from t2017.config import Config
from t2017.data.cache import given_vocabulary
from t2017.data.packing import WANTED_FILL, round_up
from t2017.data.sizing import sized
from t2017.model.shapes import count_parameters
from t2017.model.transformer import Transformer
from t2017.parallel.layout import activation_bytes, gathered_bytes, lay_out, rows_that_fit
from t2017.parallel.mesh import AXES, SPLITS, can_grow, mesh_shape
from t2017.runtime import device_memory
from t2017.training.arithmetic import training_flops
from t2017.training.fine_tuning import starting_point
from t2017.training.step import state_shapes


@dataclass(frozen=True)
class Plan:
    """Memory is a device's peak, and traffic is what a device sends in an update, in bytes."""

    parameters: int
    mesh: dict[str, int]
    row_length: int
    rows: int
    micro_batches: int
    device_rows: int
    flops_an_update: int
    flops_in_all: int
    memory: dict[str, int]
    traffic: dict[str, int]
    fits: bool
    can_grow: list[str]  # The axes that could split the model further.

    def __str__(self) -> str:
        def sizes(parts: dict[str, int]) -> str:
            each = ", ".join(f"{name} {size / 2**30:.2f}" for name, size in parts.items())
            return f"{sum(parts.values()) / 2**30:.2f} GiB ({each})"

        lines = {
            "parameters": f"{self.parameters:,}",
            "mesh": " x ".join(f"{axis} {size}" for axis, size in self.mesh.items()),
            "an update": f"{self.rows} rows of {self.row_length} tokens: {self.micro_batches} "
            f"micro-batch(es) of {self.device_rows} row(s) a device",
            "FLOPs": f"{self.flops_an_update:.2e} an update, {self.flops_in_all:.2e} in all",
            "memory a device": sizes(self.memory),
            "sent by a device": f"{sizes(self.traffic)} an update",
        }
        places = self.micro_batches * self.device_rows * self.mesh["data"] * self.mesh["fsdp"]
        if self.rows < 0.8 * places:
            tensor = "mesh.tensor or " * ("tensor" in self.can_grow)
            lines["idle"] = (
                f"{1 - self.rows / places:.0%} of the rows would be filler. Raise {tensor}"
                "train.batch_tokens, or use fewer devices."
            )
        if not self.fits:
            remedies = [f"raise mesh.{axis}" for axis in self.can_grow] + ["set train.remat"]
            lines["too large"] = f"This does not fit. {', or '.join(remedies).capitalize()}."
        return "\n".join(f"{name:<18}{text}" for name, text in lines.items())


def make_plan(config: Config, devices: int | None = None, device_bytes: int | None = None) -> Plan:
    """Rows are taken to be `data.max_length` long. The devices default to this machine's."""
    config, _ = starting_point(sized(config, planning=True))
    mesh = AbstractMesh(mesh_shape(config, devices or jax.device_count()), AXES)
    data, fsdp, tensor = mesh.axis_sizes
    vocab = given_vocabulary(config.data).size if config.data.vocab else config.data.vocab_size
    state = state_shapes(config, Transformer(config.model, vocab, start_id=0), mesh)
    parameters, weights = count_parameters(state.params), _shard_bytes(state.params)

    length = round_up(config.data.max_length)
    rows = max(1, round(config.train.batch_tokens / (WANTED_FILL * length)))
    fit = rows_that_fit(config, vocab, parameters, length, device_bytes)
    _, micro_batches, share_rows = lay_out(rows, fit, mesh.shape).shape
    device_rows = share_rows // fsdp
    flops = config.train.passes * rows * length * training_flops(config.model, vocab, length)
    memory = {
        "weights": weights,
        "optimizer": _shard_bytes((state.optimizer, state.average)),
        "gradients": weights * min(micro_batches, 2),
        "gathered": gathered_bytes(config, parameters),
        "activations": device_rows * activation_bytes(config, vocab, length),
    }

    # A ring all-reduce sends twice the array, less one device's part; a gather or a scatter, once.
    sublayers = 2 * config.model.encoder_layers + 3 * config.model.decoder_layers
    hidden = 4 * device_rows * length * config.model.d_model
    passes = 3 if config.train.remat else 2
    traffic = {
        "data": 2 * weights * (data - 1) // data,
        "fsdp": micro_batches * passes * weights * (fsdp - 1),
        "tensor": micro_batches * passes * sublayers * 2 * hidden * (tensor - 1) // tensor,
    }
    return Plan(
        *(parameters, dict(mesh.shape), length, rows, micro_batches, device_rows),
        *(flops, flops * config.train.steps, memory, traffic),
        fits=sum(memory.values()) <= (device_bytes or device_memory()),
        can_grow=[axis for axis in SPLITS if can_grow(config, axis)],
    )


def _shard_bytes(shapes: Any) -> int:
    leaves = jax.tree.leaves(shapes)
    return sum(math.prod(x.sharding.shard_shape(x.shape)) * x.dtype.itemsize for x in leaves)
