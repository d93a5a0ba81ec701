"""What several test files share."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("T2017_TEST_DATA", ROOT.parent / "shared" / "data"))
needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason=f"needs real corpora in {DATA}; T2017_TEST_DATA names another folder"
)
T2017 = [sys.executable, "-m", "t2017"]

SMALL = {
    "data.vocab_size": 400,
    "model.d_model": 16,
    "model.d_ff": 32,
    "model.heads": 2,
    "model.encoder_layers": 1,
    "model.decoder_layers": 1,
    "optimizer.warmup": 20,
    "train.steps": 24,
    "train.batch_tokens": 700,
    "train.precision": "float32",
    "train.log_every": 3,
    "train.eval_every": 12,
    "train.checkpoint_every": 4,
    "train.average": 3,
    "decode.extra_length": 4,
}


# Architectures beyond the paper's, as fields of ModelConfig.
T5_LIKE = {"positions": "relative", "relative_buckets": 8, "relative_distance": 10, "norm": "rms"}
T5_LIKE |= {"pre_norm": True, "biases": False, "gated": True, "activation": "gelu_tanh"}
T5_LIKE |= {"tied_output": False, "d_k": 6, "d_v": 6}
MODERN = {"positions": "rotary", "kv_heads": 2, "activation": "silu", "output_bias": True}


def random_model(vocabulary, **fields):
    """A `TrainedModel` with random weights."""
    from t2017.config import Config, ModelConfig
    from t2017.trained import TrainedModel, build_transformer

    sizes = {"d_model": 16, "d_ff": 24, "heads": 4, "encoder_layers": 2, "decoder_layers": 2}
    config = Config(model=ModelConfig(**sizes | fields))
    params = random_params(build_transformer(config, vocabulary, "float32"))
    return TrainedModel(config, vocabulary, params, 40, "")


def train_argv(workdir, overrides, config="base"):
    flags = [f"--config.{name}={value}" for name, value in overrides.items()]
    return ["train", "--config", config, "--workdir", str(workdir), *flags]


def run_t2017(*argv, env=None, **options):
    """Run a command in a new process."""
    command = [*T2017, *map(str, argv)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(command, capture_output=True, timeout=480, env=environment, **options)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_pairs(prefix, english, german):
    for language, lines in [("en", english), ("de", german)]:
        Path(f"{prefix}.{language}").write_bytes("".join(f"{line}\n" for line in lines).encode())
    return str(prefix)


def random_params(model, seed=0):
    """Weights with no zero bias or unit gain behind which a mistake could hide."""
    import jax
    import jax.numpy as jnp
    import numpy as np

    from t2017.model.shapes import parameter_shapes

    rng = np.random.default_rng(seed)

    def draw(path, shape):
        centre = 1.0 if path[-1].key == "scale" else 0.0
        return jnp.asarray(rng.normal(centre, 0.3, shape.shape), jnp.float32)

    return jax.tree.map_with_path(draw, parameter_shapes(model))


def assert_trees_close(actual, expected, **tolerances):
    import jax
    import numpy as np

    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, **tolerances), actual, expected)


def rows(workdir):
    """The metrics that do not depend on the clock."""
    clock = ("time", "tokens_per_second")
    lines = Path(workdir, "metrics.jsonl").read_text().splitlines()
    return [{k: v for k, v in json.loads(line).items() if k not in clock} for line in lines]


def assert_same_run(workdir, unbroken):
    """Bit for bit."""
    from t2017.runs.loading import load_model

    assert rows(workdir) == rows(unbroken)
    for weights in (rows(unbroken)[-1]["step"], "best", "average"):
        params = (load_model(f"{run}@{weights}").params for run in (workdir, unbroken))
        assert_trees_close(*params, rtol=0)


def assert_close_run(workdir, unbroken):
    """The same batches, and the same losses within rounding."""
    for row, expected in zip(rows(workdir), rows(unbroken), strict=True):
        assert (row["step"], row["tokens"]) == (expected["step"], expected["tokens"])
        for key in {"loss", "valid_loss"} & set(expected):
            assert row[key] == pytest.approx(expected[key], rel=1e-3)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.005)


def has_logged(workdir, step):
    file = Path(workdir, "metrics.jsonl")
    return file.exists() and any(
        int(n) >= step for n in re.findall(r'"step": (\d+)', file.read_text())
    )
