"""Run by test_mesh.py on eight simulated devices: prints what each layout's step does, as JSON."""

import functools
import json
import math
import re
import sys

import jax
import numpy as np
from jax.sharding import Mesh

from t2017.data.packing import to_batch
from t2017.model.transformer import Transformer
from t2017.parallel.layout import distribute, lay_out
from t2017.parallel.mesh import AXES
from t2017.presets import load_config
from t2017.training.plan import make_plan
from t2017.training.step import Steps

ROWS, LENGTH = 29, 32
SIZES = {"model.d_model": 128, "model.d_ff": 512, "model.heads": 8, "data.vocab_size": 1001}
SIZES |= {"model.encoder_layers": 1, "model.decoder_layers": 2, "optimizer.warmup": 100}
SIZES |= {"data.max_length": LENGTH, "train.batch_tokens": 896, "train.micro_tokens": 2 * LENGTH}


def read(step, places):
    rows = np.random.default_rng(step).integers(4, 1001, (ROWS, 2, LENGTH))
    rows[:, :, [9, 25]] = 3
    return to_batch(np.where(places[..., None, None] < 0, 0, rows[places]), end_id=3)


def reductions(text):
    """Bytes of all-reduce results in the entry computation, and in the others, which are loops."""
    inner, _, entry = text.partition("\nENTRY")
    return [
        sum(
            4 * math.prod(map(int, filter(None, shape.split(","))))
            for result in re.findall(r"= (.*?) all-reduce(?:-start)?\(", part)
            for shape in re.findall(r"\[([\d,]*)\]", result)
        )
        for part in (entry, inner)
    ]


def examine(shape, fields, updates=3):
    config = load_config(
        "base", {**SIZES, **fields, **{f"mesh.{a}": n for a, n in zip(AXES, shape, strict=True)}}
    )
    mesh = Mesh(np.array(jax.devices()[: math.prod(shape)]).reshape(shape), AXES)
    steps = Steps(config, Transformer(config.model, config.data.vocab_size, 2), mesh)
    plan = make_plan(config, mesh.size)
    places = lay_out(ROWS, config.train.micro_tokens // LENGTH, mesh.shape)
    batches = [distribute(functools.partial(read, step), places, mesh) for step in range(3)]
    update = steps.update.jitted.lower(steps.shapes, batches[0], places, 0, 1).compile()
    state, losses = updates and steps.initial_state(0), []
    for step, batch in enumerate(batches[:updates], 1):
        state, outcome = update(state, batch, places, 0, step)
        losses.append(float(outcome.sums.loss / outcome.sums.tokens))
    memory = update.memory_analysis()
    return {
        "losses": losses,
        "micro_batches": places.shape[1],
        "state": memory.argument_size_in_bytes,
        "memory": memory.argument_size_in_bytes + memory.temp_size_in_bytes,
        "reductions": reductions(update.as_text()),
        "plan": vars(plan),
    }


if __name__ == "__main__":
    print(json.dumps({name: examine(*layout) for name, layout in json.loads(sys.argv[1]).items()}))
