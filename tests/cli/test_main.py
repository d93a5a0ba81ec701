import subprocess
import sys

import pytest

from t2017.cli.main import COMMANDS, parse


@pytest.mark.parametrize("argv", [[], *([c.__name__.split(".")[-1]] for c in COMMANDS)])
def test_help_imports_nothing_heavy(argv):
    command = [sys.executable, "-X", "importtime", "-m", "t2017", *argv, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("usage: t2017")
    assert not imported & {"jax", "numpy", "ml_collections", "rich", "sentencepiece"}


def test_overrides_take_an_equals_sign_or_a_space():
    argv = [
        "train",
        "--config.seed",
        "3",
        "--config",
        "base",
        "--config.data.train=a=b",
        "--workdir=x",
    ]
    assert parse(argv).overrides == {"seed": "3", "data.train": "a=b"}


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "required: COMMAND"),
        (["train", "--config=base"], "required: --workdir"),
        (["train", "--config.seed", "--workdir=x"], "needs a value"),
        (["translate", "x", "--config.seed=1"], "takes no --config.seed"),
    ],
)
def test_a_wrong_command_line_gets_one_message(refused, argv, message):
    assert message in refused(*argv)
