"""Several processes as one job: joining them, and the little that they must say to each other.

Every host must make these calls in the same order. Alone, each is the plain local operation.
"""

import itertools
import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax._src.distributed import global_state
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from t2017.errors import PATH_ERRORS, UserError, about_path

# A dead peer is found by its heartbeat. This bounds the wait for a live one preparing data.
LONGEST_WAIT_SECONDS = 12 * 3600
_exchanges = itertools.count()


def join(
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    tpu_pod: bool = False,
    timeout: int = 100,
) -> None:
    """Join the job named by the arguments or by Slurm. A plain run opens no connection."""
    explicit = (coordinator, processes, process_id)
    if coordinator and processes and process_id is not None and 0 <= process_id < processes:
        options: dict[str, Any] = {"cluster_detection_method": "deactivate"}
        if coordinator.startswith(("127.", "localhost:")):  # JAX would listen on every interface.
            options["coordinator_bind_address"] = coordinator
    elif explicit != (None, None, None):
        raise UserError("Give --coordinator HOST:PORT, --processes N and --process-id 0 to N - 1.")
    elif tpu_pod:
        options = {}
    elif int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        options = {"cluster_detection_method": "slurm", "local_device_ids": slurm_gpus(os.environ)}
    else:
        return
    if coordinator and not coordinator.rpartition(":")[2].isdigit():
        raise UserError(f"--coordinator takes HOST:PORT, not {coordinator}.")
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    jax.distributed.initialize(
        *explicit,
        **options,
        initialization_timeout=3 * timeout,
        heartbeat_timeout_seconds=timeout,
        shutdown_timeout_seconds=timeout,
    )
    if not is_leader():
        logging.getLogger("t2017").setLevel(logging.ERROR)


def slurm_gpus(environment: Mapping[str, str]) -> list[int]:
    """This task's share of the GPUs that it sees. Empty means all of them.

    Left to itself, JAX takes one GPU a task, so one task a node would leave the others idle.
    """
    visible = len(environment.get("CUDA_VISIBLE_DEVICES", "").split(","))
    tasks = int(environment["SLURM_STEP_NUM_TASKS"]) // int(environment["SLURM_STEP_NUM_NODES"])
    if tasks == 1 or visible < tasks or "SLURM_GPUS_PER_TASK" in environment:
        return []
    if visible % tasks:
        raise UserError(
            f"{tasks} tasks a node cannot share {visible} GPUs. Ask for one task a node."
        )
    first = int(environment["SLURM_LOCALID"]) * (visible // tasks)
    return list(range(first, first + visible // tasks))


def is_leader() -> bool:
    """Whether this host writes the run's files and its log."""
    return jax.process_index() == 0


def gather[T](action: Callable[[], T]) -> list[T]:
    """Each host's result, which must be JSON. A user's mistake on any is raised on all."""
    if jax.process_count() == 1:
        return [action()]
    try:
        message: dict[str, Any] = {"result": action()}
    except UserError as error:
        message = {"error": str(error)}
    except PATH_ERRORS as error:
        message = {"error": str(about_path(error))}
    # Through the coordinator, not the devices: their collectives give up long before this.
    client: Any = global_state.client
    exchange = f"t2017/{next(_exchanges)}"
    client.key_value_set(f"{exchange}/{jax.process_index()}", json.dumps(message))
    messages = [
        json.loads(client.blocking_key_value_get(f"{exchange}/{i}", 1000 * LONGEST_WAIT_SECONDS))
        for i in range(jax.process_count())
    ]
    if errors := [message["error"] for message in messages if "error" in message]:
        raise UserError(errors[0])
    return [message["result"] for message in messages]


def on_leader[T](action: Callable[[], T]) -> T:
    """The leader acts. The others wait for it, and get its result."""
    result: Any = gather(lambda: action() if is_leader() else None)[0]
    return result


def share[T, R](function: Callable[[Sequence[T]], list[R]], items: Sequence[T]) -> list[R]:
    """`function(items)`, with each host doing a part of the items."""
    count = jax.process_count()
    parts = gather(lambda: function(items[jax.process_index() :: count]))
    return [parts[i % count][i // count] for i in range(len(items))]


def largest(number: int, mesh: Mesh) -> jax.Array:
    """The largest of the hosts' numbers. It is queued on the devices, and does not wait."""
    sharding = NamedSharding(mesh, PartitionSpec(mesh.axis_names))
    own = np.full(1, number, np.int32)
    return jax.make_array_from_callback((mesh.size,), sharding, lambda _: own).max()


def to_host(tree: Any) -> Any:
    """A whole copy of sharded arrays in this host's memory, gathered one array at a time."""

    def whole(x: jax.Array) -> np.ndarray:
        if not (x.is_fully_addressable or x.is_fully_replicated):
            sharding: Any = x.sharding
            x = jax.device_put(x, NamedSharding(sharding.mesh, PartitionSpec()))
        return np.array(x)

    return jax.tree.map(whole, tree)


def to_devices(tree: Any, shardings: Any) -> Any:
    """Shard arrays of which every host has the same copy."""
    return jax.tree.map(
        lambda x, sharding: jax.make_array_from_callback(x.shape, sharding, x.__getitem__),
        *(tree, shardings),
    )
