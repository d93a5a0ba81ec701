"""What several test files share."""

import os
import subprocess
import sys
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


def train_argv(workdir, overrides, config="base"):
    flags = [f"--config.{name}={value}" for name, value in overrides.items()]
    return ["train", "--config", config, "--workdir", str(workdir), *flags]


def run_t2017(*argv, env=None, **options):
    """Run a command in a new process."""
    command = [*T2017, *map(str, argv)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(command, capture_output=True, timeout=240, env=environment, **options)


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
