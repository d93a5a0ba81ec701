"""The device mesh, and the one table from the model's logical axes to it."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
from flax.traverse_util import flatten_dict
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec

from t2017.config import Config
from t2017.errors import UserError

AXES = ("data", "fsdp", "tensor")
SPLITS = {"fsdp": ("d_model",), "tensor": ("heads", "kv_heads", "d_ff")}  # What each must divide.

# Where two axes of an array ask for one mesh axis, the earlier rule wins. "data" is absent because
# the step maps over it: inside, the model sees one data-parallel share of the batch.
RULES = (
    ("batch", "fsdp"),
    ("embed", "fsdp"),
    ("heads", "tensor"),
    ("mlp", "tensor"),
    ("vocab", "tensor"),
)


def mesh_shape(config: Config, devices: int) -> tuple[int, int, int]:
    """The sizes of the data, fsdp and tensor axes."""
    mesh, model = config.mesh, config.model
    data = mesh.data or max(1, devices // (mesh.fsdp * mesh.tensor))
    if data * mesh.fsdp * mesh.tensor != devices:
        raise UserError(
            f"mesh.data={data}, mesh.fsdp={mesh.fsdp} and mesh.tensor={mesh.tensor} must multiply "
            f"to the number of devices, which is {devices}."
        )
    for axis, sizes in SPLITS.items():
        for size in sizes:
            if getattr(model, size) % getattr(mesh, axis):
                raise UserError(
                    f"mesh.{axis}={getattr(mesh, axis)} does not divide "
                    f"model.{size}={getattr(model, size)}. Choose a size that does."
                )
    return data, mesh.fsdp, mesh.tensor


def can_grow(config: Config, axis: str) -> bool:
    """Whether the model's sizes allow more devices on `axis` than it has."""
    sizes = (getattr(config.model, size) for size in SPLITS[axis])
    return math.gcd(*sizes) > getattr(config.mesh, axis)


def make_mesh(config: Config) -> Mesh:
    # Linen's logical constraints fail under Explicit, which is JAX's default.
    return jax.make_mesh(mesh_shape(config, jax.device_count()), AXES, (AxisType.Auto,) * 3)


@contextlib.contextmanager
def logical_axes(mesh: Mesh) -> Iterator[None]:
    """While tracing in this block, the model's logical constraints apply to `mesh`."""
    with jax.sharding.use_abstract_mesh(mesh.abstract_mesh), nn.logical_axis_rules(RULES):
        yield


def weight_shardings(shapes: Any, annotated: Any, mesh: Mesh | AbstractMesh) -> Any:
    """A sharding for each array of `shapes`, from the logical axes of the `annotated` parameters.

    An array whose path ends in a parameter's, as an optimizer's moments do, is split like it.
    """
    logical = flatten_dict(nn.get_partition_spec(annotated))

    def sharding(path: tuple[Any, ...], leaf: jax.ShapeDtypeStruct) -> NamedSharding:
        keys = tuple(getattr(step, "key", None) for step in path)
        names = next((logical[keys[i:]] for i in range(len(keys)) if keys[i:] in logical), ())
        axes = zip(nn.logical_to_mesh_axes(tuple(names), RULES) or (), leaf.shape, strict=False)
        # An odd vocabulary stays whole, so that stored weights do not depend on the mesh.
        # Its logits are still split: the compiler pads those.
        spec = (axis if axis and size % mesh.shape[axis] == 0 else None for axis, size in axes)
        return NamedSharding(mesh, PartitionSpec(*spec))

    return jax.tree.map_with_path(sharding, shapes)


def batch_sharding(mesh: Mesh) -> NamedSharding:
    """For arrays whose first axes are share, micro-batch and row."""
    return NamedSharding(mesh, PartitionSpec("data", None, "fsdp"))
