"""Whether a work directory may be trained in, with this config and these data."""

import contextlib
import dataclasses
from collections.abc import Iterator

import filelock

from t2017.config import AUTO, Config, flatten, set_by_init
from t2017.data.vocabulary import Vocabulary
from t2017.errors import UserError
from t2017.runs.directory import DataFacts, Run
from t2017.runs.exports import EXPORTED
from t2017.runs.weights import weights_file

PATHS = ("data.train", "data.valid", "data.test", "data.vocab", "data.cache_dir", "data.tfds_dir")
# These leave what has been learnt so far valid. Files are compared by content, not by path.
MAY_CHANGE = (
    *PATHS,
    *("train.steps", "train.micro_tokens", "train.precision", "train.average"),
    *("train.remat", "train.deterministic", "train.profile", "train.patience"),
    *("train.log_every", "train.eval_every", "train.checkpoint_every", "train.keep_every"),
    *("decode.", "mesh."),
)
REMEDY = "Give the same settings to resume it, or another --workdir."


def check_config(run: Run, config: Config) -> None:
    """Refuse a directory that holds a run of another config, or files that a run would replace."""
    if run.path.exists() and not run.path.is_dir():
        raise UserError(f"{run.name} is a file. --workdir takes a directory.")
    if not run.exists():
        outputs = (run.checkpoints, run.weights, run.metrics_file, run.curves_file, run.result_file)
        if found := [path.name for path in outputs if path.exists()]:
            raise UserError(
                f"{run.name} holds {found[0]} but is not a run. Give another --workdir."
            )
        return
    if weights_file(run, EXPORTED).exists():
        raise UserError(f"{run.name} is an export. Give it as init_from, with another --workdir.")
    stored = dict(flatten(dataclasses.asdict(run.description()[0])))
    changes = [
        f"{name} is {stored[name]} there and {value} here"
        for name, value in flatten(dataclasses.asdict(config))
        if value != stored[name] and not any(_covers(free, name) for free in MAY_CHANGE)
        if value != AUTO and not (config.init_from and set_by_init(name))
    ]
    if changes:
        raise UserError(f"{run.name} holds a run of another config: {'; '.join(changes)}. {REMEDY}")


def _covers(free: str, name: str) -> bool:
    return name.startswith(free) if free.endswith(".") else name == free


def check_data(run: Run, **digests: str) -> None:
    """Refuse other content than the run's. The keywords are `train`, `valid` and `vocab`."""
    if not run.exists():
        return
    config, facts = run.description()
    for field, digest in digests.items():
        if digest != getattr(facts, f"{field}_digest"):
            began = getattr(config.data, field) or "none given"
            raise UserError(
                f"data.{field} is not what the run in {run.name} began with ({began}, as it was "
                f"then). {REMEDY}"
            )


def check_all(run: Run, config: Config, facts: DataFacts, vocabulary: Vocabulary) -> None:
    check_config(run, config)
    check_data(run, train=facts.train_digest, valid=facts.valid_digest, vocab=facts.vocab_digest)
    for name, content in run.vocabulary_files().items():
        if vocabulary.files.get(name) != content:
            raise UserError(f"{run.name} holds another {name}. Give another --workdir.")


@contextlib.contextmanager
def exclusive(run: Run) -> Iterator[None]:
    """Keep other processes from training here. The system frees the lock when its holder dies."""
    if run.remote:  # There is nothing to lock with.
        yield
        return
    run.path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(run.path / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(
            f"Another process is training in {run.name}. Stop it, or give another --workdir."
        ) from None
    with lock:
        yield
