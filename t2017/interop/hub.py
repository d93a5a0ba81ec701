"""The files of a Hugging Face model, in a folder or on the hub."""

import functools
import json
import logging
import pickle
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from t2017.errors import UserError, needs_extra

Tensors = dict[str, np.ndarray]


def is_hub_name(model: str) -> bool:
    """`owner/name`, unless `owner` is a folder here: a misspelt run is not sent to the hub."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model)) and not Path(model).parent.exists()


@dataclass(frozen=True)
class Repository:
    name: str

    def find(self, file: str) -> Path | None:
        if not is_hub_name(self.name):
            path = Path(self.name, file).expanduser()
            return path if path.is_file() else None
        # Every file is of config.json's commit, so one that is in the cache needs no request.
        config = _download(self.name, "config.json", None)
        return config and (
            config if file == config.name else _download(self.name, file, config.parent.name)
        )

    def read(self, file: str) -> bytes:
        if not (path := self.find(file)):
            raise UserError(f"{self.name} lacks {file}.")
        return path.read_bytes()

    def settings(self, file: str, required: bool = True) -> dict[str, Any]:
        if not required and not self.find(file):
            return {}
        content = self.read(file)
        try:
            return dict(json.loads(content))
        except (TypeError, ValueError) as error:
            raise UserError(f"{file} of {self.name} is damaged. Copy it again.") from error

    def tensors(self) -> Tensors:
        """All the weights, in float32."""
        for file, read in [
            ("model.safetensors", _read_safetensors),
            ("pytorch_model.bin", _read_pytorch),
        ]:
            if self.find(file):
                shards = [file]
            elif index := self.settings(f"{file}.index.json", required=False):
                shards = sorted(set(index["weight_map"].values()))
            else:
                continue
            return {name: x for shard in shards for name, x in read(self, shard).items()}
        raise UserError(f"{self.name} has neither model.safetensors nor pytorch_model.bin.")


@functools.cache
def _download(name: str, file: str, commit: str | None) -> Path | None:
    """None if the hub has no such file or model. A failure to find that out is an error."""
    import huggingface_hub
    from huggingface_hub import constants, errors

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(huggingface_hub.hf_hub_download(name, file, revision=commit))
    except (errors.RemoteEntryNotFoundError, errors.RepositoryNotFoundError):
        return None
    except (errors.EntryNotFoundError, OSError, ValueError) as error:
        # A mirror may answer with a bare 404. Offline, the cache's word is all there is.
        response = getattr(error.__cause__, "response", None)
        known_absent = (
            huggingface_hub.try_to_load_from_cache(name, file, revision=commit) is not None
        )
        if getattr(response, "status_code", 0) == 404 or known_absent or constants.HF_HUB_OFFLINE:
            return None
        raise UserError(
            f"{name} is not a folder here, and its {file} could not be fetched from the hub "
            f"({type(error).__name__}). Check the name and the connection."
        ) from error


def _read_safetensors(repository: Repository, file: str) -> Tensors:
    try:
        stored = safetensors.numpy.load_file(repository.find(file) or file)
        return {name: x.astype(np.float32, copy=False) for name, x in stored.items()}
    except (safetensors.SafetensorError, FileNotFoundError) as error:
        raise UserError(f"{file} of {repository.name} is missing or damaged.") from error


def _read_pytorch(repository: Repository, file: str) -> Tensors:
    with needs_extra("torch", f"{repository.name}, which has only {file},"):
        import torch
    try:
        # With weights_only, the file can hold tensors and nothing that runs.
        state = torch.load(repository.find(file) or file, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
        raise UserError(
            f"{file} of {repository.name} is damaged, or holds more than tensors."
        ) from error
    return {name: tensor.float().numpy() for name, tensor in state.items()}
