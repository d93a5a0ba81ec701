"""The jitted update: gradients summed over micro-batches and devices, then the optimizer."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int

from t2017.compiled import Storable
from t2017.config import Config, DataConfig
from t2017.data.packing import Batch
from t2017.model.dropout import Seeds
from t2017.model.gates import final_gates, gates_at, penalty, with_gates
from t2017.model.shapes import annotated_shapes, initialise
from t2017.model.transformer import Gates, Params, Transformer
from t2017.parallel import hosts
from t2017.parallel.mesh import logical_axes, weight_shardings
from t2017.training.fine_tuning import frozen_parts
from t2017.training.loss import Sums, cross_entropy
from t2017.training.optimizer import learning_rate, make_optimizer
from t2017.training.r_drop import divergence

WEIGHTS, DROPOUT, GATES = 0, 1, 2  # Independent streams of the one seed.


class State(NamedTuple):
    params: Params
    optimizer: Any
    average: Params | None = None  # With `train.ema`.


class Outcome(NamedTuple):
    sums: Sums
    gradient_norm: Float[Array, ""]
    learning_rate: Float[Array, ""]


def state_shapes(config: Config, model: Transformer, mesh: Mesh | AbstractMesh) -> State:
    """The shape, type and sharding of every array in the state."""
    annotated = annotated_shapes(model)
    params = jax.eval_shape(lambda params: with_gates(params, config), nn.unbox(annotated))
    optimizer = jax.eval_shape(make_optimizer(config).init, params)
    shapes = State(params, optimizer, params if config.train.ema else None)
    return jax.tree.map(
        lambda x, sharding: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
        *(shapes, weight_shardings(shapes, annotated, mesh)),
    )


class Steps:
    """The compiled functions of one model on one mesh. Batches are as `lay_out` arranges them."""

    def __init__(self, config: Config, model: Transformer, mesh: Mesh) -> None:
        self.config, self.mesh = config, mesh
        self.model = model.clone(remat=config.train.remat)
        self.optimizer = make_optimizer(config)
        self.shapes = state_shapes(config, model, mesh)
        self.shardings: State = jax.tree.map(lambda x: x.sharding, self.shapes)
        identity = repr((self.model, _traced_part(config)))
        self.initial_state = Storable(self._initial_state, identity, out_shardings=self.shardings)
        self.update = Storable(
            self._update,
            identity,
            donate_argnums=0,
            out_shardings=(self.shardings, NamedSharding(mesh, PartitionSpec())),
            compiler_options=_compiler_options(config),
        )
        self.measure = Storable(self._measure, identity)

    def with_weights(self, state: State, params: Params) -> State:
        """An initial state with `params`, which are in host memory, in place of its own."""

        def placed() -> Params:  # A copy each time: an update takes over its arguments' memory.
            return hosts.to_devices(jax.tree.map(np.array, params), self.shardings.params)

        return State(placed(), state.optimizer, state.average and placed())

    def _initial_state(self, seed: int) -> State:
        params = nn.unbox(initialise(self.model, jax.random.fold_in(jax.random.key(seed), WEIGHTS)))
        params = with_gates(params, self.config)
        return State(params, self.optimizer.init(params), params if self.config.train.ema else None)

    def _update(
        self,
        state: State,
        batch: Batch,
        places: Int[Array, "shares micro_batches rows"],
        seed: Int[Array, ""],
        step: Int[Array, ""],
    ) -> tuple[State, Outcome]:
        def gates(logits: Array) -> Gates:
            key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), GATES), step)
            return gates_at(logits, self.config, step, key)

        def gradient(batch: Batch, seeds: Seeds) -> tuple[Params, Sums]:
            return jax.grad(self._loss, has_aux=True)(state.params, batch, seeds, gates)

        gradients, sums = self._sum_over(gradient, batch, dropout_seeds(seed, step, places))
        gradients = jax.tree.map(lambda g: g / sums.tokens, gradients)
        if self.config.prune.keep:
            gradients["gates"] += jax.grad(penalty)(state.params["gates"], self.config, step)
        updates, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        updates = self._if_frozen(jnp.zeros_like, updates)  # Or weight decay would move them.
        outcome = Outcome(sums, optax.tree.norm(gradients), learning_rate(self.config, step))
        params, average = optax.apply_updates(state.params, updates), state.average
        if average is not None:
            # A plain mean at first, so that the initial weights leave no trace.
            share = jnp.maximum(1 - self.config.train.ema, 1 / step)
            average = jax.tree.map(lambda old, new: old + share * (new - old), average, params)
        return State(params, optimizer, average), outcome

    def _measure(self, params: Params, batch: Batch) -> Sums:
        gates = functools.partial(final_gates, config=self.config)
        return self._sum_over(lambda batch: self._loss(params, batch, None, gates)[1], batch)

    def _loss(
        self, params: Params, batch: Batch, seeds: Seeds | None, gates_of: Callable[[Array], Gates]
    ) -> tuple[Array, Sums]:
        gates = gates_of(params["gates"]) if self.config.prune.keep else None
        params = self._if_frozen(jax.lax.stop_gradient, params)
        real, train = jnp.asarray(batch.target_segments > 0), self.config.train

        def one_pass(seeds: Seeds | None) -> tuple[Array, Sums]:
            logits: Any = self.model.apply({"params": params}, *batch, gates, seeds)
            target = jnp.asarray(batch.target)
            return logits, cross_entropy(logits, target, real, train.label_smoothing)

        logits, sums = one_pass(seeds)
        if seeds is None or not train.r_drop:
            return sums.loss, sums
        other_logits, other = one_pass(seeds[:, ::-1])  # The halves swapped are another seed.
        apart = divergence(logits, other_logits).sum(where=real)
        return (sums.loss + other.loss) / 2 + train.r_drop * apart, sums

    def _if_frozen(self, function: Callable[[Array], Array], params: Params) -> Params:
        frozen = frozen_parts(params, self.config.train.freeze)
        return jax.tree.map(lambda x, held: function(x) if held else x, params, frozen)

    def _sum_over(self, function: Callable[..., Any], *inputs: Any) -> Any:
        """Sum `function` over micro-batches. Data-parallel shares exchange only their totals."""
        function = jax.jit(function)  # So that it is traced once, though it is used twice.

        def total_of_share(*inputs: Any) -> Any:
            def add(total: Any, micro_batch: Any) -> tuple[Any, None]:
                return optax.tree.add(total, function(*micro_batch)), None

            shapes = jax.eval_shape(function, *jax.tree.map(lambda x: x[0], inputs))
            return jax.lax.scan(add, optax.tree.zeros_like(shapes), inputs)[0]

        with logical_axes(self.mesh):
            totals = jax.vmap(total_of_share, spmd_axis_name="data")(*inputs)
        return jax.tree.map(lambda x: x.sum(axis=0), totals)


def _traced_part(config: Config) -> Config:
    """Less the fields that no step reads, so that runs which differ in those share programs."""
    periods = {"log_every": 1, "eval_every": 1, "checkpoint_every": 1, "keep_every": 0}
    others = {"average": 1, "profile": False, "patience": 0, "both_directions": 0.0}
    train = replace(config.train, **periods, **others)  # type: ignore[arg-type]
    if config.optimizer.decay == "rsqrt" and not config.prune.keep:
        train = replace(train, steps=1)
    data = DataConfig(max_length=config.data.max_length)
    return replace(config, seed=0, init_from="", data=data, train=train)


def _compiler_options(config: Config) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if config.train.deterministic:
        options["xla_gpu_deterministic_ops"] = True
    if config.mesh.fsdp > 1 and jax.default_backend() == "cpu":
        # It reduces all gradients at once, so holds them unsplit, twice.
        options["xla_disable_hlo_passes"] = "cpu-all-reduce-combiner"
    return options


def dropout_seeds(seed: Int[Array, ""], step: Int[Array, ""], places: Int[Array, "*rows"]) -> Array:
    """Each row's seed follows from the step and its place in the update, whatever the mesh."""
    key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), DROPOUT), step)
    of_row = jnp.vectorize(
        lambda place: jax.random.bits(jax.random.fold_in(key, place), (2,)), signature="()->(2)"
    )
    return of_row(places)
