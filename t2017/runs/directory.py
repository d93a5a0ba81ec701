"""The run directory: where each thing lies, and the description that makes it a model."""

import dataclasses
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etils import epath

from t2017.config import Config
from t2017.data.imported_vocabulary import FILE_NAMES, vocabulary_from
from t2017.data.vocabulary import SOURCE_FILE, Vocabulary, digest_of
from t2017.errors import UserError
from t2017.files import is_remote, replacing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class DataFacts:
    """What a run was trained on."""

    train_digest: str
    valid_digest: str
    vocab_digest: str
    longest_source: int
    working_directory: str = ""  # Of the last start. Relative data paths begin there.


class Run:
    def __init__(self, workdir: str | os.PathLike[str]) -> None:
        self.name = os.fspath(workdir)
        self.remote = is_remote(self.name)
        # Orbax needs the path absolute.
        self.path = epath.Path(self.name if self.remote else Path(self.name).expanduser().resolve())
        self.config_file = self.path / "config.json"
        self.checkpoints = self.path / "checkpoints"
        self.kept_file = self.path / "kept.json"
        self.encodings = self.path / "encodings"
        self.weights = self.path / "weights"
        self.metrics_file = self.path / "metrics.jsonl"
        self.curves_file = self.path / "curves.png"
        self.tensorboard = self.path / "tensorboard"
        self.result_file = self.path / "result.json"
        self.provenance_file = self.path / "provenance.json"
        self.scores_file = self.path / "scores.json"
        self.translations = self.path / "translations"
        self.sweep_translations = self.translations / "sweep.txt"

    def exists(self) -> bool:
        return self.config_file.exists()

    def is_foreign(self) -> bool:
        """Whether config.json is a Hugging Face model's."""
        return b'"model_type"' in self.config_file.read_bytes()

    def vocabulary_files(self) -> dict[str, bytes]:
        paths = (self.path / name for name in FILE_NAMES)
        return {path.name: path.read_bytes() for path in paths if path.exists()}

    def describe(self, config: Config, facts: DataFacts, vocabulary: Vocabulary) -> None:
        """Write the vocabulary and then config.json, whose presence makes the folder a run."""
        for name, content in vocabulary.files.items():
            write_file(self.path / name, content)
        values = {"format_version": FORMAT_VERSION, **dataclasses.asdict(config)}
        write_json(self.config_file, {**values, "trained_on": dataclasses.asdict(facts)})

    def description(self) -> tuple[Config, DataFacts]:
        try:
            values = json.loads(self.config_file.read_bytes())
            if (version := values.pop("format_version")) > FORMAT_VERSION:
                raise UserError(f"It has format {version}, so upgrade t2017.")
            facts = DataFacts(**values.pop("trained_on"))
            values["data"].setdefault("hold_out", 0)  # A run from before that field held none out.
            return Config.from_dict(values), facts
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            remedy = error if isinstance(error, UserError) else "Name another directory."
            raise UserError(
                f"{self.config_file} does not describe a run that this t2017 knows. {remedy}"
            ) from error

    def vocabulary(self) -> Vocabulary:
        """The run's own vocabulary. Any other would turn its weights into nonsense."""
        file, files = self.path / SOURCE_FILE, self.vocabulary_files()
        if digest_of(files) == self.description()[1].vocab_digest:
            return vocabulary_from(files, str(file))
        raise UserError(
            f"{file} is missing, or is not the vocabulary that the run was trained with. "
            "Put the original back."
        )

    def result(self) -> dict[str, Any] | None:
        """How the run ended, or None if it has not."""
        result = read_json(self.result_file)
        if result is not None and not (isinstance(result, dict) and "weights" in result):
            raise UserError(f"{self.result_file} is not a run's. Put the original back.")
        return result


def read_json(path: epath.Path) -> Any:
    """What `write_json` wrote, or None if it has not."""
    try:
        return json.loads(path.read_bytes()) if path.exists() else None
    except ValueError as error:
        raise UserError(f"{path} is damaged. Copy it again, or remove it.") from error


def write_file(path: epath.Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_json(path: epath.Path, values: Any) -> None:
    write_file(path, (json.dumps(values, indent=2) + "\n").encode())
